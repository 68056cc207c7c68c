// Makes the host's objects from parts that a tenant chose. None of this runs a setter of the host's,
// takes much memory for few bytes, or calls a part of V8 that is slow and cannot be interrupted.
import * as format from './format';
import { LAST_INDEX, MB, cloneError, limitError } from './format';
import { malformed } from './reader';

/** V8 keeps a longer array in a table, unless the array grows to that length with no hole. */
const LONGEST_NEW_ARRAY = 2 ** 25;
const MAX_BIGINT_BYTES = 2 * MB;
const MAX_PATTERN_LENGTH = { v: 256, u: 4096, other: 65536 };

interface ViewType {
  new (buffer: ArrayBuffer, offset: number, length: number): object;
  BYTES_PER_ELEMENT?: number;
}

export function define(target: object, key: PropertyKey, value: unknown, enumerable = true): void {
  const descriptor = { value, enumerable, writable: true, configurable: true };
  if (!Reflect.defineProperty(target, key, descriptor)) malformed();
}

/** Makes V8 keep `target`'s indices in a table, or a few bytes could make it allocate megabytes. */
export function sparse<T extends object>(target: T): T {
  define(target, LAST_INDEX, 0);
  Reflect.deleteProperty(target, LAST_INDEX);
  return target;
}

/** For a constructor that rejects what the tenant's V8 accepts, or what it would never send. */
function construct<T>(what: string, make: () => T): T {
  try {
    return make();
  } catch {
    throw cloneError(`${what} could not be cloned: this version of Node does not support it.`);
  }
}

export function newArray(length: number): unknown[] {
  if (length < 65536) return new Array<unknown>(length);
  // An array that has only ever held numbers is converted, all at once, when it gets anything else.
  const array = [null];
  array.pop();
  array.length = Math.min(length, LONGEST_NEW_ARRAY);
  return array;
}

export function newBigInt(negative: boolean, digits: Buffer): bigint {
  if (digits.length > MAX_BIGINT_BYTES) throw limitError('has a BigInt of more than 2 MiB');
  const magnitude = BigInt(`0x0${Buffer.from(digits).reverse().toString('hex')}`);
  return negative ? -magnitude : magnitude;
}

export function newBoxed(value: unknown): object {
  return typeof value === 'object' || Object(value) === value || value === undefined
    ? malformed()
    : (Object(value) as object);
}

export function newRegExp(bits: number, source: unknown): RegExp {
  if (typeof source !== 'string') malformed();
  const flags = format.REGEXP_FLAGS.filter((_, bit) => bits & (1 << bit)).join('');
  const limit = MAX_PATTERN_LENGTH[flags.includes('v') ? 'v' : flags.includes('u') ? 'u' : 'other'];
  if (source.length > limit)
    throw limitError(`has a RegExp of more than ${String(limit)} characters`);
  // Folding the case of thousands of sequences takes about 20 ms.
  if (/i.*v/.test(flags) && source.split(/\\p\{(?:RGI|Basic)_/).length > 2) {
    throw limitError('has a RegExp that ignores the case of more than one set of emoji');
  }
  return construct('A RegExp', () => new RegExp(source, flags));
}

export function newView(kind: number, offset: number, size: number, buffer: unknown): object {
  const name = format.VIEW_TYPES[kind];
  if (!name || !(buffer instanceof ArrayBuffer)) malformed();
  const type = Reflect.get(globalThis, name) as ViewType;
  return construct(
    `A ${name}`,
    () => new type(buffer, offset, size / (type.BYTES_PER_ELEMENT ?? 1)),
  );
}

export function newError(kind: number): Error {
  const error = new (format.ERROR_TYPES[kind] ?? malformed())();
  // Until it is replaced, the stack holds the decoder and its message.
  Reflect.set(error, 'stack', undefined);
  Reflect.deleteProperty(error, 'stack');
  define(error, 'stack', undefined, false);
  return sparse(error);
}

export function addToError(error: Error, key: string, value: unknown, enumerable: boolean): void {
  // Code that handles errors takes these for strings, and calls their methods.
  if (key === 'name' || key === 'message' || key === 'stack') {
    if (typeof value === 'string') define(error, key, value, false);
  } else if (!(key in Object.prototype)) {
    define(error, key, value, enumerable);
  }
}

/** The language, Node or a common library calls these without being asked. */
const IMPLICIT = ['then', 'toJSON', 'inspect', 'handleEvent'];
/** A host checks a string or an array with these, and a script's function returns a promise, which is truthy. */
const TESTS = [
  'startsWith',
  'endsWith',
  'includes',
  'indexOf',
  'lastIndexOf',
  'match',
  'every',
  'some',
];
const SPECIAL = new Set([...IMPLICIT, ...TESTS]);

/** Whether the host may call a method of this name without meaning to call a script. */
export function isSpecial(key: string): boolean {
  return key in Object.prototype || SPECIAL.has(key);
}

/** Refuses a script's function in a place where the host would call it by accident. */
export function checkMethod(target: object, key: string, value: unknown): void {
  if (typeof value !== 'function') return;
  if (!(Array.isArray(target) ? !format.isIndex(key) : isSpecial(key))) return;
  const place = isSpecial(key) ? `the property '${key}'` : "an array's named property";
  throw cloneError(
    `A function could not be cloned as ${place}, because the host would call it by accident.`,
  );
}

export function addProperty(target: object, key: string, value: unknown): void {
  if (Array.isArray(target)) {
    if (key === 'length' || (format.isIndex(key) && Number(key) >= target.length)) malformed();
  }
  // Assigning is much faster, and is the same unless a prototype has the key.
  if (key in target) define(target, key, value);
  else (target as Record<string, unknown>)[key] = value;
}
