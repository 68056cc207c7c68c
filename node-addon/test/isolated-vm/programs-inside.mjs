// Programs, as in programs.mjs, in which a guest holds isolates, contexts, scripts and modules.

/** Each step runs a function's text in the guest, with the library and `given` as its arguments. */
function stepsIn({ ivm, context }, given, mode, functions) {
  const result = { copy: true, promise: mode === 'evalClosure' };
  const args = [ivm, ...given];
  const list = args.map((_, i) => `$${i}`).join();
  return functions.map((fn) => () => context[mode](`return (${fn})(${list})`, args, { result }));
}

const inSync = (scene, given, ...functions) => stepsIn(scene, given, 'evalClosureSync', functions);
const inAsync = (scene, given, ...functions) => stepsIn(scene, given, 'evalClosure', functions);

const OWN = [
  (ivm, isolate, context) => [isolate instanceof ivm.Isolate, context instanceof ivm.Context],
  (ivm, isolate) => [isolate.isDisposed, typeof isolate.cpuTime, typeof isolate.wallTime],
  (ivm, isolate) => Object.keys(isolate.getHeapStatisticsSync()).sort(),
  (ivm, isolate, context) => isolate.compileScriptSync('6 * 7').runSync(context),
  (ivm, isolate, context) => context.global.deref() === globalThis,
  (ivm, isolate) => isolate.createContextSync().evalSync('[typeof ivm, 1]', { copy: true }),
  (ivm, isolate, context) => context.evalClosureSync('return $0 + $1()', [1, () => 2]),
  (ivm, isolate, context) => context.evalSync('1 + 1', { timeout: 60_000 }),
  (ivm, isolate, context) => context.evalSync('throw new RangeError("inner")'),
  (ivm, isolate) => isolate.compileScriptSync('1 +', { filename: 'bad.js' }),
  (ivm, isolate, context) => {
    const script = isolate.compileScriptSync('1');
    script.runSync(context, { release: true });
    return script.runSync(context);
  },
  (ivm, isolate) => {
    const fresh = isolate.createContextSync();
    fresh.release();
    return fresh.evalSync('1');
  },
  (ivm, isolate) => {
    const { cachedData } = isolate.compileScriptSync('2', { produceCachedData: true });
    return cachedData.copy() instanceof ArrayBuffer;
  },
  (ivm, isolate, context) => {
    const seen = [];
    const meta = (object) => seen.push((object.url = 'file:///a.js'));
    const first = isolate.compileModuleSync('export default import.meta.url + import.meta.url', {
      meta,
    });
    const second = isolate.compileModuleSync(
      'export { default as a } from "a"; export const b = import.meta.url',
    );
    second.instantiateSync(context, (name, by) => (seen.push(name, by === second), first));
    seen.push('linked');
    second.evaluateSync();
    return [seen, { ...second.namespace.deref() }, second.dependencySpecifiers instanceof Array];
  },
  (ivm, isolate, context) => {
    const meta = () => {
      throw new TypeError('no meta');
    };
    const module = isolate.compileModuleSync('import.meta', { meta });
    module.instantiateSync(context, () => {});
    module.evaluateSync();
  },
];

export const programs = {
  'its own handles, in a synchronous call': (scene) => [
    ...inSync(scene, [scene.isolate, scene.context], ...OWN, (ivm, isolate, context) => {
      try {
        return context.evalSync('for (;;);', { timeout: 20 });
      } catch (error) {
        return `caught ${error.message}`;
      }
    }),
    () => scene.isolate.compileModuleSync('', { meta: () => {} }),
  ],
  'its own handles, in an asynchronous call': (scene) =>
    inAsync(
      scene,
      [scene.isolate, scene.context],
      ...OWN,
      async (ivm, isolate) => (await isolate.compileScript('3')).run(await isolate.createContext()),
      (ivm, isolate, context) => context.eval('1') instanceof Promise,
      (ivm, isolate, context) => context.eval('for (;;);', { timeout: 20 }).catch(String),
      (ivm, isolate, context) => context.evalSync('for (;;);', { timeout: 20 }),
      async (ivm, isolate, context) => {
        const module = await isolate.compileModule('import a from "a"; export default a + 1');
        await module.instantiate(context, () => isolate.compileModule('export default 1'));
        await module.evaluate();
        return module.namespace.get('default');
      },
    ),
  "another isolate's handles": (scene) => {
    const other = new scene.ivm.Isolate();
    const given = [
      other,
      other.createContextSync(),
      other.compileScriptSync('globalThis.n = 5'),
      scene.context,
    ];
    return [
      ...inSync(
        scene,
        given,
        (ivm, isolate, context, script) => [script instanceof ivm.Script, script.runSync(context)],
        (ivm, isolate, context) => context.global.getSync('n'),
        (ivm, isolate, context) => context.global.deref(),
        (ivm, isolate, context, script, own) => script.runSync(own),
        (ivm, isolate) => isolate.compileModuleSync('', { meta: () => {} }),
        (ivm, isolate, context) => context.evalSync('for (;;);', { timeout: 20 }),
        (ivm, isolate, context) =>
          context.evalSync('new Uint8Array(8).subarray(2, 4)', { copy: true }).byteOffset,
        (ivm, isolate, context) => {
          // The resolver gives a new wrapper each time, and the modules import each other.
          const modules = { a: 'import "b"; export default 1', b: 'import "a"' };
          for (const name in modules)
            context.global.setSync(name, isolate.compileModuleSync(modules[name]));
          const root = context.global.getSync('a');
          root.instantiateSync(context, (name) => context.global.getSync(name));
          root.evaluateSync();
          return [
            root.namespace.getSync('default'),
            context.global.getSync('b').dependencySpecifiers,
          ];
        },
      ),
      ...inAsync(
        scene,
        given,
        (ivm, isolate, context, script) => script.run(context),
        async (ivm, isolate) => (await isolate.createContext()).eval('typeof n'),
        async (ivm, isolate) => (await isolate.getHeapStatistics()).used_heap_size > 0,
        (ivm, isolate, context) => context.eval('null.x').catch((e) => e instanceof TypeError),
        (ivm, isolate) => (isolate.dispose(), isolate.isDisposed),
        (ivm, isolate, context) => context.eval('1'),
        (ivm, isolate) => isolate.dispose(),
      ),
      () => other.isDisposed,
    ];
  },
  'handles that come back': ({ ivm, isolate, context }) => {
    const echo = context.evalSync('(value) => value', { reference: true });
    const back = (value) => echo.applySync(undefined, [value]);
    const make = (code) => context.evalClosureSync(code, [ivm, isolate]);
    return [
      () => back(isolate).createContextSync().evalSync('1'),
      () => back(context).evalSync('2'),
      () => back(isolate.compileScriptSync('3')).runSync(back(context)),
      () => back(isolate.compileModuleSync('import "x"')).dependencySpecifiers,
      () => back(ivm).Isolate === ivm.Isolate,
      () => back(ivm.lib).hrtime().length,
      () =>
        echo
          .applySync(undefined, [{ context }], {
            arguments: { copy: true },
            result: { copy: true },
          })
          .context.evalSync('4'),
      () => make('return $1.createContextSync()').evalSync('5'),
      () => make('return new $0.Isolate()').createContextSync().evalSync('6'),
      () => make('$1.dispose()'),
    ];
  },
  'isolates that a guest makes': (scene) => [
    ...inSync(
      scene,
      [],
      (ivm) => new ivm.Isolate({ memoryLimit: 8 }).createContextSync().evalSync('1 + 1'),
      (ivm) => new ivm.Isolate({ memoryLimit: 1 }),
      (ivm) => ivm.Isolate(),
      (ivm) => {
        const context = new ivm.Isolate().createContextSync();
        const code =
          'return new $0.Isolate().createContextSync().evalClosureSync("return $0()", [$1])';
        return context.evalClosureSync(code, [ivm, () => 'from the top']);
      },
      (ivm) => {
        const isolate = new ivm.Isolate({ memoryLimit: 8 });
        try {
          isolate.createContextSync().evalSync('for (const all = []; ; ) all.push([{}])');
        } catch (error) {
          return [error.message, isolate.isDisposed];
        }
      },
    ),
    ...inAsync(
      scene,
      [],
      async (ivm) => (await new ivm.Isolate().createContext()).eval('2 + 2'),
      async (ivm) => {
        const isolate = new ivm.Isolate();
        const spinning = (await isolate.createContext()).eval('for (;;);');
        isolate.dispose();
        return spinning.catch(({ message }) => /disposed/.test(message));
      },
      async (ivm) => {
        let heard;
        const reason = new Promise((resolve) => (heard = resolve));
        const isolate = new ivm.Isolate({ onUnhandledRejection: heard });
        await (await isolate.createContext()).eval('Promise.reject(new TypeError("lost")), 0');
        return String(await reason);
      },
      async (ivm) => {
        const isolate = new ivm.Isolate({ importModuleDynamically: () => module });
        const [context, module] = [
          await isolate.createContext(),
          await isolate.compileModule('export default 7'),
        ];
        await module.instantiate(context, () => {});
        await module.evaluate();
        return context.eval('import("m").then((m) => m.default)', { promise: true });
      },
    ),
  ],
  'one isolate asks another, or itself, for later results': (scene) =>
    inAsync(
      scene,
      [scene.context],
      async (ivm, own) => {
        const sizes = [];
        for (const context of [own, await new ivm.Isolate().createContext()]) {
          const options = { copy: true, timeout: 60_000 };
          sizes.push((await context.eval('new Uint8Array(5 << 20)', options)).length);
          const code = 'Promise.resolve([new ArrayBuffer(5 << 20)])';
          sizes.push((await context.eval(code, { ...options, promise: true }))[0].byteLength);
        }
        return sizes;
      },
      async (ivm) => {
        let heard;
        const isolate = new ivm.Isolate({ onUnhandledRejection: (reason) => heard(reason) });
        const [context, reasons] = [await isolate.createContext(), []];
        for (let i = 0; i < 3; i++) {
          const reason = new Promise((resolve) => (heard = resolve));
          await context.eval(`Promise.reject(${i}), 0`);
          reasons.push(await reason);
          await context.eval('0');
        }
        return reasons;
      },
      async (ivm) => {
        const script = await new ivm.Isolate().compileScript('1');
        return script.run(await new ivm.Isolate().createContext()).catch(({ message }) => message);
      },
    ),
  'what is frozen': (scene) => {
    const frozen = (ivm, isolate, context) =>
      [
        isolate,
        context,
        context.global,
        new ivm.ExternalCopy(1),
        new ivm.Callback(() => {}),
        isolate.compileScriptSync(''),
      ].map((each) => [Object.isFrozen(each), Object.isFrozen(Object.getPrototypeOf(each))]);
    const { ivm, isolate, context } = scene;
    return [
      () => frozen(ivm, isolate, context),
      ...inSync(scene, [isolate, context], frozen, (ivm) => Object.isFrozen(ivm)),
    ];
  },
};
