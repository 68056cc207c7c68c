// CompressionStream and DecompressionStream, against the host's zlib.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import zlib from 'node:zlib';
import fc from 'fast-check';
import { assertSealed } from './sealed/support.mjs';
import { MB, onOneBackend } from './support.mjs';

const FORMATS = {
  gzip: [zlib.gzipSync, zlib.gunzipSync],
  deflate: [zlib.deflateSync, zlib.inflateSync],
  'deflate-raw': [zlib.deflateRawSync, zlib.inflateRawSync],
  brotli: [
    (bytes) =>
      zlib.brotliCompressSync(bytes, { params: { [zlib.constants.BROTLI_PARAM_QUALITY]: 2 } }),
    zlib.brotliDecompressSync,
  ],
};

const HELPERS = `
  const pieces = (bytes, size) => Array.from({ length: Math.ceil(bytes.length / size) }, (_, i) =>
    bytes.subarray(i * size, (i + 1) * size));
  const through = (name, format, bytes, size = bytes.length || 1) =>
    ReadableStream.from(pieces(bytes, size)).pipeThrough(new globalThis[name](format));
  const convert = (...args) => Array.fromAsync(through(...args));
  const pause = () => new Promise((resolve) => setTimeout(resolve));`;

onOneBackend(({ create }) => {
  const start = (options) => {
    const tenant = create(options);
    tenant.evalSync(HELPERS);
    return tenant;
  };

  for (const [format, [compress, decompress]] of Object.entries(FORMATS)) {
    it(`agrees with the host on ${format}, however the data is cut`, async () => {
      const tenant = start();
      const convert = async (name, ...args) =>
        Buffer.concat(await tenant.call('convert', [name, format, ...args]));
      const run = fc.tuple(fc.uint8Array({ size: 'medium' }), fc.nat(9000));
      const property = fc.asyncProperty(fc.array(run), fc.nat(40), async (runs, cuts) => {
        const plain = Buffer.concat(
          runs.map(([bytes, times]) => Buffer.alloc(bytes.length * times, bytes.length && bytes)),
        );
        const packed = compress(plain);
        const size = (bytes) => Math.ceil(bytes.length / (cuts + 1)) || 1;
        assert.ok(decompress(await convert('CompressionStream', plain, size(plain))).equals(plain));
        assert.ok((await convert('DecompressionStream', packed, size(packed))).equals(plain));
      });
      await fc.assert(property, { seed: 14, numRuns: 12 });
    });

    it(`refuses ${format} that is cut short, damaged or followed by more`, async () => {
      const tenant = start();
      const packed = compress(Buffer.from('text'.repeat(50)));
      for (const [bytes, size, message] of [
        [packed.subarray(0, -1), 5, /unexpected end of file/],
        [Buffer.alloc(0), 1, /unexpected end of file/],
        [Buffer.alloc(30, 0xff), 5, /not valid/],
        [Buffer.concat([packed, packed]), packed.length, /more data after/],
        [Buffer.concat([packed, Buffer.of(0)]), 1000, /more data after/],
      ]) {
        const call = tenant.call('convert', ['DecompressionStream', format, bytes, size]);
        await assert.rejects(call, { name: 'TypeError', message });
      }
    });
  }

  for (const format of ['gzip', 'brotli']) {
    it(`gives out one chunk of ${format} that is larger than the tenant, as it is read`, async () => {
      const bomb = FORMATS[format][0](Buffer.alloc(64 * MB));
      const tenant = start({ memoryMb: 32, globals: { bomb, format } });
      const size = await tenant.eval(`(async () => {
        let size = 0;
        for await (const chunk of through('DecompressionStream', format, bomb)) size += chunk.length;
        return size;
      })()`);
      assert.equal(size, 64 * MB);
      await assert.rejects(tenant.eval(`convert('DecompressionStream', format, bomb)`), {
        name: 'RangeError',
      });
    });
  }

  it('holds a write until there is room, and fails it if the reader cancels', async () => {
    const tenant = start({ globals: { packed: zlib.gzipSync(Buffer.alloc(4 * MB)) } });
    const events = await tenant.eval(`(async () => {
      const { readable, writable } = new DecompressionStream('gzip');
      const events = [];
      const write = writable.getWriter().write(packed).then(() => 'written', (reason) => reason);
      write.then((event) => events.push(event));
      await pause();
      events.push('cancel');
      await readable.cancel('no more');
      await write;
      return events;
    })()`);
    assert.deepEqual(events, ['cancel', 'no more']);
  });

  it('finishes small writes before any read, and passes an abort on', async () => {
    const [chunks, reason] = await start().eval(`(async () => {
      const { readable, writable } = new CompressionStream('gzip');
      const writer = writable.getWriter();
      await writer.write(new TextEncoder().encode('early'));
      await writer.close();
      const other = new CompressionStream('gzip');
      await other.writable.abort('why');
      return [await Array.fromAsync(readable), await other.readable.getReader().read().catch(String)];
    })()`);
    assert.equal(String(zlib.gunzipSync(Buffer.concat(chunks))), 'early');
    assert.equal(reason, 'why');
  });

  it('is not changed by what becomes of a chunk while its write waits', async () => {
    const tenant = start({ globals: { packed: zlib.gzipSync(Buffer.alloc(4 * MB, 7)) } });
    const chunks = await tenant.eval(`(async () => {
      const { readable, writable } = new DecompressionStream('gzip');
      const writer = writable.getWriter();
      writer.write(packed);
      writer.close();
      await pause();
      packed.buffer.transfer();
      return Array.fromAsync(readable);
    })()`);
    assert.ok(Buffer.concat(chunks).equals(Buffer.alloc(4 * MB, 7)));
  });

  it('frees the state of a stream that is forgotten, and refuses one that does not fit', async () => {
    const tenant = start({ memoryMb: 32 });
    // Each has 256 KiB of state.
    tenant.evalSync(`async function open(count, keep) {
      const kept = [];
      for (let i = 0; i < count; i++) {
        const stream = new CompressionStream('deflate');
        await stream.writable.getWriter().write(new Uint8Array(1));
        if (keep) kept.push(stream);
      }
    }`);
    await tenant.call('open', [600, false]);
    await assert.rejects(tenant.call('open', [600, true]), { name: 'RangeError' });
    await tenant.call('open', [20, true]);
    assert.equal(tenant.evalSync(`new Uint8Array(${8 * MB}).length`), 8 * MB);
  });

  it('is sealed', async () => {
    const use = async () => {
      const sizeOf = async (readable) => {
        let size = 0;
        for await (const chunk of readable) size += chunk.length;
        return size;
      };
      let text = '';
      for (const format of ['gzip', 'brotli']) {
        const { readable, writable } = new CompressionStream(format);
        const writer = writable.getWriter();
        await writer.write(new ArrayBuffer(1500000));
        await writer.close();
        text += `${await sizeOf(readable.pipeThrough(new DecompressionStream(format)))} `;
      }
      for (const chunk of [new DataView(new ArrayBuffer(9)), 'text']) {
        const write = new DecompressionStream('gzip').writable.getWriter().write(chunk);
        text += await write.catch((error) => `${error.name} `);
      }
      return text;
    };
    const text = await assertSealed(create, ['compression'], use);
    assert.equal(text, '1500000 1500000 TypeError TypeError ');
  });
});
