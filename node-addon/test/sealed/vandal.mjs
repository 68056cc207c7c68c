/**
 * Runs in a tenant, before anything else. It returns the means to replace the tenant's built-ins.
 *
 * A *tripwire* is a getter and a setter in place of a property. For the test's own scripts it acts
 * as the property did, so that they can be ordinary JavaScript. Any other use is recorded, and throws.
 * This function itself uses only what it has saved. `language` names the language's own globals.
 */
export function vandal(language) {
  'use strict';
  const { Error, Reflect, Symbol, String, Object, Map, Set } = globalThis;
  const { apply, defineProperty, deleteProperty, getOwnPropertyDescriptor, getPrototypeOf } =
    Reflect;
  const { get, ownKeys, setPrototypeOf } = Reflect;
  const { slice } = String.prototype;
  const global = globalThis;
  delete global.engine;
  const bare = (object) => (setPrototypeOf(object, null), object);
  let trips = '';
  let probing = false;

  /** Whether the nearest frame below the tripwire is the test's. Every frame is checked for leaks. */
  function calledByTest(what) {
    probing = true;
    const sites = new Error().stack;
    probing = false;
    let caller;
    for (let i = 0; i < sites.length; i++) {
      const file = sites[i].getFileName() ?? 'vandal.js';
      const runtime = apply(slice, file, [0, 6]) === 'donky:';
      if (runtime && (sites[i].getFunction() || sites[i].getThis())) trips += `${file} is sloppy\n`;
      if (apply(slice, file, [-9]) !== 'vandal.js' && !sites[i].isAsync())
        caller ??= runtime ? sites[i].toString() : '';
    }
    if (caller !== '') trips += `${what}, by ${caller ?? 'the engine'}\n`;
    return caller === '';
  }
  Error.stackTraceLimit = 20;
  Error.prepareStackTrace = (_, sites) => (probing ? sites : 'a stack');

  function tripwire(holder, key, what) {
    const old = bare(getOwnPropertyDescriptor(holder, key) ?? {});
    const check = () => {
      if (!probing && !calledByTest(what)) throw new Error(`The runtime used ${what}`);
    };
    const accessors = {
      get() {
        check();
        if (old.get) return apply(old.get, this, []);
        return 'value' in old ? old.value : get(getPrototypeOf(holder) ?? bare({}), key);
      },
      set(value) {
        check();
        if (old.set) return void apply(old.set, this, [value]);
        const flags = { writable: true, enumerable: true, configurable: true };
        defineProperty(this, key, bare({ value, ...flags }));
      },
      configurable: true,
    };
    defineProperty(holder, key, bare(accessors));
  }

  const generator = getPrototypeOf(function* () {});
  const HIDDEN = {
    __proto__: null,
    global,
    TypedArray: getPrototypeOf(Uint8Array),
    Generator: generator,
    ArrayIterator: getPrototypeOf([].values()),
    MapIterator: getPrototypeOf(new Map().keys()),
    SetIterator: getPrototypeOf(new Set().keys()),
    StringIterator: getPrototypeOf(''[Symbol.iterator]()),
  };
  const SYMBOLS = bare({});
  for (const name of ownKeys(Symbol)) SYMBOLS[`@${name}`] = Symbol[name];
  const ORIGINALS = bare({});
  for (const name of language) ORIGINALS[name] = global[name];

  function holderOf(name, onPrototype) {
    const base = HIDDEN[name] ?? (ORIGINALS[name] ??= global[name]);
    return onPrototype ? base.prototype : base;
  }

  return {
    trips: () => trips,

    /** Every property that can be replaced, as `[holder, onPrototype, key]`. It loads every part. */
    targets() {
      const holders = [...Object.keys(HIDDEN), ...Object.getOwnPropertyNames(global)];
      return holders.flatMap((name) =>
        [false, true].flatMap((onPrototype) => {
          const base = HIDDEN[name] ?? global[name];
          const holder = onPrototype ? base?.prototype : base;
          if (Object(holder) !== holder || name === 'globalThis') return [];
          return ownKeys(holder)
            .filter((key) => getOwnPropertyDescriptor(holder, key).configurable)
            .map((key) => (typeof key === 'string' ? key : `@${key.description.slice(7)}`))
            .filter((key) => name !== 'Error' || !/StackTrace|^stackTraceLimit$/.test(key))
            .map((key) => [name, onPrototype, key]);
        }),
      );
    },

    /** Makes arrays inherit from a proxy, which is a tripwire for every element that is added. */
    reparentArrays() {
      const set = (target, key, value, array) =>
        (probing || calledByTest("an array's setter")) &&
        apply(Reflect.set, null, [target, key, value, array]);
      setPrototypeOf(ORIGINALS.Array.prototype, new Proxy({}, bare({ set })));
    },

    /** `how` is 'tripwire', 'delete', or else a value that the property's function will return. */
    replace(targets, how) {
      const holders = bare([]);
      for (let i = 0; i < targets.length; i++) holders[i] = holderOf(targets[i][0], targets[i][1]);
      for (let i = 0; i < targets.length; i++) {
        const key = SYMBOLS[targets[i][2]] ?? targets[i][2];
        const what = `${targets[i][0]}${targets[i][1] ? '.prototype' : ''}.${targets[i][2]}`;
        if (how === 'tripwire') tripwire(holders[i], key, what);
        else if (how === 'delete') deleteProperty(holders[i], key);
        else defineProperty(holders[i], key, bare({ value: () => how, configurable: true }));
      }
    },
  };
}
