// Buffers that are more than their bytes: shared, resizable, moved or large. A copy holds each of them, and
// each view of one, as a handle beside its bytes.
import type { Handle } from './transferable';

type BufferHandle = Extract<Handle, { kind: 'buffer' }>;
type ViewHandle = Extract<Handle, { kind: 'view' }>;
type ViewType = (new (buffer: unknown, offset: number, length?: number) => object) & {
  BYTES_PER_ELEMENT?: number;
};
type Resizable = ArrayBuffer & { resize(length: number): void };

/** A context's own constructors, by name. */
export type Constructors = Partial<Record<string, unknown>>;

/** From this size, a buffer crosses in pieces. engine/contexts.cc has the same size. */
export const LARGE_BYTES = 4 * 2 ** 20;
export const PIECE_BYTES = 2 ** 19;

export const VIEW_TYPES =
  'Uint8 Int8 Uint8Clamped Int16 Uint16 Int32 Uint32 Float16 Float32 Float64 BigInt64 BigUint64'
    .split(' ')
    .map((type) => `${type}Array`)
    .concat('DataView');

const TYPED_ARRAY = Object.getPrototypeOf(Uint8Array.prototype) as object;

/** It reads through this context's getters, so a script has no say. Undefined if the getter throws. */
function slot(prototype: object, name: PropertyKey, object: unknown): unknown {
  try {
    return Reflect.get(prototype, name, object);
  } catch {
    return undefined;
  }
}

export const isArrayBuffer = (value: unknown): value is ArrayBuffer =>
  typeof value === 'object' &&
  value !== null &&
  // Asking most objects would throw, which is slow.
  'byteLength' in value &&
  !ArrayBuffer.isView(value) &&
  slot(ArrayBuffer.prototype, 'byteLength', value) !== undefined;

/** Undefined unless it is resizable. */
export function maxLengthOf(buffer: unknown): number | undefined {
  const { prototype } = ArrayBuffer;
  if (slot(prototype, 'resizable', buffer) !== true) return undefined;
  return slot(prototype, 'maxByteLength', buffer) as number;
}

const typeOf = (view: ArrayBufferView): string =>
  (slot(TYPED_ARRAY, Symbol.toStringTag, view) as string | undefined) ?? 'DataView';

function partOf(view: ArrayBufferView, name: 'buffer' | 'byteOffset' | 'byteLength'): unknown {
  return slot(typeOf(view) === 'DataView' ? DataView.prototype : TYPED_ARRAY, name, view) ?? 0;
}

export const bufferOf = (view: ArrayBufferView): object => partOf(view, 'buffer') as object;

const widthOf = (type: string): number =>
  ((globalThis as Constructors)[type] as ViewType | undefined)?.BYTES_PER_ELEMENT ?? 1;

/** The language has no way to ask, so this resizes the buffer for a moment. */
function tracksLength(view: ArrayBufferView, offset: number, size: number): boolean {
  const buffer = bufferOf(view) as Resizable;
  const most = maxLengthOf(buffer);
  if (most === undefined) return false;
  const bytes = new Uint8Array(buffer);
  const [{ length }, width] = [bytes, widthOf(typeOf(view))];
  const end = offset + size;
  if (end + width <= length) return false;
  const trial = end + width <= most ? end + width : end - width;
  if (trial <= offset && trial < end) return true;
  const tail = bytes.slice(trial);
  const resize = (to: number): void => {
    (ArrayBuffer.prototype as Resizable).resize.call(buffer, to);
  };
  resize(trial);
  const tracks = partOf(view, 'byteLength') === trial - offset;
  resize(length);
  if (tail.length > 0) bytes.set(tail, trial);
  return tracks;
}

/** `buffer` is the place of its buffer among the copy's handles. */
export function packView(view: ArrayBufferView, buffer: number): ViewHandle {
  const [offset, size] = [partOf(view, 'byteOffset'), partOf(view, 'byteLength')] as number[];
  const type = typeOf(view);
  const tracks = tracksLength(view, offset ?? 0, size ?? 0);
  const length = tracks ? undefined : (size ?? 0) / widthOf(type);
  return { kind: 'view', buffer, type, offset: offset ?? 0, length };
}

export function packBuffer(buffer: ArrayBuffer): BufferHandle {
  return { kind: 'buffer', bytes: new Uint8Array(buffer).slice(), maxLength: maxLengthOf(buffer) };
}

/** The memory of `handle`, if that is as its buffer should be. */
export function memoryToTake(handle: Handle): ArrayBuffer | undefined {
  if (handle.kind !== 'buffer') return undefined;
  const { bytes, maxLength } = handle;
  const buffer = bytes.buffer as ArrayBuffer;
  return bytes.length === buffer.byteLength && maxLength === maxLengthOf(buffer)
    ? buffer
    : undefined;
}

export function newBuffer({ bytes, maxLength }: BufferHandle, types: Constructors): ArrayBuffer {
  const Type = types.ArrayBuffer as new (length: number, options: object) => ArrayBuffer;
  const buffer = new Type(bytes.length, { maxByteLength: maxLength });
  new Uint8Array(buffer).set(bytes);
  return buffer;
}

export function newView(view: ViewHandle, buffer: unknown, types: Constructors): object {
  const Type = types[view.type] as ViewType | undefined;
  if (!Type) throw new TypeError(`This version of Node has no ${view.type}`);
  return new Type(buffer, view.offset, view.length);
}

/** Gives the value of each of a copy's handles, and makes each only once. A view is of `memoryOf` its buffer. */
export function unpacker(
  nested: readonly Handle[],
  unpack: (handle: Handle) => unknown,
  types: Constructors,
  memoryOf = (buffer: unknown): unknown => buffer,
): (index: number) => unknown {
  let values: Map<number, unknown> | undefined;
  const valueAt = (index: number): unknown => {
    const handle = nested[index];
    values ??= new Map();
    if (!handle || values.has(index)) return values.get(index);
    const value =
      handle.kind === 'view'
        ? newView(handle, memoryOf(valueAt(handle.buffer)), types)
        : unpack(handle);
    values.set(index, value);
    return value;
  };
  return valueAt;
}

/** The buffers that `new ExternalCopy(value, options)` takes from their owner. */
export function buffersToMove(value: unknown, out: unknown, list: unknown): ArrayBuffer[] {
  if (list !== undefined && list !== null && !Array.isArray(list)) {
    throw new TypeError('`transferList` must be an array');
  }
  if (typeof value !== 'object' || value === null) return [];
  const given = (list ?? []) as unknown[];
  const listed = Array.from({ length: given.length }, (_, i) => given[i]);
  const own = ArrayBuffer.isView(value) ? bufferOf(value) : value;
  if (isArrayBuffer(own)) return Boolean(out) || listed.includes(own) ? [own] : [];
  if (!listed.every(isArrayBuffer)) throw new TypeError('Non-ArrayBuffer passed in `transferList`');
  return [...new Set(listed)];
}
