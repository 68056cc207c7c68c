// Careless scripts, of the kinds that crash or hang the hosts of other sandboxes.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { before, it } from 'node:test';
import { PATIENT, ROOT, onEachBackend, runNode } from './support.mjs';

const FOLDER = join(ROOT, 'node-addon/test');

onEachBackend(({ isolation }) => {
  let host;
  before(() => {
    const env = { ...process.env, DONKY_ISOLATION: isolation };
    host = runNode([join(FOLDER, 'case-host.mjs'), '--patient'], { env, timeout: 4 * PATIENT });
  });

  it('lives through every case, and prints nothing to stderr', () => {
    assert.deepEqual([host.status, host.stderr], [0, '']);
  });

  for (const name of readdirSync(join(FOLDER, 'cases'))) {
    it(`gives the right outcome for ${name}`, () => {
      const line = host.stdout.split('\n').find((text) => text.includes(`"${name}"`));
      const { expected, returned, threw, ...report } = JSON.parse(line);
      if (threw) {
        assert.ok(expected.errors?.includes(threw.kind), line);
        assert.deepEqual(threw, { ...threw, ...expected.fields });
        if (threw.kind === 'ERR_DONKY_TIMEOUT' && !report.sync) assert.ok(report.ticks > 0, line);
      } else {
        assert.ok(expected.anyValue || 'value' in expected, line);
        assert.deepEqual(
          [returned.value, report.again],
          [expected.anyValue ? undefined : expected.value, 2],
        );
      }
      assert.ok(report.peakShare <= 1);
      assert.equal(report.neighbour, 2);
    });
  }
});
