// What the host holds for a tenant: one account, whatever its calls leave behind.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { MB, assertRejects, onOneBackend, until } from './support.mjs';

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');

onOneBackend(({ create }) => {
  /** Its `save` keeps its argument until the test lets go. */
  function saving() {
    const held = [];
    const save = (rows) => new Promise((resolve) => held.push(() => resolve(rows.length)));
    const tenant = create({ memoryMb: 32, globals: { save }, onUnhandledRejection() {} });
    tenant.evalSync(`const rows = Array.from({ length: 1e4 }, () => ({}));
      var saveAll = (count) => Promise.all(Array.from({ length: count }, () => save(rows)))`);
    return [tenant, held];
  }

  it('counts arguments at their decoded size, across calls, and loses none', async () => {
    const [tenant, held] = saving();
    const calls = Promise.all([1, 2, 3, 4].map(() => tenant.call('saveAll', [10])));
    await tenant.eval('0');
    const { hostMemoryBytes } = tenant.stats();
    assert.ok(hostMemoryBytes > 8 * MB && hostMemoryBytes < 12 * MB, String(hostMemoryBytes));
    assert.ok(held.length < 20, String(held.length));
    for (let settled = 0; settled < 40; settled++) {
      await until(() => held.length > 0);
      held.shift()();
    }
    assert.deepEqual((await calls).flat(), Array(40).fill(1e4));
    assert.equal(tenant.stats().hostMemoryBytes, 0);
  });

  it('keeps counting what the host still holds after a reset', async () => {
    const [tenant, held] = saving();
    tenant.checkpoint();
    const stopped = tenant.call('saveAll', [40]);
    await tenant.eval('0');
    tenant.reset();
    await assertRejects(stopped, 'ERR_DONKY_DISPOSED');
    const before = held.length;
    const waiting = tenant.call('saveAll', [1]);
    await tenant.eval('0');
    assert.equal(held.length, before);
    for (const settle of held.splice(0)) settle();
    await until(() => held.length === 1);
    held[0]();
    assert.deepEqual(await waiting, [1e4]);
  });

  it('stops counting a promise that nothing can settle', async () => {
    const [tenant, held] = saving();
    tenant.evalSync('saveAll(3); 0');
    tenant.reset();
    assert.ok(tenant.stats().hostMemoryBytes > MB);
    held.length = 0;
    await until(() => (collect(), tenant.stats().hostMemoryBytes === 0));
  });

  it('ends a tenant that lets small results pile up unread', async () => {
    const tenant = create({ memoryMb: 16, globals: { ping: async () => {} } });
    tenant.evalSync('var ask = () => { for (;;) ping() }');
    await assertRejects(tenant.call('ask'), 'ERR_DONKY_MEMORY_LIMIT');
    assert.equal(tenant.stats().hostMemoryBytes, 0);
  });

  it('keeps nothing for calls or names, on either side', async () => {
    const tenant = create({ memoryMb: 16, globals: { one: async () => 1 } });
    tenant.evalSync('var all = new Proxy({}, { get: () => () => one() })');
    for (let i = 0; i < 40_000; i += 200) {
      await Promise.all(Array.from({ length: 200 }, (_, j) => tenant.call(`all.f${i + j}`)));
    }
    assert.equal(tenant.stats().hostMemoryBytes, 0);
  });
});
