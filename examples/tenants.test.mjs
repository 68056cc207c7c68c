import assert from 'node:assert/strict';
import { join } from 'node:path';
import { it } from 'node:test';
import { ROOT, onOneBackend, runNode } from '../node-addon/test/support.mjs';

onOneBackend(({ isolation }) => {
  for (const [name, expected] of Object.entries({
    'plugins.mjs': 'alice: 6\nbob: ERR_DONKY_TIMEOUT\n',
    'packages.mjs': '<strong>bold</strong>\n',
    'clones.mjs':
      'Hello, Ann. The year 2030 begins at 1:00.\nHello, Ben. The year 2030 begins at 9:00.\n',
    'per-request.mjs': 'Hello, Ann\nHello, Ben\nHello, Cy\n',
  })) {
    it(`runs the example ${name}`, () => {
      const env = { ...process.env, DONKY_ISOLATION: isolation };
      const { status, stdout, stderr } = runNode([join(ROOT, 'examples', name)], { env });
      assert.deepEqual([status, stdout, stderr], [0, expected, '']);
    });
  }
});
