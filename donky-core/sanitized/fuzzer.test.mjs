// A short, seeded run of the loader's fuzz target. docs/testing.md says how to run it for longer.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { it } from 'node:test';
import { fileURLToPath } from 'node:url';

const OUT = fileURLToPath(new URL('../../out/sanitized', import.meta.url));

it('the loader accepts only images that fit their file and their arena', (context) => {
  const { status, stderr } = spawnSync(
    './donky-image-fuzzer',
    ['-seed=1', '-runs=200000', '-max_len=1024', '-verbosity=0'],
    { cwd: OUT, encoding: 'utf8' },
  );
  assert.equal(status, 0, stderr);
  const [summary, accepted] = /The loader accepted (\d+) of \d+ inputs/.exec(stderr);
  context.diagnostic(summary);
  // Otherwise the target's checks would never have run.
  assert.ok(Number(accepted) > 1000, summary);
});
