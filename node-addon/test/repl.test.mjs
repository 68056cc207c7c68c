// The variables of REPL mode, and their life.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { assertSealed } from './sealed/support.mjs';
import { MB, assertRejects, deferred, onEachBackend, onOneBackend, sized } from './support.mjs';

function session(tenant) {
  return (source, options) => tenant.eval(source, { repl: true, ...options });
}

const CONSTANT = { name: 'TypeError', message: 'Assignment to constant variable.' };
const modules = { load: (name) => (name === 'five' ? 'export default 5' : undefined) };

onEachBackend(({ create, isolation }) => {
  it('keeps variables from one input to the next, until a reset', async () => {
    const tenant = create({ globals: { ask: async (n) => n + 1 } });
    const run = session(tenant);
    assert.equal(await run('const a: number = await ask(1); let b = a * 2'), undefined);
    tenant.checkpoint();
    assert.equal(await run('const a = 10, c = 1; ++b + a'), 15);
    tenant.reset();
    assert.deepEqual(await run('[a, b, typeof c]'), [2, 4, 'undefined']);
    await assert.rejects(run('a = 3'), CONSTANT);
    if (isolation !== 'spaces') return;
    const snapshot = tenant.snapshot();
    assert.equal(await session(create({ snapshot }))('const a = 7; a + b'), 11);
    assert.equal(await session(create({ snapshot, globals: { a: 1 } }))('a + b'), 5);
    assert.equal(await run('a'), 2);
    snapshot.dispose();
  });

  it('keeps what an input had set when it failed, and loses no name', async () => {
    const tenant = create({ globals: { never: () => new Promise(() => {}), stop: () => stop() } });
    const run = session(tenant);
    let stop;
    for (const failure of ['null.x', '(() => { for (stop();;); })()', 'await (stop(), never())']) {
      const controller = new AbortController();
      stop = () => controller.abort();
      await run('const old = 1; delete globalThis.first; delete globalThis.fresh');
      const source = `const first = 2; const old = ${failure}, fresh = 3`;
      await assert.rejects(run(source, { signal: controller.signal }));
      assert.deepEqual(await run('[first, old, typeof fresh]'), [2, 1, 'undefined']);
      assert.equal(await run('let fresh = 4; fresh'), 4);
    }
    await assertRejects(run('for (;;);', { timeoutMs: 50 }), 'ERR_DONKY_TIMEOUT');
    await assert.rejects(run('const old = 5; )'), SyntaxError);
    assert.equal(await run('old'), 1);
  });
});

onOneBackend(({ create }) => {
  it('lets any kind of declaration replace any other', async () => {
    const kinds = [
      ['const x = 1', 1, true],
      ['let x = 2', 2],
      ['var x = 3', 3],
      ['function x() {}', 'function'],
      ['class x {}', 'function'],
      ['enum x { A }', { 0: 'A', A: 0 }],
      ['enum x { B }', { 0: 'B', B: 0 }],
      ['const { y: [x] } = await { y: [4] }', 4, true],
      ['import x from "five"', 5, true],
      ['for (var x of [6]);', 6],
      ['if (true) { function x() {} }', 'function'],
      ['let x', undefined],
    ];
    const run = session(create({ modules }));
    await run('let x; const read = () => typeof x === "function" ? "function" : x');
    for (const [first] of kinds) {
      for (const [second, value, isConstant] of kinds) {
        await run(`${first}\nconst early = () => x`);
        assert.equal(await run(second), undefined);
        assert.deepEqual(
          await run('[read(), early() === x]'),
          [value, true],
          `${first}; ${second}`,
        );
        if (isConstant) await assert.rejects(run('x = 9'), CONSTANT);
        else assert.equal(await run('x = 9; read()'), 9);
      }
    }
  });

  it('has functions call the latest of one another, and of themselves', async () => {
    const run = session(create());
    await run('function a() { return b() } function b() { return 1 }');
    assert.equal(await run('function b() { return 2 } a()'), 2);
    await run('function down(n) { return n && down(n - 1) }');
    const counting = 'let calls = 0; const inner = down; down = (n) => (calls++, inner(n))';
    assert.deepEqual(await run(`${counting}; down(3); [calls, inner.name]`), [4, 'down']);
  });

  it('shows a new constant to code that V8 has optimised', async () => {
    const run = session(create({ backgroundThreads: 0 }));
    await run('function sum() { let all = 0; for (let i = 0; i < 1e6; i++) all += k; return all }');
    for (const k of [1, 2, 3]) assert.equal(await run(`const k = ${k}; sum(); sum()`), k * 1e6);
  });

  it('lets a declaration use the old value, and a constant be put on globalThis', async () => {
    const run = session(create());
    await run('const n = 1');
    assert.equal(await run('const n = n + 1; globalThis.n = n; n'), 2);
    assert.equal(await run('var n; n++; n'), 3);
  });

  it('refuses to assign to a constant, from wherever that is tried', async () => {
    const tenant = create();
    const run = session(tenant);
    tenant.checkpoint();
    for (const [before, attempt, options] of [
      ['', 'x++'],
      ['', '[(x)] = [2]'],
      ['', '({ x = 2 } = {})'],
      ['', 'for (x of [2]);'],
      ['', '{ let x; } (() => { x &&= 2 })()'],
      ['', 'eval("x = 2")'],
      ['', 'const y = 1; Function("y = 2")()'],
      ['', 'globalThis.x = 2'],
      ['function early() { x = 2 }', 'early()'],
      ['', 'x = 2', { repl: false }],
      ['', 'var x: 2 = 2', { repl: false, filename: 'a.ts' }],
    ]) {
      tenant.reset();
      await run(before);
      await run('const x = 1');
      await assert.rejects(run(attempt, options), CONSTANT, attempt);
      assert.equal(await run('x'), 1);
    }
  });

  it('leaves a constant that nothing assigns to as a plain property, which is faster', async () => {
    const tenant = create();
    tenant.evalSync('const read = (name) => Object.getOwnPropertyDescriptor(globalThis, name)');
    await session(tenant)('const n = 1; function f(n) { n++ } for (let n = 0; n < 1; n++);');
    assert.equal(tenant.callSync('read', ['n']).value, 1);
  });

  it('shares its variables with call, plain eval and modules', async () => {
    const tenant = create();
    const run = session(tenant);
    tenant.evalSync('const a = 1; let b = 2; var c = 3; function d() { return [b, c] }');
    await run('const f = (n) => a + n; class K { static g() { return this.name } } let m = 0');
    assert.deepEqual([tenant.callSync('f', [1]), tenant.callSync('K.g')], [2, 'K']);
    await tenant.evalModule('m = f(2)');
    assert.equal(tenant.evalSync('m'), 3);
    assert.throws(() => tenant.evalSync('f = 1'), CONSTANT);
    await run('const b = 20, c = 30; function f() { return 0 }');
    assert.deepEqual([tenant.callSync('d'), tenant.callSync('f')], [[20, 30], 0]);
    await assert.rejects(run('const a = 2'), /'a' has already been declared, outside REPL mode/);
    assert.equal(await run('a'), 1);
  });

  it('declares names that are globals already', async () => {
    const run = session(create({ globals: { user: 'ann' }, nodeCompat: true }));
    assert.equal(await run('const name = "n", URL = "u", user = name + URL; user'), 'nu');
    assert.equal(await run('const URL = new globalThis.URL("http://a").href; URL'), 'http://a/');
    await run('const atob = (text) => globalThis.atob(text) + "!"');
    assert.equal(await run('atob("YQ==")'), 'a!');
    assert.equal(await run('const crypto = require("crypto"); typeof crypto.hash'), 'function');
    assert.deepEqual(await run('let Object = 1; var Promise = 2; await [Object, Promise]'), [1, 2]);
    assert.deepEqual(await run('const __proto__ = 3, toString = 4; [__proto__, toString]'), [3, 4]);
    await assert.rejects(run('let NaN = 1'), /'NaN' has already been declared/);
  });

  it('works once the global object is frozen', async () => {
    const run = session(create());
    await run('Object.freeze(globalThis); 0');
    await run('const a = 1; var b = 2; function c() { return a + b }');
    assert.equal(await run('const a = 5; c()'), 7);
  });

  it('runs overlapping inputs, each to its own result', async () => {
    const gate = deferred();
    const run = session(create({ globals: { wait: () => gate.promise } }));
    const slow = run('const x = await wait(); if (x) { "slow"; var y = await x }');
    assert.equal(await run('const x = 1; x'), 1);
    gate.resolve(2);
    assert.deepEqual([await slow, await run('x + y')], ['slow', 4]);
  });

  it('runs synchronously, also from a host function', () => {
    const run = (source, options) => tenant.evalSync(source, { repl: true, ...options });
    const tenant = create({ modules, globals: { inner: () => run('const b: number = a + 1; b') } });
    assert.equal(run('const a = 1; inner() + b'), 4);
    assert.equal(run('import n from "five"; await new Promise((r) => setTimeout(r, 1, n))'), 5);
    assert.equal(run('const f = await (() => 1); f', { discardResult: true }), undefined);
    assert.throws(() => run('f'), { name: 'DataCloneError' });
    assert.throws(() => run('await 0; throw new URIError()', { discardResult: true }), URIError);
  });

  it('frees what later inputs have replaced', async () => {
    const tenant = create({ memoryMb: 32 });
    const run = session(tenant);
    const count = sized(1500, 30_000);
    for (let i = 0; i < count; i++) {
      await run(
        `const a: number[] = await Array(${MB / 16}).fill(${i}); function f() { return a[0] }`,
      );
    }
    assert.equal(tenant.callSync('f'), count - 1);
  });

  it('works whatever a script has done to the built-ins', async () => {
    const source = `import n, * as all from 'five'; const { a, b = () => 1 } = { __proto__: null, a: n }
      var v: number = all.default; function f() { return a + v } class K {} let escape = await 1
      for (var i = 0; i < 1; i++) '' + f() + b() + escape + import.meta.main + typeof require`;
    const start = () => {
      const tenant = create({ modules });
      // What the harness calls is an input, and not its function.
      tenant.call = () => tenant.eval(source, { repl: true });
      return tenant;
    };
    assert.equal(await assertSealed(start, ['repl'], '0'), '1011truefunction');
  });
});
