import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { runNode, temporaryFolder } from '../../node-addon/test/support.mjs';
import { Report } from './report.mjs';

function reportOf(text) {
  const report = new Report();
  for (const line of text.split('\n')) report.read(line);
  report.end();
  return report;
}

it("keeps the causes of Node's failures, and nothing of the next run", (context) => {
  const file = join(temporaryFolder(context), 'sample.test.js');
  writeFileSync(
    file,
    `const { it } = require('node:test');
    it('is fine', () => {});
    it('is broken', () => { throw new Error('the cause') });`,
  );
  const { stdout } = runNode(['--test', '--test-reporter=spec', file], { env: { NO_COLOR: '1' } });
  const { passed, failed, failures } = reportOf(stdout + stdout);
  assert.deepEqual([passed, failed], [2, 2]);
  assert.equal(failures.join('\n').match(/is broken.*\n.*the cause/g).length, 2);
  assert.doesNotMatch(failures.join('\n'), /is fine|node:internal/);
});

it("keeps the lines of GoogleTest's tests that fail or never end", () => {
  const failing = ['[ RUN      ] A.Two', 'a.cc:7: Failure', '[  FAILED  ] A.Two (0 ms)'];
  const unfinished = ['[ RUN      ] B.One', 'Segmentation fault'];
  const { passed, failed, failures } = reportOf(
    [
      ...['[ RUN      ] A.One', '[       OK ] A.One (0 ms)'],
      ...failing,
      ...['[  PASSED  ] 1 test.', '[  FAILED  ] 1 test, listed below:', '[  FAILED  ] A.Two'],
      ...unfinished,
    ].join('\n'),
  );
  assert.deepEqual([passed, failed, failures], [1, 1, [...failing, ...unfinished]]);
});
