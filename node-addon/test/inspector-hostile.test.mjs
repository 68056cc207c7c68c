// Service.inspect, called by a script as a hijacked engine could call it.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { join } from 'node:path';
import { it } from 'node:test';
import fc from 'fast-check';
import { WebSocket } from 'ws';
import { Service } from '../../dist/protocol/schema.js';
import { ENGINE } from '../../dist/tenant/tenant.js';
import { LIMIT_MS, attach } from './inspector-support.mjs';
import { MB, OUT, assertRejects, onOneBackend, sized, until } from './support.mjs';

const REQUESTS = ['send', 'piece', 'forget', 'take', 'interrupt', 'pause', 'wait', 'resume'];

onOneBackend(({ create }) => {
  function hijacked(options) {
    const tenant = create({ [ENGINE]: join(OUT, 'donky-unsealed-engine'), ...options });
    tenant.evalSync(`var service = engine.hostFunction(${Service.inspect}); 0`);
    return tenant;
  }

  /** A client that enables nothing, and parses nothing. */
  async function silentClient(context, tenant) {
    const ws = new WebSocket((await tenant.inspect()).url);
    context.after(() => ws.terminate());
    await once(ws, 'open');
    return ws;
  }

  it('cannot stop its clocks unless a client can see the pause', async (context) => {
    const tenant = hijacked();
    const hang = (timeoutMs = 50) =>
      tenant.eval('for (;;) service("pause"), service("wait")', { timeoutMs });
    await assertRejects(hang(), 'ERR_DONKY_TIMEOUT');
    await silentClient(context, tenant);
    await assertRejects(hang(), 'ERR_DONKY_TIMEOUT');
    const client = await attach(context, tenant);
    const spin = tenant.eval('for (;;) service("pause")', { timeoutMs: 50 });
    await assertRejects(spin, 'ERR_DONKY_TIMEOUT');
    // The control: now it can.
    let ended = false;
    const held = assertRejects(hang(LIMIT_MS), 'ERR_DONKY_TIMEOUT').finally(() => (ended = true));
    await assert.rejects(create().eval('new Promise(() => {})', { timeoutMs: LIMIT_MS + 200 }));
    assert.equal(ended, false);
    await client.close();
    await held;
  });

  it('loses a client for which it would fill the host', async (context) => {
    const floods = [
      (tenant) => tenant.eval('for (let i = 0; i < 40; i++) service("piece", 1, bytes)'),
      (tenant) => tenant.evalSync('for (let i = 0; i < 40; i++) service("send", 1, bytes)'),
    ];
    for (const flood of floods) {
      const tenant = hijacked({ memoryMb: 32 });
      const closed = once(await silentClient(context, tenant), 'close');
      await tenant.eval(`var bytes = new Uint8Array(${MB}).fill(32).buffer; 0`);
      await flood(tenant);
      assert.ok(tenant.stats().hostMemoryBytes <= 32 * MB);
      assert.match(String((await closed)[1]), /do not fit/);
      await until(() => tenant.stats().hostMemoryBytes === 0);
    }
  });

  it('survives any arguments', async (context) => {
    const tenant = hijacked();
    const ws = await silentClient(context, tenant);
    const texts = ['{"id":1,"result":{"breakpointId":"\\u"}}', '{"method":"Debugger.paused"', '{'];
    const bytes = fc.oneof(
      fc.uint8Array(),
      fc.constantFrom(...texts.map((text) => Buffer.from(text))),
    );
    const args = fc.tuple(
      fc.oneof(fc.constantFrom(...REQUESTS), fc.jsonValue()),
      fc.oneof(fc.nat(4), fc.double(), fc.jsonValue()),
      fc.oneof(
        bytes.map((each) => new Uint8Array(each).buffer),
        fc.jsonValue(),
      ),
    );
    await tenant.eval('function ask(all) { for (const args of all) service(...args) }');
    const method = 'Debugger.setBreakpointByUrl';
    const property = fc.asyncProperty(fc.array(args), fc.boolean(), async (all, sync) => {
      ws.send(JSON.stringify({ id: 1, method }));
      await tenant[sync ? 'callSync' : 'call']('ask', [all]);
    });
    await fc.assert(property, { seed: 15, numRuns: sized(200, 20_000) });
    assert.equal(ws.readyState, WebSocket.OPEN);
    ws.terminate();
    await until(() => tenant.stats().hostMemoryBytes === 0);
  });
});
