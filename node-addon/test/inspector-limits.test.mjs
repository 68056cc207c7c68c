// A client costs the tenant neither its life nor unbounded memory of the host's.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { it } from 'node:test';
import { Account } from '../../dist/channel/account.js';
import { Session } from '../../dist/inspector/session.js';
import { LIMIT_MS, attach, pauseIn } from './inspector-support.mjs';
import { MB, assertRejects, onEachBackend, onOneBackend, until } from './support.mjs';

const QUIET = { log() {}, warn() {} };
const SPIN = '(() => { for (;;); })()';
/** (module (func (export "f") nop)). The `nop` is at 30. */
const WASM = '0061736d0100000001040160000003020100070501016600000a05010300010b';

onEachBackend(({ create }) => {
  it('stops a condition that spins, and the tenant goes on', async (context) => {
    const tenant = create();
    const client = await attach(context, tenant);
    await tenant.eval('function f() {\nreturn 1; }', { filename: 'f.js' });
    const where = { lineNumber: 1, condition: SPIN };
    const set = await Promise.all([
      client.Debugger.setBreakpointByUrl({ url: 'f.js', ...where }),
      client.Debugger.setBreakpointByUrl({ urlRegex: '^f', ...where }),
    ]);
    const source = 'try { f(); } finally { globalThis.wentOn = true; }';
    await assertRejects(tenant.eval(source, { timeoutMs: LIMIT_MS }), 'ERR_DONKY_TIMEOUT');
    assert.equal(await tenant.eval('globalThis.wentOn'), undefined);
    for (const { breakpointId } of set) await client.Debugger.removeBreakpoint({ breakpointId });
    await client.Debugger.setBreakpointByUrl({ url: 'f.js', lineNumber: 1, condition: 'true' });
    const { result } = await pauseIn(client, () => tenant.eval('f()'));
    await client.Debugger.resume();
    assert.equal(await result, 1);
  });
});

onOneBackend(({ create }) => {
  it('stops a condition that spins in WebAssembly', async (context) => {
    const tenant = create();
    const client = await attach(context, tenant);
    const module = `new WebAssembly.Module(Uint8Array.of(${[...Buffer.from(WASM, 'hex')]}))`;
    await tenant.eval(`var { f } = new WebAssembly.Instance(${module}).exports`);
    await client.evaluate('0');
    const [scriptId] = [...client.scripts].find(([, url]) => url.startsWith('wasm:'));
    const location = { scriptId, lineNumber: 0, columnNumber: 30 };
    await client.Debugger.setBreakpoint({ location, condition: SPIN });
    await assertRejects(tenant.eval('f()', { timeoutMs: LIMIT_MS }), 'ERR_DONKY_TIMEOUT');
    assert.equal(await tenant.eval('1'), 1);
  });

  for (const [name, source] of Object.entries({
    arrays: 'for (let i = 0; i < 200; i++) console.log({ rows: new Array(100_000).fill(i) })',
    buffers: `for (let i = 0; i < 100; i++) console.log(new Uint8Array(${MB}).fill(1))`,
    'one buffer that is in the way of the next': `
      for (const log of [console.log, () => {}]) (() => log(new Uint8Array(${30 * MB}).fill(1)))()`,
  })) {
    it(`lets go of what was logged when memory is short: ${name}`, async (context) => {
      const tenant = create({ memoryMb: 64, console: QUIET });
      const client = await attach(context, tenant);
      const logged = [];
      client.Runtime.consoleAPICalled(({ args }) => logged.push(args[0]));
      await tenant.eval('console.count(); console.log({ a: 1 })');
      await until(() => logged.length === 2);
      const expand = () => client.Runtime.getProperties({ objectId: logged[1].objectId });
      // The control: until then it is kept.
      assert.equal((await expand()).result[0].name, 'a');
      await tenant.eval(`${source}; console.count()`);
      await assert.rejects(expand(), /Could not find object/);
      assert.equal(logged.at(-1).value, 'default: 2');
    });
  }

  it("counts a client's settings, and refuses too many", async (context) => {
    const tenant = create();
    const client = await attach(context, tenant);
    const pad = 'x'.repeat(MB / 2);
    const set = (lineNumber) =>
      client.Debugger.setBreakpointByUrl({ url: 'a.js', lineNumber, pad });
    const results = await Promise.allSettled([0, 1, 2, 3, 4].map(set));
    assert.equal(results.filter(({ value }) => value).length, 3);
    await assert.rejects(set(5), /more than 8 MiB/);
    assert.ok(tenant.stats().hostMemoryBytes > 3 * MB);
    await client.Debugger.removeBreakpoint(results[0].value);
    await set(5);
    tenant.checkpoint();
    const { at, result } = await pauseIn(client, () => tenant.eval('\n1', { filename: 'a.js' }));
    assert.equal(at, 'a.js:2');
    await client.close();
    await result;
    await until(() => tenant.stats().hostMemoryBytes === 0);
  });
});

/** A session whose engine answers only when the test does. */
function sessionOn(account) {
  const [sent, answers] = [[], []];
  const events = new EventTarget();
  const session = new Session({
    send: (text, done) => (answers.push(JSON.parse(text)), done()),
    close: (reason) => events.dispatchEvent(Object.assign(new Event('close'), { reason })),
  });
  const send = (_, kind) => sent.push(kind);
  session.moveTo({ account, add: () => session.onConnect(), remove() {}, sample() {}, send });
  const ask = (id, method, params) => session.dispatch(JSON.stringify({ id, method, params }));
  return { session, sent, answers, ask, closed: once(events, 'close') };
}

it('counts the requests that wait, and refuses too many', () => {
  const account = new Account(128 * MB);
  const { session, answers, ask } = sessionOn(account);
  const expression = ' '.repeat(10 * MB);
  for (const id of [1, 2, 3, 4]) ask(id, 'Runtime.evaluate', { expression });
  assert.equal(answers.length, 1);
  assert.match(answers[0].error.message, /more than 72 MiB/);
  assert.ok(account.used > 60 * MB && account.used < 72 * MB);
  session.close();
  assert.equal(account.used, 0);
});

it('sends one command for a profile, however often it is started', () => {
  const { sent, ask } = sessionOn(new Account(MB));
  ask(1, 'Profiler.enable');
  for (const id of [2, 3, 4]) ask(id, 'Profiler.start');
  assert.deepEqual(sent, ['dispatch', 'startProfile']);
});

it('sends the settings again only if the account has room', async () => {
  const account = new Account(MB);
  const { session, sent, ask, closed } = sessionOn(account);
  ask(1, 'Debugger.enable');
  session.receive('{"id":1,"result":{}}');
  for (const used of [0, MB]) {
    account.charge(used);
    session.onDisconnect();
    session.onConnect();
    assert.equal(sent.length, 2);
  }
  assert.match((await closed)[0].reason, /settings do not fit/);
});
