// Functions and objects that cross as handles.
import assert from 'node:assert/strict';
import { EventEmitter } from 'node:events';
import { it } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expose } from '../../dist/index.js';
import { assertSealed } from './sealed/support.mjs';
import { assertFails, assertRejects, deferred, onEachBackend, until } from './support.mjs';

const FUNCTIONS = { functions: true };
const refusal = (message) => ({ name: 'DataCloneError', message });

onEachBackend(({ create }) => {
  function plugin(emitter, options) {
    const globals = {
      on: (event, handler) => emitter.on(event, handler),
      off: (event, handler) => emitter.off(event, handler),
    };
    return create({ globals, ...options });
  }

  it('lets plug-ins share an emitter, and shows none the others', async () => {
    const emitter = Object.assign(new EventEmitter(), { secret: 1 }).on('save', () => {});
    const plugins = [plugin(emitter), plugin(emitter)];
    const source = `var seen = [], handler = function () { 'use strict'; seen.push([this, ...arguments]) };
      on('save', handler)`;
    assert.equal(plugins[0].evalSync(source), undefined);
    assert.equal(await plugins[1].eval(source), undefined);
    emitter.emit('save', 1, { a: 2 });
    assert.equal(await plugins[0].eval(`off('save', handler)`), undefined);
    assert.equal(emitter.listenerCount('save'), 2);
    emitter.emit('save', 2);
    assert.deepEqual(await plugins[0].eval('seen'), [[undefined, 1, { a: 2 }]]);
    assert.equal(await plugins[1].eval('seen.length'), 2);
  });

  it('returns nothing for any other place where the host has kept a callback', () => {
    const [set, map] = [new Set([() => {}]), new Map([['a', () => {}]])];
    const emitter = new EventEmitter().on('a', () => {});
    const globals = {
      add: (fn) => set.add(fn),
      put: (name, fn) => map.set(name, fn),
      clear: (event) => emitter.removeAllListeners(event),
      list: () => set,
    };
    const tenant = create({ globals });
    const results = tenant.evalSync(`[add(() => 1), put('b', () => 1), clear('b')]`);
    assert.deepEqual(results, [undefined, undefined, undefined]);
    assert.throws(() => tenant.evalSync('list()'), refusal(/expose\(\)/));
  });

  it('gives a failure to whoever handles it, and else to onUnhandledRejection', async () => {
    const heard = [];
    const tenant = create({
      onUnhandledRejection: (error) => heard.push(error.code ?? error.message),
    });
    const fail = tenant.evalSync('(text) => { throw new Error(text) }', FUNCTIONS);
    const spin = tenant.evalSync('() => { for (;;); }', FUNCTIONS);
    await assert.rejects(fail('awaited'), { message: 'awaited' });
    await fail('caught').catch(() => {});
    await Promise.allSettled([fail('settled')]);
    for (const result of ['new URL("a:b")', '() => {}', '({ then: 1, toJSON() {} })']) {
      const unwanted = tenant
        .evalSync(`() => ${result}`, FUNCTIONS)
        .with({ functions: result.includes('then') });
      unwanted();
      await assert.rejects(unwanted(), { name: 'DataCloneError' });
    }
    fail('ignored');
    fail('then').then(() => {});
    fail('finally').finally(() => {});
    await until(() => heard.length === 3);
    spin.with({ timeoutMs: 20 })();
    await until(() => heard.length === 4);
    const target = new EventTarget();
    target.addEventListener('a', fail);
    target.dispatchEvent(new Event('a'));
    await until(() => heard.length === 5);
    tenant.dispose();
    fail('late');
    fail('later');
    await until(() => heard.length === 6);
    await nextTurn();
    assert.deepEqual(heard.slice(0, 4), ['ignored', 'then', 'finally', 'ERR_DONKY_TIMEOUT']);
    assert.deepEqual(heard.slice(5), ['ERR_DONKY_DISPOSED']);
  });

  it('puts functions in a result only if the call asks', async () => {
    const tenant = create();
    const source = '({ list: [(a, b) => a + b], map: new Map([[1, async () => () => 7]]) })';
    await assert.rejects(tenant.eval(source), refusal(/functions: true.* result\.list\[0\]$/));
    const late = `new Promise((resolve) => setTimeout(resolve, 1, ${source}))`;
    for (const { list, map } of [
      tenant.evalSync(source, FUNCTIONS),
      await tenant.eval(late, FUNCTIONS),
    ]) {
      assert.deepEqual([await list[0](1, 2), list[0].sync(3, 4)], [3, 7]);
      assert.equal(await list[0].call({ secret: 1 }, 5, 6), 11);
      await assert.rejects(map.get(1)(), refusal(/functions: true/));
      assert.equal((await map.get(1).with(FUNCTIONS)()).sync(), 7);
    }
  });

  it('takes the options of a call', async () => {
    const tenant = create();
    const spin = tenant.evalSync('() => { for (;;); }', FUNCTIONS);
    assertFails(() => spin.with({ timeoutMs: 20 }).sync(), 'ERR_DONKY_TIMEOUT');
    await assertRejects(spin.with({ turnLimitMs: 20 })(), 'ERR_DONKY_TIMEOUT');
    await assert.rejects(spin.with({ signal: AbortSignal.timeout(20) })(), {
      name: 'TimeoutError',
    });
    assert.throws(() => spin.with({ timeout: 1 }), TypeError);
    assert.equal(tenant.stats().calls, 4);
  });

  it('can be called from a host function', async () => {
    const globals = {
      sort: (list, compare) => list.sort(compare.sync),
      map: (list, fn) => Promise.all(list.map((item) => fn(item))),
    };
    const tenant = create({ globals });
    assert.deepEqual(tenant.evalSync('sort([1, 3, 2], (a, b) => b - a)'), [3, 2, 1]);
    assert.deepEqual(await tenant.eval('map([1, 2], (n) => map([n], (m) => 2 * m))'), [[2], [4]]);
  });

  it('keeps the identity of a function, and gives the original back', async () => {
    const tenant = create({ globals: { echo: (value) => value } });
    const fn = tenant.evalSync(
      'var f = () => 1, same = (a, b = f) => a === b, id = (x) => x; f',
      FUNCTIONS,
    );
    assert.equal(await tenant.eval('f', FUNCTIONS), fn);
    assert.equal(tenant.evalSync('echo({ f }).f === f'), true);
    assert.equal(await tenant.call('same', [fn.with({ timeoutMs: 1 })]), true);
    for (const original of [() => 2, { secret: 1, method() {} }]) {
      assert.equal(tenant.callSync('same', [expose(original), expose(original)]), true);
      assert.equal((await tenant.call('id', [expose(original)])).unwrap(), original);
    }
    assert.equal(await (await tenant.call('id', [expose(() => 2)], FUNCTIONS))(), 2);
    const pending = [fn(), tenant.call('same', [fn])];
    fn.dispose();
    tenant.evalSync('for (let i = 0; i < 300; i++) void echo(() => {})');
    assert.deepEqual(await Promise.all(pending), [1, true]);
    assert.equal(fn.disposed, true);
    await assertRejects(fn(), 'ERR_DONKY_DISPOSED');
    assertFails(() => tenant.callSync('same', [fn]), 'ERR_DONKY_DISPOSED');
    assert.equal(tenant.evalSync('f', FUNCTIONS).sync(), 1);
  });

  it("gives one tenant another's function only through expose()", async () => {
    const [first, second] = [create(), create()];
    const double = first.evalSync('(n) => 2 * n', FUNCTIONS);
    second.evalSync('var use = (fn) => fn(4)');
    await assert.rejects(second.call('use', [double]), refusal(/Another tenant's.*expose\(\)/));
    await assert.rejects(second.call('use', [() => 1]), refusal(/expose\(\).*arguments\[0\]/));
    assert.equal(await second.call('use', [expose(double)]), 8);
  });

  it('puts no function where the host would call it by accident', async () => {
    const tenant = create({ globals: { take: (value) => void JSON.stringify(value) } });
    const keys = [
      'then',
      'toJSON',
      'toString',
      'valueOf',
      'inspect',
      'constructor',
      '__proto__',
      'handleEvent',
      'startsWith',
      'match',
      'every',
    ];
    const sources = [
      ...keys.flatMap((key) => [`{ ['${key}']: f }`, `{ 0: 0, ['${key}']: f }`]),
      '{ f, then: f }',
      'Object.assign([], { map: f })',
      'Object.assign([], { anything: f })',
    ];
    tenant.evalSync('var called = 0, f = () => called++');
    for (const source of sources) {
      await assert.rejects(tenant.eval(`[${source}]`, FUNCTIONS), refusal(/by accident/), source);
      assert.throws(() => tenant.evalSync(`take(${source})`), refusal(/by accident/), source);
    }
    const error = 'Object.assign(new Error(), { retry: f, code: 1 })';
    for (const result of tenant
      .evalSync(`[${error}, f, ${error}]`, FUNCTIONS)
      .filter((each) => each instanceof Error)) {
      assert.deepEqual({ ...result }, { code: 1 });
    }
    await assert.rejects(
      tenant.eval('throw { retry: f }', FUNCTIONS),
      refusal(/could not be cloned/),
    );
    await assert.rejects(tenant.eval('throw f', FUNCTIONS), refusal(/could not be cloned/));
    assert.deepEqual(tenant.evalSync('({ then: 1, toJSON: 2 })', FUNCTIONS), {
      then: 1,
      toJSON: 2,
    });
    assert.equal(tenant.evalSync('called'), 0);
  });

  class Base {
    inherited() {
      return 'inherited';
    }
    hidden() {}
  }
  class Query extends Base {
    password = 'hunter2';
    hidden = 1;
    #terms = [];
    arrow = () => this.#terms.length;
    get getter() {
      throw new Error('called');
    }
    where(term) {
      this.#terms.push(term);
      return this;
    }
    async wrapped() {
      return { self: this };
    }
    run() {
      return this.#terms;
    }
    then() {
      throw new Error('called');
    }
    toJSON() {
      return { ...this };
    }
  }

  it("exposes an object's methods and none of its fields", async () => {
    const source = `async (q) => [Object.keys(q).sort().join(), JSON.stringify(q), await q === q,
      q.where(1).where(2) === q, (await q.wrapped()).self === q, echo(q) === q, q.run(), q.arrow(), q.inherited()]`;
    const expected = [
      'arrow,inherited,run,where,wrapped',
      '{}',
      true,
      true,
      true,
      true,
      [1, 2],
      2,
      'inherited',
    ];
    const globals = {
      echo: (value) => [value],
      made: () => expose(new Query()),
      nested: { query: expose(new Query()) },
    };
    const tenant = create({ globals });
    tenant.define({ defined: expose(new Query()) });
    tenant.evalSync(`var use = ${source.replace('echo(q)', 'echo(q)[0]')}`);
    assert.deepEqual(await tenant.call('use', [expose(new Query())]), expected);
    for (const query of ['made()', 'nested.query', 'defined']) {
      assert.deepEqual(await tenant.eval(`use(${query})`), expected);
    }
    assert.throws(() => create({ globals: { query: new Query() } }), /expose\(\)/);
    assert.throws(() => expose(1), TypeError);
  });

  it('copies no exposed object that a script has had the host keep', () => {
    let kept;
    const globals = { set: (value) => void (kept = value), get: () => ({ kept }) };
    const [first, second] = [create({ globals }), create({ globals })];
    first.define({ db: expose({ password: 1 }) });
    assert.equal(first.evalSync('set(db); get().kept === db'), true);
    first.reset();
    for (const tenant of [first, second]) {
      assert.throws(() => tenant.evalSync('get()'), refusal(/expose\(\).* result\.kept$/));
    }
  });

  it('lets either side dispose of what is exposed', async () => {
    const tenant = create({ globals: { echo: (value) => value } });
    const exposed = expose({ get: () => 1 });
    tenant.define({ a: exposed, b: expose(() => 2) });
    assert.deepEqual(tenant.evalSync('[a.get(), b()]'), [1, 2]);
    exposed.dispose();
    for (const source of ['a.get()', 'echo(a)']) {
      assert.throws(() => tenant.evalSync(source), { code: 'ERR_DONKY_DISPOSED' });
    }
    assert.throws(() => tenant.evalSync('{ using c = b; } b()'), /disposed/);
    assertFails(() => tenant.define({ c: exposed }), 'ERR_DONKY_DISPOSED');
  });

  it('makes calls to an exposed function wait for room, as those to a global do', async () => {
    const gate = deferred();
    let begun = 0;
    const tenant = create({
      globals: {
        make: () => expose(async () => (begun++, gate.promise)),
        open: () => (gate.resolve(1), begun),
      },
    });
    const source = `const all = Array.from({ length: 6000 }, ((fn) => () => fn())(make()));
      for (let i = 0; i < 5000; i++) make();
      const begun = open();
      Promise.all(all).then(({ length }) => [begun, length])`;
    assert.deepEqual(await tenant.eval(source), [1024, 6000]);
  });

  it('never makes the call of an async generator wait for room', async () => {
    const gate = deferred();
    async function* numbers() {}
    const tenant = create({
      globals: { wait: () => gate.promise, numbers },
      onUnhandledRejection() {},
    });
    tenant.define({ exposed: expose({ numbers }) });
    const source =
      'for (let i = 0; i < 1100; i++) wait(); [typeof numbers().next, typeof exposed.numbers().next]';
    assert.deepEqual(await tenant.eval(source), ['function', 'function']);
    gate.resolve();
    await tenant.eval('wait()');
  });

  it('adds globals later, by the rules of the option', async () => {
    const tenant = create({ globals: { a: 1 } });
    const counter = {
      count: 0,
      add() {
        return ++this.count;
      },
    };
    tenant.define({ a: 2, counter, later: async (n) => n + 1 });
    assert.deepEqual(
      await tenant.eval('later(a).then((n) => [n, counter.add(), counter.count])'),
      [3, 1, 0],
    );
    tenant.evalSync('let taken = 1, later = 2');
    assert.throws(() => tenant.define({ taken: 2 }), /'taken': a let/);
    assert.throws(() => tenant.define({ NaN: 2 }), /read-only/);
    assert.throws(() => tenant.define({ db: new Query() }), /globals\.db is an instance of Query/);
    assert.throws(() => tenant.define({ s: new ReadableStream() }), { name: 'DataCloneError' });
    assert.throws(() => tenant.define(), TypeError);
    tenant.dispose();
    assertFails(() => tenant.define({}), 'ERR_DONKY_DISPOSED');
  });

  it('works whatever a script has done to the built-ins', async () => {
    const globals = {
      apply: (fn) => fn(20),
      object: () => expose({ twice: (n) => 2 * n }),
      async *numbers() {
        yield* [1, 2];
      },
      stream: () => ReadableStream.from([3]),
      async first(stream) {
        for await (const chunk of stream) return chunk;
      },
    };
    const use = `async () => {
      const iterator = numbers();
      const { value } = await iterator.next();
      const relayed = await first(iterator);
      await numbers().return();
      return \`\${await apply((n) => object().twice(n))} \${value} \${relayed} \${await first(stream())}\`;
    }`;
    assert.equal(await assertSealed(create, ['handles'], use, { globals }), '40 1 2 3');
  });
});
