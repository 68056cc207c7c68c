// Requests and responses. serve-tenants.test.mjs has the lives of the tenants.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { Exchange } from '../../dist/serve/exchange.js';
import { ask, eventually, listen, saying, serve, site } from './serving.mjs';
import { MB, ROOT, deferred, onOneBackend } from './support.mjs';

const WHERE = site(`return new Response(
  [env.name, request.url, request.headers.get('x-forwarded-prefix')].join(' '))`);
const ECHO = site('return new Response(request.body)');
const named = (name) => ({
  [`${name}/index.js`]: WHERE,
  [`${name}/donky.json`]: { env: { name } },
});

onOneBackend(({ isolation }) => {
  const start = (context, files, options) => serve(context, files, { isolation, ...options });

  it('routes by path and by host name, and to nothing outside its tenants', async (context) => {
    const files = { ...named('a'), ...named('b'), ...named('shop.example'), ...named('.hidden') };
    const { body, status } = await start(context, files);
    const at = (host) => ({ headers: { host, 'x-forwarded-prefix': '/forged' } });
    assert.equal(await body('/a/x?y=1', at('h')), 'a http://h/x?y=1 /a');
    assert.equal(await body('/a', at('h')), 'a http://h/ /a');
    assert.equal(await body('/b/x', at('A.localhost:80')), 'a http://a.localhost/b/x ');
    assert.equal(await body('/a/', at('shop.example')), 'shop.example http://shop.example/a/ ');
    assert.equal(await status('/a/', at('c.localhost')), 404);
    for (const path of ['/', '/c/', '/.hidden/', '/%2e%2e/', '/a%2f..%2fb/', '/a%00/']) {
      assert.equal(await status(path), 404, path);
    }
    assert.equal(await status('/a/', at('a/b')), 400);
  });

  it('finds the entry of each kind of tenant, saved as people save it', async (context) => {
    const { body } = await start(context, {
      'ts/index.ts': `\ufeffconst word: string = 'ts';\r\n${site('return new Response(word)')}`,
      'main/package.json': { main: 'src/app.js' },
      'main/src/app.js': saying('main'),
      'exports/package.json': { name: 'app', exports: { worker: './worker.js' } },
      'exports/worker.js': saying('exports'),
      'common/index.js': `module.exports = { fetch: (_, env) => new Response(env.word) }`,
      'common/donky.json': '\ufeff{\r\n"env": { "word": "common" }\r\n}\r\n',
    });
    for (const name of ['ts', 'main', 'exports', 'common']) {
      assert.equal(await body(`/${name}/`), name);
    }
  });

  it('serves an unmodified Hono app', async (context) => {
    const { folder, get, body } = await start(context, {
      'app/index.ts': `import { Hono } from 'hono';
        import { setCookie } from 'hono/cookie';
        import { etag } from 'hono/etag';
        import { streamText } from 'hono/streaming';
        const app = new Hono<{ Bindings: { greeting: string } }>();
        app.get('/hello/:name', etag(), (c) => c.text(c.env.greeting + c.req.param('name') + c.req.query('end')));
        app.post('/sum', async (c) => {
          const { a, b } = await c.req.json();
          setCookie(c, 'a', '1');
          setCookie(c, 'b', '2');
          return c.json({ sum: a + b }, 201);
        });
        app.get('/count', (c) => streamText(c, async (out) => {
          for (const n of '123') { await out.write(n); await out.sleep(1) }
        }));
        export default app;`,
      'app/donky.json': { env: { greeting: 'hi ' } },
    });
    cpSync(join(ROOT, 'node_modules/hono'), join(folder, 'app/node_modules/hono'), {
      recursive: true,
    });
    const hello = await get('/app/hello/zo%C3%AB?end=!');
    assert.equal(hello.body, 'hi zoë!');
    const headers = { 'if-none-match': hello.headers.etag };
    assert.equal((await get('/app/hello/zo%C3%AB?end=!', { headers })).status, 304);
    const sum = await get('/app/sum', { method: 'POST', body: '{"a":1,"b":2}' });
    assert.deepEqual([sum.status, sum.body], [201, '{"sum":3}']);
    assert.deepEqual(sum.headers['set-cookie'], ['a=1; Path=/', 'b=2; Path=/']);
    assert.equal(await body('/app/count'), '123');
    assert.equal(await body('/app/none'), '404 Not Found');
  });

  it('answers a short request with one call, and reads only a long body in chunks', async (context) => {
    const { body } = await start(context, {
      'text/index.js': site('return new Response(await request.text())'),
      'echo/index.js': ECHO,
    });
    const spies = ['read', 'write'].map((name) => context.mock.method(Exchange.prototype, name));
    // The dispatcher itself writes the call's result.
    const counts = () => spies.map(({ mock }) => mock.callCount());
    let requests = 0;
    for (const sent of [undefined, 'plain', 'é😀']) {
      for (const path of ['/text/', '/echo/']) {
        assert.equal(await body(path, { method: 'POST', body: sent }), sent ?? '');
        assert.deepEqual(counts(), [0, ++requests]);
      }
    }
    const long = 'é'.repeat(100_000);
    assert.equal(await body('/text/', { method: 'POST', body: long }), long);
    assert.ok(counts()[0] > 1 && counts()[1] > requests + 2);
  });

  it('serves a short body that comes late, or not at all', async (context) => {
    const { url, logged } = await start(context, {
      'a/index.js': site(`console.log('begun'); return new Response(await request.text())`),
    });
    const sending = request(`${url}/a/`, { method: 'POST', headers: { 'content-length': 4 } });
    sending.write('la');
    await eventually(() => logged('console').length === 1);
    const [response] = await once(sending.end('te'), 'response');
    assert.equal(await text(response), 'late');
  });

  it('keeps repeated and UTF-8 headers, whatever the body and the server', async (context) => {
    const { url, handler } = await start(context, {
      'a/index.js': site(`const kind = request.url.split('/').pop();
        const body = { ascii: 'e', text: 'é', stream: ReadableStream.from([Uint8Array.of(101)]) }[kind];
        const headers = [['x', request.headers.get('x') + 'é'], ['set-cookie', 'a'], ['set-cookie', 'b']];
        return new Response(body, { headers })`),
    });
    const wrapped = await listen(context, (incoming, response) =>
      handler(incoming, response.setHeader('x-outer', '1')),
    );
    for (const origin of [url, wrapped]) {
      for (const [kind, sent] of Object.entries({ ascii: 'e', text: 'é', stream: 'e', none: '' })) {
        const { headers, body } = await ask(origin, `/a/${kind}`, { headers: { X: ['1', '2'] } });
        assert.deepEqual(
          [headers.x, headers['set-cookie'], body],
          ['1, 2\xc3\xa9', ['a', 'b'], sent],
        );
      }
    }
  });

  it('relays a request and its response as they arrive', async (context) => {
    const seen = deferred();
    const origin = await listen(context, async (incoming, response) => {
      if (incoming.url === '/events') {
        response.write('first');
        await seen.promise;
        response.end('last');
      } else if (incoming.url === '/moved') {
        response.writeHead(302, { location: '/events' }).end();
      } else {
        const sizes = [incoming.headers['content-length'], (await text(incoming)).length];
        response.setHeader('content-encoding', 'gzip').end(gzipSync(sizes.join()));
      }
    });
    const { url, body, status } = await start(context, {
      'a/index.js': site(`const to = env.origin + new URL(request.url).pathname;
        const answer = await fetch(new Request(to, request));
        return new Response(answer.body, answer)`),
      'a/donky.json': { allowedOrigins: [origin], env: { origin }, memoryMb: 24 },
    });
    const [events] = await once(request(`${url}/a/events`).end(), 'response');
    const chunks = events.setEncoding('utf8')[Symbol.asyncIterator]();
    assert.equal((await chunks.next()).value, 'first');
    seen.resolve();
    assert.equal((await chunks.next()).value, 'last');
    assert.equal(await status('/a/moved'), 302);
    for (const size of [3, 32 * MB]) {
      assert.equal(await body('/a/', { method: 'PUT', body: 'x'.repeat(size) }), `${size},${size}`);
    }
  });

  it('closes a relayed request when its client leaves, and logs no error', async (context) => {
    const closed = deferred();
    const origin = await listen(context, (_, response) => {
      response.on('close', closed.resolve).write('first');
    });
    const { url, handler, logged } = await start(context, {
      'a/index.js': site('return fetch(env.origin, request)'),
      'a/donky.json': { allowedOrigins: [origin], env: { origin } },
    });
    const [response] = await once(request(`${url}/a/`).end(), 'response');
    await once(response, 'data');
    response.destroy();
    await Promise.all([closed.promise, handler.idle()]);
    assert.deepEqual(logged('error'), []);
  });

  it('leaves no work behind a request that it has streamed or watched', async (context) => {
    const { body, handler, logged } = await start(context, {
      'a/index.js': site(`request.signal.throwIfAborted();
        return new Response(request.url.endsWith('short') ? 'x' : 'x'.repeat(70000))`),
      'a/donky.json': { fresh: true, concurrency: 1 },
    });
    for (const path of ['short', 'long', 'short']) assert.match(await body(`/a/${path}`), /^x+$/);
    await handler.idle();
    assert.deepEqual(logged('error'), []);
  });

  it('streams both ways at once', async (context) => {
    const { url } = await start(context, { 'echo/index.js': ECHO });
    const sending = request(`${url}/echo/`, { method: 'POST' });
    sending.write('one');
    const [response] = await once(sending, 'response');
    const chunks = response.setEncoding('utf8')[Symbol.asyncIterator]();
    assert.equal((await chunks.next()).value, 'one');
    sending.end('two');
    assert.equal((await chunks.next()).value, 'two');
    assert.ok((await chunks.next()).done);
  });

  it("passes on a body that is larger than the tenant's memory", async (context) => {
    const { url } = await start(context, { 'echo/index.js': ECHO }, { defaults: { memoryMb: 24 } });
    const sent = randomBytes(32 * MB);
    const [response] = await once(request(`${url}/echo/`, { method: 'PUT' }).end(sent), 'response');
    const hash = createHash('sha1');
    for await (const chunk of response) hash.update(chunk);
    assert.equal(hash.digest('hex'), createHash('sha1').update(sent).digest('hex'));
  });

  it('holds a tenant back for a slow client, and tells it when the client goes', async (context) => {
    const { url, logged } = await start(context, {
      'a/index.js': site(`let sent = 0;
        for (const each of [new Request(request), request]) each.signal.onabort = () => console.log('aborted');
        return new Response(new ReadableStream({
          pull(controller) { sent += 2 ** 16; controller.enqueue(new Uint8Array(2 ** 16)) },
          cancel() { console.log(sent < 2 ** 25) },
        }))`),
    });
    const [response] = await once(request(`${url}/a/`).end(), 'response');
    await sleep(1000);
    response.destroy();
    await eventually(() => logged('console').length === 3);
    const lines = logged('console').map(({ message }) => message);
    assert.deepEqual(lines.sort(), ['aborted', 'aborted', 'true']);
    assert.equal(logged('request')[0].incomplete, true);
  });

  it('refuses a body beyond the limit, whether or not its size was declared', async (context) => {
    const { status } = await start(context, {
      'a/index.js': site('await request.text(); return new Response()'),
      'a/donky.json': { maxBodyMb: 1 / 1024 },
    });
    for (const headers of [{}, { 'transfer-encoding': 'chunked' }]) {
      const post = (size) => status('/a/', { method: 'POST', headers, body: 'x'.repeat(size) });
      assert.deepEqual([await post(1024), await post(1025)], [200, 413]);
    }
  });

  it('sends no body for HEAD or 204, and cuts off one that fails', async (context) => {
    const { get } = await start(context, {
      'a/index.js': saying('four'),
      'sized/index.js': site(`return new Response(null, { headers: { 'content-length': 7 } })`),
      'empty/index.js': site('return new Response(null, { status: 204 })'),
      'broken/index.js': site(`return new Response(new ReadableStream({
        start(controller) { controller.enqueue(new Uint8Array(1)); setTimeout(() => controller.error(1), 20) } }))`),
    });
    const head = await get('/a/', { method: 'HEAD' });
    assert.deepEqual([head.headers['content-length'], head.body], ['4', '']);
    assert.equal((await get('/sized/', { method: 'HEAD' })).headers['content-length'], '7');
    assert.equal((await get('/sized/')).headers['content-length'], '0');
    assert.equal((await get('/empty/')).headers['content-length'], undefined);
    await assert.rejects(get('/broken/'), { code: 'ECONNRESET' });
  });

  it("keeps a tenant's text out of the connection's own headers", async (context) => {
    const { get } = await start(context, {
      'a/index.js':
        site(`return new Response('body', { headers: { 'content-length': '1', connection: 'upgrade',
        'transfer-encoding': 'chunked', 'x-accel-redirect': '/private', 'x-kept': 'yes' } })`),
      'b/index.js': site(`return new Response('', { headers: { 'set-cookie': 'z', x: '\\x01' } })`),
    });
    const { headers, body } = await get('/a/');
    assert.equal(body, 'body');
    assert.deepEqual(
      ['content-length', 'connection', 'transfer-encoding', 'x-accel-redirect', 'x-kept'].map(
        (name) => headers[name],
      ),
      ['4', 'keep-alive', undefined, undefined, 'yes'],
    );
    const forged = await get('/b/');
    assert.deepEqual([forged.status, forged.headers['set-cookie']], [500, undefined]);
  });

  it('grants fetch by the config, and finishes waitUntil after the response', async (context) => {
    let told = 0;
    const origin = await listen(context, (_, response) => response.end(String(++told)));
    const { body, handler } = await start(context, {
      'with/index.js':
        site(`context.waitUntil(new Promise((go) => setTimeout(go, 50)).then(() => fetch(env.origin)));
        return fetch(env.origin)`),
      'with/donky.json': { allowedOrigins: [origin], env: { origin } },
      'without/index.js': site('return new Response(typeof fetch)'),
    });
    assert.match(await body('/with/'), /^[12]$/);
    await handler.idle();
    assert.equal(told, 2);
    assert.equal(await body('/without/'), 'undefined');
  });
});
