// Copying values.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { DonkyError } from '../../dist/index.js';
import { decode } from '../../dist/values/decode.js';
import { encode } from '../../dist/values/encode.js';
import { ErrorTag, Tag } from '../../dist/values/format.js';
import { MalformedMessage } from '../../dist/values/reader.js';
import { MB, ROOT, assertFails, onOneBackend, runNode } from './support.mjs';

const anything = fc.anything({
  withBigInt: true,
  withBoxedValues: true,
  withDate: true,
  withMap: true,
  withSet: true,
  withSparseArray: true,
  withTypedArray: true,
  stringUnit: 'binary',
  key: fc.oneof(
    fc.string(),
    fc.nat(2000).map(String),
    fc.constantFrom('__proto__', 'length', 'toString'),
  ),
});

const hasInvalidDate = (value) => fc.stringify(value).includes('new Date(NaN)');

function decodeOrRefuse(message) {
  try {
    structuredClone(decode(message, Infinity));
    return 'decoded';
  } catch (error) {
    assert.ok(
      error instanceof MalformedMessage ||
        error instanceof DonkyError ||
        error.name === 'DataCloneError',
      error,
    );
    return 'refused';
  }
}

it('decodes any mutated message to data, or refuses it', () => {
  const mutations = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 });
  const seen = new Set();
  fc.assert(
    fc.property(anything, mutations, (value, changes) => {
      const message = encode(
        value,
        Object.assign(new RangeError('x', { cause: /a/g }), { n: [1] }),
      );
      for (const [at, byte] of changes) message[at % message.length] = byte;
      seen.add(decodeOrRefuse(message));
    }),
    { seed: 1, numRuns: 5000 },
  );
  assert.equal(seen.size, 2);
  assert.deepEqual(Object.keys(Object.prototype), []);
});

it('decodes any sequence of tags to data, or refuses it', () => {
  const tags = [...Object.values(Tag), ...Object.values(ErrorTag)];
  const byte = fc.oneof(fc.constantFrom(...tags), fc.nat(3), fc.nat(255));
  const seen = new Set();
  fc.assert(
    fc.property(fc.array(byte, { maxLength: 24 }), (bytes) => {
      seen.add(decodeOrRefuse(Buffer.from([0xff, 16, ...bytes])));
    }),
    { seed: 1, numRuns: 30_000 },
  );
  assert.equal(seen.size, 2);
});

it('gives up on a forged message that is slow to decode', () => {
  const bytesOf = (value) => encode(value, undefined).subarray(2, -2);
  // V8 hashes a BigInt by its lowest digit.
  const collisions = Array.from({ length: 300_000 }, (_, i) => bytesOf(BigInt(i + 1) << 64n));
  const patterns = Array.from({ length: 20_000 }, (_, i) =>
    Buffer.concat([Buffer.from('R'), bytesOf(`\\p{RGI_Emoji}${i}`), bytesOf(/./iv).subarray(-2)]),
  );
  for (const members of [collisions, patterns]) {
    const set = Buffer.concat([Buffer.from("\xff\x10'", 'latin1'), ...members, Buffer.from(',\0')]);
    assertFails(() => decode(set, performance.now() + 50), 'ERR_DONKY_TIMEOUT', {
      message: /time limit/,
    });
  }
});

onOneBackend(({ create }) => {
  const echoing = (options) => {
    const tenant = create(options);
    tenant.evalSync('const echo = (value) => value');
    return (value) => tenant.callSync('echo', [value]);
  };

  it('copies there and back as structuredClone does', () => {
    const echo = echoing();
    fc.assert(
      fc.property(anything, (value) => {
        fc.pre(!hasInvalidDate(value));
        assert.deepEqual(echo(value), structuredClone(value));
      }),
      { seed: 1, numRuns: 1500 },
    );
  });

  it('copies plain arguments and results, at every size near the limits of their short way', () => {
    const seen = [];
    const tenant = create({ globals: { back: (...args) => (seen.push(args), args.at(-1)) } });
    tenant.evalSync('var é = (...args) => back(...args), e = é');
    const text = fc
      .tuple(fc.constantFrom('a', 'ÿ', 'Ā'), fc.constantFrom(0, 1, 127, 128, 240, 241))
      .map(([letter, length]) => letter.repeat(length));
    const edges = fc.constantFrom(null, undefined, -0, NaN, 2 ** 31, -(2 ** 31), 63, 64);
    const plain = fc.oneof(text, edges, fc.integer(), fc.double(), fc.boolean());
    fc.assert(
      fc.property(fc.constantFrom('e', 'é'), fc.array(plain, { maxLength: 10 }), (name, args) => {
        assert.equal(tenant.callSync(name, args), args.at(-1));
        assert.deepEqual(seen.pop(), [...args]);
      }),
      { seed: 6, numRuns: 1000 },
    );
    assert.throws(() => tenant.callSync('e', new Array(65536)), /at most 65535 arguments/);
  });

  it("lets an argument's getter call a tenant", () => {
    const tenant = create();
    tenant.evalSync('var echo = (value) => value');
    const inner = { text: 'x'.repeat(20_000) };
    const outer = {
      before: 'a',
      get inner() {
        return tenant.callSync('echo', [inner]);
      },
      after: 1,
    };
    assert.deepEqual(tenant.callSync('echo', [outer]), { before: 'a', inner, after: 1 });
  });

  it('keeps cycles, shared references and the less common types', () => {
    const bytes = Uint8Array.of(1, 2, 3, 4);
    const value = {
      bytes,
      view: new DataView(bytes.buffer),
      others: [
        /a.b/dgis,
        -0,
        '\ud800',
        2n ** 200n,
        -1n,
        Object.assign([1], { note: 2 }),
        new Date(5),
      ],
      error: new URIError('bad', { cause: 1 }),
    };
    value.self = value;
    const copy = echoing()(value);
    assert.deepEqual(copy, value);
    assert.equal(copy.self, copy);
    assert.equal(copy.view.buffer, copy.bytes.buffer);
  });

  it('keeps the names and fields of errors, wherever they are', () => {
    const inner = Object.assign(new Error('inner'), { name: 'QuotaError', daily: 5 });
    const outer = Object.assign(new AggregateError([inner], 'outer', { cause: inner }), {
      retry() {},
    });
    const copy = echoing()(new Map([['failed', [outer]]])).get('failed')[0];
    assert.deepEqual(
      [copy.name, copy.message, 'retry' in copy],
      ['AggregateError', 'outer', false],
    );
    assert.deepEqual([copy.cause.name, { ...copy.cause }], ['QuotaError', { daily: 5 }]);
    assert.equal(copy.errors[0], copy.cause);
  });

  it('runs each getter of a result once, with an error beside it or not', () => {
    const tenant = create();
    const source = (other) => `var n = 0; ({ get count() { return ++n }, other: ${other} })`;
    for (const other of ['0', 'new Error()']) assert.equal(tenant.evalSync(source(other)).count, 1);
  });

  it("sends only a Buffer's own bytes, not its pool", () => {
    const tenant = create({ globals: { small: Buffer.from('abc') } });
    assert.deepEqual(tenant.evalSync('[...new Uint8Array(small.buffer)]'), [97, 98, 99]);
  });

  it('keeps __proto__ a plain key', () => {
    const copy = create().evalSync(`JSON.parse('{"__proto__": {"admin": true}}')`);
    assert.deepEqual([copy.admin, Object.keys(copy)], [undefined, ['__proto__']]);
  });

  it('names what cannot be copied, and the tenant lives on', () => {
    const tenant = create();
    for (const source of [
      '() => {}',
      'Symbol()',
      '({ a: new WeakMap() })',
      'new SharedArrayBuffer(1)',
      '[Promise.resolve()]',
    ]) {
      const refusal = { name: 'DataCloneError', message: /could not be cloned/ };
      assert.throws(() => tenant.evalSync(source), refusal);
      assert.throws(() => tenant.callSync('String', [(0, eval)(source)]), refusal);
    }
    assert.throws(() => tenant.callSync('String', [new Proxy(new Map(), {})]), /Proxy/);
    assert.equal(tenant.evalSync('1 + 1'), 2);
  });

  it('has limits on depth and size, and the tenant lives on', () => {
    const tenant = create({ memoryMb: 1024 });
    const nest = (depth) => Array.from({ length: depth }).reduce((inner) => [inner], 0);
    tenant.evalSync(`const nest = ${nest}`);
    assert.equal(JSON.stringify(tenant.callSync('nest', [1000])).length, 2001);
    assertFails(() => tenant.callSync('nest', [1001]), 'ERR_DONKY_LIMIT', {
      message: /1000 deep/,
    });
    assertFails(() => tenant.callSync('nest', [nest(1001)]), 'ERR_DONKY_LIMIT', {
      message: /1000 deep/,
    });
    assertFails(() => tenant.evalSync('new Uint8Array(2 ** 27)'), 'ERR_DONKY_LIMIT', {
      message: /128 MiB/,
    });
    assertFails(() => tenant.callSync('nest', [new Uint8Array(128 * MB)]), 'ERR_DONKY_LIMIT', {
      message: /128 MiB/,
    });
    assertFails(() => tenant.evalSync('RegExp("a".repeat(257), "v")'), 'ERR_DONKY_LIMIT', {
      message: /RegExp/,
    });
    assert.equal(
      tenant.evalSync('Array.from({ length: 1e6 }, (_, id) => ({ id }))')[999_999].id,
      999_999,
    );
  });

  it('refuses what would fill a small heap, or a pipe that nobody reads', async () => {
    const host = ['--max-old-space-size=128', join(ROOT, 'node-addon/test/host-scenarios.mjs')];
    assert.equal(runNode([...host, 'hugeResult']).stdout, 'finished\n');
    assert.equal(runNode([...host, 'chatter']).stdout.length, 100e6 + 'finished\n'.length);
    const flooding = spawn(process.execPath, [...host, 'flood']);
    flooding.stdout.pause();
    assert.deepEqual(await once(flooding, 'exit'), [0, null]);
  });

  it('holds an asynchronous call back for a slow reader of its lines, and loses none', async () => {
    const host = [join(ROOT, 'node-addon/test/host-scenarios.mjs'), 'heldBack'];
    const child = spawn(process.execPath, host, { stdio: ['ignore', 'pipe', 'inherit'] });
    const exit = once(child, 'exit');
    await once(child.stdout, 'readable');
    await sleep(2000);
    let size = 0;
    for await (const chunk of child.stdout) size += chunk.length;
    assert.deepEqual([await exit, size], [[0, null], 100e6 + 'finished\n'.length]);
  });

  it('does not let a small message take much of the host', () => {
    const tenant = create();
    const before = process.memoryUsage().heapUsed;
    const copy = tenant.evalSync(`Array.from({ length: 4000 }, () => {
      const array = []; array[2 ** 30] = 1; array.length = 3e7;
      const object = { [2 ** 30]: 1, 1000: 1, 2500: 1 };
      return [array, object];
    })`);
    assert.ok(process.memoryUsage().heapUsed - before < 16 * MB);
    assert.equal(copy[3999][0].length, 3e7);
  });
});
