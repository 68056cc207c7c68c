// Asynchronous calls, and how a tenant's calls share it.
import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { SharedBuffer } from '../../dist/index.js';
import { assertFails, assertRejects, deferred, onEachBackend } from './support.mjs';

onEachBackend(({ create }) => {
  it('awaits host functions, thenables and timers', async () => {
    const globals = {
      lookup: async (id) => (await sleep(1), new Map([[id, 'row']])),
      query: () => ({ then: (resolve) => resolve(5) }),
      refuse: () => Promise.reject(Object.assign(new RangeError('no'), { code: 7 })),
    };
    const tenant = create({ globals });
    await tenant.eval(`async function all(id) {
      const error = await refuse().catch((e) => [e instanceof RangeError, e.code]);
      return [await lookup(id), await query(), error, await new Promise((r) => setTimeout(r, 2, 'late'))];
    }`);
    assert.deepEqual(await tenant.call('all', [7]), [new Map([[7, 'row']]), 5, [true, 7], 'late']);
    await assert.rejects(tenant.eval('refuse()'), { name: 'RangeError', code: 7 });
    await assert.rejects(tenant.eval(42), TypeError);
  });

  it("hears of a result that one of V8's tasks settles, however soon", () => {
    const tenant = create();
    tenant.evalSync(`const cell = new Int32Array(new SharedArrayBuffer(4));
      var wait = (ms) => Atomics.waitAsync(cell, 0, 0, ms).value`);
    for (let us = 1; us < 500; us++)
      assert.equal(tenant.callSync('wait', [us / 2000]), 'timed-out');
  });

  it('starts calls in order, and lets them overlap', async () => {
    const gate = deferred();
    const tenant = create({ globals: { gate: () => gate.promise } });
    const first = tenant.eval('var log = [1]; gate().then(() => log)');
    await Promise.all([2, 3, 4].map((n) => tenant.call('log.push', [n])));
    gate.resolve();
    assert.deepEqual(await first, [1, 2, 3, 4]);
  });

  it('runs tenants off the event loop, and gives each its share', async () => {
    // Each spins until the host has seen all of them running, without ever yielding.
    const buffer = new SharedBuffer(8);
    const calls = [1, 2, 3, 4, 5, 6].map((slot) => {
      const tenant = create();
      tenant.share('flags', buffer, { writable: true });
      return tenant.eval(`const bytes = new Uint8Array(flags); bytes[${slot}] = 1;
        while (!Atomics.load(bytes, 0)); ${slot}`);
    });
    while (buffer.bytes.join('') !== '01111110') await sleep(2);
    assert.equal(create().evalSync('1 + 1'), 2);
    buffer.bytes[0] = 1;
    assert.deepEqual(await Promise.all(calls), [1, 2, 3, 4, 5, 6]);
  });

  it('is re-entrant under an asynchronous call, directly and through a neighbour', async () => {
    const neighbour = create({ globals: { back: (n) => tenant.callSync('sum', [n]) } });
    const tenant = create({
      globals: {
        down: (n) => (n % 2 ? tenant.callSync('sum', [n]) : neighbour.callSync('back', [n])),
        later: (n) => tenant.call('sum', [n]),
      },
    });
    tenant.evalSync('const sum = (n) => (n === 0 ? 0 : n + down(n - 1))');
    assert.equal(await tenant.call('sum', [30]), 465);
    assert.equal(await tenant.eval('later(4)'), 10);
    await assert.rejects(tenant.call('sum', [-1]), /nested more than|call stack/);
    assert.equal(await tenant.call('sum', [3]), 6);
  });

  it('makes a synchronous call wait for the running turn, and serves its host calls', async () => {
    const tenant = create({ globals: { one: () => 1 } });
    const running = tenant.eval('var n = 0; while (n < 100) n += one(); n');
    assert.equal(tenant.evalSync('n'), 100);
    assert.equal(await running, 100);
  });

  it('times a synchronous call out while it waits, and leaves the running one alone', async () => {
    let go = false;
    const tenant = create({ globals: { go: () => go } });
    const running = tenant.eval('while (!go()); typeof ran');
    assertFails(() => tenant.evalSync('var ran = 1', { timeoutMs: 30 }), 'ERR_DONKY_TIMEOUT');
    go = true;
    assert.equal(await running, 'undefined');
  });

  it('lets a synchronous call wait for its timers, but not for the host', async () => {
    const done = deferred();
    const tenant = create({ globals: { later: async () => 1, done: done.resolve } });
    assert.equal(tenant.evalSync('new Promise((resolve) => setTimeout(resolve, 5, 7))'), 7);
    assertFails(() => tenant.evalSync('later().then(done)'), 'ERR_DONKY_UNSUPPORTED');
    assert.equal(await done.promise, 1);
  });

  it('is cancelled by a signal: running, waiting, queued or beforehand', async () => {
    const [controller, reason, spinning] = [new AbortController(), new Error('enough'), deferred()];
    const { signal } = controller;
    const tenant = create({ globals: { spinning: spinning.resolve } });
    const sources = ['new Promise(() => {})', 'spinning(); for (;;);', 'var ran = 1'];
    const calls = sources.map((source) => tenant.eval(source, { signal }).catch((error) => error));
    const bystander = tenant.eval('typeof ran');
    await spinning.promise;
    await sleep(10);
    controller.abort(reason);
    for (const call of calls) assert.equal(await call, reason);
    assert.equal(await bystander, 'undefined');
    await assert.rejects(tenant.eval('1', { signal }), reason);
    assert.throws(() => tenant.evalSync('1', { signal }), reason);
  });

  it('is cancelled by its own host function', async () => {
    for (const method of ['eval', 'evalSync']) {
      const controller = new AbortController();
      const tenant = create({ globals: { abort: () => controller.abort() } });
      const script = 'try { abort() } finally { globalThis.ran = 1 }';
      await assert.rejects(async () => tenant[method](script, { signal: controller.signal }), {
        name: 'AbortError',
      });
      assert.equal(tenant.evalSync('typeof ran'), 'undefined');
    }
  });

  it("keeps a call's work its own when another call wakes it", async () => {
    const [gate, asked] = [deferred(), deferred()];
    const tenant = create({ globals: { gate: () => (asked.resolve(), gate.promise) } });
    const waiter = tenant.eval(`var lock = Promise.withResolvers();
      lock.promise.then(() => Promise.all([gate(), new Promise((r) => setTimeout(r, 50, 2))]))`);
    const controller = new AbortController();
    const waker = tenant.eval('lock.resolve(); new Promise(() => {})', {
      signal: controller.signal,
    });
    await asked.promise;
    await tenant.eval('0');
    controller.abort();
    await assert.rejects(waker, { name: 'AbortError' });
    gate.resolve(1);
    assert.deepEqual(await waiter, [1, 2]);
  });

  it('finishes what a call has left, and waits for it on request', async () => {
    const lines = [];
    const done = deferred();
    const tenant = create({
      globals: { done: done.resolve, note: (line) => void lines.push(line) },
    });
    const script = 'setTimeout(() => setTimeout(note, 5, "timer"), 5); "result"';
    assert.equal(await tenant.eval(script, { untilIdle: true }), 'result');
    assert.equal(tenant.evalSync(script, { untilIdle: true }), 'result');
    assert.deepEqual(lines, ['timer', 'timer']);
    tenant.evalSync('setTimeout(done, 5, "left")');
    assert.equal(await done.promise, 'left');
  });

  it('gives a stray rejection to its own handler, and never to a later call', async () => {
    const [gate, reasons] = [deferred(), []];
    const tenant = create({
      globals: { gate: () => gate.promise },
      onUnhandledRejection: (reason) => reasons.push(reason.message),
    });
    create({ onUnhandledRejection: () => reasons.push('the wrong tenant') });
    const stray = 'var first = gate(); first.then(() => { throw new Error("stray") }); "sent"';
    assert.equal(await tenant.eval(stray), 'sent');
    const later = tenant.eval(
      `queueMicrotask(() => { throw new Error('job') }); first.then(() => 'fine')`,
    );
    await tenant.eval('0');
    gate.resolve();
    assert.equal(await later, 'fine');
    assert.deepEqual(reasons, ['job', 'stray']);
  });

  it('can be disposed during a host call, from inside one, and while it spins', async () => {
    const entered = deferred();
    const waiting = create({
      globals: { never: () => (entered.resolve(), new Promise(() => {})) },
    });
    const calls = [waiting.eval('never()'), waiting.eval('for (;;);'), waiting.eval('1')];
    await entered.promise;
    await sleep(10);
    waiting.dispose();
    waiting.dispose();
    const quitter = create({ globals: { quit: () => quitter.dispose() } });
    calls.push(quitter.eval('quit(); for (;;);'), waiting.eval('1'));
    await Promise.all(calls.map((call) => assertRejects(call, 'ERR_DONKY_DISPOSED')));
  });

  it("tells a tenant's other calls why it ended", async () => {
    const tenant = create({ memoryMb: 16 });
    await Promise.all([
      assertRejects(tenant.eval('new Promise(() => {})'), 'ERR_DONKY_DISPOSED', {
        message: /earlier: reached its memory limit/,
      }),
      assertRejects(tenant.eval('for (const a = []; ; ) a.push([])'), 'ERR_DONKY_MEMORY_LIMIT'),
    ]);
  });

  it('holds back host calls beyond 1,024, in order, and loses none', async () => {
    let [open, most] = [0, 0];
    const order = [];
    const work = async (n) => {
      order.push(n);
      most = Math.max(most, ++open);
      while (order.length < 1024) await sleep(20);
      await sleep(20);
      open--;
      return n;
    };
    const numbers = Array.from({ length: 1200 }, (_, n) => n);
    const tenant = create({ globals: { work, numbers } });
    assert.deepEqual(await tenant.eval('Promise.all(numbers.map((n) => work(n)))'), numbers);
    assert.deepEqual([most, order], [1024, numbers]);
  });

  it("gives a new tenant's first result while its next call is still running", async () => {
    const buffer = new SharedBuffer(1);
    const tenant = create();
    tenant.share('flag', buffer, { writable: true });
    const first = tenant.eval('1');
    const second = tenant.eval('while (!Atomics.load(new Uint8Array(flag), 0)); 2');
    buffer.bytes[0] = await first;
    assert.equal(await second, 2);
  });

  it('lets the console and the handler of rejections call the tenant at once', async () => {
    const seen = [];
    const ask = () => seen.push(tenant.evalSync('step'));
    const tenant = create({ console: { log: ask }, onUnhandledRejection: ask });
    await tenant.eval(`var step = 1; console.log(); step = 2;
      for (let i = 0; i < 1000; i++) Promise.reject(i); 0`);
    assert.deepEqual(seen, [1, ...Array(1000).fill(2)]);
  });

  it("runs host functions in their caller's AsyncLocalStorage", async () => {
    const storage = new AsyncLocalStorage();
    const tenant = create({ globals: { who: async () => storage.getStore() } });
    const ask = (name) => storage.run(name, () => tenant.eval('who().then(() => who())'));
    assert.deepEqual(await Promise.all([ask('a'), ask('b')]), ['a', 'b']);
  });
});
