// Reading and writing properties, as if every shared object still matched its snapshot.
import {
  type Method,
  apply,
  bare,
  call,
  define,
  getPrototypeOf,
  hasOwn,
  isArray,
  isObject,
  isView,
  original,
  snapshotOf,
} from './originals';
import { find } from './snapshots';

/* eslint-disable @typescript-eslint/unbound-method -- accessors are given their receivers */

type Properties = Record<PropertyKey, unknown>;

const ordinaryHasInstance = original(Function.prototype, original(Symbol, 'hasInstance') as never);
const reflectGet = original(Reflect, 'get');
const toPrimitive = original(Symbol, 'toPrimitive');
const { prototype: arrayPrototype } = Array;
const { prototype: functionPrototype } = Function;
const { prototype: stringPrototype } = String;
export const { prototype: objectPrototype } = Object;

/**
 * The snapshot at which a search for `key` arrives. It is undefined if the search ends before that,
 * at a property or a proxy of the script's or the runtime's own, and so is safe for V8 to do.
 */
function snapshotFor(object: object, key: PropertyKey, homes?: Properties): Snapshot | undefined {
  let snapshot = snapshotOf(object);
  if (snapshot || hasOwn(object, key)) return snapshot;
  const parent = getPrototypeOf(object);
  if (parent === null) return undefined;
  snapshot = snapshotFor(parent, key);
  if (!snapshot && homes && hasOwn(parent, key)) homes[key] = parent;
  // The native is the slowest step, so it comes last.
  return snapshot && (isArray(object) || isView(object) || !engine.isProxy(object))
    ? snapshot
    : undefined;
}

export function inherits(value: unknown, home: unknown): boolean {
  return home !== undefined && isObject(value) && getPrototypeOf(value) === home;
}

/** If the property is on the object's own prototype, and that is not shared, `homes` is told. */
export function get(from: unknown, key: PropertyKey, homes?: Properties): unknown {
  let snapshot;
  if (typeof from === 'object' && from !== null) {
    if (key === 'length' && isArray(from)) return from.length;
    if (typeof key === 'number' && hasOwn(from, key)) return (from as Properties)[key];
    if (from === globalThis) return engine.global(key);
    snapshot = snapshotFor(from, key, homes);
  } else if (typeof from === 'string') {
    if (key === 'length') return from.length;
    if (typeof key === 'number') return key >= 0 && key < from.length ? from[key] : undefined;
    snapshot = snapshotOf(stringPrototype);
  } else if (typeof from === 'function') {
    // A script can give any built-in function a `call` of its own.
    const generic = key === 'call' || key === 'apply' || key === 'bind';
    snapshot = generic
      ? (snapshotOf(from) ?? snapshotOf(functionPrototype))
      : snapshotFor(from, key);
  } else if (from !== undefined && from !== null) {
    snapshot = snapshotOf(getPrototypeOf(from));
  }
  if (!snapshot) return (from as Properties)[key];
  const property = find(snapshot, key);
  return property?.get ? call(property.get, from) : property?.value;
}

/** `Reflect.get(from, key, receiver)` */
export function getFor(receiver: unknown, from: object, key: PropertyKey): unknown {
  const snapshot = snapshotFor(from, key);
  if (!snapshot) return reflectGet(from, key, receiver);
  const property = find(snapshot, key);
  return property?.get ? call(property.get, receiver) : property?.value;
}

/** `array[array.length] = value` */
export function append(array: unknown[], value: unknown): void {
  const { length } = array;
  const plain =
    getPrototypeOf(array) === arrayPrototype && getPrototypeOf(arrayPrototype) === objectPrototype;
  if (plain && !(length in array)) array[length] = value;
  else define(array, length, value);
}

export function set<T>(object: object, key: PropertyKey, value: T): T {
  if (typeof key === 'number' && isArray(object) && key === object.length) {
    append(object, value);
    return value;
  }
  const own =
    !isObject(object) || hasOwn(object, key) || (typeof key === 'number' && isView(object));
  const snapshot = own ? undefined : snapshotFor(object, key);
  const property = snapshot && find(snapshot, key);
  if (!snapshot) (object as Properties)[key] = value;
  else if (property?.set) call(property.set, object, value);
  else if (property?.get) throw new TypeError(`Cannot set ${toString(key)}, which is read-only`);
  else define(object, key, value);
  return value;
}

export function has(key: PropertyKey, object: object): boolean {
  const snapshot = isObject(object) ? snapshotFor(object, key) : undefined;
  return snapshot ? find(snapshot, key) !== null : key in object;
}

/** `object[key](...args)` */
export function invoke(object: unknown, key: PropertyKey, ...args: unknown[]): unknown {
  const method = get(object, key);
  if (typeof method !== 'function') throw new TypeError(`${toString(key)} is not a function`);
  return apply(method, object, args);
}

const VIEW = bare<ProxyHandler<{ object: object }>>({
  get: ({ object }, key) => get(object, key),
  set: ({ object }, key, value) => (set(object, key, value), true),
});

/** Stands for `object` in `object.key += value`. */
export function view(object: object): object {
  return new Proxy({ object }, VIEW);
}

export function instanceOf(value: unknown, type: unknown): boolean {
  return call(ordinaryHasInstance as () => boolean, type, value);
}

/** `String(value)` */
export function toString(value: unknown): string {
  if (!isObject(value)) return String(value);
  const convert = get(value, toPrimitive) as Method | null | undefined;
  let result: unknown = value;
  if (convert !== undefined && convert !== null) {
    result = call(convert, value, 'string');
  } else {
    for (let i = 0; i < 2 && isObject(result); i++) {
      const method = get(value, i === 0 ? 'toString' : 'valueOf');
      if (typeof method === 'function') result = call(method as Method, value);
    }
  }
  if (isObject(result)) throw new TypeError('Cannot convert object to primitive value');
  return String(result);
}
