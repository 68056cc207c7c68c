// `npm test`: all set-up and build, and then every test on every backend.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { buildMutants } from '../exploit-sim/mutants.mjs';
import { unpacked } from './lib/apt.mjs';
import { ROOT } from './lib/deps.mjs';
import { installPackages } from './lib/packages.mjs';
import { build, hasKeys } from './lib/project.mjs';
import { main } from './lib/shell.mjs';
import { kernelImage, makeInitramfs, runEmulated } from './test/qemu.mjs';
import { Report } from './test/report.mjs';

const FOLDERS = [
  'build/test',
  'build/v8',
  'donky-core/sdk',
  'examples',
  'examples/native',
  'exploit-sim',
  'js-bench',
  'node-addon/test',
];
const NATIVE_TESTS = ['core', 'filter', 'dcall'].map(
  (name) => `out/donky-${name}-test --gtest_color=no`,
);
const SANITIZED_TEST = 'out/sanitized/donky-unit-test --gtest_color=no';
const FUZZER_TEST = 'donky-core/sanitized/fuzzer.test.mjs';
const SCALE_TEST = 'node-addon/test/scale.test.mjs';
const LOAD_TEST = 'node-addon/test/serve-load.test.mjs';
const OLD_KERNEL_TEST = 'node-addon/test/old-kernel.test.mjs';
// These need the build's tools or a network, or test what is the same on every backend.
const NATIVE_ONLY =
  /\/(cli|doctor|download|fetch[\w-]*|glibc|harness|host-objects|import-scope|isolated-vm-peers|libraries|load-failure|modules|package|patches|report|sdk|serve[\w-]*|spaces|tenants|update|values|web)\.test/;

// Node 24's own V8 uses protection keys too.
const ON_NODE_24 =
  'node24 --test --test-reporter=spec --test-name-pattern="neighbour|signal|WebAssembly|profiles" ' +
  'exploit-sim/containment.test.mjs node-addon/test/host.test.mjs';

/**
 * @typedef {object} Stage
 * @property {string} title
 * @property {boolean} [alone] whether it waits for the others
 * @property {(onLine: (line: string) => void) => Promise<boolean>} run
 */

/**
 * Returns the test runners' own report, and a line for the summary.
 * @param {Stage} stage
 * @param {(line: string) => void} print
 */
async function runStage(stage, print) {
  const [start, report] = [Date.now(), new Report()];
  print(`\nTesting ${stage.title}\n`);
  const succeeded = await stage.run((line) => {
    if (!/^(\[ RUN|\[------|$)/.test(line)) print(line);
    report.read(line);
  });
  report.end();
  const ok = succeeded && report.passed > 0;
  if (!ok) process.exitCode = 1;
  const seconds = Math.round((Date.now() - start) / 1000);
  return { report, line: `${ok ? 'ok    ' : 'FAILED'} ${stage.title} (${seconds} s)` };
}

/**
 * A shell script that runs every one of `commands`, and fails if any does.
 * @param {string[]} backends
 * @param {string[]} commands
 */
function script(backends, ...commands) {
  const turnover = process.env.DONKY_TEST_TURNOVER;
  return [
    `export NO_COLOR=1 DONKY_TEST_BACKENDS=${backends.join()}`,
    ...(turnover ? [`export DONKY_TEST_TURNOVER=${Number(turnover)}`] : []),
    'unset DONKY_ISOLATION FORCE_COLOR',
    'status=0',
    ...commands.map((command) => `${command} || status=1`),
    'exit $status',
  ].join('; ');
}

/** @param {string[]} files */
function nodeTest(files) {
  return `node --test --test-reporter=spec --test-concurrency=1 ${files.join(' ')}`;
}

/**
 * @param {string} command
 * @param {(line: string) => void} onLine
 */
async function runNatively(command, onLine) {
  const child = spawn('sh', ['-c', command], { cwd: ROOT, stdio: ['ignore', 'pipe', 'inherit'] });
  createInterface(child.stdout).on('line', onLine);
  const [status] = await once(child, 'close');
  return status === 0;
}

await main(async () => {
  await build(true);
  buildMutants();
  const files = FOLDERS.flatMap((folder) =>
    readdirSync(join(ROOT, folder)).map((name) => `${folder}/${name}`),
  ).filter((path) => path.endsWith('.test.mjs') && ![OLD_KERNEL_TEST, LOAD_TEST].includes(path));
  const native = hasKeys() ? ['keys', 'pages', 'spaces'] : ['pages', 'spaces'];
  const nodes = (process.env.DONKY_TEST_NODES = await installPackages('build/test/nodes'));
  process.env.DONKY_TEST_PEERS = await installPackages('build/test/peers');
  process.env.DONKY_TEST_NGINX ||= join(await unpacked('nginx'), 'usr/sbin/nginx');
  const [kernel, oldKernel] = [await kernelImage('kernel'), await kernelImage('old_kernel')];
  const inProcess = native.filter((name) => name !== 'spaces');
  const natively = script(native, nodeTest(files.filter((path) => path !== SCALE_TEST)));
  const monitor = script(
    native,
    ...NATIVE_TESTS,
    `DONKY_TEST_BACKENDS=${inProcess.join()} ${nodeTest([SCALE_TEST])}`,
  );
  const withKeys = script(
    ['keys'],
    ...NATIVE_TESTS,
    nodeTest(files.filter((path) => !NATIVE_ONLY.test(path))),
    ON_NODE_24,
  );
  const withoutKeys = script(['pages', 'spaces'], nodeTest([OLD_KERNEL_TEST]));
  const initramfs = makeInitramfs(join(nodes, 'node24/bin/node'), { withKeys, withoutKeys });

  /** @type {Record<string, Stage>} */
  const stages = {
    native: {
      title: `${native.join(', ')} on this machine`,
      run: (onLine) => runNatively(natively, onLine),
    },
    monitor: {
      title: `the monitor, and many tenants in one process, on this machine`,
      run: (onLine) => runNatively(monitor, onLine),
    },
    keys: {
      title: 'keys under QEMU, on Linux 6.12',
      run: (onLine) => runEmulated(kernel, initramfs, 'withKeys', onLine),
    },
    'old-kernel': {
      title: 'the refusal of keys under QEMU, on Linux 6.1',
      run: (onLine) => runEmulated(oldKernel, initramfs, 'withoutKeys', onLine),
    },
    sanitized: {
      title: "the monitor's parts under AddressSanitizer and UBSan, and the loader's fuzzer",
      run: (onLine) => runNatively(script([], SANITIZED_TEST, nodeTest([FUZZER_TEST])), onLine),
    },
    // A space and its host spin for each other, which is slow unless each has a core.
    'many-spaces': {
      title: 'many tenants under spaces, on this machine',
      alone: true,
      run: (onLine) => runNatively(script(['spaces'], nodeTest([SCALE_TEST, LOAD_TEST])), onLine),
    },
  };
  const needed = Object.keys(stages).filter((name) => name !== 'keys' || !native.includes('keys'));
  const chosen = (process.argv.length > 2 ? process.argv.slice(2) : needed).map((name) => {
    const stage = stages[name];
    if (stage) return stage;
    throw new Error(
      `there is no stage '${name}'; the stages are ${Object.keys(stages).join(', ')}`,
    );
  });

  // The first shows its lines as they come, and the others afterwards.
  const together = chosen.filter((stage) => !stage.alone);
  const held = together.map(() => /** @type {string[]} */ ([]));
  const summary = await Promise.all(
    together.map((stage, i) =>
      runStage(stage, i === 0 ? console.log : (line) => held[i]?.push(line)),
    ),
  );
  console.log(held.flat().join('\n'));
  for (const stage of chosen) {
    if (stage.alone) summary.push(await runStage(stage, console.log));
  }
  // The failures come again, since the end of a log is often all that is read.
  const total = (/** @type {'passed' | 'failed'} */ count) =>
    summary.reduce((sum, { report }) => sum + report[count], 0);
  console.log(
    [
      '',
      ...summary.flatMap(({ report }) => report.failures),
      ...summary.map(({ line }) => line),
      `${total('passed')} passed, ${total('failed')} failed`,
    ].join('\n'),
  );
});
