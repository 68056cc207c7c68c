// Results as a table, and the suites as a chart.

/** @typedef {import('./harness.mjs').Result} Result */

const COLOURS = ['#4477aa', '#66ccee', '#228833', '#bbbbbb', '#777777', '#ee6677'];

const number = (/** @type {number} */ value) =>
  value.toLocaleString('en', { maximumSignificantDigits: 3 });

/** @param {{ median: number, low: number, high: number }} estimate */
function withInterval({ median, low, high }) {
  return low === high ? number(median) : `${number(median)} (${number(low)} to ${number(high)})`;
}

/** @param {Result} row */
export function tableOf({ name, unit, baselines, rounds, results, targets }) {
  const rated = results.some((each) => each.perCpuSecond !== undefined);
  const parts = Object.keys(results[0]?.parts ?? {});
  const shown = parts.length === 1 ? parts : [];
  const lines = [
    [
      `${name}; ${rounds} ${rounds > 1 ? 'rounds' : 'round'}`,
      unit,
      ...shown,
      ...baselines.map((baseline) => `against ${baseline}`),
      ...(targets ? ['cost', 'target'] : []),
      ...(rated ? ['per CPU-second'] : []),
    ],
    ...results.map((each) => [
      each.name,
      withInterval(each),
      ...shown.map((part) => number(each.parts[part] ?? NaN)),
      ...baselines.map((baseline) => {
        const ratio = each.against[baseline];
        return ratio && baseline !== each.name ? withInterval(ratio) : '';
      }),
      ...(targets
        ? [
            number(1 / (each.against[baselines[0] ?? '']?.median ?? NaN)),
            String(targets[each.name] ?? ''),
          ]
        : []),
      ...(rated ? [each.perCpuSecond === undefined ? '' : number(each.perCpuSecond)] : []),
    ]),
  ];
  const widths =
    lines[0]?.map((_, i) => Math.max(...lines.map((line) => line[i]?.length ?? 0))) ?? [];
  lines.splice(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  return lines
    .map((line) => `| ${line.map((cell, i) => cell.padEnd(widths[i] ?? 0)).join(' | ')} |\n`)
    .join('');
}

/**
 * A group of bars for each test: its speed in each contestant, over that with no domain.
 * @param {Result[]} rows
 */
export function chartOf(rows) {
  const suites = rows.filter((row) => row.baselines.includes('no domain'));
  const [left, scale, height, bar] = [40, 100, 330, 6];
  let width = 820;
  const panels = suites.map(({ name, higherIsBetter, results }, index) => {
    const base = results.find((each) => each.name === 'no domain')?.parts ?? {};
    const step = bar * (results.length + 1);
    const end = left + step * Object.keys(base).length;
    width = Math.max(width, end + left);
    const shapes = Object.entries(base).flatMap(([test, reference], i) => [
      ...results.map(({ name: contestant, parts }, j) => {
        const speed = ((parts[test] ?? NaN) / reference) ** (higherIsBetter ? 1 : -1);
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
