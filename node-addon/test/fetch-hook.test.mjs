// `fetch.onRequest`, between a tenant and servers of the test's own.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { finished } from 'node:stream/promises';
import { it } from 'node:test';
import { gzipSync } from 'node:zlib';
import { freePort } from '../../js-bench/free-port.mjs';
import { HOST } from '../../dist/tenant/tenant.js';
import { listen, serve, site } from './serving.mjs';
import { assertRejects, deferred, onEachBackend, onOneBackend, until } from './support.mjs';

/** No test sends a request here: the hook answers. */
const VIRTUAL = 'https://virtual.test';
const FAILURE = '(e) => [e.name, e.message, { ...e }, e.cause]';

const echo = (context) =>
  listen(context, async (request, response) => {
    const { url, method, headers } = request;
    const location = new URL(url, VIRTUAL).searchParams.get('to');
    const body = await text(request).catch(() => undefined);
    if (location) response.writeHead(307, { location }).end();
    else if (url === '/gzip') response.setHeader('content-encoding', 'gzip').end(gzipSync('plain'));
    else
      response
        .setHeader('set-cookie', ['a', 'b'])
        .end(JSON.stringify({ ...headers, method, body }));
  });

onOneBackend(({ create, isolation }) => {
  const hooked = (allowedOrigins, onRequest, options) =>
    create({ fetch: { allowedOrigins, onRequest }, ...options });

  it('adds a credential to each hop, which follows no redirect elsewhere', async (context) => {
    const [a, b] = [await echo(context), await echo(context)];
    const log = [];
    const tenant = hooked([a, b], async (request, next) => {
      if (new URL(request.url).origin === a) request.headers.set('x-key', 'secret');
      const response = await next(request);
      log.push([request.url, request.headers.get('content-length'), response.status]);
      return response;
    });
    const post = (url) =>
      tenant.eval(`fetch('${url}', { method: 'POST', body: 'é' }).then(async (r) => {
        const sent = await r.json();
        return [sent['x-key'], sent.body, sent['content-length'], r.headers.getSetCookie()];
      })`);
    assert.deepEqual(await post(`${a}/#part`), ['secret', 'é', '2', ['a', 'b']]);
    assert.deepEqual(await post(`${a}/?to=${b}`), [undefined, 'é', '2', ['a', 'b']]);
    assert.deepEqual(log, [
      [`${a}/`, '2', 200],
      [`${a}/?to=${b}`, '2', 307],
      [`${b}/`, '2', 200],
    ]);
  });

  it('sees only allowed requests, and sends only allowed ones', async (context) => {
    const warn = context.mock.method(process, 'emitWarning', () => {});
    const other = await echo(context);
    let calls = 0;
    const elsewhere = (_, next) => (calls++, next(new Request(other)));
    const ask = (origins, url) =>
      hooked(origins, elsewhere).eval(`fetch('${url}').then((r) => r.status, ${FAILURE})`);
    assert.match((await ask([VIRTUAL], other))[1], /may not reach/);
    assert.equal(calls, 0);
    for (const origins of [[VIRTUAL], ['*']]) {
      assert.deepEqual(await ask(origins, VIRTUAL), ['TypeError', 'fetch failed', {}, undefined]);
    }
    assert.match(warn.mock.calls[0].arguments[1].detail, /may not reach/);
    assert.equal(await ask([VIRTUAL, other], VIRTUAL), 200);
  });

  it('answers by itself, with a body of any size', async () => {
    const tenant = hooked([VIRTUAL], async (request) => {
      if (request.url.endsWith('/moved')) return Response.redirect(`${VIRTUAL}/none`, 303);
      if (request.url.endsWith('/none'))
        return new Response(null, { status: 201, statusText: 'Made' });
      return new Response((await request.formData()).get('file'));
    });
    const result = await tenant.eval(`(async () => {
      const body = new FormData(), init = { method: 'POST', body };
      body.set('file', new Blob(['x'.repeat(300000)], { type: 'a/b' }));
      const blob = await (await fetch('${VIRTUAL}', init)).blob();
      const moved = await fetch('${VIRTUAL}/moved', init);
      return [blob.size, blob.type, moved.status, moved.statusText, moved.url, await moved.text()];
    })()`);
    assert.deepEqual(result, [300_000, 'a/b', 201, 'Made', `${VIRTUAL}/none`, '']);
    const { account, streams } = tenant[HOST];
    await until(() => [...streams.values()].length + account.used === 0);
  });

  it('streams both ways at once, through a meter', async (context) => {
    const origin = await listen(context, (request, response) => request.pipe(response));
    let bytes = 0;
    const meter = () =>
      new TransformStream({
        transform: (chunk, to) => ((bytes += chunk.length), to.enqueue(chunk)),
      });
    const tenant = hooked([origin], async (request, next) => {
      const body = request.body.pipeThrough(meter());
      const response = await next(new Request(request, { body, duplex: 'half' }));
      return new Response(response.body.pipeThrough(meter()), response);
    });
    const heard = await tenant.eval(`(async () => {
      const { readable, writable } = new TextEncoderStream(), writer = writable.getWriter();
      writer.write('one');
      const reader = (await fetch('${origin}', { method: 'POST', body: readable })).textStream().getReader();
      const first = await reader.read();
      writer.write('two'), writer.close();
      return [first.value, (await reader.read()).value, (await reader.read()).done];
    })()`);
    assert.deepEqual([heard, bytes], [['one', 'two', true], 12]);
  });

  it("holds no more of a body than the tenant's memory limit, and passes on any amount", async (context) => {
    const bomb = gzipSync(Buffer.alloc(2 ** 25));
    const origin = await listen(context, async (request, response) => {
      await finished(request.resume()).catch(() => {});
      response.setHeader('content-encoding', 'gzip').end(bomb);
    });
    const exchange = (hook) =>
      hooked([origin], hook, { memoryMb: 24 }).eval(`(async () => {
        const body = (async function* () { for (let i = 0; i < 512; i++) yield new Uint8Array(2 ** 16) })();
        let size = 0;
        for await (const chunk of (await fetch('${origin}', { method: 'PUT', body })).body) size += chunk.length;
        return size;
      })().catch((error) => error.code)`);
    assert.equal(await exchange((request, next) => next(request)), 2 ** 25);
    const whole = async (message) => new Response(await message.arrayBuffer());
    assert.equal(await exchange(whole), 'ERR_DONKY_LIMIT');
    assert.equal(
      await exchange((_, next) => next(new Request(origin)).then(whole)),
      'ERR_DONKY_LIMIT',
    );
  });

  it('gives the hook no more of a body once the tenant has given up', async (context) => {
    const bomb = gzipSync(gzipSync(Buffer.alloc(2 ** 25)));
    const origin = await listen(context, (_, response) => {
      response.setHeader('content-encoding', 'gzip, gzip').end(bomb);
    });
    const [begun, read] = [deferred(), deferred()];
    async function hook(request, next) {
      const reader = (await next(request)).body.getReader();
      await reader.read();
      begun.resolve();
      await once(request.signal, 'abort');
      read.resolve(
        await reader.read().then(
          () => 'more',
          () => 'failed',
        ),
      );
      return Response.error();
    }
    await hooked([origin], hook, { globals: { begun: () => begun.promise } }).eval(`{
      const controller = new AbortController();
      fetch('${origin}', controller).catch(() => {});
      begun().then(() => controller.abort()) }`);
    assert.equal(await read.promise, 'failed');
  });

  it("keeps a body's length and encoding true, whatever the hook does", async (context) => {
    const origin = await echo(context);
    const ask = (hook, path, init = '{}') =>
      hooked([origin], hook).eval(`fetch('${origin}${path}', ${init}).then(async (r) =>
        [await r.text(), r.headers.get('content-encoding'), r.headers.get('content-length')])`);
    const copy = (response) => new Response(response.body, response);
    for (const hook of [(r, next) => next(r), (r) => fetch(r), (r) => fetch(r).then(copy)]) {
      assert.deepEqual(await ask(hook, '/gzip'), ['plain', null, null]);
    }
    const replaced = async (request, next) => new Response('other', await next(request));
    assert.deepEqual(await ask(replaced, '/'), ['other', null, null]);
    const long = `{ method: 'PUT', body: new Blob(['x'.repeat(200000)]) }`;
    const [sent, , length] = await ask((r, next) => next(new Request(r)).then(copy), '/', long);
    assert.deepEqual([JSON.parse(sent)['content-length'], length], ['200000', String(sent.length)]);
    const rewritten = (request, next) => next(new Request(request, { body: 'longer' }));
    const [short] = await ask(rewritten, '/', `{ method: 'PUT', body: 'x' }`);
    assert.equal(JSON.parse(short).body, 'longer');
  });

  it('tells the process of its first error, and the tenant of none', async (context) => {
    const warn = context.mock.method(process, 'emitWarning', () => {});
    const secret = () => Object.assign(new Error('secret'), { code: 'secret' });
    const lines = [];
    const options = { onUnhandledRejection: (reason) => lines.push(reason) };
    for (const [hook, warning] of [
      [() => assert.fail(secret()), /secret/],
      [() => Promise.reject(secret()), /secret/],
      [() => 'secret', /must return a Response/],
      [(_, next) => next('secret'), /must be given a Request/],
      [() => new Response(new ReadableStream({ pull: (to) => to.error(secret()) })), /secret/],
      [() => new Response(ReadableStream.from(['secret'])), /must be bytes/],
      [() => Response.error(), /^$/],
    ]) {
      const tenant = hooked([VIRTUAL], hook, options);
      for (let i = 0; i < 2; i++) {
        const seen = await tenant.eval(
          `fetch('${VIRTUAL}').then((r) => r.text()).catch(${FAILURE})`,
        );
        assert.deepEqual(seen, ['TypeError', 'fetch failed', {}, undefined]);
      }
      assert.ok(warn.mock.callCount() <= 1);
      assert.match(warn.mock.calls[0]?.arguments[1].detail ?? '', warning);
      warn.mock.resetCalls();
    }
    assert.deepEqual(lines, []);
  });

  it("passes on the network's failure, and can try again", async (context) => {
    const [closed, open] = [`http://127.0.0.1:${await freePort()}`, await echo(context)];
    const ask = (hook) =>
      hooked([closed, open], hook).eval(`fetch('${closed}').then((r) => r.status, (e) => e.code)`);
    assert.equal(await ask((request, next) => next(request)), 'ECONNREFUSED');
    assert.equal(
      await ask((request, next) => next(request).catch(() => next(new Request(open)))),
      200,
    );
  });

  it('is aborted with the request, and so is what it has begun', async (context) => {
    const arrived = deferred();
    const origin = await listen(context, (_, response) =>
      arrived.resolve([once(response, 'close')]),
    );
    let signal, upload;
    const tenant = hooked([origin], (request, next) => {
      ({ signal } = request);
      upload = request.text().catch(() => 'cut off');
      return next(new Request(origin));
    });
    const call = tenant.eval(`fetch('${origin}', { method: 'POST', body: new ReadableStream() })`);
    const [closed] = await arrived.promise;
    assert.equal(signal.aborted, false);
    tenant.dispose();
    await Promise.all([assertRejects(call, 'ERR_DONKY_DISPOSED'), closed]);
    assert.deepEqual([signal.aborted, await upload], [true, 'cut off']);

    const cancelled = deferred();
    const endless = () => new Response(new ReadableStream({ cancel: cancelled.resolve }));
    await hooked([VIRTUAL], endless).eval(`fetch('${VIRTUAL}').then((r) => r.body.cancel())`);
    await cancelled.promise;
  });

  it("counts against a call's deadline, and against the tenant's connections", async () => {
    const waiting = [];
    const tenant = hooked([VIRTUAL], () => new Promise((resolve) => waiting.push(resolve)));
    const stop = new AbortController();
    const many = tenant.eval(`Promise.all(Array.from({ length: 40 }, () => fetch('${VIRTUAL}')))`, {
      signal: stop.signal,
    });
    await until(() => waiting.length === 32);
    stop.abort();
    await assert.rejects(many, { name: 'AbortError' });
    await assertRejects(tenant.eval(`fetch('${VIRTUAL}')`, { timeoutMs: 50 }), 'ERR_DONKY_TIMEOUT');
    assert.equal(waiting.length, 32);
    for (const resolve of waiting) resolve(new Response());
    const next = tenant.eval(`fetch('${VIRTUAL}').then((r) => r.text())`);
    await until(() => waiting.length === 33);
    waiting[32](new Response('at last'));
    assert.equal(await next, 'at last');
  });

  it('may call the tenant, and must be a function', async () => {
    const tenant = hooked([VIRTUAL], async () => new Response(await tenant.eval('"own"')));
    assert.equal(await tenant.eval(`fetch('${VIRTUAL}').then((r) => r.text())`), 'own');
    assert.throws(
      () => create({ fetch: { allowedOrigins: [], onRequest: 1 } }),
      /onRequest must be/,
    );
    assert.throws(
      () => create({ fetch: { allowedOrigins: [], hook() {} } }),
      /Unknown option 'hook'/,
    );
  });

  it('gets the requests of each site, with its name', async (context) => {
    const entry = site(`return fetch('${VIRTUAL}')`);
    const { body } = await serve(
      context,
      { 'a/index.js': entry, 'b/index.js': entry, 'b/donky.json': { fresh: true } },
      {
        isolation,
        defaults: { allowedOrigins: [VIRTUAL] },
        fetch: { onRequest: (request, next, name) => new Response(`${name} ${request.url}`) },
      },
    );
    for (const name of ['a', 'b', 'b']) assert.equal(await body(`/${name}`), `${name} ${VIRTUAL}/`);
  });
});

onEachBackend(
  ({ create }) => {
    it('goes to a clone that has no `fetch` option of its own', async (context) => {
      const saying = (words) => ({
        allowedOrigins: [VIRTUAL],
        onRequest: () => new Response(words),
      });
      const snapshot = create({ fetch: saying('saved') }).snapshot();
      context.after(() => snapshot.dispose());
      const ask = (fetch) =>
        create({ snapshot, fetch }).eval(`fetch('${VIRTUAL}').then((r) => r.text())`);
      assert.deepEqual([await ask(undefined), await ask(saying('own'))], ['saved', 'own']);
    });
  },
  ['spaces'],
);
