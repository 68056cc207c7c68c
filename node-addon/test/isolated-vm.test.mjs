// Where the layer must do more than isolated-vm. isolated-vm-peers.test.mjs has the rest.
import assert from 'node:assert/strict';
import { afterEach, beforeEach, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Guest } from '../../dist/isolated-vm/guest.js';
import ivm from '../../dist/isolated-vm/index.js';
import { Decoder } from '../../dist/values/decode.js';
import { Encoder } from '../../dist/values/encode.js';
import { EMULATED, MB, deferred, onEachBackend } from './support.mjs';

const UNSUPPORTED = { code: 'ERR_DONKY_UNSUPPORTED' };
const OUT_OF_MEMORY = { name: 'Error', message: /memory limit/, code: 'ERR_DONKY_MEMORY_LIMIT' };

it('takes only numbers that it has given out, and each part of a message once', (context) => {
  const [mine, other] = [0, 1].map(() => new Guest(16 * MB, {}));
  context.after(() => [mine, other].forEach((guest) => guest.link.dispose()));
  const target = { type: 'object', retain() {} };
  const [, id] = mine.toWire({ kind: 'reference', target });
  assert.equal(mine.fromWire(['dereference', -id, 'object']).target, target);
  const twice = ['copy', new Uint8Array(4)];
  const cyclic = ['copy', new Uint8Array(4)];
  cyclic.push(cyclic);
  for (const [peer, wire] of [
    [other, ['dereference', -id, 'object']],
    [mine, ['dereference', -id - 1, 'object']],
    [mine, ['reference', '__proto__', 'object']],
    [mine, ['copy', 'text']],
    [mine, ['copy', new Uint8Array(4), twice, twice]],
    [mine, cyclic],
    [mine, { kind: 'library' }],
  ]) {
    assert.throws(() => peer.fromWire(wire), /not valid/);
  }
  mine.completionOf([[id], [true, 1]]);
  assert.throws(() => mine.targetAt(id), /not valid/);
});

onEachBackend(({ isolation }) => {
  const made = [];
  const create = (options) => {
    const isolate = new ivm.Isolate(options);
    made.push(isolate);
    return [isolate.createContextSync(), isolate];
  };
  beforeEach(() => (process.env.DONKY_ISOLATION = isolation));
  afterEach(() => made.splice(0).forEach((each) => each.isDisposed || each.dispose()));

  it('says what it does not support', async () => {
    const [context, isolate] = create();
    assert.throws(() => new ivm.NativeModule('x.node'), UNSUPPORTED);
    for (const code of [
      'new $0.NativeModule("x")',
      'new $0.Isolate({ inspector: true })',
      '$1.startCpuProfiler("a")',
    ]) {
      const inside = `try { ${code} } catch (error) { return error.code }`;
      assert.equal(context.evalClosureSync(inside, [ivm, isolate]), UNSUPPORTED.code);
    }
  });

  it('gives a guest no way from a handle to more of the host', () => {
    const [context] = create();
    const data = { list: [] };
    const run = (code) => context.evalClosureSync(code, [new ivm.Reference(data), () => 1]);
    assert.equal(run('return $0.getSync("list").typeof'), 'object');
    assert.equal(run('return $0.getSync("list").getSync("constructor")'), undefined);
    assert.equal(run('return $0.getSync.constructor("return globalThis")() === globalThis'), true);
    assert.equal(run('try { $0.deref() } catch (e) { return e instanceof TypeError }'), true);
    assert.equal(run('return Reflect.ownKeys($0).length'), 0);
    for (const forgery of ['Object.create($0)', 'new Proxy($0, {})', '{ ...$0 }']) {
      assert.throws(() => run(`return $0.getSync.call(${forgery}, 'list')`), TypeError);
      assert.throws(() => run(`$0.setSync('x', ${forgery})`), /non-transferable/);
    }
    const fail = () => assert.fail('secret');
    const stack = context.evalClosureSync('try { $0() } catch (e) { return e.stack }', [fail]);
    assert.doesNotMatch(stack, /isolated-vm\.test/);
  });

  it('works after a script has broken its own built-ins', () => {
    const [context] = create();
    context.evalSync(`Array.prototype.map = Array.prototype[Symbol.iterator] = Map.prototype.get = 0;
      Promise = Reflect = Object = Error = undefined`);
    const result = context.evalClosureSync('return $0([1])', [(x) => [x]], {
      result: { copy: true },
    });
    assert.deepEqual(result, [[1]]);
  });

  it('ends only the isolate for what aborts or hangs isolated-vm, and never with a RangeError', () => {
    const [bystander] = create();
    for (const script of ['Array.from({ length: 2 ** 30 })', 'new Array(3e7).fill(1.5).join()']) {
      const [context, isolate] = create({ memoryLimit: 16, onCatastrophicError: assert.fail });
      assert.throws(() => context.evalSync(script), OUT_OF_MEMORY);
      assert.equal(isolate.isDisposed, true);
      assert.throws(() => context.evalSync('1'), { message: 'Isolate is disposed' });
    }
    const deep = 'let v = []; for (let i = 0; i < 1100; i++) v = [v]; v';
    assert.throws(() => bystander.evalSync(deep, { copy: true }), { code: 'ERR_DONKY_LIMIT' });
    assert.equal(bystander.evalSync('1 + 1'), 2);
  });

  it('bounds what a guest makes the host hold', () => {
    const never = new Promise(() => {});
    const ignored = new ivm.Callback(() => {}, { ignored: true });
    const slow = new ivm.Reference(() => never);
    const echo = new ivm.Reference((value) => [value]);
    const store = () => new ivm.Reference({ never });
    const copy = 'arguments: { copy: true }';
    // As a message `rows` takes a few KiB, and decoded some hundreds.
    const prelude = `const text = 'x'.repeat(1e5), rows = Array.from({ length: 2000 }, () => ({})), all = [];`;
    for (const [code, argument, count = 1000] of [
      ['$0(text)', ignored],
      ['all.push($0())', () => new ivm.Reference({}), 1e5],
      [`$0.applySync(null, [rows], { ${copy} })`, slow],
      [`$0.applySync(null, [rows], { ${copy}, result: { promise: true } })`, slow],
      [`all.push($0.applySync(null, [rows], { ${copy} }))`, echo],
      ['$0.setSync(i, text)', store()],
      ['$0.setSync(i, {}, { copy: true }); $0.getSync(i).setSync(0, text)', store()],
      ['$0.setSync(0, rows, { copy: true }); all.push($0.getSync(0))', store()],
      ['$0.getSync("never", { promise: true })', store(), 1e5],
    ]) {
      const [context] = create({ memoryLimit: 8 });
      const loop = `${prelude} for (let i = 0; i < ${count}; i++) { ${code} }`;
      assert.throws(() => context.evalClosureSync(loop, [argument]), OUT_OF_MEMORY, code);
    }
  });

  it('counts the results of promises that a guest has given to a slow function', async () => {
    const [context] = create({ memoryLimit: 8 });
    const slow = new ivm.Reference(() => new Promise(() => {}));
    const code = `const rows = Array.from({ length: 2000 }, () => ({}));
      $0.applySync(null, [Promise.resolve(rows)], { arguments: { promise: true, copy: true } })`;
    await assert.rejects(async () => {
      for (let i = 0; i < 200; i++) await context.evalClosure(code, [slow]);
    }, /memory limit|is disposed/);
  });

  it('stops counting what the host has let go', async () => {
    const data = {};
    const run = (code, fn) => {
      const [context] = create({ memoryLimit: 8 });
      const loop = `const text = 'x'.repeat(1e5);
        return (async () => { for (let i = 0; i < 300; i++) { ${code} } })()`;
      const args = [new ivm.Reference(data), new ivm.Reference(fn)];
      return context.evalClosure(loop, args, { result: { promise: true } });
    };
    await run('$0.setSync("same", text)');
    await run('$0.setSync(i, text); $0.deleteSync(i)');
    await run('$0.setSync("a", {}, { copy: true }); $0.getSync("a").setSync("b", text)');
    await run('$0.setSync(i, text); $1.applySync(null, [i])', (i) => delete data[i]);
    await run('await $1.apply(null, [text], { result: { promise: true } })', async () => 1);
    await run('$1.applySync(null, [text])', (text) => ({ text }));
  });

  it("runs a guest's tasks in order and before its result, and lets the event loop in", async () => {
    const [context] = create();
    const seen = [];
    let turns = 0;
    const busy = (i) => {
      seen.push([i, turns]);
      setImmediate(() => turns++);
      for (const end = performance.now() + 6; performance.now() < end;);
    };
    const task = new ivm.Callback(busy, { ignored: true });
    context.evalClosureSync('for (let i = 0; i < 3; i++) $0(i)', [task]);
    await context.evalClosure('$0(3)', [task]);
    assert.deepEqual(
      seen,
      [0, 1, 2, 3].map((i) => [i, i]),
    );
  });

  it('copies a large value in steps, each way', async (context) => {
    const [inner] = create({ memoryLimit: 512 });
    // Each step is then as short as it can be, on a machine of any speed.
    const steps = [Decoder, Encoder].map(({ prototype }) => {
      const { step } = prototype;
      return context.mock.method(prototype, 'step', function () {
        return step.call(this, 0);
      });
    });
    const code = 'return $0(Array.from({ length: 1e5 }, (_, i) => ({ i })))';
    const rows = await inner.evalClosure(code, [(all) => all], { result: { copy: true } });
    assert.deepEqual([rows.length, rows.at(-1)], [1e5, { i: 99_999 }]);
    for (const { mock } of steps) assert.ok(mock.calls.some(({ result }) => !result));
  });

  it('frees a module that has been released', () => {
    const [context, isolate] = create({ memoryLimit: 16 });
    for (let i = 0; i < (EMULATED ? 10 : 100); i++) {
      const module = isolate.compileModuleSync(`export const all = new Array(250_000).fill(${i})`);
      module.instantiateSync(context, assert.fail);
      module.evaluateSync();
      module.release();
    }
    assert.equal(isolate.referenceCount, 1);
  });

  it('frees what has been released or dropped, without the event loop', () => {
    const [context, isolate] = create({ memoryLimit: 16 });
    for (let i = 0; i < (EMULATED ? 10 : 100); i++) {
      const fresh = isolate.createContextSync();
      fresh.global.setSync('global', fresh.global.derefInto());
      fresh.evalSync('globalThis.ballast = new Array(1e6).fill(1); 0');
      fresh.release();
    }
    assert.equal(isolate.referenceCount, 1);
    const count = EMULATED ? 5000 : 50_000;
    const loop = `let n = 0; for (let i = 0; i < ${count}; i++) n += $0()(); return n`;
    assert.equal(context.evalClosureSync(loop, [() => () => 1]), count);
  });

  it('does not let a guest leave a rejection unhandled in the host', async () => {
    const [context] = create();
    const rejecting = new ivm.Reference(() => Promise.reject(new Error('of the host')));
    await context.evalClosure(
      `$0.applyIgnored(); $0.applySync();
      $1.applySync(null, [Promise.reject(1)], { arguments: { promise: true } })`,
      [rejecting, new ivm.Reference(() => {})],
    );
    await sleep(20);
    assert.equal(await context.eval('1'), 1);
  });

  it('takes synchronous calls while a guest waits for a promise', async () => {
    const [context] = create();
    const [asked, answer] = [deferred(), deferred()];
    const ask = new ivm.Reference(() => (asked.resolve(), answer.promise));
    const waiting = context.evalClosure('globalThis.x = 1; return $0.applySyncPromise() + x', [
      ask,
    ]);
    await asked.promise;
    context.evalSync('x = 2');
    answer.resolve(40);
    assert.equal(await waiting, 42);
  });

  it('carries values and calls from one isolate to another', async () => {
    const [[first], [second]] = [create(), create()];
    const reference = first.evalSync('(list) => list.concat(2)', { reference: true });
    const options = '{ arguments: { copy: true }, result: { copy: true, promise: true } }';
    const result = { copy: true, promise: true };
    const code = `return $0.apply(null, [[1]], ${options})`;
    assert.deepEqual(await second.evalClosure(code, [reference], { result }), [1, 2]);

    const spin = first.evalSync('() => { for (;;); }', { reference: true });
    assert.throws(
      () => second.evalClosureSync('$0.applySync()', [spin], { timeout: 50 }),
      /timed out/,
    );
  });
});
