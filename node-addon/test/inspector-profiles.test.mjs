// CPU profiles and heap snapshots.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { LIMIT_MS, attach, pauseIn } from './inspector-support.mjs';
import { MB, onEachBackend, onOneBackend } from './support.mjs';

const HOT = `function outer() { return hot(); }
function hot() {
  for (const end = Date.now() + 150; Date.now() < end; ) new URL('https://example.com');
}`;

const customers = (count) => `class Customer {
    constructor(id) { this.id = id; this.name = 'name "' + id; this.orders = [id, id + 0.5]; }
  }
  var all = Array.from({ length: ${count} }, (_, id) => new Customer(id)); 0`;

async function takeSnapshot({ HeapProfiler }) {
  let text = '';
  const stop = HeapProfiler.addHeapSnapshotChunk(({ chunk }) => (text += chunk));
  await HeapProfiler.takeHeapSnapshot({ reportProgress: true }).finally(stop);
  return JSON.parse(text);
}

function countCustomers({ snapshot: { meta }, nodes, strings }) {
  const [object, name] = [meta.node_types[0].indexOf('object'), strings.indexOf('Customer')];
  let count = 0;
  for (let i = 0; i < nodes.length; i += meta.node_fields.length) {
    if (nodes[i] === object && nodes[i + 1] === name) count++;
  }
  return count;
}

onEachBackend(({ create }) => {
  it('profiles calls of both kinds, with no thread in the tenant', async (context) => {
    const tenant = create({ backgroundThreads: 0 });
    await tenant.eval(HOT, { filename: 'hot.js' });
    const { Profiler } = await attach(context, tenant);
    await assert.rejects(Profiler.start(), /not enabled/);
    await Profiler.enable();
    await assert.rejects(Profiler.setSamplingInterval({ interval: 0 }), /100 or more/);
    await Profiler.setSamplingInterval({ interval: 500 });
    for (const call of ['call', 'callSync']) {
      await Profiler.start();
      await tenant[call]('outer');
      const { nodes, samples, timeDeltas, startTime, endTime } = (await Profiler.stop()).profile;
      const named = (name) => nodes.find(({ callFrame }) => callFrame.functionName === name);
      const { id, callFrame, hitCount, children } = named('hot');
      assert.deepEqual([callFrame.url, callFrame.lineNumber, children], ['hot.js', 1, []]);
      assert.deepEqual(named('outer').children, [id]);
      assert.ok(hitCount > 0);
      assert.equal(samples.filter((each) => each === id).length, hitCount);
      assert.equal(timeDeltas.length, samples.length);
      assert.ok(timeDeltas.every((delta) => delta >= 0));
      assert.ok(timeDeltas.reduce((a, b) => a + b) <= endTime - startTime);
    }
    await assert.rejects(Profiler.stop(), /No recording/);
    await Profiler.start();
    tenant.reset();
    await assert.rejects(Profiler.stop(), /lost/);
  });
});

onOneBackend(({ create }) => {
  it('takes a heap snapshot no faster than the client reads it', async (context) => {
    const tenant = create();
    await tenant.eval(customers(40_000));
    const client = await attach(context, tenant);
    const taken = takeSnapshot(client);
    await client.HeapProfiler.addHeapSnapshotChunk();
    client._ws._socket.pause();
    while (tenant.stats().hostMemoryBytes < MB) await nextTurn();
    const queued = tenant.eval('all.length', { timeoutMs: LIMIT_MS });
    await assert.rejects(create().eval('new Promise(() => {})', { timeoutMs: LIMIT_MS }));
    assert.ok(tenant.stats().hostMemoryBytes < 2 * MB);
    client._ws._socket.resume();
    assert.equal(countCustomers(await taken), 40_000);
    assert.equal(await queued, 40_000);
  });

  it('takes a heap snapshot in a pause', async (context) => {
    const tenant = create();
    const client = await attach(context, tenant);
    const { result } = await pauseIn(client, () => tenant.eval(`${customers(10)}; debugger; 1`));
    assert.equal(countCustomers(await takeSnapshot(client)), 10);
    await client.Debugger.resume();
    assert.equal(await result, 1);
  });

  it('refuses a heap snapshot that would not fit, and keeps the tenant', async (context) => {
    const tenant = create({ memoryMb: 48 });
    await tenant.eval(customers(200_000));
    const client = await attach(context, tenant);
    await assert.rejects(takeSnapshot(client), /does not fit/);
    assert.equal(await tenant.eval('all.length'), 200_000);
  });
});
