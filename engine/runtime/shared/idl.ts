// What Web IDL asks of arguments and of classes.

/** Unlike `String`, it refuses a symbol. */
export function toText(value: unknown): string {
  return typeof value === 'string' ? value : ''.concat(value as string);
}

/** A USVString. */
export function toScalars(value: unknown): string {
  return toText(value).toWellFormed();
}

/** An `unrestricted double`. Unlike `Number`, it refuses a BigInt. */
export function toNumber(value: unknown): number {
  return +(value as string);
}

/** A `double`. `what` names the argument in the error. */
export function toFinite(value: unknown, what: string): number {
  const number = toNumber(value);
  if (!isFinite(number)) throw new TypeError(`${what} must be a finite number.`);
  return number;
}

/** An unsigned integer with `[EnforceRange]`. */
export function toUnsigned(value: unknown, what: string, max = Number.MAX_SAFE_INTEGER): number {
  const number = Math.trunc(toNumber(value));
  if (number >= 0 && number <= max) return number + 0;
  throw new TypeError(`${what} must be a number from 0 to ${String(max)}.`);
}

export function isObject(value: unknown): value is object {
  return (typeof value === 'object' && value !== null) || typeof value === 'function';
}

/** Read each member once, in alphabetical order, after those that the dictionary inherits. */
export function toDictionary(value: unknown, what = 'The options'): Record<string, unknown> {
  if (value === undefined || value === null) return { __proto__: null };
  if (!isObject(value)) throw new TypeError(`${what} must be an object.`);
  return value as Record<string, unknown>;
}

export function toSequence<T>(value: unknown, what: string, convert: (item: unknown) => T): T[] {
  if (!isObject(value)) throw new TypeError(`${what} must be an iterable object.`);
  const items: T[] = [];
  for (const item of value as Iterable<unknown>) items.push(convert(item));
  return items;
}

/** On a hot path, first check that the last argument which is needed is undefined. */
export function requireArguments(given: number, needed: number): void {
  if (given < needed) throw new TypeError(`It needs ${String(needed)} or more arguments.`);
}

export function isBufferSource(value: unknown): value is ArrayBufferView | ArrayBufferLike {
  return (
    ArrayBuffer.isView(value) || value instanceof ArrayBuffer || value instanceof SharedArrayBuffer
  );
}

/** A view, not a copy. */
export function toBytes(value: unknown): Uint8Array {
  if (!isBufferSource(value))
    throw new TypeError('The data must be an ArrayBuffer or a view of one.');
  const isView = ArrayBuffer.isView(value);
  const buffer = isView ? value.buffer : value;
  // One that has been detached counts as empty, but can have no new view.
  if (buffer.byteLength === 0) return new Uint8Array();
  return isView
    ? new Uint8Array(buffer, value.byteOffset, value.byteLength)
    : new Uint8Array(buffer);
}

export function domError(name: string, message: string): Error {
  return new (engine.use('base', 'DOMException'))(message, name);
}

/**
 * Gives a class the name, the tag and the enumerable members of an interface. The class must do the
 * rest: a parameter that is optional has a default, so that the function's length is right, and each
 * member uses a `#private` field of `this`, so that it refuses an object of another class.
 */
export function defineInterface(type: { prototype: object }, name: string): void {
  for (const holder of [type, type.prototype]) {
    for (const key of Object.getOwnPropertyNames(holder)) {
      const builtIn =
        holder === type
          ? key === 'length' || key === 'name' || key === 'prototype'
          : key === 'constructor';
      if (!builtIn) Object.defineProperty(holder, key, { enumerable: true });
    }
  }
  Object.defineProperty(type, 'name', { value: name });
  Object.defineProperty(type.prototype, Symbol.toStringTag, { value: name, configurable: true });
}

/** Gives the class's objects the getter and setter that `holder` has for `name`. */
export function defineAccessor<T extends object>(
  type: { prototype: T },
  name: string,
  holder: object & ThisType<T>,
): void {
  Object.defineProperty(type.prototype, name, Object.getOwnPropertyDescriptor(holder, name) ?? {});
}

export function defineConstant(type: { prototype: object }, name: string, value: number): void {
  Object.defineProperty(type, name, { value, enumerable: true });
  Object.defineProperty(type.prototype, name, { value, enumerable: true });
}

/** Only the runtime has it, so only the runtime can call a constructor that asks for it. */
export const KEY = Symbol('key');

export function requireKey(key: unknown): void {
  if (key !== KEY) throw new TypeError('Illegal constructor');
}
