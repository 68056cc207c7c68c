// A pool's loan ends when `run` does.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { SharedBuffer, Tenant, TenantPool } from '../../dist/index.js';
import { PATIENT, assertFails, assertRejects, deferred, onOneBackend } from './support.mjs';

const DISPOSED = 'ERR_DONKY_DISPOSED';
const modules = { load: () => 'export const n = 1' };

/** Arguments that work, for each method that must fail after the loan. */
const USES = {
  eval: ['user'],
  evalSync: ['user'],
  call: ['String'],
  callSync: ['String'],
  import: ['a'],
  importSync: ['a'],
  evalModule: ['user'],
  evalModuleSync: ['user'],
  define: [{ more: 1 }],
  snapshot: [],
  share: ['data', new SharedBuffer(8)],
  reset: [],
  checkpoint: [],
};

async function assertClosed(late) {
  for (const [name, args] of Object.entries(USES)) {
    const use = () => late[name](...args);
    if (Tenant.prototype[name][Symbol.toStringTag] === 'AsyncFunction') {
      await assertRejects(use(), DISPOSED, { message: /returned to its pool/ });
    } else {
      assertFails(use, DISPOSED);
    }
  }
  assert.equal(late.disposed, true);
  late.dispose();
  late[Symbol.dispose]();
}

onOneBackend(({ isolation }) => {
  function poolOf(context, options) {
    const pool = new TenantPool({ isolation, timeoutMs: PATIENT, size: 1, modules, ...options });
    context.after(() => pool.dispose());
    return pool;
  }

  it('lends a tenant with every member', async (context) => {
    assert.deepEqual(
      Object.getOwnPropertyNames(Tenant.prototype).sort(),
      [...Object.keys(USES), 'constructor', 'dispose', 'disposed', 'inspect', 'stats'].sort(),
    );
    await poolOf(context, { globals: { user: 1 } }).run(async (tenant) => {
      assert.deepEqual(
        [tenant instanceof Tenant, tenant.isolation, tenant.disposed],
        [true, isolation, false],
      );
      for (const [name, args] of Object.entries(USES)) {
        if (name !== 'snapshot' || isolation === 'spaces') await tenant[name](...args);
      }
      assert.equal(tenant.stats().calls, 8);
      tenant.dispose();
      assert.equal(tenant.disposed, true);
    });
  });

  it('closes the tenant to whoever kept it, however the loan ended', async (context) => {
    const kept = [];
    let setups = 0;
    const pool = poolOf(context, { setup: (tenant) => void (setups++, kept.push(tenant)) });
    const fail = (tenant) => {
      kept.push(tenant);
      throw new Error('failed');
    };
    kept.push(await pool.run((tenant) => tenant));
    await assert.rejects(pool.run(fail), /failed/);
    await assert.rejects(
      pool.run(async (tenant) => fail(tenant)),
      /failed/,
    );
    const bound = await pool.run((tenant) => tenant.evalSync.bind(tenant));
    const counts = kept.map((late) => late.stats());
    await pool.run(async (tenant) => {
      await tenant.eval('var user = "the next customer"');
      for (const late of kept) await assertClosed(late);
      assertFails(() => bound('user'), DISPOSED);
      assert.throws(() => Tenant.prototype.evalSync.call(kept[1], 'user'), TypeError);
      assert.deepEqual(
        kept.map((late) => late.stats()),
        counts,
      );
      assert.equal(await tenant.eval('user'), 'the next customer');
    });
    assert.deepEqual([kept.length, setups], [4, 1]);
  });

  it('fails the calls that are running, queued or waiting when the loan ends', async (context) => {
    const [spinning, answer] = [deferred(), deferred()];
    const globals = { spinning: spinning.resolve, ask: () => answer.promise };
    const pool = poolOf(context, { globals, graceMs: 30_000 });
    const stop = new AbortController();
    let failures;
    await pool.run((tenant) => {
      failures = [
        'ask().then(() => globalThis.late = 1)',
        'new Promise(() => setInterval(() => globalThis.late = 2))',
        'spinning(); for (;;);',
        'globalThis.late = 3',
      ].map((source) => assertRejects(tenant.eval(source, { signal: stop.signal }), DISPOSED));
      return spinning.promise;
    });
    await Promise.all(failures);
    const seen = pool.run((tenant) => {
      const next = tenant.eval(
        'ask().then(() => new Promise((r) => setTimeout(r, 5))).then(() => globalThis.late)',
      );
      stop.abort();
      answer.resolve();
      return next;
    });
    assert.equal(await seen, undefined);
  });

  it("does not lend a borrower's checkpoint to the next", async (context) => {
    const pool = poolOf(context, { setup: (tenant) => tenant.eval('var user = "nobody"') });
    await pool.run((tenant) => {
      tenant.evalSync('user = "first"');
      tenant.checkpoint();
      tenant.reset();
      assert.equal(tenant.evalSync('user'), 'first');
    });
    assert.equal(await pool.run((tenant) => tenant.eval('user')), 'nobody');
  });
});
