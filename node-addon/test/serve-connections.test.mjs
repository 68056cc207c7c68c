// Clients that wait to be invited, send too much, pipeline, or stall.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { it } from 'node:test';
import { createServerFor } from '../../dist/serve/server.js';
import { ask, eventually, handlerFor, listen, serve, site } from './serving.mjs';
import { MB, onOneBackend } from './support.mjs';
import { openWire, parseResponse, requestText } from './wire.mjs';

const APP = site(`const path = new URL(request.url).pathname.slice(1);
  console.log(path);
  if (path === 'peek') await request.body.getReader().read();
  if (path === 'deny' || path === 'peek') return new Response('no', { status: 401 });
  if (path === 'echo') return new Response(request.body);
  if (path === 'fail') return new Response(request.body.pipeThrough(new TransformStream({ transform() { throw 1 } })));
  if (path === 'hang') await new Promise((resolve) => (request.signal.onabort = resolve));
  if (path === 'large') return new Response('x'.repeat(60_000));
  if (path === 'flood') return new Response(new ReadableStream({ pull: (queue) => queue.enqueue(new Uint8Array(2 ** 16)) }));
  return new Response('<' + path + await request.text() + '>')`);

const expecting = (line, size) =>
  requestText(line, ['Expect: 100-continue', `Content-Length: ${size}`]);

onOneBackend(({ isolation }) => {
  async function start(context, config) {
    const server = await serve(
      context,
      { 'a/index.js': APP, 'a/donky.json': config ?? {} },
      { isolation },
    );
    const open = (text) => {
      const wire = openWire(context, server.url);
      wire.send(text);
      return wire;
    };
    const begun = (path) =>
      server.logged('console').filter(({ message }) => message === path).length;
    return { ...server, open, begun };
  }

  it('invites a body when the site reads it, and keeps the connection', async (context) => {
    const { open } = await start(context);
    for (const path of ['read', 'echo']) {
      const wire = open(expecting(`POST /${path}`, 4));
      assert.match(await wire.until(/\r\n\r\n/), /^HTTP\/1.1 100 Continue\r\n\r\n/);
      wire.send(`body${requestText('GET /next')}`);
      const received = await wire.until(/<next>/);
      assert.deepEqual(received.match(/HTTP\/1.1 \d+|body/g), [
        'HTTP/1.1 100',
        'HTTP/1.1 200',
        'body',
        'HTTP/1.1 200',
      ]);
    }
  });

  it('does not invite a body that would be refused', async (context) => {
    const { open, begun, handler } = await start(context, {
      maxBodyMb: 1,
      concurrency: 1,
      maxQueue: 0,
    });
    const statusOf = async (text) => (await open(text).closed).slice(9, 12);
    assert.equal(await statusOf(expecting('POST /read', MB + 1)), '413');
    assert.equal(await statusOf(expecting('POST /read', 4).replace('a.local', 'b.local')), '404');
    assert.equal(await statusOf(expecting('POST /deny', 4)), '401');
    await handler.idle();
    open(requestText('GET /hang'));
    await eventually(() => begun('hang'));
    assert.equal(await statusOf(expecting('POST /read', 4)), '429');
  });

  it("invites a body once in the user's own server, and for its other routes", async (context) => {
    const { handler } = handlerFor(context, { 'a/index.js': APP }, { isolation });
    const listener = (request, response) =>
      handler(request, response, () => request.pipe(response));
    for (const create of [createServer, createServerFor]) {
      const url = await listen(context, listener, create);
      for (const path of ['/a/read', '/other']) {
        const wire = openWire(context, url);
        wire.send(expecting(`POST ${path}`, 4).replace('a.localhost', 'localhost'));
        await wire.until(/100 Continue/);
        wire.send('body');
        assert.equal((await wire.until(/body/)).match(/100 Continue/g).length, 1);
      }
    }
  });

  it('gives its refusal to a client that reads only when it has sent everything', async (context) => {
    const { open } = await start(context, { maxBodyMb: 1 });
    const size = 24 * MB;
    for (const [status, head, tail] of [
      [413, requestText('POST /read', [`Content-Length: ${size}`]), ''],
      [
        413,
        requestText('POST /read', ['Transfer-Encoding: chunked'], `${size.toString(16)}\r\n`),
        '\r\n0\r\n\r\n',
      ],
      [
        401,
        requestText(
          'POST /deny',
          ['Transfer-Encoding: chunked', 'Connection: close'],
          `${size.toString(16)}\r\n`,
        ),
        '\r\n0\r\n\r\n',
      ],
    ]) {
      const wire = open(head);
      wire.socket.pause();
      const error = await new Promise((done) => wire.socket.write('x'.repeat(size) + tail, done));
      assert.ifError(error);
      wire.socket.resume();
      assert.equal(parseInt(parseResponse(await wire.closed).status), status);
    }
  });

  it('closes a connection whose body goes on for long after its response', async (context) => {
    const { handler } = handlerFor(context, {}, { isolation });
    const wire = openWire(context, await listen(context, handler, createServerFor));
    context.mock.timers.enable({ apis: ['setTimeout'] });
    wire.send(requestText('POST /', ['Content-Length: 100'], 'a'));
    await wire.until(/Not Found\n/);
    wire.send('b');
    context.mock.timers.tick(30_000);
    await wire.closed;
  });

  it('keeps a connection whose bodies have ended after their responses', async (context) => {
    const { handler } = handlerFor(context, { 'a/index.js': APP }, { isolation });
    const counts = [];
    const listener = (request, response) => {
      if (request.method === 'GET') counts.push(request.socket.listenerCount('close'));
      handler(request, response);
    };
    const wire = openWire(context, await listen(context, listener, createServerFor));
    for (const [i, path] of ['deny', 'peek', 'deny', 'peek', 'deny', 'peek'].entries()) {
      wire.send(requestText(`PUT /${path}`, [`Content-Length: ${MB + 1}`], 'a'));
      await wire.until(RegExp(`(?:401 Un.*){${i + 1}}`, 's'));
      wire.send('x'.repeat(MB) + requestText(`GET /${i}`));
      await wire.until(RegExp(`<${i}>`));
    }
    // A timer that would close the connection has a listener there, which clears it.
    assert.ok(counts.at(-1) <= counts[0] + 1, counts.join());
  });

  it("leaves the time that an upload may take to its site's limit", async (context) => {
    const { handler } = handlerFor(context, { 'a/index.js': APP }, { isolation });
    // Node's clock cannot be mocked, so each of its limits is made 1,000 times as short.
    const hastened = (create) => (listener) => {
      const server = create(listener);
      for (const name of ['requestTimeout', 'headersTimeout', 'connectionsCheckingInterval'])
        server[name] /= 1000;
      return server;
    };
    const [ours, control] = await Promise.all(
      [createServerFor, createServer].map((create) => listen(context, handler, hastened(create))),
    );
    const [upload, cut, head] = [ours, control, ours].map((url) => openWire(context, url));
    for (const wire of [upload, cut])
      wire.send(requestText('POST /read', ['Content-Length: 2'], 'a'));
    head.send('GET / HTTP/1.1\r\nHo');
    assert.match(await cut.closed, /^HTTP\/1.1 408/);
    assert.match(await head.closed, /^HTTP\/1.1 408/);
    upload.send('b');
    await upload.until(/<readab>/);
  });

  it('shows an HTTP/1.0 client that a stream has failed', async (context) => {
    const { open } = await start(context);
    const wire = open(requestText('POST /fail HTTP/1.0', ['Content-Length: 1']));
    await wire.until(/200 OK/);
    wire.send('a');
    assert.equal((await once(wire.socket, 'error'))[0].code, 'ECONNRESET');
  });

  it('answers hundreds of pipelined requests in order, with room for only one', async (context) => {
    const { open } = await start(context, { concurrency: 2, maxQueue: 0 });
    const numbers = Array.from({ length: 600 }, (_, i) => i);
    const padding = `X: ${'x'.repeat(500)}`;
    const requestFor = (i) =>
      i % 2
        ? requestText(`GET /${i}`, [padding])
        : requestText('POST /', [`Content-Length: ${`${i}`.length}`], i);
    const received = await open(numbers.map(requestFor).join('')).until(/<599>/);
    assert.deepEqual(received.match(/(?<=<)\d+/g).map(Number), numbers);
  });

  it('reads no further from a connection whose requests wait', async (context) => {
    const { handler, logged } = handlerFor(context, { 'a/index.js': APP }, { isolation });
    let announced = 0;
    const url = await listen(
      context,
      (...args) => (announced++, handler(...args)),
      createServerFor,
    );
    const each = requestText('POST /', ['Content-Length: 900'], 'x'.repeat(900));
    const wire = openWire(context, url);
    wire.send(requestText('GET /hang') + each.repeat(10_000));
    await eventually(() => logged('console').length > 0);
    for (let i = 0; i < 20; i++) assert.equal((await ask(url, '/a/')).status, 200);
    assert.ok(announced < 300 && !wire.socket.closed, `${announced} requests were read`);
  });

  it('bounds the requests that wait on all connections together', async (context) => {
    const { open, body } = await start(context);
    const burst = requestText('GET /hang') + requestText().repeat(1500);
    const wires = Array.from({ length: 8 }, () => open(burst));
    await Promise.race(wires.map(({ closed }) => closed));
    await open(requestText().repeat(8) + requestText('GET /last')).until(/<last>/);
    assert.equal(await body('/a/'), '<>');
  });

  it('serves others while connections stall, with a concurrency of 1, fresh or not', async (context) => {
    const check = async (fresh) => {
      const { url, begun, status, logged } = await start(context, {
        fresh,
        concurrency: 1,
        maxQueue: 8,
      });
      // None of these reads.
      for (const text of [
        'GET / HTTP/1.1\r\nHo',
        requestText('POST /read', ['Content-Length: 4'], 'a'),
        requestText('GET /flood'),
        requestText('GET /large').repeat(500),
      ]) {
        const socket = connect(new URL(url).port, '127.0.0.1').on('error', () => {});
        context.after(() => socket.destroy());
        await once(socket, 'connect');
        socket.write(text);
      }
      await eventually(() => begun('read') && begun('flood') && begun('large'));
      // The pipeline has stalled once it gets no turn between those of another client.
      for (let before; before !== begun('large');) {
        before = begun('large');
        for (let i = 0; i < 3; i++) assert.equal(await status('/a/'), 200);
      }
      assert.ok(begun('large') < 500);
      assert.deepEqual(
        logged('request').filter((record) => record.status !== 200),
        [],
      );
    };
    await Promise.all([check(false), check(true)]);
  });

  it("leaves a site's memory account to others while many uploads stall", async (context) => {
    const { open, begun, body } = await start(context, { memoryMb: 16, concurrency: 64 });
    for (let i = 0; i < 64; i++) open(requestText('POST /read', [`Content-Length: ${MB}`], 'a'));
    await eventually(() => begun('read') === 64);
    const sent = 'x'.repeat(MB);
    assert.equal(await body('/a/echo', { method: 'POST', body: sent }), sent);
  });
});
