// `primordials`, through which Node's lib/ uses the built-ins as they were before any script ran.
// Each is found by its name when it is first asked for: `ArrayPrototypePush`, `SafeMap`.
import type { Class, Method } from './lib';

/* eslint-disable @typescript-eslint/unbound-method -- each is bound to its receiver */

const { apply, bind, call } = Function.prototype;

const bound = (method: unknown, ...args: unknown[]): unknown => Reflect.apply(bind, method, args);
const uncurryThis = (method: unknown): unknown => bound(call, method);

/** These run some hundreds of times before the first Buffer, so they are bound once. */
const indexOf = uncurryThis(Array.prototype.indexOf) as (list: unknown[], item: unknown) => number;
const slice = uncurryThis(String.prototype.slice) as (text: string, ...range: number[]) => string;
const toLowerCase = uncurryThis(String.prototype.toLowerCase) as (text: string) => string;
const exec = uncurryThis(RegExp.prototype.exec) as (
  pattern: RegExp,
  text: string,
) => string[] | null;
const snapshotOf = bound(Map.prototype.get, engine.snapshots()) as (
  of: object,
) => Snapshot | undefined;

/**
 * A property's value or getter. Unlike a plain read in a sealed part, this gives V8's own method and
 * not a slower, safe one.
 */
function original(object: object, key: PropertyKey): unknown {
  const snapshot = snapshotOf(object);
  const index = snapshot ? indexOf(snapshot[2], key) : -1;
  if (!snapshot || index < 0) return undefined;
  return snapshot[3][index] ?? snapshot[4][index]?.get ?? snapshot[4][index]?.value;
}

const NAME =
  /^(Array(?:Buffer)?|Big(?:Ui|I)nt(?:64Array)?|Boolean|DataView|Date|[A-Z][a-z]+Error|Error|Function|JSON|Map|Math|Number|Object|Promise|Reflect|RegExp|Set|String|Symbol|TypedArray|Uint8Array|Weak(?:Map|Ref|Set))(Prototype)?(.*)/;

const lower = (word: string): string => toLowerCase(slice(word, 0, 1)) + slice(word, 1);

/** What `Push`, `MAX_VALUE` or `SymbolIterator` stands for. */
function propertyOf(holder: object, name: string): unknown {
  return (
    original(holder, lower(name)) ??
    original(holder, name) ??
    original(holder, original(Symbol, lower(slice(name, 'Symbol'.length))) as symbol)
  );
}

function member(owner: string, isMethod: boolean, name: string): unknown {
  // Only TypedArray is not a global.
  const type = (engine.global(owner) ?? Object.getPrototypeOf(Uint8Array)) as Class;
  const holder = isMethod ? type.prototype : type;
  if (name === '') return holder;
  const value = propertyOf(holder, name);
  if (typeof value === 'function' && isMethod) return uncurryThis(value);
  if (value !== undefined) return owner === 'Promise' ? bound(value, holder) : value;
  if (slice(name, 0, 3) === 'Get') return uncurryThis(propertyOf(holder, slice(name, 3)));
  if (slice(name, -5) !== 'Apply') return undefined;
  const method = propertyOf(holder, slice(name, 0, -5));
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
  for (const key of snapshotOf(Base.prototype)?.[2] ?? []) {
    const value = original(Base.prototype, key);
    if (key === 'constructor' || typeof value !== 'function') continue;
    Object.defineProperty(
      Safe.prototype,
      key,
      key === 'size' ? { get: value as Method } : { value },
    );
  }
  return Safe;
}

/** Sealed code iterates, and waits for promises, with the original methods. */
const HELPERS: Record<string, unknown> = {
  __proto__: null,
  uncurryThis,
  IteratorPrototype: (engine.global('Iterator') as Class).prototype,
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
  if (slice(name, 0, 4) === 'Safe') return safeVersionOf(engine.global(slice(name, 4)) as Class);
  const match = exec(NAME, name);
  const value = match ? member(match[1] ?? '', !!match[2], match[3] ?? '') : engine.global(name);
  if (value === undefined) throw new TypeError(`There is no primordial ${name}`);
  return value;
}

export const primordials = new Proxy(HELPERS, {
  __proto__: null,
  get: (known, name: string) => (known[name] ??= find(name)),
} as ProxyHandler<typeof HELPERS>);
