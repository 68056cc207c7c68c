// Reading a script's objects without running its getters, or the traps of its proxies.
/* eslint-disable @typescript-eslint/unbound-method -- accessors are given their receivers */
import { isObject } from '../shared/idl';

const snapshots = engine.snapshots();

export const CUSTOM = Symbol.for('nodejs.util.inspect.custom');
const [, , objectKeys, objectValues] = snapshots.get(Object) as Snapshot;
const currentDescriptor = objectValues[
  objectKeys.indexOf('getOwnPropertyDescriptor')
] as typeof Object.getOwnPropertyDescriptor;
const getStack = Object.getOwnPropertyDescriptor(new Error(), 'stack')?.get;

/** Whether it is a built-in, one of the runtime's classes, or the prototype of either. */
export function isShared(object: object): boolean {
  return snapshots.has(object);
}

export function getterOf(builtIn: object, key: PropertyKey): (this: unknown) => unknown {
  return Object.getOwnPropertyDescriptor(builtIn, key)?.get as () => unknown;
}

/** What is inside any proxies. It is null if one has been revoked. */
export function unwrap(object: object | null): object | null {
  while (engine.isProxy(object)) object = engine.inspectState(object as object)?.[0] as object;
  return object;
}

export function parentOf(object: object): object | null {
  const target = unwrap(object);
  return target && unwrap(Object.getPrototypeOf(target) as object | null);
}

/** The nearest of `object` and its prototypes that passes the test. */
export function findInChain(object: object, test: (each: object) => boolean): object | undefined {
  // A proxy can close the chain into a ring.
  let left = 1000;
  for (let each = unwrap(object); each !== null && left-- > 0; each = parentOf(each)) {
    if (test(each)) return each;
  }
  return undefined;
}

/** Many classes have a tag whose getter only returns a literal. */
function literalIn(getter: () => unknown): string | undefined {
  const source = Function.prototype.toString.call(getter);
  return /^[^(]*\(\)\s*\{\s*return\s*(['"`])([\w .-]*)\1;?\s*\}$/.exec(source)?.[2];
}

/**
 * `value[key]`, but it passes over a script's getters. With `sharedOnly`, it passes over all of a
 * script's properties.
 */
export function peek(value: unknown, key: PropertyKey, sharedOnly = false): unknown {
  if (!isObject(value)) return (value as Record<PropertyKey, unknown>)[key];
  let found: unknown;
  findInChain(value, (holder) => {
    if (sharedOnly && !isShared(holder)) return false;
    // A script may give a built-in class its own way to be printed.
    const isScripts = key === CUSTOM || !isShared(holder);
    const property = (isScripts ? currentDescriptor : Object.getOwnPropertyDescriptor)(holder, key);
    if (!property?.get) {
      found = property?.value;
      return property !== undefined;
    }
    if (property.get !== getStack && isScripts) {
      return (found = literalIn(property.get)) !== undefined;
    }
    try {
      found = Reflect.apply(property.get, unwrap(value), []);
    } catch {
      // It only inherits from the getter's class.
    }
    return true;
  });
  return found;
}

export function isInstance(type: unknown, value: object): boolean {
  const prototype = peek(type, 'prototype');
  const parent = parentOf(value);
  return parent !== null && findInChain(parent, (each) => each === prototype) !== undefined;
}

/** What a script has put on a shared object shows too, but cannot rename a built-in class. */
export function descriptorOf(object: object, key: PropertyKey): PropertyDescriptor | undefined {
  return key === 'constructor'
    ? Object.getOwnPropertyDescriptor(object, key)
    : currentDescriptor(object, key);
}
