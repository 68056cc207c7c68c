// Careless scripts, of the kinds that crash or hang the hosts of other sandboxes.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { after, before, it } from 'node:test';
import { ROOT, onEachBackend } from './support.mjs';

const FOLDER = join(ROOT, 'node-addon/test');

onEachBackend(({ isolation }) => {
  let host, lines, ending;
  before(() => {
    const env = { ...process.env, DONKY_ISOLATION: isolation };
    host = spawn(process.execPath, [join(FOLDER, 'case-host.mjs'), '--patient'], { env });
    lines = createInterface(host.stdout)[Symbol.asyncIterator]();
    ending = Promise.all([once(host, 'close').then(([status]) => status), text(host.stderr)]);
  });
  after(() => host.kill('SIGKILL'));

  /** Each test waits for its own case, so that one that hangs is named. */
  async function lineFor(name) {
    for (;;) {
      const { value, done } = await lines.next();
      assert.ok(!done, 'the host has ended');
      if (value.includes(`"${name}"`)) return value;
    }
  }

  for (const name of readdirSync(join(FOLDER, 'cases'))) {
    it(`gives the right outcome for ${name}`, async () => {
      const line = await lineFor(name);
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

  it('lives through every case, and prints nothing to stderr', async () => {
    assert.deepEqual(await ending, [0, '']);
  });
});
