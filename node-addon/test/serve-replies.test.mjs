// What lies around a site: a full connection, middleware, HTTP/2, a hook, and the host's timers.
import assert from 'node:assert/strict';
import { createHook } from 'node:async_hooks';
import { once } from 'node:events';
import { request } from 'node:http';
import { connect, createServer } from 'node:http2';
import { text } from 'node:stream/consumers';
import { it } from 'node:test';
import { createGunzip, createGzip } from 'node:zlib';
import { ask, eventually, handlerFor, listen, serve, site } from './serving.mjs';
import { MB, onOneBackend } from './support.mjs';
import { openWire, requestText } from './wire.mjs';

const APP = site(`const [, path, size] = new URL(request.url).pathname.split('/');
  if (path === 'signal') request.signal;
  if (path === 'read') await request.text();
  if (path === 'echo') return Response.json([[...request.headers.keys()][0], await request.text()]);
  if (path === 'hang') await new Promise((resolve) => context.waitUntil(new Promise(() => {})));
  if (path === 'relay') return fetch('https://virtual.test/', request);
  if (path === 'events') return new Response(new ReadableStream({ start: (queue) => queue.enqueue('first') }));
  if (path === 'broken') return new Response(new ReadableStream({ pull: (queue) => queue.error(new Error('broken')) }));
  return new Response('x'.repeat(size ?? 1));`);

/** As Express's `compression` does, it ends the response later, and calls no callback of a write. */
function compress(response) {
  const gzip = createGzip();
  const [write, end, on] = ['write', 'end', 'on'].map((name) => response[name].bind(response));
  const { writeHead } = response;
  gzip.on('data', write).on('end', end);
  Object.assign(response, {
    writeHead(...args) {
      response.removeHeader('content-length');
      return writeHead.apply(response, args);
    },
    write: (chunk) => gzip.write(chunk),
    end: (chunk) => gzip.end(chunk),
    flush: () => gzip.flush(),
    on: (event, listener) => (event === 'drain' ? gzip.on(event, listener) : on(event, listener)),
  });
}

onOneBackend(({ isolation }) => {
  const filesWith = (config = {}) => ({ 'a/index.js': APP, 'a/donky.json': config });

  /** Sends `sent` on a connection that has no room for any response. */
  async function startFull(context, sent, config) {
    const made = handlerFor(context, filesWith(config), { isolation });
    const url = await listen(context, (request, response) => {
      if (request.headers.host === 'a.localhost') request.socket.write(Buffer.alloc(64 * MB));
      made.handler(request, response);
    });
    await ask(url, '/a/');
    const wire = openWire(context, url);
    wire.socket.pause();
    wire.send(sent);
    return { ...made, url };
  }

  it('serves others while a short response waits for its client', async (context) => {
    for (const path of ['/plain', '/signal']) {
      const { url, handler, logged } = await startFull(context, requestText(`GET ${path}`), {
        concurrency: 1,
      });
      await eventually(async () => /^donky_requests_active{.*} 1$/m.test(await handler.metrics()));
      assert.equal((await ask(url, '/a/')).status, 200);
      assert.deepEqual(logged('error'), []);
    }
  });

  it('ends a request whose client does not take the 408 or the 504', async (context) => {
    const texts = [requestText('POST /read', ['Content-Length: 2'], 'a'), requestText('GET /hang')];
    const check = async (sent) => {
      const { handler, logged } = await startFull(context, sent, { timeoutMs: 700 });
      await eventually(() => logged('request').length === 2);
      await handler.idle();
    };
    await Promise.all(texts.map(check));
  });

  it('sends short, long and endless responses through middleware that compresses', async (context) => {
    const { handler, logged } = handlerFor(context, filesWith(), { isolation });
    const url = await listen(context, (request, response) => {
      compress(response);
      handler(request, response);
    });
    const open = async (path) => {
      const [response] = await once(request(url + path, { agent: false }).end(), 'response');
      const gunzip = createGunzip().setEncoding('utf8');
      return response.on('error', (error) => gunzip.destroy(error)).pipe(gunzip);
    };
    for (const size of [2000, MB]) {
      assert.equal((await (await open(`/a/text/${size}`)).toArray()).join('').length, size);
    }
    const events = await open('/a/events');
    assert.deepEqual(await once(events, 'data'), ['first']);
    events.destroy();
    assert.deepEqual(logged('error'), []);
  });

  it('takes a body of no declared length over HTTP/2', async (context) => {
    const { handler } = handlerFor(context, filesWith(), { isolation });
    const server = createServer(handler).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const client = connect(`http://127.0.0.1:${server.address().port}`);
    context.after(() => (client.destroy(), server.close()));
    for (const body of ['', 'short', 'x'.repeat(MB)]) {
      const stream = client.request({ ':method': 'POST', ':path': '/a/echo', accept: '*/*' });
      assert.deepEqual(JSON.parse(await text(stream.end(body))), ['accept', body]);
    }
  });

  it('logs the failure of a stream once', async (context) => {
    const { get, handler, logged } = await serve(context, filesWith(), { isolation });
    await assert.rejects(get('/a/broken'));
    await handler.idle();
    await get('/a/');
    assert.equal(logged('error').length, 1);
  });

  it("says why a GET's body cannot pass a hook, and lets an empty one pass", async (context) => {
    const files = filesWith({ allowedOrigins: ['https://virtual.test'] });
    const fetch = { onRequest: ({ method }) => new Response(method) };
    const { body, status, logged } = await serve(context, files, { isolation, fetch });
    const headers = { 'transfer-encoding': 'chunked' };
    assert.equal(await body('/a/relay', { headers }), 'GET');
    assert.equal(await status('/a/relay', { headers, body: 'a query' }), 500);
    assert.match(logged('error')[0].message, /GET request with a body.*onRequest/);
  });

  it('makes no timer for a short request', async (context) => {
    const { status } = await serve(context, filesWith(), { isolation });
    await status('/a/');
    const makers = [];
    const hook = createHook({
      init(_, type) {
        // Node's own timers, for connections, have other callers.
        const caller = type === 'Timeout' && /setTimeout.*\n(.*)/.exec(new Error().stack)?.[1];
        if (/serve\/(?:lifetime|exchange|dispatcher|request-body)/.test(caller))
          makers.push(caller);
      },
    }).enable();
    context.after(() => hook.disable());
    await status('/a/');
    await status('/a/read', { method: 'POST', body: 'short' });
    assert.deepEqual(makers, []);
    await status(`/a/text/${MB}`);
    assert.notDeepEqual(makers, []);
  });
});
