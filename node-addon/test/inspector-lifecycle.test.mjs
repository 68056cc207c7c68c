// What a pause does to time, and what becomes of a session when its tenant changes.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { join } from 'node:path';
import { it } from 'node:test';
import { TenantPool } from '../../dist/index.js';
import { LIMIT_MS, attach, connect, pauseIn } from './inspector-support.mjs';
import {
  ROOT,
  assertFails,
  assertRejects,
  onEachBackend,
  onOneBackend,
  runNode,
} from './support.mjs';

const SPIN = `for (const end = Date.now() + 400; Date.now() < end; );`;

onEachBackend(({ create }) => {
  it('stops the clocks of a paused tenant, and of no other', async (context) => {
    const [tenant, other] = [create(), create()];
    const client = await attach(context, tenant);
    const limit = { timeoutMs: LIMIT_MS };
    // The timer is due after the deadline that the call began with.
    const source = `const sleep = () => new Promise((resolve) => setTimeout(resolve, 1, 'late'));
      sleep().then(() => { debugger; }).then(sleep)`;
    const pause = await pauseIn(client, () => tenant.eval(source, limit));
    const queued = tenant.eval('"queued"', limit);
    assertFails(() => tenant.evalSync('1'), 'ERR_DONKY_BUSY');
    assertFails(() => tenant.checkpoint(), 'ERR_DONKY_BUSY');
    await assertRejects(other.eval('new Promise(() => {})', limit), 'ERR_DONKY_TIMEOUT');
    assert.equal(other.evalSync('1'), 1);
    await client.Debugger.resume();
    assert.deepEqual([await pause.result, await queued], ['late', 'queued']);
    const again = await pauseIn(client, () => tenant.eval('debugger; for (;;);', limit));
    await client.Debugger.resume();
    await assertRejects(again.result, 'ERR_DONKY_TIMEOUT');
  });

  it('keeps breakpoints through resets and checkpoints', async (context) => {
    const tenant = create();
    const client = await attach(context, tenant);
    const { Debugger, Runtime } = client;
    const set = (lineNumber) => Debugger.setBreakpointByUrl({ url: 'a.js', lineNumber });
    await Debugger.removeBreakpoint(await set(0));
    await set(1);
    const run = () => tenant.eval('globalThis.a = 1;\nglobalThis.a = 2', { filename: 'a.js' });
    for (const change of ['reset', 'checkpoint', 'reset']) {
      const cleared = Runtime.executionContextsCleared();
      tenant[change]();
      const pause = await pauseIn(client, run);
      assert.equal(pause.at, 'a.js:2');
      await Promise.all([cleared, Debugger.resume(), pause.result]);
    }
    const pause = await pauseIn(client, run);
    const resumed = Debugger.resumed();
    tenant.reset();
    await Promise.all([resumed, assertRejects(pause.result, 'ERR_DONKY_DISPOSED')]);
    assert.equal(await client.evaluate('1 + 1'), 2);
  });
});

onOneBackend(({ create, isolation }) => {
  it('does not count a pause against the limit for a turn', async (context) => {
    const tenant = create({ background: true, turnLimitMs: LIMIT_MS / 5 });
    const client = await attach(context, tenant);
    const pause = await client.pausedBy(() =>
      tenant.eval('setTimeout(() => { debugger; globalThis.ticked = true })'),
    );
    for (let ms = 0; ms < LIMIT_MS / 3; ms += 400) await pause.evaluate(SPIN);
    await client.Debugger.resume();
    assert.equal(await tenant.eval('ticked'), true);
  });

  it('does not pause with no client, or in a synchronous call', async (context) => {
    const tenant = create();
    const inspector = await tenant.inspect();
    await assertRejects(tenant.eval('for (;;) debugger', { timeoutMs: 20 }), 'ERR_DONKY_TIMEOUT');
    const client = await connect(context, inspector.url);
    client.Debugger.paused(assert.fail);
    const warned = client.Runtime.consoleAPICalled();
    assert.equal(tenant.evalSync('debugger; 1'), 1);
    assert.match((await warned).args[0].value, /did not pause/);
    assert.equal(await client.evaluate('2'), 2);
  });

  it('resumes when the client leaves, or the inspector is closed', async (context) => {
    const tenant = create();
    for (const leave of [(client) => client.close(), (client) => client.inspector.close()]) {
      const client = await attach(context, tenant);
      const { result } = await pauseIn(client, () => tenant.eval('debugger; debugger; 1'));
      await leave(client);
      assert.equal(await result, 1);
    }
    assert.equal(tenant.evalSync('2'), 2);
    await tenant.eval('0');
    assert.equal(tenant.stats().hostMemoryBytes, 0);
  });

  it('is free by the time that a client has its answer', async (context) => {
    const tenant = create();
    const client = await attach(context, tenant);
    for (let round = 0; round < 10; round++) {
      const { result } = await pauseIn(client, () => tenant.eval('debugger'));
      await client.Debugger.resume();
      tenant.evalSync('0');
      await result;
      await client.evaluate('0');
      tenant.checkpoint();
    }
    await client.HeapProfiler.takeHeapSnapshot();
    assert.equal(tenant.evalSync('1'), 1);
  });

  it('runs what a client has left behind', async (context) => {
    const tenant = create();
    const client = await attach(context, tenant);
    await client.Runtime.addBinding({ name: 'bound' });
    const left = client.evaluate('new Promise((r) => (settle = r))', { awaitPromise: true });
    await client.evaluate('1');
    tenant.checkpoint();
    await assert.rejects(left, /was saved/);
    await client.close();
    assert.match(await tenant.eval('settle(1); bound("a"); "alive"'), /alive/);
  });

  it("ends a pause at the call's signal", async (context) => {
    for (const background of [false, true]) {
      const tenant = create({ background });
      const client = await attach(context, tenant);
      const controller = new AbortController();
      const { signal } = controller;
      const { result } = await pauseIn(client, () => tenant.eval('debugger', { signal }));
      const resumed = client.Debugger.resumed();
      controller.abort();
      await Promise.all([resumed, assert.rejects(result, { name: 'AbortError' })]);
      assert.equal(tenant.evalSync('1'), 1);
    }
  });

  it('disconnects when the tenant ends', async (context) => {
    const ends = [
      (tenant) => tenant.dispose(),
      (_, pause) => void pause.evaluate('for (const a = []; ; ) a.push([a, 0.5])').catch(() => 0),
    ];
    for (const end of ends) {
      const tenant = create({ memoryMb: 32 });
      const client = await attach(context, tenant);
      const waiting = assertRejects(client.inspector.waitForDebugger(), 'ERR_DONKY_DISPOSED');
      const pause = await pauseIn(client, () => tenant.eval('debugger'));
      end(tenant, pause);
      await Promise.all([once(client, 'disconnect'), assert.rejects(pause.result), waiting]);
      await assertRejects(tenant.inspect(), 'ERR_DONKY_DISPOSED');
    }
  });

  it("closes a borrower's inspector with the loan", async (context) => {
    const pool = new TenantPool({ isolation, size: 1 });
    context.after(() => pool.dispose());
    const { gone } = await pool.run(async (tenant) => ({
      gone: once(await attach(context, tenant), 'disconnect'),
    }));
    await gone;
  });

  it('keeps Node alive only while it waits for a debugger', () => {
    const script = `const { Tenant } = require(${JSON.stringify(join(ROOT, 'dist'))});
      const loaded = () => Object.keys(require.cache).some((name) => /inspector|ws/.test(name.split('dist')[1]));
      const tenant = new Tenant({ isolation: '${isolation}' });
      console.log(loaded());
      tenant.inspect().then((inspector) => {
        console.log(loaded());
        return inspector.waitForDebugger({ signal: AbortSignal.timeout(50) });
      }).catch(({ name }) => console.log(name));`;
    const { status, stdout } = runNode(['-e', script]);
    assert.deepEqual([status, stdout], [0, 'false\ntrue\nTimeoutError\n']);
  });
});

onEachBackend(
  ({ create }) => {
    it('gives a clone no session, and keeps that of the original', async (context) => {
      const tenant = create({ console: false });
      await tenant.eval('function f() {\n  console.log(URL.name);\n  debugger;\n  return 1;\n}');
      const client = await attach(context, tenant);
      const snapshot = tenant.snapshot();
      context.after(() => snapshot.dispose());
      const clone = create({ snapshot });
      assert.equal(await clone.call('f'), 1);
      for (const [each, its] of [
        [tenant, client],
        [clone, await attach(context, clone)],
      ]) {
        const pause = await pauseIn(its, () => each.call('f'));
        assert.equal(pause.at, '<eval>:3');
        await Promise.all([its.Debugger.resume(), pause.result]);
      }
    });
  },
  ['spaces'],
);
