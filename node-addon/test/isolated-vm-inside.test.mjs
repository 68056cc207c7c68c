// What a guest does with the library and with handles stays within its own limits.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { afterEach, beforeEach, it } from 'node:test';
import ivm, { SharedBuffer } from '../../dist/index.js';
import { MB, PATIENT, ROOT, deferred, onEachBackend } from './support.mjs';

const TIMED_OUT = { message: 'Script execution timed out.' };
const copy = { result: { copy: true } };

onEachBackend(({ isolation }) => {
  const made = [];
  const create = (options) => {
    const isolate = new ivm.Isolate(options);
    const context = isolate.createContextSync();
    made.push(isolate);
    context.global.setSync('ivm', ivm);
    return [context, isolate];
  };
  beforeEach(() => (process.env.DONKY_ISOLATION = isolation));
  afterEach(() => made.splice(0).forEach((each) => each.isDisposed || each.dispose()));

  it('charges the isolates that a guest makes to its memory limit, and the guest lives', () => {
    const code = `const all = [];
      try {
        while (all.length < 4) {
          const context = new ivm.Isolate({ memoryLimit: 1024 }).createContextSync();
          context.evalSync('globalThis.kept = new Uint8Array(20 << 20).fill(1); 0');
          all.push(context);
        }
      } catch (error) { return [all.length, error.message] }
      return [all.length]`;
    const run = (memoryLimit) => create({ memoryLimit })[0].evalClosureSync(code, [], copy);
    const [count, message] = run(64);
    assert.ok(count >= 1 && count <= 3, String(count));
    assert.match(message, /memory limit/);
    assert.deepEqual(run(256), [4]);
  });

  it('gives a child no higher a limit than its maker has, and charges grandchildren', () => {
    const [context] = create({ memoryLimit: 32 });
    const large =
      'new ivm.Isolate({ memoryLimit: 1024 }).createContextSync().evalSync("new ArrayBuffer(1e8)")';
    assert.throws(() => context.evalSync(large), /allocation failed/);
    const chain = `(function descend(ivm) {
      const context = new ivm.Isolate().createContextSync();
      context.evalSync('globalThis.kept = new Uint8Array(8 << 20).fill(1); 0');
      context.evalClosureSync('(' + descend + ')($0)', [ivm]);
    })(ivm)`;
    assert.throws(() => context.evalSync(chain), /memory limit/);
  });

  it('bounds their number, frees the place of one that is disposed, and ends them with their maker', () => {
    const [context, isolate] = create({ memoryLimit: 1024 });
    const fill = `globalThis.all = [];
      try { for (;;) all.push(new ivm.Isolate({ memoryLimit: 8 })) } catch (error) { return [all.length, error.code] }`;
    assert.deepEqual(context.evalClosureSync(fill, [], copy), [32, 'ERR_DONKY_LIMIT']);
    const child = context.evalSync('all[0].dispose(); new ivm.Isolate()');
    const inner = child.createContextSync();
    const grandchild = inner.evalClosureSync('$1(); return new $0.Isolate()', [
      ivm,
      context.evalSync('() => all[1].dispose()'),
    ]);
    isolate.dispose();
    assert.deepEqual([child.isDisposed, grandchild.isDisposed], [true, true]);
  });

  it("counts a child's time as its maker's", async () => {
    const [context, isolate] = create();
    const child = context.evalSync('globalThis.child = new ivm.Isolate()');
    context.evalSync('globalThis.inner = child.createContextSync(); 0');
    assert.throws(
      () => context.evalSync('inner.evalSync("for (;;);")', { timeout: 50 }),
      TIMED_OUT,
    );
    const later = context.eval('inner.eval("for (;;);")', { timeout: 500, promise: true });
    await assert.rejects(later, TIMED_OUT);
    const { cpuTime } = child;
    assert.ok(cpuTime > 0n && isolate.cpuTime > cpuTime);
    const total = isolate.cpuTime;
    child.dispose();
    assert.ok(isolate.cpuTime >= total);
  });

  it("counts the guest's time when the host calls it back, and after a wait", async () => {
    const [context] = create();
    const back = () => context.evalSync('for (;;);');
    assert.throws(() => context.evalClosureSync('$0()', [back], { timeout: 50 }), TIMED_OUT);
    await assert.rejects(context.evalClosure('$0()', [back], { timeout: 50 }), TIMED_OUT);
    await assert.rejects(
      context.evalClosure('for (;;) $0()', [() => {}], { timeout: 20 }),
      TIMED_OUT,
    );
    const wait = new ivm.Reference(async () => {});
    const loop = context.evalClosure('for (;;) $0.applySyncPromise()', [wait], { timeout: 20 });
    await assert.rejects(loop, TIMED_OUT);
  });

  it("keeps a guest's timeout when it calls an isolate that waits for the host, or that spins", async () => {
    const [[first], [second, other]] = [create(), create()];
    const quick = second.evalSync('() => 1');
    first.global.setSync('quick', second.evalSync('() => 1', { reference: true }));
    const back = () => first.evalSync('quick.applySync(); for (;;);', { timeout: 50 });
    assert.throws(() => second.evalClosureSync('$0()', [back], { timeout: PATIENT }), TIMED_OUT);
    assert.equal(quick(), 1);

    const started = deferred();
    const spinning = second.evalClosure('$0(); for (;;);', [started.resolve]);
    await started.promise;
    assert.throws(() => first.evalSync('quick.applySync()', { timeout: 50 }), TIMED_OUT);
    other.dispose();
    await assert.rejects(spinning, /disposed/);
  });

  it('lets the collector end a forgotten isolate that holds itself, with its children', () => {
    const program = `const ivm = require(${JSON.stringify(ROOT)});
      const { handleOf } = require(${JSON.stringify(`${ROOT}/dist/protocol/isolated-vm/transferable.js`)});
      const guests = (() => {
        const isolate = new ivm.Isolate(), context = isolate.createContextSync();
        const child = context.evalClosureSync('globalThis.all = [$1, $2]; return new $0.Isolate()', [ivm, isolate, context]);
        return [isolate, child].map((each) => new WeakRef(handleOf(each).target.home));
      })();
      const timer = setInterval(() => (gc(), guests.some((guest) => guest.deref()) || clearInterval(timer)), 10);`;
    execFileSync(process.execPath, ['--expose-gc', '-e', program], { timeout: PATIENT });
  });

  it("never makes the host's thread wait for a guest in an asynchronous call", async () => {
    const [context, isolate] = create();
    const refused = /In an asynchronous call/;
    await assert.rejects(context.eval('new ivm.Isolate().createContextSync()'), refused);
    await assert.rejects(
      context.eval('ivm.Isolate.createSnapshot([{ code: "for (;;);" }])'),
      refused,
    );
    const stop = new ivm.Callback(() => setImmediate(() => isolate.dispose()), { ignored: true });
    const spin = `$1(); $0.evalSync('for (;;);', { timeout: 2 ** 31 - 1 })`;
    await assert.rejects(context.evalClosure(spin, [context, stop]), /disposed/);
  });

  it('lets a guest use snapshots, and never a code cache', () => {
    const [context, isolate] = create();
    const snapshot = 'ivm.Isolate.createSnapshot([{ code: "var a = 7" }])';
    assert.equal(
      context.evalSync(
        `new ivm.Isolate({ snapshot: ${snapshot} }).createContextSync().evalSync('a')`,
      ),
      7,
    );
    const { cachedData } = isolate.compileScriptSync('8', { produceCachedData: true });
    assert.equal(create()[1].compileScriptSync('8', { cachedData }).cachedDataRejected, false);
    for (const where of [isolate, create()[1]]) {
      const code = 'return $0.compileScriptSync("8", { cachedData: $1 }).cachedDataRejected';
      assert.equal(context.evalClosureSync(code, [where, cachedData]), true);
    }
  });

  it("frees a child's contexts as the guest releases them", () => {
    const loop = `const child = new ivm.Isolate({ memoryLimit: 16 });
      for (let i = 0; i < 20; i++) {
        const context = child.createContextSync();
        context.evalSync('globalThis.ballast = new Array(1e6).fill(1); 0');
        context.release();
      }
      child`;
    assert.equal(create()[0].evalSync(loop).referenceCount, 0);
  });

  it('shares a SharedBuffer between the host and isolates', () => {
    const [[first], [second]] = [create(), create()];
    const shared = new SharedBuffer(8);
    first.global.setSync('memory', shared, { copy: true });
    first.evalClosureSync(`$0.setSync('view', new Int32Array(memory, 4), { copy: true })`, [
      second.global,
    ]);
    assert.equal(
      second.evalSync('Atomics.add(view, 0, 5), view.buffer instanceof SharedArrayBuffer'),
      true,
    );
    shared.bytes[4]++;
    assert.equal(first.evalSync('new Int32Array(memory)[1]'), 6);
    assert.equal(first.evalSync('memory', { copy: true }), shared);
    second.evalSync('view', { copy: true })[0] = 9;
    assert.equal(shared.bytes[4], 9);
  });

  it('refuses to copy a SharedArrayBuffer that it cannot share', async () => {
    const [context] = create();
    const refused = { name: 'TypeError', message: /SharedArrayBuffer.*SharedBuffer/ };
    const buffer = new SharedArrayBuffer(8);
    for (const value of [buffer, new Uint8Array(buffer, 4), { buffer }]) {
      assert.throws(() => context.global.setSync('a', value, { copy: true }), refused);
      assert.throws(() => context.evalClosureSync('$0()', [() => value]), refused);
      const options = '{ result: { copy: true, promise: true } }';
      const source = new ivm.Reference(async () => value);
      const later = context.evalClosure(`return $0.apply(null, [], ${options})`, [source], {
        result: { promise: true },
      });
      await assert.rejects(later, refused);
    }
    assert.throws(
      () => context.evalSync('new Uint8Array(new SharedArrayBuffer(1))', { copy: true }),
      refused,
    );
  });

  it("gives a guest none of the bytes around a view, and never Node's pool", () => {
    const [context] = create();
    const sizeOf = (copied) =>
      context.evalClosureSync('return $0.buffer.byteLength', [copied.copyInto()]);
    for (const buffer of [new ArrayBuffer(8), new ArrayBuffer(8, { maxByteLength: 9 })]) {
      assert.equal(sizeOf(new ivm.ExternalCopy(new Uint8Array(buffer, 2, 3))), 3);
    }
    assert.throws(
      () => new ivm.ExternalCopy(Buffer.from('pooled'), { transferOut: true }),
      /invalid/,
    );
  });

  it('moves a buffer that takes most of the memory limit, and survives one that does not fit', async () => {
    const [context] = create({ memoryLimit: 32 });
    const moved = (size) => {
      const bytes = new Uint8Array(size).fill(1);
      bytes[size - 1] = 2;
      return new ivm.ExternalCopy(bytes, { transferOut: true }).copyInto({ transferIn: true });
    };
    const size = 18 * MB + 3;
    const back = `$0[0] += $0 instanceof Uint8Array && $0.buffer instanceof ArrayBuffer;
      return new ivm.ExternalCopy($0, { transferOut: true }).copyInto({ transferIn: true })`;
    for (const bytes of [
      context.evalClosureSync(back, [moved(size)]),
      await context.evalClosure(back, [moved(size)]),
    ]) {
      assert.deepEqual([bytes.length, bytes[0], bytes.indexOf(0), bytes.at(-1)], [size, 2, -1, 2]);
    }
    const tooLarge = { name: 'RangeError', message: 'Array buffer allocation failed' };
    for (const mb of [38, 50])
      assert.throws(() => context.global.setSync('a', moved(mb * MB)), tooLarge);
    const later = (bytes) => {
      const code =
        'return $0.apply(null, [], { result: { promise: true } }).then((all) => all.length)';
      const source = new ivm.Reference(async () => moved(bytes));
      return context.evalClosure(code, [source], { result: { promise: true } });
    };
    await assert.rejects(later(38 * MB), tooLarge);
    assert.equal(await later(21 * MB), 21 * MB);
    const [other] = create();
    const pass = '$0.setSync("a", new Uint8Array(5 << 20).fill(3).subarray(1), { copy: true })';
    context.evalClosureSync(pass, [other.global]);
    assert.equal(other.evalSync('a.byteOffset + a.at(-1)'), 4);
  });

  it("counts a guest's buffers as its external size, and bounds its resizable ones", () => {
    const [context, isolate] = create();
    const size = () => isolate.getHeapStatisticsSync().externally_allocated_size;
    assert.equal(size(), 0);
    context.evalSync('var kept = [new Uint8Array(1024), new SharedArrayBuffer(2048)]');
    assert.equal(size(), 3072);
    const many = 'Array.from({ length: 300 }, () => new ArrayBuffer(0, { maxByteLength: 1 }))';
    assert.throws(() => context.evalSync(many, { copy: true }), /256 resizable/);
  });
});
