// A source map that is damaged or too large costs a stack only its original places.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CODE, INLINE, MAP, beside, framesIn, isUnmapped, top } from './stacks-sample.mjs';
import { failureOf, framesOf, withMap } from './stacks-support.mjs';
import { EMULATED, MB, onEachBackend } from './support.mjs';

onEachBackend(({ create }) => {
  test('a damaged map changes nothing', async () => {
    const tenant = create();
    for (const source of [
      ...['', '{', 'null', '[]', '{"sections":[1]}'].map((text) => withMap(CODE, text)),
      ...[
        { mappings: '!' },
        { mappings: 7 },
        { mappings: 'g'.repeat(9999) },
        { sources: [{}] },
      ].map((fields) => withMap(CODE, { ...MAP, ...fields })),
      ...['data:', 'data:;base64,*', 'data:,%', '%', 'a.map'].map(beside),
    ]) {
      const error = await failureOf(() => tenant.eval(source, { filename: 'a.js' }));
      assert.equal(error.message, 'négatif');
      isUnmapped(framesOf(error), 'a.js');
    }
  });

  test('a huge map does not end a small tenant', async () => {
    const text = (fields) => JSON.stringify({ ...MAP, ...fields });
    const run = async (map, memoryMb) => {
      const tenant = create({ memoryMb, modules: { load: () => map } });
      const frames = await top(() => tenant.eval(beside('a.map'), { filename: 'a.js' }));
      assert.equal(tenant.stats().hostMemoryBytes, 0);
      assert.equal(tenant.evalSync('new Uint8Array(2 ** 20).length'), MB);
      return frames;
    };
    assert.deepEqual(
      await run(text({ sourcesContent: ['x'.repeat(6 * MB)] }), 24),
      framesIn('shop.ts'),
    );
    assert.deepEqual(
      await run(text({ mappings: `${MAP.mappings}${';AAAA'.repeat(MB / 4)}` }), 48),
      framesIn('shop.ts'),
    );
    for (const map of [
      text({ mappings: 'AAAA,'.repeat(MB) }),
      text({ names: Array(MB).fill([]) }),
      '['.repeat(MB / 5),
      '0'.repeat(20 * MB),
    ]) {
      isUnmapped(await run(map, 16), 'a.js');
    }
  });

  test('a tenant that is nearly full does without the map, and lives', async () => {
    let [mapped, compiled] = [0, 0];
    for (let arrays = 0; compiled < 5; arrays += 12) {
      const tenant = create({ memoryMb: 16 });
      tenant.evalSync(`function run() { ${INLINE} }`, { filename: 'a.js' });
      tenant.evalSync(`var kept = Array.from({ length: ${arrays} }, () => Array(8000).fill(1))`);
      const error = await failureOf(() => tenant.call('run'));
      assert.equal(error.message, 'négatif');
      if (error.stack.includes('shop.ts')) mapped++;
      else compiled++;
      tenant.dispose();
    }
    assert.ok(mapped > 0);
  });

  test("a long map is given up when a third of the call's time has gone", async () => {
    const timeoutMs = EMULATED ? 15_000 : 1500;
    const map = JSON.stringify({ ...MAP, sourcesContent: ['x'.repeat(MB)] });
    const load = () => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, timeoutMs / 3);
      return map;
    };
    const tenant = create({ modules: { load } });
    const run = (options) =>
      top(() => tenant.eval(beside('a.map'), { filename: 'a.js', ...options }));
    isUnmapped(await run({ timeoutMs }), 'a.js');
    assert.deepEqual(await run(), framesIn('shop.ts'));
  });

  test('a stack that is read with the call stack full is still a stack', () => {
    const source = `function dive() { try { return dive(); } catch (e) { return e.stack; } } dive()`;
    const map = { version: 3, sources: ['a.ts'], names: [], mappings: 'AAAA' };
    const tenant = create();
    assert.match(tenant.evalSync(withMap(source, map)), /^RangeError: Maximum call stack/);
    const later = 'function sink() { sink(); } try { sink(); } catch (e) { e.stack; }';
    assert.equal(framesOf(tenant.evalSync(withMap(later, map)))[0], 'sink (a.ts:1:1)');
  });
});
