// A busy fresh site is warmed up with made-up requests. No script may be able to tell.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { copyPackages, eventually, listen, serve, site } from './serving.mjs';
import { warmed } from './warming.mjs';

/** Each is some state, an expression that shows it, and a statement that changes it. */
const UNDONE = {
  variable: ['let v = 1', 'v', 'v++'],
  double: ['let v = 0.5', 'v', 'v += 0.25'],
  'lazy variable': ['let v', 'v?.n', '(v ??= { n: 0 }).n++'],
  'variable set once': ['let v = "a"', 'v', 'v = "b"'],
  'small closure': ['const [g, s] = ((n) => [() => n, () => n++])(0)', 'g()', 's()'],
  field: ['const o = { n: 1 }', 'o.n', 'o.n++'],
  'double field': ['const o = { d: 0.5 }', 'o.d', 'o.d *= 1.01'],
  'field of another type': ['const o = { t: 1 }', 'o.t', 'o.t = o.t === 1 ? 1.5 : {}'],
  'added field': ['const o = { a1: 1 }', '[o.a2, Object.keys(o)]', 'o.a2 ??= 2'],
  'deleted field': ['const o = { b1: 1, b2: 2 }', 'Object.entries(o)', 'delete o.b1'],
  dictionary: ['const o = Object.create(null)', 'Object.keys(o).length', 'o["k" + i] = i'],
  'private field': [
    'const o = new (class { #n = 0; g() { return this.#n } s() { this.#n++ } })',
    'o.g()',
    'o.s()',
  ],
  'static field': ['class C { static n = 0 }', 'C.n', 'C.n++'],
  accessor: [
    'const o = { get c() { return 1 } }',
    'o.c',
    'Object.defineProperty(o, "c", { get: () => 2 })',
  ],
  frozen: ['const o = { f: 1 }', 'Object.isFrozen(o)', 'Object.freeze(o)'],
  "object's prototype": ['const o = {}, p = { q: 1 }', 'o.q', 'Object.setPrototypeOf(o, p)'],
  'object that becomes a prototype': ['const p = { r: 1 }', 'Object.create(p).r', '0'],
  'lazy constructor': ['function F() { this.x = 1 }', 'new F() instanceof F', '0'],
  'longer array': ['const a = [1, 2]', 'a.length', 'a.push(i)'],
  'shorter array': [
    'const a = Array.from({ length: 50 }, (_, i) => i)',
    'a.join()',
    'a.pop(), a.shift()',
  ],
  'array of another kind': ['const a = [1, 2]', 'a', 'a[0] = 0.5, a[1] = "s"'],
  Map: ['const m = new Map([[1, 2]])', '[...m].length', 'm.delete(1), m.set("k" + i, i)'],
  Set: ['const s = new Set([1, 2])', 's.size', 's.clear()'],
  WeakMap: ['const w = new WeakMap(), k = {}', 'w.has(k)', 'w.set(k, 1)'],
  'small typed array': ['const t = new Uint8Array(4)', 't[0]', 't[0]++, t.buffer'],
  'large typed array': ['const t = new Float64Array(4096)', 't[4000]', 't[4000]++'],
  Buffer: ['const b = Buffer.alloc(4)', '[b[0], Buffer.from("abc").byteOffset]', 'b.write("x")'],
  Date: ['const d = new Date(0)', 'd.getFullYear()', 'd.setFullYear(2000)'],
  lastIndex: ['const r = /a/g', 'r.lastIndex', 'r.exec("aaa")'],
  generator: [
    'const g = (function* () { for (let n = 0; ; ) yield n++ })()',
    'g.next().value',
    '0',
  ],
  iterator: ['const it = new Set([1, 2, 3]).values()', 'it.next().value', '0'],
  'mapped arguments': [
    'const [a, g] = Function("x", "return [arguments, () => x]")(1)',
    'g()',
    'a[0]++',
  ],
  'template object': ['const t = () => ((s) => s)`x`, seen = new Set()', 'seen.add(t()).size', '0'],
  'process.env': ['', 'process.env.SEEN', 'process.env.SEEN = "yes"'],
  Headers: ['const h = new Headers()', 'h.get("a")?.length', 'h.append("a", "b")'],
  AbortController: ['const c = new AbortController()', 'c.signal.aborted', 'c.abort()'],
};

/** The loop is long enough to be optimised, and sees the state both before and after its change. */
const probe = ([state, show, change]) => `(() => { ${state};
  const show = () => ${show}, change = (i) => { ${change} };
  return () => { const seen = [];
    for (let i = 0; i < 200; i++) { const now = show(); if (i % 50 < 2) seen.push(JSON.stringify(now)); if (i >= 50) change(i) }
    return seen } })()`;

test('each kind of state is as the entry left it, in optimised code too', async (context) => {
  const probes = Object.entries(UNDONE).map(([name, each]) => `"${name}": ${probe(each)}`);
  const { record, answers } = await warmed(
    context,
    `const probes = { ${probes.join()} };
    export let exported = 0;
    let settled = 'no', settle;
    new Promise((resolve) => (settle = resolve)).then(() => (settled = 'yes'));
    /(first)/.exec('first');
    ${site(`const seen = { match: RegExp.$1, exported: exported++, settled };
      seen.clock = performance.now();
      seen.timer = +setTimeout(() => {});
      /(second)/.exec('second');
      settle();
      for (const name in probes) seen[name] = probes[name]();
      return Response.json(seen);`)}`,
  );
  assert.equal(record.result, 'optimized', record.message);
  const seen = JSON.parse(answers[0][1]);
  assert.deepEqual([seen.variable[0], seen.variable.at(-1), seen.settled], ['1', '102', 'no']);
});

/** With each, the reason why the warm-up must give up. */
const NOT_UNDONE = {
  'a new global': [['', 'globalThis.n', 'globalThis.n = 1'], /global/],
  'a changed global': [['globalThis.n = 0', 'n', 'n++'], /global/],
  'a built-in prototype': [['', '[].extra', 'Array.prototype.extra = 1'], /prototype/],
  "a function's prototype": [
    ['function F() {}', 'new F().z', 'F.prototype = { z: 1 }'],
    /prototype/,
  ],
  'a detached buffer': [
    ['const b = new ArrayBuffer(8)', 'b.detached', 'b.detached || b.transfer()'],
    /detached/,
  ],
  'a Wasm global': [
    ['const g = new WebAssembly.Global({ value: "i32", mutable: true })', 'g.value', 'g.value++'],
    /WebAssembly/,
  ],
  "a hash's state": [
    ['const h = createHash("md5")', 'h.copy().digest("hex")', 'h.update("a")'],
    /Hash/,
  ],
  'the time zone': [['', 'new Date(0).getHours()', 'process.env.TZ = "Asia/Tokyo"'], /time zone/],
  'a template object': [
    [
      `class Base { constructor(o) { return o } }
      class Stamp extends Base { #x; static on = (o) => #x in o }
      const t = () => ((s) => s)\`x\``,
      'Stamp.on(t())',
      'Stamp.on(t()) || new Stamp(t())',
    ],
    /private field/,
  ],
  'a number that a global shares': [
    [
      'globalThis.g = 2.5; const o = { zq: 1.5 }',
      'g',
      'if (i === 50) { o.zq = 2.5; ({ zq: 0.5 }).zq = "s"; g = o.zq }',
    ],
    /global/,
  ],
  'a finalizer': [
    ['let r', '0', 'r ??= new FinalizationRegistry(() => {})'],
    /FinalizationRegistry/,
  ],
};

for (const [name, [each, reason]] of Object.entries(NOT_UNDONE)) {
  test(`a site that changes ${name} is only compiled`, async (context) => {
    const source = `import { createHash } from 'node:crypto';
      const run = ${probe(each)}; ${site('return Response.json(run())')}`;
    const { record, answers } = await warmed(context, source);
    assert.deepEqual([answers[0][0], record.result], [200, 'compiled']);
    assert.match(record.message, reason);
  });
}

test('a made-up request reaches no log, binding or server', async (context) => {
  const reached = [];
  const origin = await listen(context, (request, response) => {
    reached.push(`server ${request.url}`);
    response.end();
  });
  let served = 0;
  const { record, logged, answers } = await warmed(
    context,
    site(`const { search } = new URL(request.url);
      console.log(search);
      await env.note(search);
      context.waitUntil(Promise.reject(new Error(search)));
      await fetch('${origin}/' + search).catch(() => {});
      return new Response('done');`),
    ['/?real'],
    {
      config: { allowedOrigins: [origin] },
      bindings: () => ({ note: (search) => void reached.push(`binding ${search}`, served++) }),
    },
  );
  assert.equal(record.result, 'optimized', record.message);
  assert.deepEqual(answers, [[200, 'done']], logged('error')[0]?.message);
  const texts = new Set(reached.filter((each) => typeof each === 'string'));
  assert.deepEqual(texts, new Set(['binding ?real', 'server /?real']));
  await eventually(() => logged('error').length === served);
  assert.equal(logged('console').length, served);
  for (const { message } of [...logged('console'), ...logged('error')])
    assert.match(message, /real/);
});

test('a linked page that cannot be undone is left out', async (context) => {
  const { record } = await warmed(
    context,
    site(`const { pathname } = new URL(request.url);
      if (pathname === '/spoil') globalThis.spoilt = true;
      if (pathname === '/throw') throw new Error();
      return new Response('<a href="/spoil"></a><a href="/throw"></a>' + globalThis.spoilt);`),
    ['/', '/spoil', '/throw'],
  );
  assert.equal(record.result, 'optimized', record.message);
});

test('warmUp names the pages, or turns it off', async (context) => {
  const source = site(`if (request.url.endsWith('/named?a=1')) globalThis.spoilt = true;
    return new Response('');`);
  const { record } = await warmed(context, source, ['/'], { config: { warmUp: ['/named?a=1'] } });
  assert.match(record.message, /global/);

  const configs = {
    off: { fresh: true, warmUp: false },
    empty: { fresh: true, warmUp: [] },
    relative: { fresh: true, warmUp: ['a'] },
    plain: { warmUp: ['/'] },
  };
  const files = Object.entries(configs).flatMap(([name, config]) => [
    [`${name}/index.js`, source],
    [`${name}/donky.json`, config],
  ]);
  const { status, logged } = await serve(context, Object.fromEntries(files), {
    isolation: 'spaces',
  });
  for (const name of ['empty', 'relative', 'plain']) {
    assert.equal(await status(`/${name}/`), 503);
    assert.match(logged('error').find(({ tenant }) => tenant === name).message, /warmUp/);
  }
  for (let i = 0; i < 34; i++) assert.equal(await status('/off/'), 200);
  // Warm-ups take turns, so an earlier one would have ended before this.
  await warmed(context, source);
  assert.deepEqual(logged('warm-up'), []);
});

test('a made-up request that runs out of memory costs the site nothing', async (context) => {
  const source = site(`const all = [];
    while (!request.url.endsWith('?real')) all.push(new Array(1e5).fill(0.5));
    return new Response('well');`);
  const { record, logged } = await warmed(context, source, ['/?real']);
  assert.equal(record.result, 'compiled');
  assert.deepEqual([logged('error'), logged('stop')], [[], []]);
});

test('random numbers still differ from request to request', async (context) => {
  const source = site(`const numbers = [Math.random(), crypto.randomUUID()];
    return new Response(request.url.endsWith('?show') ? numbers.join() : '');`);
  const { record, body } = await warmed(context, source);
  assert.equal(record.result, 'optimized', record.message);
  const seen = new Set();
  for (let i = 0; i < 10; i++)
    for (const each of (await body('/a/?show')).split(',')) seen.add(each);
  assert.equal(seen.size, 20);
});

test('React gives the same pages, as text and as a stream', async (context) => {
  const source = `import { createElement as h, useId } from 'react';
    import { renderToReadableStream, renderToString } from 'react-dom/server';
    const Item = ({ n }) => h('li', { id: useId(), style: { marginTop: n } }, 'Item ', n);
    ${site(`const { pathname, search } = new URL(request.url);
      const page = search ? h('form', null, h('input', { defaultValue: search }), h('svg', { viewBox: '0 0 1 1' }))
        : h('ul', null, h('a', { href: '/stream' }), Array.from({ length: 30 }, (_, n) => h(Item, { key: n, n })));
      return new Response(pathname === '/' ? renderToString(page) : await renderToReadableStream(page));`)}`;
  const { record, answers } = await warmed(
    context,
    source,
    ['/', '/stream', '/?other', '/stream?other'],
    {
      prepare: (folder) => copyPackages(folder, 'a', ['react', 'react-dom']),
    },
  );
  assert.equal(record.result, 'optimized', record.message);
  for (const [status, body] of answers) assert.match(`${status} ${body}`, /^200 <(?:ul|form)>/);
});

test('closing the server ends a warm-up', async (context) => {
  const source = site(`while (!request.url.endsWith('?real')); return new Response('')`);
  const files = { 'a/index.js': source, 'a/donky.json': { fresh: true } };
  const { status, handler, logged } = await serve(context, files, { isolation: 'spaces' });
  for (let i = 0; i < 34; i++) assert.equal(await status('/a/?real'), 200);
  await handler.close();
  // Warm-ups take turns, so the first has ended if a second has.
  await warmed(context, site('return new Response("")'));
  assert.deepEqual(logged('warm-up'), []);
});
