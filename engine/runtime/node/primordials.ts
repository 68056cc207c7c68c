// `primordials`, through which Node's lib/ uses the built-ins as they were before any script ran.
// Each is found by its name when it is first asked for: `ArrayPrototypePush`, `SafeMap`.
import type { Class, Method } from './lib';

/* eslint-disable @typescript-eslint/unbound-method -- each is bound to its receiver */

const { apply, bind, call } = Function.prototype;
const snapshots = engine.snapshots();

const bound = (method: unknown, ...args: unknown[]): unknown => Reflect.apply(bind, method, args);
const uncurryThis = (method: unknown): unknown => bound(call, method);

/** Unlike a plain read in a sealed part, this gives V8's own method and not a slower, safe one. */
function original(object: object, key: PropertyKey): PropertyDescriptor | undefined {
  const property = Object.getOwnPropertyDescriptor(object, key);
  return property && Object.setPrototypeOf(property, null);
}

const ITERATORS: Record<string, (() => unknown) | undefined> = {
  TypedArray: () => Object.getPrototypeOf(Uint8Array),
  ArrayIterator: () => ({ prototype: Object.getPrototypeOf([].values()) as unknown }),
  StringIterator: () => ({ prototype: Object.getPrototypeOf(''[Symbol.iterator]()) as unknown }),
};

const NAME =
  /^(Array(?:Buffer|Iterator)?|Big(?:Ui|I)nt(?:64Array)?|Boolean|DataView|Date|[A-Z][a-z]+Error|Error|Function|JSON|Map|Math|Number|Object|Promise|Reflect|RegExp|Set|String(?:Iterator)?|Symbol|TypedArray|Uint8Array|Weak(?:Map|Ref|Set))(Prototype)?(.*)/;

/** The property that `Push`, `MAX_VALUE` or `SymbolIterator` stands for. */
function propertyOf(holder: object, name: string): PropertyDescriptor | undefined {
  const lower = (word: string): string => word.slice(0, 1).toLowerCase() + word.slice(1);
  const symbol: unknown = name.startsWith('Symbol') && Reflect.get(Symbol, lower(name.slice(6)));
  if (typeof symbol === 'symbol') return original(holder, symbol);
  return original(holder, lower(name)) ?? original(holder, name);
}

function member(owner: string, isMethod: boolean, name: string): unknown {
  const type = (ITERATORS[owner]?.() ?? engine.global(owner)) as Class;
  const holder = isMethod ? type.prototype : type;
  if (name === '') return holder;
  const value: unknown = propertyOf(holder, name)?.value;
  if (typeof value === 'function' && isMethod) return uncurryThis(value);
  if (value !== undefined) return owner === 'Promise' ? bound(value, holder) : value;
  if (name.startsWith('Get')) return uncurryThis(propertyOf(holder, name.slice(3))?.get);
  if (!name.endsWith('Apply')) return undefined;
  const method: unknown = propertyOf(holder, name.slice(0, -5))?.value;
  return isMethod ? bound(apply, method) : bound(apply, method, holder);
}

/** A subclass that has its own copies of the original methods. */
function safeVersionOf(Base: Class): unknown {
  const Safe = class extends Base {
    // eslint-disable-next-line @typescript-eslint/no-useless-constructor -- the default one iterates
    constructor(argument: unknown) {
      super(argument);
    }
  };
  const keys = snapshots.get(Base.prototype)?.[2] ?? Reflect.ownKeys(Base.prototype);
  for (const key of keys) {
    const property = original(Base.prototype, key);
    if (property && key !== 'constructor') Object.defineProperty(Safe.prototype, key, property);
  }
  return Safe;
}

/** Sealed code iterates, and waits for promises, with the original methods. */
const HELPERS: Record<string, unknown> = {
  __proto__: null,
  uncurryThis,
  IteratorPrototype: Iterator.prototype,
  SafeStringPrototypeSearch: (text: string, pattern: RegExp) => text.search(pattern),
  SafeArrayIterator: function (items: Iterable<unknown>) {
    const iterator = items[Symbol.iterator]();
    const safe = { __proto__: null, next: () => iterator.next(), [Symbol.iterator]: () => safe };
    return safe;
  },
  SafePromiseAll: (items: unknown[], map?: Method) => Promise.all(map ? items.map(map) : items),
  SafePromisePrototypeFinally: (promise: Promise<unknown>, after: () => void) =>
    promise.finally(after),
};
HELPERS.SafeStringIterator = HELPERS.SafeArrayIterator;

function find(name: string): unknown {
  if (name.startsWith('Safe')) return safeVersionOf(engine.global(name.slice(4)) as Class);
  const match = NAME.exec(name);
  const value = match ? member(match[1] ?? '', !!match[2], match[3] ?? '') : engine.global(name);
  if (value === undefined) throw new TypeError(`There is no primordial ${name}`);
  return value;
}

export const primordials = new Proxy(HELPERS, {
  __proto__: null,
  get: (known, name: string) => (known[name] ??= find(name)),
} as ProxyHandler<typeof HELPERS>);
