// Copying values.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import {
  EMULATED,
  MB,
  NOT_ON_MODEL,
  ROOT,
  assertFails,
  onOneBackend,
  runNode,
  sized,
} from './support.mjs';
import { LARGE, anything, fingerprint } from './values-support.mjs';

onOneBackend(({ create }) => {
  const echoing = (options) => {
    const tenant = create(options);
    tenant.evalSync('const echo = (value) => value');
    return (value) => tenant.callSync('echo', [value]);
  };

  it('copies there and back as structuredClone does', () => {
    const echo = echoing();
    fc.assert(
      fc.property(anything, (value) => {
        assert.deepEqual(fingerprint(echo(value)), fingerprint(structuredClone(value)));
      }),
      { seed: 1, numRuns: sized(EMULATED ? 200 : 1500, 50_000) },
    );
  });

  it('gives a script what structuredClone would, the first time and later', () => {
    const tenant = create();
    // It gives only arrays and primitives, so a fault on the way back cannot hide one on the way in.
    tenant.evalSync(String(fingerprint));
    fc.assert(
      fc.property(anything, (value) => {
        const expected = fingerprint(structuredClone(value));
        for (let i = 0; i < 2; i++) {
          assert.deepEqual(tenant.callSync('fingerprint', [value]), expected);
        }
      }),
      { seed: 2, numRuns: sized(EMULATED ? 100 : 500, 20_000) },
    );
  });

  it('copies large values of every kind there and back', NOT_ON_MODEL, () => {
    const echo = echoing({ memoryMb: 512 });
    for (const make of Object.values(LARGE)) assert.deepEqual(echo(make()), make());
  });

  it("copies a script's odd values as its own structuredClone does", () => {
    const tenant = create();
    tenant.evalSync(String(fingerprint));
    for (const source of [
      '({ get a() { delete this.b; return 1 }, b: 2, c: undefined })',
      '((a) => Object.defineProperty(a, 1, { get() { a.length = 2; return ++this.n }, enumerable: true }))(Object.assign([0, 0, 2], { n: 0 }))',
      'Object.defineProperties({ [Symbol()]: 1 }, { hidden: { value: 1 } })',
      'Object.assign(new (class { #secret = 1; own = 2 })(), { 7: 1, "-1": 2, 4294967295: 3 })',
      'Object.assign([, 1, , ], { 4294967294: 2, 4294967295: 3, "1.5": 4 })',
      '[new Array(70), new Array(3), new Array(1000).fill(0.5, 990), Object.freeze([1, "a"])]',
      '((b) => [new Int16Array(b, 2, 2), new DataView(b, 1, 3), b])(Uint8Array.of(1, 2, 3, 4, 5, 6).buffer)',
      '[new Uint8Array(new ArrayBuffer(4, { maxByteLength: 8 }), 1), new BigInt64Array(0)]',
      '[Object.prototype, Object.create(null), Object(0n), Object(-0), /\\/\\n/dgimsy, new Date(NaN)]',
    ]) {
      const expected = tenant.evalSync(`fingerprint(structuredClone(${source}))`);
      assert.deepEqual(fingerprint(tenant.evalSync(`(${source})`)), expected, source);
    }
  });

  it('copies an object rightly when others of its shape have come before', () => {
    const tenant = create();
    tenant.evalSync(`${fingerprint}
      var row = (b = 1) => ({ a: {}, b, c: 'c' });
      var rows = (change) => Array.from({ length: 9 }, (_, i) => {
        const each = row(i);
        return (i % 4 === 3 && change(each)) || each;
      });
      var inside = (each, action) => void Object.defineProperty(each.a, 'x', { get: action, enumerable: true })`);
    for (const change of [
      'void (each[0] = 1)',
      'void (each.d = 1)',
      'void delete each.c',
      'void delete each.a',
      'void (delete each.a, each.a = 1)',
      'row(0.5)',
      'row("text")',
      'Object.freeze(each)',
      'Object.setPrototypeOf(each, null)',
      'Object.defineProperty(each, "b", { enumerable: false })',
      'Object.defineProperty(each, "b", { get: () => 7 })',
      'Object.assign(new (class { #hidden = 1 })(), each)',
      'inside(each, () => delete each.b)',
      'inside(each, () => (each.b = "new"))',
      'inside(each, () => !!Object.defineProperty(each, "c", { get: () => 7 }))',
      'inside(each, () => Array.from({ length: 3e5 }, row).length)',
    ]) {
      const source = `rows((each) => ${change})`;
      const expected = tenant.evalSync(`fingerprint(structuredClone(${source}))`);
      assert.deepEqual(fingerprint(tenant.evalSync(source)), expected, change);
    }
    for (const length of [0, 1, 4, 5, 64, 65, 200]) {
      const text = JSON.stringify(Array(4).fill({ ...Array(length).fill(0.5) })).replace(
        /"(?=\d)/g,
        '"k',
      );
      assert.deepEqual(tenant.callSync('JSON.parse', [text]), JSON.parse(text));
    }
  });

  it('is not misled by what a script has done to the built-ins', () => {
    const tenant = create();
    tenant.evalSync(`var echo = (value) => value, touched = 0;
      const trap = { get() { touched++ }, set() { touched++ }, __proto__: null };
      for (const key of ['id', 'message']) Object.defineProperty(Object.prototype, key, trap);
      Object.keys = Map.prototype.set = Set.prototype.add = trap.get; 0`);
    const value = [
      { id: 1 },
      { id: 2 },
      { id: 3, 0: 1 },
      new Map([[1, new Set([new Error('a')])]]),
    ];
    assert.deepEqual(tenant.callSync('echo', [value]), value);
    assert.equal(tenant.evalSync('touched'), 0);
  });

  it("leaves out an error's field that fails part of the way, and keeps what it shared", () => {
    const error = create().evalSync(`const row = { id: 1 };
      Object.assign(new EvalError('a', { cause: [row, Symbol()] }), { bad: [{ id: 2 }, row, () => {}], rows: [{ id: 3 }, row, row] })`);
    assert.deepEqual([error.name, 'cause' in error], ['EvalError', false]);
    assert.deepEqual({ ...error }, { rows: [{ id: 3 }, { id: 1 }, { id: 1 }] });
    assert.equal(error.rows[1], error.rows[2]);
  });

  it('refuses a value that is too large without first copying all of it', () => {
    const tenant = create({ memoryMb: 512, globals: { take() {} } });
    tenant.evalSync('var terabyte = Array(2 ** 20).fill("x".repeat(2 ** 20)); 0');
    assertFails(() => tenant.evalSync('terabyte'), 'ERR_DONKY_LIMIT', { message: /128 MiB/ });
    assert.throws(() => tenant.evalSync('take(terabyte)'), /RangeError.*128 MiB/);
    for (const wrap of ['[inner]', '({ inner })', 'new Set([inner])']) {
      const deep = `Array(1e5).fill().reduce((inner) => ${wrap}, 0)`;
      assert.throws(() => tenant.evalSync(deep), /Maximum call stack size/);
    }
    assert.equal(tenant.evalSync('1 + 1'), 2);
  });

  it('keeps nothing for each new set of keys', NOT_ON_MODEL, () => {
    const tenant = create({ memoryMb: 24 });
    tenant.evalSync('var count = (rows) => rows.length');
    const row = (i) => ({ [`${'k'.repeat(100)}${i}`]: i });
    for (let call = 0; call < 100; call++) {
      const rows = Array.from({ length: 2000 }, (_, i) => row(call * 1000 + (i >> 1)));
      assert.equal(tenant.callSync('count', [rows]), 2000);
    }
  });

  it('copies plain arguments and results, at the sizes where their encoding changes', () => {
    const seen = [];
    const tenant = create({ globals: { back: (...args) => (seen.push(args), args.at(-1)) } });
    tenant.evalSync('var é = (...args) => back(...args), e = é');
    const text = fc
      .tuple(fc.constantFrom('a', 'ÿ', 'Ā'), fc.constantFrom(0, 1, 23, 24, 48, 49, 127, 128))
      .map(([letter, length]) => letter.repeat(length));
    const edges = fc.constantFrom(null, undefined, -0, NaN, 2 ** 31, -(2 ** 31), 63, 64);
    const plain = fc.oneof(text, edges, fc.integer(), fc.double(), fc.boolean());
    fc.assert(
      fc.property(fc.constantFrom('e', 'é'), fc.array(plain, { maxLength: 10 }), (name, args) => {
        assert.equal(tenant.callSync(name, args), args.at(-1));
        assert.deepEqual(seen.pop(), [...args]);
      }),
      { seed: 6, numRuns: 1000 },
    );
    assert.throws(() => tenant.callSync('e', new Array(65536)), /at most 65535 arguments/);
  });

  it("lets an argument's getter call a tenant", () => {
    const tenant = create();
    tenant.evalSync('var echo = (value) => value');
    const inner = { text: 'x'.repeat(20_000) };
    const outer = {
      before: 'a',
      get inner() {
        return tenant.callSync('echo', [inner]);
      },
      after: 1,
    };
    assert.deepEqual(tenant.callSync('echo', [outer]), { before: 'a', inner, after: 1 });
  });

  it('keeps cycles, shared references and the less common types', () => {
    const bytes = Uint8Array.of(1, 2, 3, 4);
    const value = {
      bytes,
      view: new DataView(bytes.buffer),
      others: [
        /a.b/dgis,
        -0,
        '\ud800',
        2n ** 200n,
        -1n,
        Object.assign([1], { note: 2 }),
        new Date(5),
      ],
      error: new URIError('bad', { cause: 1 }),
    };
    value.self = value;
    const copy = echoing()(value);
    assert.deepEqual(copy, value);
    assert.equal(copy.self, copy);
    assert.equal(copy.view.buffer, copy.bytes.buffer);
  });

  it('keeps the names and fields of errors, wherever they are', () => {
    const inner = Object.assign(new Error('inner'), { name: 'QuotaError', daily: 5 });
    const outer = Object.assign(new AggregateError([inner], 'outer', { cause: inner }), {
      retry() {},
    });
    const copy = echoing()(new Map([['failed', [outer]]])).get('failed')[0];
    assert.deepEqual(
      [copy.name, copy.message, 'retry' in copy],
      ['AggregateError', 'outer', false],
    );
    assert.deepEqual([copy.cause.name, { ...copy.cause }], ['QuotaError', { daily: 5 }]);
    assert.equal(copy.errors[0], copy.cause);
  });

  it('runs each getter of a result once, with an error beside it or not', () => {
    const tenant = create();
    const source = (other) => `var n = 0; ({ get count() { return ++n }, other: ${other} })`;
    for (const other of ['0', 'new Error()']) assert.equal(tenant.evalSync(source(other)).count, 1);
  });

  it("sends only a Buffer's own bytes, not its pool", () => {
    const tenant = create({ globals: { small: Buffer.from('abc') } });
    assert.deepEqual(tenant.evalSync('[...new Uint8Array(small.buffer)]'), [97, 98, 99]);
  });

  it('keeps __proto__ a plain key', () => {
    const copy = create().evalSync(`JSON.parse('{"__proto__": {"admin": true}}')`);
    assert.deepEqual([copy.admin, Object.keys(copy)], [undefined, ['__proto__']]);
  });

  it('names what cannot be copied, and the tenant lives on', () => {
    const tenant = create();
    for (const source of [
      '() => {}',
      'Symbol()',
      '({ a: new WeakMap() })',
      'new SharedArrayBuffer(1)',
      '[Promise.resolve()]',
      '[].values()',
      'Object(Symbol())',
    ]) {
      const refusal = { name: 'DataCloneError', message: /could not be cloned/ };
      assert.throws(() => tenant.evalSync(source), refusal);
      assert.throws(() => tenant.callSync('String', [(0, eval)(source)]), refusal);
    }
    assert.throws(() => tenant.callSync('String', [new Proxy(new Map(), {})]), /Proxy/);
    assert.equal(tenant.evalSync('1 + 1'), 2);
  });

  it('has limits on depth and size, and the tenant lives on', () => {
    const tenant = create({ memoryMb: 1024 });
    const nest = (depth) => Array.from({ length: depth }).reduce((inner) => [inner], 0);
    tenant.evalSync(`const nest = ${nest}`);
    assert.equal(JSON.stringify(tenant.callSync('nest', [1000])).length, 2001);
    assertFails(() => tenant.callSync('nest', [1001]), 'ERR_DONKY_LIMIT', {
      message: /1000 deep/,
    });
    assertFails(() => tenant.callSync('nest', [nest(1001)]), 'ERR_DONKY_LIMIT', {
      message: /1000 deep/,
    });
    assertFails(() => tenant.evalSync('new Uint8Array(2 ** 27)'), 'ERR_DONKY_LIMIT', {
      message: /128 MiB/,
    });
    assertFails(() => tenant.callSync('nest', [new Uint8Array(128 * MB)]), 'ERR_DONKY_LIMIT', {
      message: /128 MiB/,
    });
    assertFails(() => tenant.evalSync('RegExp("a".repeat(257), "v")'), 'ERR_DONKY_LIMIT', {
      message: /RegExp/,
    });
    assert.equal(
      tenant.evalSync('Array.from({ length: 1e6 }, (_, id) => ({ id }))')[999_999].id,
      999_999,
    );
  });

  it(
    'refuses what would fill a small heap, or a pipe that nobody reads',
    NOT_ON_MODEL,
    async () => {
      const host = ['--max-old-space-size=128', join(ROOT, 'node-addon/test/host-scenarios.mjs')];
      assert.equal(runNode([...host, 'hugeResult']).stdout, 'finished\n');
      assert.equal(runNode([...host, 'chatter']).stdout.length, 100e6 + 'finished\n'.length);
      const flooding = spawn(process.execPath, [...host, 'flood']);
      flooding.stdout.pause();
      assert.deepEqual(await once(flooding, 'exit'), [0, null]);
    },
  );

  it(
    'holds an asynchronous call back for a slow reader of its lines, and loses none',
    NOT_ON_MODEL,
    async () => {
      const host = [join(ROOT, 'node-addon/test/host-scenarios.mjs'), 'heldBack'];
      const child = spawn(process.execPath, host, { stdio: ['ignore', 'pipe', 'inherit'] });
      const exit = once(child, 'exit');
      await once(child.stdout, 'readable');
      await sleep(2000);
      let size = 0;
      for await (const chunk of child.stdout) size += chunk.length;
      assert.deepEqual([await exit, size], [[0, null], 100e6 + 'finished\n'.length]);
    },
  );

  it('does not let a small message take much of the host', () => {
    const tenant = create();
    const before = process.memoryUsage().heapUsed;
    const copy = tenant.evalSync(`Array.from({ length: 4000 }, () => {
      const array = []; array[2 ** 30] = 1; array.length = 3e7;
      const object = { [2 ** 30]: 1, 1000: 1, 2500: 1 };
      return [array, object];
    })`);
    assert.ok(process.memoryUsage().heapUsed - before < 16 * MB);
    assert.equal(copy[3999][0].length, 3e7);
  });
});
