// Runs the contestants of a row in turn, round after round.
import { readFileSync, readdirSync } from 'node:fs';
import { estimate } from './statistics.mjs';

/**
 * @typedef {object} Sample
 * @property {number} value in the row's unit
 * @property {number} [operations] how many it did, for the rate per CPU-second
 * @property {Record<string, number>} [parts] such as each test's own time
 *
 * @typedef {object} Contestant
 * @property {() => Sample | Promise<Sample>} sample
 * @property {() => unknown} [close]
 *
 * @typedef {object} Row
 * @property {string} name
 * @property {string} unit
 * @property {boolean} [higherIsBetter]
 * @property {string[]} baselines the contestants that ratios are taken against
 * @property {number} [rounds] the most that it gets
 * @property {Record<string, number>} [targets] the most that each may cost, against the first baseline
 * @property {boolean} [oneCore] whether all its processes and threads share one core
 * @property {Record<string, () => Contestant | Promise<Contestant>>} contestants
 *
 * @typedef {object} Setting
 * @property {import('../dist/index.js').Isolation[]} backends those that run on this machine
 * @property {boolean} quick
 * @property {string} peers the folders of installed packages
 * @property {string} packages
 * @property {string | undefined} sunspider
 *
 * @typedef {Awaited<ReturnType<typeof runRow>>} Result
 */

/** @param {string} path */
function readIfAlive(path) {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

/** This process and all below it. */
export function family() {
  const parents = readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => [pid, /\) \S (\d+)/.exec(readIfAlive(`/proc/${pid}/stat`))?.[1]]);
  const pids = new Set([String(process.pid)]);
  for (const pid of pids) {
    for (const [child = '', parent] of parents) if (parent === pid) pids.add(child);
  }
  return [...pids];
}

/** For each thread of the other processes in the family, so that spinning shows. */
function othersSeconds() {
  const seconds = /** @type {Map<string, number>} */ (new Map());
  for (const pid of family().slice(1)) {
    try {
      for (const task of readdirSync(`/proc/${pid}/task`)) {
        seconds.set(
          task,
          (parseInt(readIfAlive(`/proc/${pid}/task/${task}/schedstat`)) || 0) / 1e9,
        );
      }
    } catch {
      // It has just ended.
    }
  }
  return seconds;
}

/**
 * Adds the CPU time of the whole family. Of another process's thread that ends meanwhile, it has none.
 * @param {Contestant} contestant
 */
async function sampleOf(contestant) {
  const before = othersSeconds();
  const start = process.cpuUsage();
  const sample = await contestant.sample();
  const { user, system } = process.cpuUsage(start);
  let cpu = (user + system) / 1e6;
  for (const [task, seconds] of othersSeconds())
    cpu += Math.max(0, seconds - (before.get(task) ?? 0));
  return { ...sample, cpu };
}

/**
 * Repeats `step` for about `ms`. The value is in microseconds for each.
 * @param {number} ms
 * @param {() => unknown} step
 * @returns {Promise<Sample>}
 */
export async function timeEach(ms, step) {
  const start = performance.now();
  let operations = 0;
  for (
    let batch = 1;
    performance.now() - start < ms;
    batch = Math.min(2 * batch, 1 + operations / 8)
  ) {
    for (let i = 0; i < batch; i++, operations++) {
      const result = step();
      if (result instanceof Promise) await result;
    }
  }
  return { value: (1000 * (performance.now() - start)) / operations, operations };
}

/**
 * As `timeEach`, with `width` steps in progress at all times. Each step gets a number of its own.
 * @param {number} ms
 * @param {number} width
 * @param {(number: number) => Promise<unknown>} step
 * @returns {Promise<Sample>}
 */
export async function timeOverlapping(ms, width, step) {
  const start = performance.now();
  let operations = 0;
  const repeat = async () => {
    while (performance.now() - start < ms) await step(operations++);
  };
  await Promise.all(Array.from({ length: width }, repeat));
  return { value: (1000 * (performance.now() - start)) / operations, operations };
}

/**
 * The same row where spinning cannot help. measure.mjs runs it under `taskset`.
 * @param {Row} row
 * @returns {Row}
 */
export function onOneCore(row) {
  return { ...row, name: `${row.name}, on one core`, targets: {}, oneCore: true };
}

/**
 * @param {Row} row
 * @param {number} wanted rounds
 * @param {(text: string) => void} progress
 */
export async function runRow({ contestants, rounds = Infinity, ...row }, wanted, progress) {
  const entries = [];
  for (const [name, open] of Object.entries(contestants)) {
    const samples = /** @type {(Sample & { cpu: number })[]} */ ([]);
    entries.push({ name, contestant: await open(), samples });
  }
  rounds = Math.min(rounds, wanted);
  for (let round = 0; round < rounds; round++) {
    progress(`${row.name}: round ${round + 1} of ${rounds}`);
    // Each round starts with another, so that none always follows the same one.
    const first = round % entries.length;
    for (const { contestant, samples } of [...entries.slice(first), ...entries.slice(0, first)]) {
      samples.push(await sampleOf(contestant));
    }
  }
  for (const { contestant } of entries) await contestant.close?.();

  const baselines = entries.filter(({ name }) => row.baselines.includes(name));
  const results = entries.map(({ name, samples }) => {
    const speeds = baselines.map((baseline) => {
      const ratios = samples.map(({ value }, i) => value / (baseline.samples[i]?.value ?? NaN));
      return [baseline.name, estimate(ratios.map((x) => (row.higherIsBetter ? x : 1 / x)))];
    });
    const rates = samples.flatMap(({ operations, cpu }) => (operations ? operations / cpu : []));
    const partNames = Object.keys(samples[0]?.parts ?? {});
    const partOf = (/** @type {string} */ part) => samples.map((each) => each.parts?.[part] ?? NaN);
    return {
      name,
      ...estimate(samples.map((sample) => sample.value)),
      /** Above 1 is better than the baseline. Each ratio is taken within a round. */
      against: /** @type {Record<string, ReturnType<typeof estimate>>} */ (
        Object.fromEntries(speeds)
      ),
      perCpuSecond: rates.length > 0 ? estimate(rates).median : undefined,
      parts: Object.fromEntries(partNames.map((part) => [part, estimate(partOf(part)).median])),
    };
  });
  return { ...row, rounds, results };
}
