// Draws each suite's score in a domain as a bar, against a dotted line for no domain.

const [WIDTH, HEIGHT] = [560, 330];
const PLOT = { left: 70, right: 470, top: 56, bottom: 276 };
const BAR_WIDTH = 72;

/**
 * @param {number} x
 * @param {number} y
 * @param {string} words
 */
const text = (x, y, words, more = 'text-anchor="middle"') =>
  `<text x="${x}" y="${y.toFixed(1)}" ${more}>${words}</text>`;

/**
 * Returns an SVG. A score is the inverse of a ratio of instructions, so that higher is better.
 * @param {{ name: string, ratio: number, deviation?: number | undefined }[]} suites
 */
export function chart(suites) {
  const bars = suites.map(({ name, ratio, deviation = 0 }) => ({
    name,
    score: 100 / ratio,
    spread: (100 * deviation) / ratio ** 2,
  }));
  const low = Math.floor(Math.min(97, ...bars.map(({ score, spread }) => score - spread - 1)));
  const high = Math.ceil(Math.max(101, ...bars.map(({ score, spread }) => score + spread)));
  const y = (/** @type {number} */ score) =>
    Math.round(PLOT.bottom - ((score - low) / (high - low)) * (PLOT.bottom - PLOT.top));
  const across = (/** @type {number} */ score) => `M${PLOT.left} ${y(score)}H${PLOT.right}`;

  const grid = [];
  for (let score = low; score <= high; score += Math.ceil((high - low) / 8)) {
    grid.push(
      `<path d="${across(score)}" stroke="#ddd"/>`,
      text(PLOT.left - 8, y(score) + 4, `${score} %`, 'text-anchor="end"'),
    );
  }
  const columns = bars.flatMap(({ name, score, spread }, i) => {
    const x = Math.round(PLOT.left + ((i + 0.5) * (PLOT.right - PLOT.left)) / bars.length);
    const [top, bottom] = [y(score + spread), y(score - spread)];
    return [
      `<path d="M${x - BAR_WIDTH / 2} ${PLOT.bottom}V${y(score)}h${BAR_WIDTH}V${PLOT.bottom}z" fill="#2f6699"/>`,
      ...(spread > 0
        ? [`<path d="M${x - 8} ${top}h16m-8 0V${bottom}m-8 0h16" fill="none" stroke="#000"/>`]
        : []),
      text(x, PLOT.bottom - 10, `${score.toFixed(2)} %`, 'text-anchor="middle" fill="#fff"'),
      text(x, PLOT.bottom + 18, name),
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" width="${WIDTH}" font-family="sans-serif" font-size="13">`,
    `<rect width="${WIDTH}" height="${HEIGHT}" fill="#fff"/>`,
    text(WIDTH / 2, 22, 'V8’s score in a domain', 'text-anchor="middle" font-weight="bold"'),
    text(WIDTH / 2, 40, 'By instructions on the QEMU model. Higher is better.'),
    ...grid,
    ...columns,
    `<path d="${across(100)}" stroke="#000" stroke-width="1.5" stroke-dasharray="2 4"/>`,
    text(PLOT.right + 6, y(100) + 4, 'no domain', ''),
    text(
      WIDTH / 2,
      HEIGHT - 12,
      `Whiskers show the standard deviation. The axis starts at ${low} %.`,
      'text-anchor="middle" font-size="11"',
    ),
    '</svg>\n',
  ].join('\n');
}
