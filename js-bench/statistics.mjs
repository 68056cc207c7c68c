// Medians and trimmed means, and how sure they are.

/** @param {number[]} values */
export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

/** @param {number[]} values */
export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/** @param {number[]} values */
export function geometricMean(values) {
  return Math.exp(sum(values.map(Math.log)) / values.length);
}

/**
 * The median, and an interval for it from the order of the values alone: the narrowest with 95 %
 * confidence. With fewer than six values there is none, and it is their range, at less confidence.
 * @param {number[]} values
 */
export function estimate(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const count = sorted.length;
  // The chance that at most `dropped` of the values are below the true median.
  let [dropped, ways, tail] = [0, 1, 2 ** -count];
  for (;;) {
    ways = (ways * (count - dropped)) / (dropped + 1);
    if (2 * (tail + ways * 2 ** -count) > 0.05) break;
    tail += ways * 2 ** -count;
    dropped++;
  }
  return {
    median: median(values),
    low: sorted[dropped] ?? NaN,
    high: sorted[count - 1 - dropped] ?? NaN,
    confidence: 1 - 2 * tail,
  };
}

/** The share of the values that is left out at each end. */
const TRIMMED = 0.2;

/**
 * The mean of the middle values, and Yuen's estimate of that mean's variance.
 * @param {number[]} values
 */
export function trimmedMean(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const dropped = Math.floor(TRIMMED * sorted.length);
  const kept = sorted.slice(dropped, sorted.length - dropped);
  const clamped = sorted.map((x) => Math.min(Math.max(x, kept[0] ?? NaN), kept.at(-1) ?? NaN));
  const centre = sum(clamped) / clamped.length;
  const squares = sum(clamped.map((x) => (x - centre) ** 2));
  const freedom = kept.length - 1;
  return { mean: sum(kept) / kept.length, variance: squares / (kept.length * freedom), freedom };
}

/** Student's t for a 95 % interval: a table, and beyond it Fisher's expansion. */
function studentT(/** @type {number} */ freedom) {
  const n = Math.floor(freedom + 1e-9);
  return [12.706, 4.303, 3.182, 2.776][n - 1] ?? 1.96 + 2.372 / n + 2.823 / n ** 2 + 2.556 / n ** 3;
}

/**
 * One ratio for a whole suite, with a 95 % interval. It is the weighted geometric mean of each test's
 * trimmed mean. One round gives no interval.
 * @param {{ weight: number, ratios: number[] }[]} tests each with a ratio for each round
 * @returns {{ ratio: number, interval?: { low: number, high: number } }}
 */
export function pooledRatio(tests) {
  const total = sum(tests.map((test) => test.weight));
  const terms = tests.map(({ weight, ratios }) => {
    const { mean, variance, freedom } = trimmedMean(ratios.map(Math.log));
    return { mean: (mean * weight) / total, variance: variance * (weight / total) ** 2, freedom };
  });
  const mean = sum(terms.map((term) => term.mean));
  const variance = sum(terms.map((term) => term.variance));
  if (Number.isNaN(variance)) return { ratio: Math.exp(mean) };
  // Welch and Satterthwaite.
  const freedom = variance ** 2 / sum(terms.map((term) => term.variance ** 2 / term.freedom));
  const margin = variance === 0 ? 0 : studentT(freedom) * Math.sqrt(variance);
  const interval = { low: Math.exp(mean - margin), high: Math.exp(mean + margin) };
  return { ratio: Math.exp(mean), interval };
}
