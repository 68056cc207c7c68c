// The host's side of the layer, against the messages that a compromised guest could send.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import ivm, { SharedBuffer } from '../../dist/index.js';
import { Call } from '../../dist/channel/call.js';
import { HOST } from '../../dist/isolated-vm/host-realm.js';
import { handleOf } from '../../dist/protocol/isolated-vm/transferable.js';
import { encode } from '../../dist/values/encode.js';
import { ONE_BACKEND, sized } from './support.mjs';

process.env.DONKY_ISOLATION = ONE_BACKEND[0];

/** Calls `attack` inside a call of a guest's, with a function that sends a message as that guest. */
function asGuest(context, attack) {
  const isolate = new ivm.Isolate({ memoryLimit: 1024 });
  context.after(() => isolate.isDisposed || isolate.dispose());
  const guest = handleOf(isolate).target.home;
  const call = new Call(1e9, {}, Infinity);
  const send = (...message) => guest.serve([[], ...message], call)[1];
  const give = (value) => guest.toWire(HOST.pack(value, 0))[1];
  let failure;
  const run = () => {
    try {
      attack({ send, give, guest });
    } catch (error) {
      failure = error;
    }
  };
  isolate.createContextSync().evalClosureSync('$0()', [run]);
  call.end();
  if (failure) throw failure;
  return isolate;
}

function newVictim(context) {
  const isolate = new ivm.Isolate();
  context.after(() => isolate.dispose());
  const place = isolate.createContextSync();
  return { isolate, place, object: place.evalSync('({ a: 1 })', { reference: true }) };
}

const SOURCE = ['globalThis.reached = true', '', 0, 0];

it('lets a guest do with a handle only what its kind allows', (context) => {
  const { isolate, place, object } = newVictim(context);
  asGuest(context, ({ send, give, guest }) => {
    const [value, script] = [object, isolate.compileScriptSync(SOURCE[0])].map(give);
    for (const attack of [
      () => send('sync', value, 'eval', undefined, 0, ...SOURCE),
      () => send('sync', value, 'dispose'),
      () => send('sync', script, 'get', undefined, 0, 0),
      () => send('sync', script, 'run', undefined, 0, ['context', -value, 'object']),
      () => send('sync', ['reference', -value, 'object'], 'eval', undefined, 0, ...SOURCE),
      () => send('sync', 0, 'preload', undefined, undefined, ...SOURCE),
      () => send('sync', 0, 'createIsolate', undefined, 8),
      () => send('sync', 0, 'compileScript', undefined, ['code', {}], false, undefined, ...SOURCE),
      () => guest.fromWire(['isolate', -value, 'object']),
      () => guest.fromWire(['isolate', 5, 'object']),
      () => guest.fromWire(['library']),
      () => guest.fromWire(['memory', 5, 'object', 1, 4096, 1]),
      () => guest.fromWire(['memory', -value, 'object', 1, 4096, 1]),
      () =>
        guest.fromWire([
          'movable',
          ['external', new Uint8Array(2)],
          ['reference', -value, 'object'],
        ]),
      () => guest.fromWire(['copy', new Uint8Array(2), ['view', 0, 'Uint8Array', 0, 0]]),
    ]) {
      assert.throws(attack, /not valid/, String(attack));
    }
    assert.equal(place.evalSync('globalThis.reached'), undefined);
    // The same messages work for a guest that has been given the right handles.
    assert.deepEqual(send('sync', give(place), 'eval', undefined, 0, ...SOURCE), [true, true]);
    give(ivm);
    assert.equal(send('sync', 0, 'createIsolate', undefined, 8)[1][0], 'isolate');
  });
});

it('gives a guest the memory that its number stands for, whatever facts come with it', (context) => {
  const [mine, secret] = [new SharedBuffer(8), new SharedBuffer(8)];
  asGuest(context, ({ guest }) => {
    const [, , [, id]] = guest.toWire(HOST.pack(mine, 1));
    const forged = guest.fromWire(['memory', -id, 'object', Number(secret.id), 2 ** 20, 2 ** 20]);
    assert.deepEqual(guest.toWire(forged).slice(3), [Number(mine.id), 4096, 8]);
  });
});

it('bounds the buffers that cross in pieces, and lets a guest write only those that it sends', (context) => {
  const size = 2 ** 22;
  asGuest(context, ({ send, guest }) => {
    const [, , [, [offered]]] = guest.toWire(HOST.pack(new ArrayBuffer(size), 1));
    const opened = send('open', size);
    const take = (id) => guest.fromWire(['copy', new Uint8Array(2), ['buffer', id]]);
    for (const attack of [
      () => send('write', offered, 0, new Uint8Array(1)),
      () => take(offered),
      () => send('read', opened, 0),
      () => send('read', offered, size),
      () => send('read', offered, -1),
      () => send('write', opened, size - 1, new Uint8Array(2)),
      () => send('write', opened, 0, { length: 1 }),
      () => send('open', 1),
    ]) {
      assert.throws(attack, /not valid/, String(attack));
    }
    send('write', opened, size - 1, new Uint8Array([7]));
    assert.equal(take(opened).serialized.nested[0].bytes.at(-1), 7);
    assert.throws(() => take(opened), /not valid/);
    send('open', 2 ** 29);
    assert.throws(() => send('open', 2 ** 30), /allocation failed/);
  });
});

it('answers or refuses any message, and the other isolates are as they were', async (context) => {
  const { place, object } = newVictim(context);
  let seed = 15;
  const below = (count) => ((seed = (Math.imul(seed, 1103515245) + 12345) >>> 0) % 65521) % count;
  const pick = (list) => list[below(list.length)];
  const words = (text) => text.split(' ');
  const ACTIONS = words(
    'sync sync sync async async wait step settle limit unlimit open read write',
  );
  const NAMES = words(`copy get set delete apply call spread eval closure run instantiate evaluate \
namespace createContext compileScript compileModule statistics cpuTime createIsolate createSnapshot`);
  const KINDS =
    words(`copy external movable reference dereference callback promise isolate context \
script module memory buffer view library lib code`);
  const ODD = [
    undefined,
    null,
    true,
    NaN,
    -1.5,
    2 ** 53,
    1n,
    '',
    'a',
    '__proto__',
    'sync',
    'Uint8Array',
    {},
  ];
  const counts = { answered: 0, refused: 0 };
  asGuest(context, ({ send, give, guest }) => {
    const other = new ivm.Isolate();
    context.after(() => other.dispose());
    const given = [object, new ivm.Reference({}), () => 1, other, other.createContextSync()];
    given.push(other.compileScriptSync('1'), other.compileModuleSync(''));
    const ids = [0, ...given.map(give), guest.toWire(HOST.pack(new SharedBuffer(8), 1))[2][1]];
    const bytes = () => {
      const message = new Uint8Array(
        encode(0, [{}, 1], {
          exportObject: (each) => (Array.isArray(each) ? undefined : below(3)),
        }),
      );
      if (below(4) === 0) message[below(message.length)] = below(256);
      return message;
    };
    const wires = (depth) => Array.from({ length: below(6) }, () => wire(depth));
    const wire = (depth) =>
      pick([
        () => pick(ODD),
        () => below(10),
        () => [pick(KINDS), pick([1, -1]) * pick(ids), 'object', ...(depth < 2 ? wires(2) : [])],
        () => [pick(KINDS), bytes(), ...(depth < 3 ? wires(depth + 1) : [])],
        () => [
          'copy',
          bytes(),
          ['buffer', bytes(), pick([undefined, 99])],
          ['view', below(3), 'Int16Array', below(9), below(9)],
        ],
      ])();
    for (let i = 0; i < sized(6000, 60_000) && guest.link.alive; i++) {
      try {
        send(
          pick(ACTIONS),
          below(8) > 0 ? pick(ids) : wire(0),
          pick(NAMES),
          pick([undefined, 1e5, NaN]),
          ...wires(0),
        );
        counts.answered++;
      } catch (error) {
        // Anything else is a mistake of the host's own.
        assert.match(
          error.message,
          /not valid|default thread|has ended|Invalid context|another isolate|allocation failed|already running/,
        );
        counts.refused++;
      }
    }
  });
  await setImmediate();
  assert.ok(counts.answered > 200 && counts.refused > 200, JSON.stringify(counts));
  assert.equal(place.evalSync('Object.keys(globalThis).length'), 0);
  assert.deepEqual(Object.keys(Object.prototype), []);
});
