// Calls from one site to another.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request } from 'node:http';
import { it } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { binderOf } from '../../dist/serve/binder.js';
import { eventually, saying, serve, site } from './serving.mjs';
import { MB, deferred, onEachBackend } from './support.mjs';
import { accepting, serveSockets } from './websockets.mjs';

const ECHO = site(`return Response.json({
  method: request.method, url: request.url, headers: Object.fromEntries(request.headers), body: await request.text(),
})`);
const RELAY = site('return env.B.fetch(request)');

/** The site `a` gives the result of `script` as JSON, and is bound to `b` as `B`. */
const calling = (script, b, config) => ({
  'a/donky.json': { services: { B: 'b', NONE: 'none' } },
  'a/index.js': site(`const { B } = env;
    const why = (promise) => promise.then(({ status }) => status, (error) => String(error));
    return Response.json(await (async () => { ${script} })())`),
  'b/donky.json': config ?? {},
  'b/index.js': b,
});

async function resultOf(context, files, options, given) {
  const server = await serve(context, files, options);
  const { status, body } = await server.get('/a/', given);
  assert.equal(status, 200, JSON.stringify(server.logged('error')));
  return { ...server, result: JSON.parse(body) };
}

it('gives the callee the request as it was made, and counts it as its own', async (context) => {
  const script = `
    const response = await B.fetch('https://c.localhost:8/c/../x?y#z', { method: 'PUT', body: 'é', headers: { a: '\\xe9' } });
    return [await response.json(), response.url, [...response.headers.keys()], typeof fetch]`;
  const files = { ...calling(script, ECHO), 'c/index.js': saying('c') };
  const { result, logged, handler } = await resultOf(context, files);
  const url = 'https://c.localhost:8/x?y';
  const headers = {
    a: 'é',
    'content-length': '2',
    'content-type': 'text/plain;charset=UTF-8',
    host: 'c.localhost:8',
  };
  const keys = ['content-length', 'content-type'];
  assert.deepEqual(result, [{ method: 'PUT', url, headers, body: 'é' }, url, keys, 'undefined']);
  await handler.idle();
  const { tenant, caller, path, status } = logged('request').find((each) => each.tenant !== 'a');
  assert.deepEqual([tenant, caller, path, status], ['b', 'a', '/x', 200]);
  assert.match(await handler.metrics(), /donky_requests_total{tenant="b",status="2xx"} 1\n/);
});

it("refuses any name from an engine but those in the site's env", async () => {
  const envOf = (site, { service }) => {
    const ADMIN = service('admin');
    return site === 'staff' ? { ADMIN } : {};
  };
  const source = { config: { env: {}, services: { B: 'b' } } };
  const peersOf = async (site) => (await binderOf(envOf, {})(site, source)).peers.transportTo;
  const call = { config: {} };
  const [staff, other] = [await peersOf('staff'), await peersOf('other')];
  assert.ok(staff('admin', call, {}) && other('b', call, {}));
  for (const name of ['admin', 'B', ['b'], null]) {
    assert.throws(() => other(name, call, {}), { code: 'ERR_DONKY_DENIED' });
  }
});

it('binds a site that has replaced built-ins', async (context) => {
  const files = calling('', saying('b'));
  files['a/index.js'] = `const trip = () => { throw new Error('tripped') };
    for (const key of ['fetch', 'site', 0, 1]) Object.defineProperty(Object.prototype, key, { get: trip, set: trip });
    Array.prototype[Symbol.iterator] = RegExp.prototype.exec = globalThis.Request = trip;
    export default { fetch: (request, env) => env.B.fetch(request) }`;
  assert.equal(await (await serve(context, files)).body('/a/'), 'b');
});

it('follows redirects within the callee, and decodes its bodies', async (context) => {
  const b = site(`const { hostname } = new URL(request.url);
    if (hostname === 'b') return Response.redirect('http://c.localhost/c/');
    return new Response('b as ' + hostname, { headers: [['content-encoding', 'gzip'], ['set-cookie', 'a=1'], ['set-cookie', 'b=2']] })`);
  const script = `const response = await B.fetch('http://b/');
    return [await response.text(), response.redirected, response.headers.getSetCookie(),
      await why(B.fetch('http://b/', { redirect: 'manual' })), await why(B.fetch('http://x/', { method: 'HEAD' }))]`;
  const { result } = await resultOf(context, { ...calling(script, b), 'c/index.js': saying('c') });
  assert.deepEqual(result, ['b as c.localhost', true, ['a=1', 'b=2'], 302, 200]);
});

it("fails clearly, and shows nothing of the callee's error", async (context) => {
  const b = site(`if (request.url.endsWith('throw')) throw new Error('hunter2');
    return new Response(await request.text(), { status: Number(request.url.slice(-3)) })`);
  const script = `return Promise.all([
    B.fetch('http://b/throw'), B.fetch('http://b/500'), B.fetch('http://b/404'), env.NONE.fetch('http://b/'),
    B.fetch('http://b/200', { method: 'POST', body: new Uint8Array(3e6) }),
    B.fetch('ftp://b/'), B.fetch('http://b/', { method: 'FOO' }),
    B.fetch('http://b/200', { headers: { upgrade: 'WebSocket' } }),
  ].map(why))`;
  const { result, logged } = await resultOf(context, calling(script, b, { maxBodyMb: 1 }));
  assert.deepEqual(result, [
    "TypeError: The site 'b' failed, and its log says why",
    500,
    404,
    "TypeError: There is no site 'none' for this binding",
    413,
    'TypeError: A site takes only HTTP and HTTPS URLs',
    'TypeError: A site takes no FOO request',
    'TypeError: fetch cannot open a WebSocket',
  ]);
  assert.match(logged('error').find(({ tenant }) => tenant === 'b').message, /hunter2/);
});

it("holds calls to the callee's queue and deadline", async (context) => {
  const script = `await why(B.fetch('http://b/', { method: 'HEAD' }));
    return (await Promise.all([1, 2].map(() => why(B.fetch('http://b/'))))).sort()`;
  const b = site(`if (request.method === 'GET') await new Promise((go) => setTimeout(go, 1e6));
    return new Response()`);
  const config = { concurrency: 1, maxQueue: 0, timeoutMs: 500 };
  assert.deepEqual((await resultOf(context, calling(script, b, config))).result, [429, 504]);
});

it('bounds the open calls of a request, and those of an instance', async (context) => {
  const [full, refused] = [deferred(), deferred()];
  const open = {};
  const hold = async (url) => {
    open[url] = (open[url] ?? 0) + 1;
    if (Object.values(open).reduce((a, b) => a + b) === 192) full.resolve();
    await Promise.all([full.promise, refused.promise]);
  };
  const script = `const call = () => B.fetch(request.url).catch((error) => env.refused(error.code));
    return (await Promise.all(Array.from({ length: 40 }, call))).length`;
  const b = site('await env.hold(request.url); return new Response()');
  const { body } = await serve(context, calling(script, b, { concurrency: 256 }), {
    defaults: { memoryMb: 24 },
    bindings: () => ({ hold, refused: (code) => refused.resolve([code, { ...open }]) }),
  });
  const urls = [1, 2, 3, 4, 5, 6].map((n) => `/a/${n}`);
  const answers = urls.map((url) => body(url));
  await full.promise;
  assert.equal(await body('/a/more'), '40');
  const [code, counts] = await refused.promise;
  assert.deepEqual([code, Object.values(counts)], ['ERR_DONKY_LIMIT', Array(6).fill(32)]);
  assert.deepEqual(await Promise.all(answers), Array(6).fill('40'));
});

it('passes on only the addresses that the server has vouched for', async (context) => {
  const script = `const seen = async (init) => {
      const { headers } = await (await B.fetch('http://b/', init)).json();
      return [headers['x-forwarded-for'], headers['cf-connecting-ip'], headers['x-forwarded-proto'], headers.other];
    };
    const forged = { 'x-forwarded-for': '192.0.2.6', 'cf-connecting-ip': '192.0.2.77', 'x-forwarded-proto': 'http', other: '192.0.2.6' };
    return [await seen({ headers: request.headers }), await seen({ headers: forged })]`;
  const headers = { 'x-forwarded-for': '192.0.2.7', 'x-forwarded-proto': 'https' };
  const files = calling(script, ECHO);
  assert.deepEqual((await resultOf(context, files, { trustProxy: true }, { headers })).result, [
    ['192.0.2.7', '192.0.2.7', 'https', null],
    [null, null, null, '192.0.2.6'],
  ]);
});

it('streams both ways at once, and aborts the callee when the client leaves', async (context) => {
  const aborted = deferred();
  const files = {
    ...calling(
      '',
      site(`request.signal.onabort = () => env.aborted(); return new Response(request.body)`),
    ),
    'a/index.js': RELAY,
  };
  const { url, handler } = await serve(context, files, {
    bindings: () => ({ aborted: aborted.resolve }),
  });
  const sending = request(`${url}/a/`, { method: 'POST' }).on('error', () => {});
  sending.write('first');
  const [response] = await once(sending, 'response');
  assert.equal(String(await once(response, 'data')), 'first');
  sending.write('second');
  assert.equal(String(await once(response, 'data')), 'second');
  sending.destroy();
  await aborted.promise;
  await handler.idle();
});

it('relays a body that is larger than either site', async (context) => {
  const files = { ...calling('', site('return new Response(request.body)')), 'a/index.js': RELAY };
  const { url } = await serve(context, files, { defaults: { memoryMb: 24 } });
  const sent = Buffer.alloc(25 * MB, 'abcdefg');
  const sending = request(`${url}/a/`, { method: 'POST' }).end(sent);
  const [response] = await once(sending, 'response');
  assert.ok(sent.equals(Buffer.concat(await response.toArray())));
});

it("aborts a call by its signal, and waits for the callee's own work", async (context) => {
  const [arrived, aborted, finish] = [deferred(), deferred(), deferred()];
  const env = {
    arrive: arrived.resolve,
    abort: aborted.resolve,
    arrived: () => arrived.promise,
    finish: () => finish.promise,
  };
  const b = site(`context.waitUntil(env.finish());
    await new Promise((go) => { request.signal.onabort = go; env.arrive() });
    env.abort();
    return new Response()`);
  const script = `const aborter = new AbortController();
    env.arrived().then(() => aborter.abort('enough'));
    return why(B.fetch('http://b/', { signal: aborter.signal }))`;
  const { result, handler } = await resultOf(context, calling(script, b), { bindings: () => env });
  assert.equal(result, 'enough');
  await aborted.promise;
  assert.match(await handler.metrics(), /donky_requests_active{tenant="b"} 1\n/);
  finish.resolve();
  await handler.idle();
});

it('cuts off a response whose callee fails half-way', async (context) => {
  const b = site(`let pulls = 0;
    return new Response(new ReadableStream({ pull: (output) => pulls++ < 9 ? output.enqueue(new Uint8Array(5e4)) : output.error(1) }))`);
  const script = `return why((await B.fetch('http://b/')).arrayBuffer())`;
  assert.match((await resultOf(context, calling(script, b))).result, /could not read/);
});

onEachBackend(({ isolation }) => {
  it('takes services from the module, at any depth of env', async (context) => {
    const files = {
      'a/donky.json': { fresh: true },
      'a/index.js': site(`return env.all[0].b.fetch(request)`),
      'b/index.js': saying('b'),
    };
    const bindings = (_, { service }) => ({ all: [{ b: service('b') }] });
    const { body } = await serve(context, files, { isolation, bindings });
    assert.deepEqual(
      await Promise.all(Array.from({ length: 8 }, () => body('/a/'))),
      Array(8).fill('b'),
    );
  });

  it('serves a site that calls itself while all its places are taken', async (context) => {
    const entry = site(`const left = Number(new URL(request.url).search.slice(1));
      return new Response(left && 1 + await (await env.SELF.fetch('http://self/?' + (left - 1))).json())`);
    const config = { services: { SELF: 'a' }, fresh: true, concurrency: 2 };
    const { body } = await serve(
      context,
      { 'a/donky.json': config, 'a/index.js': entry },
      { isolation },
    );
    assert.deepEqual(await Promise.all([3, 1, 2].map((n) => body(`/a/?${n}`))), ['3', '1', '2']);
  });
});

for (const [name, calls, config, limit, most] of [
  ['one call', 'await go()', {}, /32 deep/, 33],
  ['calls in turn', 'await go(); await go()', {}, /128 calls/, 257],
  ['calls at once', 'await Promise.all([go(), go()])', { concurrency: 2 }, /128 calls/, 257],
  ["a binding's callback", 'await env.later(async () => void (await go()))', {}, /32 deep/, 33],
  [
    'a callback that all share',
    'await env.later((globalThis.all ??= twice))',
    {},
    /128 calls/,
    257,
  ],
  ["a callback's callback", 'await env.later(() => env.later(twice))', {}, /128 calls/, 257],
  [
    "a stream's read",
    'await env.read(new ReadableStream(source, { highWaterMark: 0 }))',
    {},
    /32 deep/,
    33,
  ],
  ['a call from a timer', 'setTimeout(go)', {}, /32 deep/, 33],
  ['a fresh site', 'await go()', { fresh: true }, /32 deep/, 33],
]) {
  it(`ends a cycle by ${name}`, async (context) => {
    const entry =
      site(`const go = () => env.SELF.fetch('http://self/').catch((error) => console.log(error.code, error.message));
      const twice = async () => { await go(); await go() };
      const source = { pull: (output) => go().then(() => output.close()) };
      ${calls}; return new Response()`);
    const files = { 'a/donky.json': { ...config, services: { SELF: 'a' } }, 'a/index.js': entry };
    const { status, logged, handler } = await serve(context, files, {
      bindings: () => ({
        later: (callback) => nextTurn().then(callback),
        read: (stream) => stream.getReader().read(),
      }),
    });
    assert.equal(await status('/a/'), 200);
    await eventually(() => logged('console').some(({ message }) => limit.test(message)));
    await handler.idle();
    assert.equal(logged('request').length, most);
    assert.match(logged('console')[0].message, /^ERR_DONKY_LIMIT/);
  });
}

it('lets a WebSocket call its own site for as long as it lasts', async (context) => {
  const entry = accepting(`if (path === '/inner') return new Response('answer');
    socket.onmessage = () => env.SELF.fetch('http://self/inner').then((got) => got.text(), String).then((text) => socket.send(text))`);
  const socket = await (await serveSockets(context, entry, { services: { SELF: 'a' } })).open();
  for (let i = 0; i < 130; i++) assert.equal(await socket.ask('go'), 'answer');
});

it('refuses a cycle that has no room, and serves two sites that wait for each other', async (context) => {
  const both = deferred();
  let count = 0;
  const meet = () => (++count === 2 && both.resolve(), both.promise);
  const entry = site(`if (request.method === 'POST') return new Response('served');
    if (env.meet) await env.meet();
    return env.OTHER.fetch('http://other/', { method: 'POST' })`);
  const files = {
    'a/donky.json': { concurrency: 1, services: { OTHER: 'b' } },
    'b/donky.json': { concurrency: 1, services: { OTHER: 'a' } },
    'c/donky.json': { concurrency: 1, maxConnections: 0, services: { OTHER: 'c' } },
    ...Object.fromEntries(['a', 'b', 'c'].map((name) => [`${name}/index.js`, entry])),
  };
  const { body } = await serve(context, files, {
    bindings: (name) => (name === 'c' ? {} : { meet }),
  });
  assert.deepEqual(await Promise.all(['/a/', '/b/', '/c/'].map((path) => body(path))), [
    'served',
    'served',
    'Service Unavailable\n',
  ]);
});
