// `fetch`, against two servers of the test's own: one that is allowed, and one that is not.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { after, before, it } from 'node:test';
import { deferred, onOneBackend } from './support.mjs';

async function listen() {
  const site = { hits: 0, hanging: deferred() };
  site.server = createServer(async (request, response) => {
    site.hits++;
    const { pathname, searchParams } = new URL(request.url, site.origin);
    const { method, headers } = request;
    if (pathname === '/hang') {
      site.hanging.resolve({ closed: once(response, 'close') });
    } else if (pathname === '/large') {
      response.end(Buffer.alloc(5 << 20));
    } else if (pathname === '/redirect') {
      const location = searchParams.get('to') ?? request.url;
      response.writeHead(Number(searchParams.get('status') ?? 302), { location }).end();
    } else {
      const body = await text(request);
      response.setHeader('x-answer', 'yes').end(JSON.stringify({ method, body, ...headers }));
    }
  }).listen(0, '127.0.0.1');
  await once(site.server, 'listening');
  site.origin = `http://127.0.0.1:${site.server.address().port}`;
  return site;
}

onOneBackend(({ create }) => {
  let a, b;
  before(async () => ([a, b] = [await listen(), await listen()]));
  after(() => [a, b].forEach(({ server }) => server.close().closeAllConnections()));
  const granted = (sites, options) =>
    create({
      fetch: { allowedOrigins: sites.map((site) => site.origin) },
      globals: { a: a.origin, b: b.origin },
      ...options,
    });

  it('sends a request and reads its response', async () => {
    const [status, answer, sent] = await granted([a]).eval(`
      fetch(a, { method: 'PUT', body: 'é', headers: { 'X-Mine': '1', host: 'other.example' } })
        .then(async (response) => [response.status, response.headers.get('x-answer'), await response.json()])`);
    assert.deepEqual(
      [status, answer, sent.method, sent.body, sent['x-mine'], `http://${sent.host}`],
      [200, 'yes', 'PUT', 'é', '1', a.origin],
    );
  });

  it('reaches only the allowed origins, on every redirect', async () => {
    const tenant = granted([a]);
    const before = b.hits;
    for (const url of ['b', 'a + "/redirect?to=" + b', '"blob:" + a + "/x"', '"data:,x"']) {
      await assert.rejects(tenant.eval(`fetch(${url})`), {
        name: 'TypeError',
        message: /may not reach/,
      });
    }
    assert.equal(b.hits, before);
    assert.equal(
      await granted([a, b]).eval('fetch(a + "/redirect?to=" + b).then((r) => r.url)'),
      `${b.origin}/`,
    );
  });

  it('follows redirects as the standard says', async () => {
    const tenant = granted([a, b]);
    const post = (query) =>
      tenant.eval(`fetch(a + '/redirect?' + ${query}, { method: 'POST', body: 'x', headers: { authorization: 's' } })
        .then((r) => r.json()).then((sent) => [sent.method, sent.body, sent.authorization])`);
    assert.deepEqual(await post('"status=303&to=/"'), ['GET', '', 's']);
    assert.deepEqual(await post('"status=307&to=" + b'), ['POST', 'x', undefined]);
    const loop = (redirect) =>
      tenant.eval(`fetch(a + '/redirect', { redirect: '${redirect}' }).then((r) => r.status)`);
    assert.equal(await loop('manual'), 302);
    await assert.rejects(loop('error'), /was redirected/);
    await assert.rejects(loop('follow'), /more than 20 times/);
  });

  it('bounds a response, and queues many requests', async () => {
    const large =
      'fetch(a + "/large").then((r) => r.arrayBuffer()).then((data) => data.byteLength)';
    await assert.rejects(
      granted([a], { memoryMb: 16 }).eval(large),
      /quarter of the tenant's memory/,
    );
    const tenant = granted([a]);
    assert.equal(await tenant.eval(large), 5 << 20);
    const many =
      'Promise.all(Array.from({ length: 40 }, () => fetch(a))).then((all) => all.every((r) => r.ok))';
    assert.equal(await tenant.eval(many), true);
  });

  it('closes the connection when the script aborts, or the tenant ends', async () => {
    const tenant = granted([a, b]);
    const fetches = ['a', 'b'].map((site) =>
      tenant.eval(
        `var ${site}Stop = new AbortController(); fetch(${site} + '/hang', { signal: ${site}Stop.signal })`,
      ),
    );
    const [first, second] = [await a.hanging.promise, await b.hanging.promise];
    await Promise.all([
      assert.rejects(fetches[0], { name: 'AbortError' }),
      tenant.call('aStop.abort'),
      first.closed,
    ]);
    tenant.dispose();
    await Promise.all([assert.rejects(fetches[1], { code: 'ERR_DONKY_DISPOSED' }), second.closed]);
  });
});
