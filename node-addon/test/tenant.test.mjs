// Running scripts, host functions, and a tenant's end.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { DonkyError } from '../../dist/index.js';
import { arenaOf } from './proc.mjs';
import { assertFails, onEachBackend } from './support.mjs';
import { WASM } from './wasm.mjs';

onEachBackend(({ isolation, create, arm }) => {
  it('keeps state between calls, and apart from other tenants', () => {
    const [tenant, other] = [create({ globals: { greeting: 'hi' } }), create()];
    assert.equal(tenant.isolation, isolation);
    assert.equal(tenant.evalSync('function add(a, b) { return a + b }'), undefined);
    assert.equal(tenant.callSync('add', [1, 2]), 3);
    assert.equal(tenant.evalSync('Array.prototype.mine = greeting'), 'hi');
    assert.deepEqual(other.evalSync('[typeof add, typeof greeting, [].mine]'), [
      'undefined',
      'undefined',
      undefined,
    ]);
    assert.equal(tenant.stats().calls, 3);
  });

  it('calls constants and methods by name', () => {
    const tenant = create();
    tenant.evalSync('const twice = (n) => 2 * n; let größe = { n: 7, get() { return this.n } }');
    assert.equal(tenant.callSync('twice', [4]), 8);
    assert.equal(tenant.callSync('größe.get'), 7);
    assert.throws(() => tenant.callSync('missing'), {
      name: 'ReferenceError',
      message: 'missing is not defined',
    });
    assert.throws(() => tenant.callSync('größe.n'), { message: 'größe.n is not a function' });
    assert.throws(() => tenant.callSync('twice(1);twice'), /The name must be a function's name/);
  });

  it("has nothing of Node's, and none of the test primitives", () => {
    const names = ['process', 'require', 'fetch', 'read64', 'write64', 'addressOf'];
    const present = `${JSON.stringify(names)}.filter((name) => name in globalThis)`;
    assert.deepEqual(create().evalSync(present), []);
    assert.deepEqual(arm().evalSync(present), ['read64', 'write64', 'addressOf']);
  });

  it('throws what the script threw, and lives on', () => {
    const tenant = create();
    const script = `class QuotaError extends Error { name = 'QuotaError'; code = 429; retry = () => {} }
      function charge() { throw new QuotaError('slow down', { cause: { tier: 2 } }) }
      charge()`;
    assert.throws(
      () => tenant.evalSync(script, { filename: 'billing.js' }),
      (error) => {
        assert.ok(error instanceof Error);
        assert.deepEqual(
          [error.name, error.message, error.cause, { ...error }],
          ['QuotaError', 'slow down', { tier: 2 }, { code: 429 }],
        );
        assert.match(error.stack, /at charge \(billing\.js:2:33\)/);
        return true;
      },
    );
    assert.throws(
      () => tenant.evalSync('throw 42'),
      (thrown) => thrown === 42,
    );
    assert.throws(() => tenant.evalSync('\n1 +* 2', { filename: 'a.js' }), {
      name: 'SyntaxError',
      stack: "SyntaxError: Unexpected token '*'\n    at a.js:2:4",
    });
    assert.throws(() => tenant.evalSync('(function f() { f() })()'), RangeError);
    assert.throws(() => tenant.evalSync('throw { get a() { throw this } }'), {
      name: 'DataCloneError',
    });
    assert.equal(tenant.evalSync('1 + 1'), 2);
  });

  it('cannot forge a DonkyError', () => {
    const fields = `{ name: 'DonkyError', code: 'ERR_DONKY_FAULT', status: 3, access: 1, address: 1n, message: '' }`;
    const tenant = create();
    for (const script of [`throw Object.assign(new Error(), ${fields})`, `throw ${fields}`]) {
      assert.throws(
        () => tenant.evalSync(script),
        (error) => !(error instanceof DonkyError) && error.code === 'ERR_DONKY_FAULT',
      );
    }
  });

  it('runs promise jobs, and returns what a promise settled with', () => {
    const tenant = create();
    assert.equal(tenant.evalSync('(async () => { await null; return 5 })()'), 5);
    assert.throws(() => tenant.evalSync('Promise.reject(new TypeError("no"))'), TypeError);
    assertFails(() => tenant.evalSync('new Promise(() => {})'), 'ERR_DONKY_UNSUPPORTED');
    assert.equal(tenant.evalSync('() => {}', { discardResult: true }), undefined);
  });

  it('reports the rejections that nothing handled, once', () => {
    const reasons = [];
    const tenant = create({ onUnhandledRejection: (reason) => reasons.push(reason) });
    tenant.evalSync('Promise.reject(1); Promise.reject(2).catch(() => {}); 0');
    assert.throws(() => tenant.evalSync('(async () => { await null; throw 3 })()'));
    tenant.evalSync('0');
    assert.deepEqual(reasons, [1]);
  });

  it('calls host functions at any depth, with their `this`', () => {
    const store = {
      rows: [10, 20],
      get(index) {
        return this.rows[index];
      },
    };
    const tenant = create({ globals: { store, echo: (...args) => args } });
    store.rows.push(30);
    assert.deepEqual(tenant.evalSync('[store.get(2), store.rows, echo(1, { a: 2n })]'), [
      30,
      [10, 20],
      [1, { a: 2n }],
    ]);
    assert.equal(tenant.evalSync('echo.constructor("return typeof process")()'), 'undefined');
  });

  it("gives a script a host function's error, without the host's stack or objects", () => {
    const fail = () => {
      throw Object.assign(new TypeError('refused', { cause: { token: 'secret' } }), {
        code: 'E42',
        config: { token: 'secret' },
      });
    };
    const tenant = create({
      globals: { fail, leak: () => fail },
    });
    const caught = (call) =>
      tenant.evalSync(
        `try { ${call} } catch (e) { [e instanceof TypeError, { ...e, ...e.cause }, e.stack] }`,
      );
    assert.deepEqual(caught('fail()'), [
      true,
      { code: 'E42' },
      'TypeError: refused\n    at <eval>:1:7',
    ]);
    assert.match(caught('leak()')[2], /DataCloneError: A function could not be cloned/);
  });

  it('can be called again from a host function, up to a limit', () => {
    const tenant = create({ globals: { down: (n) => tenant.callSync('sum', [n]) } });
    tenant.evalSync('const sum = (n) => (n === 0 ? 0 : n + down(n - 1))');
    assert.equal(tenant.callSync('sum', [50]), 1275);
    assert.throws(() => tenant.callSync('sum', [-1]), /nested more than|call stack/);
    assert.equal(tenant.callSync('sum', [3]), 6);
  });

  it("outlives a neighbour that fills the host's stack", () => {
    const shared = create({ globals: { one: () => 1 } });
    const greedy = create({
      globals: { again: () => greedy.callSync('dive'), visit: () => shared.evalSync('one()') },
    });
    greedy.evalSync('const dive = () => { try { visit() } catch {} again() }');
    assert.throws(() => greedy.callSync('dive'), /nested more than|call stack/);
    assert.equal(shared.evalSync('one()'), 1);
  });

  it('formats console lines inside the tenant', () => {
    const lines = [];
    const tenant = create({
      console: { log: (line) => lines.push(line), error: (line) => lines.push(`! ${line}`) },
    });
    tenant.evalSync(`
      const loop = { f() {} }; loop.self = loop;
      console.log('%s has %d', 'Ann', 3, loop, Symbol('s'));
      console.group('in'); console.warn([1n]); console.groupEnd();
      console.error(new Error('boom'));
      console.log('x'.repeat(2 ** 20 + 5))`);
    assert.match(lines.pop(), /^x{1048576}\.\.\. 5 more characters$/);
    assert.deepEqual(lines, [
      'Ann has 3 <ref *1> { f: [Function: f], self: [Circular *1] } Symbol(s)',
      'in',
      '  [ 1n ]',
      '! Error: boom\n    at <eval>:5:21',
    ]);
    assert.equal(
      create({ globals: { console: { log: (a) => a.b } } }).evalSync('console.log({ b: 1 })'),
      1,
    );
  });

  it('cannot block in Atomics.wait', () => {
    const wait = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)';
    assert.throws(() => create().evalSync(wait), /cannot be called in this context/);
  });

  it('can be disposed twice, and from inside a host function', () => {
    let after = false;
    const tenant = create({
      globals: { quit: () => tenant.dispose(), mark: () => (after = true) },
    });
    assertFails(() => tenant.evalSync('try { quit() } finally { mark() }'), 'ERR_DONKY_DISPOSED');
    tenant[Symbol.dispose]();
    assertFails(() => tenant.callSync('mark'), 'ERR_DONKY_DISPOSED', {
      message: 'The tenant has been disposed',
    });
    assert.deepEqual([after, tenant.stats().memoryBytes], [false, 0]);
  });

  it('compiles hot code', () => {
    const tenant = arm();
    const hasCode = () =>
      arenaOf(tenant).some(
        (mapping) => mapping.permissions === 'rwxp' && mapping.anonymousBytes > 0,
      );
    assert.equal(hasCode(), false);
    assert.equal(
      tenant.evalSync(
        '(() => { let n = 0; for (let i = 0; i < 1e6; i++) n += i % 3; return n })()',
      ),
      999_999,
    );
    assert.equal(hasCode(), true);
  });

  it('runs WebAssembly, with its traps', () => {
    const tenant = create({ globals: { WASM } });
    tenant.evalSync(
      'WebAssembly.instantiate(WASM).then(({ instance }) => { globalThis.wasm = instance.exports })',
    );
    assert.equal(tenant.callSync('wasm.divide', [42, 6]), 7);
    assert.throws(() => tenant.callSync('wasm.divide', [1, 0]), {
      name: 'RuntimeError',
      message: 'divide by zero',
    });
    assert.throws(() => tenant.callSync('wasm.load', [65533]), /out of bounds/);
    assert.equal(tenant.evalSync('wasm.memory.grow(1); wasm.load(65533)'), 0);
  });

  it('has Intl, with its locales and time zones', () => {
    const script = `[(1234567.5).toLocaleString('de-DE'), 'ä'.localeCompare('z', 'sv'),
      new Date(0).toLocaleTimeString('en-GB', { timeZone: 'Asia/Tokyo' }), Intl.DateTimeFormat().resolvedOptions().locale,
      new Date().getTimezoneOffset()]`;
    assert.deepEqual(create().evalSync(script), ['1.234.567,5', 1, '09:00:00', 'en-US', 0]);
  });

  it("has the host's time, and random numbers of its own", () => {
    const tenant = create();
    const [before, now, after] = [Date.now(), tenant.evalSync('Date.now()'), Date.now()];
    assert.ok(before - 1 <= now && now <= after + 1, `${before} ${now} ${after}`);
    assert.notEqual(tenant.evalSync('Math.random()'), create().evalSync('Math.random()'));
  });
});
