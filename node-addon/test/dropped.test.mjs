// What happens to the work of a call that is stopped: nothing is lost in silence, and nothing hangs.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { currentSignal } from '../../dist/index.js';
import { assertRejects, deferred, onEachBackend, until } from './support.mjs';

const never = () => new Promise(() => {});

/** Runs `source`, and stops the call once its first turn is over. */
async function stop(tenant, source) {
  const controller = new AbortController();
  const call = tenant.eval(source, { signal: controller.signal });
  await tenant.eval('0');
  controller.abort();
  await assert.rejects(call, { name: 'AbortError' });
}

onEachBackend(({ create }) => {
  function reporting(options) {
    const reports = [];
    const onUnhandledRejection = ({ code, message }) => reports.push(`${code}: ${message}`);
    return [create({ onUnhandledRejection, globals: { never }, ...options }), reports];
  }

  it('reports the timers and host calls that a reset drops', async () => {
    const [tenant, reports] = reporting();
    tenant.evalSync('setTimeout(() => {}, 1e5); for (let i = 0; i < 1030; i++) never(); 0');
    tenant.reset();
    await until(() => reports.length > 0);
    assert.deepEqual(reports, [
      'ERR_DONKY_DISPOSED: The tenant was reset, so unfinished work was dropped: 1 timer and 6 calls to the host',
    ]);
  });

  it('reports what a deadline drops, and prints that by default', async () => {
    const lines = [];
    const tenant = create({ globals: { never }, console: { error: (line) => lines.push(line) } });
    tenant.evalSync('var leave = () => void never().then(() => {})');
    while (lines.length === 0) {
      // On a busy machine the limit may pass before the script begins.
      const left = await tenant.call('leave', [], { timeoutMs: 300 }).then(
        () => true,
        () => false,
      );
      if (left) await until(() => lines.length > 0);
    }
    assert.match(lines[0], /time limit, so unfinished work was dropped: 1 call to the host$/);
  });

  it('reports a timer that is set for after the deadline', async () => {
    const [tenant, reports] = reporting();
    assert.equal(await tenant.eval('setTimeout(() => {}, 1e9); 1'), 1);
    await until(() => reports.length > 0);
    assert.match(reports[0], /^ERR_DONKY_TIMEOUT: .* dropped: 1 timer$/);
  });

  it('reports the host calls that were still waiting at dispose()', async () => {
    const [tenant, reports] = reporting();
    tenant.evalSync('for (let i = 0; i < 1030; i++) never(); 0');
    tenant.dispose();
    await until(() => reports.length > 0);
    assert.match(reports[0], /calls to the host that were waiting/);
  });

  it('reports nothing that was not lost, or that the caller has heard of', async () => {
    const [tenant, reports] = reporting();
    tenant.evalSync('never(); AbortSignal.timeout(1e5); clearTimeout(setTimeout(() => {}, 1e5))');
    await stop(tenant, 'setTimeout(() => {}, 1e5); never()');
    tenant.reset();
    await tenant.eval('0');
    assert.deepEqual(reports, []);
  });

  for (const [work, promise] of Object.entries({
    'a host function': 'never()',
    'a timer': 'new Promise((resolve) => setTimeout(resolve, 1e5))',
    "a timer's closure": 'new Promise((done) => setTimeout(() => done(1), 1e5))',
    "an interval's closure": 'new Promise((_, fail) => { setInterval(() => { fail() }, 1e5) })',
  })) {
    it(`rejects a kept promise that waited for ${work}`, async () => {
      const [tenant, reports] = reporting();
      await stop(tenant, `var kept = (async () => { await ${promise} })(); kept`);
      const caught = 'kept.catch((error) => [error.name, "then" in error])';
      assert.deepEqual(await tenant.eval(caught), ['AbortError', false]);
      assert.deepEqual(reports, []);
    });
  }

  it('leaves alone a promise that the dropped timer does not name', async () => {
    const [tenant] = reporting();
    await stop(
      tenant,
      `var open, kept = new Promise((resolve) => {
      const resolved = () => 0;
      open = () => resolve('opened');
      setTimeout(() => resolved(), 1e5);
    }); kept`,
    );
    assert.equal(await tenant.eval('open(); kept'), 'opened');
  });

  it('lets another call that shared the promise go on', async () => {
    const tenant = create({ globals: { never, one: async () => 1 } });
    const controller = new AbortController();
    const first = tenant.eval('var shared = never(); shared', { signal: controller.signal });
    const second = tenant.eval('shared.catch(() => one())');
    await tenant.eval('0');
    controller.abort();
    await assert.rejects(first, { name: 'AbortError' });
    assert.equal(await second, 1);
  });

  it('gives a script that catches the rejection no time, timer or host function', async () => {
    let calls = 0;
    const tenant = create({ globals: { never, count: () => calls++ } });
    await stop(
      tenant,
      `var refused = 0; never().catch(() => {
      for (const start of [count, () => setTimeout(count)]) try { start() } catch { refused++ }
      for (;;);
    })`,
    );
    assert.deepEqual([await tenant.eval('refused'), calls], [2, 0]);
  });

  it("gives another call that catches it no time beyond that call's own", async () => {
    const controller = new AbortController();
    let calls = 0;
    const count = () => void (++calls === 10 && controller.abort());
    const tenant = create({ globals: { never, count } });
    await tenant.eval('var gate = Promise.withResolvers(); 0');
    const second = tenant.eval('gate.promise.catch(() => { for (;;) count() })', {
      signal: controller.signal,
    });
    const rejected = assert.rejects(second, { name: 'AbortError' });
    await stop(tenant, 'gate.resolve(never()); gate.promise');
    await rejected;
    await tenant.eval('0');
    assert.equal(calls, 10);
  });

  it('rejects them before a checkpoint saves them', async () => {
    const [tenant] = reporting({ console: false });
    tenant.evalSync(`var kept = new Promise((resolve) => setTimeout(resolve, 1e9))
      .catch(() => (console.log('dropped'), 'recovered')); 0`);
    tenant.checkpoint();
    tenant.reset();
    assert.equal(await tenant.eval('kept'), 'recovered');
  });

  it("aborts a host function's signal when its call is stopped, and only then", async () => {
    const signals = [];
    const entered = deferred();
    const watch = () => void signals.push(currentSignal());
    const tenant = create({ globals: { watch, wait: () => (entered.resolve(), never()) } });
    await tenant.eval('watch()');
    const call = tenant.eval('watch(); wait()');
    await entered.promise;
    assert.deepEqual(
      signals.map(({ aborted }) => aborted),
      [false, false],
    );
    tenant.dispose();
    await assertRejects(call, 'ERR_DONKY_DISPOSED');
    assert.deepEqual(
      signals.map(({ reason }) => reason?.code),
      [undefined, 'ERR_DONKY_DISPOSED'],
    );
    assert.throws(currentSignal, TypeError);
  });
});
