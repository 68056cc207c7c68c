// The original functions that the operations are made of.
//
// The files in this folder are not rewritten by the build, and they load after a script has run. So
// they must never touch what a script can: no method call, spread, destructuring of an array, for-of,
// or read of a property that may be missing, except on an object whose prototypes are their own.

export type Method = (this: unknown, ...args: unknown[]) => unknown;

const { bind, call: callMethod, indexOf, mapGet, apply } = engine.firstOriginals();

/** `call(method, receiver, ...args)`. A bound function adds no frame to a stack. */
export const call = apply(bind, callMethod, [callMethod]) as <R>(
  method: (...args: never[]) => R,
  receiver: unknown,
  ...args: unknown[]
) => R;

export const snapshotOf = apply(bind, mapGet, [engine.snapshots()]) as (
  object: unknown,
) => Snapshot | undefined;

/** One of the snapshot's own properties. */
export function propertyIn(snapshot: Snapshot, key: PropertyKey): PropertyDescriptor | undefined {
  const index = call(indexOf, snapshot[2], key);
  return index < 0 ? undefined : (snapshot[4][index] ?? { value: snapshot[3][index] });
}

export function originalDescriptor(object: object, key: PropertyKey): PropertyDescriptor {
  const snapshot = snapshotOf(object);
  const property = snapshot && propertyIn(snapshot, key);
  if (!property) throw new TypeError('That built-in has no snapshot');
  return property;
}

/** The value that a built-in's own property had before any script ran. */
export function original<T extends object, K extends keyof T>(object: T, key: K): T[K] {
  return originalDescriptor(object, key).value as T[K];
}

/** A built-in's getter, as a function of its receiver. */
export function originalGetter<T extends object, K extends keyof T>(
  object: T,
  key: K,
): (receiver: unknown) => T[K] {
  // eslint-disable-next-line @typescript-eslint/unbound-method -- it is given its receiver
  const getter = originalDescriptor(object, key).get as () => T[K];
  return (receiver) => call(getter, receiver);
}

export { apply };
export const defineProperty = original(Object, 'defineProperty');
export const getOwnPropertyDescriptor = original(Object, 'getOwnPropertyDescriptor');
export const getPrototypeOf = original(Object, 'getPrototypeOf') as (of: unknown) => object | null;
export const hasOwn = original(Object, 'hasOwn');
export const isArray = original(Array, 'isArray');
export const isView = original(ArrayBuffer, 'isView');
export const ownKeys = original(Reflect, 'ownKeys');
export const setPrototypeOf = original(Object, 'setPrototypeOf');

export function isObject(value: unknown): value is object {
  return (typeof value === 'object' && value !== null) || typeof value === 'function';
}

/** Cuts `object` off from what a script can add to Object.prototype. */
export function bare<T extends object>(object: T): T {
  return setPrototypeOf(object, null) as T;
}

/** Adds a property as an assignment would, but runs no setter. */
export function define(object: object, key: PropertyKey, value: unknown): void {
  const descriptor = {
    __proto__: null,
    value,
    writable: true,
    enumerable: true,
    configurable: true,
  };
  defineProperty(object, key, descriptor);
}

/** A Map with its own copies of `get` and `set`. */
export function newMap<K, V>(): Pick<Map<K, V>, 'get' | 'set'> {
  const map = new Map<K, V>();
  define(map, 'get', original(Map.prototype, 'get'));
  define(map, 'set', original(Map.prototype, 'set'));
  return map;
}
