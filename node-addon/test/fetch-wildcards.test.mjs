// Wildcards in `allowedOrigins`. DNS is always a mock. Connections are real only where every name
// leads to the test's own server, so no packet could go elsewhere even if the guard were broken.
import assert from 'node:assert/strict';
import dns from 'node:dns';
import { once } from 'node:events';
import net from 'node:net';
import { it } from 'node:test';
import { isPublic } from '../../dist/http/addresses.js';
import { Origins } from '../../dist/http/origins.js';
import { send, undici } from '../../dist/http/client.js';
import { listen, serve, site } from './serving.mjs';
import { onOneBackend } from './support.mjs';

const words = (text) => text.trim().split(/\s+/);
const NOT_PUBLIC = words(`
  0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.255.255.255
  168.63.129.16 169.254.0.0 169.254.255.255 172.16.0.0 172.31.255.255 192.0.0.8 192.0.2.1 192.88.99.1
  192.168.0.0 192.168.255.255 198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1
  255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 ::ffff:a00:1 ::ffff:0:10.0.0.1 64:ff9b::127.0.0.1
  64:ff9b::a9fe:101 64:ff9b:1::1 100::1 2001::1 2001:1ff::1 2001:db8::1 2002:7f00:1::1 3fff::1 5f00::1
  fc00::1 fd00::1 fe80::1 fec0::1 ff02::1`);
const PUBLIC = words(`
  1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.255.255
  172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 198.20.0.0 223.255.255.255 2001:200::1 2600::1
  64:ff9b::11.0.0.1`);

it('knows which addresses are public', () => {
  assert.deepEqual([...NOT_PUBLIC, '', 'example.com', 'fe80::1%eth0'].filter(isPublic), []);
  assert.deepEqual(PUBLIC.filter(isPublic), PUBLIC);
});

it('matches an origin against each kind of pattern', () => {
  const reach = (pattern, url) => {
    try {
      return new Origins([pattern]).reachOf(new URL(url));
    } catch (error) {
      return error.code;
    }
  };
  for (const [pattern, matched, others] of [
    [
      'https://*.Example.test',
      'https://a.example.test https://a.b.example.test:443/x',
      `https://example.test https://aexample.test https://a.example.test.b.test http://a.example.test
       https://a.example.test:8443 https://a.example.test@b.test blob:https://a.example.test/x`,
    ],
    ['http://*.bücher.test:81/', 'http://a.xn--bcher-kva.test:81', 'http://a.bücher.test'],
    [
      'https://a.test:*',
      'https://a.test https://a.test:8443',
      'https://b.a.test https://a.test:25',
    ],
    ['https://*', 'https://a.test https://11.0.0.1', 'http://a.test https://a.test:8443'],
    [
      '*',
      'http://a.test:8080 https://[2600::1]',
      `ftp://a.test file:///x http://a.test:25 http://localhost http://a.localhost. http://2130706433
       http://0x7f.1 http://0 http://[::ffff:127.0.0.1] http://127.0.0.1.`,
    ],
  ]) {
    for (const url of words(matched)) assert.equal(reach(pattern, url), 'public', url);
    for (const url of words(others)) assert.equal(reach(pattern, url), 'ERR_DONKY_DENIED', url);
  }
  assert.equal(reach('http://localhost:3000', 'http://localhost:3000/x'), 'any');
});

/** `answer` gives the addresses of a name. */
function mockDns(context, answer) {
  context.mock.method(dns, 'lookup', (name, options, done) => {
    const found = answer(name).map((address) => ({ address, family: net.isIP(address) }));
    if (options.all) process.nextTick(done, null, found);
    else process.nextTick(done, null, found[0].address, found[0].family);
  });
}

/** Every connection goes to `port` on loopback. Returns the addresses that they were meant for. */
function mockConnect(context, port) {
  const meant = [];
  context.mock.method(net, 'connect', ({ host, lookup = dns.lookup }) => {
    const socket = new net.Socket();
    const go = (error, found) => {
      if (error) return socket.destroy(error);
      meant.push(...found.map(({ address }) => address));
      Object.defineProperty(socket, 'remoteAddress', { value: found[0].address });
      return socket.connect(port, '127.0.0.1');
    };
    if (net.isIP(host)) go(null, [{ address: host }]);
    else lookup(host, { all: true }, go);
    return socket;
  });
  return meant;
}

async function startServer(context) {
  const seen = { requests: 0, sockets: new Set() };
  const origin = await listen(context, (request, response) => {
    seen.requests++;
    seen.sockets.add(request.socket);
    const location = new URL(request.url, origin).searchParams.get('to');
    response.writeHead(location ? 302 : 200, location ? { location } : {}).end('reached');
  });
  return Object.assign(seen, { port: Number(new URL(origin).port) });
}

const outcome = (tenant, url) =>
  tenant.eval(`fetch(${JSON.stringify(url)}).then((r) => r.text(), (e) => e.code)`);

it('keeps nothing for an origin whose request was refused before it could connect', async (context) => {
  const connect = context.mock.method(net, 'connect', () => assert.fail('it must not connect'));
  const closed = context.mock.method(undici().Pool.prototype, 'close');
  const request = { url: new URL('http://refused.test'), method: 'a b', headers: [], body: null };
  await assert.rejects(send('public', request), { code: 'UND_ERR_INVALID_ARG' });
  await new Promise(setImmediate);
  assert.deepEqual([closed.mock.callCount() > 0, connect.mock.callCount()], [true, 0]);
});

onOneBackend(({ create, isolation }) => {
  const allowing = (...allowedOrigins) => create({ fetch: { allowedOrigins } });

  it('refuses a pattern that is malformed, or that could reach nothing', () => {
    for (const text of words(
      '*.a.test https://a.*.test https://*a.test https://a.test:1:* *://a.test',
    )) {
      assert.throws(() => allowing(text), /must be an origin/, text);
    }
    for (const text of words(
      'http://localhost:* http://10.0.0.1:* http://[::1]:* http://*.localhost',
    )) {
      assert.throws(() => allowing(text), /reaches only public addresses/, text);
    }
  });

  it('opens no connection to loopback, unless the origin is named', async (context) => {
    let connections = 0;
    const server = net.createServer((socket) => (connections++, socket.destroy()));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    context.after(() => server.close());
    mockDns(context, () => ['127.0.0.1']);
    const auto = net.getDefaultAutoSelectFamily();
    context.after(() => net.setDefaultAutoSelectFamily(auto));
    for (const start of words('http://a.test https://a.test http://127.0.0.1 https://127.0.0.1')) {
      for (const selects of [true, false]) {
        net.setDefaultAutoSelectFamily(selects);
        const origin = `${start}:${server.address().port}`;
        const before = connections;
        assert.equal(await outcome(allowing('*'), origin), 'ERR_DONKY_DENIED');
        assert.notEqual(await outcome(allowing('*', origin), origin), 'ERR_DONKY_DENIED');
        assert.equal(connections, before + 1);
      }
    }
  });

  it('checks each redirect, and takes no connection that a named origin left open', async (context) => {
    const server = await startServer(context);
    mockDns(context, () => ['127.0.0.1']);
    const [first, second] = ['first', 'second'].map((name) => `http://${name}.test:${server.port}`);
    const named = allowing(first, second);
    assert.equal(await outcome(named, `${first}/?to=${second}`), 'reached');
    assert.ok([...server.sockets].every((socket) => !socket.destroyed));
    const wild = allowing(first, 'http://*.test:*');
    assert.equal(await outcome(wild, second), 'ERR_DONKY_DENIED');
    assert.equal(server.requests, 2);
    assert.equal(await outcome(wild, `${first}/?to=${second}`), 'ERR_DONKY_DENIED');
    assert.equal(server.requests, 3);
  });

  it('connects only to public addresses, from a URL or from DNS', async (context) => {
    const all = [...NOT_PUBLIC, ...PUBLIC];
    const meant = mockConnect(context, (await startServer(context)).port);
    mockDns(context, (name) => (name === 'mixed.test' ? all : [all[/\d+/.exec(name)[0]]]));
    const tenant = allowing('*');
    for (const [i, address] of all.entries()) {
      const right = PUBLIC.includes(address) ? 'reached' : 'ERR_DONKY_DENIED';
      const literal = net.isIPv6(address) ? `[${address}]` : address;
      assert.equal(await outcome(tenant, `http://${literal}`), right, address);
      assert.equal(await outcome(tenant, `http://host${i}.test`), right, address);
    }
    assert.equal(meant.splice(0).length, 2 * PUBLIC.length);
    assert.equal(await outcome(tenant, 'http://mixed.test'), 'reached');
    assert.deepEqual(meant.splice(0), PUBLIC);
    assert.equal(await outcome(allowing('http://mixed.test'), 'http://mixed.test'), 'reached');
    assert.deepEqual(meant, all);
  });

  it('asks DNS once for a connection, so that a second answer cannot differ', async (context) => {
    const server = await startServer(context);
    const meant = mockConnect(context, server.port);
    const answers = [PUBLIC[0], '127.0.0.1'];
    mockDns(context, () => [answers.shift()]);
    const tenant = allowing('http://*.test');
    assert.equal(await outcome(tenant, 'http://rebound.test'), 'reached');
    assert.deepEqual(answers, ['127.0.0.1']);
    assert.deepEqual(meant, [PUBLIC[0]]);
  });

  it("sends nothing if the host's own code has turned the connection to loopback", async (context) => {
    const server = await startServer(context);
    context.mock.method(net, 'connect', () => new net.Socket().connect(server.port, '127.0.0.1'));
    assert.equal(await outcome(allowing('*'), 'http://turned.test'), 'ERR_DONKY_DENIED');
    assert.equal(server.requests, 0);
    assert.equal(await outcome(allowing('http://turned.test'), 'http://turned.test'), 'reached');
  });

  it('bounds the idle connections to origins that a tenant invents', async (context) => {
    let closing = 0;
    const origin = await listen(context, ({ headers }, response) => {
      if (headers.connection === 'close') closing++;
      response
        .setHeader('connection', headers.connection)
        .setHeader('keep-alive', 'timeout=600')
        .end();
    });
    mockConnect(context, Number(new URL(origin).port));
    mockDns(context, () => [PUBLIC[0]]);
    await allowing('*').eval(
      `(async () => { for (let i = 0; i < 270; i++) await fetch('http://many' + i + '.test') })()`,
    );
    assert.ok(closing >= 270 - 256 && closing < 270, String(closing));
  });

  it("takes wildcards in a site's donky.json", async (context) => {
    const server = await startServer(context);
    const { body } = await serve(
      context,
      {
        'a/donky.json': { allowedOrigins: ['http://*.site.test'] },
        'a/index.js': site(
          `return fetch(request.headers.get('to')).catch((e) => new Response(e.code))`,
        ),
      },
      { isolation },
    );
    mockConnect(context, server.port);
    mockDns(context, (name) => [name === 'public.site.test' ? PUBLIC[0] : '127.0.0.1']);
    assert.equal(await body('/a', { headers: { to: 'http://public.site.test' } }), 'reached');
    assert.equal(
      await body('/a', { headers: { to: 'http://local.site.test' } }),
      'ERR_DONKY_DENIED',
    );
  });
});
