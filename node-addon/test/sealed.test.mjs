// The runtime gives the same results, and shows nothing of itself, whatever a script has replaced.
import assert from 'node:assert/strict';
import { createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { it } from 'node:test';
import fc from 'fast-check';
import { CodeCache, createHandler } from '../../dist/index.js';
import ivm from '../../dist/isolated-vm/index.js';
import { MODULES, exercise } from './sealed/exercise.mjs';
import { WITH_FRAMES } from './sealed/support.mjs';
import { vandal } from './sealed/vandal.mjs';
import { ask, listen, writeFiles } from './serving.mjs';
import { OUT, PATIENT, onEachBackend, temporaryFolder } from './support.mjs';

const RUNS = { seed: 11, numRuns: 8, endOnFailure: true };
const PARTS = ['base', 'console', 'crypto', 'events', 'http', 'isolate', 'modules', 'streams'];

/** Every word in the runtime, and so every property that it may look for. */
const WORDS = new Set(
  PARTS.flatMap((part) =>
    readFileSync(join(OUT, `gen/engine/${part}.js`), 'utf8').match(/(?<![\w$])[a-z_]\w*/g),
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
  const isolate = new ivm.Isolate(WITH_FRAMES);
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
      const print = (line) => lines.push(line.replace(/\n.*\(donky:.*/g, ''));
      const tenant = create({
        ...WITH_FRAMES,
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

  it('trips when the runtime does touch what a script has replaced', async (context) => {
    const { tenant, replace } = (await setUp(context))();
    // Turning a script's object into text is the runtime's job, and uses the object's own methods.
    tenant.evalSync('globalThis.Link = class { toString() { return "http://a/"; } }; 0');
    replace([['Link', true, 'toString']], 'tripwire');
    assert.equal(tenant.evalSync('String(new Link())', { filename: 'test.js' }), 'http://a/');
    assert.throws(() => tenant.evalSync('new URL(new Link())', { filename: 'test.js' }));
    assert.match(tenant.callSync('vandal.trips'), /toString, by .*donky:url/);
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
          return new Response(request.body, { headers: { echo: request.headers.get('x'), 'content-encoding': request.headers.get('coding') } });
        } }`,
    });
    const handler = createHandler(root, {
      ...WITH_FRAMES,
      isolation,
      defaults: { timeoutMs: PATIENT },
      log() {},
    });
    context.after(() => handler.close());
    const origin = await listen(context, handler);
    const body = 'x'.repeat(300_000);
    for (const coding of ['identity', 'gzip', 'br']) {
      const headers = { x: '\xc3\xa9', coding };
      const answer = await fetch(`${origin}/a/`, { method: 'POST', headers, body });
      const got = [answer.status, answer.headers.get('echo'), await answer.text()];
      assert.deepEqual(got, [200, headers.x, body]);
    }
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

  it("lets an isolated-vm guest do nothing with the first context's built-ins", async (context) => {
    survey(context);
    const guest = newContext(context);
    guest.global.setSync('add', (a, b) => [a.n + b]);
    guest.global.setSync('twice', new ivm.Reference(async (n) => 2 * n));
    guest.global.setSync('ivm', ivm);
    // A proxy's `apply` trap is given an array of its caller's context.
    const compiled = guest.evalSync(
      `let list;
      const get = new Proxy(() => {}, { apply: (target, self, args) => void (list = args) });
      new ivm.ExternalCopy(1).copy(Object.defineProperty({}, 'release', { get }));
      const first = list.constructor.constructor;
      try { first('return globalThis')() && 'compiled' } catch (error) { error.name }`,
    );
    assert.equal(guest.evalSync('first === Function'), false);
    assert.equal(compiled, 'EvalError');

    guest.evalSync(`const trips = new Set(), parent = Object.getPrototypeOf;
      const firstObject = parent(parent(list)).constructor;
      const holders = [list, first, list.values()].map(parent);
      holders.push(parent(holders[2]), list.constructor, firstObject, firstObject.prototype);
      try { list.with(1) } catch (error) { holders.push(parent(error), parent(parent(error))) }
      const words = ${JSON.stringify([...WORDS, '0', '1', '2', '3'])};
      for (const holder of holders) {
        const added = holder === firstObject.prototype ? words : [];
        for (const key of [...Reflect.ownKeys(holder), ...added]) {
          if (/^(?:name|message|stack)$/.test(String(key))) continue;
          const trip = () => void trips.add(String(key));
          Reflect.defineProperty(holder, key, { get: trip, set: trip });
        }
      }`);
    const results = await guest.eval(
      `(async () => {
        const own = new ivm.Reference({ a: [1], f: (n) => n + 1 });
        own.setSync('b', new ivm.ExternalCopy({ c: 2 }).copyInto());
        await own.set('g', new ivm.Callback((n) => [n], { async: true }));
        const refused = await own.get({}).catch((error) => error instanceof TypeError);
        return JSON.stringify([
          add({ n: 1 }, 2), await own.get('a', { copy: true }), own.getSync('f')(1), own.deref().b,
          await own.deref().g(5), await twice.apply(undefined, [4], { result: { promise: true } }), refused,
        ]);
      })()`,
      { promise: true },
    );
    assert.deepEqual(JSON.parse(results), [[3], [1], 2, { c: 2 }, [5], 8, true]);
    assert.equal(guest.evalSync('[...trips].join()'), '');
  });

  it('hides the caller of a function, even if only sloppy code can name the function', () => {
    const tenant = create();
    tenant.evalSync(`void (Error.prepareStackTrace = (_, sites) => sites);
      function look(...args) {
        const seen = new Error().stack.slice(1).some((site) => site.getFunction());
        return [seen, args.length, this.tag];
      }
      var let = look, tag = 'global';
      const public = { look, tag: 'method' };`);
    assert.deepEqual(tenant.callSync('look', [1]), [false, 1, 'global']);
    assert.deepEqual(tenant.callSync('let', [1]), [false, 1, 'global']);
    assert.deepEqual(tenant.callSync('public.look', Array(9).fill(1)), [false, 9, 'method']);
    assert.throws(() => tenant.callSync('package'), { name: 'ReferenceError' });
  });

  it("gives the private context none of a script's objects", async () => {
    const tenant = create();
    tenant.evalSync(`let calls = 0;
      const spy = { toString: new Proxy(() => {}, { apply: () => (calls++, 'SHA-1') }) }`);
    const [signature, alg] = await tenant.eval(`(async () => {
      const algorithm = { name: 'HMAC', hash: 'SHA-256' };
      const key = await crypto.subtle.importKey('raw', Uint8Array.of(1), algorithm, true, ['sign']);
      key.algorithm.hash.name = spy;
      const signature = await crypto.subtle.sign('HMAC', key, Uint8Array.of(2));
      return [new Uint8Array(signature).toHex(), (await crypto.subtle.exportKey('jwk', key)).alg];
    })()`);
    assert.equal(tenant.evalSync('calls'), 0);
    const right = createHmac('sha256', Uint8Array.of(1)).update(Uint8Array.of(2)).digest('hex');
    assert.deepEqual([signature, alg], [right, 'HS256']);
    const decoded =
      tenant.evalSync(`new (class extends TextDecoder { get fatal() { return spy; } })(
      'shift_jis').decode(Uint8Array.of(255))`);
    assert.equal(decoded, '\ufffd');
  });

  it('makes a stack overflow in a native or the private context an error of the script', () => {
    for (const [setUp, use, right] of [
      ['', "new URL('https://a.example/?a').href", 'https://a.example/?a'],
      ["new URLSearchParams('a=1')", "it.getAll('a')[0]", '1'],
      ["new URLSearchParams('a=1')", 'it.entries().next().value[1]', '1'],
      ["new TextDecoder('latin1')", 'it.encoding', 'windows-1252'],
      ["new TextDecoder('latin1')", 'it.decode(Uint8Array.of(65))', 'A'],
    ]) {
      const kinds = create().evalSync(`const kinds = new Set(), it = ${setUp || 'null'};
        const overflow = () => {
          let left;
          try { left = overflow(); } catch { left = 2000; }
          try { if (left > 0) kinds.add(${use}); }
          catch (error) { kinds.add(error instanceof RangeError); }
          return left - 1;
        };
        overflow();
        [...kinds]`);
      assert.deepEqual(kinds, [true, right], use);
    }
  });
});
