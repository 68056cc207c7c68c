// Garbage of any kind never ends a tenant whose live data take much of its limit.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { MB, assertFails, onOneBackend } from './support.mjs';

/** Each adds 1 MiB of data to `live`, which takes up to a third more in pages. */
const LIVE = {
  objects: 'live.push(Array.from({ length: 43690 }, (_, j) => ({ i, j })))',
  strings: 'live.push(JSON.parse(`"${String(i % 10).repeat(1 << 20)}"`))',
  buffers: 'live.push(new Uint8Array(1 << 20))',
};

const ROWS = `live.push(Array.from({ length: 10 }, () => Array.from({ length: 4369 }, (_, j) => ({ i, j }))))`;

/** @type {(live: string, megabytes: number) => string} */
const fill = (live, megabytes) =>
  `var live = [], kept, ring = []; for (let i = 0; i < ${megabytes}; i++) ${live};`;

/** @type {(rows: number, times: number) => string} */
const parsing = (rows, times) => `
  const text = JSON.stringify(Array.from({ length: ${rows} }, (_, id) => ({ id, name: 'user' + id, tags: ['a', 'b'] })));
  for (let i = 0; i < ${times}; i++) kept = JSON.parse(text)`;

// Each makes several times the room that is left.
const GARBAGE = {
  'parsed JSON': parsing(10_000, 40),
  'large arrays': 'for (let i = 0; i < 40; i++) kept = Array(1 << 19).fill(i)',
  'large strings': "for (let i = 0; i < 40; i++) kept = ('x' + i).repeat(1 << 19).toUpperCase()",
  'old objects': 'for (let i = 0; i < 6000; i++) ring[i % 300] = Array(2500).fill(i)',
  'large buffers': 'for (let i = 0; i < 40; i++) kept = new Uint8Array(2 << 20)',
  'small buffers': 'for (let i = 0; i < 1500; i++) ring[i % 30] = new Uint8Array(50000)',
  'WebAssembly memory':
    'for (let i = 0; i < 40; i++) kept = new WebAssembly.Memory({ initial: 32 })',
  'Intl objects':
    "for (let i = 0; i < 1500; i++) new Date(i).toLocaleDateString('de', { month: 'long' })",
};

onOneBackend(({ create }) => {
  for (const [kind, live, megabytes] of [
    ['rows', ROWS, 70],
    ['strings', LIVE.strings, 76],
  ]) {
    it(`parses 2 MB of JSON again and again, beside ${megabytes} MiB of ${kind}, of 128`, () => {
      const tenant = create({ memoryMb: 128 });
      tenant.evalSync(`${fill(live, megabytes)} 0`);
      assert.ok(tenant.stats().memoryBytes > megabytes * MB);
      assert.equal(
        tenant.evalSync(`${parsing(45_000, 16)}; text.length > 2e6 && live.length`),
        megabytes,
      );
    });
  }

  for (const [kind, live] of Object.entries(LIVE)) {
    // To mark small objects, the collector takes almost half as much again.
    const megabytes = kind === 'objects' ? 26 : 32;
    // One tenant meets them all, so what each leaves behind must not starve the next.
    it(`collects every kind of garbage beside ${megabytes} MiB of ${kind}, of 64`, () => {
      const tenant = create({ memoryMb: 64 });
      tenant.evalSync(`${fill(live, megabytes)} 0`);
      for (const [garbage, script] of Object.entries(GARBAGE)) {
        const run = () => tenant.evalSync(`{ ${script} } kept = null; ring = []; 0`);
        assert.doesNotThrow(run, garbage);
      }
      assert.equal(tenant.evalSync('live.length'), megabytes);
    });
  }

  it('ends a tenant whose live data do not fit, garbage or not', () => {
    const script = `${fill(`{ ${LIVE.objects}; kept = Array(1 << 18).fill(i) }`, 64)} 0`;
    assertFails(() => create({ memoryMb: 64 }).evalSync(script), 'ERR_DONKY_MEMORY_LIMIT');
  });
});
