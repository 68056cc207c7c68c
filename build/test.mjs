// `npm test`: all set-up and build, and then the tests. `npm run test:soak` adds `--soak`.
// Usage: test.mjs [--soak] [STAGE...]
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { buildMutants } from '../exploit-sim/mutants.mjs';
import { fetchSuite } from '../wpt/suite.mjs';
import { unpacked } from './lib/apt.mjs';
import { ownFiles } from './lib/files.mjs';
import { installPackages } from './lib/packages.mjs';
import { inParallel } from './lib/parallel.mjs';
import { build, hasKeys } from './lib/project.mjs';
import { main } from './lib/shell.mjs';
import { stagesFor } from './test/plan.mjs';
import { kernelImage, makeInitramfs, runEmulated } from './test/qemu.mjs';
import { runWatched } from './test/watch.mjs';

/** @typedef {import('./test/plan.mjs').Job & { stage: string }} Job */

// For each test. It is above the tests' own guards, whose messages say more.
const LIMIT_MS = 6 * 60_000;
// Under emulation, and in a soak.
const LONG_LIMIT_MS = 15 * 60_000;

/**
 * A shell script that runs every one of a job's commands, and fails if any does.
 * @param {Job} job
 * @param {boolean} soak
 */
function scriptOf({ backends, commands }, soak) {
  const turnover = process.env.DONKY_TEST_TURNOVER;
  return [
    `export NO_COLOR=1 DONKY_TEST_BACKENDS=${backends.join()} DONKY_TEST_SOAK=${Number(soak)}`,
    ...(turnover ? [`export DONKY_TEST_TURNOVER=${Number(turnover)}`] : []),
    'unset DONKY_ISOLATION FORCE_COLOR',
    'status=0',
    ...commands.map((command) => `${command} || status=1`),
    'exit $status',
  ].join('; ');
}

/**
 * Prepares what the jobs need, and returns a function that runs one.
 * @param {Job[]} jobs
 * @param {string} node24
 * @param {boolean} soak
 */
async function runnerFor(jobs, node24, soak) {
  const emulated = jobs.filter((job) => job.kernel);
  const kernels = new Map();
  for (const { kernel } of emulated) if (kernel) kernels.set(kernel, await kernelImage(kernel));
  const scripts = Object.fromEntries(emulated.map((job, i) => [i, scriptOf(job, soak)]));
  const initramfs = emulated.length > 0 ? makeInitramfs(node24, scripts) : '';
  return (/** @type {Job} */ job) =>
    job.kernel
      ? runEmulated(
          kernels.get(job.kernel),
          initramfs,
          String(emulated.indexOf(job)),
          LONG_LIMIT_MS,
        )
      : runWatched(['sh', '-c', scriptOf(job, soak)], soak ? LONG_LIMIT_MS : LIMIT_MS);
}

/**
 * Runs the jobs, and shows the output of each when it ends.
 * @param {Job[]} jobs
 * @param {Awaited<ReturnType<typeof runnerFor>>} run
 */
async function runAll(jobs, run) {
  /** @type {{ job: Job, ok: boolean, seconds: number, report: import('./test/report.mjs').Report }[]} */
  const results = [];
  const runOne = async (/** @type {Job} */ job) => {
    const start = Date.now();
    const { report, status } = await run(job);
    const seconds = (Date.now() - start) / 1000;
    const ok = status === 0 && report.passed > 0 && report.failed === 0;
    const where = `${job.backends.join(', ') || 'no backend'}${job.kernel ? ', under QEMU' : ''}`;
    const title = `${job.stage}: ${job.title} (${where}; ${seconds.toFixed(1)} s)`;
    if (!ok) report.failures.unshift(`FAILED ${title}`, ...report.unexplained());
    console.log([`\nTested ${title}`, ...report.lines].join('\n'));
    results.push({ job, ok, seconds, report });
  };
  const together = jobs.filter((job) => !job.alone);
  // One more than the cores, because many tests spend their time waiting for a timer.
  await inParallel(together, runOne, availableParallelism() + 1);
  for (const job of jobs) if (job.alone) await runOne(job);
  return results;
}

await main(async () => {
  const { values, positionals } = parseArgs({
    options: { soak: { type: 'boolean', default: false } },
    allowPositionals: true,
  });
  const { soak } = values;
  await build(true);
  await fetchSuite();
  buildMutants();
  const nodes = (process.env.DONKY_TEST_NODES = await installPackages('build/test/nodes'));
  process.env.DONKY_TEST_PEERS = await installPackages('build/test/peers');
  process.env.DONKY_TEST_PACKAGES = await installPackages('build/test/packages');
  const workerd = '@cloudflare/workerd-linux-64/bin/workerd';
  process.env.DONKY_TEST_WORKERD = join(await installPackages('js-bench/peers'), workerd);
  process.env.DONKY_TEST_NGINX ||= join(await unpacked('nginx'), 'usr/sbin/nginx');

  const node24 = join(nodes, 'node24/bin/node');
  const machine = {
    files: ownFiles('*.test.mjs', ':!hw/test/tenants'),
    hasKeys: hasKeys(),
    node24,
    soak,
  };
  const stages = stagesFor(machine);
  const needed = Object.keys(stages).filter((name) => name !== 'keys' || !machine.hasKeys);
  const chosen = positionals.length > 0 ? positionals : needed;
  const jobs = chosen.flatMap((stage) => {
    const ofStage = Object.hasOwn(stages, stage) && stages[stage];
    if (ofStage) return ofStage.map((job) => ({ ...job, stage }));
    throw new Error(
      `there is no stage '${stage}'; the stages are ${Object.keys(stages).join(', ')}`,
    );
  });
  const results = await runAll(jobs, await runnerFor(jobs, node24, soak));

  // The failures come again, since the end of a log is often all that is read.
  console.log(['', ...results.flatMap(({ report }) => report.failures)].join('\n'));
  const sum = (/** @type {number[]} */ numbers) => numbers.reduce((a, b) => a + b, 0);
  for (const stage of chosen) {
    const own = results.filter(({ job }) => job.stage === stage);
    const seconds = Math.round(sum(own.map((result) => result.seconds)));
    console.log(`${own.every(({ ok }) => ok) ? 'ok    ' : 'FAILED'} ${stage} (${seconds} s)`);
  }
  const total = (/** @type {'passed' | 'failed'} */ count) =>
    sum(results.map(({ report }) => report[count]));
  console.log(`${total('passed')} passed, ${total('failed')} failed`);
  if (!results.every(({ ok }) => ok)) process.exitCode = 1;
});
