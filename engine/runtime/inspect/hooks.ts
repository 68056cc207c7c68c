// What build/runtime/node-inspect.mjs makes Node's inspect.js call.
import { withMessage } from '../../../protocol/stack';
import { MAX_LINE_LENGTH } from '../console/line';
import { isObject } from '../shared/idl';
import { findInChain, getterOf, isShared, peek, unwrap } from './peek';

export { peek } from './peek';
export { webFormatter } from './web';

// A stop runs no `finally`, so this holds the count of stops for which it is true.
let briefAt = -1;

/** Runs `make`, which makes a line of the console. */
export function briefly(make: () => string): string {
  const before = briefAt;
  briefAt = engine.stopCount();
  try {
    return make();
  } finally {
    briefAt = before;
  }
}

/** After this much text at one depth, objects are only named. The larger figure is Node's. */
export function maxLength(): number {
  return briefAt === engine.stopCount() ? MAX_LINE_LENGTH : 2 ** 27;
}

function holderOf(object: object, key: PropertyKey): object | undefined {
  return findInChain(object, (each) => Object.getOwnPropertyDescriptor(each, key) !== undefined);
}

export function inheritsKey(object: object, key: PropertyKey): boolean {
  return holderOf(object, key) !== undefined;
}

export function isPrototype(object: object): boolean {
  const type: unknown = Object.getOwnPropertyDescriptor(object, 'constructor')?.value;
  return isObject(type) && peek(type, 'prototype') === object;
}

/** What a Map or a Set holds, whatever its class has made of `size` and of iteration. */
export function itemsOf(collection: object): Iterable<unknown> & { size: number } {
  const { prototype } = engine.inspectKind(collection) === 'Map' ? Map : Set;
  return {
    size: getterOf(prototype, 'size').call(collection) as number,
    [Symbol.iterator]: () =>
      Reflect.apply(prototype[Symbol.iterator], collection, []) as Iterator<unknown>,
  };
}

const withoutSymbols = (keys: PropertyKey[]): string[] =>
  keys.filter((key) => typeof key !== 'symbol').map((key) => String(key));

/** The first of `Object.keys(array)`. Listing them all would take several times the array's memory. */
export function firstKeys(array: unknown[], count: number): string[] {
  const keys: string[] = [];
  const end = Math.min(array.length, count + 2 ** 16, 2 ** 20);
  for (let i = 0; i < end && keys.length < count; i++) {
    if (Object.hasOwn(array, i)) keys.push(String(i));
  }
  if (keys.length === count) return keys;
  return withoutSymbols(engine.inspectKeys(array, false, true).slice(0, count));
}

/** `Object.keys(object)`, without the characters of a boxed string. */
export function namesOf(object: object): string[] {
  return engine.inspectKind(object) === 'StringObject'
    ? withoutSymbols(engine.inspectKeys(object, false, false))
    : Object.keys(object);
}

export function markHidden(name: string, property: PropertyDescriptor): string {
  return property.enumerable === false ? `[${name}]` : name;
}

/** Whether `numericSeparator` leaves the number as it is. */
export function hasNoGroups(number: number): boolean {
  return number === 0 || String(number).includes('e');
}

/** V8 reads an error's name when its stack is first wanted, even if that runs a getter. */
export function getStackString(error: object): string {
  const textOf = (key: string, otherwise: string): string => {
    const value = peek(error, key);
    // eslint-disable-next-line @typescript-eslint/no-base-to-string -- it is a primitive
    return value === undefined || isObject(value) ? otherwise : String(value);
  };
  const [stack, name, message] = [
    peek(error, 'stack'),
    textOf('name', 'Error'),
    textOf('message', ''),
  ];
  if (typeof stack === 'string' && stack !== '') return withMessage(stack, name, message);
  return [name, message].filter((text) => text !== '').join(': ');
}

export function removeDuplicateErrorKeys(
  { showHidden }: { showHidden: boolean },
  keys: PropertyKey[],
  error: object,
  stack: string,
): void {
  if (showHidden) return;
  for (const key of ['name', 'message', 'stack']) {
    const value = peek(error, key);
    const shown = typeof value !== 'string' || stack.includes(value);
    if (shown && keys.includes(key)) keys.splice(keys.indexOf(key), 1);
  }
}

/** A SuppressedError holds two others. */
export function addSuppressed(error: object, keys: PropertyKey[]): void {
  for (const key of ['error', 'suppressed']) {
    if (Object.hasOwn(error, key) && !keys.includes(key)) keys.push(key);
  }
}

/** Whether `%s` inspects the object. If not, it converts it to a string. */
export function hasBuiltInToString(value: object): boolean {
  const object = unwrap(value);
  const converts = (each: object): boolean =>
    [Symbol.toPrimitive, 'toString'].some(
      (key) => typeof Object.getOwnPropertyDescriptor(each, key)?.value === 'function',
    );
  const holder = object && findInChain(object, converts);
  if (!holder) return true;
  if (holder === object || !isShared(holder)) return false;
  const name = peek(peek(holder, 'constructor') ?? '', 'name');
  return typeof name === 'string' && name in engine.originals();
}
