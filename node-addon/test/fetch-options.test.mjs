// Each option of a request is honoured or refused, and each kind of body is sent as it should be.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { it } from 'node:test';
import { eventually, listen, serve, site } from './serving.mjs';
import { onOneBackend } from './support.mjs';

const echo = (context) =>
  listen(context, async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://any');
    const body = await text(request).catch(() => undefined);
    if (pathname === '/redirect') response.writeHead(307, Object.fromEntries(searchParams)).end();
    else if (pathname === '/text') response.end('x'.repeat(searchParams.get('size') ?? 1));
    else response.end(JSON.stringify({ ...request.headers, body }));
  });

onOneBackend(({ create, isolation }) => {
  /** `sent` gives what the server got. Its arguments are source, in which `a` and `b` are origins. */
  async function start(context) {
    const [a, b] = [await echo(context), await echo(context)];
    const tenant = create({ fetch: { allowedOrigins: [a, b] }, globals: { a, b } });
    const sent = (init, url = 'a') => tenant.eval(`fetch(${url}, ${init}).then((r) => r.json())`);
    return { a, b, tenant, sent };
  }

  it('accepts the values that mean what it does anyway', async (context) => {
    const { sent } = await start(context);
    const plain = await sent('{}');
    for (const init of [
      { credentials: 'include', keepalive: true, duplex: 'half', priority: 'high', window: null },
      { credentials: 'omit', cache: 'force-cache', mode: 'cors', integrity: '', signal: null },
      { referrer: '', referrerPolicy: 'unsafe-url', dispatcher: null },
      { referrer: 'about:client' },
    ]) {
      assert.deepEqual(await sent(JSON.stringify(init)), plain);
    }
  });

  it('refuses what it cannot do, by name', async (context) => {
    const { sent } = await start(context);
    const names = 'cache credentials dispatcher duplex integrity mode priority redirect referrer';
    for (const name of [...names.split(' '), 'referrerPolicy', 'signal', 'window']) {
      await assert.rejects(sent(`{ ${name}: 'other' }`), {
        name: 'TypeError',
        message: RegExp(`^${name} `),
      });
    }
    for (const [init, message] of [
      [`{ mode: 'navigate' }`, /^mode must/],
      [`{ cache: 'only-if-cached' }`, /only if mode/],
      [`{ cache: 'only-if-cached', mode: 'same-origin' }`, /has no cache/],
      [`{ mode: 'no-cors', method: 'PUT' }`, /cannot use PUT/],
      [`{ keepalive: true, method: 'PUT', body: new ReadableStream() }`, /cannot be a stream/],
    ]) {
      await assert.rejects(sent(init), { name: 'TypeError', message });
    }
  });

  it('honours a dispatcher that only sets timeouts, and refuses any other', async (context) => {
    const { tenant, sent } = await start(context);
    const passing = `const GLOBAL = Symbol.for('undici.globalDispatcher.1');
      const passing = (change) => ({ dispatcher: {
        dispatch: (options, handler) => globalThis[GLOBAL].dispatch({ ...options, ...change(options, handler) }, handler),
      } })`;
    tenant.evalSync(passing);
    const patient = 'passing(() => ({ headersTimeout: 0, bodyTimeout: 0 }))';
    assert.deepEqual(await sent(patient), await sent('{}'));
    assert.equal(tenant.evalSync('GLOBAL in globalThis'), false);
    for (const init of [
      '{ dispatcher: { dispatch() {} } }',
      'passing(() => ({ origin: b }))',
      'passing(() => ({ body: null }))',
      'passing(() => ({ throwOnError: true }))',
      'passing(({ headers }) => void (headers.added = "1"))',
      'passing((_, handler) => void (handler.onData = () => {}))',
    ]) {
      await assert.rejects(
        sent('{}', `new Request(a, ${init}).clone()`),
        /dispatcher may only/,
        init,
      );
    }
    const origin = await listen(context, () => {});
    const waiting = create({ fetch: { allowedOrigins: [origin] } });
    const hasty = `${passing}; fetch('${origin}', passing(() => ({ headersTimeout: 1 })))`;
    await assert.rejects(waiting.eval(hasty), { code: 'UND_ERR_HEADERS_TIMEOUT' });
  });

  it('tells the server of cache and mode, and keeps to one origin if asked', async (context) => {
    const { sent } = await start(context);
    const caching = (init) => sent(init).then((got) => [got['cache-control'], got.pragma]);
    assert.deepEqual(await caching(`{ cache: 'no-store' }`), ['no-cache', 'no-cache']);
    assert.deepEqual(await caching(`{ cache: 'reload' }`), ['no-cache', 'no-cache']);
    assert.deepEqual(await caching(`{ cache: 'no-cache' }`), ['max-age=0', undefined]);
    const init = `{ mode: 'same-origin' }`;
    assert.equal((await sent(init, `a + '/redirect?location=/'`))['sec-fetch-mode'], 'same-origin');
    await assert.rejects(sent(init, `a + '/redirect?location=' + b`), /to another origin/);
  });

  it('sends as much of a referrer as its policy allows', async (context) => {
    const { a, sent } = await start(context);
    const referer = async (referrer, referrerPolicy, url) =>
      (await sent(JSON.stringify({ referrer, referrerPolicy }), url)).referer;
    const [whole, origin] = [`${a}/page?q`, `${a}/`];
    for (const [policy, ...right] of [
      ['', whole, origin],
      ['no-referrer', undefined, undefined],
      ['no-referrer-when-downgrade', whole, whole],
      ['same-origin', whole, undefined],
      ['origin', origin, origin],
      ['strict-origin', origin, origin],
      ['origin-when-cross-origin', whole, origin],
      ['unsafe-url', whole, whole],
    ]) {
      const referrer = `${whole.replace('//', '//user:password@')}#part`;
      const redirected = await referer(referrer, policy, `a + '/redirect?location=' + b`);
      assert.deepEqual([await referer(referrer, policy), redirected], right, policy);
    }
    const narrowing = `a + '/redirect?location=/&referrer-policy=origin,unknown'`;
    assert.equal(await referer(whole, 'unsafe-url', narrowing), origin);

    const onRequest = ({ headers }) => new Response(headers.get('referer'));
    const answered = create({ fetch: { allowedOrigins: ['*'], onRequest } });
    const from = (url) =>
      answered.eval(`fetch('${url}', { referrer: 'https://a.test/page' }).then((r) => r.text())`);
    assert.deepEqual(
      [await from('https://b.test'), await from('http://b.test')],
      ['https://a.test/', ''],
    );
  });

  it('finishes a request with `keepalive` after a site has answered', async (context) => {
    const paths = [];
    const origin = await listen(context, ({ url }, response) => {
      paths.push(url);
      response.writeHead(url === '/first' ? 307 : 204, { location: '/second' }).end();
    });
    const entry = site(`fetch('${origin}/first', { keepalive: true }); return new Response('ok')`);
    for (const fresh of [false, true]) {
      const defaults = { allowedOrigins: [origin], fresh };
      const { body } = await serve(context, { 'a/index.js': entry }, { isolation, defaults });
      assert.equal(await body('/a'), 'ok');
      await eventually(() => paths.length === 2);
      assert.deepEqual(paths.splice(0), ['/first', '/second']);
    }
  });

  it('gives a body only if it has the strongest digest in `integrity`', async (context) => {
    const { tenant } = await start(context);
    for (const size of [1, 200_000]) {
      const digest = (name, data = 'x'.repeat(size), form = 'base64') =>
        `${name}-${createHash(name).update(data).digest(form)}`;
      const read = (integrity, method = 'GET') =>
        tenant.eval(`fetch(a + '/redirect?location=/text?size=${size}', ${JSON.stringify({ integrity, method })})
          .then(async (r) => (await r.text()).length)`);
      assert.equal(await read(digest('sha256')), size);
      assert.equal(
        await read(`${digest('sha256', 'y')} ${digest('sha512', undefined, 'base64url')}?x`),
        size,
      );
      assert.equal(
        await read(`${digest('sha384', 'y')} ${digest('md5')} ${digest('sha384')}`),
        size,
      );
      await assert.rejects(read(digest('sha256', 'y')), /does not match/);
      await assert.rejects(read(`${digest('sha256')} ${digest('sha512', 'y')}`), /does not match/);
      await assert.rejects(read(digest('sha1')), /must have a sha256/);
      await assert.rejects(read(digest('sha256'), 'HEAD'), /has no body/);
    }
  });

  it('sends a Blob or a form with its length, and again after a redirect', async (context) => {
    const { sent } = await start(context);
    for (const size of [3, 150_000]) {
      const blob = `new Blob(['a', new Blob(['b'.repeat(${size})]), Uint8Array.of(99)], { type: 'a/b' })`;
      const content = `a${'b'.repeat(size)}c`;
      const request = (body) =>
        `new Request(a + '/redirect?location=/', { method: 'PUT', body: ${body} })`;
      // Libraries look at `body` before they clone a request.
      const cloned = `((request) => (request.body, request.clone()))(${request(blob)})`;
      for (const got of [await sent('{}', request(blob)), await sent('{}', cloned)]) {
        assert.deepEqual(
          [got['content-type'], got['content-length'], got.body],
          ['a/b', `${size + 2}`, content],
        );
      }
      const form = await sent(
        '{}',
        request(`((form) => (form.set('f', ${blob}), form))(new FormData())`),
      );
      const headers = { 'content-type': form['content-type'] };
      assert.equal(
        await (await new Response(form.body, { headers }).formData()).get('f').text(),
        content,
      );
      assert.equal(form['content-length'], String(form.body.length));
    }
  });

  it('sends what a generator yields, and with the length that a script gives', async (context) => {
    const { a, sent } = await start(context);
    const body = `(async function* () { yield 'é'; yield Uint8Array.of(33) })()`;
    const put = (headers) => sent(`{ method: 'PUT', body: ${body}, headers: ${headers} }`);
    const [chunked, sized] = [await put('{}'), await put(`{ 'content-length': 3 }`)];
    assert.deepEqual([chunked.body, chunked['transfer-encoding']], ['é!', 'chunked']);
    assert.deepEqual([sized.body, sized['content-length']], ['é!', '3']);
    for (const length of [0, 1, 2, 4]) {
      await assert.rejects(put(`{ 'content-length': ${length} }`), /does not have the size/);
    }
    const relay = await serve(
      context,
      {
        'a/donky.json': { allowedOrigins: [a] },
        'a/index.js': site(
          `return fetch('${a}', { method: 'PUT', headers: request.headers, body: ${body} })`,
        ),
      },
      { isolation },
    );
    assert.equal(JSON.parse(await relay.body('/a', { method: 'PUT', body: 'longer' })).body, 'é!');
  });

  it('fails a body that has arrived, and cancels one to be sent, once it is aborted', async (context) => {
    const { tenant } = await start(context);
    const reasons = await tenant.eval(`(async () => {
      const stop = new AbortController(), { signal } = stop, seen = [];
      const [first, second] = [await fetch(a, stop), await fetch(a, stop)];
      stop.abort('why');
      await first.text().catch((reason) => seen.push(reason));
      await second.body.getReader().read().catch((reason) => seen.push(reason));
      const body = new ReadableStream({ cancel: (reason) => void seen.push(reason) });
      await fetch(a, { method: 'PUT', body, signal }).catch((reason) => seen.push(reason));
      const foreign = { aborted: true, reason: 'why', addEventListener() {} };
      await fetch(a, { signal: foreign }).catch((reason) => seen.push(reason));
      return seen;
    })()`);
    assert.deepEqual(reasons, Array(5).fill('why'));
  });
});
