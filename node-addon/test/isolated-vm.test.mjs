// Where the layer must do more than isolated-vm. isolated-vm-peers.test.mjs has the rest.
import assert from 'node:assert/strict';
import { afterEach, beforeEach, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Peer } from '../../dist/protocol/isolated-vm/peer.js';
import ivm from '../../dist/isolated-vm/index.js';
import { EMULATED, deferred, onEachBackend } from './support.mjs';

const UNSUPPORTED = { code: 'ERR_DONKY_UNSUPPORTED' };
const OUT_OF_MEMORY = { name: 'Error', message: /memory limit/, code: 'ERR_DONKY_MEMORY_LIMIT' };

it('takes only numbers that it has given out, and each part of a message once', () => {
  const [mine, other] = [new Peer(), new Peer()];
  const target = { type: 'object', retain() {} };
  mine.idOf = () => undefined;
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
  mine.forget([id]);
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
    assert.throws(() => new ivm.Isolate({ inspector: true }), UNSUPPORTED);
    assert.throws(() => new ivm.Isolate({ snapshot: new ivm.ExternalCopy(1) }), UNSUPPORTED);
    assert.throws(() => ivm.Isolate.createSnapshot([]), UNSUPPORTED);
    assert.throws(() => new ivm.NativeModule('x.node'), UNSUPPORTED);
    assert.throws(() => isolate.createInspectorSession(), UNSUPPORTED);
    await assert.rejects(isolate.createContext({ inspector: true }), UNSUPPORTED);
    for (const handle of [isolate, context, isolate.compileScriptSync('1')]) {
      assert.throws(() => context.global.setSync('x', handle), UNSUPPORTED);
      assert.throws(() => context.global.setSync('x', { handle }, { copy: true }), UNSUPPORTED);
    }
    const inside = 'try { new $0.Isolate() } catch (error) { return error.code }';
    assert.equal(context.evalClosureSync(inside, [ivm]), UNSUPPORTED.code);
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
    const ignored = new ivm.Callback(() => {}, { ignored: true });
    for (const [code, argument] of [
      ['for (;;) $0("x".repeat(1e5))', ignored],
      ['for (const all = []; ; ) all.push($0())', () => new ivm.Reference({})],
    ]) {
      const [context] = create({ memoryLimit: 8 });
      assert.throws(() => context.evalClosureSync(code, [argument]), OUT_OF_MEMORY);
    }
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

  it('takes synchronous calls, and times out, while a guest waits for a promise', async () => {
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

    const never = new ivm.Reference(() => new Promise(() => {}));
    const late = context.evalClosure('$0.applySyncPromise()', [never], { timeout: 50 });
    await assert.rejects(late, { message: 'Script execution timed out.' });
    assert.equal(await context.eval('x'), 2);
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
