// The natives, on an engine that gives them to scripts, as a bug in the runtime might.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import fc from 'fast-check';
import { ENGINE } from '../../dist/tenant/tenant.js';
import { OUT, ROOT, onEachBackend } from './support.mjs';

const VALUES = `[undefined, null, true, 0, 1, 7, -1, 0.5, 2 ** 32, NaN, 1n, Symbol(), '', 'a', 'script',
  'module', 'import "a"', 'base', [], [0], [7, 7], ['a'], ['a', 'a'], [, 1], [[]], {}, { length: 3 },
  () => 1, new Proxy([], {}), new Uint8Array(9), new DataView(new ArrayBuffer(0)), Promise.resolve(),
  globalThis, engine.compileModule('a', ''), engine.synthesize('a', ['b'], () => [7])]`;

it('narrows a value nowhere but in the reader', () => {
  const files = readdirSync(join(ROOT, 'engine'), { recursive: true }).filter((name) =>
    /\.(?:cc|h)$/.test(name),
  );
  const narrows = (name) => /\bAs<|::Cast\(/.test(readFileSync(join(ROOT, 'engine', name), 'utf8'));
  assert.deepEqual(files.filter(narrows), ['reader.h']);
});

onEachBackend(({ create, isolation }) => {
  const unsealed = (options) =>
    create({ [ENGINE]: join(OUT, 'donky-unsealed-engine'), console: false, ...options });

  it('starts no background thread until the engine has started', () => {
    const tenant = unsealed(isolation === 'pages' ? {} : { backgroundThreads: 1 });
    assert.equal(tenant.evalSync('threadAtStart'), false);
  });

  it('survives any arguments to any native', () => {
    const tenant = unsealed();
    const [names, count] = tenant.evalSync(`const values = () => ${VALUES};
      function attempt(name, calls) {
        for (const picks of calls) {
          const all = values();
          try { engine[name](...picks.map((i) => all[i])); } catch {}
        }
      }
      [Object.keys(engine), values().length]`);
    assert.ok(names.length > 30);
    const picks = fc.array(fc.noBias(fc.nat(count - 1)), { minLength: 5, maxLength: 5 });
    const random = fc.sample(picks, { seed: 11, numRuns: count * count });
    // Every pair of first arguments.
    const calls = random.map(([, , ...rest], i) => [i % count, Math.floor(i / count), ...rest]);
    // These take no arguments or a boolean, and are slow.
    const slow = ['newContext', 'takeCollected', 'takeForgotten'];
    for (const name of names) {
      tenant.callSync('attempt', [name, slow.includes(name) ? calls.slice(0, count) : calls]);
    }
    assert.equal(tenant.evalSync('1 + 1'), 2);
  });

  it('throws a TypeError for an argument of the wrong type or in the wrong state', () => {
    const tenant = unsealed();
    for (const call of [
      'synthesize("a", [7], () => [7])',
      'synthesize("a", ["b", "b"], () => [1, 2])',
      'instantiate(engine.compileModule("a", ""), 7)',
      'instantiate(engine.compileModule("a", ""), [[{}]])',
      'instantiate(engine.compileModule("a", "import \'b\'"), [])',
      'evaluate(engine.compileModule("a", ""), false)',
      'requests(new ArrayBuffer(1))',
      'namespace(engine.compileModule("a", ""))',
      'use("none", "a")',
      'within(new Proxy({}, {}), "none")',
      'watch(7, 7)',
    ]) {
      assert.throws(() => tenant.evalSync(`engine.${call}`), { name: 'TypeError' }, call);
    }
  });

  it('takes no code cache from JavaScript, not even a true one', () => {
    const tenant = unsealed();
    tenant.evalSync('const cache = engine.cacheOf("a", "1", "script")');
    assert.equal(tenant.evalSync('engine.runScript("a", "1", undefined)'), 1);
    for (const cache of ['cache', 'cache.buffer', '{ bytes: cache }']) {
      const run = () => tenant.evalSync(`engine.runScript("a", "1", ${cache})`);
      assert.throws(run, { name: 'TypeError' });
    }
  });
});
