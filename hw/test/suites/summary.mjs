// From the counts of single tests to a suite's score, by the suite's own rule.
import { sum } from '../../../js-bench/statistics.mjs';

/**
 * @typedef {{ weight: number, domain: number[], none: number[] }} Counts one for each round
 * @typedef {'total' | 'geometric mean'} Rule
 */

/** @type {Record<string, Rule>} */
const RULES = { Octane: 'geometric mean', Kraken: 'total', SunSpider: 'total' };

/** @param {number[]} values */
export const mean = (values) => sum(values) / values.length;

/**
 * A ratio is the count in a domain, over that with none. One round gives no deviation.
 * @param {string} suite
 * @param {Counts[]} tests
 */
export function summarise(suite, tests) {
  const weights = sum(tests.map(({ weight }) => weight));
  /** @type {(side: 'domain' | 'none', round: number) => number} */
  const score = (side, round) =>
    RULES[suite] === 'total'
      ? sum(tests.map((test) => test[side][round] ?? NaN))
      : Math.exp(
          sum(tests.map((test) => test.weight * Math.log(test[side][round] ?? NaN))) / weights,
        );
  const rounds = [...(tests[0]?.domain.keys() ?? [])];
  const ratios = rounds.map((round) => score('domain', round) / score('none', round));
  const ratio = mean(ratios);
  const squares = sum(ratios.map((each) => (each - ratio) ** 2));
  return {
    ratio,
    deviation: rounds.length > 1 ? Math.sqrt(squares / (rounds.length - 1)) : undefined,
    rounds: rounds.length,
    domain: Math.round(sum(tests.map((test) => mean(test.domain)))),
    none: Math.round(sum(tests.map((test) => mean(test.none)))),
  };
}
