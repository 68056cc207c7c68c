// The one memory budget of `donky serve --workers N`.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { PrimaryBudget } from '../../dist/cli/workers/budget.js';
import { connectTo, runServer } from './processes.mjs';
import { eventually, site } from './serving.mjs';
import { MB } from './support.mjs';

/** A worker that does as it is told. Its instances are `[id, bytes, idleMs]`. */
function holderOf(budget) {
  const holder = {
    stalled: false,
    states: [],
    keptBytes: 0,
    ids: () => holder.states.map(([id]) => id),
    async start(id, bytes, idleMs = null) {
      if (!(await budget.admit(holder, id, bytes))) return false;
      holder.report([...holder.states, [id, bytes, idleMs]]);
      return true;
    },
    report: (states) => budget.update(holder, (holder.states = states), holder.keptBytes),
    async evict(idle, busy) {
      const stops = ([id, , idleMs]) => busy.includes(id) || (idle.includes(id) && idleMs !== null);
      holder.report(holder.states.filter((state) => !stops(state)));
    },
  };
  budget.join(holder);
  return holder;
}

function twoHolders() {
  const budget = new PrimaryBudget(100);
  return [holderOf(budget), holderOf(budget), budget];
}

it('retires the least recently used of any worker, and refuses when all are busy', async () => {
  const [a, b, budget] = twoHolders();
  await a.start(1, 30, 1000);
  await a.start(2, 30, 9000);
  await b.start(1, 30, 5000);
  assert.ok(await b.start(2, 60));
  assert.deepEqual([a.ids(), b.ids()], [[1], [2]]);
  // It has become busy since its last report.
  a.states = [[1, 30, null]];
  assert.deepEqual([await b.start(3, 20), a.ids()], [false, [1]]);
  budget.leave(a);
  assert.ok(await b.start(3, 40));
});

it('does not give the same room to two that ask together', async () => {
  const [a, b] = twoHolders();
  const answers = await Promise.all([a.start(1, 60), b.start(1, 60)]);
  assert.deepEqual(answers, [true, false]);
});

it("counts a worker's kept modules until it has gone", async () => {
  const [a, b, budget] = twoHolders();
  a.keptBytes = 20;
  a.report([]);
  assert.equal(await b.start(1, 90), false);
  budget.leave(a);
  assert.ok(await b.start(1, 90));
});

it('ends the largest busy instance, but not for the idle ones of a stalled worker', async () => {
  const [a, b] = twoHolders();
  await a.start(1, 50, 0);
  await b.start(1, 10);
  await b.start(2, 10);
  a.stalled = true;
  for (const [bytes, left] of [
    [80, [1, 2]],
    [95, [1]],
  ]) {
    b.report([b.states[0], [2, bytes, null]]);
    await nextTurn();
    assert.deepEqual([a.ids(), b.ids()], [[1], left]);
  }
  assert.equal(await b.start(3, 50), false);
});

it('lets one worker use most of it, and takes that back for another', async (context) => {
  const big = site(`globalThis.kept ??= new Uint8Array(60 * 2 ** 20).fill(1);
    return new Response()`);
  const { url, logged, metric } = await runServer(
    context,
    { 'a/index.js': big, 'b/index.js': big, 'c/index.js': big },
    ['--workers=2', '--total-memory-mb=160'],
  );
  // A connection stays with its worker.
  const sockets = [await connectTo(context, url), await connectTo(context, url)];
  const visit = async (socket, name) => {
    const before = logged('request').length;
    socket.resume().write(`GET /${name}/ HTTP/1.1\r\nHost: x\r\n\r\n`);
    await eventually(() => logged('request').length > before);
    assert.equal(logged('request').at(-1).status, 200);
  };
  const bytes = () => metric('donky_tenant_memory_bytes');
  await visit(sockets[0], 'a');
  await visit(sockets[0], 'b');
  await eventually(async () => (await bytes()) > 120 * MB);
  assert.deepEqual(logged('stop'), []);
  await visit(sockets[1], 'c');
  await eventually(() => logged('stop').length > 0);
  const [first, , last] = logged('request');
  const [{ tenant, worker, reason }] = logged('stop');
  assert.deepEqual([tenant, worker, reason], ['a', first.worker, 'memory']);
  assert.notEqual(last.worker, first.worker);
  assert.ok((await bytes()) <= 160 * MB);
});
