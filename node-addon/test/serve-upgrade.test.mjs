// What a server with a listener for 'upgrade' does with each kind of request that comes there.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { it } from 'node:test';
import { eventually, serve, startServer, writeFiles } from './serving.mjs';
import { onOneBackend, temporaryFolder } from './support.mjs';
import { ECHO, accepting, handshake, openRaw, openSocket, serveSockets } from './websockets.mjs';

const SOURCE =
  accepting(`if (path === '/slow') await new Promise((resolve) => setTimeout(resolve, 50));
  if (path === '/hang') await new Promise((resolve) => (console.log('waiting'), request.signal.onabort = resolve));
  if (path !== '/') return new Response('<' + request.headers.get('upgrade') + ' ' + await request.text() + '>');
  ${ECHO}`);
const H2C = { Upgrade: 'h2c', Connection: 'Upgrade, HTTP2-Settings', 'HTTP2-Settings': 'AA' };
const PLAIN = handshake('/slow', { Upgrade: null, Connection: null });
const post = (headers, body) => handshake('/body', { ...H2C, ...headers }, 'POST') + body;

onOneBackend(({ isolation }) => {
  const start = (context) => serveSockets(context, SOURCE, {}, { isolation });

  for (const version of [20, 22, 24, 26]) {
    it(`serves other upgrades as ordinary requests, and drains, on Node ${version}`, async (context) => {
      const folder = writeFiles(temporaryFolder(context), { 'a/index.js': SOURCE });
      const node = join(process.env.DONKY_TEST_NODES, `node${version}/bin/node`);
      const args = [folder, '--port=0', '--admin-port=0', `--isolation=${isolation}`];
      const { url, child, exited } = await startServer(context, args, {}, node);
      const answer = (text) => openRaw(context, url, text).until(/>/);
      const long = 'x'.repeat(300_000);
      assert.match(await answer(post({ 'Content-Length': 2 }, 'hi')), /<h2c hi>/);
      assert.ok(
        (await answer(post({ 'Content-Length': long.length }, long))).includes(`<h2c ${long}`),
      );
      assert.match(
        await answer(post({ 'Transfer-Encoding': 'chunked' }, '1\r\nx\r\n0\r\n\r\n')),
        /<h2c x>/,
      );
      assert.match(
        await answer(post({ Upgrade: 'websocket', 'Content-Length': 1 }, 'x')),
        /<websocket x>/,
      );
      assert.match(await answer(post({ 'Proxy-Connection': 'upgrade' }, '')), /<h2c >/);

      const waiting = openRaw(
        context,
        url,
        post({ 'Content-Length': 4, Expect: '100-continue' }, ''),
      );
      await waiting.until(/100 Continue/);
      waiting.write('late');
      assert.match(await waiting.until(/>/), /<h2c late>/);

      const kept = openRaw(
        context,
        url,
        PLAIN + handshake('/body', H2C).repeat(20) + handshake('/'),
      );
      assert.match(await kept.until(/ 101 /), /<null >(?:[^<]*<h2c >){20}HTTP\/1.1 101 /);

      const socket = await openSocket(context, `${url}/a/`);
      assert.equal(await socket.ask('hi'), 'hi');
      child.kill('SIGTERM');
      assert.deepEqual(await socket.closed, [1001, 'The server is stopping']);
      // This client never answers the Close frame.
      assert.match(await kept.until(), /\x88.{3}The server is stopping$/s);
      assert.equal(await exited, 0);
    });
  }

  it("leaves to the user's server what is for no site", async (context) => {
    const { server, handler, url } = await start(context);
    const answer = (text) => openRaw(context, url, text).until(/\r\n\r\n./);
    const other = { Host: 'localhost' };
    assert.match(await answer(handshake('/b/', other)), /^HTTP\/1.1 404 /);
    assert.match(await answer(handshake('/a/%', other)), /^HTTP\/1.1 400 /);
    server.removeAllListeners('request').on('request', (request, response) => {
      handler(request, response, () => response.end('own page'));
    });
    assert.match(await answer(handshake('/b/', { ...other, ...H2C })), /own page$/);
    server.removeAllListeners('upgrade').on('upgrade', (request, socket, head) => {
      handler.upgrade(request, socket, head, () => socket.end('\r\n\r\nown socket'));
    });
    assert.equal(await answer(handshake('/b/', other)), '\r\n\r\nown socket');
    assert.equal(await (await openSocket(context, `${url}/a/`)).ask('hi'), 'hi');
  });

  it('takes no body for a request when Node has dropped the header that announces it', async (context) => {
    const { url, logged } = await start(context);
    const many = Object.fromEntries(Array.from({ length: 1100 }, (_, i) => [`h${i}`, '']));
    const raw = openRaw(context, url, post({ ...many, 'Content-Length': PLAIN.length }, PLAIN));
    assert.match(await raw.until(), /^HTTP\/1.1 431 /);
    assert.deepEqual(logged('request'), []);
  });

  it('aborts a request whose client leaves before the answer', async (context) => {
    const { url, logged, handler } = await start(context);
    const raw = openRaw(context, url, handshake('/hang'));
    await eventually(() => logged('console').length > 0);
    raw.destroy();
    await handler.idle();
    assert.equal(logged('request')[0].status, 499);
  });

  it('says why a request cannot have a WebSocket', async (context) => {
    const { url, logged } = await serve(context, { 'a/index.js': SOURCE }, { isolation });
    for (const [headers, status, why] of [
      [{}, 500, /handler\.upgrade/],
      [{ Upgrade: null }, 500, /asked for none/],
      [{ Connection: 'close' }, 400, /Connection: Upgrade/],
    ]) {
      const raw = openRaw(context, url, handshake('/', headers));
      assert.match(await raw.until(/\r\n/), RegExp(`^HTTP/1.1 ${status} `));
      await eventually(() => why.test(logged('error').at(-1)?.message));
    }
  });
});
