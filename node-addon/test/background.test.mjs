// `background: true`: timers and host promises outlive their call.
import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { currentSignal } from '../../dist/index.js';
import {
  EMULATED,
  ROOT,
  assertFails,
  assertRejects,
  deferred,
  onEachBackend,
  onOneBackend,
  runNode,
  until,
} from './support.mjs';

const SHORT = EMULATED ? 3000 : 200;
const LIMIT = EMULATED ? 1500 : 100;
const OVERRAN = 'The tenant ran past its limit for one turn';

onEachBackend(({ create, isolation }) => {
  /** `ticks` counts the calls of `tick(name)`, and `reports` has the messages of what went uncaught. */
  function plugin({ globals, ...options } = {}) {
    const [ticks, reports] = [{}, []];
    const tick = (name = 'a') => void (ticks[name] = (ticks[name] ?? 0) + 1);
    const tenant = create({
      background: true,
      turnLimitMs: LIMIT,
      onUnhandledRejection: (error) => reports.push(error.message),
      globals: { tick, ...globals },
      ...options,
    });
    const ticksOn = async (name = 'a') => {
      const before = ticks[name] ?? 0;
      await until(() => ticks[name] >= before + 3);
    };
    return { tenant, ticks, reports, ticksOn };
  }

  for (const method of ['eval', 'evalSync']) {
    it(`keeps the timers and host promises of ${method} past its deadline`, async () => {
      const { promise, resolve } = deferred();
      const { tenant, ticks, reports, ticksOn } = plugin({ globals: { slow: () => promise } });
      const script = `setInterval(tick, 5); setTimeout(tick, ${1.5 * SHORT}, 'timer'); slow().then(tick); 1`;
      assert.equal(await tenant[method](script, { timeoutMs: SHORT }), 1);
      await until(() => ticks.timer === 1);
      resolve('promise');
      await until(() => ticks.promise === 1);
      await ticksOn();
      assert.deepEqual(reports, []);
    });

    it(`keeps them when ${method} is stopped`, async () => {
      const { tenant, reports, ticksOn } = plugin();
      const spin = async () => tenant[method]('setInterval(tick, 5); for (;;);');
      await assertRejects(spin(), 'ERR_DONKY_TIMEOUT');
      await ticksOn();
      assert.deepEqual(reports, []);
    });
  }

  it('drops them without the option', async () => {
    const { tenant, reports } = plugin({ background: false });
    await tenant.eval('setInterval(tick, 5)', { timeoutMs: SHORT });
    await until(() => reports.length > 0);
    assert.match(reports[0], /dropped: 1 timer$|time limit$/);
  });

  it("ends only the caller's wait at a deadline or a signal, and aborts `currentSignal()`", async () => {
    const signals = [];
    const { promise, resolve } = deferred();
    const slow = () => (signals.push(currentSignal()), promise);
    const { tenant, ticks, reports } = plugin({ globals: { slow }, turnLimitMs: undefined });
    const script = 'slow().then(slow).then(tick)';
    // On a busy machine the deadline can come before the script has called slow().
    while (signals.length === 0) {
      await assertRejects(tenant.eval(script, { timeoutMs: SHORT }), 'ERR_DONKY_TIMEOUT');
      await tenant.eval('0');
    }
    const controller = new AbortController();
    const second = tenant.eval(script, { signal: controller.signal });
    await until(() => signals.length === 2);
    controller.abort('enough');
    await assert.rejects(second, (reason) => reason === 'enough');
    resolve('late');
    await until(() => ticks.late === 2);
    assert.deepEqual(
      signals.map(({ aborted }) => aborted),
      [true, true, false, false],
    );
    assert.deepEqual(reports, []);
  });

  it('never begins a call that was stopped while it waited for its turn', async () => {
    const { tenant, ticks } = plugin();
    const first = assertRejects(tenant.eval('for (;;);'), 'ERR_DONKY_TIMEOUT');
    const controller = new AbortController();
    const queued = ['', ' '.repeat(200_000), ''].map((padding) =>
      assert.rejects(tenant.eval(`tick()${padding}`, { signal: controller.signal })),
    );
    controller.abort();
    await Promise.all([first, ...queued]);
    await tenant.eval('new Promise((resolve) => setTimeout(resolve, 5))');
    assert.deepEqual([ticks, tenant.stats().hostMemoryBytes], [{}, 0]);
  });

  it('stops a tick that spins, and lets that interval and the others go on', async () => {
    const { tenant, reports, ticksOn } = plugin();
    await tenant.eval(`
      let count = 0;
      setInterval(() => { if (++count % 2 === 0 && count < 10) for (;;); tick('spinner'); }, 5);
      setInterval(tick, 5);`);
    await until(() => reports.length === 4);
    await Promise.all([ticksOn(), ticksOn('spinner')]);
    assert.deepEqual(reports, Array(4).fill(OVERRAN));
  });

  // In the host's own process, a call to the host takes so little CPU time that this would be slow.
  const throughHost = isolation === 'spaces' ? ["for (;;) tick('spin');"] : [];
  for (const body of ['for (;;);', 'await 0; for (;;);', ...throughHost]) {
    it(`clears an interval whose ticks all spin: ${body}`, async () => {
      const { tenant, reports, ticksOn } = plugin();
      await tenant.eval(`setInterval(async () => { ${body} }, 5); setInterval(tick, 5)`);
      await until(() => reports.length === 4);
      await ticksOn();
      const cleared = `${OVERRAN}, so unfinished work was dropped: 1 timer`;
      assert.deepEqual(reports, [OVERRAN, OVERRAN, OVERRAN, cleared]);
    });
  }

  it("gives a turn the tenant's timeoutMs when there is no turnLimitMs", async () => {
    const { tenant, reports } = plugin({ turnLimitMs: undefined, timeoutMs: SHORT });
    await tenant.eval('setTimeout(() => { for (;;); })');
    await until(() => reports.length > 0);
    assert.deepEqual(reports, [OVERRAN]);
    assert.equal(await tenant.eval('1'), 1);
  });

  it('runs host functions in the context of the call that set the timer', async () => {
    const [storage, seen] = [new AsyncLocalStorage(), []];
    const { tenant } = plugin({ globals: { see: () => void seen.push(storage.getStore()) } });
    await storage.run('caller', () => tenant.eval('setTimeout(see, 5)'));
    await until(() => seen.length > 0);
    assert.deepEqual(seen, ['caller']);
  });

  it('drops the work at a reset, a checkpoint, and the end of the CPU budget', async () => {
    for (const end of ['reset', 'checkpoint', 'budget']) {
      const budget = end === 'budget' ? { cpuBudgetMs: SHORT, turnLimitMs: Infinity } : {};
      const { tenant, ticks, reports, ticksOn } = plugin(budget);
      await tenant.eval('setInterval(tick, 5)');
      await ticksOn();
      if (end === 'budget') await assertRejects(tenant.eval('for (;;);'), 'ERR_DONKY_TIMEOUT');
      else tenant[end]();
      await until(() => reports.length > 0);
      const before = ticks.a;
      await sleep(30);
      assert.deepEqual([ticks.a, tenant.stats().hostMemoryBytes], [before, 0], end);
    }
  });

  it('drops a timer that is far off as soon as the CPU budget is spent', async () => {
    const { tenant, reports } = plugin({ cpuBudgetMs: SHORT, turnLimitMs: Infinity });
    await tenant.eval('setInterval(tick, 3_600_000)');
    await assertRejects(tenant.eval('for (;;);'), 'ERR_DONKY_TIMEOUT');
    await until(() => reports.length > 0);
    assert.match(reports[0], /CPU budget, so unfinished work was dropped: 1 timer$/);
  });

  it("lets a call lower the limit of its timers' turns, and not raise it", async () => {
    for (const [ofTenant, turnLimitMs] of [
      [Infinity, LIMIT],
      [LIMIT, Infinity],
    ]) {
      const { tenant, reports } = plugin({ turnLimitMs: ofTenant });
      await tenant.eval('setTimeout(() => { for (;;); }, 50)', { turnLimitMs });
      await until(() => reports.length > 0);
      assert.deepEqual(reports, [OVERRAN]);
    }
  });

  it('reports process.exit() in a timer, with its status', async () => {
    const { promise, resolve } = deferred();
    const { tenant } = plugin({ nodeCompat: true, onUnhandledRejection: resolve });
    await tenant.eval('void setTimeout(process.exit, 1, 5)');
    assert.equal((await promise).exitCode, 5);
  });

  it('keeps no record of a call whose work has finished', async () => {
    const { tenant } = plugin();
    await Promise.all(Array.from({ length: 200 }, () => tenant.eval('setTimeout(tick, 1)')));
    const id = tenant.evalSync('setInterval(tick, 1e6)');
    await tenant.call('clearInterval', [id]);
    await until(() => tenant.stats().hostMemoryBytes === 0);
    assertFails(() => tenant.evalSync('for (;;);'), 'ERR_DONKY_TIMEOUT');
    await until(() => tenant.stats().hostMemoryBytes === 0);
  });

  it('keeps Node alive for its timers, but not for weak ones or for a promise', () => {
    const { status, stdout } = runNode([
      '-e',
      `const { Tenant } = require(${JSON.stringify(ROOT)});
      const never = () => new Promise(() => {});
      new Tenant({ isolation: '${isolation}', background: true, nodeCompat: true, globals: { never }, timeoutMs: 60000 })
        .eval('never().then(Date); setInterval(Date, 5).unref(); setTimeout(console.log, 100, "late"); 0');`,
    ]);
    assert.deepEqual([status, stdout], [0, 'late\n']);
  });
});

onOneBackend(({ create }) => {
  it('stops a turn that keeps the host busy with little CPU time of its own', async () => {
    const [started, reports] = [deferred(), []];
    const query = () => {
      started.resolve();
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
    };
    const onUnhandledRejection = (error) => reports.push(error.message);
    const options = { background: true, timeoutMs: Infinity, turnLimitMs: 2000 };
    const tenant = create({ ...options, globals: { query }, onUnhandledRejection });
    await tenant.eval('setTimeout(() => { for (;;) query(); })');
    await started.promise;
    assert.equal(tenant.evalSync('1'), 1);
    await until(() => reports.length > 0);
    assert.deepEqual(reports, [OVERRAN]);
  });
});
