import assert from 'node:assert/strict';
import { it } from 'node:test';
import { choose } from './choose.mjs';
import { chartOf, suiteTableOf } from './report.mjs';
import { runSuite } from './suite.mjs';

const testOf = (name) => ({
  name,
  scripts: (work) => ({ before: [], timed: [`${name} ${work}`], after: [] }),
});

/** It takes the given time for each test, and fails on one that has none. */
const taking = (times) => ({
  create() {
    let ms = 0;
    const run = (source) => {
      const [name, work] = source.split(/\s/);
      if (name) ms += (times[name] ?? assert.fail('a wrong result')) * work;
    };
    return { run, now: () => ms, dispose() {} };
  },
});

const SUITE = {
  name: 'Suite',
  tests: [testOf('short'), testOf('long')],
  summary: 'total',
  seconds: 100,
  baselines: ['no domain'],
  targets: { 'no domain': { slow: 0.99, more: 0.95 } },
  contestants: {
    'no domain': taking({ short: 1, long: 99 }),
    slow: taking({ short: 4, long: 99 }),
    more: { ...taking({ short: 1, long: 99 }), work: 1.04 },
    broken: taking({ short: 1 }),
  },
};

const run = (suite) => runSuite(suite, { rounds: 2 }, () => {});

it('compares totals, judges the targets, and goes on after a contestant fails', async () => {
  const result = JSON.parse(JSON.stringify(await run(SUITE)));
  const table = suiteTableOf(result);
  assert.match(table, /^\| slow +\| 103 +\| 0.971 ± 0.0 % +\| 0.99: missed +\|$/m);
  assert.match(table, /^\| more +\| 104 +\| 0.962 ± 0.0 % +\| 0.95: met +\|$/m);
  assert.match(table, /^broken failed: long: a wrong result$/m);
  assert.equal(chartOf([result]).match(/<rect /g).length, 6);
  assert.match(chartOf([result]), /height="25"/);

  result.results[1].against['no domain'].interval = { low: 0.94, high: 1.003 };
  assert.match(suiteTableOf(result), /0.971 ± 3.3 % +\| 0.99: too wide to judge/);
});

it('gives each test the same say in a geometric mean', async () => {
  const table = suiteTableOf(await run({ ...SUITE, summary: 'geometric mean' }));
  assert.match(table, /^\| slow +\| 19.9 +\| 0.500 /m);
});

it('chooses a suite by its name, and single tests and contestants by theirs', () => {
  const chosen = (only, contestants = '') => choose([SUITE], { only, contestants, quick: false });
  assert.deepEqual(chosen('^suite$'), [SUITE]);
  assert.deepEqual([chosen('other'), chosen('', 'other')], [[], []]);
  const [{ name, tests, seconds, contestants, targets }] = chosen('Suite/long', 'slow|domain');
  assert.deepEqual(
    [name, tests, seconds, Object.keys(contestants), targets],
    ['Suite (long)', [SUITE.tests[1]], 50, ['no domain', 'slow'], {}],
  );
});
