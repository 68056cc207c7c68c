// A tenant has few addresses on RISC-V, and its buffers cannot use them up.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { MB, onEachBackend } from '../../../node-addon/test/support.mjs';

onEachBackend(({ create }) => {
  it('has many Wasm memories with no maximum, and each can grow', () => {
    const tenant = create({ memoryMb: 32 });
    const sizes = tenant.evalSync(`
      const all = Array.from({ length: 24 }, () => new WebAssembly.Memory({ initial: 1 }));
      all.map((memory, i) => {
        new Uint8Array(memory.buffer)[0] = i;
        memory.grow(3);
        return [new Uint8Array(memory.buffer)[0], memory.buffer.byteLength];
      })`);
    assert.deepEqual(
      sizes,
      Array.from({ length: 24 }, (_, i) => [i, 4 * 65536]),
    );
  });

  it('reserves no more for a resizable buffer than it could ever use', () => {
    const tenant = create({ memoryMb: 32 });
    tenant.evalSync('var buffer = new ArrayBuffer(8, { maxByteLength: 2 ** 34 })');
    assert.equal(tenant.evalSync(`buffer.resize(${8 * MB}); buffer.byteLength`), 8 * MB);
    for (const size of [31 * MB, 2 ** 33]) {
      assert.throws(() => tenant.evalSync(`buffer.resize(${size})`), RangeError);
    }
    const before = tenant.stats().memoryBytes;
    tenant.evalSync('buffer.resize(0)');
    assert.ok(tenant.stats().memoryBytes < before - 7 * MB);
  });

  it('refuses one reservation too many, and has room for its heap afterwards', () => {
    const tenant = create({ memoryMb: 32 });
    const hoard =
      'var kept = []; for (;;) kept.push(new ArrayBuffer(0, { maxByteLength: 2 ** 22 }))';
    assert.throws(() => tenant.evalSync(hoard), RangeError);
    assert.equal(tenant.evalSync('kept.length'), 16);
    assert.equal(tenant.evalSync('Array.from({ length: 1e5 }, (_, i) => ({ i })).length'), 1e5);
    assert.equal(
      tenant.evalSync('kept = []; new ArrayBuffer(0, { maxByteLength: 2 ** 25 }).resizable'),
      true,
    );
  });
});
