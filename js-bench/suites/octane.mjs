// Octane's tests, each as a fixed amount of work.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/**
 * Each benchmark's iterations, and its files. Octane itself repeats one for a second or more, which
 * would leave time for few rounds.
 * @type {Record<string, [number, ...string[]]>}
 */
const BENCHMARKS = {
  Richards: [1000, 'richards'],
  DeltaBlue: [1000, 'deltablue'],
  Encrypt: [500, 'crypto'],
  Decrypt: [25, 'crypto'],
  RayTrace: [100, 'raytrace'],
  Earley: [500, 'earley-boyer'],
  Boyer: [25, 'earley-boyer'],
  RegExp: [10, 'regexp'],
  Splay: [200, 'splay'],
  NavierStokes: [25, 'navier-stokes'],
  PdfJS: [4, 'pdfjs'],
  Mandreel: [4, 'mandreel'],
  Gameboy: [4, 'gbemu-part1', 'gbemu-part2'],
  CodeLoadClosure: [200, 'code-load'],
  CodeLoadJQuery: [15, 'code-load'],
  Box2D: [10, 'box2d'],
  zlib: [1, 'zlib', 'zlib-data'],
  Typescript: [1, 'typescript', 'typescript-input', 'typescript-compiler'],
};

/** NavierStokes checks its result only at this frame. */
const LEAST = /** @type {Record<string, number>} */ ({ NavierStokes: 15 });

/** The contestants take turns at the slices of a benchmark, and so meet the same noise. */
const SLICES = 10;
/** These time the optimising compiler too, which would work on between slices. */
const IN_ONE_PIECE = ['PdfJS', 'Mandreel', 'Gameboy', 'Box2D', 'zlib', 'Typescript'];

/** Only Octane's latency scores use `performance`, and isolated-vm has none. */
const PRELUDE = 'var print = function () {}, read = print, performance = { now: Date.now }';

/** @type {(total: number, parts: number) => number[]} */
const split = (total, parts) =>
  Array.from({ length: parts }, (_, i) => Math.floor((total + i) / parts));

/**
 * @param {Pick<import('../harness.mjs').Setting, 'packages'>} setting
 * @param {{ warmUp: number, timed: number }} [share] of the iterations above
 * @returns {import('../suite.mjs').Test[]}
 */
export function octaneTests({ packages }, share = { warmUp: 1, timed: 1 }) {
  const read = (/** @type {string} */ name) =>
    readFileSync(join(packages, `benchmark-octane/lib/octane/${name}.js`), 'utf8');
  const entries = Object.entries(BENCHMARKS);
  return entries.map(([name, [iterations, ...files]]) => ({
    name,
    // Benchmarks that share a file share one of Octane's scores.
    weight: 1 / entries.filter(([, [, file]]) => file === files[0]).length,
    scripts: (work) => ({
      before: [
        PRELUDE,
        ...['base', ...files].map(read),
        `var $suite = BenchmarkSuite.suites[0];
        var $benchmark = $suite.benchmarks.find((each) => each.name === '${name}');
        var $total = { runs: 0, elapsed: 0 };
        $benchmark.minIterations = Infinity;
        function $repeat(count) {
          $benchmark.deterministicIterations = count;
          $suite.RunSingleBenchmark($benchmark, $total);
        }
        BenchmarkSuite.config = { doDeterministic: true };
        BenchmarkSuite.ResetRNG();
        $benchmark.Setup();
        // Decrypt reads what Encrypt has written.
        if ('${name}' === 'Decrypt') encrypt();
        if ($benchmark.doWarmup) $repeat(${iterations * share.warmUp});
        $total.elapsed = 0`,
      ],
      timed: split(
        Math.max(Math.round(iterations * share.timed * work), LEAST[name] ?? 1),
        IN_ONE_PIECE.includes(name) ? 1 : SLICES,
      ).map((count) => `$repeat(${count})`),
      // Otherwise each slice would add a call.
      ownTime: '$total.elapsed',
      after: ['$benchmark.TearDown()'],
    }),
  }));
}
