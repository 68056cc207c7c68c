import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { estimate, pooledRatio, trimmedMean } from './statistics.mjs';

const upTo = (count) => Array.from({ length: count }, (_, i) => count - i);
const near = (actual, expected) => assert.ok(Math.abs(actual - expected) < 1e-3, `${actual}`);

it("gives the sign test's intervals", () => {
  assert.deepEqual(estimate(upTo(3)), { median: 2, low: 1, high: 3, confidence: 0.75 });
  assert.deepEqual(estimate(upTo(6)), { median: 3.5, low: 1, high: 6, confidence: 62 / 64 });
  assert.deepEqual(estimate(upTo(10)), { median: 5.5, low: 2, high: 9, confidence: 1002 / 1024 });
});

it('leaves the outliers out of a trimmed mean', () => {
  // The clamped values are 2, 2, 3, 4, 4.
  assert.deepEqual(trimmedMean([1000, 2, 3, 4, -1]), { mean: 3, variance: 4 / 6, freedom: 2 });
});

it("gives Student's interval for one test, and none for one round", () => {
  const { ratio, interval } = pooledRatio([{ weight: 1, ratios: [1, 2, 3].map(Math.exp) }]);
  near(Math.log(ratio), 2);
  near(Math.log(interval.high), 2 + 4.303 / Math.sqrt(3));
  assert.deepEqual(pooledRatio([{ weight: 1, ratios: [1] }]), { ratio: 1 });
});

it('has the true ratio in 95 % of its intervals, when a quarter of the runs are slowed', () => {
  const [TRIALS, TESTS, ROUNDS] = [400, 8, 12];
  const draws = fc.sample(fc.noBias(fc.nat(9999)), {
    seed: 1,
    numRuns: 4 * TRIALS * TESTS * ROUNDS,
  });
  const random = () => draws.pop() / 10_000;
  const time = () => (1 + 0.05 * random()) * Math.max(1, 1.6 - 2.4 * random());
  const covered = upTo(TRIALS).filter(() => {
    const { interval } = pooledRatio(
      upTo(TESTS).map((weight) => ({
        weight,
        ratios: upTo(ROUNDS).map(() => (0.95 * time()) / time()),
      })),
    );
    return interval.low <= 0.95 && 0.95 <= interval.high;
  });
  assert.ok(covered.length >= 0.92 * TRIALS && covered.length < TRIALS, `${covered.length}`);
});
