// Builds what count.mjs needs, and writes each test of the three suites as a fixed amount of work.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { installPackages } from '../../../build/lib/packages.mjs';
import { krakenTests } from '../../../js-bench/suites/kraken.mjs';
import { octaneTests } from '../../../js-bench/suites/octane.mjs';
import { fetchSunSpider, sunspiderTests } from '../../../js-bench/sunspider.mjs';
import { buildProductForRiscv } from '../../build/system.mjs';

/**
 * @typedef {{ before: string[], counted: string, after: string[] }} Scripts
 * @typedef {{ suite: string, name: string, weight: number, file: string }} Entry
 */

/** Of the iterations in js-bench/suites/octane.mjs. Kraken and SunSpider run whole. */
const OCTANE_SHARE = { warmUp: 0.2, timed: 0.2 };

/** A test that must fail its own check, on both sides. */
export const CONTROL = 'Control';

async function suiteTests() {
  const packages = await installPackages('js-bench/peers');
  const sunspider = sunspiderTests(await fetchSunSpider());
  /** @type {(name: string, source: string) => import('../../../js-bench/suite.mjs').Test} */
  const whole = (name, source) => ({
    name,
    scripts: () => ({ before: [], timed: [source], after: [] }),
  });
  const recursive = sunspider.find(({ name }) => name === 'controlflow-recursive')?.timed ?? '';
  return {
    [CONTROL]: [whole('a wrong sum', recursive.replace('var result = 0', 'var result = 1'))],
    SunSpider: sunspider.map(({ name, timed }) => whole(name, timed)),
    Kraken: krakenTests({ packages }),
    Octane: octaneTests({ packages }, OCTANE_SHARE),
  };
}

/**
 * @param {string} folder
 * @param {string[]} [only] names of suites or tests
 * @returns {Promise<Entry[]>} the folder's index
 */
export async function writeSuites(folder, only) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  // A last value would be copied out.
  const script = (/** @type {string} */ source) => `${source}\n;0`;
  /** @type {Entry[]} */
  const index = [];
  for (const [suite, tests] of Object.entries(await suiteTests())) {
    for (const { name, weight = 1, scripts } of tests) {
      if (only && !only.includes(suite) && !only.includes(name)) continue;
      const { before, timed, after } = scripts(1);
      /** @type {Scripts} */
      const text = {
        before: before.map(script),
        counted: script(timed.join(';\n')),
        after: after.map(script),
      };
      const file = `${index.length}.json`;
      writeFileSync(join(folder, file), JSON.stringify(text));
      index.push({ suite, name, weight, file });
    }
  }
  writeFileSync(join(folder, 'index.json'), JSON.stringify(index));
  return index;
}

/**
 * As writeSuites(), after it has built the product, the engine with no domain and the counters.
 * @param {string} folder
 * @param {{ only?: string[] | undefined }} [options]
 */
export async function prepareSuites(folder, { only } = {}) {
  await buildProductForRiscv(['donky-bare-engine', 'counters.node']);
  return writeSuites(folder, only);
}
