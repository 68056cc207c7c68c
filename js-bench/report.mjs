// Results as a table, and the suites as a chart.
import { availableParallelism, cpus, release } from 'node:os';

/**
 * @typedef {import('./harness.mjs').Result} Result
 * @typedef {import('./suite.mjs').SuiteResult} SuiteResult
 * @typedef {ReturnType<typeof import('./statistics.mjs').pooledRatio>} Speed
 */

const COLOURS = ['#4477aa', '#66ccee', '#228833', '#bbbbbb', '#777777', '#ee6677'];

export const number = (/** @type {number} */ value) =>
  value.toLocaleString('en', { maximumSignificantDigits: 3 });

/** @param {{ median: number, low: number, high: number }} estimate */
export function withInterval({ median, low, high }) {
  return low === high ? number(median) : `${number(median)} (${number(low)} to ${number(high)})`;
}

/**
 * Whether an interval is wholly on one side of a target.
 * @param {{ low: number, high: number }} speed
 * @param {number} least
 */
export function verdictOf({ low, high }, least) {
  return low >= least ? 'met' : high < least ? 'missed' : 'too wide to judge';
}

export function machineOf() {
  return `${availableParallelism()} cores of ${cpus()[0]?.model}, Linux ${release()}, Node ${process.version}`;
}

/** @param {string[][]} cells the first line is the heading */
export function markdown(cells) {
  const widths =
    cells[0]?.map((_, i) => Math.max(...cells.map((line) => line[i]?.length ?? 0))) ?? [];
  return cells
    .toSpliced(
      1,
      0,
      widths.map((width) => '-'.repeat(width)),
    )
    .map((line) => `| ${line.map((cell, i) => cell.padEnd(widths[i] ?? 0)).join(' | ')} |\n`)
    .join('');
}

/** @param {Record<string, string>} failures */
export function linesOf(failures) {
  return Object.entries(failures)
    .map(([name, message]) => `${name} failed: ${message}\n`)
    .join('');
}

/** @param {Result} row */
export function tableOf({ name, unit, baselines, rounds, results, targets, failures }) {
  const rated = results.some((each) => each.perCpuSecond !== undefined);
  const columns = Object.keys(results[0]?.columns ?? {});
  /** @param {Result['results'][number]} result */
  const costOf = ({ name, against }) => {
    const [speed, target] = [against[baselines[0] ?? ''], targets?.[name]];
    if (!speed) return ['', ''];
    const cost = { median: 1 / speed.median, low: 1 / speed.high, high: 1 / speed.low };
    const verdict = target && (rounds > 1 ? `${target}: ${verdictOf(speed, 1 / target)}` : target);
    return [withInterval(cost), String(verdict ?? '')];
  };
  const table = markdown([
    [
      `${name}; ${rounds} ${rounds > 1 ? 'rounds' : 'round'}`,
      unit,
      ...columns,
      ...baselines.map((baseline) => `against ${baseline}`),
      ...(targets ? ['cost', 'target'] : []),
      ...(rated ? ['per CPU-second'] : []),
    ],
    ...results.map((each) => [
      each.name,
      withInterval(each),
      ...columns.map((column) => number(each.columns[column] ?? NaN)),
      ...baselines.map((baseline) => {
        const ratio = each.against[baseline];
        return ratio && baseline !== each.name ? withInterval(ratio) : '';
      }),
      ...(targets ? costOf(each) : []),
      ...(rated ? [each.perCpuSecond === undefined ? '' : number(each.perCpuSecond)] : []),
    ]),
  ]);
  return table + linesOf(failures);
}

/** @param {Speed | undefined} speed */
function withMargin(speed) {
  if (!speed) return '';
  const { ratio, interval } = speed;
  const margin = interval ? ` ± ${(100 * (interval.high / ratio - 1)).toFixed(1)} %` : '';
  return ratio.toPrecision(3) + margin;
}

/**
 * The whole suite, and then each of its tests.
 * @param {SuiteResult} suite
 */
export function suiteTableOf({ name, summary, rounds, results, targets, expected, ...suite }) {
  const baselines = suite.baselines.filter((each) => results.some((r) => r.name === each));
  /** @type {(contestant: string, baseline: string, speed: Speed | undefined) => string} */
  const judged = (contestant, baseline, speed) => {
    const [target, known] = [targets?.[baseline]?.[contestant], expected?.[contestant]];
    if (!speed?.interval) return '';
    if (known === undefined) return target ? `${target}: ${verdictOf(speed.interval, target)}` : '';
    const outside = known < speed.interval.low || known > speed.interval.high;
    return `${known.toPrecision(3)}: ${outside ? 'outside' : 'within'} the interval`;
  };
  const whole = markdown([
    [
      `${name}; ${rounds} ${rounds > 1 ? 'rounds' : 'round'}`,
      `ms, ${summary}`,
      ...baselines.flatMap((each) => [`speed against ${each}`, expected ? 'expected' : 'target']),
    ],
    ...results.map((each) => [
      each.name,
      number(each.ms),
      ...baselines.flatMap((baseline) => {
        const speed = each.against[baseline];
        return [withMargin(speed), judged(each.name, baseline, speed)];
      }),
    ]),
  ]);
  const [first = ''] = baselines;
  const tests = Object.keys(results[0]?.tests ?? {});
  const each = markdown([
    [`ms${first && `, and speed against ${first}`}`, ...results.map((result) => result.name)],
    ...tests.map((test) => [
      test,
      ...results.map(({ tests: { [test]: part } }) => {
        const speed = withMargin(part?.against[first]);
        return number(part?.ms ?? NaN) + (speed && `; ${speed}`);
      }),
    ]),
  ]);
  return whole + linesOf(suite.failures) + (tests.length > 1 ? `\n${each}` : '');
}

/**
 * A group of bars for each test: its speed in each contestant, over that with no domain.
 * @param {SuiteResult[]} rows
 */
export function chartOf(rows) {
  const suites = rows.filter((row) => row.results.some((each) => each.name === 'no domain'));
  const [left, scale, height, bar] = [40, 100, 330, 6];
  let width = 820;
  const panels = suites.map(({ name, results }, index) => {
    const base = results.find((each) => each.name === 'no domain')?.tests ?? {};
    const step = bar * (results.length + 1);
    const end = left + step * Object.keys(base).length;
    width = Math.max(width, end + left);
    const shapes = Object.keys(base).flatMap((test, i) => [
      ...results.map(({ name: contestant, tests }, j) => {
        const speed = tests[test]?.against['no domain']?.ratio ?? 1;
        const tall = scale * Math.min(speed, 1.6);
        return (
          `<rect x="${left + i * step + j * bar}" y="${-tall}" width="${bar}" height="${tall}" ` +
          `fill="${COLOURS[j]}"><title>${contestant}: ${number(speed)}</title></rect>`
        );
      }),
      `<text transform="translate(${left + (i + 0.5) * step} 8) rotate(-60)" text-anchor="end">${test}</text>`,
    ]);
    const rules = [0.5, 1, 1.5].map(
      (speed) =>
        `<path d="M${left} ${-scale * speed}H${end}" stroke="#000" stroke-opacity=".3"/>` +
        `<text x="10" y="${3 - scale * speed}">${speed}</text>`,
    );
    const key = results.map(
      (each, j) => `<text x="${150 + 110 * j}" y="-170" fill="${COLOURS[j]}">■ ${each.name}</text>`,
    );
    const title = `<text x="10" y="-170" font-weight="bold">${name}</text>`;
    return `<g transform="translate(0 ${190 + index * height})">${[title, ...key, ...shapes, ...rules].join('\n')}</g>`;
  });
  return (
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height * suites.length}" ` +
    `font-family="sans-serif" font-size="10" style="background:#fff">\n${panels.join('\n')}\n</svg>\n`
  );
}
