// The host's encoder and decoder, with no tenant.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { DonkyError } from '../../dist/index.js';
import { Decoder, decode } from '../../dist/values/decode.js';
import { Encoder, encode, encodeInto } from '../../dist/values/encode.js';
import { FLAT_SIZE, readFlat, writeFlat } from '../../dist/values/flat.js';
import { SHARED_TAG, Tag } from '../../dist/protocol/schema.js';
import { MalformedMessage } from '../../dist/values/reader.js';
import { MB, assertFails, sized } from './support.mjs';
import { LARGE, anything, fingerprint } from './values-support.mjs';

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');

const count = (length, make) => Array.from({ length }, (_, i) => make(i));
const bytesOf = (value) => encode(value, undefined).subarray(0, -1);
const forge = (...parts) =>
  Buffer.concat(parts.flat().map((part) => (typeof part === 'number' ? Buffer.of(part) : part)));
/** As a varint. */
const lengthOf = (length) => bytesOf(length % 2 ? -(length + 1) / 2 : length / 2).subarray(1);

/** Takes the shortest steps, since each one's time is up before it starts. */
function stepsOf(codec) {
  let steps = 1;
  while (!codec.step(0)) steps++;
  return steps;
}

function decodeOrRefuse(message) {
  try {
    const decoder = new Decoder(message);
    stepsOf(decoder);
    structuredClone(decoder.values);
    return 'decoded';
  } catch (error) {
    if (error instanceof DOMException) assert.match(error.message, /does not support it/);
    else assert.ok(error instanceof MalformedMessage || error instanceof DonkyError, error);
    return 'refused';
  }
}

it('writes and reads a flat message as the codecs do, or declines it, however it is damaged', () => {
  const item = fc.oneof(
    fc.double(),
    fc.integer(),
    fc.string(),
    fc.constantFrom(null, undefined, true, 'é', '€', 1n, []),
  );
  const target = Buffer.alloc(FLAT_SIZE);
  let taken = 0;
  const agree = (list, at, byte) => {
    const message = Buffer.from(encode('name', list));
    const size = writeFlat(target, 'name', list);
    if (size > 0) assert.deepEqual(target.subarray(0, size), message);
    if (at < message.length) message[at] = byte;
    const values = readFlat(message, message.length);
    if (values) assert.deepEqual(values, decode(message));
    if (values && size > 0) taken++;
  };
  const inputs = [fc.array(item, { maxLength: 9 }), fc.nat(60), fc.nat(30)];
  fc.assert(fc.property(...inputs, agree), { seed: 1, numRuns: 3000 });
  assert.ok(taken > 300, String(taken));
});

it('copies as structuredClone does', () => {
  fc.assert(
    fc.property(anything, (value) => {
      const [, copy] = decode(encode(0, value));
      assert.deepEqual(fingerprint(copy), fingerprint(structuredClone(value)));
    }),
    { seed: 1, numRuns: sized(1000, 50_000) },
  );
});

for (const [name, make] of Object.entries(LARGE)) {
  it(`takes many steps, and gives the same as one: ${name}`, () => {
    const value = make();
    const encoder = new Encoder(value, 'after');
    assert.ok(stepsOf(encoder) > 1);
    assert.ok(encoder.message.equals(encode(value, 'after')));
    const decoder = new Decoder(encoder.message);
    assert.ok(stepsOf(decoder) > 2);
    assert.deepEqual(decoder.values, [value, 'after']);
    assert.ok(encoder.message.equals(encode(...decoder.values)));
  });
}

it('pauses at any place, and runs each getter once', () => {
  const error = Object.assign(new TypeError('x', { cause: new Error('y') }), { code: 1 });
  // Dates, to use up nearly all of the first step.
  const filler = count(7282, (i) => new Date(i));
  let paused = 0;
  fc.assert(
    fc.property(anything, fc.nat(20), fc.nat(4000), (value, before, unspent) => {
      let reads = 0;
      const second = {
        error,
        get value() {
          return (reads++, value);
        },
      };
      const first = filler.slice(before);
      const encoder = new Encoder(first, second);
      if (stepsOf(encoder) > 1 && before > 0) paused++;
      assert.equal(reads, 1);
      assert.ok(encoder.message.equals(encode(first, second)));
      const decoder = new Decoder(encode('x'.repeat(8192 - unspent), second));
      stepsOf(decoder);
      assert.deepEqual(fingerprint(decoder.values[1].value), fingerprint(value));
      assert.deepEqual(decoder.values[1].error, error);
    }),
    { seed: 2, numRuns: sized(100, 5000) },
  );
  assert.ok(paused > 20, `${paused}`);
});

it('encodes an ordinary value in its first step', () => {
  const rows = count(10_000, (id) => ({ id, name: `row ${id}` }));
  assert.equal(stepsOf(new Encoder(0, rows)), 1);
});

it('copies each part of a value as it is when its step comes', () => {
  const value = { rows: count(100_000, () => 'old'), gone: 1, bytes: new Uint8Array(12 * MB) };
  const encoder = new Encoder(0, value);
  assert.equal(encoder.step(0), false);
  value.rows.fill('new').length--;
  delete value.gone;
  stepsOf(encoder);
  const [, { rows, ...rest }] = decode(encoder.message);
  assert.deepEqual([rows[0], rows.at(-2), rows.length], ['old', 'new', 100_000]);
  assert.deepEqual([99_999 in rows, Object.keys(rest)], [false, ['bytes']]);

  const cut = new Encoder(0, value.bytes);
  assert.equal(cut.step(0), false);
  structuredClone(0, { transfer: [value.bytes.buffer] });
  assert.throws(() => stepsOf(cut), { name: 'DataCloneError' });
});

it('lets a getter encode into the same buffer', () => {
  const target = Buffer.alloc(64);
  const outer = {
    before: 'a',
    get inner() {
      return decode(target.subarray(0, encodeInto(target, 1, ['other'])));
    },
  };
  const message = target.subarray(0, encodeInto(target, 0, outer));
  assert.deepEqual(decode(message), [0, { before: 'a', inner: [1, ['other']] }]);
  assert.deepEqual(decode(encodeInto(target, 0, 'x'.repeat(64))), [0, 'x'.repeat(64)]);
});

it('reads only its part of a buffer, and keeps none of it', async () => {
  const shared = Uint8Array.of(1, 2);
  const value = [shared, shared, 'x'.repeat(40), { key: 1n }, new Error('e'), /a/];
  const read = () => {
    const size = encode(0, value).length;
    const buffer = Buffer.alloc(MB, Tag.true);
    encode(0, value).copy(buffer, 9);
    assert.throws(() => new Decoder(buffer, 9, 8 + size).step(Infinity), MalformedMessage);
    const decoder = new Decoder(buffer, 9, 9 + size);
    decoder.step(Infinity);
    buffer.fill(0);
    return [decoder.values, new WeakRef(buffer.buffer)];
  };
  const [values, buffer] = read();
  await new Promise(setImmediate);
  collect();
  assert.equal(buffer.deref(), undefined);
  assert.deepEqual(values, [0, value]);
});

it('passes handles through its hooks', () => {
  const [socket, proxy] = [new WeakMap(), {}];
  const message = encode(0, [socket, socket, () => {}], {
    exportObject: (object) => (object === socket ? 7 : undefined),
    exportFunction: () => 8,
  });
  const importObject = (handle) => (handle === 7 ? proxy : { handle });
  const decoder = new Decoder(message, 0, message.length, { importObject });
  decoder.step(Infinity);
  const [, copy] = decoder.values;
  assert.ok(copy[0] === proxy && copy[1] === proxy && copy[2].handle === 8);
  assert.throws(() => decode(message), MalformedMessage);
});

it('decodes any mutated message to data, or refuses it', () => {
  const mutations = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(30), fc.nat(255))), {
    minLength: 1,
    maxLength: 4,
  });
  const error = Object.assign(new RangeError('x', { cause: /a/g }), { n: [1] });
  const seen = new Set();
  fc.assert(
    fc.property(anything, mutations, (value, changes) => {
      const message = encode(value, error, { relayed: true });
      for (const [at, byte] of changes) message[at % message.length] = byte;
      seen.add(decodeOrRefuse(message));
    }),
    { seed: 1, numRuns: sized(3000, 200_000) },
  );
  assert.equal(seen.size, 2);
  assert.deepEqual(Object.keys(Object.prototype), []);
});

it('decodes any sequence of tags to data, or refuses it', () => {
  const tag = fc.constantFrom(...Object.values(Tag));
  const key = fc.constantFrom('length', '__proto__', 'name', '1', '4294967294').map(bytesOf);
  const shared = tag.map((each) => each | SHARED_TAG);
  const seen = new Set();
  fc.assert(
    fc.property(fc.array(fc.oneof(tag, shared, key, fc.nat(3), fc.nat(255))), (parts) => {
      seen.add(decodeOrRefuse(forge(parts)));
    }),
    { seed: 1, numRuns: sized(30_000, 1_000_000) },
  );
  assert.equal(seen.size, 2);
});

it('refuses keys that collide, and takes as many that do not', () => {
  const setOf = (make) => forge(Tag.set, count(200_000, make).map(bytesOf), Tag.end);
  // V8 hashes a BigInt by its lowest word.
  assertFails(() => decode(setOf((i) => BigInt(i) << 64n)), 'ERR_DONKY_LIMIT', {
    message: /keys that collide/,
  });
  assert.equal(decode(setOf((i) => BigInt(i) + 2n ** 64n))[0].size, 200_000);
});

it('looks at the clock after each RegExp, and refuses one that would be slow alone', () => {
  const pattern = (source) => forge(Tag.regExp, lengthOf(0x102), bytesOf(source));
  const patterns = forge(
    Tag.set,
    count(3, (i) => pattern(`\\p{RGI_Emoji}${i}`)),
    Tag.end,
  );
  assert.ok(stepsOf(new Decoder(patterns)) >= 3);
  assertFails(() => decode(pattern('\\p{RGI_Emoji}'.repeat(2))), 'ERR_DONKY_LIMIT');
  assertFails(() => decode(bytesOf(1n << (2n ** 24n))), 'ERR_DONKY_LIMIT');
  assert.equal(decode(bytesOf(1n << (2n ** 24n - 1n)))[0], 1n << (2n ** 24n - 1n));
});

it('allocates no more elements than the message has bytes', () => {
  const nested = forge(
    count(900, () => forge(Tag.array, lengthOf(MB))),
    Buffer.alloc(MB, Tag.null),
  );
  const decoder = new Decoder(nested);
  assert.throws(() => decoder.step(Infinity), MalformedMessage);
  assert.ok(decoder.cost < 16 * MB);
});

it('refuses a value over a limit before it has made it', () => {
  for (const value of [count(1e6, () => 0), 'x'.repeat(3 * MB), new ArrayBuffer(3 * MB)]) {
    const message = bytesOf(value);
    const decoder = new Decoder(message, 0, message.length, { limit: 2 * MB });
    collect();
    const before = memoryInUse();
    assertFails(() => decoder.step(Infinity), 'ERR_DONKY_LIMIT', { message: /than 2 MiB/ });
    assert.ok(memoryInUse() - before < MB);
  }
});

it('stops encoding at the limit, and lists no index of a long array', (context) => {
  const keys = context.mock.method(Object, 'keys');
  const long = count(1000, () => 'x'.repeat(1000));
  encode(0, long);
  assert.equal(keys.mock.calls.filter((call) => call.arguments[0] === long).length, 0);
  const tooMuch = Array(200).fill('x'.repeat(MB));
  Object.defineProperty(tooMuch, 129, { get: assert.fail });
  assertFails(() => encode(0, tooMuch), 'ERR_DONKY_LIMIT', { message: /128 MiB/ });
});

it('copies a shared part once, however many paths lead to it', () => {
  const value = count(200, () => 0).reduce((inner) => [inner, inner], {});
  assert.ok(encode(0, value).length < 2000);
});

function memoryInUse() {
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

const keysOf = (length, prefix) => Object.fromEntries(count(length, (i) => [prefix + i, 0.5]));
for (const [name, make, length = 20_000] of [
  ['numbers', (i) => (i ? i + 0.5 : null), 200_000],
  ['strings', (i) => `a${i}`, 100_000],
  ['BigInts', BigInt, 100_000],
  ['empty objects', () => ({})],
  ['empty arrays', () => []],
  ['arrays with names', (i) => Object.assign([], { [`n${i}`]: 1 })],
  ['sparse arrays', () => Object.assign([], { 1000: 1, 2000: 1 }), 5000],
  ['objects with indices', () => ({ 1000: 1, 2000: 1 }), 5000],
  ['objects with keys of their own', (i) => keysOf(3, `k${i}_`)],
  // V8 shares no more hidden classes once `{}` has led to about 1,500.
  ['objects of a late shape', (i) => keysOf(1, i < 2000 ? `k${i}_` : 'late')],
  ['objects of a longer late shape', (i) => (i < 2000 ? keysOf(1, `k${i}_`) : keysOf(9, 'late'))],
  ['wide objects', () => keysOf(44, 'wide'), 2000],
  ['dictionaries', (i) => keysOf(172, `Ā${i}_`), 300],
  ['maps', () => new Map(count(33, (i) => [i, i])), 3000],
  ['empty maps', () => new Map()],
  ['dates', (i) => new Date(1e12 + i)],
  ['patterns', (i) => new RegExp(`a${i}`), 5000],
  ['errors', (i) => Object.assign(new Error('', { cause: 1 }), { 1000: 1, [`e${i}`]: 1 }), 5000],
  ['views', () => new Uint8Array(1), 10_000],
]) {
  it(`estimates no less memory than the values take: ${name}`, () => {
    const message = bytesOf(count(length, make));
    const decoder = new Decoder(message);
    // A second collection finishes freeing what the first found.
    [1, 2].forEach(() => collect());
    const before = memoryInUse();
    decoder.step(Infinity);
    [1, 2].forEach(() => collect());
    const used = memoryInUse() - before;
    assert.ok(used <= decoder.cost, `${used} > ${decoder.cost}`);
    assert.equal(decoder.values[0].length, length);
  });
}
