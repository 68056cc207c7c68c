// Which frames a stack has, and their lines and columns.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CodeCache } from '../../dist/index.js';
import { at, failureOf, framesOf, thrownFrames } from './stacks-support.mjs';
import { deferred, onEachBackend } from './support.mjs';

const fail = () => {
  throw new RangeError('no');
};
const reject = async () => fail();
const modulesOf = (files) => ({ load: (name) => files[name] });

onEachBackend(({ create }) => {
  test("the runtime's frames are left out, with the built-ins that it calls", async () => {
    const source = `
      function parse() { new URL('::'); }
      function listen() {
        const events = new (require('node:events'))();
        events.on('x', function heard() { [1].map(parse); });
        events.emit('x');
      }
      listen();`;
    const tenant = create({ nodeCompat: true, modules: modulesOf({ 'a.cjs': source }) });
    assert.deepEqual(await thrownFrames(() => tenant.import('a.cjs')), [
      `parse (a.cjs:${at(source, 'new URL')})`,
      'Array.map (<anonymous>)',
      `EventEmitter.heard (a.cjs:${at(source, 'map(')})`,
      `listen (a.cjs:${at(source, "emit('")})`,
      `Object.<anonymous> (a.cjs:${at(source, 'listen();')})`,
    ]);
  });

  test('they do not count against stackTraceLimit', () => {
    const source = `Error.stackTraceLimit = 2;
      const inner = () => new Request('::');
      const outer = () => inner();
      try { outer(); } catch (error) { error.stack; }`;
    assert.deepEqual(framesOf(create().evalSync(source, { filename: 'a.js' })), [
      `inner (a.js:${at(source, 'new Request')})`,
      `outer (a.js:${at(source, 'inner();')})`,
    ]);
  });

  test("a script's own hooks for stacks work", () => {
    const tenant = create();
    const source = `function made() { const o = {}; Error.captureStackTrace(o, made); return o.stack; }
      function caller() { return made(); }`;
    tenant.evalSync(source, { filename: 'a.ts' });
    assert.equal(tenant.callSync('caller'), `Error\n    at caller (a.ts:${at(source, 'made();')})`);
    tenant.evalSync('Error.prepareStackTrace = (_, sites) => sites.map((s) => s.getFileName()); 0');
    assert.deepEqual(tenant.callSync('caller'), ['a.ts']);
  });

  test("util.getCallSites gives the names of the script's functions", () => {
    const source = `const get = () => process.getBuiltinModule('util').getCallSites();
      class A { constructor() { this.sites = this.method(); } method() { return get(); } }
      new A().sites.map((site) => [site.functionName, site.scriptName, site.lineNumber].join())`;
    assert.deepEqual(create({ nodeCompat: true }).evalSync(source, { filename: 'a.js' }), [
      'get,a.js,1',
      'method,a.js,2',
      'A,a.js,2',
      ',a.js,3',
    ]);
  });

  test('a hidden frame still keeps the functions below it from a script', () => {
    const source = `Error.prepareStackTrace = (_, sites) => sites.map((s) => typeof s.getFunction());
      let seen;
      const target = new EventTarget();
      target.addEventListener('x', function () { seen = new Error().stack; });
      (function below() { target.dispatchEvent(new Event('x')); })();
      seen`;
    assert.deepEqual(create().evalSync(source), ['function', 'undefined', 'undefined']);
  });

  const TYPED = {
    annotations: 'const a: Record<string, number> = {}, b = a as unknown as number; @;',
    generics: 'const f = <T,>(x: T, y?: number): Array<T> => @; f<string>("");',
    'an interface': 'interface A { a: 1 } type B = `a\nb`; @;',
    'an enum': 'enum E { A, B = 2 } @;',
    "an enum's value": 'enum E { A,\n  B = +@ }',
    'a parameter property': 'class A { constructor(private readonly a: number) { @; } } new A(1);',
    'wide characters and CRLF': 'let é: "😀" = "😀";\r\nlet b: 1 = 1; @;',
  };
  for (const [name, template] of Object.entries(TYPED)) {
    test(`TypeScript's columns hold after ${name}`, async () => {
      const source = template.replace('@', '(null as any).boom');
      const codeCache = new CodeCache();
      for (const filename of ['a.ts', 'a.mts', 'a.cts']) {
        for (const lineOffset of [0, 7]) {
          const tenant = create({ codeCache });
          const run = filename === 'a.ts' ? 'eval' : 'evalModule';
          const [top] = await thrownFrames(() => tenant[run](source, { filename, lineOffset }));
          assert.ok(top.includes(`${filename}:${at(source, 'boom', lineOffset)}`), top);
          await codeCache.flush();
        }
      }
      assert.equal(codeCache.stats().hits, 3);
    });
  }

  test("JSX's columns hold", async () => {
    const source = `import React from 'h'; const A = (): null => null.first;
      export const page = <div id="a" data-b={1 as 1}>text <A /> {[].second()}</div>;`;
    const h = 'export default { createElement: (type) => typeof type === "function" && type() }';
    const tenant = create({ modules: modulesOf({ h }) });
    const frames = await thrownFrames(() => tenant.evalModule(source, { filename: 'a.tsx' }));
    assert.equal(frames[0], `A (a.tsx:${at(source, 'first')})`);
    assert.equal(frames[2], `a.tsx:${at(source, '<A />')}`);
    const other = source.replace('<A />', '');
    assert.deepEqual(await thrownFrames(() => tenant.evalModule(other, { filename: 'b.tsx' })), [
      `b.tsx:${at(other, 'second')}`,
    ]);
  });

  test('syntax errors have a file, a line and a column', async () => {
    const cases = [
      ['eval', 'a.js', '\nlet a = 1; let b = );', ');'],
      ['eval', 'a.ts', '\nlet a: number = 1; let b = );', ');'],
      ['eval', 'a.ts', '\nenum E { A } let a: 1; let a;', 'a;'],
      ['evalModule', 'a.cts', 'let a: number; let a;', 'a;'],
      ['evalModule', 'a.cjs', 'let a = );', ');'],
      ['evalModule', 'a.mts', '\nimport { type A, lacking } from "b"; lacking();', 'lacking }'],
    ];
    for (const [run, filename, source, text] of cases) {
      for (const lineOffset of [0, 10]) {
        const tenant = create({ modules: modulesOf({ b: '' }) });
        const error = await failureOf(() => tenant[run](source, { filename, lineOffset }));
        assert.equal(error.name, 'SyntaxError');
        assert.deepEqual(framesOf(error), [`${filename}:${at(source, text, lineOffset)}`]);
      }
    }
  });

  test('a negative lineOffset takes away the lines that the host has put first', async () => {
    const codeCache = new CodeCache();
    for (const filename of ['a.js', 'a.js', 'a.ts', 'a.ts']) {
      for (const run of ['eval', 'evalModule']) {
        const options = { filename, lineOffset: -2 };
        for (const [last, column] of [
          ['null.a', 6],
          ['1 + )', 5],
        ]) {
          const frames = await thrownFrames(() =>
            create({ codeCache })[run](`1;\n2;\n${last}`, options),
          );
          assert.deepEqual(frames, [`${filename}:1:${column}`]);
        }
      }
      await codeCache.flush();
    }
    assert.equal(codeCache.stats().hits, 4);
  });

  test('a host function that throws has the place of its call', async () => {
    const source = 'function ask() { return 1 + fail(); }\nask();';
    const tenant = create({ globals: { fail } });
    assert.deepEqual(await thrownFrames(() => tenant.eval(source, { filename: 'a.js' })), [
      `ask (a.js:${at(source, 'fail')})`,
      'a.js:2:1',
    ]);
  });

  const AWAITS = {
    await: ['await reject()'],
    'Promise.all': ['await Promise.all([1, reject()])', 'async Promise.all (index 1)'],
    'Promise.race': ['await Promise.race([reject()])'],
    'then and finally': ['await reject().then(String).finally(() => {})'],
    'a promise with other handlers': ['const p = reject(); p.catch(() => {}); await p'],
    'import()': ['await import("missing")'],
    fetch: ['await fetch("https://example.com/")'],
  };
  for (const [name, [statement, ...first]] of Object.entries(AWAITS)) {
    test(`a rejection has the place of its await: ${name}`, async () => {
      const source = `async function inner() { ${statement}; }
        async function outer() { await inner(); }`;
      for (const load of [() => undefined, async () => undefined]) {
        const fetch = { allowedOrigins: ['https://example.com'], onRequest: reject };
        const tenant = create({ globals: { reject }, modules: { load }, fetch });
        tenant.evalSync(source, { filename: 'a.js' });
        assert.deepEqual(await thrownFrames(() => tenant.call('outer')), [
          ...first,
          `async inner (a.js:1:${source.indexOf('await') + 1})`,
          `async outer (a.js:${at(source, 'await inner')})`,
        ]);
      }
    });
  }

  test('a rejection that nothing awaits has the place of its call', async () => {
    const { promise, resolve } = deferred();
    const tenant = create({ globals: { reject }, onUnhandledRejection: resolve });
    await tenant.eval('\n  reject(); 0', { filename: 'a.js' });
    assert.deepEqual(framesOf(await promise), ['a.js:2:3']);
  });

  test("a rejection's stack obeys stackTraceLimit and prepareStackTrace", async () => {
    const tenant = create({ globals: { reject } });
    const source = `Error.stackTraceLimit = 1;
      Error.prepareStackTrace = (_, sites) => sites.map((site) => site.getFunctionName());
      async function inner() { await reject(); }
      (async function outer() { try { await inner(); } catch (error) { return error.stack; } })()`;
    assert.deepEqual(await tenant.eval(source), ['inner']);
  });
});
