// How the command stops, in one process and with workers.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { request } from 'node:http';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, it } from 'node:test';
import WebSocket from 'ws';
import { closePort, openPort } from '../../dist/cli/serve/port.js';
import { isRunning } from './proc.mjs';
import { childrenOf, connectTo, descendantsOf, runServer } from './processes.mjs';
import { eventually, saying, site } from './serving.mjs';
import { PATIENT } from './support.mjs';

const FILES = {
  'a/index.js': saying('a'),
  'echo/index.js': site(`console.log('begun'); return new Response(await request.text())`),
  'events/index.js': site(`const { readable, writable } = new TransformStream();
    void writable.getWriter().write(new TextEncoder().encode('data: 1\\n\\n'));
    return new Response(readable, { headers: { 'content-type': 'text/event-stream' } })`),
  'socket/index.js': site(`const [client, server] = Object.values(new WebSocketPair());
    server.accept();
    return new Response(null, { status: 101, webSocket: client })`),
  'later/index.js': site(`const pause = new Promise((go) => setTimeout(go, 700));
    context.waitUntil(pause.then(() => console.log('finished')));
    return new Response()`),
};

/** Returns a request that the site is reading. */
async function beginUpload({ url, logged }) {
  const upload = request(`${url}/echo/`, { method: 'POST', agent: false }).on('error', () => {});
  upload.setHeader('connection', 'keep-alive');
  upload.write('be');
  await eventually(() => logged('console').length > 0);
  return upload;
}

it('serves the connections that Linux holds as the port closes, and refuses later ones', async () => {
  const server = createServer((socket) => socket.end('served'));
  const { port } = new URL(await openPort(server, '127.0.0.1', 0));
  const call = () => text(connect(port, '127.0.0.1')).catch(({ code }) => code);
  const early = Array.from({ length: 50 }, call);
  // They connect in the next tick, and none is accepted before the event loop turns.
  await new Promise((resolve) => process.nextTick(resolve));
  const closed = closePort(server);
  const late = call();
  await closed;
  assert.deepEqual(new Set(await Promise.all(early)), new Set(['served']));
  assert.equal(await late, 'ECONNREFUSED');
});

for (const workers of [1, 2]) {
  describe(`with --workers=${workers}`, { concurrency: 3 }, () => {
    // A test that waited for this limit would fail by its own.
    const start = (context, args = [], bindings = undefined) =>
      runServer(
        context,
        FILES,
        [`--workers=${workers}`, `--drain-timeout-ms=${10 * PATIENT}`, ...args],
        bindings,
      );

    it('is not held up by quiet connections, or by open handles', async (context) => {
      const server = await start(
        context,
        [],
        `import { writeFileSync } from 'node:fs';
        setInterval(() => {}, 1000);
        export default () => ({});
        export const close = async () => writeFileSync(new URL('.closed', import.meta.url), '');`,
      );
      const whole = 'GET /a/ HTTP/1.1\r\nHost: x\r\n\r\n';
      for (const url of [server.url, server.adminUrl]) {
        await connectTo(context, url);
        await connectTo(context, url, 'GET /a/ HTTP/1.1\r\nHo');
        await once(await connectTo(context, url, whole), 'data');
        await once(await connectTo(context, url, `${whole}GET /a/ HT`), 'data');
      }
      server.child.kill('SIGTERM');
      assert.equal(await server.exited, 0);
      assert.ok(existsSync(join(server.folder, '.closed')));
    });

    it('finishes requests and waitUntil, and drains once for a signal to all', async (context) => {
      const server = await start(context);
      const upload = await beginUpload(server);
      await server.get('/later/');
      const all = descendantsOf(server.child.pid);
      // As Ctrl-C does. Tenants have a session of their own.
      const group = [server.child.pid, ...(workers > 1 ? childrenOf(server.child.pid) : [])];
      for (const pid of group) process.kill(pid, 'SIGINT');
      await eventually(async () => (await server.readiness()) === 503);
      // Each worker has heard of the drain by the time that it answers a scrape.
      await server.metric('donky_requests_total');
      const [response] = await once(upload.end('gun'), 'response');
      assert.deepEqual([await text(response), response.headers.connection], ['begun', 'close']);
      assert.equal(await server.exited, 0);
      assert.equal(server.logged('console').at(-1).message, 'finished');
      assert.deepEqual([server.logged('draining').length, server.logged('error')], [1, []]);
      await eventually(() => !all.some(isRunning));
    });

    it('accepts during the delay, and ends at once on a second signal', async (context) => {
      const server = await start(context, [`--drain-delay-ms=${10 * PATIENT}`]);
      server.child.kill('SIGTERM');
      await eventually(() => server.logged('draining').length > 0);
      const { body, headers } = await server.get('/a/', { headers: { connection: 'keep-alive' } });
      assert.deepEqual([body, headers.connection], ['a', 'close']);
      const all = descendantsOf(server.child.pid);
      server.child.kill('SIGTERM');
      assert.equal(await server.exited, 143);
      await eventually(() => !all.some(isRunning));
    });

    it('ends WebSockets and streams of events, and that is no failure', async (context) => {
      const server = await start(context);
      const response = await fetch(`${server.url}/events/`);
      const [polite, deaf] = [0, 1].map(() => new WebSocket(`${server.url}/socket/`));
      await Promise.all([once(polite, 'open'), once(deaf, 'open')]);
      deaf.pause();
      context.after(() => deaf.terminate());
      server.child.kill('SIGTERM');
      assert.equal((await once(polite, 'close'))[0], 1001);
      await assert.rejects(response.text(), /terminated/);
      assert.equal(await server.exited, 0);
    });

    it('exits with 1 if a request is left, and logs that request', async (context) => {
      const server = await start(context, ['--drain-timeout-ms=100']);
      await beginUpload(server);
      server.child.kill('SIGTERM');
      assert.equal(await server.exited, 1);
      assert.match(server.logged('error')[0].message, /Requests were left/);
      assert.equal(server.logged('request').length, 1);
    });
  });
}
