// node:zlib, against the host's. Each case runs on both sides, and must give the same result.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import zlib from 'node:zlib';
import { MB, assertRejects, onOneBackend } from './support.mjs';

function helpers(zlib) {
  const text = Buffer.from(Array.from({ length: 9000 }, (_, i) => (i * i) % 977).join());
  const describe = ({ name, code, errno, message }) => ({ name, code, errno, message });
  return {
    zlib,
    text,
    describe,
    attempt(action) {
      try {
        return action().toString('latin1');
      } catch (error) {
        return describe(error);
      }
    },
    async feed(stream, chunks) {
      for (const chunk of chunks) stream.write(chunk);
      return Buffer.concat(await stream.end().toArray());
    },
  };
}

const CASES = {
  'has the same constants'({ zlib }) {
    const names = /^(Z_|BROTLI_(PARAM|M..|DEFAULT|OPERATION)_|\w*FLATE|\w*ZIP)/;
    return Object.fromEntries(Object.entries(zlib.constants).filter(([name]) => names.test(name)));
  },

  'computes a CRC'({ zlib, text }) {
    return ['', 'é\ud800', text, new Uint16Array([1, 2, 3]).subarray(1)].flatMap((data) => [
      zlib.crc32(data),
      zlib.crc32(data, 2 ** 32 - 2),
    ]);
  },

  'reports bad data'({ zlib, text, attempt }) {
    const gzip = zlib.gzipSync(text);
    const withDictionary = zlib.deflateSync(text, { dictionary: text });
    return [
      () => zlib.gunzipSync(text),
      () => zlib.gunzipSync(gzip.subarray(0, -1)),
      () => zlib.gunzipSync(Buffer.from(gzip).fill(0, gzip.length - 8)),
      () => zlib.gunzipSync(Buffer.concat([gzip, gzip.subarray(0, 2), text])),
      () => zlib.gunzipSync(gzip, { maxOutputLength: 100 }),
      () => zlib.inflateSync(''),
      () => zlib.inflateRawSync(Buffer.of(7)),
      () => zlib.inflateSync(withDictionary),
      () => zlib.inflateSync(withDictionary, { dictionary: gzip }),
      () => zlib.inflateSync(zlib.deflateSync(text), { windowBits: 9 }),
      () => zlib.brotliDecompressSync(gzip),
      () => zlib.brotliDecompressSync(zlib.brotliCompressSync('text').subarray(0, -1)),
      () => zlib.brotliCompressSync('', { params: { 4: 111 } }),
    ].map(attempt);
  },

  'reads joined, padded and unfinished streams'({ zlib, attempt }) {
    const [a, b] = [zlib.gzipSync('a'), zlib.gzipSync('b')];
    const finishFlush = zlib.constants.Z_SYNC_FLUSH;
    return [
      () => zlib.gunzipSync(Buffer.concat([a, b, a, Buffer.alloc(9)])),
      () => zlib.unzipSync(Buffer.concat([a, b])),
      () => zlib.unzipSync(Buffer.concat([zlib.deflateSync('a'), zlib.deflateSync('b')])),
      () => zlib.gunzipSync(a.subarray(0, -6), { finishFlush }),
    ].map(attempt);
  },

  async 'takes a stream a byte at a time'({ zlib, feed }) {
    const bytesOf = (...parts) => [...Buffer.concat(parts)].map((byte) => Buffer.of(byte));
    const results = await Promise.all([
      feed(zlib.createUnzip(), bytesOf(zlib.gzipSync('one'), zlib.gzipSync('two'))),
      feed(zlib.createBrotliDecompress(), bytesOf(zlib.brotliCompressSync('three'))),
    ]);
    return results.map(String);
  },

  async 'calls back later, with the data or the error'({ zlib, describe }) {
    const order = [];
    const packed = await new Promise((resolve) => {
      zlib.deflate('text', (error, bytes) => resolve(bytes, order.push(error)));
      queueMicrotask(() => order.push('job'));
    });
    const error = await new Promise((resolve) => zlib.gunzip(packed, resolve));
    return [order, String(zlib.inflateSync(packed)), describe(error)];
  },

  async 'flushes, changes level and resets'({ zlib, text, feed }) {
    const { Z_SYNC_FLUSH, BROTLI_OPERATION_FLUSH } = zlib.constants;
    const flushed = async (stream) => {
      stream.write('so far');
      await new Promise((resolve) => stream.flush(resolve));
      return stream.read();
    };
    const deflate = zlib.createDeflate();
    const first = await flushed(deflate);
    await new Promise((resolve) => deflate.params(0, 0, resolve));
    const rest = await feed(deflate, [text]);
    const reused = zlib.createGzip();
    await flushed(reused);
    reused.reset();
    const brotli = await flushed(zlib.createBrotliCompress());
    return [
      zlib.inflateSync(first, { finishFlush: Z_SYNC_FLUSH }),
      rest.length > text.length,
      zlib.inflateSync(Buffer.concat([first, rest])),
      zlib.gunzipSync(await feed(reused, ['again'])),
      zlib.brotliDecompressSync(brotli, { finishFlush: BROTLI_OPERATION_FLUSH }),
    ].map(String);
  },

  async 'can be destroyed during a write'({ zlib, text }) {
    const stream = zlib.createGzip();
    const written = new Promise((resolve) => stream.write(text, resolve));
    stream.destroy();
    await written;
    return stream.closed;
  },
};

onOneBackend(({ create }) => {
  const start = (options) => {
    const tenant = create({ nodeCompat: true, ...options });
    tenant.evalSync(`const zlib = process.getBuiltinModule('node:zlib')`);
    return tenant;
  };

  for (const [name, run] of Object.entries(CASES)) {
    it(name, async () => {
      const tenant = start();
      const result = await tenant.eval(`Object.values({ ${run} })[0]((${helpers})(zlib))`);
      assert.deepEqual(result, await run(helpers(zlib)));
    });
  }

  it("reads the host's data and writes data that the host reads, with each option", () => {
    const tenant = start();
    const { text } = helpers(zlib);
    const dictionary = text.subarray(0, 5000);
    const sizes = [
      ['gzip', 'gunzip', {}],
      ['gzip', 'unzip', { level: 0, chunkSize: 64 }],
      ['deflate', 'inflate', { windowBits: 9, memLevel: 1 }],
      ['deflate', 'inflate', { strategy: zlib.constants.Z_HUFFMAN_ONLY }],
      ['deflate', 'inflate', { dictionary }],
      ['deflateRaw', 'inflateRaw', { dictionary }],
      ['brotliCompress', 'brotliDecompress', {}],
      ['brotliCompress', 'brotliDecompress', { params: { 1: 0 } }],
    ].map(([compress, decompress, options]) => {
      const ours = tenant.callSync(`zlib.${compress}Sync`, [text, options]);
      const theirs = zlib[`${compress}Sync`](text, options);
      assert.ok(text.equals(zlib[`${decompress}Sync`](ours, options)));
      assert.ok(text.equals(tenant.callSync(`zlib.${decompress}Sync`, [theirs, options])));
      return ours.length;
    });
    assert.equal(new Set(sizes).size, sizes.length, 'an option made no difference');
  });

  // These are newer than Node 20.
  it('takes a dictionary for Brotli', () => {
    const tenant = start({ globals: { dictionary: helpers(zlib).text } });
    const pack = (options) => `zlib.brotliCompressSync(dictionary, ${options})`;
    assert.ok(
      tenant.evalSync(`${pack('{ dictionary }')}.length < 30 && ${pack('{}')}.length > 300`),
    );
    const unpack = `zlib.brotliDecompressSync(${pack('{ dictionary }')}, { dictionary })`;
    assert.ok(tenant.evalSync(`${unpack}.equals(dictionary)`));
    assert.throws(() => tenant.evalSync(pack('{ dictionary: 7 }')), {
      code: 'ERR_INVALID_ARG_TYPE',
    });
  });

  it('refuses data after the end, if it is asked to', () => {
    const tenant = start();
    const gunzip = (extra, rejectGarbageAfterEnd) =>
      tenant.callSync('zlib.gunzipSync', [
        Buffer.concat([zlib.gzipSync('a'), extra]),
        { rejectGarbageAfterEnd },
      ]).length;
    assert.equal(gunzip(Buffer.of(), true), 1);
    assert.equal(gunzip(Buffer.of(0), false), 1);
    assert.throws(() => gunzip(Buffer.of(0), 'yes'), { code: 'ERR_INVALID_ARG_TYPE' });
    for (const extra of [Buffer.of(0), zlib.gzipSync('b')]) {
      const junk = { name: 'TypeError', code: 'ERR_TRAILING_JUNK_AFTER_STREAM_END' };
      assert.throws(() => gunzip(extra, true), junk);
    }
  });

  it('streams more than its memory, and fails to hold it', async () => {
    const bomb = zlib.gzipSync(Buffer.alloc(64 * MB));
    const tenant = start({ memoryMb: 32, globals: { bomb } });
    const count = 'zlib.createGunzip().end(bomb).reduce((size, chunk) => size + chunk.length, 0)';
    assert.equal(await tenant.eval(count), 64 * MB);
    await assert.rejects(tenant.eval('zlib.gunzipSync(bomb)'), { name: 'RangeError' });
  });

  it('reports an input that is detached before its turn', async () => {
    const error = await start().eval(`new Promise((resolve) => {
      const input = new Uint8Array(99);
      zlib.gzip(input, resolve);
      input.buffer.transfer();
    })`);
    assert.match(error.message, /detached/);
  });

  it('compresses again after a deadline', async () => {
    const tenant = start();
    const endless = 'for (const data = Buffer.alloc(1e6, "abc"); ; ) zlib.brotliCompressSync(data)';
    await assertRejects(tenant.eval(endless, { timeoutMs: 100 }), 'ERR_DONKY_TIMEOUT');
    const packed = await tenant.eval('zlib.brotliCompressSync("text")');
    assert.equal(String(zlib.brotliDecompressSync(packed)), 'text');
  });
});
