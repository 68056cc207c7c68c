// `turnLimitMs`: CPU time for one turn, apart from a call's deadline.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { EMULATED, assertFails, assertRejects, deferred, onEachBackend } from './support.mjs';

const LIMIT = EMULATED ? 1500 : 100;
const OVERRAN = { message: 'The tenant ran past its limit for one turn' };
const BURN = 'const burn = (ms) => { for (const end = Date.now() + ms; Date.now() < end; ); }';

const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

onEachBackend(({ create }) => {
  const limited = (options) => create({ timeoutMs: Infinity, turnLimitMs: LIMIT, ...options });
  const globals = { tool: async () => 1, nothing() {} };

  for (const [where, script] of Object.entries({
    'at once': 'for (;;);',
    'in a promise job':
      'Promise.resolve().then(function again() { return Promise.resolve().then(again); })',
    'in a timer': 'new Promise(() => setTimeout(() => { for (;;); }))',
    'in a getter of its result': '({ get x() { for (;;); } })',
    'through the host': 'for (;;) nothing();',
  })) {
    it(`stops a call with no deadline that spins ${where}`, async () => {
      const tenant = limited({ globals });
      await assertRejects(tenant.eval(script), 'ERR_DONKY_TIMEOUT', OVERRAN);
      assertFails(() => tenant.evalSync(script), 'ERR_DONKY_TIMEOUT', OVERRAN);
      assert.equal(await tenant.eval('tool()'), 1);
    });
  }

  it('stops the turn after a tool, and no other call', async () => {
    const { promise, resolve } = deferred();
    const tenant = limited({ globals: { ...globals, slow: () => promise } });
    const waiting = tenant.eval('slow()');
    await assertRejects(
      tenant.eval('tool().then(() => { for (;;); })'),
      'ERR_DONKY_TIMEOUT',
      OVERRAN,
    );
    resolve('late');
    assert.equal(await waiting, 'late');
  });

  it('counts neither waiting, nor host functions, nor earlier turns', async () => {
    const tenant = limited({
      globals: { wait: () => sleep(1.5 * LIMIT), work: () => block(1.5 * LIMIT) },
    });
    const turns = `(async () => {
      work();
      for (let i = 0; i < 12; i++) await new Promise((resolve) => setTimeout(resolve, burn(${LIMIT / 8})));
      return 'done';
    })()`;
    tenant.evalSync(BURN);
    assert.equal(await tenant.eval(`wait().then(() => ${turns})`), 'done');
    assert.equal(tenant.evalSync(turns), 'done');
  });

  it('counts a nested call in the turn that made it', async () => {
    const tenant = limited({ globals: { nest: (script) => tenant.evalSync(script) } });
    tenant.evalSync(BURN);
    for (const inner of ['for (;;);', 'burn(1)']) {
      const script = `for (;;) try { nest('${inner}'); } catch {}`;
      await assertRejects(tenant.eval(script), 'ERR_DONKY_TIMEOUT', OVERRAN);
      assertFails(() => tenant.evalSync(script), 'ERR_DONKY_TIMEOUT', OVERRAN);
    }
  });

  it("counts a nested call's own limit from its start", () => {
    const nest = (script, turnLimitMs) => tenant.evalSync(script, { turnLimitMs });
    const tenant = limited({ globals: { nest } });
    tenant.evalSync(BURN);
    const long = { turnLimitMs: 600_000 };
    assert.equal(tenant.evalSync(`burn(${3 * LIMIT}); nest('burn(20), 7')`, long), 7);
    assert.throws(() => tenant.evalSync("nest('for (;;);', 1)", long), OVERRAN);
  });

  it('says where a turn was, however long it has run', async () => {
    const tenant = limited({ turnLimitMs: 700 });
    const [script, stack] = ['(function spin() { for (;;); })()', /\n +at spin \(/];
    await assertRejects(tenant.eval(script), 'ERR_DONKY_TIMEOUT', { stack });
  });

  it('lives through many timeouts of nested synchronous calls', async () => {
    const tenant = create({ globals: { nest: () => tenant.evalSync('for (;;);') } });
    for (let i = 0; i < (EMULATED ? 3 : 60); i++) {
      assertFails(() => tenant.evalSync('nest()', { timeoutMs: 15 }), 'ERR_DONKY_TIMEOUT');
      block(12);
    }
    assert.equal(await tenant.eval('1'), 1);
  });

  it("takes a call's own limit in place of the tenant's", async () => {
    const tenant = limited();
    tenant.evalSync(BURN);
    assert.equal(await tenant.eval(`burn(${2 * LIMIT}); 1`, { turnLimitMs: Infinity }), 1);
    await assertRejects(
      create().eval('for (;;);', { turnLimitMs: 1 }),
      'ERR_DONKY_TIMEOUT',
      OVERRAN,
    );
  });

  it('keeps the deadline too', async () => {
    const late = { message: 'The tenant ran past its time limit' };
    const tenant = limited({ turnLimitMs: 60_000 });
    await assertRejects(tenant.eval('for (;;);', { timeoutMs: 50 }), 'ERR_DONKY_TIMEOUT', late);
  });

  it('is not metered while a reset has its memory', async () => {
    const tenant = limited();
    tenant.evalSync(BURN);
    tenant.checkpoint();
    for (let i = 0; i < (EMULATED ? 5 : 150); i++) {
      tenant.reset();
      assert.equal(await tenant.eval('burn(3), 1'), 1);
    }
  });

  it('reports a turn that nobody waits for', async () => {
    const { promise, resolve } = deferred();
    const tenant = limited({ onUnhandledRejection: resolve });
    await tenant.eval('setTimeout(() => { for (;;); })');
    assert.equal((await promise).message, OVERRAN.message);
  });
});
