// When handles end: by collection, at their bound, and at a reset.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { Tenant, TenantPool, expose } from '../../dist/index.js';
import {
  MB,
  PATIENT,
  assertFails,
  assertRejects,
  onEachBackend,
  onOneBackend,
  sized,
  until,
} from './support.mjs';

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');
const FUNCTIONS = { functions: true };
/** More than fit in the account of a small tenant. */
const MANY = sized(20_000, 1_000_000);

onOneBackend(({ create }) => {
  function assertSmall(tenant) {
    const { hostMemoryBytes, memoryLimitBytes } = tenant.stats();
    assert.ok(hostMemoryBytes < 0.51 * memoryLimitBytes);
    assert.equal(tenant.evalSync('1'), 1);
  }

  it("collects a script's callbacks within one synchronous call", () => {
    const tenant = create({ memoryMb: 16, globals: { drop() {} } });
    tenant.evalSync(`for (let i = 0; i < ${MANY}; i++) drop(() => i)`);
    assertSmall(tenant);
  });

  it("collects the host's functions in a synchronous loop on either side", () => {
    const tenant = create({ memoryMb: 16, globals: { make: () => expose(() => 1) } });
    tenant.evalSync(`for (let i = 0; i < ${MANY}; i++) make(); var drop = () => {}`);
    for (let i = 0; i < MANY; i++) tenant.callSync('drop', [expose(() => i)]);
    assertSmall(tenant);
  });

  it('collects callbacks that hold much of the tenant', () => {
    const tenant = create({ memoryMb: 64, globals: { drop() {} } });
    for (const large of ['new Array(2 ** 18).fill(i)', 'new Uint8Array(2 ** 20).fill(1)']) {
      tenant.evalSync(
        `for (let i = 0; i < 100; i++) { const large = ${large}; drop(() => large) }`,
      );
    }
    assertSmall(tenant);
  });

  it('forgets the functions in messages that failed', () => {
    const tenant = create({ memoryMb: 16, globals: { drop() {} } });
    for (const refused of ['Symbol()', '{ then: drop }']) {
      tenant.evalSync(`for (let i = 0; i < 1500; i++) {
        const large = new Array(4000).fill(i);
        try { drop(${refused}, () => large) } catch {}
        try { drop(() => large, ${refused}) } catch {}
      }`);
    }
    assertSmall(tenant);
  });

  it('refuses handles beyond half of the account, until some are disposed', async () => {
    const kept = [];
    const globals = {
      keep: (fn) => void kept.push(fn),
      make: () => expose(() => 1),
      later: async () => 1,
    };
    const tenant = create({ memoryMb: 16, globals });
    assert.throws(() => tenant.evalSync('for (;;) keep(() => 1)'), { code: 'ERR_DONKY_LIMIT' });
    assert.equal(kept.length, (8 * MB) / 512);
    assert.throws(() => tenant.evalSync('make()'), { code: 'ERR_DONKY_LIMIT' });
    assert.equal(await tenant.eval('later().then(later)'), 1);
    assert.equal(await kept[0](), 1);
    for (const fn of kept) fn.dispose();
    await until(() => tenant.stats().hostMemoryBytes === 0);
    assert.equal(tenant.evalSync('make()()'), 1);
  });

  it('bounds the calls that a script has the host make to it', async () => {
    const codes = new Set();
    const tenant = create({
      memoryMb: 16,
      globals: { emit: (fn) => void fn() },
      onUnhandledRejection: ({ code }) => codes.add(code),
    });
    tenant.evalSync('const f = () => {}; for (let i = 0; i < 7000; i++) emit(f)');
    assert.ok(tenant.stats().hostMemoryBytes < 17 * MB);
    await until(() => codes.size > 0 && tenant.stats().hostMemoryBytes < 4096);
    assert.deepEqual([...codes], ['ERR_DONKY_LIMIT']);
  });

  it('cancels a stream that its reader has forgotten', async () => {
    let closed = 0;
    const globals = { open: () => new ReadableStream({ cancel: () => void closed++ }) };
    const tenant = create({ globals });
    for (let i = 0; i < 10; i++) await tenant.eval('for (let i = 0; i < 100; i++) void open()');
    await until(() => closed >= 500);

    tenant.evalSync(
      'var closed = 0; async function* numbers() { try { yield 1 } finally { closed++ } }',
    );
    tenant.evalSync('globalThis.kept = numbers()');
    await tenant.callSync('numbers').next();
    tenant.evalSync('new ReadableStream({ cancel() { closed++ } })');
    await until(() => (collect(), tenant.evalSync('closed') === 2));
    assert.equal((await tenant.eval('kept.next()')).value, 1);
  });

  it('keeps a tenant for as long as the host holds a handle of it', async () => {
    const [fn, stream] = new Tenant({ timeoutMs: PATIENT }).evalSync(
      '[() => 1, ReadableStream.from([2])]',
      FUNCTIONS,
    );
    const bound = new Tenant({ timeoutMs: PATIENT }).evalSync('() => 3', FUNCTIONS).with({}).sync;
    for (let i = 0; i < 3; i++) await nextTurn().then(() => collect());
    assert.deepEqual([await fn(), (await stream.getReader().read()).value, bound()], [1, 2, 3]);
  });

  it('is not busy for having given a handle back', async () => {
    const tenant = create();
    tenant.evalSync('() => 1', FUNCTIONS).dispose();
    await nextTurn();
    tenant.checkpoint();
  });
});

onEachBackend(({ create, isolation }) => {
  it('ends handles at a reset, and gives no new object a stale number', async () => {
    for (const checkpoints of [false, true]) {
      const tenant = create();
      const before = tenant.evalSync('() => "before"', FUNCTIONS);
      if (checkpoints) tenant.checkpoint();
      const after = tenant.evalSync('() => "after"', FUNCTIONS);
      assert.deepEqual([before.sync(), after.sync()], ['before', 'after']);
      tenant.reset();
      assert.equal(tenant.stats().hostMemoryBytes, 0);
      const fresh = tenant.evalSync('var id = (x) => x; [() => 1, () => 2]', FUNCTIONS);
      for (const stale of [before, after]) {
        await assertRejects(stale(), 'ERR_DONKY_DISPOSED', { message: /reset/ });
        assertFails(() => tenant.callSync('id', [stale]), 'ERR_DONKY_DISPOSED');
        stale.dispose();
      }
      await nextTurn();
      assert.deepEqual([await fresh[0](), await fresh[1]()], [1, 2]);
    }
  });

  const counter = () =>
    expose({
      count: 0,
      add() {
        return [++this.count, this];
      },
    });

  it("keeps the host's functions and objects in a checkpoint, and no stream", async () => {
    const open = () => ReadableStream.from([1, 2]);
    const tenant = create({ globals: { first: counter(), open } });
    tenant.define({ lost: () => 1 });
    tenant.reset();
    assert.deepEqual(tenant.evalSync('[typeof lost, first.add()[0]]'), ['undefined', 1]);
    tenant.define({ second: counter(), kept: () => 2 });
    tenant.evalSync('var reader = open().getReader()');
    tenant.checkpoint();
    assert.equal((await tenant.eval('reader.read()')).value, 1);
    for (let i = 1; i < 3; i++) {
      tenant.evalSync('second[Symbol.dispose]()');
      tenant.reset();
      tenant.evalSync('var other = open()');
      assert.deepEqual(
        tenant.evalSync('var [n, self] = second.add(); [n, self === second, kept()]'),
        [i, true, 2],
      );
      await assert.rejects(tenant.eval('reader.read()'), { code: 'ERR_DONKY_DISPOSED' });
    }
  });

  if (isolation === 'spaces') {
    it('keeps them in a snapshot too, and gives each clone its own besides', async () => {
      const base = create({ globals: { shared: counter() } });
      const fn = base.evalSync('var f = () => shared.add()[0]; f', FUNCTIONS);
      const snapshot = base.snapshot();
      base.define({ own: counter() });
      const clones = [1, 2].map((n) => create({ snapshot, globals: { own: expose(() => n) } }));
      assert.equal(await fn(), 1);
      base.dispose();
      clones[1].reset();
      assert.deepEqual(
        clones.flatMap((clone) => clone.evalSync('[f(), own()]')),
        [2, 1, 3, 2],
      );
      assert.notEqual(clones[0].evalSync('f', FUNCTIONS), fn);
    });
  }

  it("keeps what a pool's setup exposed, and nothing of a loan", async () => {
    let fromSetup;
    const setup = (tenant) => {
      tenant.define({ api: counter() });
      fromSetup = tenant.evalSync('() => 1', FUNCTIONS);
    };
    const pool = new TenantPool({ isolation, timeoutMs: PATIENT, size: 1, setup });
    const use = async (tenant) => {
      const seen = await tenant.eval('[typeof mine, api.add()[0]]');
      tenant.define({ mine: () => 1 });
      return [seen, await tenant.eval('() => 1', FUNCTIONS)];
    };
    const [seen, stale] = await pool.run(use);
    assert.deepEqual(seen, ['undefined', 1]);
    await pool.run(async (tenant) => {
      assert.deepEqual((await use(tenant))[0], ['undefined', 2]);
      for (const fn of [stale, fromSetup]) await assertRejects(fn(), 'ERR_DONKY_DISPOSED');
    });
    pool.dispose();
  });
});
