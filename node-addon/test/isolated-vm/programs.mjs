// Programs for isolated-vm's API. Each gets the library, an isolate and a context, and returns a
// list of steps. What each step gives or throws must be the same on isolated-vm and on our layer.

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const SAMPLES = `[undefined, null, true, -0, 1.5, 10n, 'text', Symbol('s'), {}, [1], () => 1,
  new Date(5), /a/g, new Map([[1, 2]]), new Uint8Array([1, 2]), Promise.resolve(1)]`;
const COUNT = 16;
const each = (step) => Array.from({ length: COUNT }, (_, i) => () => step(`(${SAMPLES})[${i}]`, i));
const hostSample = (i) => (0, eval)(SAMPLES)[i];
const SHOW = `(v) => Object.prototype.toString.call(v) + ' ' + typeof v`;

export const programs = {
  snapshots: ({ ivm }) => {
    const create = (...args) => ivm.Isolate.createSnapshot(...args);
    const snapshot = create(
      [
        { code: 'var list = [1]; const add = (n) => list.push(n)' },
        { code: 'add(2); function fail() { throw Error() }', filename: 'b.js', lineOffset: 4 },
      ],
      'add(3); var warm = true',
    );
    const isolate = new ivm.Isolate({ snapshot, memoryLimit: 32 });
    const [first, second] = [isolate.createContextSync(), isolate.createContextSync()];
    const listIn = (snapshot) =>
      new ivm.Isolate({ snapshot }).createContextSync().evalSync('String(globalThis.list)');
    return [
      () => snapshot,
      () => snapshot.copy() instanceof ArrayBuffer,
      () => first.evalSync('add(4), `${list} ${typeof warm}`'),
      () => second.evalSync('`${list} ${list instanceof Array}`'),
      () => isolate.createContext().then((third) => third.eval('add(5)')),
      () => first.global.getSync('list', { copy: true }),
      () => second.evalSync('try { fail() } catch ({ stack }) { /b.js:\\d+:\\d+/.exec(stack)[0] }'),
      () => listIn(snapshot),
      () => listIn(new ivm.ExternalCopy(snapshot.copy())),
      () => listIn(create([])),
      () => listIn(new ivm.ExternalCopy(1)),
      () => create([{}]),
      () => create([{ code: 'var a;\n  )', filename: 'bad.js' }]),
      () => create([{ code: 'throw new RangeError("early")' }]),
      () => create([{ code: '' }], ')'),
      () => snapshot.release(),
      () => isolate.createContextSync().evalSync('list.length'),
      () => isolate.dispose(),
    ];
  },
  'results with no option': ({ context }) => each((code) => context.evalSync(code)),
  'results as copies': ({ context }) => each((code) => context.evalSync(code, { copy: true })),
  'results as references': ({ context }) =>
    each((code) => context.evalSync(code, { reference: true })),
  'results as external copies': ({ context }) =>
    each((code) => context.evalSync(code, { externalCopy: true }).copy()),
  'results of closures': ({ context }) => each((code) => context.evalClosureSync(`return ${code}`)),
  'results of functions': ({ context }) =>
    each((code) => context.evalSync(`() => ${code}`, { reference: true }).applySync()),
  properties: ({ context }) =>
    each((code) => context.evalSync(`({ a: ${code} })`, { reference: true }).getSync('a')),
  'arguments with no option': ({ context }) =>
    each((_, i) => context.evalClosureSync(`return (${SHOW})($0)`, [hostSample(i)])),
  'arguments as copies': ({ context }) =>
    each((_, i) =>
      context.evalClosureSync(`return (${SHOW})($0)`, [hostSample(i)], {
        arguments: { copy: true },
      }),
    ),
  'arguments as references': ({ context }) =>
    each((_, i) =>
      context.evalClosureSync('return $0.typeof', [hostSample(i)], {
        arguments: { reference: true },
      }),
    ),
  "a callback's arguments": ({ context }) =>
    each((code) => {
      let seen;
      context.evalClosureSync(`$0(${code})`, [(value) => void (seen = value)]);
      return seen;
    }),
  "a callback's results": ({ context }) =>
    each((_, i) => context.evalClosureSync(`return (${SHOW})($0())`, [() => hostSample(i)])),
  'what a script throws': ({ context }) => [
    ...each((code) => context.evalSync(`throw ${code}`)),
    () => context.evalSync('throw { message: "m", stack: "s" }'),
    () => context.evalSync('class Own extends Error { name = "Own" }; throw new Own("m")'),
    () => context.evalSync('throw new RangeError("r")'),
    () => context.evalSync('[new TypeError("t")]', { copy: true }),
    () => context.evalSync('(function f() { f() })()'),
    () => context.evalSync('missing'),
    () => context.evalSync('1 +'),
    () => context.evalSync('\n  ?', { filename: 'a.js', lineOffset: 10, columnOffset: 5 }),
    () => context.evalSync('new Error().stack.split("\\n")[1]'),
    () =>
      context.evalSync('new Error().stack.split("\\n")[1]', { filename: 'a.js', lineOffset: 3 }),
  ],
  'what a callback throws': ({ context }) =>
    each((_, i) =>
      context.evalClosureSync(
        'try { $0() } catch (e) { return [e instanceof Error, e?.name, e?.message ?? e].join() }',
        [
          () => {
            throw hostSample(i);
          },
        ],
      ),
    ),

  contexts: ({ ivm, isolate, context }) => {
    const other = isolate.createContextSync();
    return [
      () => context.evalSync('var a = 1; let b = 2; a + b'),
      () => other.evalSync('typeof a + typeof b'),
      () => context.evalSync('[typeof setTimeout, typeof URL, typeof console.log].join()'),
      () => context.global.setSync('global', context.global.derefInto()),
      () => context.evalSync('global === globalThis'),
      () => other.global.setSync('list', context.evalSync('[1]', { reference: true }).derefInto()),
      () => other.evalSync('list[0] + " " + (list instanceof Array)'),
      () => context.global === context.global,
      () => [context instanceof ivm.Context, context.global instanceof ivm.Reference],
      () => context.evalClosureSync('return [this === globalThis, arguments.length].join()', [1]),
      () => context.evalSync('Promise.resolve().then(() => (a = 5)); a'),
      () => context.evalSync('a'),
      () => context.evalSync('\ufeff1\r\n+2'),
      () => context.evalSync('#!/bin/sh\n4'),
      () => other.release(),
      () => other.evalSync('1'),
    ];
  },

  scripts: ({ ivm, isolate, context }) => {
    const script = isolate.compileScriptSync('globalThis.n = (globalThis.n ?? 0) + 1');
    const source = 'function f() { return 7 } f()';
    let made;
    return [
      () => [script.runSync(context), script.runSync(context)],
      () => script.run(isolate.createContextSync()),
      () => script.runIgnored(context),
      () => script.run(context, { release: true }),
      () => script.runSync(context),
      () => isolate.compileScript('}'),
      () => isolate.compileScriptSync('1').runSync(new ivm.Isolate().createContextSync()),
      () => Object.keys((made = isolate.compileScriptSync(source, { produceCachedData: true }))),
      () => made.cachedData.copy() instanceof ArrayBuffer,
      () => {
        const fresh = new ivm.Isolate();
        const again = fresh.compileScriptSync(source, { cachedData: made.cachedData });
        return [{ ...again }, again.runSync(fresh.createContextSync())];
      },
      () => {
        const cachedData = new ivm.ExternalCopy(new ArrayBuffer(100));
        const again = isolate.compileScriptSync('2', { cachedData, produceCachedData: true });
        return [again.cachedDataRejected, again.cachedData, again.runSync(context)];
      },
    ];
  },

  references: ({ ivm, context }) => {
    const make = (code) => context.evalSync(code, { reference: true });
    const object = make(
      'o = { a: 1, deep: { b: 2 }, get g() { return 3 }, f() { return this.a } }',
    );
    return [
      () => [object.getSync('a'), object.getSync('none'), object.getSync('toString')],
      () => object.getSync('deep', { copy: true }),
      () => object.getSync('g'),
      () => object.getSync('g', { accessors: true }),
      () => make('new Proxy({ a: 1 }, {})').getSync('a'),
      () => make('new Proxy({ a: 1 }, {})').getSync('a', { accessors: true }),
      () => make('Object.create({ a: 1 })').getSync('a'),
      () => make('[4, 5]').getSync(1),
      () => make('1').getSync('a'),
      () => object.getSync({}),
      () => object.setSync('a', 6),
      () => object.setSync('a', {}),
      () => object.set('c', { d: [1] }, { copy: true }),
      () => object.setIgnored('e', 1),
      () => object.deleteIgnored('deep'),
      () => object.delete('g'),
      () => context.evalSync('JSON.stringify(o)'),
      () => make('Object.freeze({ a: 1 })').setSync('a', 2),
      () => make('({ set a(v) { globalThis.was = v } })').setSync('a', 2),
      () => context.evalSync('typeof was'),
      () => object.getSync('f', { reference: true }).applySync(object.derefInto()),
      () => object.getSync('f', { reference: true }).apply({ a: 1 }, []),
      () => make('(...all) => all').apply(null, [1, 'b'], { result: { copy: true } }),
      () => object.applySync(),
      () => object.copySync(),
      () => make('({ a: [1] })').copy(),
      () => object.deref(),
      () => make('() => 1').applySyncPromise(),
      () => context.global.setSync('p', object.derefInto({ release: true })),
      () => context.evalSync('p === o'),
      () => object.typeof,
      () => object.getSync('a'),
      () => {
        const value = { a: 1, inner: {} };
        const own = new ivm.Reference(value);
        own.setSync('b', 2);
        return [own.deref() === value, own.copySync(), own.getSync('inner'), own.typeof];
      },
      () => new ivm.Reference(Object.create({ a: 1 }), { unsafeInherit: true }).getSync('a'),
      () => {
        const once = context.global.derefInto();
        context.global.setSync('x', once);
        context.global.setSync('y', once);
      },
    ];
  },

  'references in the guest': ({ ivm, context }) => {
    const data = { a: 1, deep: { b: [2] }, add: (x, y) => x + y };
    const run = (code) =>
      context.evalClosure(
        code,
        [
          new ivm.Reference(data),
          new ivm.Reference(data.add),
          new ivm.Reference(async (x) => (await sleep(5), x)),
          new ivm.Reference((value) => value),
        ],
        { result: { promise: true, copy: true } },
      );
    return [
      () => run('return [$0.typeof, $1.typeof, $0.getSync("a"), $0.getSync("deep").typeof]'),
      () => run('return $0.getSync("deep").copySync()'),
      () => run('return [$0.getSync("constructor"), $0.getSync("__proto__")]'),
      () => run('return [$1.getSync("constructor"), $1.getSync("call"), $1.getSync("length")]'),
      () => run('return $0.getSync("add")(1, 2)'),
      () => run('return $0.get("deep", { copy: true })'),
      () => run('$0.setSync("z", { y: 1 }, { copy: true }); $0.deleteSync("a")'),
      () => [data.z, 'a' in data],
      () => run('$0.setSync("__proto__", { polluted: 1 }, { copy: true })'),
      () => [data.polluted, {}.polluted],
      () => run('return $0.deref()'),
      () => run('return $0.copySync()'),
      () => run('return $1.applySync(undefined, [1, 2])'),
      () => run('return $1.apply(undefined, ["a", "b"])'),
      () => run('return $1.applyIgnored(undefined, [1, 2])'),
      () => run('return $1.applySync(undefined, [{}, 2])'),
      () => run('return $2.apply(undefined, [4], { result: { promise: true } })'),
      () => run('return $2.applySync(undefined, [4]).typeof'),
      () => run('return $2.applySyncPromise(undefined, [4]) + 1'),
      () =>
        run(`return $3.applySync(undefined, [{ a: [1] }],
          { arguments: { copy: true }, result: { copy: true } })`),
      () =>
        run(`const mine = {};
          return $3.applySync(undefined, [mine], { arguments: { reference: true } }).deref() === mine`),
      () => run('return $3.applySync(undefined, [() => 8])()'),
      () => run('$0.release(); return $0.getSync("deep")'),
      () => run('return $0').then((back) => back.deref() === data),
      () => run('return $0.derefInto()').then((back) => back === data),
    ];
  },

  callbacks: ({ ivm, context }) => {
    const seen = [];
    const run = (code, fn, options) =>
      context.evalClosure(code, [new ivm.Callback(fn, options)], {
        result: { promise: true, copy: true },
      });
    const fail = () => {
      throw new TypeError('no');
    };
    return [
      () => run('return $0({ a: 1 }, [2])', (x, y) => ({ x, y })),
      () => run('return [$0() instanceof Promise, typeof $0]', () => 1, { async: true }),
      () => run('return $0(2)', (x) => [x], { async: true }),
      () => run('return $0().catch((e) => e.message)', fail, { async: true }),
      () => run('return $0(2)', async (x) => x, { async: true }),
      () => run('return $0(3)', (x) => seen.push(x), { ignored: true }),
      () => run('return $0()', fail, { ignored: true }),
      () => sleep(50).then(() => seen),
      () =>
        run('return [$0.name, $0.length]', function named(a, b) {
          return a + b;
        }),
      () => run('return $0.constructor("return typeof process")()', () => 1),
      () => run('return $0().f(1)', () => ({ f: new ivm.Callback((x) => x + 1) })),
      () => run('return $0().typeof', () => new ivm.Reference({})),
      () => run('return $0()', () => new ivm.ExternalCopy({ a: 1 }).copyInto()),
      () => new ivm.Callback(1),
      () => new ivm.Callback(fail, { async: true, sync: true }),
      () => context.evalSync('(x) => ({ x })')([1]),
    ];
  },

  'calls nest in both directions': ({ context }) => {
    const down = (n) => (n === 0 ? 0 : 1 + context.evalClosureSync('return up($0)', [n - 1]));
    context.global.setSync('up', down);
    context.global.setSync('spin', () => context.evalSync('for (;;);', { timeout: 20 }));
    return [
      () => down(20),
      () => context.evalSync('try { spin() } catch (error) { error.message }'),
      () => context.evalSync('1'),
    ];
  },

  promises: ({ ivm, context }) => [
    () => context.eval('Promise.resolve(1)', { promise: true }),
    () => context.eval('2', { promise: true }),
    () => context.evalSync('3', { promise: true }) instanceof Promise,
    () => context.evalSync('(async () => ({ a: await 1 }))()', { promise: true, copy: true }),
    () => context.eval('Promise.resolve({})', { promise: true }),
    () => context.eval('Promise.resolve({})', { promise: true, reference: true }),
    () => context.eval('Promise.reject(new TypeError("no"))', { promise: true }),
    () => {
      const later = context.evalSync('new Promise((r) => (globalThis.r = r))', { promise: true });
      return sleep(30).then(() => (context.evalSync('r(4)'), later));
    },
    () =>
      context.evalClosure('return $0.then((x) => x + 1)', [sleep(5).then(() => 1)], {
        arguments: { promise: true },
        result: { promise: true },
      }),
    () =>
      context.evalClosure(
        'return $0.apply(undefined, [], { result: { promise: true } })',
        [new ivm.Reference(() => sleep(150).then(() => 'after the timeout'))],
        { timeout: 100, result: { promise: true } },
      ),
    () => context.eval('Promise.reject(new Error("stray")); 1'),
    () => context.evalSync('Promise.reject(new Error("stray")); 1'),
    () => context.evalSync('1', { copy: true, reference: true }),
    () => {
      const order = [1, 2, 3].map((n) => context.eval(`(globalThis.order ??= []).push(${n})`));
      return Promise.all(order);
    },
    async () => {
      const heard = [];
      const isolate = new ivm.Isolate({ onUnhandledRejection: (error) => heard.push(error) });
      const result = await isolate.createContextSync().eval('Promise.reject(new Error("x")); 1');
      await sleep(50);
      return [result, heard];
    },
  ],

  'external copies': ({ ivm, context }) => {
    const value = { a: [1] };
    const copy = new ivm.ExternalCopy(value);
    value.a.push(2);
    return [
      () => [copy.copy(), copy.copy() === copy.copy()],
      () => context.evalClosureSync('return $0.a instanceof Array', [copy.copyInto()]),
      () => context.evalClosureSync('return $0.copy().a.length', [copy]),
      () => context.evalClosureSync('return $0.copyInto()', [copy]),
      () => context.evalClosureSync('return $0', [copy]).copy(),
      () => copy.copy({ release: true }),
      () => copy.copy(),
      () => new ivm.ExternalCopy(() => 1),
      () => new ivm.ExternalCopy({ f() {} }),
      () => {
        const nested = { log: new ivm.Callback((x) => x * 2), ref: new ivm.Reference({ a: 1 }) };
        context.global.setSync('api', nested, { copy: true });
        return context.evalSync('api.log(api.ref.getSync("a"))');
      },
      () => {
        const buffer = new ArrayBuffer(8);
        const moved = new ivm.ExternalCopy(buffer, { transferOut: true });
        return [buffer.byteLength, moved.copy({ transferIn: true }).byteLength];
      },
      () => {
        const buffer = new ArrayBuffer(8);
        const moved = new ivm.ExternalCopy({ buffer }, { transferList: [buffer] });
        return [buffer.byteLength, moved.copy().buffer.byteLength];
      },
      () => typeof ivm.ExternalCopy.totalExternalSize,
    ];
  },

  'the library in the guest': ({ ivm, context }) => {
    context.global.setSync('ivm', ivm);
    return [
      () => context.evalSync('new ivm.Reference({ a: 1 })').getSync('a'),
      () => context.evalSync('new ivm.ExternalCopy({ a: 1 }).copyInto()'),
      () => context.evalSync('new ivm.ExternalCopy([1])').copy(),
      () => context.evalSync('new ivm.Callback((x) => x + 1)')(1),
      () => context.evalSync('new ivm.Callback((x) => x + 1, { async: true })')(1),
      () => context.evalSync('new ivm.Reference(() => 1).applySync()'),
    ];
  },

  modules: ({ isolate, context }) => {
    const compile = (code, options) => isolate.compileModuleSync(code, options);
    const library = compile('export let n = 1; export const bump = () => ++n;');
    const main = compile('import { bump } from "lib"; import "lib"; export default bump();');
    const ready = (code) => {
      const module = compile(code);
      module.instantiateSync(context, () => library);
      return module;
    };
    return [
      () => main.dependencySpecifiers,
      () => main.namespace,
      () => main.evaluateSync(),
      () => main.instantiateSync(context, () => 1),
      async () => {
        const asked = [];
        await main.instantiate(context, async (specifier, referrer) => {
          asked.push([specifier, referrer === main]);
          return library;
        });
        return asked;
      },
      () => main.evaluate(),
      () => main.evaluateSync(),
      () => main.namespace.getSync('default'),
      () => ready('import { absent } from "lib"'),
      () => ready('throw new TypeError("no")').evaluate(),
      () => ready('for (;;);').evaluateSync({ timeout: 20 }),
      () => ready('await 1; globalThis.awaited = 1').evaluate({ promise: true }),
      () => ready('await 1; throw new Error("late")').evaluate({ promise: true }),
      () => compile('export {', { filename: 'm.js' }),
      () => {
        const a = compile('import { b } from "b"; export const a = () => b');
        const b = compile(
          'import { a } from "a"; export const b = 2; globalThis.cycle = () => a()',
        );
        a.instantiateSync(context, (specifier) => ({ a, b })[specifier]);
        a.evaluateSync();
        return context.evalSync('cycle()');
      },
      () => {
        const elsewhere = isolate.createContextSync();
        elsewhere.global.setSync('secret', 5);
        const api = compile('export const read = () => secret');
        api.instantiateSync(elsewhere, () => {});
        api.evaluateSync();
        const user = compile('import { read } from "api"; export default read() + typeof secret');
        user.instantiateSync(context, () => api);
        user.evaluateSync();
        return user.namespace.getSync('default');
      },
      () => context.eval('import("x")', { promise: true }),
      () => (main.release(), main.evaluateSync()),
    ];
  },

  'import()': ({ ivm }) => {
    const asked = [];
    const isolate = new ivm.Isolate({
      importModuleDynamically(specifier, referrer) {
        asked.push([specifier, referrer]);
        if (specifier === 'bad') throw new TypeError('refused');
        return isolate.compileModule('export default 6').then(async (module) => {
          await module.instantiate(context, () => {});
          await module.evaluate();
          return module;
        });
      },
    });
    const context = isolate.createContextSync();
    return [
      () => context.eval('import("m").then((m) => m.default)', { promise: true, filename: 'a.js' }),
      () => context.eval('import("bad")', { promise: true }),
      () => asked,
    ];
  },

  limits: ({ ivm, isolate, context }) => {
    const small = new ivm.Isolate({ memoryLimit: 16 });
    const cramped = small.createContextSync();
    const reference = context.evalSync('({})', { reference: true });
    return [
      () => context.evalSync('for (;;);', { timeout: 20 }),
      () => context.eval('for (;;);', { timeout: 20 }),
      () => context.eval('Promise.resolve().then(() => { for (;;); })', { timeout: 20 }),
      () => context.eval('1 + 1', { timeout: 0 }),
      () => context.evalSync('1', { timeout: 'soon' }),
      () => [typeof isolate.cpuTime, isolate.cpuTime > 1_000_000n, isolate.wallTime > 30_000_000n],
      () => Object.keys(isolate.getHeapStatisticsSync()).sort(),
      async () => (await isolate.getHeapStatistics()).used_heap_size > 100_000,
      () => cramped.evalSync('for (const all = []; ; ) all.push(new Array(1e5).fill(1.5))'),
      () => small.isDisposed,
      () => cramped.evalSync('1'),
      () => new ivm.Isolate({ memoryLimit: 1 }),
      () => {
        const endless = context.eval('for (;;);');
        return sleep(50).then(() => (isolate.dispose(), endless));
      },
      () => isolate.isDisposed,
      () => context.evalSync('1'),
      () => context.eval('1'),
      () => context.evalIgnored('1'),
      () => reference.getSync('a'),
      () => reference.release(),
      () => isolate.createContextSync(),
      () => isolate.getHeapStatisticsSync(),
      () => isolate.cpuTime,
      () => isolate.dispose(),
      () => {
        const doomed = new ivm.Isolate();
        return doomed
          .createContextSync()
          .evalClosureSync('$0(); return 1', [() => doomed.dispose()]);
      },
      () => {
        const doomed = new ivm.Isolate();
        const never = doomed
          .createContextSync()
          .evalSync('new Promise(() => {})', { promise: true });
        doomed.dispose();
        return never;
      },
    ];
  },
};
