// The conversions that Web IDL asks of arguments.

/** Unlike `String`, it refuses a symbol. */
export function toText(value: unknown): string {
  return typeof value === 'string' ? value : ''.concat(value as string);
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
  return ArrayBuffer.isView(value)
    ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
    : new Uint8Array(value);
}

export function domError(name: string, message: string): Error {
  return new (engine.use('base', 'DOMException'))(message, name);
}

export function nameClass(type: { prototype: object }, name: string): void {
  Object.defineProperty(type, 'name', { value: name });
  Object.defineProperty(type.prototype, Symbol.toStringTag, { value: name, configurable: true });
}

/** Only the runtime has it, so only the runtime can call a constructor that asks for it. */
export const KEY = Symbol('key');

export function requireKey(key: unknown): void {
  if (key !== KEY) throw new TypeError('Illegal constructor');
}
