// The functions of Object and Reflect, and the constructors, whose originals read from prototypes.
import { iterate } from './iteration';
import {
  type Method,
  call,
  define,
  defineProperty,
  getOwnPropertyDescriptor,
  getPrototypeOf,
  isArray,
  newMap,
  original,
  originalGetter,
  ownKeys,
  propertyIn,
  snapshotOf,
} from './originals';
import { newPromise } from './promises';
import { get, getFor, has, invoke, set, toString } from './properties';

const TAG = original(Symbol, 'toStringTag');
const tryToDefine = original(Reflect, 'defineProperty');
const create = original(Object, 'create');
const tagOf = original(Object.prototype, 'toString');
const isError = original(Error as unknown as { isError: (of: unknown) => boolean }, 'isError');
const sourceOf = originalGetter(RegExp.prototype, 'source');

/** A descriptor's own fields. */
function fieldsOf(descriptor: object): PropertyDescriptor {
  return { __proto__: null, ...descriptor } as PropertyDescriptor;
}

function defineProperties(object: object, descriptors: Record<PropertyKey, object>): object {
  for (const key of iterate(ownKeys(descriptors))) {
    defineProperty(object, key, fieldsOf(descriptors[key] as object));
  }
  return object;
}

function descriptorOf(object: object, key: PropertyKey): PropertyDescriptor | undefined {
  const snapshot = snapshotOf(object);
  if (!snapshot) return getOwnPropertyDescriptor(object, key);
  const property = propertyIn(snapshot, key);
  return property && { ...property };
}

function parentOf(object: object): object | null {
  const snapshot = snapshotOf(object);
  return snapshot ? snapshot[1] : getPrototypeOf(object);
}

export const OBJECT_STATICS = {
  defineProperties,
  getOwnPropertyDescriptor: descriptorOf,
  getPrototypeOf: parentOf,

  defineProperty: (object: object, key: PropertyKey, descriptor: object): object =>
    defineProperty(object, key, fieldsOf(descriptor)),

  create: (parent: object | null, descriptors = {}): object =>
    defineProperties(create(parent) as object, descriptors),

  assign(to: object, ...sources: object[]): object {
    for (const source of iterate(sources)) {
      const copy: Record<PropertyKey, unknown> = { ...source };
      for (const key of iterate(ownKeys(copy))) set(to, key, copy[key]);
    }
    return to;
  },

  fromEntries(entries: Iterable<unknown>): object {
    const object = {};
    for (const entry of iterate(entries)) {
      define(object, get(entry, 0) as PropertyKey, get(entry, 1));
    }
    return object;
  },
};

export const REFLECT_STATICS = {
  getOwnPropertyDescriptor: descriptorOf,
  getPrototypeOf: parentOf,
  get: (object: object, key: PropertyKey, receiver: unknown = object): unknown =>
    receiver === object ? get(object, key) : getFor(receiver, object, key),
  has: (object: object, key: PropertyKey): boolean => has(key, object),
  defineProperty: (object: object, key: PropertyKey, descriptor: object): boolean =>
    tryToDefine(object, key, fieldsOf(descriptor)),
};

/** Whether `value` is of the type whose method this is. */
function accepts(method: unknown, value: unknown): boolean {
  try {
    call(method as Method, value, value);
    return true;
  } catch {
    return false;
  }
}

/** What the original `toString` says of a value that has no tag. */
function builtInTagOf(value: object): string {
  if (isArray(value)) return 'Array';
  if (typeof value === 'function') return 'Function';
  if (isError(value)) return 'Error';
  if (accepts(sourceOf, value)) return 'RegExp';
  for (const type of iterate<{ prototype: object }>([Boolean, Date, Number, String])) {
    if (accepts(get(type.prototype, 'valueOf'), value)) return get(type, 'name') as string;
  }
  return 'Object';
}

export const OBJECT_METHODS = {
  toString(this: unknown): string {
    if (this === undefined || this === null) return call(tagOf, this);
    const tag = get(this, TAG);
    if (typeof tag === 'string') return `[object ${tag}]`;
    const object = Object(this) as object;
    return TAG in object ? `[object ${builtInTagOf(object)}]` : call(tagOf, object);
  },
};

export const ERROR_METHODS = {
  toString(this: Error): string {
    const name = toString(get(this, 'name') ?? 'Error');
    const message = toString(get(this, 'message') ?? '');
    return name && message ? `${name}: ${message}` : name + message;
  },
};

const dateToString = original(Date.prototype, 'toString');

export const DATE_METHODS = {
  [original(Symbol, 'toPrimitive')](this: Date): string {
    return call(dateToString, this);
  },
};

const constructors = newMap<unknown, unknown>();

/** What to construct, in place of `type`. */
export function constructorOf(type: unknown): unknown {
  return constructors.get(type) ?? type;
}

function replaceCollection(type: new () => object, keyed: boolean): void {
  constructors.set(type, function (items?: Iterable<unknown> | null) {
    const collection = new type();
    for (const item of iterate(items ?? [])) {
      if (keyed) invoke(collection, 'set', get(item, 0), get(item, 1));
      else invoke(collection, 'add', item);
    }
    return collection;
  });
}

replaceCollection(Map, true);
replaceCollection(WeakMap, true);
replaceCollection(Set, false);
replaceCollection(WeakSet, false);
constructors.set(Promise, newPromise);

/** For a constructor that iterates over its first argument, if that is an array. */
function replaceReader(type: new (...args: never[]) => object): void {
  constructors.set(type, function (from: unknown, second: never, third: never) {
    return new type((isArray(from) ? iterate(from) : from) as never, second, third);
  });
}

replaceReader(AggregateError);
replaceReader(Uint8Array);
replaceReader(Uint32Array);
