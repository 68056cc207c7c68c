// Ordinary apps whose work outlasts one message or one socket.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { renewSender } from '../../dist/serve/socket-work.js';
import { eventually } from './serving.mjs';
import { onOneBackend } from './support.mjs';
import { accepting, retrying, serveSockets } from './websockets.mjs';

onOneBackend(({ isolation }) => {
  const start = (context, source, config, options) =>
    serveSockets(context, source, config, { isolation, ...options });

  it("keeps a room's ticker after the socket that started it has closed", async (context) => {
    const source = accepting(
      `room.add(socket);
      socket.onclose = () => { room.delete(socket); left = Date.now() };
      socket.onmessage = () => ticker ??= setInterval(() => room.forEach((each) => each.send(Date.now() - left)), 20)`,
      'const room = new Set(); let ticker, left',
    );
    const { open, handler } = await start(context, source, { timeoutMs: 300 });
    const [first, second] = [await retrying(open), await retrying(open)];
    first.send('');
    let sinceLeft;
    second.on('message', (data) => (sinceLeft = Number(data)));
    // It outlasts timeoutMs both before and after.
    for (let i = 0; i < 20; i++) await first.next();
    first.close();
    await eventually(() => sinceLeft > 900);
    handler.drain();
    await handler.idle();
  });

  it('keeps the timers of no more closed sockets than maxConnections', async (context) => {
    const source = accepting(
      `if (path === '/ticks') return Response.json(ticks);
      socket.onmessage = () => setInterval(() => ticks[path] = (ticks[path] ?? 0) + 1, 20)`,
      'const ticks = {}',
    );
    const config = { timeoutMs: 300, maxConnections: 1 };
    const { open, logged, handler, body } = await start(context, source, config);
    for (const path of ['/kept', '/dropped']) {
      const socket = await retrying(() => open(path));
      socket.send('');
      socket.close();
      await handler.idle();
    }
    await eventually(() => logged('error').some(({ message }) => /1 timer/.test(message)));
    const ticks = async () => JSON.parse(await body('/ticks'));
    const before = await ticks();
    await eventually(async () => (await ticks())['/kept'] > before['/kept'] + 2);
    assert.equal((await ticks())['/dropped'], before['/dropped']);
  });

  it('lets a ticker send for longer than cpuLimitMs', async (context) => {
    const source = accepting(
      `setInterval(() => { for (const end = Date.now() + 4; Date.now() < end; ); socket.send('') }, 40)`,
    );
    const { open } = await start(context, source, { cpuLimitMs: 100 });
    const socket = await open();
    for (let i = 0; i < 60; i++) assert.equal(await socket.next(), '');
  });

  it('renews CPU time for a sender only when that is due', () => {
    let renewals = 0;
    const channel = { renewCpuLimit: () => renewals++ };
    for (const [cpuLimitMs, expected] of [
      [1e9, 0],
      [0, 2],
    ]) {
      const call = { config: { cpuLimitMs } };
      for (let i = 0; i < 3; i++) renewSender(channel, call);
      assert.equal(renewals, expected);
    }
  });

  it('gives a handshake no more than timeoutMs', async (context) => {
    const { open } = await start(context, accepting('await new Promise(() => {})'), {
      timeoutMs: 100,
    });
    await eventually(() => open().then(assert.fail, ({ message }) => /504/.test(message)));
  });

  it('serves its sockets when others with long headers have taken all the room', async (context) => {
    const source = accepting(
      `socket.onmessage = async ({ data }) => socket.send(await env.echo(data))`,
    );
    const bindings = () => ({ echo: async (data) => data });
    const { open } = await start(
      context,
      source,
      { memoryMb: 16, maxConnections: 1000 },
      { bindings },
    );
    const socket = await open();
    const fits = (size) =>
      open('/', { headers: { cookie: 'x'.repeat(size) } }).then(Boolean, () => false);
    for (let size = 15_000; size > 0; size -= 200) while (await fits(size));
    let echo;
    void socket.ask('hello').then((data) => (echo = data));
    await eventually(() => echo === 'hello');
  });
});
