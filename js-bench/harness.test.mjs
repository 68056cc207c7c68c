import assert from 'node:assert/strict';
import { it } from 'node:test';
import { runRow, timeOverlapping } from './harness.mjs';
import { chartOf, tableOf } from './report.mjs';
import { estimate } from './statistics.mjs';

const upTo = (count) => Array.from({ length: count }, (_, i) => count - i);

it("gives the sign test's intervals", () => {
  assert.deepEqual(estimate(upTo(3)), { median: 2, low: 1, high: 3, confidence: 0.75 });
  assert.deepEqual(estimate(upTo(6)), { median: 3.5, low: 1, high: 6, confidence: 62 / 64 });
  assert.deepEqual(estimate(upTo(10)), { median: 5.5, low: 2, high: 9, confidence: 1002 / 1024 });
});

it('interleaves the contestants, and takes each ratio within a round', async () => {
  const order = [];
  const contestant = (name, values) => () => ({
    sample: () => (order.push(name), { value: values.shift(), parts: { test: values.length + 1 } }),
  });
  const contestants = {
    fast: contestant('fast', [1, 10, 100]),
    'no domain': contestant('bare', [2, 20, 200]),
  };
  const row = await runRow(
    { name: 'Row', unit: 'ms', baselines: ['no domain'], contestants },
    3,
    () => {},
  );
  assert.deepEqual(order, ['fast', 'bare', 'bare', 'fast', 'fast', 'bare']);
  assert.match(tableOf(row), /^\| fast +\| 10 \(1 to 100\) \| 2 +\| 2 +\|$/m);
  assert.equal(chartOf([row]).match(/<rect [^>]*height="100"/g).length, 2);
});

it('keeps a fixed number of steps in flight, and counts each', async () => {
  let [running, finished] = [0, 0];
  const widths = [];
  const { operations } = await timeOverlapping(300, 4, async () => {
    widths.push(++running);
    await new Promise(setImmediate);
    [running, finished] = [running - 1, finished + 1];
  });
  assert.deepEqual([...new Set(widths)], [1, 2, 3, 4]);
  assert.deepEqual([operations, running], [finished, 0]);
});
