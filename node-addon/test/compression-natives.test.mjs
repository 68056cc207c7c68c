// The natives over zlib and Brotli, on an engine that gives them to scripts.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { it } from 'node:test';
import zlib from 'node:zlib';
import fc from 'fast-check';
import { ENGINE } from '../../dist/tenant/tenant.js';
import { MB, OUT, onEachBackend, sized } from './support.mjs';

const { DEFLATE, INFLATE, BROTLI_DECODE, BROTLI_ENCODE } = zlib.constants;

const TEXT = Buffer.from(Array.from({ length: 3000 }, (_, i) => (i * i) % 977).join());
const SAMPLES = [zlib.deflateSync, zlib.gzipSync, zlib.deflateRawSync, zlib.brotliCompressSync]
  .map((compress) => compress(TEXT))
  .concat(zlib.deflateSync(TEXT, { dictionary: TEXT }), TEXT);

/** Runs in the tenant. Returns how many calls of runCodec() ended in each way. */
function attempt(samples, runs) {
  const { engine } = globalThis;
  const counts = { going: 0, ended: 0, failed: 0, threw: 0, refused: 0 };
  const same = new Uint8Array(5000);
  const viewOf = ([kind, size]) => {
    if (kind < samples.length) return samples[kind].slice(0, size * 4);
    const buffer = new ArrayBuffer(size + 8, { maxByteLength: size + 8 });
    const view = new DataView(buffer, 8, size);
    return [
      () => (buffer.transfer(), view),
      () => (buffer.resize(4), view),
      () => new Float64Array(new SharedArrayBuffer(size * 8)),
      () => same,
      () => view,
    ][kind - samples.length]();
  };
  for (const [mode, parameters, dictionary, steps] of runs) {
    const codec = engine.openCodec(
      mode,
      Int32Array.from(parameters),
      dictionary && viewOf(dictionary),
    );
    if (!codec) counts.refused++;
    for (const [action, flush, from, to, damage] of codec ? steps : []) {
      const [input, output] = [viewOf(from), viewOf(to)];
      if (damage && input.length) input[damage % input.length] ^= damage;
      let result;
      try {
        if (action === 0) engine.closeCodec(codec);
        if (action === 1) engine.setCodecLevel(codec, flush, to[0] - 2);
        engine.crc32(input, damage ?? 0);
        result = engine.runCodec(codec, flush, input, output);
      } catch (error) {
        if (!/was closed|not enough memory/.test(error.message)) throw error;
        counts.threw++;
        continue;
      }
      const [read, written, status] = result;
      if ((read && read > input.byteLength) || (written && written > output.byteLength))
        throw new Error(`It went out of bounds: ${result}`);
      counts[['going', 'ended'][status] ?? 'failed']++;
    }
  }
  return counts;
}

const between = (min, max) => fc.noBias(fc.integer({ min, max }));
const mostly = (usual) => fc.oneof({ arbitrary: usual, weight: 12 }, between(-2, 70), fc.integer());
const maybe = (arbitrary) => fc.oneof(arbitrary, fc.constant(undefined));
const VIEW = fc.tuple(between(0, SAMPLES.length + 4), fc.nat(3000));
const STEP = fc.tuple(between(0, 15), mostly(between(0, 5)), VIEW, VIEW, maybe(fc.nat()));
const STEPS = fc.array(STEP, { minLength: 1 });
const within = (...ranges) => ranges.map(([min, max]) => mostly(between(min, max)));
const RUN = fc.oneof(
  fc.tuple(
    between(0, 7),
    fc.tuple(...within([8, 15], [-1, 9], [1, 9], [0, 4])),
    maybe(VIEW),
    STEPS,
  ),
  fc.tuple(between(8, 10), fc.array(between(-1, 1), { maxLength: 3 }), maybe(VIEW), STEPS),
  fc.tuple(
    fc.constant(BROTLI_ENCODE),
    fc.tuple(
      ...within([0, 2], [0, 11], [10, 18], [16, 18], [0, 1], [0, 1e7], [0, 1], [0, 3], [0, 120]),
    ),
    maybe(VIEW),
    STEPS,
  ),
);

onEachBackend(({ create }) => {
  const unsealed = (options) =>
    create({ [ENGINE]: join(OUT, 'donky-unsealed-engine'), ...options });

  it('survives any parameters, data, buffers and order of calls', () => {
    const tenant = unsealed();
    tenant.evalSync(`${attempt}`);
    const runs = fc.sample(RUN, { seed: 14, numRuns: sized(500, 10_000) });
    const counts = tenant.callSync('attempt', [SAMPLES, runs]);
    for (const [outcome, count] of Object.entries(counts)) assert.ok(count > 20, outcome);
  });

  it('takes nothing but its own handle for a codec', () => {
    const tenant = unsealed();
    tenant.evalSync(`const codec = engine.openCodec(${INFLATE}, Int32Array.of(15, 0, 0, 0));
      const run = (handle) => engine.runCodec(handle, 0, new Uint8Array(0), new Uint8Array(1))[2]`);
    assert.equal(tenant.evalSync('run(codec)'), 0);
    for (const handle of ['{}', '1', 'Object.create(codec)', 'new Proxy(codec, {})']) {
      assert.throws(() => tenant.evalSync(`run(${handle})`), { name: 'TypeError' });
    }
  });

  // Each of these calls would take many times the grace period.
  for (const [name, mode, parameters] of [
    ['deflate', DEFLATE, [15, 9, 9, 0]],
    ['Brotli at quality 9', BROTLI_ENCODE, [-1, 9, 22, 24]],
    ['Brotli at quality 11', BROTLI_ENCODE, [-1, 11, 20, 22]],
  ]) {
    it(`stops ${name} at a deadline, and lives on`, () => {
      const tenant = unsealed({ graceMs: 500, memoryMb: 512 });
      tenant.evalSync(`const input = new Uint8Array(${8 * MB}), output = new Uint8Array(${8 * MB});
        for (let i = 0, x = 1; i < input.length; i++) input[i] = (x = Math.imul(x, 69069) + 1) >>> 31;
        const codec = engine.openCodec(${mode}, Int32Array.from([${parameters}]));
        const run = () => engine.runCodec(codec, ${mode === DEFLATE ? 4 : 2}, input, output);
        var after = false`);
      // On a busy machine, a deadline can pass before the native has begun.
      const errors = [];
      while (errors.length < 50 && errors.every(({ code }) => code === 'ERR_DONKY_TIMEOUT')) {
        assert.throws(
          () => tenant.evalSync('run(); after = true', { timeoutMs: 200 }),
          (error) => errors.push(error) > 0,
        );
      }
      assert.equal(errors[0].code, 'ERR_DONKY_TIMEOUT');
      assert.match(errors.at(-1).message, /closed or stopped/);
      assert.equal(tenant.evalSync('after'), false);
    });
  }

  it("refuses a Brotli stream whose window is larger than the tenant's memory", () => {
    const params = {
      [zlib.constants.BROTLI_PARAM_QUALITY]: 2,
      [zlib.constants.BROTLI_PARAM_LGWIN]: 24,
    };
    const packed = zlib.brotliCompressSync(Buffer.alloc(17 * MB), { params });
    const source = `engine.runCodec(engine.openCodec(${BROTLI_DECODE}, new Int32Array(0)), 0, packed,
      new Uint8Array(9))[1]`;
    assert.equal(unsealed({ globals: { packed } }).evalSync(source), 9);
    const small = unsealed({ globals: { packed }, memoryMb: 16 });
    assert.throws(() => small.evalSync(source), { name: 'RangeError' });
    assert.equal(small.evalSync('1 + 1'), 2);
  });
});
