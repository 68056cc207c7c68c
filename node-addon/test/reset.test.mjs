// Checkpoints, the pool, and buffers shared with tenants.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { SharedBuffer, TenantPool } from '../../dist/index.js';
import { PATIENT, assertFails, assertRejects, deferred, onEachBackend } from './support.mjs';

onEachBackend(({ isolation, create }) => {
  it('returns to its checkpoint, with no trace of later calls', async () => {
    const tenant = create({ globals: { one: () => 1 } });
    tenant.evalSync('var bytes = new Uint8Array(1 << 20), n = 1; const lib = { one }');
    tenant.checkpoint();
    const look = `[n, bytes.includes(7), typeof later, [].mine, RegExp.$1, lib.one(),
      new Uint8Array(new WebAssembly.Memory({ initial: 16 }).buffer).includes(7)]`;
    for (let round = 0; round < 3; round++) {
      assert.deepEqual(await tenant.eval(look), [1, false, 'undefined', undefined, '', 1, false]);
      await tenant.eval(`n++; bytes.fill(7); let later = Array.prototype.mine = /(secret)/.exec('secret');
        new Uint8Array(new WebAssembly.Memory({ initial: 16 }).buffer).fill(7); setInterval(() => n++)`);
      tenant.reset();
    }
  });

  it('reseeds Math.random and crypto', () => {
    const tenant = create();
    const draw = () => tenant.evalSync('[Math.random(), crypto.randomUUID()]');
    draw();
    tenant.checkpoint();
    const drawn = [1, 2, 3].flatMap(() => (tenant.reset(), draw()));
    assert.equal(new Set(drawn).size, 6);
  });

  it('is as new after a reset with no checkpoint', () => {
    const tenant = create({ globals: { list: [1] } });
    tenant.evalSync('list.push(2); var later = 1');
    tenant.reset();
    assert.deepEqual(tenant.evalSync('[list, typeof later]'), [[1], 'undefined']);
  });

  it('fails the calls that a reset interrupts, and refuses one from a host function', async () => {
    const spinning = deferred();
    const tenant = create({ globals: { spinning: spinning.resolve, reset: () => tenant.reset() } });
    tenant.checkpoint();
    const calls = ['new Promise(() => {})', 'spinning(); for (;;);'].map((source) =>
      assertRejects(tenant.eval(source), 'ERR_DONKY_DISPOSED', { message: 'The tenant was reset' }),
    );
    await spinning.promise;
    assertFails(() => tenant.checkpoint(), 'ERR_DONKY_BUSY');
    tenant.reset();
    await Promise.all(calls);
    await assert.rejects(tenant.eval('reset()'), /cannot be reset by its host function/);
    tenant.dispose();
    assertFails(() => tenant.reset(), 'ERR_DONKY_DISPOSED');
  });

  it('lends fresh tenants from a pool, and replaces one that has ended', async (context) => {
    let setups = 0;
    const setup = (tenant) => (setups++, tenant.eval('var n = 0; const next = () => ++n'));
    const pool = new TenantPool({ isolation, timeoutMs: PATIENT, memoryMb: 16, size: 2, setup });
    context.after(() => pool.dispose());
    await pool.warm();
    const runs = () => Promise.all([1, 2, 3, 4, 5].map(() => pool.run((t) => t.call('next'))));
    const [first, then] = isolation === 'spaces' ? [1, 1] : [2, 3];
    assert.deepEqual([setups, await runs(), setups], [first, [1, 1, 1, 1, 1], first]);
    const hoard = pool.run((tenant) => tenant.eval('for (const a = []; ; ) a.push([])'));
    await assertRejects(hoard, 'ERR_DONKY_MEMORY_LIMIT');
    assert.deepEqual([await runs(), setups], [[1, 1, 1, 1, 1], then]);
    const stuck = [1, 2, 3].map(() => pool.run((tenant) => tenant.eval('new Promise(() => {})')));
    pool.dispose();
    await Promise.all(stuck.map((run) => assertRejects(run, 'ERR_DONKY_DISPOSED')));
  });

  it("passes on the failure of a pool's setup", async () => {
    const pool = new TenantPool({ isolation, size: 1, setup: (tenant) => tenant.eval('oops') });
    for (const run of [pool.warm(), pool.run(() => 1)]) await assert.rejects(run, ReferenceError);
  });

  it('shares a buffer with no copy, read-only unless it says otherwise', () => {
    const buffer = new SharedBuffer(5000);
    const [reader, writer] = [create(), create()];
    reader.share('data', buffer);
    writer.share('data', buffer, { writable: true });
    buffer.bytes[0] = 1;
    writer.evalSync('new Uint8Array(data)[4999] = 2');
    const read = 'var bytes = new Uint8Array(data); [bytes.length, bytes[0], bytes[4999]]';
    assert.deepEqual([reader.evalSync(read), buffer.bytes[4999]], [[5000, 1, 2], 2]);
    assertFails(() => reader.evalSync('bytes[0] = 9'), 'ERR_DONKY_FAULT', { access: 'write' });
    writer.dispose();
    assert.equal(buffer.bytes[0], 1);
  });

  it('keeps over a reset only the buffers that it had at the checkpoint', () => {
    const [early, late] = [new SharedBuffer(8), new SharedBuffer(8)];
    const tenant = create();
    tenant.share('early', early);
    tenant.checkpoint();
    tenant.share('early', early, { writable: true });
    tenant.share('late', late);
    tenant.evalSync('new Uint8Array(early)[0] = 3');
    tenant.reset();
    assert.deepEqual(tenant.evalSync('[new Uint8Array(early)[0], typeof late]'), [3, 'undefined']);
    assertFails(() => tenant.evalSync('new Uint8Array(early)[0] = 4'), 'ERR_DONKY_FAULT');
  });
});
