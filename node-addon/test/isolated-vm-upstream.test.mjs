// isolated-vm 4.5.0's own tests, with the package's main entry in its place.
import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { after, it } from 'node:test';
import { NAMES, install, run } from './isolated-vm/upstream.mjs';
import { PATIENT, ROOT, SOAK_ONLY, onOneBackend } from './support.mjs';

/** docs/isolated-vm.md says why these cannot pass. */
const DIFFERENT = [
  'cpu-profiler',
  'external-copy-strings',
  'orphaned-isolate-gc',
  'shared-array-buffer',
];
/** These compare the time that something takes with a constant. upstream.mjs runs them. */
const TIMED = `cached-data cpu-wall-timer deadlock hrtime large-strings neverending-gc
  sync-error-deadlock timeout timeout-fn exception-info`.split(/\s+/);
const SLOW = `array-close-to-limit context-spam dispose-race dispose-while-running
  heap-limit-async heap-limit-copy-into heap-limit-incremental-sweep idle-gc timer-free
  workers-threads`.split(/\s+/);

const node = join(process.env.DONKY_TEST_NODES, 'node24/bin/node');
const folder = install(ROOT);
after(() => rmSync(folder, { recursive: true }));

it('has every test that it names', () => {
  assert.equal(NAMES.length, 68);
  for (const name of [...DIFFERENT, ...TIMED, ...SLOW]) assert.ok(NAMES.includes(name), name);
});

onOneBackend(({ isolation }) => {
  const env = { DONKY_ISOLATION: isolation };
  for (const name of NAMES.filter((name) => ![...DIFFERENT, ...TIMED].includes(name))) {
    it(name, SLOW.includes(name) ? SOAK_ONLY : {}, async () => {
      assert.equal(await run(folder, name, { node, env, timeout: PATIENT }), 'pass\n');
    });
  }
});
