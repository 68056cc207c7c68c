// SunSpider's tests on MuJS on the RTL, at sizes that a simulation can finish.
import { runInNewContext } from 'node:vm';
import { fetchSunSpider, sunspiderTests } from '../../../js-bench/sunspider.mjs';
import { buildSystem, runProcess } from '../../build/system.mjs';

/** For each test: the variable that has its result, and the changes that make it small. */
const SIZES = {
  'access-fannkuch': ['ret', { 'n = 8': 'n = 4' }],
  'bitops-3bit-bits-in-byte': ['sum', { 'x<500': 'x<1' }],
  'controlflow-recursive': ['result', { 'i = 3; i <= 5': 'i = 1; i <= 1', '17.0+i': '9.0+i' }],
  'math-spectral-norm': ['total', { 'i = 6; i <= 48': 'i = 2; i <= 2' }],
};

// It throws only where it has run before, and it also pays for what a first script costs.
const ONCE = 'if (this.seen) throw 0; seen = true';

/**
 * Its check of its own result then expects what Node gets at that size.
 * @param {string} source
 * @param {string} result
 * @param {Record<string, string>} changes
 */
function shrink(source, result, changes) {
  for (const [from, to] of Object.entries(changes)) {
    if (!source.includes(from)) throw new Error(`a test has no '${from}'`);
    source = source.replace(from, to);
  }
  const check = /var expected = [^;]+;/;
  const expected = String(runInNewContext(`${source.split(check)[0]};${result}`));
  return source.replace(check, `var expected = ${expected};`);
}

/** @param {import('../../build/report.mjs').Stage} stage */
export async function js({ check, figure }) {
  const all = sunspiderTests(await fetchSunSpider());
  const sizes = /** @type {[string, [string, Record<string, string>]][]} */ (Object.entries(SIZES));
  const scripts = sizes.map(([name, size]) =>
    shrink(all.find((test) => test.name === name)?.timed ?? '', ...size),
  );
  await buildSystem('donky-js');
  const { status, lines, error } = await runProcess('donky-js', {
    args: [ONCE, ...scripts, ONCE],
    files: ['donky-js-image'],
  });
  check('the program runs to its end', status === 0, [...lines, error].join('\n'));
  const runs = lines.flatMap((line) => {
    const [, outcome, cycles] = /^(passed|threw) (\d+)$/.exec(line) ?? [];
    return outcome ? [{ outcome, cycles: Number(cycles) }] : [];
  });
  const runsOf = (/** @type {number} */ i) => runs.slice(3 * i, 3 * i + 3);
  /** @type {(i: number, expected: string) => boolean} */
  const gives = (i, expected) =>
    runsOf(i).filter(({ outcome }) => outcome === expected).length === 3;
  check('each has globals of its own', gives(0, 'passed') && gives(sizes.length + 1, 'threw'));

  const total = { noDomain: 0, tenants: 0 };
  for (const [i, [name]] of sizes.entries()) {
    check(`${name} gives its result, with no domain and in both tenants`, gives(i + 1, 'passed'));
    const [noDomain = NaN, first = NaN, second = NaN] = runsOf(i + 1).map(({ cycles }) => cycles);
    figure(name, { noDomain, tenants: [first, second] });
    total.noDomain += noDomain;
    total.tenants += (first + second) / 2;
  }
  figure('ratio', Number((total.tenants / total.noDomain).toFixed(4)));
}
