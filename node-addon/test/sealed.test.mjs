// The runtime gives the same results, and shows nothing of itself, whatever a script has replaced.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { it } from 'node:test';
import fc from 'fast-check';
import { CodeCache, createHandler } from '../../dist/index.js';
import ivm from '../../dist/isolated-vm/index.js';
import { MODULES, exercise } from './sealed/exercise.mjs';
import { vandal } from './sealed/vandal.mjs';
import { ask, listen, writeFiles } from './serving.mjs';
import { PATIENT, ROOT, onEachBackend, temporaryFolder } from './support.mjs';

const RUNS = { seed: 11, numRuns: 8, endOnFailure: true };
const PARTS = ['base', 'console', 'crypto', 'events', 'http', 'isolate', 'modules', 'streams'];

/** Every word in the runtime, and so every property that it may look for. */
const WORDS = new Set(
  PARTS.flatMap((part) =>
    readFileSync(join(ROOT, `out/gen/engine/${part}.js`), 'utf8').match(/(?<![\w$])[a-z_]\w*/g),
  ),
);
for (const word of ['lastChunkHandling', 'unicodeSets', 'groups', 'cause', 'throw'])
  WORDS.add(word);
const SYMBOLS = ['iterator', 'asyncIterator', 'hasInstance', 'isConcatSpreadable', 'match']
  .concat('replace', 'species', 'split', 'toPrimitive', 'toStringTag')
  .map((name) => `@${name}`);

/** Properties that a script may add to the prototypes that everything inherits from. */
const ADDITIONS = [
  ...[...WORDS, ...SYMBOLS, '0', '1', '2', '3']
    .filter((key) => !(key in Object.prototype))
    .map((key) => ['Object', true, key]),
  ...['0', '1', '2', '3', 'then', 'get', 'value'].map((key) => ['Array', true, key]),
];

function newContext(context) {
  const isolate = new ivm.Isolate();
  context.after(() => isolate.dispose());
  return isolate.createContextSync();
}

onEachBackend(({ create, isolation }) => {
  let language, targets;

  const vandalSource = () => `const vandal = (${vandal})(${JSON.stringify(language)});`;

  function survey(context) {
    if (targets) return;
    process.env.DONKY_ISOLATION = isolation;
    const names = 'Object.getOwnPropertyNames(globalThis).filter((name) => name !== "console")';
    language = newContext(context).evalSync(names, { copy: true });
    const tenant = create({ fetch: { allowedOrigins: [] } });
    targets = [...tenant.evalSync(`${vandalSource()} vandal.targets()`), ...ADDITIONS];
  }

  /** Those that can be replaced without loading a part. */
  const isEarly = ([holder, , key]) =>
    holder === 'global'
      ? language.includes(key)
      : language.includes(holder) || /^(?:\w+Iterator|TypedArray|Generator)$/.test(holder);

  async function setUp(context) {
    survey(context);
    const origin = await listen(context, async (request, response) => {
      response.setHeader('x-answer', 'yes').end(JSON.stringify([await text(request)]));
    });
    return (options) => {
      const lines = [];
      const print = (line) => lines.push(line);
      const tenant = create({
        console: { log: print, warn: print, error: print },
        fetch: { allowedOrigins: [origin] },
        modules: {
          load: (name) => (name === 'later.js' ? Promise.resolve(MODULES[name]) : MODULES[name]),
        },
        globals: {
          origin,
          later: async (...args) => args,
          now: (...args) => args,
          refuse: () => Promise.reject(new Error('no')),
        },
        ...options,
      });
      tenant.evalSync(vandalSource(), { filename: 'vandal.js' });
      tenant.evalSync(`const exercise = (${exercise})()`, { filename: 'exercise.js' });
      const replace = (chosen, how) => tenant.callSync('vandal.replace', [chosen, how]);
      const run = async () => {
        const results = await tenant.call('exercise').catch((error) => error);
        assert.equal(tenant.callSync('vandal.trips'), '');
        return [results, lines.splice(0)];
      };
      return { tenant, replace, run };
    };
  }

  /** About one target in `rarity`. */
  const someTargets = () =>
    fc.tuple(fc.constantFrom(2, 10, 100), fc.integer()).map(([rarity, seed]) => {
      const draws = fc.sample(fc.noBias(fc.nat(rarity - 1)), { seed, numRuns: targets.length });
      return targets.filter((_, i) => draws[i] === 0);
    });

  it('uses nothing that a script has replaced, before or after a part loads', async (context) => {
    const start = await setUp(context);
    const right = await start().run();
    assert.doesNotMatch(right[0], /FOREIGN|UNTHROWN/);
    assert.equal(right[1].length, 6);

    const check = async (chosen, shadowed) => {
      const { tenant, replace, run } = start();
      replace(chosen.filter(isEarly), 'tripwire');
      tenant.evalSync(shadowed.map((name) => `let ${name} = 7;`).join(''));
      assert.deepEqual(await run(), right);
      replace(
        chosen.filter((target) => !isEarly(target)),
        'tripwire',
      );
      assert.deepEqual(await run(), right);
      tenant.dispose();
    };
    const globals = targets.filter(([holder]) => holder === 'global').map(([, , name]) => name);
    const names = [...globals.filter((name) => !/^(?:eval|@.*)$/.test(name)), 'window', 'process'];
    await check(targets, names);
    const { tenant, run } = start();
    tenant.callSync('vandal.reparentArrays');
    assert.deepEqual(await run(), right);
    await fc.assert(fc.asyncProperty(someTargets(), fc.subarray(names), check), RUNS);
  });

  it('never crashes, whatever a script has deleted or made to return nonsense', async (context) => {
    const start = await setUp(context);
    const nonsense = fc.constantFrom('delete', 7, [7], { length: 1e9 }, undefined);
    const check = async (chosen, how) => {
      const { tenant, replace } = start();
      replace(
        chosen.filter(isEarly).filter((target) => !ADDITIONS.includes(target)),
        how,
      );
      // The exercise itself is broken now, so only these have a right answer.
      await tenant.import('a.js', { as: 'a' });
      assert.deepEqual(await tenant.eval('[a.typed, a.c]'), [8, { list: [1, 2] }]);
      tenant.evalSync('const last = (...all: number[]) => all[all.length - 1]', {
        filename: 'a.ts',
      });
      assert.equal(tenant.callSync('last', [1, 2]), 2);
      assert.equal(tenant.callSync('last', [1, 2, 3, 4, 5, 6, 7, 8, 9]), 9);
      await tenant.call('exercise', [], { timeoutMs: 5000 }).catch(() => {});
      assert.equal(tenant.disposed, false);
      tenant.dispose();
    };
    await check(targets, 'delete');
    await fc.assert(fc.asyncProperty(someTargets(), nonsense, check), RUNS);
  });

  it('shows a script neither the sources nor the code that the host sends', async (context) => {
    const codeCache = new CodeCache();
    const start = await setUp(context);
    const modules = {
      load: async (name) => (name === 'b.cjs' ? 'exports.typed = 8' : MODULES[name]),
    };
    for (let round = 0; round < 2; round++) {
      const { tenant, replace } = start({ codeCache, modules });
      replace(targets.filter(isEarly), 'tripwire');
      const { hits } = codeCache.stats();
      await tenant.import('a.js', { as: 'a' });
      assert.equal(codeCache.stats().hits - hits, 2 * round);
      assert.equal(tenant.callSync('vandal.trips'), '');
      assert.equal(tenant.evalSync('a.typed'), 8);
      await codeCache.flush();
    }
  });

  it('serves requests whatever the site has replaced', async (context) => {
    survey(context);
    const root = writeFiles(temporaryFolder(context), {
      'a/vandal.js': `export ${vandalSource()}`,
      'a/index.js': `import { vandal } from './vandal.js';
        vandal.replace(${JSON.stringify(targets.filter(([holder]) => holder !== 'fetch'))}, 'tripwire');
        export default { async fetch(request, env, { waitUntil }) {
          if (request.method === 'GET') return new Response('tripped: ' + vandal.trips());
          waitUntil(Promise.resolve({}));
          request.signal.throwIfAborted();
          return new Response(request.body, { headers: { echo: request.headers.get('x') } });
        } }`,
    });
    const handler = createHandler(root, { isolation, defaults: { timeoutMs: PATIENT }, log() {} });
    context.after(() => handler.close());
    const origin = await listen(context, handler);
    const body = 'x'.repeat(300_000);
    const answer = await ask(origin, '/a/', { method: 'POST', headers: { x: 'y' }, body });
    assert.deepEqual([answer.status, answer.headers.echo, answer.body], [200, 'y', body]);
    assert.equal((await ask(origin, '/a/')).body, 'tripped: ');
  });

  it("keeps isolated-vm's layer working, and its errors of the script's realm", async (context) => {
    survey(context);
    const guest = newContext(context);
    guest.global.setSync('add', (a, b) => [a.n + b]);
    guest.global.setSync('twice', new ivm.Reference(async (n) => 2 * n));
    guest.global.setSync('ivm', ivm);
    guest.evalSync(vandalSource(), { filename: 'vandal.js' });
    guest.evalSync(`vandal.replace(${JSON.stringify(targets.filter(isEarly))}, 'tripwire')`);
    const results = await guest.eval(
      `(async () => {
        const copy = new ivm.ExternalCopy([1]).copy(), errors = new Set();
        const overflow = (left) => {
          try { left = overflow(); } catch { left = 200; }
          try { if (left > 0) add(1, 2); } catch (error) { errors.add(error instanceof RangeError); }
          return left - 1;
        };
        overflow();
        const promise = twice.apply(undefined, [4], { __proto__: null, result: { __proto__: null, promise: true } });
        return JSON.stringify([add({ n: 1 }, 2), copy, copy instanceof Array, await promise, [...errors]]);
      })()`,
      { promise: true },
    );
    assert.deepEqual(JSON.parse(results), [[3], [1], true, 8, [true]]);
    assert.equal(guest.evalSync('vandal.trips()'), '');
  });

  it('makes a stack overflow in the private context an error of the script', () => {
    const kinds = create().evalSync(`const kinds = new Set();
      const overflow = () => {
        let left;
        try { left = overflow(); } catch { left = 2000; }
        try { if (left > 0) kinds.add(new URL('https://a.example/?a').href); }
        catch (error) { kinds.add(error instanceof RangeError); }
        return left - 1;
      };
      overflow();
      [...kinds]`);
    assert.deepEqual(kinds, [true, 'https://a.example/?a']);
  });
});
