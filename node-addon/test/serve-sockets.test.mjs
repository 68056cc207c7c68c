// WebSockets as a site's script and its clients see them.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { it } from 'node:test';
import { LOAD } from '../../dist/tenant/tenant.js';
import { WITH_FRAMES, assertSealed } from './sealed/support.mjs';
import { copyPackages, eventually, site, writeFiles } from './serving.mjs';
import { MB, onEachBackend, onOneBackend } from './support.mjs';
import {
  ECHO,
  accepting,
  frame,
  handshake,
  openRaw,
  retrying,
  serveSockets,
} from './websockets.mjs';
import { usePairs } from './workerd/pairs.mjs';

const ROOM = accepting(
  `const tell = (text) => room.forEach((each) => each.send(text));
  if (path === '/tell') return new Response(tell('x'.repeat(${8 * MB})) ?? tell('told'));
  room.add(socket);
  socket.onmessage = ({ data }) => { while (data === 'spin'); tell(data) };
  socket.onclose = ({ code }) => { room.delete(socket); tell('left ' + code) }`,
  'const room = new Set()',
);

onEachBackend(({ isolation }) => {
  const start = (context, source, config) => serveSockets(context, source, config, { isolation });

  it('echoes text and bytes of any size, and logs and counts the socket', async (context) => {
    const { open, logged, handler } = await start(context, accepting(`socket.send('hi'); ${ECHO}`));
    const socket = await open();
    assert.equal(await socket.next(), 'hi');
    const texts = ['', '\ufeffé', `x${'😀'.repeat(100_000)}`];
    for (const data of [
      ...texts,
      ...[0, 1, 2 ** 16, 2 ** 16 + 1, 16 * MB].map((n) => randomBytes(n)),
    ]) {
      const echo = await socket.ask(data);
      assert.ok(typeof data === 'string' ? echo === data : data.equals(echo), `${data.length}`);
    }
    assert.match(await handler.metrics(), /donky_requests_active{tenant="a"} 1/);
    socket.close(3000, 'done');
    assert.deepEqual(await socket.closed, [3000, 'done']);
    await handler.idle();
    assert.deepEqual(
      logged('request').map(({ status, incomplete }) => [status, incomplete]),
      [[101, undefined]],
    );
    assert.match(await handler.metrics(), /donky_requests_total{.*"1xx".*} 1/);
    assert.deepEqual(logged('error'), []);
  });

  it("broadcasts, and goes on after the sender's call has ended", async (context) => {
    const { open, body, logged } = await start(context, ROOM);
    const [one, two] = [await open(), await open()];
    assert.equal(await one.ask('hello'), 'hello');
    assert.equal(await two.next(), 'hello');
    two.pause();
    await body('/tell');
    one.close(1000);
    await one.closed;
    two.resume();
    assert.equal((await two.next()).length, 8 * MB);
    assert.deepEqual([await two.next(), await two.next()], ['told', 'left 1000']);
    assert.deepEqual(logged('error'), []);
  });

  it('stops a listener that spins, and keeps the other sockets', async (context) => {
    const { open, logged } = await start(context, ROOM, { turnLimitMs: 300 });
    const [one, two] = [await open(), await open()];
    one.send('spin');
    assert.deepEqual(await one.closed, [1011, '']);
    assert.equal(await two.next(), 'left 1006');
    assert.equal(await two.ask('still here'), 'still here');
    assert.equal(logged('start').length, 1);
  });

  it('closes with 1011 when the tenant dies', async (context) => {
    const hog =
      'socket.onmessage = () => { for (const all = []; ; ) all.push(Array(1e5).fill(0.5)) }';
    const { open, handler } = await start(context, accepting(hog), { memoryMb: 32 });
    const sockets = [await open(), await open()];
    sockets[0].send('');
    for (const { closed } of sockets) assert.deepEqual(await closed, [1011, '']);
    await handler.idle();
  });

  it('gives each socket of a fresh site an instance until it closes', async (context) => {
    const source = accepting(`socket.onmessage = () => socket.send(++count)`, 'let count = 0');
    const { open, handler } = await start(context, source, { fresh: true, concurrency: 1 });
    const [one, two] = [await open(), await open()];
    assert.deepEqual([await one.ask(''), await one.ask(''), await two.ask('')], ['1', '2', '1']);
    for (const each of [one, two]) each.close();
    await handler.idle();
    assert.equal(await (await open()).ask(''), '1');
  });
});

onOneBackend(({ isolation, create }) => {
  const start = (context, source, config, options) =>
    serveSockets(context, source, config, { isolation, ...options });

  it("runs Hono's upgradeWebSocket behind its middleware", async (context) => {
    const { open, folder, body, logged } = await start(
      context,
      `import { Hono } from 'hono';
      import { upgradeWebSocket } from 'hono/cloudflare-workers';
      import { cors } from 'hono/cors';
      import { setCookie } from 'hono/cookie';
      let last;
      export default new Hono()
        .use(cors())
        .use(async (c, next) => { await next(); setCookie(c, 'a', '1'); setCookie(c, 'b', '2') })
        .get('/last', (c) => c.text(last))
        .get('/:name', upgradeWebSocket((c) => ({
          onMessage: (event, ws) => ws.send(c.req.param('name') + ' said ' + event.data),
          onClose: (event) => { last = event.reason },
        })));`,
    );
    copyPackages(folder, 'a', ['hono']);
    const socket = await open('/ann');
    assert.deepEqual(socket.headers['set-cookie'], ['a=1; Path=/', 'b=2; Path=/']);
    assert.equal(socket.headers['access-control-allow-origin'], '*');
    assert.equal(await socket.ask('hello'), 'ann said hello');
    socket.close(1000, 'bye');
    assert.deepEqual(await socket.closed, [1000, 'bye']);
    assert.equal(await body('/last'), 'bye');
    assert.deepEqual(logged('error'), []);
  });

  it('outlasts timeoutMs and idleMs, and gives each message its own CPU time', async (context) => {
    const busy = `socket.onmessage = () => {
      for (const end = Date.now() + 20; Date.now() < end; );
      socket.send('');
    }`;
    const config = { timeoutMs: 500, cpuLimitMs: 400 };
    const { open, logged } = await start(
      context,
      accepting(`${busy}; setTimeout(() => socket.send('late'), 1200)`),
      config,
      { idleMs: 50 },
    );
    const socket = await retrying(open);
    assert.equal(await socket.next(), 'late');
    for (let i = 0; i < 40; i++) assert.equal(await socket.ask(''), '');
    assert.deepEqual(logged('stop'), []);
  });

  it('counts sockets against maxConnections, and not against concurrency', async (context) => {
    const source = accepting(
      `if (path === '/gone') return new Response(gone);
      socket.onclose = () => gone++`,
      'let gone = 0',
    );
    const { open, body } = await start(context, source, { concurrency: 1, maxConnections: 2 });
    const [first] = [await open(), await open()];
    await assert.rejects(open(), /503/);
    await eventually(async () => (await body('/gone')) === '1');
    first.close();
    await retrying(open);
  });

  it('gives the script every message of a client that leaves at once', async (context) => {
    const source = accepting(
      `if (path === '/seen') return Response.json(seen);
      socket.onmessage = ({ data }) => seen.push(data);
      socket.onclose = ({ code }) => seen.push(code)`,
      'const seen = []',
    );
    const { url, body, handler } = await start(context, source);
    const sent = Array.from({ length: 3000 }, (_, i) => String(i));
    const raw = openRaw(context, url, handshake('/') + frame(0x81, 'early').toString('latin1'));
    await raw.until(/\r\n\r\n/);
    await raw.end(Buffer.concat(sent.map((text) => frame(0x81, text)))).until();
    await handler.idle();
    assert.deepEqual(JSON.parse(await body('/seen')), ['early', ...sent, 1006]);
  });

  it('keeps messages until the script accepts, and lets it answer a Close frame', async (context) => {
    const { open, body } = await start(
      context,
      `let socket; ${site(`
      if (socket) return new Response(socket.accept());
      const pair = new WebSocketPair();
      socket = pair[1];
      ${ECHO};
      socket.onclose = () => { socket.send('last'); socket.close(4000, 'mine') };
      return new Response(null, { status: 101, webSocket: pair[0] })`)}`,
    );
    const socket = await open();
    socket.send('first');
    socket.close(1000);
    await body('/');
    assert.deepEqual([await socket.next(), await socket.next()], ['first', 'last']);
    assert.deepEqual(await socket.closed, [4000, 'mine']);
  });

  it('closes with 1012 after a deploy, and with 1001 when it drains', async (context) => {
    const version = (name) =>
      accepting(`if (path === '/name') return new Response('${name}');
      socket.onmessage = () => socket.send('${name}')`);
    const { open, body, folder, handler, logged } = await start(context, version('old'), {
      timeoutMs: 500,
    });
    const old = await retrying(open);
    writeFiles(folder, { 'a/index.js': version('new'), 'a/donky.json': {} });
    await eventually(async () => (await body('/name')) === 'new');
    const current = await open();
    assert.deepEqual(await old.closed, [1012, 'The site has a new version']);
    await eventually(() => logged('stop').some(({ reason }) => reason === 'reload'));
    assert.equal(await current.ask(''), 'new');
    handler.drain();
    for (const { closed } of [current, await open()]) assert.equal((await closed)[0], 1001);
    await handler.idle();
  });

  it('refuses a response whose socket has been accepted, or has a client', async (context) => {
    const source = `const pair = new WebSocketPair(); ${site(`
      const socket = request.url.endsWith('/new') ? new WebSocketPair()[0] : pair[request.url.at(-1)];
      if (request.url.endsWith('/new')) socket.accept();
      return new Response(null, { status: 101, webSocket: socket })`)}`;
    const { open, logged } = await start(context, source);
    await open('/0');
    for (const path of ['/new', '/0', '/1']) await assert.rejects(open(path), /500/);
    assert.match(
      logged('error')
        .map(({ message }) => message)
        .join(),
      /accept only.*already.*already/s,
    );
  });

  it('works whatever a script has done to the built-ins', async () => {
    const modules = { load: () => site('') };
    const sites = [create({ ...WITH_FRAMES, modules }), create({ ...WITH_FRAMES, modules })];
    for (const each of sites) await each[LOAD]('serve', ['index.js', {}, false, []]);
    assert.match(await assertSealed(() => sites.pop(), ['websocket'], usePairs), /late: late/);
  });

  it('has no way to connect out, and no WebSocket outside a site', async (context) => {
    const { body } = await start(
      context,
      site(`try { new WebSocket('ws://127.0.0.1:1') }
      catch (error) { return new Response(String(error)) }`),
    );
    assert.match(await body('/'), /^NotSupportedError: A site cannot open a WebSocket/);
    const found = `['WebSocket' in globalThis, 'WebSocketPair' in globalThis, 'webSocket' in new Response()]`;
    assert.deepEqual(create().evalSync(found), [false, false, false]);
  });
});
