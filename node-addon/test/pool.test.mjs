// What can happen to a pool while its tenants start and are reset.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { SharedBuffer, TenantPool } from '../../dist/index.js';
import { spacesOf } from './proc.mjs';
import { PATIENT, onEachBackend, until } from './support.mjs';

onEachBackend(({ isolation, create }) => {
  const clones = isolation === 'spaces';

  function poolOf(context, options) {
    const pool = new TenantPool({ isolation, timeoutMs: PATIENT, ...options });
    context.after(() => pool.dispose());
    return pool;
  }

  it('can be disposed at any point of a start, a run or a reset', async (context) => {
    for (let turns = 0, finished = false; !finished; turns += 1 + (turns >> 1)) {
      const pool = poolOf(context, { size: 2, setup: (tenant) => tenant.eval('var n = 0') });
      const runs = Promise.allSettled([1, 2, 3].map(() => pool.run((t) => t.eval('++n'))));
      void runs.then((all) => (finished = all.every(({ value }) => value === 1)));
      for (let i = 0; i < turns && !finished; i++) await setImmediate();
      pool.dispose();
      for (const { value, reason } of await runs) {
        assert.ok(value === 1 || reason.code === 'ERR_DONKY_DISPOSED', reason);
      }
    }
    await until(() => spacesOf().spaces.length === 0);
  });

  it('serves runs in order, with no more tenants than they need', async (context) => {
    let setups = 0;
    const order = [];
    const pool = poolOf(context, { size: 2, setup: () => setups++ });
    for (let i = 0; i < 3; i++) await pool.run(() => {});
    assert.equal(setups, 1);
    await pool.warm();
    await Promise.all([0, 1, 2, 3, 4, 5].map((n) => pool.run(() => order.push(n))));
    assert.deepEqual([order, setups], [[0, 1, 2, 3, 4, 5], clones ? 1 : 2]);
  });

  it('fails only the run whose setup failed', async (context) => {
    let setups = 0;
    const pool = poolOf(context, { size: 1, setup: () => assert.ok(setups++ > 0, 'first') });
    const [first, second] = await Promise.allSettled([1, 2].map((n) => pool.run(() => n)));
    assert.deepEqual([first.reason.message, second.value], ['first', 2]);
  });

  it('lets another run set up if the first set-up fails while it waits', async (context) => {
    let setups = 0;
    const setup = async (tenant) => assert.ok(await tenant.eval(`var n = ${setups++}; n`), 'first');
    const pool = poolOf(context, { size: 3, setup });
    const runs = await Promise.allSettled([1, 2, 3].map(() => pool.run((t) => t.eval('n > 0'))));
    const outcomes = runs.map(({ value, reason }) => value ?? reason.message);
    assert.deepEqual([outcomes.sort(), setups], [['first', true, true], clones ? 2 : 3]);
  });

  it('gives every tenant the options, after a reset too', async (context) => {
    const lines = [];
    const pool = poolOf(context, {
      size: 3,
      timeZone: 'Asia/Tokyo',
      console: { log: (line) => lines.push(line) },
      globals: { n: 1, two: () => 2 },
      setup: (tenant) => tenant.eval('n += two()'),
    });
    const script = 'console.log(n++ + two(), new Date(0).getHours()), Math.random()';
    const runs = Array.from({ length: 9 }, () => pool.run((tenant) => tenant.eval(script)));
    assert.equal(new Set(await Promise.all(runs)).size, 9);
    assert.deepEqual(lines, Array(9).fill('5 9'));
  });

  it('sets up each tenant for itself if the set-up shares a buffer', async (context) => {
    const buffers = [];
    const setup = (tenant) => {
      buffers.push(new SharedBuffer(1));
      tenant.share('data', buffers.at(-1), { writable: true });
    };
    const pool = poolOf(context, { size: 3, setup });
    await pool.warm();
    await Promise.all([1, 2, 3].map(() => pool.run((t) => t.eval('new Uint8Array(data)[0]++'))));
    assert.deepEqual(
      buffers.map(({ bytes }) => bytes[0]),
      [1, 1, 1],
    );
  });

  if (clones) {
    it("starts from the program's own snapshot, and then needs it no more", async (context) => {
      const source = create({ backgroundThreads: 1 });
      source.evalSync('var n = 1');
      const snapshot = source.snapshot();
      const pool = poolOf(context, { snapshot, globals: { m: 2 }, setup: (t) => t.eval('n += m') });
      assert.equal(await pool.run((tenant) => tenant.eval('n++')), 3);
      snapshot.dispose();
      const runs = [1, 2, 3].map(() => pool.run((tenant) => tenant.eval('n + m')));
      assert.deepEqual(await Promise.all(runs), [5, 5, 5]);
    });
  }

  it('reports the work that a reset drops, even if the tenant is then replaced', async (context) => {
    const reports = [];
    const onUnhandledRejection = ({ message }) => reports.push(message);
    const pool = poolOf(context, { onUnhandledRejection });
    for (const checkpoints of [false, true]) {
      await pool.run((tenant) => {
        if (checkpoints) tenant.checkpoint();
        tenant.evalSync('setTimeout(() => {}, 1e5)');
      });
      await setImmediate();
      assert.match(reports.splice(0).join('|'), /^[^|]*was reset.*dropped: 1 timer$/);
    }
  });

  it('lets the event loop turn between the starts of its tenants', async (context) => {
    const turnsOfStarts = [];
    let turn = 0;
    const pool = poolOf(context, { size: 8 });
    for (let i = 0; i < 8; i++) void pool.run(() => turnsOfStarts.push(turn));
    for (; turnsOfStarts.length < 8; turn++) await setImmediate();
    assert.ok(turnsOfStarts.at(-1) >= 7, turnsOfStarts.join());
  });
});
