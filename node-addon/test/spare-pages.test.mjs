// The engine keeps freed pages while it is busy, and they never cost a script anything.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { MB, onEachBackend, until } from './support.mjs';

// Each frees and takes again some hundreds of blocks.
const CHURN = {
  'large arrays': 'for (let i = 0; i < 400; i++) Array(1 << 16).fill(i)',
  'large buffers': 'for (let i = 0; i < 400; i++) new Uint8Array(1 << 18)',
};

onEachBackend(({ create }) => {
  for (const [kind, script] of Object.entries(CHURN)) {
    it(`reuses the pages of ${kind} without asking the monitor`, () => {
      const tenant = create({ memoryMb: 512, backgroundThreads: 0, protectCode: false });
      const before = tenant.stats().systemCalls;
      tenant.evalSync(`${script}; 0`);
      const calls = tenant.stats().systemCalls - before;
      assert.ok(calls < 300, String(calls));
    });
  }

  for (const backgroundThreads of [0, 1]) {
    it(`gives them back when it is idle, with ${backgroundThreads} threads`, async () => {
      const tenant = create({ memoryMb: 256, backgroundThreads });
      const before = tenant.stats().memoryBytes;
      tenant.evalSync(`new Uint8Array(40 << 20).fill(1).buffer.transfer(0);
        for (let i = 0, sum = 0; i < 1e6; i++) sum += i`);
      assert.ok(tenant.stats().peakMemoryBytes > before + 40 * MB);
      await until(() => tenant.stats().memoryBytes < before + 12 * MB);
    });
  }

  it('gives them up for memory of another kind', () => {
    const script = `new Uint8Array(14 << 20).fill(1).buffer.transfer(0);
      new WebAssembly.Memory({ initial: 44 * 16 }).buffer.byteLength`;
    assert.equal(create({ memoryMb: 64 }).evalSync(script), 44 * MB);
  });

  it('clears a buffer that takes the place of another', () => {
    const script = `[3e5, 1 << 20, 5e6, 999, 2e5].some((size) => {
      const make = () => Array.from({ length: size < 2 ** 18 ? 40 : 2 }, () => new Uint8Array(size));
      for (const bytes of make()) bytes.fill(7).buffer.transfer(0);
      return make().some((bytes) => bytes.includes(7));
    })`;
    assert.equal(create().evalSync(script), false);
  });

  it('needs no more memory for a first small call', () => {
    const tenant = create();
    const before = tenant.stats().memoryBytes;
    assert.equal(tenant.evalSync('[1, 2, 3].map((n) => n * 2).join()'), '2,4,6');
    assert.equal(tenant.stats().memoryBytes, before);
  });
});
