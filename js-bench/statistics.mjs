// Medians, and how sure they are.

/** @param {number[]} values */
export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

/** @param {number[]} values */
export function geometricMean(values) {
  return Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);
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
