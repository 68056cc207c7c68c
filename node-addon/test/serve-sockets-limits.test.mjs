// Clients and scripts that would make a site's WebSockets take memory without bound.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { it } from 'node:test';
import { eventually } from './serving.mjs';
import { MB, deferred, onOneBackend } from './support.mjs';
import { ECHO, accepting, frame, handshake, openRaw, serveSockets } from './websockets.mjs';

const LOGGING = `if (path === '/log') return Response.json(log);
  socket.onerror = ({ error }) => log.push(error.message);
  socket.onclose = ({ code }) => log.push(code)`;

onOneBackend(({ isolation }) => {
  async function start(context, setUp, config, top = '') {
    const source = accepting(`${LOGGING}; ${setUp}`, `const log = []; ${top}`);
    const server = await serveSockets(context, source, config, { isolation });
    const log = async () => JSON.parse(await server.body('/log'));
    const openBare = async () => {
      const raw = openRaw(context, server.url, handshake('/'));
      await raw.until(/\r\n\r\n/);
      return raw;
    };
    const deaths = () => server.logged('stop').filter(({ reason }) => reason === 'died');
    context.after(() => assert.deepEqual(deaths(), []));
    return { ...server, log, openBare };
  }

  it('closes with 1009 for a message over an eighth of memoryMb', async (context) => {
    const { open, log } = await start(context, ECHO, { memoryMb: 32 });
    const socket = await open();
    assert.equal((await socket.ask(Buffer.alloc(4 * MB))).length, 4 * MB);
    socket.send(Buffer.alloc(4 * MB), { fin: false });
    socket.send(Buffer.alloc(1));
    assert.deepEqual(await socket.closed, [1009, 'Max payload size exceeded']);
    assert.deepEqual(await log(), ['Max payload size exceeded', 1006]);
  });

  it('closes for too many fragments, and for text that is not UTF-8', async (context) => {
    const { openBare } = await start(context, ECHO);
    const inParts = (count) =>
      Buffer.concat([frame(0x01), ...Array(count - 2).fill(frame(0x00)), frame(0x80, 'end')]);
    const raw = await openBare();
    raw.write(inParts(2 ** 16));
    await raw.until(/end$/);
    raw.write(inParts(2 ** 16 + 1));
    assert.match(await raw.until(), /end\x88..\xf0Too many message fragments$/s);
    const other = await openBare();
    other.write(frame(0x81, '\xff'));
    assert.match(await other.until(), /\x88..\xef.*UTF-8/s);
  });

  it('closes with 1011 when a listener throws', async (context) => {
    const { open, log, logged } = await start(
      context,
      `socket.onmessage = () => { throw new Error('oops') }`,
    );
    const socket = await open();
    socket.send('');
    assert.deepEqual(await socket.closed, [1011, '']);
    assert.deepEqual(await log(), ['oops', 1006]);
    assert.match(logged('error')[0].message, /oops/);
  });

  it('delivers in order what a script sends in a loop', async (context) => {
    const { open } = await start(
      context,
      `socket.onmessage = () => {
      for (let i = 0; i < 4000; i++) socket.send(String(i).padEnd(2000));
      socket.close(1000) }`,
    );
    const socket = await open();
    socket.send('');
    for (let i = 0; i < 4000; i++) assert.equal(parseInt(await socket.next()), i);
    assert.deepEqual(await socket.closed, [1000, '']);
  });

  it('gives up a client that does not read, and keeps those that do', async (context) => {
    const { open, log } = await start(
      context,
      `room.push(socket);
      socket.onmessage = () => room.forEach((each) => each.send(new Uint8Array(${MB})))`,
      { memoryMb: 32 },
      'const room = []',
    );
    const [deaf, reader] = [await open(), await open()];
    deaf.pause();
    for (let i = 0; i < 40; i++) assert.equal((await reader.ask('')).length, MB);
    assert.deepEqual(await log(), ['The client is too far behind', 1006]);
    deaf.resume();
    assert.deepEqual(await deaf.closed, [1008, 'The client is too far behind']);
  });

  it('counts the text of a broadcast once, and shows it in bufferedAmount', async (context) => {
    const { open, body, log } = await start(
      context,
      `if (path === '/tell') {
        const text = 'x'.repeat(${9 * MB});
        return Response.json(room.map((each) => (each.send(text), each.bufferedAmount)));
      }
      room.push(socket)`,
      { memoryMb: 48 },
      'const room = []',
    );
    const sockets = [await open(), await open(), await open()];
    for (const socket of sockets) socket.pause();
    assert.deepEqual(JSON.parse(await body('/tell')), Array(3).fill(9 * MB));
    for (const socket of sockets)
      assert.equal((await (socket.resume(), socket.next())).length, 9 * MB);
    assert.deepEqual(await log(), []);
  });

  it('holds back a client that sends faster than it reads', async (context) => {
    const { open, log } = await start(context, ECHO, { memoryMb: 32 });
    const socket = await open();
    socket.pause();
    const data = Buffer.alloc(MB / 4);
    for (let i = 0; i < 160; i++) socket.send(data);
    let before;
    await eventually(async () => (await log(), before === (before = socket.bufferedAmount)));
    assert.ok(socket.bufferedAmount > 0);
    socket.resume();
    for (let i = 0; i < 160; i++) assert.equal((await socket.next()).length, data.length);
  });

  it('holds back a client whose messages wait for the host', async (context) => {
    const gate = deferred();
    let calls = 0;
    const source = accepting(
      `if (path === '/seen') return Response.json(seen);
      socket.onmessage = async ({ data }) => { seen++; await env.store(data); socket.send(data) }`,
      'let seen = 0',
    );
    const defaults = { env: { store: () => (calls++, gate.promise) } };
    const { open, body } = await serveSockets(context, source, {}, { isolation, defaults });
    const socket = await open();
    for (let i = 0; i < 1500; i++) socket.send(i);
    let seen;
    await eventually(async () => calls > 900 && seen === (seen = await body('/seen')));
    assert.ok(seen <= 1024, seen);
    gate.resolve();
    for (let i = 0; i < 1500; i++) assert.equal(await socket.next(), String(i));
  });

  it('takes large messages from many clients at once', async (context) => {
    const { open } = await start(
      context,
      `socket.onmessage = ({ data }) => socket.send(data.byteLength)`,
      { memoryMb: 32 },
    );
    const sockets = await Promise.all(Array.from({ length: 24 }, () => open()));
    const sizes = await Promise.all(sockets.map((socket) => socket.ask(Buffer.alloc(2 * MB))));
    assert.deepEqual(sizes, Array(24).fill(String(2 * MB)));
  });

  it('closes a socket whose script sends without end', async (context) => {
    const endless = `socket.onmessage = ({ data }) => { do socket.send('x'); while (data) }`;
    const { open } = await start(context, endless, { turnLimitMs: 200 });
    const socket = await open();
    socket.send('go');
    assert.equal((await socket.closed)[0], 1011);
    assert.equal(await (await open()).ask(''), 'x');
  });

  it('answers pings', async (context) => {
    const { open } = await start(context, ECHO);
    const socket = await open();
    for (let i = 0; i <= 5000; i++) socket.ping(String(i));
    await new Promise((resolve) =>
      socket.on('pong', (data) => String(data) === '5000' && resolve()),
    );
    socket.ping('again');
    assert.equal(String((await once(socket, 'pong'))[0]), 'again');
  });
});
