// Runs the contestants of a row in turn, round after round.
import { othersSeconds } from './processes.mjs';
import { estimate, median } from './statistics.mjs';

/**
 * @typedef {object} Sample
 * @property {number} value in the row's unit
 * @property {number} [operations] how many it did, for the rate per CPU-second
 * @property {Record<string, number>} [parts] each test's own value
 * @property {Record<string, number>} [columns] further figures for the table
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
 * @property {number} [rounds] unless the command line gives a number
 * @property {number} [mostRounds]
 * @property {Record<string, number>} [targets] the most that each may cost, against the first baseline
 * @property {boolean} [oneCore] whether all its processes and threads share one core
 * @property {Record<string, () => Contestant | Promise<Contestant>>} contestants
 *
 * @typedef {object} Setting
 * @property {import('../dist/index.js').Isolation[]} backends those that run on this machine
 * @property {boolean} quick
 * @property {number | undefined} [rounds] from the command line, as are the next two
 * @property {number | undefined} [seconds] for each suite
 * @property {boolean} [control] whether each suite has its first baseline twice
 * @property {string} peers the folders of installed packages
 * @property {string} packages
 * @property {string} libraries
 * @property {string | undefined} sunspider
 *
 * @typedef {Awaited<ReturnType<typeof runRow>>} Result
 */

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
 * The order of a round, from a Williams square: over `2 * items.length` rounds, each item has each
 * place, and follows each other item, equally often.
 * @template T
 * @param {T[]} items
 * @param {number} round
 */
export function inBalancedOrder(items, round) {
  const count = items.length;
  const order = items.map((_, i) => {
    const offset = i % 2 ? (i + 1) / 2 : count - i / 2;
    return /** @type {T} */ (items[(offset + (round >> 1)) % count]);
  });
  return round % 2 ? order.reverse() : order;
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * The median of each figure.
 * @param {(Record<string, number> | undefined)[]} records
 */
function medianOfEach(records) {
  const names = Object.keys(records[0] ?? {});
  return Object.fromEntries(
    names.map((name) => [name, median(records.map((record) => record?.[name] ?? NaN))]),
  );
}

/**
 * A contestant that throws is left out from then on, and named in `failures`.
 * @param {Row} row
 * @param {Pick<Setting, 'quick' | 'rounds'>} setting
 * @param {(text: string) => void} progress
 */
export async function runRow({ contestants, mostRounds = Infinity, ...row }, setting, progress) {
  const failures = /** @type {Record<string, string>} */ ({});
  const opened = [];
  for (const [name, open] of Object.entries(contestants)) {
    const samples = /** @type {(Sample & { cpu: number })[]} */ ([]);
    try {
      opened.push({ name, contestant: await open(), samples });
    } catch (error) {
      failures[name] = messageOf(error);
    }
  }
  const rounds = Math.min(mostRounds, setting.rounds ?? row.rounds ?? (setting.quick ? 2 : 8));
  for (let round = 0; round < rounds; round++) {
    progress(`${row.name}: round ${round + 1} of ${rounds}`);
    for (const { name, contestant, samples } of inBalancedOrder(opened, round)) {
      try {
        if (!(name in failures)) samples.push(await sampleOf(contestant));
      } catch (error) {
        failures[name] = messageOf(error);
      }
    }
  }
  for (const { contestant } of opened) await contestant.close?.();

  const entries = opened.filter(({ name }) => !(name in failures));
  const baselines = entries.filter(({ name }) => row.baselines.includes(name));
  const results = entries.map(({ name, samples }) => {
    const speeds = baselines.map((baseline) => {
      const ratios = samples.map(({ value }, i) => value / (baseline.samples[i]?.value ?? NaN));
      return [baseline.name, estimate(ratios.map((x) => (row.higherIsBetter ? x : 1 / x)))];
    });
    const rates = samples.flatMap(({ operations, cpu }) => (operations ? operations / cpu : []));
    return {
      name,
      ...estimate(samples.map((sample) => sample.value)),
      /** Above 1 is better than the baseline. Each ratio is taken within a round. */
      against: /** @type {Record<string, ReturnType<typeof estimate>>} */ (
        Object.fromEntries(speeds)
      ),
      perCpuSecond: rates.length > 0 ? median(rates) : undefined,
      parts: medianOfEach(samples.map((sample) => sample.parts)),
      columns: medianOfEach(samples.map((sample) => sample.columns)),
    };
  });
  return { ...row, rounds, results, failures };
}
