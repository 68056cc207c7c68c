// What `console` prints, beside what the host's own Node does.
import assert from 'node:assert/strict';
import { Console } from 'node:console';
import { Writable } from 'node:stream';
import { it } from 'node:test';
import { format, inspect } from 'node:util';
import fc from 'fast-check';
import { assertSealed } from './sealed/support.mjs';
import { onOneBackend, sized } from './support.mjs';
import { anything } from './values-support.mjs';

/** Every Node from 20 to 26 prints the same for each of these. */
const SAME = String.raw`
  log()
  log('a', 1, -0, 2n, null, undefined, true, Symbol('s'), NaN, '')
  log('%s %s %s %s|%d %d %d %d|%i %i|%f %f', 'a', -0, 1n, Symbol(), '0x10', '', 2n, Symbol(), 1.9, 'x', '1.5e1x', 3n)
  log('%j %j %c|%% %x %s', 'a"', undefined, 'color: red'); log('100%', 1); log('%%'); log('%s', 1, 2); log(1, '%s', 2)
  log('%o %O', 'a', "it's"); log('%j', ((a) => (a.a = a))({})); log('%O', { a: { b: { c: { d: 1 } } } })
  log('%s %s %s %s', { a: { b: 1 } }, [[1]], { toString: () => 'own' }, new (class { toString() { return 'class' } })())
  log('%o', [1, class A {}]); log('%d %i', {}, [7])
  log({ a: 1, 'b-c': 2, 3: 3, ['__proto__']: 4, '': 5 }, Object.create(null), { __proto__: null, a: 1 })
  log(['\n\x1b\\', "'", '\'"', '\'"' + String.fromCharCode(96), '\ud800', 'x'.repeat(10005)], { text: 'a long line\n'.repeat(9) })
  log(class A {}, class B extends Map { static x = 1 }, class {}, () => {}, async function f() {}, function* g() {}, async function* h() {}, Math.max)
  log(new (class Point { x = 1; #y = 2 })(), new (class List extends Array {})(2), new (class M extends Map {})([[1, 2]]))
  log(new (class A { get [Symbol.toStringTag]() { return 'Tag' } })(), Object.create(Object.create(null)), Math, JSON, Error.prototype)
  log([, 1, , , 2], Object.assign([1], { note: 2 }), Array(200).fill(7), Array(1e9), Object.assign([], { 500: 1 }))
  log(Array.from({ length: 30 }, (_, i) => '日本✅'.repeat(i % 3)), Array.from({ length: 120 }, (_, i) => ({ i })))
  log(new Map([[{ a: 1 }, new Set([1, 'b'])]]), new Set(Array(150).keys()), new WeakMap(), new WeakSet(), new Map())
  log(new Map([[1, 2]]).entries(), new Map([[1, 2]]).keys(), new Set([1]).values(), new Set([1]).entries(), [].values(), (function* () {})())
  log(new Date(0), new Date(NaN), /a\/b/giu, Object.assign(/x/, { a: 1 }), Object(1), Object('ab'), Object(1n), Object(Symbol('s')), Object(false))
  log(new Uint8Array(150), new Float64Array([-0, 1.5]), new BigInt64Array(1), (function () { return arguments })(1, 2))
  log({ get a() { return 1 }, set b(_) {}, get c() { return 1 }, set c(_) {} })
  log(((a) => ((a.self = a), (a.list = [a, (a.b = { a })]), (a.b.b = a.b), a))({}))
  log({ [Symbol.for('nodejs.util.inspect.custom')]: (depth, options, inspect) => 'mine\n' + depth + inspect([1], options) }, [{ [Symbol.for('nodejs.util.inspect.custom')]: () => ({ b: 2 }) }])
  log(fail(new Error('a', { cause: fail(new TypeError('b', { cause: [1] })) }), { status: 402 }), { in: [fail(new RangeError('c'))] })
  log(fail(new AggregateError([fail(new Error('a')), 2], 'both')), fail(new (class HttpError extends Error {})('no'), { code: 'E' }))
  log(Object.assign(new Error('bare'), { stack: undefined }), Object.assign(new Error('m'), { stack: 'Error: m' }), fail(Object.assign(new Error('x'), { name: 'Mine' })))
  log(new URL('https://a:b@example.com:8/p?q=1&q=2#h'), new URLSearchParams(), new AbortController(), AbortSignal.abort())
  log(new Headers({ a: '1', 'b-c': '2' }), new Blob(['abc'], { type: 'a/b' }), new ReadableStream(), new WritableStream())
  log(new Response('a', { status: 404 }).headers, new CountQueuingStrategy({ highWaterMark: 2 }), new EventTarget())
  dir({ a: { b: { c: { d: 1 } } } }, { depth: null }); dir('text'); dir([1, 'a', null], { colors: true }); dirxml('a', 1)
  dir({ b: 1, a: [3, 2] }, { sorted: true, compact: false }); dir([1, 2, 3], { maxArrayLength: 1, showHidden: true }); dir({ get a() { return 1 } }, { getters: true })
  dir(1234567.1234, { numericSeparator: true })
  table([{ a: 1, b: 'x' }, { a: { c: 1, d: 2, e: 3 }, 1: [1, 2, 3, 4] }, 5]); table([[1, 2], [3]]); table({ r: { a: '日本' } }, ['a', 'z']); table([])
  table(new Map([['k', { a: 1 }]])); table(new Set([1])); table(new Map([[1, 2]]).entries()); table(new Map([[1, 2]]).keys()); table('text'); table(null); table([1], []); table(new Uint8Array(2))
  group('a', 1); log('b\nc\n'); groupCollapsed(); error({ d: 'e'.repeat(80), f: 1 }); table([1]); groupEnd(); groupEnd(); groupEnd(); log('')
  count(); count('a'); count(); countReset(); count(); count({ toString: () => 'o' })
  assert(true, 'a'); assert(false); assert(0, '%s is %d', 'a', 1); info(1); debug(2); warn(3); clear()
`;

/** Nodes differ on these. A tenant prints what Node 24 does, but shows more of some web objects. */
const OURS = {
  '{ [Symbol("s")]: 1 }': '{ Symbol(s): 1 }',
  'new ArrayBuffer(2)': 'ArrayBuffer { [Uint8Contents]: <00 00>, [byteLength]: 2 }',
  'new Proxy(new Proxy(new Map([[1, 2]]), {}), {})': 'Map(1) { 1 => 2 }',
  '((r) => (r.revoke(), r.proxy))(Proxy.revocable({}, {}))': '<Revoked Proxy>',
  '"%o", new Proxy({ a: 1 }, {})': 'Proxy [ { a: 1 }, {} ]',
  // The test runner adds properties to the host's promises.
  'new Promise(() => {}), Promise.resolve([1]), ((p) => (p.catch(() => {}), p))(Promise.reject(3))':
    'Promise { <pending> } Promise { [ 1 ] } Promise { <rejected> 3 }',
  'new Intl.Collator()': 'Intl.Collator {}',
  '"%s", new Date(0)': '1970-01-01T00:00:00.000Z',
  '"%s", new URL("http://a/")': 'http://a/',
  'fail(new SuppressedError(1, 2, "m"))':
    'SuppressedError: m\n    at here {\n  [error]: 1,\n  [suppressed]: 2\n}',
  'fail(new DOMException("m", "AbortError"))': 'DOMException [AbortError]: m\n    at here',
  'new File(["a"], "a.txt", { lastModified: 1 })':
    "File { size: 1, type: '', name: 'a.txt', lastModified: 1 }",
  '((f) => (f.append("a", 1), f.append("a", 2), f.append("b", 3), f))(new FormData())':
    "FormData { a: [ '1', '2' ], b: '3' }",
  'new TextDecoder()': "TextDecoder { encoding: 'utf-8', fatal: false, ignoreBOM: false }",
  'new (class Mine extends Headers { n = 1 })({ a: "b" })': "Mine [Headers] { a: 'b', n: 1 }",
  '[[[new URL("http://a/")]]]': '[ [ [ [URL] ] ] ]',
  'Object.create(Headers.prototype)': 'Headers {}',
};

/** Gives an error a stack that is the same everywhere. */
function fail(error, fields) {
  error.stack = `${error.name}: ${error.message}\n    at here`;
  return Object.assign(error, fields);
}

const METHODS = `log, info, debug, warn, error, dir, dirxml, table, group, groupCollapsed, groupEnd,
  count, countReset, assert, clear`;
const scriptOf = (calls) => `{ ${fail}; const { ${METHODS} } = console; ${calls}; }`;

function printedByNode(calls) {
  let text = '';
  const stream = (mark) =>
    new Writable({ write: (chunk, _, done) => ((text += mark + chunk), done()) });
  new Function('console', scriptOf(calls))(new Console(stream(''), stream('! ')));
  return text;
}

onOneBackend(({ create }) => {
  function printing(options) {
    let text = '';
    const error = (line) => (text += `! ${line}\n`);
    const console = { log: (line) => (text += `${line}\n`), warn: error, error };
    const tenant = create({ console, ...options });
    const take = () => [text, (text = '')][0];
    const print = (calls) => (tenant.evalSync(scriptOf(calls), { discardResult: true }), take());
    return { tenant, take, print };
  }

  it('prints what Node prints', () => {
    const { print } = printing();
    for (const calls of SAME.trim().split('\n')) {
      assert.equal(print(calls), printedByNode(calls), calls);
    }
    for (const [source, text] of Object.entries(OURS)) {
      assert.equal(print(`log(${source})`), `${text}\n`);
    }
  });

  it('prints random values as Node does', () => {
    const { tenant, take } = printing();
    const options = fc.record({
      depth: fc.constantFrom(0, 2, null),
      breakLength: fc.constantFrom(20, 80, 200),
      compact: fc.constantFrom(false, 1, 3),
      maxArrayLength: fc.constantFrom(2, 100),
    });
    fc.assert(
      fc.property(anything, options, (value, chosen) => {
        tenant.callSync('console.dir', [value, chosen]);
        assert.equal(take(), `${inspect(value, chosen)}\n`);
      }),
      { seed: 1, numRuns: sized(300, 20_000) },
    );
  });

  it('formats random lines of primitives as Node does', () => {
    const { tenant, take } = printing();
    const template = fc.string({ unit: fc.constantFrom(...'%%%sdifjcoO x') });
    const text = fc.constantFrom('', ' 1', '0x1f', '-0', '1e3x', '%s', "'");
    const primitive = fc.oneof(text, fc.double(), fc.boolean(), fc.constantFrom(null, undefined));
    fc.assert(
      fc.property(template, fc.array(primitive, { maxLength: 4 }), (first, rest) => {
        tenant.callSync('console.log', [first, ...rest]);
        assert.equal(take(), `${format(first, ...rest)}\n`);
      }),
      { seed: 2, numRuns: sized(1000, 50_000) },
    );
  });

  it('shows what requests, responses, events and keys hold, and uses none of them up', async () => {
    const { tenant, take } = printing();
    const body = await tenant.eval(`(async () => {
      const response = new Response('body', { status: 201 });
      const request = new Request('http://a/b', { method: 'POST', body: 'sent' });
      const key = await crypto.subtle.importKey('raw', new Uint8Array(16), { name: 'HMAC', hash: 'SHA-256' }, false, ['sign']);
      console.log(response, request, new CustomEvent('tick'), key);
      return (await response.text()) + (await request.text());
    })()`);
    assert.equal(body, 'bodysent');
    const text = take();
    for (const part of [
      "Response {\n  status: 201,\n  statusText: '',\n  headers: Headers { 'content-type': 'text/plain;charset=UTF-8' },",
      "Request {\n  method: 'POST',\n  url: 'http://a/b',",
      "CustomEvent {\n  type: 'tick',\n  defaultPrevented: false,",
      "CryptoKey {\n  type: 'secret',\n  extractable: false,\n  algorithm: { name: 'HMAC', ",
    ]) {
      assert.ok(text.includes(part), `${part} is not in ${text}`);
    }
  });

  it('shows a message that an error was given after it was made', () => {
    const { print } = printing();
    const text = print('log(Object.assign(new TypeError("first"), { message: "second" }))');
    assert.match(text, /^TypeError: second\n {4}at /);
  });

  it("follows what a script sets for Node's inspect", () => {
    const { print } = printing();
    const text = print(`const custom = Symbol.for('nodejs.util.inspect.custom');
      Date.prototype[custom] = (depth, options, inspect) => {
        inspect.defaultOptions.numericSeparator = true;
        return 'today';
      };
      log(10000); log([new Date()]); log(10000)`);
    assert.equal(text, '10000\n[ today ]\n10_000\n');
  });

  it("joins the pieces of a line that is written to process's streams", async () => {
    const { tenant, take } = printing({ nodeCompat: true });
    await tenant.eval(`(async () => {
      const write = (text) => process.stdout.write(text);
      write('a'); process.stderr.write('e'); await null; write('b\\n\\nc'); console.log('d'); write('last');
    })()`);
    assert.equal(take(), 'ab\n\ncd\nlast\n! e\n');
  });

  it('runs no getter and no trap', () => {
    const { tenant, print } = printing();
    print(`globalThis.ran = [];
      const spy = (object, ...keys) => {
        for (const key of keys) Object.defineProperty(object, key, { get() { ran.push(String(key)) }, enumerable: true });
        return object;
      };
      const common = [Symbol.toStringTag, Symbol.iterator, Symbol.toPrimitive, Symbol.for('nodejs.util.inspect.custom'), 'constructor', 'toString', 'x'];
      const handler = new Proxy({}, { get: (_, trap) => void ran.push(trap) });
      const proxy = (target) => new Proxy(new Proxy(target, handler), handler);
      const child = (Class, ...keys) => ((Child) => (spy(Child.prototype, ...keys), Child))(class extends Class {});
      const values = [
        spy({}, ...common), Object.create(spy({}, ...common)), spy([1], 1, ...common), spy(Array(9).fill(1), 3),
        spy(function () {}, 'name'), new (spy(class {}, 'name', Symbol.hasInstance))(), class extends spy(class {}, 'name') {},
        spy(fail(new Error('a')), 'cause', 'errors', 'name', 'message', ...common), spy(new Error('a'), 'stack'),
        fail(new Error('a', { cause: spy(new Error('b'), 'stack') })),
        new (child(Map, 'size', ...common))([[1, 2]]), new (child(Set, 'size', ...common))([1]),
        new (child(Uint8Array, 'length', 'buffer'))(2), new (child(ArrayBuffer, 'byteLength'))(2),
        new (child(RegExp, 'source', 'flags', 'global'))('a', 'g'), new (child(DataView, 'buffer'))(new ArrayBuffer(1)),
        new (child(URL, 'href', 'searchParams'))('http://a/'), new (child(Headers, 'entries', Symbol.iterator))({ a: '1' }),
        new (child(Response, 'status', 'body'))('a'), spy(new ReadableStream(), 'locked'),
        proxy({ a: 1 }), proxy([1]), proxy(function f() {}), Object.create(proxy({})),
        fail(new Error('a', { cause: proxy({}) })), Object.create(proxy(Object.create(null))),
      ];
      ran.length = 0;
      for (const value of values) {
        log(value, [value]); dir(value, { showHidden: true }); table(value); table([value]);
        log('%s', { value });
      }`);
    assert.deepEqual(tenant.evalSync('ran'), []);
    print('dir({ get x() { return ran.push("x") } }, { getters: true })');
    assert.deepEqual(tenant.evalSync('ran'), ['x']);
  });

  it('prints a vast value in a small tenant, as a line of bounded length', () => {
    const { print } = printing({ memoryMb: 64 });
    const text = '"x".repeat(9000)';
    const keys = (count, value) =>
      `((v) => Object.fromEntries(Array.from({ length: ${count} }, (_, i) => ['k' + i, v])))(${value})`;
    for (const calls of [
      `log(Array(100).fill(Array(100).fill(Array(100).fill(${text}))))`,
      `log(${keys(300, keys(300, keys(300, text)))})`,
      `log(${keys(30_000, text)})`,
      `dir(Array(60).fill().reduce((inner) => [inner, inner], ${text}), { depth: null })`,
      'log(Array(3e6).fill(1, 1), Object("x".repeat(1e7)), new Uint8Array(2e7))',
      `table(Array(1e5).fill({ a: ${text} })); table([${keys(30_000, text)}])`,
      'log(Array(1e5).fill().reduce((inner) => ({ inner }), 0)); dir(Array(1e4).fill().reduce((inner) => [inner], 0), { depth: null })',
      'for (let i = 0; i < 1000; i++) group(); log("\\n".repeat(1e6)); for (let i = 0; i < 1000; i++) groupEnd()',
    ]) {
      const { length } = print(calls);
      assert.ok(length > 100 && length < 2.1 * 2 ** 20, `${length} characters from ${calls}`);
    }
    assert.equal(
      print('log("x".repeat(2 ** 20 + 5))'),
      `${'x'.repeat(2 ** 20)}... 5 more characters\n`,
    );
  });

  it('times, traces, and warns of a label that is wrong', () => {
    const { print } = printing();
    const text = print(`console.time('t'); console.time('t'); console.timeLog('t', { a: 1 });
      console.timeEnd('t'); console.timeEnd('t'); countReset('c'); (function here() { console.trace('%d', 1) })()`);
    assert.deepEqual(
      text
        .replace(/[\d.]+m?s\b/g, 'TIME')
        .split('\n')
        .slice(0, 6),
      [
        "! Warning: Label 't' already exists for console.time()",
        't: TIME { a: 1 }',
        't: TIME',
        "! Warning: No such label 't' for console.timeEnd()",
        "! Warning: Count for 'c' does not exist",
        '! Trace: 1',
      ],
    );
    assert.match(text, /Trace: 1\n {4}at here /);
    assert.throws(() => print('table([], "a")'), { code: 'ERR_INVALID_ARG_TYPE' });
  });

  it('prints the same whatever a script has done to the built-ins', async () => {
    const lines = [];
    const make = () => {
      const error = { __proto__: Error.prototype, stack: 'Error: a\n    at here', code: 1 };
      return [
        [new Map([[1, new Set([2])]]), new Date(0), /a/g, new Uint8Array(9), new ArrayBuffer(1)],
        [new URL('http://a/?b=c'), new Headers({ a: '1' }), Promise.resolve(1), Object(1), error],
      ];
    };
    await assertSealed(
      (options) => create({ ...options, console: { log: (line) => lines.push(line) } }),
      ['console', 'inspect'],
      `((kept, out) => () => {
        out.log('%s %d', 'a', 1);
        out.group(kept[0], kept[1], class A {}, [1, , 2], { 'é\\n': '${'long line\\n'.repeat(9)}' });
        out.table([{ a: 1 }, 2]);
        out.dir(kept[0], { showHidden: true, colors: true, sorted: true });
        out.groupEnd();
        return '';
      })((${make})(), { ...console })`,
    );
    assert.equal(lines.length, 12);
    assert.deepEqual(lines, Array(3).fill(lines.slice(0, 4)).flat());
  });
});
