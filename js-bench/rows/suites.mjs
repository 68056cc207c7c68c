// Octane, Kraken and SunSpider; a loop of Wasm; and a check of the method that measures them.
import { bareEngines, quickJsEngines, tenantEngines, v8Engines } from '../engines.mjs';
import { QUICKJS } from '../peers.mjs';
import { krakenTests } from '../suites/kraken.mjs';
import { octaneTests } from '../suites/octane.mjs';
import { wasmTest } from '../suites/wasm.mjs';
import { sunspiderTests } from '../sunspider.mjs';

/**
 * @typedef {import('../suite.mjs').Suite} Suite
 * @typedef {import('../harness.mjs').Setting} Setting
 */

/** Once warm, these take a steady time for each iteration. A quarter of each is a multiple of 25. */
const STEADY = ['Richards', 'DeltaBlue', 'Encrypt', 'RayTrace', 'Earley'];
const MORE_WORK = 1.04;
const NEAR_NO_DOMAIN = 0.99;

/**
 * @param {Setting} setting
 * @param {Pick<Suite, 'name' | 'tests' | 'summary' | 'seconds'>} suite
 * @param {number} target against isolated-vm
 * @returns {Suite}
 */
function scriptSuite(setting, suite, target) {
  const engines = Object.entries(v8Engines(setting)).map(([name, create]) => [name, { create }]);
  return {
    ...suite,
    baselines: ['no domain', 'isolated-vm'],
    targets: {
      'no domain': { spaces: NEAR_NO_DOMAIN, keys: NEAR_NO_DOMAIN },
      'isolated-vm': { spaces: target },
    },
    contestants: {
      ...Object.fromEntries(engines),
      ...(setting.control && { 'no domain, again': { create: bareEngines('warm') } }),
    },
  };
}

/**
 * For tests so short that page faults in the engine's own pages show in their time.
 * @type {(suite: Suite) => Suite}
 */
function withColdFork(suite) {
  const cold = 'no domain, cold';
  return {
    ...suite,
    baselines: [...suite.baselines, cold],
    contestants: { ...suite.contestants, [cold]: { create: bareEngines('cold') } },
  };
}

/**
 * @param {Setting} setting
 * @param {string} file
 * @returns {Suite}
 */
function sunspider(setting, file) {
  const tests = sunspiderTests(file).map(({ name, timed }) => ({
    name,
    scripts: () => ({ before: [], timed: [timed], after: [] }),
  }));
  const suite = withColdFork(
    scriptSuite(setting, { name: 'SunSpider', tests, summary: 'total', seconds: 150 }, 1),
  );
  return {
    ...suite,
    contestants: {
      ...suite.contestants,
      // An interpreter would take minutes over one round of the other suites.
      [QUICKJS]: { create: quickJsEngines(setting), mostRounds: 2 },
    },
  };
}

/**
 * @param {import('../../dist/index.js').Isolation} isolation
 * @param {number} count
 * @param {number} steps
 * @returns {Suite}
 */
function wasm(isolation, count, steps) {
  const without = `${isolation} without W⊕X`;
  return {
    name: `Wasm under ${isolation}: compile, and run ${steps.toLocaleString('en')} steps`,
    tests: [wasmTest(count, steps)],
    summary: 'total',
    seconds: 15,
    baselines: [without],
    targets: { [without]: { [isolation]: 0.97 } },
    contestants: {
      [isolation]: { create: tenantEngines({ isolation }) },
      [without]: { create: tenantEngines({ isolation, protectCode: false }) },
    },
  };
}

/** @type {(setting: Setting) => Suite} */
function check(setting) {
  const create = tenantEngines({ isolation: 'spaces' });
  const [again, more] = ['spaces, again', 'spaces, with 4 % more work'];
  return {
    name: 'Check of the method',
    tests: octaneTests(setting, { warmUp: 0.5, timed: 0.25 }).filter(({ name }) =>
      STEADY.includes(name),
    ),
    summary: 'geometric mean',
    seconds: 90,
    baselines: ['spaces'],
    expected: { [again]: 1, [more]: 1 / MORE_WORK },
    contestants: { spaces: { create }, [again]: { create }, [more]: { create, work: MORE_WORK } },
  };
}

/**
 * @param {Setting} setting
 * @returns {Suite[]}
 */
export function suites(setting) {
  const [octane, kraken] = [octaneTests(setting), krakenTests(setting)];
  return [
    scriptSuite(
      setting,
      { name: 'Octane', tests: octane, summary: 'geometric mean', seconds: 400 },
      1.15,
    ),
    withColdFork(
      scriptSuite(setting, { name: 'Kraken', tests: kraken, summary: 'total', seconds: 270 }, 1),
    ),
    ...(setting.sunspider ? [sunspider(setting, setting.sunspider)] : []),
    ...setting.backends.flatMap((each) => [wasm(each, 200, 1000), wasm(each, 50, 1_000_000)]),
    check(setting),
  ];
}
