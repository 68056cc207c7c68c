import assert from 'node:assert/strict';
import { it } from 'node:test';
import { inBalancedOrder, runRow, timeOverlapping } from './harness.mjs';
import { tableOf } from './report.mjs';

it('gives each contestant each place, and each neighbour, equally often', () => {
  for (let count = 2; count <= 6; count++) {
    const items = [...Array(count).keys()];
    const orders = [...Array(2 * count).keys()].map((round) => inBalancedOrder(items, round));
    const places = orders.flatMap((order) => order.map((item, i) => `${item} at ${i}`));
    const pairs = orders.flatMap((order) =>
      order.slice(1).map((item, i) => `${item} after ${order[i]}`),
    );
    for (const all of [places, pairs]) {
      for (const one of all) assert.equal(all.filter((each) => each === one).length, 2, one);
    }
  }
});

it('interleaves the contestants, and takes each ratio within a round', async () => {
  const order = [];
  const contestant = (name, values) => () => ({
    sample: () => (order.push(name), { value: values.shift() }),
  });
  const contestants = {
    fast: contestant('fast', [1, 10, 100]),
    'no domain': contestant('bare', [2, 20, 200]),
    broken: () => assert.fail('no such option'),
  };
  const row = await runRow(
    { name: 'Row', unit: 'ms', baselines: ['no domain'], contestants },
    { rounds: 3 },
    () => {},
  );
  assert.deepEqual(order, ['fast', 'bare', 'bare', 'fast', 'bare', 'fast']);
  assert.match(tableOf(row), /^\| fast +\| 10 \(1 to 100\) \| 2 +\|$/m);
  assert.match(tableOf(row), /^broken failed: no such option$/m);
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
