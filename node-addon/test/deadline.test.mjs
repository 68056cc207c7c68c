// One deadline for a whole call, and the CPU budget.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  EMULATED,
  assertFails,
  assertRejects,
  deferred,
  onEachBackend,
  sized,
} from './support.mjs';

// Time enough for a script to begin. Under emulation the first run of any code is slow.
const SECOND = EMULATED ? 5000 : 1000;
const BRIEFLY = { timeoutMs: SECOND / 10 };
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

onEachBackend(({ create }) => {
  for (const [where, script] of Object.entries({
    'a loop': 'for (;;);',
    'a regular expression': '/^(a+)+$/.test("a".repeat(64) + "!")',
    'promise jobs': 'const again = () => { Promise.resolve().then(again) }; again()',
    'a timer': 'new Promise(() => setTimeout(() => { for (;;); }))',
    'a wait for a timer': 'new Promise((resolve) => setTimeout(resolve, 1e7))',
    'a getter of the result': '({ get total() { for (;;); } })',
    'host calls': 'for (;;) try { host() } catch {}',
    'a nested call': 'for (;;) try { nest() } catch {}',
  })) {
    it(`stops a script in ${where}, and keeps the tenant`, async () => {
      const tenant = create({ globals: { host() {}, nest: () => tenant.evalSync('for (;;);') } });
      tenant.evalSync('var kept = 7');
      assertFails(() => tenant.evalSync(`{ ${script} }`, BRIEFLY), 'ERR_DONKY_TIMEOUT');
      await assertRejects(tenant.eval(`{ ${script} }`, BRIEFLY), 'ERR_DONKY_TIMEOUT');
      assert.equal(await tenant.eval('Promise.resolve(kept)'), 7);
    });
  }

  // The other tests give 30 seconds. Emulated code cannot be held to 50 ms of CPU time.
  it('keeps the tenant with the default grace', { skip: EMULATED && 'emulated' }, async () => {
    const tenant = create({ graceMs: undefined });
    tenant.evalSync('var began; const spin = () => { began = true; for (;;); }');
    for (const method of ['callSync', 'call']) {
      // On a busy machine the limit may pass before the script begins.
      tenant.evalSync('began = false');
      while (!tenant.evalSync('began')) {
        const call = async () => tenant[method]('spin', [], BRIEFLY);
        await assertRejects(call(), 'ERR_DONKY_TIMEOUT');
        assert.equal(tenant.disposed, false);
      }
    }
  });

  it('ends a tenant that does not stop within its grace, and no other', async () => {
    const [tenant, other] = [create({ graceMs: 20 }), create()];
    tenant.evalSync(
      'const search = () => Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1)',
    );
    const call = tenant.call('search', [], { timeoutMs: SECOND });
    await assertRejects(call, 'ERR_DONKY_TIMEOUT', { message: /did not stop/ });
    assert.equal(tenant.disposed, true);
    assertFails(() => tenant.evalSync('1'), 'ERR_DONKY_DISPOSED', {
      message: /earlier: ran past its time limit/,
    });
    assert.equal(other.evalSync('1 + 1'), 2);
  });

  it('stops a nested call alone when its deadline is the earlier', async () => {
    const tenant = create({ globals: { nest: () => tenant.evalSync('for (;;);', BRIEFLY) } });
    const script = 'try { nest() } catch (error) { error.code }';
    assert.equal(tenant.evalSync(script), 'ERR_DONKY_TIMEOUT');
    assert.equal(await tenant.eval(script), 'ERR_DONKY_TIMEOUT');
  });

  it('lets a host function finish before it times out', () => {
    let finished = false;
    const tenant = create({
      globals: { slow: () => (finished = block(1.1 * SECOND) === 'timed-out') },
    });
    assertFails(() => tenant.evalSync('slow()', { timeoutMs: SECOND }), 'ERR_DONKY_TIMEOUT');
    assert.deepEqual([finished, tenant.disposed], [true, false]);
  });

  it("drops a stopped call's work, and lets the tenant's other calls go on", async () => {
    const gate = deferred();
    const tenant = create({ globals: { gate: () => gate.promise } });
    const other = tenant.eval(
      'var ran = []; gate().then(() => new Promise((r) => setTimeout(r, 20, ran)))',
    );
    const stopped = tenant.eval(
      `setTimeout(() => ran.push('timer')); gate().then(() => ran.push('host'));
       queueMicrotask(() => ran.push('job')); ran.push('began'); for (;;);`,
      { timeoutMs: SECOND },
    );
    await assertRejects(stopped, 'ERR_DONKY_TIMEOUT');
    gate.resolve();
    assert.deepEqual(await other, ['began']);
  });

  it('ends the work that a call has left at its deadline', async () => {
    const failure = deferred();
    const tenant = create({ onUnhandledRejection: failure.resolve });
    tenant.evalSync('var n = 0; setInterval(() => { n++; for (;;); }, 1)', { timeoutMs: SECOND });
    assert.equal((await failure.promise).code, 'ERR_DONKY_TIMEOUT');
    await sleep(20);
    assert.equal(await tenant.eval('n'), 1);
  });

  it("counts a tenant's CPU time, and not its host functions'", () => {
    const tenant = create({ globals: { nap: () => void block(SECOND) } });
    tenant.evalSync('nap()');
    const before = tenant.stats().cpuMs;
    assert.ok(before > 0 && before < 0.8 * SECOND, String(before));
    assertFails(
      () => tenant.evalSync('for (;;);', { timeoutMs: 0.3 * SECOND }),
      'ERR_DONKY_TIMEOUT',
    );
    assert.ok(tenant.stats().cpuMs > before + 1);
  });

  it('stops at its CPU budget, until it is reset', async () => {
    const tenant = create({
      cpuBudgetMs: 0.4 * SECOND,
      globals: { nap: () => void block(SECOND / 2) },
    });
    tenant.checkpoint();
    tenant.evalSync('nap()');
    const spent = { message: /CPU budget/ };
    await assertRejects(tenant.eval('for (;;);'), 'ERR_DONKY_TIMEOUT', spent);
    assert.ok(tenant.stats().cpuMs >= 0.4 * SECOND);
    assertFails(() => tenant.evalSync('1'), 'ERR_DONKY_TIMEOUT', spent);
    tenant.reset();
    assert.equal(tenant.evalSync('1'), 1);
    assertFails(() => tenant.evalSync('for (;;);'), 'ERR_DONKY_TIMEOUT', spent);
  });

  const calls = Number(process.env.DONKY_TEST_CALLS ?? sized(EMULATED ? 3000 : 10_000, 100_000));
  it(`makes ${calls} calls that each have a time limit and set a timer, in bounded memory`, () => {
    const tenant = create({ memoryMb: 16 });
    tenant.evalSync('var fired = 0; const fire = () => fired++, set = () => setTimeout(fire, 1)');
    for (let i = 0; i < calls; i++) tenant.callSync('set', [], { timeoutMs: 100_000 + i });
    assert.ok(tenant.evalSync('fired') > calls - 2000);
  });
});
