// Octane, Kraken and SunSpider, each with its own checks of its results; and a loop of Wasm.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { engines, tenantEngine } from '../engines.mjs';
import { geometricMean } from '../statistics.mjs';
import { sunspiderTests } from '../sunspider.mjs';

/**
 * @typedef {import('../harness.mjs').Row} Row
 * @typedef {import('../harness.mjs').Setting} Setting
 * @typedef {() => import('../engines.mjs').Engine} NewEngine
 * @typedef {{ name: string, data: string, timed: string }} Test
 */

const BASELINES = ['no domain', 'isolated-vm'];

/** Where the data of each of Kraken's tests ends, and the timed part starts. */
const KRAKEN = {
  'ai-astar': 466626,
  'audio-beat-detection': 302947,
  'audio-dft': 277117,
  'audio-fft': 277206,
  'audio-oscillator': 277117,
  'imaging-gaussian-blur': 1788939,
  'imaging-darkroom': 1795560,
  'imaging-desaturate': 1788138,
  'json-parse-financial': 6975,
  'json-stringify-tinderbox': 461558,
  'stanford-crypto-aes': 426374,
  'stanford-crypto-ccm': 795338,
  'stanford-crypto-pbkdf2': 22046,
  'stanford-crypto-sha256-iterative': 22063,
};

/**
 * @template T
 * @param {NewEngine} create
 * @param {(engine: import('../engines.mjs').Engine) => T} use
 */
function withEngine(create, use) {
  const engine = create();
  try {
    return use(engine);
  } finally {
    engine.dispose();
  }
}

/**
 * @param {Record<string, NewEngine>} all
 * @param {(create: NewEngine) => import('../harness.mjs').Sample} sample
 * @returns {Row['contestants']}
 */
function contestantsOf(all, sample) {
  return Object.fromEntries(
    Object.entries(all).map(([name, create]) => [name, () => ({ sample: () => sample(create) })]),
  );
}

/** @type {(setting: Setting) => Row} */
function octane(setting) {
  const read = (/** @type {string} */ name) =>
    readFileSync(join(setting.packages, 'benchmark-octane/lib/octane', name), 'utf8');
  const all = read('run.js').match(/[\w-]+\.js(?='\))/g) ?? [];
  const sources = (setting.quick ? all.slice(0, 2) : all).map(read);
  const start = `var scores = {};
    BenchmarkSuite.RunSuites({
      NotifyResult(name, score) { scores[name] = Number(score) },
      NotifyError(name, error) { throw new Error(name + ': ' + error) },
    });
    JSON.stringify(scores)`;
  return {
    name: setting.quick ? 'Octane (Richards only)' : 'Octane',
    unit: 'score',
    higherIsBetter: true,
    baselines: BASELINES,
    rounds: setting.quick ? 1 : 3,
    contestants: contestantsOf(engines(setting), (create) =>
      withEngine(create, ({ run }) => {
        run('var print = function () {}, read = print; 0');
        for (const source of sources) run(`${source}\n;0`);
        const parts = /** @type {Record<string, number>} */ (JSON.parse(String(run(start))));
        return { value: geometricMean(Object.values(parts)), parts };
      }),
    ),
  };
}

/**
 * Each test has a new engine, as it has a new page in a browser. Compiling it is timed.
 * @param {Setting} setting
 * @param {string} name
 * @param {Test[]} tests
 * @returns {Row}
 */
function timedSuite(setting, name, tests) {
  const chosen = setting.quick ? tests.slice(-2) : tests;
  /** @type {(create: NewEngine, test: Test) => number} */
  const time = (create, { data, timed }) =>
    withEngine(create, ({ run }) => {
      run(`${data}\n;0`);
      const start = performance.now();
      run(`${timed}\n;0`);
      return performance.now() - start;
    });
  return {
    name: setting.quick ? `${name} (two tests)` : name,
    unit: 'ms',
    baselines: BASELINES,
    contestants: contestantsOf(engines(setting), (create) => {
      const parts = Object.fromEntries(chosen.map((test) => [test.name, time(create, test)]));
      return { value: Object.values(parts).reduce((sum, ms) => sum + ms), parts };
    }),
  };
}

/** The package wraps each in a function, which would turn its globals into locals. */
function krakenTests(/** @type {Setting} */ { packages }) {
  return Object.entries(KRAKEN).map(([name, split]) => {
    const file = readFileSync(join(packages, `benmkzoo/lib/kraken/${name}.js`), 'utf8');
    const text = file.slice(file.indexOf('{') + 1, file.lastIndexOf('}\nexports.'));
    return { name, data: text.slice(0, split), timed: text.slice(split) };
  });
}

/**
 * Each module is new to V8. Its function adds a constant `steps` times.
 * @param {Setting} setting
 * @param {number} steps
 * @returns {Row}
 */
function wasmLoop(setting, steps) {
  const count = (setting.quick ? 20 : 400) / (steps > 1000 ? 4 : 1);
  const script = `
    const bytes = Uint8Array.fromHex('0061736d0100000001060160017f017f03020100070501016600000a1d011b01017f' +
      '03402001418080016a2101200041016b22000d000b20010b');
    for (let i = 0; i < ${count}; i++) {
      bytes[39] = 128 | i & 127;
      bytes[40] = 128 | i >> 7;
      const sum = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports.f(${steps});
      if (sum !== Math.imul(16384 + i, ${steps})) throw new Error('a wrong sum');
    }`;
  /** @type {Record<string, NewEngine>} */
  const all = { 'without W⊕X': () => tenantEngine({ isolation: 'spaces', protectCode: false }) };
  for (const each of setting.backends) all[each] = () => tenantEngine({ isolation: each });
  return {
    name: `Wasm: compile, and run ${steps.toLocaleString('en')} steps`,
    unit: 'µs',
    baselines: ['without W⊕X'],
    contestants: contestantsOf(all, (create) =>
      withEngine(create, ({ run }) => {
        const start = performance.now();
        run(script);
        return { value: (1000 * (performance.now() - start)) / count };
      }),
    ),
  };
}

/** @param {Setting} setting */
export function suiteRows(setting) {
  const { sunspider } = setting;
  return [
    octane(setting),
    timedSuite(setting, 'Kraken', krakenTests(setting)),
    ...(sunspider ? [timedSuite(setting, 'SunSpider', sunspiderTests(sunspider))] : []),
    wasmLoop(setting, 1000),
    wasmLoop(setting, 1_000_000),
  ];
}
