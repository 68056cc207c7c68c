// `npm test`: all set-up and build, and then every test on every backend.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { cached, hashOf } from './lib/cache.mjs';
import { ROOT } from './lib/deps.mjs';
import { DIST, build } from './lib/project.mjs';
import { capture, main, run, say } from './lib/shell.mjs';
import { makeInitramfs, runEmulated } from './test/qemu.mjs';

const FOLDERS = ['build/v8', 'examples', 'exploit-sim', 'node-addon/test'];
const OLD_KERNEL_TEST = 'node-addon/test/old-kernel.test.mjs';
// These need the build's tools, or do the same on every backend.
const NATIVE_ONLY = /\/(cli|package|patches|spaces|values)\.test/;

const totals = { passed: 0, failed: 0 };

/**
 * Shows a line of a test runner's, and adds up the runners' own counts.
 * @param {string} line
 */
function show(line) {
  if (!/^(\[ RUN|\[------|$)/.test(line)) console.log(line);
  totals.passed += Number(/^(?:ℹ pass|\[ {2}PASSED {2}\]) (\d+)/.exec(line)?.[1] ?? 0);
  totals.failed += Number(/^(?:ℹ fail|ℹ cancelled|\[ {2}FAILED {2}\]) (\d+)/.exec(line)?.[1] ?? 0);
}

/**
 * One file at a time, so that a test that spins does not starve another.
 * @param {string[]} backends
 * @param {string[]} files
 * @param {boolean} withCore
 */
function commandFor(backends, files, withCore) {
  const turnover = process.env.DONKY_TEST_TURNOVER;
  return [
    `export DONKY_TEST_BACKENDS=${backends.join()}${turnover ? ` DONKY_TEST_TURNOVER=${Number(turnover)}` : ''}`,
    'unset DONKY_ISOLATION',
    withCore ? 'out/donky-core-test --gtest_color=no; core=$?' : 'core=0',
    `node --test --test-reporter=spec --test-concurrency=1 ${files.join(' ')} && exit $core`,
  ].join('; ');
}

/** Returns a folder with node20, node22 and node24. */
async function installNodes() {
  const source = join(ROOT, 'build/test/nodes');
  const hash = hashOf(readFileSync(join(source, 'package-lock.json'), 'utf8'));
  const folder = await cached(`nodes-${hash}`, (cwd) => {
    say('installing Node 20, 22 and 24 from npm, to test the package on');
    for (const file of ['package.json', 'package-lock.json'])
      copyFileSync(join(source, file), join(cwd, file));
    run(
      'npm',
      ['ci', '--prefix', cwd, '--ignore-scripts', '--no-bin-links', '--no-audit', '--no-fund'],
      { cwd },
    );
  });
  return join(folder, 'node_modules');
}

/** @param {string} command */
async function runNatively(command) {
  const env = { ...process.env, DONKY_TEST_NODES: await installNodes() };
  const child = spawn('sh', ['-c', command], {
    cwd: ROOT,
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  createInterface(child.stdout).on('line', show);
  const [status] = await once(child, 'close');
  return status === 0;
}

function hasKeys() {
  const env = { ...process.env, DONKY_ISOLATION: 'auto' };
  const report = /** @type {import('../dist/cli/doctor.js').Report} */ (
    JSON.parse(capture(process.execPath, [join(DIST, 'cli/main.js'), 'doctor', '--json'], { env }))
  );
  return report.backends.keys.available;
}

await main(async () => {
  await build(true);
  const files = FOLDERS.flatMap((folder) =>
    readdirSync(join(ROOT, folder)).map((name) => `${folder}/${name}`),
  ).filter((path) => path.endsWith('.test.mjs') && path !== OLD_KERNEL_TEST);
  const native = hasKeys() ? ['keys', 'pages', 'spaces'] : ['pages', 'spaces'];
  const initramfs = makeInitramfs();

  /** @type {Record<string, [string, () => Promise<boolean>]>} */
  const stages = {
    native: [
      `${native.join(', ')} on this machine`,
      () => runNatively(commandFor(native, files, true)),
    ],
    keys: [
      'keys under QEMU, on Linux 6.12',
      () =>
        runEmulated(
          'kernel',
          initramfs,
          commandFor(
            ['keys'],
            files.filter((path) => !NATIVE_ONLY.test(path)),
            true,
          ),
          show,
        ),
    ],
    'old-kernel': [
      'the refusal of keys under QEMU, on Linux 6.1',
      () =>
        runEmulated(
          'old_kernel',
          initramfs,
          commandFor(['pages', 'spaces'], [OLD_KERNEL_TEST], false),
          show,
        ),
    ],
  };
  const needed = Object.keys(stages).filter((name) => name !== 'keys' || !native.includes('keys'));
  const chosen = process.argv.length > 2 ? process.argv.slice(2) : needed;

  const summary = [];
  for (const name of chosen) {
    const [title, test] = stages[name] ?? [];
    if (!test)
      throw new Error(
        `there is no stage '${name}'; the stages are ${Object.keys(stages).join(', ')}`,
      );
    console.log(`\nTesting ${title}\n`);
    const [start, before] = [Date.now(), totals.passed];
    const passed = (await test()) && totals.passed > before;
    summary.push(
      `${passed ? 'ok    ' : 'FAILED'} ${title} (${Math.round((Date.now() - start) / 1000)} s)`,
    );
    if (!passed) process.exitCode = 1;
  }
  console.log(`\n${summary.join('\n')}\n${totals.passed} passed, ${totals.failed} failed`);
});
