import assert from 'node:assert/strict';
import { join } from 'node:path';
import { it } from 'node:test';
import { BACKENDS, ROOT, runNode } from '../node-addon/test/support.mjs';

for (const backend of BACKENDS) {
  it(`shows three failures and the survivors, on ${backend}`, () => {
    // The default backend gets the demonstration just as `npm start` runs it.
    const [args, isolation] = backend === 'spaces' ? [[], undefined] : [['3'], backend];
    const { status, stdout, stderr } = runNode([join(ROOT, 'examples/demo.mjs'), ...args], {
      env: { ...process.env, DONKY_ISOLATION: isolation },
    });
    assert.equal(status, 0, stderr);
    const errors = ['FAULT', 'MEMORY_LIMIT', 'TIMEOUT'].map((code) => `ERR_DONKY_${code}`);
    const lines = [
      `^${backend}: `,
      ...errors,
      `customer ${args[0] ?? 100}<.*#2`,
      'does not protect',
    ];
    assert.match(stdout, new RegExp(lines.join('.*'), 'ms'));
  });
}
