// What can happen to a pool while its tenants start and are reset.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { TenantPool } from '../../dist/index.js';
import { spacesOf } from './proc.mjs';
import { PATIENT, onEachBackend, until } from './support.mjs';

onEachBackend(({ isolation }) => {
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
    assert.deepEqual([order, setups], [[0, 1, 2, 3, 4, 5], 2]);
  });

  it('fails only the run whose setup failed', async (context) => {
    let setups = 0;
    const pool = poolOf(context, { size: 1, setup: () => assert.ok(setups++ > 0, 'first') });
    const [first, second] = await Promise.allSettled([1, 2].map((n) => pool.run(() => n)));
    assert.deepEqual([first.reason.message, second.value], ['first', 2]);
  });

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
    const turnsOfSetups = [];
    let turn = 0;
    const warm = poolOf(context, { size: 8, setup: () => turnsOfSetups.push(turn) }).warm();
    for (; turnsOfSetups.length < 8; turn++) await setImmediate();
    await warm;
    assert.ok(turnsOfSetups.at(-1) >= 7, turnsOfSetups.join());
  });
});
