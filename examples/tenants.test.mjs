import assert from 'node:assert/strict';
import { join } from 'node:path';
import { it } from 'node:test';
import { ROOT, onOneBackend, runNode } from '../node-addon/test/support.mjs';

onOneBackend(({ isolation }) => {
  for (const [name, expected] of Object.entries({
    'plugins.mjs': 'alice: 6\nbob: ERR_DONKY_TIMEOUT\n',
    'plugin-host.mjs': `linter: checked a.txt
clock: still ticking, after its call's deadline
linter: The tenant ran past its limit for one turn, at linter.js:4
clock: still ticking
linter: version 2 checked b.txt
`,
    'agent.mjs': `[the query closed after 4 rows]
[120,80,300,45]
[the query closed after 3 rows]
{"id":2,"total":300}
The tenant ran past its limit for one turn
[120,300]
An order of 120.
An order of 300.
`,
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
