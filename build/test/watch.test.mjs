import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { isRunning } from '../../node-addon/test/proc.mjs';
import { PATIENT, temporaryFolder, until } from '../../node-addon/test/support.mjs';
import { nodeTest } from './plan.mjs';
import { runWatched } from './watch.mjs';

/** Runs `script`, whose limit passes once it has made the file `$READY`. */
async function runUntilReady(context, script) {
  const ready = join(temporaryFolder(context), 'ready');
  const timers = context.mock.method(globalThis, 'setTimeout');
  const running = runWatched(['sh', '-c', `export READY=${ready}; ${script}`], PATIENT + 1);
  await until(() => existsSync(ready));
  // Its lines were written before the file was.
  await sleep(10);
  timers.mock.calls.find((call) => call.arguments[1] === PATIENT + 1).arguments[0]();
  return running;
}

function sample(context, tests) {
  const file = join(temporaryFolder(context), 'sample.cjs');
  writeFileSync(file, `const { describe, it } = require('node:test'); ${tests}`);
  return `unset NODE_TEST_CONTEXT; ${nodeTest(file)}`;
}

it('names a Node test that never yields', async (context) => {
  const script = sample(
    context,
    `describe('suite', () => {
      it('is fine', () => {});
      it('spins', () => { require('node:fs').writeFileSync(process.env.READY, ''); for (;;); });
    })`,
  );
  const { report, status } = await runUntilReady(context, script);
  assert.deepEqual([status, report.failed], [null, 1]);
  assert.match(
    report.failures.join('\n'),
    /^Killed after 300 s in .*sample\.cjs > suite > spins$/m,
  );
});

it('names a test of GoogleTest that hangs, and kills what it started', async (context) => {
  const script = `echo '[ RUN      ] A.One'; echo '[       OK ] A.One (0 ms)'
    echo '[ RUN      ] A.Two'; sleep 1000 & echo "child $!"; touch $READY; wait`;
  const { report } = await runUntilReady(context, script);
  const failures = report.failures.join('\n');
  assert.match(failures, /^Killed after 300 s in A\.Two$/m);
  await until(() => !isRunning(Number(/child (\d+)/.exec(failures)[1])));
});

it('kills a program that begins no test', async () => {
  const { report, status } = await runWatched(['sleep', '1000'], 10);
  assert.deepEqual([status, report.failures], [null, ['Killed after 0 s in its start-up']]);
});

it('gives the status and the counts of a file of Node tests', async (context) => {
  const script = sample(context, `it('is fine', () => {}); it('is broken', () => { throw 1 })`);
  const { report, status } = await runWatched(['sh', '-c', script], PATIENT);
  assert.deepEqual([status, report.passed, report.failed], [1, 1, 1]);
});
