// The host's end of a WebSocket, given what no sound engine or client would send. No tenant runs here.
import assert from 'node:assert/strict';
import { Duplex } from 'node:stream';
import { it } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { Receiver } from 'ws';
import { Account } from '../../dist/channel/account.js';
import { ASK, ENDED, WAIT } from '../../dist/protocol/websocket.js';
import { Connection } from '../../dist/websocket/connection.js';
import { MB } from './support.mjs';
import { frame } from './websockets.mjs';

const PING_MS = 30_000;

/** The client takes what is written while `socket.reads`, and checks it with a parser of its own. */
async function open(account = new Account(16 * MB)) {
  const [heard, client] = [[], new Receiver()];
  for (const type of ['message', 'ping', 'pong', 'conclude', 'error']) {
    client.on(type, (value) => heard.push([type, value]));
  }
  const socket = new Duplex({
    read() {},
    write(chunk, _, done) {
      socket.take = () => ((socket.take = undefined), client.write(Buffer.from(chunk)), done());
      if (socket.reads) socket.take();
    },
    destroy(error, done) {
      socket.take?.();
      done(error);
    },
  });
  socket.reads = true;
  const connection = new Connection(socket, account, { isBusy: () => false, onMessage() {} });
  await connection.read();
  return { connection, socket, account, heard };
}

async function settle() {
  for (let i = 0; i < 3; i++) await nextTurn();
}

it("refuses a tenant's frame that is malformed, too large or out of turn", async () => {
  const { connection, socket } = await open();
  const view = new Uint8Array(MB).subarray(0, 1);
  const closings = [
    [999, ''],
    [1006, ''],
    [1000.5, ''],
    [1005, 'x'],
    [1000, 'é'.repeat(62)],
    [1000],
  ];
  for (const given of [
    null,
    'x',
    [],
    ['x'],
    [view, true],
    ['x'.repeat(2 ** 16 + 1), true],
    ...closings,
  ]) {
    assert.throws(() => connection.write(given), /not a frame/);
  }
  socket.reads = false;
  assert.equal(connection.write(['a', false]), true);
  assert.throws(() => connection.write([new Uint8Array(), true]), /text or bytes/);
  assert.equal(connection.write(['x'.repeat(2 ** 16), true]), false);
  assert.throws(() => connection.write(['', true]), /no room/);
  const waits = [connection.write(WAIT), connection.read()];
  assert.throws(() => connection.write(WAIT), /already/);
  assert.throws(() => connection.read(), /already/);
  connection.close(1001, '');
  assert.equal(connection.write(ASK), ENDED);
  socket.destroy();
  assert.equal((await Promise.all(waits))[0], false);
});

it('sends only valid frames, stays small and gives all back, whatever either side does', async () => {
  const size = fc.constantFrom(0, 1, 125, 126, 2 ** 16, 2 ** 16 + 1);
  const data = fc.oneof(
    size.map((n) => new Uint8Array(n)),
    size.map((n) => '€'.repeat(n)),
    fc.constantFrom('\ud800', '\udc00x'),
  );
  const written = fc.oneof(
    { weight: 6, arbitrary: fc.tuple(data, fc.boolean()) },
    fc.tuple(
      fc.constantFrom(0, 1000, 1004, 1005, 1015, 4999, 2 ** 16 + 1000, NaN),
      fc.string({ unit: 'binary' }),
    ),
    fc.constantFrom(ASK, WAIT),
    fc.anything(),
  );
  const firstByte = fc.constantFrom(0x00, 0x01, 0x02, 0x80, 0x81, 0x82, 0x82, 0x88, 0x89, 0x8a);
  const sent = fc.oneof(
    {
      weight: 8,
      arbitrary: fc.tuple(firstByte, size).map(([first, n]) => frame(first, 'x'.repeat(n))),
    },
    fc.constant(Buffer.concat(Array(600).fill(frame(0x89, 'ping')))),
    fc.uint8Array(),
  );
  const step = fc.oneof(
    { weight: 4, arbitrary: fc.tuple(fc.constant('write'), written) },
    { weight: 2, arbitrary: fc.tuple(fc.constant('send'), sent) },
    { weight: 3, arbitrary: fc.tuple(fc.constantFrom('read', 'turn', 'turn', 'stall', 'take')) },
  );
  const counts = { refused: 0, message: 0, pong: 0, conclude: 0, ping: 0 };
  const holds = async (steps) => {
    const { connection, socket, account, heard } = await open();
    const act = {
      write: (given) => void connection.write(given),
      read: () => void connection.read(),
      send: (bytes) => socket.push(bytes),
      turn: nextTurn,
      stall: () => (socket.reads = false),
      take: () => ((socket.reads = true), socket.take?.()),
    };
    for (const [name, given] of steps) {
      try {
        await act[name](given);
      } catch (error) {
        assert.match(error.message, /WebSocket|text or bytes/);
        counts.refused++;
      }
      assert.ok(socket.writableLength < 5 * 2 ** 16 && account.used >= socket.writableLength);
    }
    connection.abandon();
    act.take();
    await settle();
    socket.destroy();
    await settle();
    assert.equal(account.used, 0);
    assert.equal(
      heard.findIndex(([type]) => type === 'conclude'),
      heard.length - 1,
    );
    for (const [type, value] of heard) counts[type === 'error' ? assert.fail(value) : type]++;
  };
  await fc.assert(fc.asyncProperty(fc.array(step, { maxLength: 30, size: 'max' }), holds), {
    seed: 1,
    numRuns: 400,
  });
  assert.ok(
    counts.refused > 100 && counts.message > 100 && counts.pong > 100,
    JSON.stringify(counts),
  );
});

it('holds little for a client that pings or sends, and does not read', async () => {
  for (const first of [0x89, 0x82]) {
    const { connection, socket, account } = await open();
    socket.reads = false;
    const packet = Buffer.concat(Array(10_000).fill(frame(first)));
    for (let i = 0; i < 100; i++) {
      if (socket.readableLength === 0) socket.push(packet);
      await nextTurn();
    }
    assert.ok(account.used > 0 && account.used < MB / 2, String(account.used));
    connection.abandon();
    socket.destroy();
    await settle();
  }
});

it('cuts off a client that answers no ping, and keeps one that does', async (context) => {
  context.mock.timers.enable({ apis: ['setInterval'] });
  const [dead, live, held] = [await open(), await open(), await open()];
  // The host has stopped reading this one, because the tenant has not taken its message.
  held.socket.push(frame(0x81));
  for (let i = 0; i < 4; i++) {
    await settle();
    context.mock.timers.tick(PING_MS);
    await settle();
    assert.equal(live.heard.length, i + 1);
    live.socket.push(frame(0x8a));
    assert.deepEqual(
      [dead, live, held].map(({ socket }) => socket.destroyed),
      [i > 0, false, false],
    );
  }
  for (const { socket } of [live, held]) socket.destroy();
  await settle();
});

it('bounds unfinished messages together, and lets no client keep the others waiting', async (context) => {
  context.mock.timers.enable({ apis: ['setInterval'] });
  const account = new Account(16 * MB);
  const all = [];
  const message = frame(0x82, 'x'.repeat(2 * MB));
  for (let i = 0; i < 20; i++) {
    all.push(await open(account));
    all[i].socket.push(message.subarray(0, MB / 32));
  }
  const small = await open(account);
  const feed = async () => {
    for (let round = 0; round < 70; round++, await nextTurn()) {
      for (const each of all.filter(({ socket }) => socket.readableLength === 0)) {
        each.at ??= MB / 32;
        const packet = message.subarray(each.at, Math.min(each.at + MB / 32, message.length - 100));
        each.at += packet.length;
        each.socket.push(packet);
      }
    }
  };
  await feed();
  assert.ok(account.used > 4 * MB && account.used < 8 * MB, String(account.used));
  small.socket.push(frame(0x81, 'small'));
  assert.equal(await small.connection.read(), 'small');

  const leader = all.find(({ at }) => at > 1.9 * MB);
  for (let i = 0; i < 2; i++) {
    leader.socket.push('x');
    await settle();
    context.mock.timers.tick(PING_MS);
  }
  await feed();
  assert.deepEqual(leader.heard.at(-1), ['conclude', 1013]);
  assert.equal(all.filter(({ socket }) => socket.destroyed).length, 0);
  assert.equal(all.filter((each) => each !== leader && each.at > 1.9 * MB).length, 1);
  for (const { socket } of [...all, small]) socket.destroy();
});
