// Snapshots, and what a clone has of the tenant that was saved.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { CodeCache, SharedBuffer, Snapshot, Tenant } from '../../dist/index.js';
import { listen } from './serving.mjs';
import {
  MB,
  ROOT,
  assertFails,
  assertRejects,
  deferred,
  onEachBackend,
  runNode,
  until,
} from './support.mjs';

const DISPOSED = 'ERR_DONKY_DISPOSED';

onEachBackend(
  ({ isolation, create }) => {
    it('says that it cannot clone, and goes on', () => {
      const tenant = create();
      tenant.evalSync('var n = 1');
      const message = new RegExp(`cannot be cloned under '${isolation}'`);
      assertFails(() => tenant.snapshot(), 'ERR_DONKY_UNSUPPORTED', { message });
      assert.equal(tenant.evalSync('n'), 1);
    });
  },
  ['keys', 'pages', 'riscv'],
);

onEachBackend(
  ({ create }) => {
    /** The tenant that was saved has been disposed. */
    function snapshotOf(source, options) {
      const tenant = create(options);
      tenant.evalSync(source, { discardResult: true });
      const snapshot = tenant.snapshot();
      tenant.dispose();
      return snapshot;
    }

    it('starts clones that share nothing with their source or each other', async () => {
      const source = create();
      await source.eval(`var bytes = new Uint8Array(1 << 20); let n = 0;
        const next = () => [++n, ++bytes[5000]]`);
      await source.call('next');
      const snapshot = source.snapshot();
      assert.deepEqual(await source.call('next'), [2, 2]);
      const [a, b] = [create({ snapshot }), create({ snapshot })];
      assert.deepEqual([await a.call('next'), a.callSync('next')].flat(), [2, 2, 3, 3]);
      assert.deepEqual(await b.call('next'), [2, 2]);
      await assertRejects(a.eval('for (const a = []; ; ) a.push([])'), 'ERR_DONKY_MEMORY_LIMIT');
      assert.deepEqual([source.callSync('next'), b.callSync('next')].flat(), [3, 3, 3, 3]);
      assert.deepEqual(create({ snapshot }).callSync('next'), [2, 2]);
    });

    it("leaves the source's checkpoint alone", () => {
      const source = create();
      source.evalSync('var n = 1');
      source.checkpoint();
      source.evalSync('n = 2');
      const snapshot = source.snapshot();
      source.reset();
      assert.deepEqual([source.evalSync('n'), create({ snapshot }).evalSync('n')], [1, 2]);
    });

    it("keeps host functions, beside a clone's own, through a snapshot of a clone", async () => {
      const db = {
        rows: 3,
        count() {
          return this.rows;
        },
      };
      const globals = { db, late: async () => 'late', who: () => 'source' };
      const first = snapshotOf('const old = who', { globals });
      const child = create({ snapshot: first, globals: { who: () => 'child', mine: () => 1 } });
      const sibling = create({ snapshot: first, globals: { other: () => 2 } });
      const second = child.snapshot();
      for (const each of [first, child]) each.dispose();
      const grandchild = create({ snapshot: second, globals: { last: () => 3 } });
      assert.deepEqual(
        await grandchild.eval('late().then((v) => [v, db.count(), old(), who(), mine(), last()])'),
        ['late', 3, 'source', 'child', 1, 3],
      );
      assert.deepEqual(sibling.evalSync('[who(), other(), typeof mine]'), [
        'source',
        2,
        'undefined',
      ]);
    });

    it("defines a clone's globals over the snapshot's, or says why it cannot", () => {
      const snapshot = snapshotOf(
        `var a = 0; function b() {} let hidden = 1; class Hidden {}
        const trap = () => { globalThis.trapped = true };
        Object.defineProperties(globalThis, { fixed: { value: 0 }, locked: { set: trap },
          c: { set: trap, configurable: true } });
        Object.defineProperty(Object.prototype, 'd', { set: trap });
        Error.prepareStackTrace = trap`,
      );
      const globals = { a: 1, b: 2, c: 3, d: 4, class: 5, 'a; trap()': 6, e: new Error('7') };
      for (let i = 0; i < 2; i++) {
        assert.deepEqual(
          create({ snapshot, globals }).evalSync(
            '[a, b, c, d, this.class, this["a; trap()"], e.message, typeof trapped]',
          ),
          [1, 2, 3, 4, 5, 6, '7', 'undefined'],
        );
        for (const [name, why] of Object.entries({
          hidden: 'hide it',
          Hidden: 'hide it',
          fixed: 'read-only',
          locked: 'read-only',
        })) {
          const refusal = { name: 'TypeError', message: new RegExp(`'${name}'.*${why}`) };
          assert.throws(() => create({ snapshot, globals: { [name]: 1 } }), refusal);
        }
      }
      const frozen = snapshotOf('Object.freeze(globalThis)');
      assert.throws(() => create({ snapshot: frozen, globals: { a: 1 } }), /frozen/);
    });

    it('inherits the console, the handler and the limits that it does not set', async () => {
      const seen = [];
      const optionsFor = (who) => ({
        console: { log: (line) => seen.push(`${who} ${line}`) },
        onUnhandledRejection: (reason) => seen.push(`${who} ${reason}`),
      });
      const snapshot = snapshotOf('const { log } = console', {
        ...optionsFor('source'),
        memoryMb: 32,
      });
      for (const options of [{}, optionsFor('clone'), { console: false }]) {
        await create({ snapshot, ...options }).eval('log(1); void Promise.reject(2)');
      }
      assert.deepEqual(seen, ['source 1', 'source 2', 'clone 1', 'clone 2', 'source 2']);

      const hasty = create({ snapshot, timeoutMs: 20 }).snapshot();
      const heir = create({ snapshot: hasty, timeoutMs: undefined });
      assertFails(() => heir.evalSync('for (;;);'), 'ERR_DONKY_TIMEOUT');
      assert.equal(heir.stats().memoryLimitBytes, 32 * MB);
      const wait = 'new Promise((resolve) => setTimeout(resolve, 60, 1))';
      assert.equal(await create({ snapshot: hasty }).eval(wait), 1);
    });

    it('gives a clone its own counts and CPU budget, though the source has spent its own', () => {
      const source = create({ cpuBudgetMs: 200 });
      const spent = { message: /CPU budget/ };
      assertFails(() => source.evalSync('var n = 1; for (;;);'), 'ERR_DONKY_TIMEOUT', spent);
      const { cpuMs } = source.stats();
      const clone = create({ snapshot: source.snapshot() });
      assert.ok(source.stats().cpuMs < cpuMs + 2, 'saving is not counted');
      assertFails(() => source.evalSync('n'), 'ERR_DONKY_TIMEOUT', spent);
      assert.equal(clone.stats().calls, 0);
      assert.equal(clone.evalSync('n'), 1);
      assertFails(() => clone.evalSync('for (;;);'), 'ERR_DONKY_TIMEOUT', spent);
      clone.reset();
      assert.equal(clone.evalSync('n'), 1);
    });

    it('refuses an option that cannot differ, and takes one that is the same', () => {
      const same = { memoryMb: 32, protectCode: 'wasm', backgroundThreads: 0 };
      const snapshot = snapshotOf('', { memoryMb: 32, protectCode: 'wasm' });
      assert.equal(create({ snapshot, ...same, isolation: 'auto' }).isolation, 'spaces');
      const others = { memoryMb: 64, protectCode: false, backgroundThreads: 1, isolation: 'pages' };
      for (const [name, value] of Object.entries(others)) {
        const message = new RegExp(`^${name} must be .*, as in the snapshot, not '?${value}'?$`);
        assert.throws(() => create({ snapshot, [name]: value }), { name: 'RangeError', message });
      }
    });

    it('keeps loaded modules, and imports further ones through its own resolver', async () => {
      const loads = [];
      const resolver = (who) => ({
        load: (name) => (loads.push(`${who} ${name}`), `export default '${who}'`),
      });
      const codeCache = new CodeCache();
      const source = create({ modules: resolver('source'), codeCache });
      await source.import('a');
      await codeCache.flush();
      const snapshot = source.snapshot();
      source.dispose();
      const both =
        'Promise.all([import("a"), import("b")]).then((all) => all.map((m) => m.default))';
      assert.deepEqual(await create({ snapshot }).eval(both), ['source', 'source']);
      assert.equal(codeCache.stats().hits, 1);
      const own = create({ snapshot, modules: resolver('clone') });
      assert.deepEqual(await own.eval(both), ['source', 'clone']);
      assert.deepEqual(loads, ['source a', 'source b', 'clone b']);
      await codeCache.flush();
    });

    it("reaches its own origins in place of the snapshot's, and never both", async (context) => {
      const origins = await Promise.all(
        ['a', 'b'].map((name) => listen(context, (_, response) => response.end(name))),
      );
      const script = `Promise.all(${JSON.stringify(origins)}.map((origin) =>
        get(origin).then((response) => response.text(), () => '-'))).then((all) => all.join(''))`;
      const reached = (options) => create(options).eval(script);
      const allowedOrigins = [origins[0]];
      const snapshot = snapshotOf('const get = fetch', { fetch: { allowedOrigins } });
      allowedOrigins.push(origins[1]);
      assert.equal(await reached({ snapshot }), 'a-');
      assert.equal(await reached({ snapshot, fetch: { allowedOrigins: [origins[1]] } }), '-b');
      assert.equal(await reached({ snapshot, fetch: { allowedOrigins: [] } }), '--');
      const without = snapshotOf('const get = (url) => fetch(url)');
      assert.equal(await reached({ snapshot: without, fetch: { allowedOrigins } }), 'ab');
      assert.equal(create({ snapshot: without }).evalSync('typeof fetch'), 'undefined');
    });

    it("gives a clone no other response's bytes for one that was cut short", async (context) => {
      const origin = await listen(context, ({ url }, response) => {
        response.write(url);
        if (url === '/new') setTimeout(() => response.end('!'), 50);
      });
      const source = create({ fetch: { allowedOrigins: [origin] }, onUnhandledRejection() {} });
      await source.eval(
        `var old; fetch('${origin}/old').then((response) => void (old = response))`,
      );
      const script = `fetch('${origin}/new').then(async (response) =>
        [await old.text().catch(() => 'failed'), await response.text()])`;
      const clone = create({ snapshot: source.snapshot() });
      assert.deepEqual(await clone.eval(script), ['failed', '/new!']);
    });

    it("drops unfinished work in the snapshot, and lets the source's go on", async () => {
      const [answer, heard] = [deferred(), []];
      const source = create({
        globals: { ask: () => answer.promise },
        console: { log: (line) => heard.push(line) },
        onUnhandledRejection: (reason) => heard.push(reason),
      });
      await source.eval(`var ticks = 0, timer = setInterval(() => ticks++, 1);
        var asked = ask().catch(({ name }) => (console.log(name), name)); 0`);
      const snapshot = source.snapshot();
      const clone = create({ snapshot });
      const [before, frozen] = [source.evalSync('ticks'), await clone.eval('ticks')];
      answer.resolve(42);
      await until(() => source.evalSync('ticks') > before + 2);
      assert.equal(await source.eval('clearInterval(timer), asked'), 42);
      const later =
        'new Promise((go) => setTimeout(go, 10)).then(async () => [ticks, await asked])';
      assert.deepEqual(await clone.eval(later), [frozen, 'AbortError']);
      assert.deepEqual(heard, []);
    });

    it('runs timers in a source that nothing calls after its snapshot', async () => {
      const rung = deferred();
      const source = create({ globals: { ring: rung.resolve } });
      source.evalSync('void setTimeout(ring, 1, "rung")');
      source.snapshot().dispose();
      assert.equal(await rung.promise, 'rung');
    });

    it("does not take a clone's calls for those that the source had stopped", async () => {
      const source = create();
      const stop = new AbortController();
      const calls = [1, 2, 3, 4].map(() => source.eval('for (;;);', { signal: stop.signal }));
      stop.abort();
      await Promise.allSettled(calls);
      const clone = create({ snapshot: source.snapshot() });
      for (let i = 0; i < 8; i++) assert.equal(await clone.eval(`${i}`), i);
    });

    it('refuses a tenant that is in a call, has ended, or has a shared buffer', async () => {
      const answer = deferred();
      const tenant = create({
        globals: { ask: () => answer.promise, save: () => tenant.snapshot() },
      });
      assert.throws(() => tenant.evalSync('save()'), { code: 'ERR_DONKY_BUSY' });
      const call = tenant.eval('ask()');
      assertFails(() => tenant.snapshot(), 'ERR_DONKY_BUSY');
      answer.resolve(1);
      assert.equal(await call, 1);

      const [snapshot, buffer] = [tenant.snapshot(), new SharedBuffer(8)];
      const clone = create({ snapshot });
      clone.share('data', buffer, { writable: true });
      assertFails(() => clone.snapshot(), 'ERR_DONKY_UNSUPPORTED', { message: /shared buffer/ });
      clone.evalSync('new Uint8Array(data)[0] = 7');
      clone.reset();
      assert.deepEqual([buffer.bytes[0], clone.evalSync('typeof data')], [7, 'undefined']);
      clone.snapshot();
      tenant.dispose();
      assertFails(() => tenant.snapshot(), DISPOSED);
    });

    it('resets a clone to how it began, and then to its own checkpoint', async () => {
      const snapshot = snapshotOf('var n = 1', { globals: { user: 'source' } });
      const clone = create({ snapshot, globals: { user: ['clone'], one: () => 1 } });
      snapshot.dispose();
      const change = () => clone.eval('user.push(++n), one = null');
      for (let i = 0; i < 2; i++) {
        await change();
        clone.reset();
        assert.deepEqual(await clone.eval('[n, user, one()]'), [1, ['clone'], 1]);
      }
      await change();
      clone.checkpoint();
      await change();
      clone.reset();
      assert.deepEqual(await clone.eval('[n, user, one]'), [2, ['clone', 2], null]);
    });

    it('repeats no random number, in clones, their resets or the source', () => {
      const source = create();
      const draw = (tenant) =>
        tenant.evalSync(`[Math.random(), Math.random(), crypto.randomUUID(),
          crypto.getRandomValues(new BigUint64Array(1))[0]]`);
      const drawn = draw(source);
      const snapshot = source.snapshot();
      for (const options of [{}, {}, { globals: { a: 1 } }, { globals: { a: 1 } }]) {
        const clone = create({ snapshot, ...options });
        drawn.push(...draw(clone), ...(clone.reset(), draw(clone)));
      }
      drawn.push(...draw(source));
      assert.equal(new Set(drawn).size, 40);
    });

    it('saves optimised code and WebAssembly, and clones go on compiling', async () => {
      const add =
        '0061736d0100000001070160027f7f017f030201000707010361646400000a09010700200020016a0b';
      const snapshot = snapshotOf(
        `const bytes = Uint8Array.fromHex('${add}');
        const make = () => new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports.add;
        const add = make();
        function sum(f, n) { let s = 0; for (let i = 0; i < n; i++) s = f(s, 1); return s }
        sum(add, 3e6)`,
        { backgroundThreads: 1 },
      );
      const script = '[sum(add, 3e6), sum(make(), 3e6), sum((a, b) => a + 2 * b, 3e6)]';
      assert.deepEqual(await create({ snapshot }).eval(script), [3e6, 3e6, 6e6]);
    });

    it('leaves a clone no garbage to collect, and runs no finalizer outside a call', () => {
      const source = create();
      source.evalSync(`var weak = new WeakRef({}), calls = 0;
        var registry = new FinalizationRegistry(() => calls++); registry.register(weak.deref())`);
      assert.equal(source.evalSync('typeof weak.deref()'), 'object');
      const clone = create({ snapshot: source.snapshot(), globals: { a: 1 } });
      assert.deepEqual(clone.evalSync('[weak.deref(), calls]'), [undefined, 0]);
      assert.equal(clone.evalSync('calls'), 1);
    });

    it('refuses a snapshot that has been disposed, and anything else', async () => {
      const snapshot = snapshotOf('var n = 1');
      const clone = create({ snapshot });
      assert.deepEqual([snapshot instanceof Snapshot, snapshot.disposed], [true, false]);
      for (const forged of [{}, Object.create(snapshot), structuredClone(snapshot), 'a', clone]) {
        assert.throws(
          () => new Tenant({ snapshot: forged }),
          /^TypeError: snapshot must be a Snap/,
        );
      }
      assert.throws(() => new Snapshot(), TypeError);
      snapshot[Symbol.dispose]();
      snapshot.dispose();
      assert.equal(snapshot.disposed, true);
      assertFails(() => create({ snapshot }), DISPOSED, { message: /snapshot has been disposed/ });
      await sleep(1);
      assert.equal(await clone.eval('n'), 1);
    });

    it('lets its tenant be collected, and is freed when it is forgotten', () => {
      const script = `
        const { CodeCache, Tenant } = require('./dist');
        const fs = require('node:fs');
        const descriptors = () => fs.readdirSync('/proc/self/fd').length;
        const collectUntil = async (holds) => {
          while (!holds()) await new Promise((resolve) => setTimeout(resolve, 10)).then(gc);
        };
        const one = () => 1;
        function save() {
          const tenant = new Tenant({ isolation: 'spaces', globals: { one }, console: false });
          tenant.evalSync('console.log(one())');
          return tenant.snapshot();
        }
        (async () => {
          new Tenant({ isolation: 'spaces' }).dispose();
          const { spacesOf } = await import('./node-addon/test/proc.mjs');
          const kept = Array.from({ length: 20 }, save);
          await collectUntil(() => spacesOf().spaces.length < 10);
          console.log(new Tenant({ snapshot: kept[0] }).evalSync('one()'));
          const held = descriptors();
          kept.length = 0;
          await collectUntil(() => descriptors() <= held - 20);
        })();`;
      const { stdout, stderr, status } = runNode(['--expose-gc', '-e', script], { cwd: ROOT });
      assert.deepEqual([stdout, stderr, status], ['1\n', '', 0]);
    });
  },
  ['spaces'],
);
