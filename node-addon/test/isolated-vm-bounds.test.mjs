// Roundabout ways in which a guest could change the host's objects, or make it hold more than it counts.
import assert from 'node:assert/strict';
import { afterEach, beforeEach, it } from 'node:test';
import ivm, { SharedBuffer } from '../../dist/index.js';
import { onOneBackend } from './support.mjs';

const FULL = /memory limit/;

onOneBackend(({ isolation }) => {
  const made = [];
  const create = (memoryLimit) => {
    made.push(new ivm.Isolate({ memoryLimit }));
    const context = made.at(-1).createContextSync();
    context.global.setSync('ivm', ivm);
    return context;
  };
  beforeEach(() => (process.env.DONKY_ISOLATION = isolation));
  afterEach(() => made.splice(0).forEach((each) => each.isDisposed || each.dispose()));

  /** Stores the guest's `value` in an object of the host's, and sets a property of what the host made of it. */
  const overwrite = (context, value, key) =>
    context.evalClosureSync(
      `$0.setSync('a', ${value}, { copy: true });
      $0.getSync('a', { reference: true }).setSync($1, 1)`,
      [new ivm.Reference({}), key],
    );

  it("cannot change the host's library, or its SharedBuffer object", () => {
    const [context, shared] = [create(), new SharedBuffer(8)];
    context.global.setSync('memory', shared, { copy: true });
    overwrite(context, '{}', 'control');
    assert.throws(() => overwrite(context, 'memory', 'dispose'), /can only be copied/);
    assert.throws(() => overwrite(context, 'ivm', 'extra'), /Set failed/);
    assert.throws(() => overwrite(context, 'ivm', 'Script'), /Set failed/);
    assert.deepEqual([typeof shared.dispose, typeof ivm.Script], ['function', 'function']);
  });

  it('counts a child before it calls the next', () => {
    let reached = 0;
    const run = (limit) => {
      const context = create(limit);
      context.global.setSync('last', () => void reached++);
      context.evalSync(`
        const children = Array.from({ length: 4 }, () => new ivm.Isolate().createContextSync());
        const grow = 'globalThis.kept = new Uint8Array(20 << 20).fill(1);';
        const link = (next, child) => child.evalClosureSync('return () => {' + grow + '$0() }', [next]);
        children.reduce(link, last)()`);
    };
    assert.throws(() => run(56), FULL);
    assert.equal(reached, 0);
    run(256);
    assert.equal(reached, 1);
  });

  it('counts a child whose operation timed out', () => {
    const context = create(56);
    const survivors = (timeout) =>
      context.evalClosureSync(`
        const isolates = Array.from({ length: 4 }, () => new ivm.Isolate());
        const children = isolates.map((each) => each.createContextSync());
        for (const child of children) {
          try {
            child.evalSync('globalThis.kept = new Uint8Array(20 << 20).fill(1); for (;;);', { timeout: ${timeout} });
          } catch {}
        }
        const alive = isolates.filter((each) => !each.isDisposed);
        for (const each of alive) each.dispose();
        return alive.length`);
    // On a slow machine they need longer to grow.
    assert.ok([100, 500, 2500].some((timeout) => survivors(timeout) < 4));
  });

  const LARGE = `'x'.repeat(2 ** 20)`;

  it('counts what promises settle with while the host runs no promise job', () => {
    const pass = (count) =>
      create(16).evalClosureSync(
        `(async () => {
          for (let i = 0; i < ${count}; i++) {
            $0.applySync(null, [Promise.resolve(${LARGE})], { arguments: { promise: true } });
            await 0;
          }
        })()`,
        [new ivm.Reference(() => {})],
      );
    const fetch = (count) =>
      create(32).evalClosureSync(`const child = new ivm.Isolate().createContextSync();
        for (let i = 0; i < ${count}; i++) child.evalSync("Promise.resolve(${LARGE})", { promise: true })`);
    for (const attack of [pass, fetch]) {
      attack(4);
      assert.throws(() => attack(60), FULL);
    }
  });

  it("does not count the results that a program's own loop leaves waiting", async () => {
    const context = create(16);
    const all = Array.from({ length: 30 }, () =>
      context.evalSync(`Promise.resolve(${LARGE})`, { promise: true }),
    );
    assert.equal((await Promise.all(all)).length, 30);
  });

  it('counts a promise that is the argument of an operation in the queue', async () => {
    const queue = (count) =>
      create(16).evalClosure(
        `const own = new ivm.Reference(() => {});
        (async () => {
          for (let i = 0; i < ${count}; i++) {
            const options = { arguments: { promise: true }, timeout: 1e6 };
            own.applyIgnored(null, [Promise.resolve(${LARGE})], options);
            await 0;
            $0.applySyncPromise();
          }
          $1();
        })()`,
        [new ivm.Reference(async () => {}), () => ended.push(count)],
      );
    const ended = [];
    await queue(4);
    await assert.rejects(queue(60), FULL);
    assert.deepEqual(ended, [4]);
  });

  it("never builds the objects that a guest's snapshot describes", (test) => {
    const context = create();
    const head = new TextDecoder().decode(ivm.Isolate.createSnapshot([]).copy()).split('\n')[0];
    const parse = test.mock.method(JSON, 'parse');
    const start = (line) =>
      context.evalClosureSync(
        `const { buffer } = Uint8Array.from($0, (letter) => letter.charCodeAt());
        new ivm.Isolate({ snapshot: new ivm.ExternalCopy(buffer) })`,
        [`${head}\n${line}\nend`],
      );
    for (const line of ['[{},{}]', ' [[]]', '{}', '0\n'.repeat(1e5) + '0']) {
      assert.throws(() => start(line), /is damaged/);
    }
    assert.equal(parse.mock.callCount(), 0);
    start('null');
    assert.equal(parse.mock.callCount(), 1);
    const many = Array.from({ length: 16_000 }, () => ({ code: '' }));
    new ivm.Isolate({
      snapshot: new ivm.ExternalCopy(ivm.Isolate.createSnapshot(many).copy()),
    }).dispose();
    assert.throws(() => ivm.Isolate.createSnapshot([...many, many[0]]), /16000 scripts/);
  });

  it('rejects a promise whose result is over a limit', async () => {
    const code = 'Array.from({ length: 300 }, () => new ArrayBuffer(0, { maxByteLength: 1 }))';
    const result = create().eval(`Promise.resolve(${code})`, { promise: true, copy: true });
    await assert.rejects(result, /256 resizable/);
  });
});
