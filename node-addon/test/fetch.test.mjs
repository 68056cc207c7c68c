// `fetch`, against two servers of the test's own: one that is allowed, and one that is not.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createNetServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { after, before, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { HOST } from '../../dist/tenant/tenant.js';
import { deferred, onOneBackend, until } from './support.mjs';

async function listen() {
  const site = { hits: 0, hanging: deferred() };
  site.server = createServer(async (request, response) => {
    site.hits++;
    const { pathname, searchParams } = new URL(request.url, site.origin);
    const { method, headers } = request;
    if (pathname === '/hang') {
      site.hanging.resolve({ closed: once(response, 'close') });
    } else if (pathname === '/large') {
      response.end(Buffer.alloc(9 << 20));
    } else if (pathname === '/endless') {
      site.sent = 0;
      const send = () => {
        do site.sent += 2 ** 16;
        while (response.write(Buffer.alloc(2 ** 16)));
      };
      site.closed = once(response.on('drain', send), 'close');
      send();
    } else if (pathname === '/part') {
      response
        .setHeader('content-length', 9)
        .write('part', () => searchParams.has('cut') && response.destroy());
    } else if (pathname === '/medium') {
      response.end(Buffer.alloc(200_000));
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
    const redirects = ['b', '"blob:" + a + "/x"', '"data:,x"'].map(
      (to) => `a + "/redirect?to=" + ${to}`,
    );
    for (const url of ['b', '"file:///x"', ...redirects]) {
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
      granted([a], { memoryMb: 32 }).eval(large),
      /quarter of the tenant's memory/,
    );
    const tenant = granted([a]);
    assert.equal(await tenant.eval(large), 9 << 20);
    const many =
      'Promise.all(Array.from({ length: 40 }, () => fetch(a))).then((all) => all.every((r) => r.ok))';
    assert.equal(await tenant.eval(many), true);
  });

  it('streams a response that is larger than its memory, and holds the server back', async () => {
    const tenant = granted([a], { memoryMb: 24, globals: { a: a.origin, sent: () => a.sent } });
    const lead = await tenant.eval(`(async () => {
      const reader = (await fetch(a + '/endless')).body.getReader();
      let size = 0;
      while (size < 2 ** 25) size += (await reader.read()).value.length;
      await new Promise((go) => setTimeout(go, 300));
      const lead = sent() - size;
      await reader.cancel();
      return lead;
    })()`);
    // The kernel's buffers hold most of this.
    assert.ok(lead < 2 ** 26, String(lead));
    await a.closed;
  });

  it('sends a long body and a stream, and only the first again after a redirect', async () => {
    const tenant = granted([a]);
    const post = (path, body) =>
      tenant.eval(`fetch(a + '${path}', { method: 'POST', body: ${body} }).then((r) => r.json())
        .then((sent) => [sent.body.length, sent['content-length'] ?? sent['transfer-encoding']])`);
    const stream =
      'ReadableStream.from([new Uint8Array(70000), new Uint8Array(), new Uint8Array(1)])';
    const again = '/redirect?status=307&to=/';
    assert.deepEqual(await post('/', stream), [70001, 'chunked']);
    assert.deepEqual(await post(again, '"é".repeat(70000)'), [70000, '140000']);
    await assert.rejects(post(again, stream), /cannot send a stream again/);
    await assert.rejects(post('/', 'ReadableStream.from(["text"])'), /must be bytes/);
  });

  it('fails a body that is cut off or aborted', async () => {
    const tenant = granted([a]);
    await assert.rejects(tenant.eval('fetch(a + "/part?cut").then((r) => r.text())'), {
      name: 'TypeError',
    });
    const aborted = `const stop = new AbortController();
      fetch(a + '/part', stop).then((r) => (setTimeout(() => stop.abort('why')), r.text())).catch(String)`;
    assert.equal(await tenant.eval(aborted), 'why');
  });

  it('keeps unread responses for a later call, and nothing of them in the host', async () => {
    const tenant = granted([a]);
    const { account, streams } = tenant[HOST];
    await tenant.eval(`Promise.all(Array.from({ length: 40 }, () => fetch(a + '/medium')))
      .then((all) => void (globalThis.kept = all))`);
    await until(() => [...streams.values()].length + account.used === 0);
    const sizes = 'Promise.all(kept.map((r) => r.bytes())).then((all) => all.map((b) => b.length))';
    assert.deepEqual(await tenant.eval(sizes), Array(40).fill(200_000));
  });

  it('reads a body while the account is full, since that is what empties it', async () => {
    const tenant = granted([a]);
    const { account } = tenant[HOST];
    account.charge(account.limit / 2);
    const size = 'fetch(a + "/medium").then((r) => r.bytes()).then((bytes) => bytes.length)';
    assert.deepEqual([await tenant.eval(size), await tenant.eval(size)], [200_000, 200_000]);
  });

  it('counts a connection that is still being made for an aborted request', async (context) => {
    const sockets = [];
    const silent = createNetServer((socket) => sockets.push(socket.on('error', () => {})));
    await once(silent.listen(0, '127.0.0.1'), 'listening');
    context.after(() => silent.close());
    const origin = `https://127.0.0.1:${silent.address().port}`;
    const tenant = granted([a, { origin }]);
    await tenant.eval(`var stop = new AbortController();
      for (let i = 0; i < 32; i++) fetch('${origin}', stop).catch(() => {}); 0`);
    await until(() => sockets.length === 32);
    await tenant.call('stop.abort');
    const [hits, next] = [a.hits, tenant.eval('fetch(a).then((r) => r.ok)')];
    await sleep(100);
    assert.equal(a.hits, hits);
    for (const socket of sockets) socket.destroy();
    assert.equal(await next, true);
  });

  it('drops the rest of a body that nothing reads, and says so', async () => {
    const tenant = granted([a], { memoryMb: 24 });
    await tenant.eval('fetch(a + "/endless").then((r) => void (globalThis.kept = r))');
    await a.closed;
    const drain = '(async () => { for await (const chunk of kept.body); })()';
    await assert.rejects(tenant.eval(drain), /rest of its body has been dropped/);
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
