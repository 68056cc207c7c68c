// Runs a suite so that a difference of a few percent shows on a noisy machine.
//
// A virtual core's speed changes by tens of percent from one second to the next. So the contestants
// run the same short test straight after each other, and only such neighbours are compared.
import { inBalancedOrder, messageOf } from './harness.mjs';
import { settle } from './processes.mjs';
import { pooledRatio, sum, trimmedMean } from './statistics.mjs';

/**
 * @typedef {object} Scripts
 * @property {string[]} before
 * @property {string[]} timed
 * @property {string} [ownTime] gives the milliseconds, if the test times itself
 * @property {string[]} after
 *
 * @typedef {object} Test a fixed amount of work, which throws if its result is wrong
 * @property {string} name
 * @property {(work: number) => Scripts} scripts
 * @property {number} [weight] in a geometric mean
 *
 * @typedef {object} Contestant
 * @property {import('./engines.mjs').NewEngine} create
 * @property {number} [work] how much it does, where the others do 1
 * @property {number} [mostRounds] for one that is much slower than the others
 *
 * @typedef {object} Suite
 * @property {string} name
 * @property {Test[]} tests
 * @property {'total' | 'geometric mean'} summary of the tests' times, by the suite's own rule
 * @property {number} seconds that it may take, unless the command line gives rounds or seconds
 * @property {Record<string, Contestant>} contestants
 * @property {string[]} baselines
 * @property {Record<string, Record<string, number>>} [targets] by baseline, the least speed of each
 * @property {Record<string, number>} [expected] speeds against the first baseline that are known
 *
 * @typedef {Record<string, Record<string, number[]>>} Times in ms, by contestant, test and round
 * @typedef {Awaited<ReturnType<typeof runSuite>>} SuiteResult
 */

/** Fewer give no interval. */
const LEAST_ROUNDS = 2;

/**
 * One round of one test. Each contestant has a new engine, as a test has a new page in a browser.
 * All get ready first, and then take turns at each timed script, so that little time parts them.
 * @param {[string, Contestant][]} contestants in the order of this round
 * @param {Test} test
 * @param {Record<string, string>} failures gains those that throw
 */
async function timeTest(contestants, test, failures) {
  const runners = contestants.map(([name, { create, work = 1 }]) => {
    const engine = /** @type {import('./engines.mjs').Engine | undefined} */ (undefined);
    return { name, create, engine, scripts: test.scripts(work), ms: 0 };
  });
  /** @type {(runner: (typeof runners)[number], source: string) => Promise<number>} */
  const time = async (runner, source) => {
    if (runner.name in failures) return NaN;
    try {
      const engine = (runner.engine ??= await runner.create());
      // A last value would be copied out.
      const script = `${source}\n;0`;
      const start = engine.now();
      engine.run(script);
      return engine.now() - start;
    } catch (error) {
      failures[runner.name] = `${test.name}: ${messageOf(error)}`;
      return NaN;
    }
  };

  for (const runner of runners) {
    // The empty script makes the first call, which other rows time.
    for (const source of ['', ...runner.scripts.before]) await time(runner, source);
  }
  for (const i of runners[0]?.scripts.timed.keys() ?? []) {
    for (const runner of i % 2 ? runners.toReversed() : runners) {
      await settle();
      runner.ms += await time(runner, runner.scripts.timed[i] ?? '');
    }
  }
  for (const runner of runners) {
    const { ownTime, after } = runner.scripts;
    for (const source of after) await time(runner, source);
    if (ownTime && !(runner.name in failures)) runner.ms = Number(runner.engine?.run(ownTime));
    runner.engine?.dispose();
  }
  return runners;
}

/**
 * @param {Pick<Suite, 'tests' | 'summary' | 'baselines'>} suite
 * @param {Times} times
 */
export function summarise({ tests, summary, baselines }, times) {
  /** @type {(name: string, test: Test) => number} */
  const typical = (name, test) =>
    Math.exp(trimmedMean(times[name]?.[test.name]?.map(Math.log) ?? []).mean);

  /** @type {(name: string, baseline: string, test: Test) => number[]} */
  const speeds = (name, baseline, test) =>
    (times[name]?.[test.name] ?? []).map(
      (ms, i) => (times[baseline]?.[test.name]?.[i] ?? NaN) / ms,
    );

  /** @type {(name: string, baseline: string) => ReturnType<typeof pooledRatio>} */
  const against = (name, baseline) =>
    pooledRatio(
      tests.map((test) => {
        const [own, other] = [typical(name, test), typical(baseline, test)];
        // With the logarithmic mean as its weight, each test counts as it does in the ratio of totals.
        const share =
          Math.abs(own / other - 1) < 1e-9 ? own : (own - other) / Math.log(own / other);
        const weight = summary === 'total' ? share : (test.weight ?? 1);
        return { weight, ratios: speeds(name, baseline, test) };
      }),
    );

  const weights = sum(tests.map((test) => test.weight ?? 1));
  return Object.keys(times).map((name) => {
    const others = baselines.filter((baseline) => baseline !== name && baseline in times);
    const logs = tests.map((test) => (test.weight ?? 1) * Math.log(typical(name, test)));
    const total = sum(tests.map((test) => typical(name, test)));
    const parts = tests.map((test) => {
      const each = others.map((baseline) => {
        const ratios = speeds(name, baseline, test);
        return /** @type {const} */ ([baseline, pooledRatio([{ weight: 1, ratios }])]);
      });
      const part = { ms: typical(name, test), against: Object.fromEntries(each) };
      return /** @type {const} */ ([test.name, part]);
    });
    return {
      name,
      ms: summary === 'total' ? total : Math.exp(sum(logs) / weights),
      /** Its speed: above 1 is faster than the baseline. */
      against: Object.fromEntries(others.map((baseline) => [baseline, against(name, baseline)])),
      tests: Object.fromEntries(parts),
    };
  });
}

/**
 * A contestant that throws is left out from then on, and named in `failures`.
 * @param {Suite} suite
 * @param {Pick<import('./harness.mjs').Setting, 'rounds' | 'seconds'>} setting
 * @param {(text: string) => void} progress
 */
export async function runSuite(suite, setting, progress) {
  const { tests, contestants, seconds, ...rest } = suite;
  const failures = /** @type {Record<string, string>} */ ({});
  const times = /** @type {Times} */ ({});
  const start = performance.now();
  let [rounds, lastRoundMs] = [0, 0];
  const running = () =>
    Object.entries(contestants).filter(
      ([name, { mostRounds = Infinity }]) => rounds < mostRounds && !(name in failures),
    );
  const limitMs = 1000 * (setting.seconds ?? seconds);
  const another = () =>
    setting.rounds === undefined
      ? rounds < LEAST_ROUNDS || performance.now() - start + lastRoundMs < limitMs
      : rounds < setting.rounds;

  for (let said = -Infinity; running().length > 0 && another(); rounds++) {
    const roundStart = performance.now();
    if (roundStart - said > 5000) {
      progress(
        `${suite.name}: round ${rounds + 1}, after ${Math.round((roundStart - start) / 1000)} s`,
      );
      said = roundStart;
    }
    for (const [i, test] of tests.entries()) {
      const order = inBalancedOrder(running(), rounds + 2 * i);
      for (const { name, ms } of await timeTest(order, test, failures)) {
        ((times[name] ??= {})[test.name] ??= []).push(ms);
      }
    }
    lastRoundMs = performance.now() - roundStart;
  }
  const complete = Object.fromEntries(
    Object.keys(contestants).flatMap((name) =>
      name in failures ? [] : [/** @type {const} */ ([name, times[name] ?? {}])],
    ),
  );
  return { ...rest, rounds, results: summarise(suite, complete), failures, times: complete };
}
