import assert from 'node:assert/strict';
import { join } from 'node:path';
import { it } from 'node:test';
import { BACKENDS, ROOT, runNode } from '../node-addon/test/support.mjs';

it('shows three failures and the survivors, on each backend', () => {
  const { status, stdout, stderr } = runNode([join(ROOT, 'examples/demo.mjs')]);
  assert.equal(status, 0, stderr);
  for (const backend of BACKENDS) {
    const section = stdout.split(/^(?=\w+: )/m).find((text) => text.startsWith(backend));
    assert.match(
      section,
      /ERR_DONKY_FAULT.*ERR_DONKY_MEMORY_LIMIT.*ERR_DONKY_TIMEOUT.*carol.*#2.*does not protect/s,
    );
  }
});
