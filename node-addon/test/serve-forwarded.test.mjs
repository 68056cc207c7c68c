// What a site is told of its client's address and scheme.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { it } from 'node:test';
import { createHandler } from '../../dist/index.js';
import { ask, copyPackages, handlerFor, serve, site } from './serving.mjs';
import { onOneBackend, temporaryFolder } from './support.mjs';

const SHOW = {
  'a/index.js': site(`const { host, connection, ...headers } = Object.fromEntries(request.headers);
    return Response.json({ url: request.url, ...headers })`),
};
const ALIASES = Object.fromEntries(
  [
    ...['CF-Connecting-IP', 'CF-Connecting-IPv6', 'CF-Visitor', 'X-Real-IP', 'X_Real_IP'],
    ...['True-Client-IP', 'X-Client-IP', 'Forwarded', 'X-Forwarded-Ssl', 'X-Forwarded-Prefix'],
  ].map((name) => [name, '192.0.2.66']),
);
const FROM_PROXY = {
  'x-forwarded-host': 'b.example',
  'x-forwarded-user': 'ann',
  'cf-ipcountry': 'SE',
};
const CLAIMS = {
  ...ALIASES,
  ...FROM_PROXY,
  'X-Forwarded-For': '192.0.2.1',
  'X-Forwarded-Proto': 'https',
};

const told = (address, scheme) => ({
  url: `${scheme}://a.localhost/`,
  'cf-connecting-ip': address,
  'x-forwarded-for': address,
  'x-forwarded-proto': scheme,
  'x-real-ip': address,
});

onOneBackend(({ isolation }) => {
  async function start(context, trustProxy) {
    const { body } = await serve(context, SHOW, { isolation, trustProxy });
    return async (headers, localAddress) =>
      JSON.parse(await body('/', { headers: { host: 'a.localhost', ...headers }, localAddress }));
  }

  it('lets no client forge its address or scheme', async (context) => {
    for (const trustProxy of [undefined, false, 0, '10.0.0.0/8, ::1', []]) {
      const seen = await start(context, trustProxy);
      assert.deepEqual(await seen(CLAIMS), told('127.0.0.1', 'http'));
      assert.deepEqual(await seen({}, '127.0.0.2'), told('127.0.0.2', 'http'));
    }
  });

  it('believes the same claims from a proxy, but not those that proxies only pass on', async (context) => {
    for (const trustProxy of [true, 1, '127.0.0.1', ['10.0.0.0/8', 'loopback']]) {
      const seen = await start(context, trustProxy);
      assert.deepEqual(await seen(CLAIMS), { ...told('192.0.2.1', 'https'), ...FROM_PROXY });
      assert.deepEqual(await seen({}), told('127.0.0.1', 'http'));
    }
    const seen = await start(context, '127.0.0.1');
    assert.deepEqual(await seen(CLAIMS, '127.0.0.2'), told('127.0.0.2', 'http'));
  });

  it('reads only what the trusted proxies have added', async (context) => {
    const servers = {};
    for (const [trustProxy, addresses, schemes, ...expected] of [
      [true, '192.0.2.66, 192.0.2.1', 'https, http', '192.0.2.1', 'http'],
      [true, ['192.0.2.66', '192.0.2.1:5000'], ['http', 'HTTPS'], '192.0.2.1', 'https'],
      [true, '[2001:db8::1]:5000', 'wss', '2001:db8::1', 'https'],
      [true, '::ffff:192.0.2.1', 'javascript', '192.0.2.1', 'http'],
      [true, '192.0.2.66, unknown', '', '127.0.0.1', 'http'],
      [2, '192.0.2.66, 192.0.2.1, 10.0.0.1', 'http, https, http', '192.0.2.1', 'https'],
      [2, '192.0.2.1, 10.0.0.1', 'https', '192.0.2.1', 'https'],
      ['loopback,10.0.0.0/8', '10.0.0.66, 192.0.2.1, 10.0.0.1', 'https', '192.0.2.1', 'https'],
    ]) {
      servers[trustProxy] ??= await start(context, trustProxy);
      const headers = { 'x-forwarded-for': addresses, 'x-forwarded-proto': schemes };
      assert.deepEqual(await servers[trustProxy](headers), told(...expected));
    }
  });

  it('has no address for a peer on a Unix socket, but what a proxy there gives', async (context) => {
    for (const trustProxy of [false, true]) {
      const { folder, handler } = handlerFor(context, SHOW, { isolation, trustProxy });
      const socketPath = join(folder, 'socket');
      const server = createServer(handler).listen(socketPath);
      context.after(() => server.close().closeAllConnections());
      await once(server, 'listening');
      const sending = request({ socketPath, path: '/a/', headers: CLAIMS }).end();
      const seen = await json((await once(sending, 'response'))[0]);
      assert.equal(seen['cf-connecting-ip'], trustProxy ? '192.0.2.1' : undefined);
    }
  });

  it("gives Hono's getConnInfo the address", async (context) => {
    const files = {
      'a/index.js': `import { Hono } from 'hono';
        import { getConnInfo } from 'hono/cloudflare-workers';
        export default new Hono().get('/', (c) => c.text(getConnInfo(c).remote.address));`,
    };
    const { url, folder } = await serve(context, files, { isolation });
    copyPackages(folder, 'a', ['hono']);
    assert.equal((await ask(url, '/a/', { headers: CLAIMS })).body, '127.0.0.1');
  });

  it('refuses a trustProxy that names no proxy', (context) => {
    for (const trustProxy of ['', 'yes', '10.0.0.0/33', '10.0.0.1,', -1, 1.5, [1], {}]) {
      assert.throws(() => createHandler(temporaryFolder(context), { trustProxy }), /trustProxy/);
    }
  });
});
