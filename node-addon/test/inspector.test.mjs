// Breakpoints, stepping and the console, with a real client.
import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { it } from 'node:test';
import { Isolate } from '../../dist/index.js';
import { attach, connect, pauseIn } from './inspector-support.mjs';
import { PATIENT, assertRejects, onEachBackend, onOneBackend } from './support.mjs';

const ADD = `function add(a, b) {
  const sum = a + b;
  return twice(sum);
}
function twice(n) {
  new URL('https://example.com');
  return 2 * n;
}`;

/** V8 reads `console` when it attaches, which must run no script. */
const GETTER = `Object.defineProperty(globalThis, 'console', { get: () => (go = false) })`;

onEachBackend(({ create }) => {
  it('stops at a breakpoint in code that was loaded earlier, and steps', async (context) => {
    const tenant = create();
    await tenant.eval(ADD, { filename: 'add.js' });
    const client = await attach(context, tenant);
    const { Debugger, Runtime } = client;
    await Debugger.setBreakpointByUrl({ url: 'add.js', lineNumber: 2 });
    const pause = await pauseIn(client, () => tenant.call('add', [1, 2]));
    assert.equal(pause.at, 'add.js:3');
    const { result } = await Runtime.getProperties(pause.callFrames[0].scopeChain[0].object);
    const locals = Object.fromEntries(result.map(({ name, value }) => [name, value.value]));
    assert.deepEqual(locals, { a: 1, b: 2, sum: 3 });
    assert.equal(await pause.evaluate('sum = "é".length * 10'), 10);
    const places = [];
    for (const step of ['stepInto', 'stepInto', 'stepOut']) {
      places.push((await client.pausedBy(Debugger[step])).at);
    }
    assert.deepEqual(places, ['add.js:6', 'add.js:7', 'add.js:3']);
    await Debugger.resume();
    assert.equal(await pause.result, 20);
    assert.deepEqual([...new Set(client.scripts.values())], ['add.js', '']);
  });

  it('attaches to a script that is spinning, and pauses it', async (context) => {
    let started;
    const spinning = new Promise((resolve) => (started = resolve));
    const tenant = create({ globals: { started: () => void started() } });
    const result = tenant.eval(`${GETTER}; var go = true; started();\nwhile (go);\n7`, {
      filename: 'a.js',
    });
    await spinning;
    const client = await attach(context, tenant);
    const pause = await client.pausedBy(client.Debugger.pause);
    assert.equal(pause.at, 'a.js:2');
    await pause.evaluate('go = false');
    await client.Debugger.resume();
    assert.equal(await result, 7);
  });

  it('stops an evaluation that spins, and nothing else', async (context) => {
    const tenant = create();
    const client = await attach(context, tenant);
    const spin = { expression: 'for (;;);', timeout: 50 };
    await assert.rejects(client.Runtime.evaluate(spin), /ran past its/);
    const pause = await pauseIn(client, () => tenant.eval('debugger; 1'));
    const { callFrameId } = pause.callFrames[0];
    await assert.rejects(
      client.Debugger.evaluateOnCallFrame({ ...spin, callFrameId }),
      /terminated/,
    );
    assert.equal(await pause.evaluate('2'), 2);
    await client.Debugger.resume();
    assert.equal(await pause.result, 1);
  });
});

onOneBackend(({ create }) => {
  it('stops in modules, CommonJS and TypeScript, from the first statement', async (context) => {
    const files = {
      'main.ts': `import { one } from 'one.mjs';\ntype N = number;\nconst n: N = one;\nglobalThis.n = n;`,
      'one.mjs': `import two from 'two.cjs';\nexport const one = two - 1;`,
      'two.cjs': `const two = 2;\nmodule.exports = two;`,
    };
    const tenant = create({ modules: { resolve: (name) => name, load: (name) => files[name] } });
    const client = await attach(context, tenant, { root: '/my app' });
    const { Debugger, Runtime } = client;
    const waiting = client.inspector.waitForDebugger({ breakOnStart: true });
    await Debugger.setBreakpointByUrl({ urlRegex: 'one\\.mjs$', lineNumber: 1 });
    await Debugger.setBreakpointByUrl({ url: 'file:///my%20app/main.ts', lineNumber: 3 });
    await Promise.all([Runtime.runIfWaitingForDebugger(), waiting]);
    const first = await pauseIn(client, () => tenant.import('main.ts'));
    const second = await client.pausedBy(Debugger.resume);
    const third = await client.pausedBy(Debugger.resume);
    assert.equal(first.reason, 'Break on start');
    assert.deepEqual(
      [first.at, second.at, third.at],
      ['two.cjs:1', 'one.mjs:2', 'main.ts:4'].map((place) => `file:///my%20app/${place}`),
    );
    assert.equal(await third.evaluate('n'), 1);
    await Debugger.resume();
    await first.result;
  });

  it('pauses on exceptions, and shows those that nothing caught', async (context) => {
    const reported = [];
    const tenant = create({ onUnhandledRejection: ({ message }) => reported.push(message) });
    const client = await attach(context, tenant);
    const { Debugger, Runtime } = client;
    const source = 'try { throw Error("a") } catch {}\nthrow Error("b")';
    for (const [state, at] of [
      ['all', 'a.js:1'],
      ['uncaught', 'a.js:2'],
    ]) {
      await Debugger.setPauseOnExceptions({ state });
      const pause = await pauseIn(client, () => tenant.eval(source, { filename: 'a.js' }));
      assert.deepEqual([pause.reason, pause.at], ['exception', at]);
      await Debugger.setPauseOnExceptions({ state: 'none' });
      await Debugger.resume();
      await assert.rejects(pause.result, { message: 'b' });
    }
    for (const late of ['setTimeout(() => { throw Error("c") })', 'Promise.reject(Error("c"))']) {
      const [{ exceptionDetails }] = await Promise.all([
        Runtime.exceptionThrown(),
        tenant.eval(`void ${late}`, { untilIdle: true }),
      ]);
      assert.match(exceptionDetails.exception.description, /^Error: c\n/);
    }
    assert.deepEqual(reported, ['c', 'c']);
  });

  it("shows the console's objects, and still prints them", async (context) => {
    const lines = [];
    const tenant = create({ console: { log: (line) => lines.push(line) } });
    const { Runtime } = await attach(context, tenant);
    const logged = Runtime.consoleAPICalled();
    tenant.evalSync('\nconsole.log("é", { a: [1] })', { filename: 'a.js' });
    const { type, args, stackTrace } = await logged;
    const [{ url, lineNumber }] = stackTrace.callFrames;
    assert.deepEqual([type, args[0].value, url, lineNumber], ['log', 'é', 'a.js', 1]);
    const { result } = await Runtime.getProperties({ ...args[1], ownProperties: true });
    assert.equal(result[0].value.description, 'Array(1)');
    assert.deepEqual(lines, ['é { a: [ 1 ] }']);
  });

  it("evaluates as DevTools' console does", async (context) => {
    const tenant = create({ globals: { ask: async (n) => n + 1 } });
    const { evaluate, Runtime, Profiler } = await attach(context, tenant);
    const typed = { replMode: true, includeCommandLineAPI: true, generatePreview: true };
    assert.equal(await evaluate('let n = await ask(1); n', typed), 2);
    assert.equal(
      await evaluate('let n = 5; await new Promise((r) => setTimeout(r, 1, n))', typed),
      5,
    );
    assert.equal(await evaluate('ask(n)', { awaitPromise: true }), 6);
    assert.equal((await evaluate('"é".repeat(1e6)')).length, 1e6);
    const eager = await Runtime.evaluate({ expression: 'n++', throwOnSideEffect: true });
    assert.match(eager.exceptionDetails.exception.description, /side-effect/);
    // V8's own profiler would end the tenant.
    await Profiler.enable();
    await evaluate('profile("a"); profileEnd("a")', typed);
    assert.equal(await tenant.eval('n'), 5);
  });

  it('stops a script at the request of the client', async (context) => {
    const tenant = create();
    const client = await attach(context, tenant);
    const stopped = { message: /debugger stopped/ };
    await client.Runtime.terminateExecution();
    const paused = await pauseIn(client, () => tenant.eval('debugger; for (;;);'));
    await Promise.all([
      client.Debugger.resumed(),
      client.Debugger.resume({ terminateOnResume: true }),
    ]);
    await assertRejects(paused.result, 'ERR_DONKY_TIMEOUT', stopped);
    const spinning = await pauseIn(client, () => tenant.eval('debugger; for (;;);'));
    await Promise.all([client.Debugger.resumed(), client.Debugger.resume()]);
    await client.Runtime.terminateExecution();
    await assertRejects(spinning.result, 'ERR_DONKY_TIMEOUT', stopped);
    assert.equal(await tenant.eval('1'), 1);
  });

  it('shows a client nothing of the runtime', async (context) => {
    const tenant = create({ nodeCompat: true, console: false });
    await tenant.eval('function own() {}; new TextDecoder("shift_jis"); Buffer.from("a")');
    const client = await attach(context, tenant);
    const { Runtime, Debugger, HeapProfiler } = client;
    const scopesOf = async (expression) => {
      const { result } = await Runtime.evaluate({ expression });
      const { internalProperties = [] } = await Runtime.getProperties(result);
      return internalProperties.find(({ name }) => name === '[[Scopes]]')?.value.description;
    };
    assert.equal(await scopesOf('own'), 'Scopes[1]');
    const generator = 'new FormData().entries()';
    for (const each of ['console.log', 'Buffer.from', 'URLPattern', generator]) {
      assert.match((await scopesOf(each)) ?? 'Scopes[0]', /\[0\]/, each);
    }
    const pause = await pauseIn(client, () =>
      tenant.eval(`const target = new EventTarget();
        target.addEventListener('a', function listener() { debugger });
        target.dispatchEvent(new Event('a'))`),
    );
    assert.deepEqual(
      pause.callFrames.map(({ functionName }) => functionName),
      ['listener', ''],
    );
    await Debugger.resume();
    assert.deepEqual([...new Set(client.scripts.values())], ['<eval>', '']);
    for (let id = 1; id < Math.min(...client.scripts.keys()); id++) {
      await assert.rejects(Debugger.getScriptSource({ scriptId: String(id) }));
    }
    const { result } = await Runtime.evaluate({ expression: 'Function.prototype' });
    await assert.rejects(
      Runtime.queryObjects({ prototypeObjectId: result.objectId }),
      /not support/,
    );
    await HeapProfiler.takeHeapSnapshot();
    const { heapSnapshotObjectId: objectId } = await HeapProfiler.getHeapObjectId(result);
    await assert.rejects(HeapProfiler.getObjectByHeapObjectId({ objectId }), /not available/);
  });

  it('serves two clients at once', async (context) => {
    const tenant = create();
    const first = await attach(context, tenant);
    const second = await connect(context, first.inspector.url);
    const [{ result }] = await Promise.all([
      pauseIn(first, () => tenant.eval('debugger; 1')),
      second.Debugger.paused(),
    ]);
    await first.close();
    assert.equal(await second.evaluate('2'), 2);
    await second.Debugger.resume();
    assert.equal(await result, 1);
  });
});

it("serves isolated-vm's sessions and its profiler", async (context) => {
  const plain = new Isolate();
  const isolate = new Isolate({ inspector: true });
  context.after(() => [plain, isolate].forEach((each) => each.dispose()));
  assert.throws(() => plain.createInspectorSession(), /not enabled/);
  const session = isolate.createInspectorSession();
  const events = new EventEmitter();
  session.onResponse = (id, text) => events.emit(String(id), JSON.parse(text));
  session.onNotification = (text) => events.emit(JSON.parse(text).method, JSON.parse(text).params);
  const ask = async (id, method, params) => {
    session.dispatchProtocolMessage(JSON.stringify({ id, method, params }));
    return (await once(events, String(id)))[0].result;
  };
  const created = [];
  events.on('Runtime.executionContextCreated', ({ context }) => created.push(context.id));
  await Promise.all([ask(1, 'Runtime.enable'), ask(2, 'Debugger.enable')]);
  const [seen, unseen] = [
    await isolate.createContext({ inspector: true }),
    await isolate.createContext(),
  ];
  assert.equal(await unseen.eval('debugger; 1'), 1);
  const logged = once(events, 'Runtime.consoleAPICalled');
  const result = seen.eval('var n = 1; console.log("a"); debugger; n', { timeout: PATIENT });
  await once(events, 'Debugger.paused');
  assert.throws(() => seen.evalSync('1'), { code: 'ERR_DONKY_BUSY' });
  assert.equal((await ask(3, 'Runtime.evaluate', { expression: '++n' })).result.value, 2);
  session.dispose();
  assert.deepEqual([await result, (await logged)[0].args[0].value, created], [2, 'a', [1]]);
  assert.throws(() => session.dispatchProtocolMessage('{}'), /Session is dead/);

  plain.startCpuProfiler('a');
  const hot = 'function hot() { for (const end = Date.now() + 150; Date.now() < end; ); } hot()';
  plain.createContextSync().evalSync(hot, { filename: 'hot.js' });
  const [{ profile }] = await plain.stopCpuProfiler('a');
  assert.ok(profile.nodes.some(({ callFrame }) => callFrame.functionName === 'hot'));
  assert.deepEqual(await plain.stopCpuProfiler('a'), []);
});
