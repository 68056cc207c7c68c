// The host's values to and from copies.
import { types } from 'node:util';
import { SLICE_MS, now } from '../base/clock';
import { SharedBuffer } from '../domain/shared-buffer';
import {
  LARGE_BYTES,
  maxLengthOf,
  packBuffer,
  packView,
  unpacker,
} from '../protocol/isolated-vm/buffers';
import { type Handle, type Serialized, handleOf } from '../protocol/isolated-vm/transferable';
import { atOnce } from '../protocol/linker';
import { Decoder } from '../values/decode';
import { Encoder } from '../values/encode';
import { MalformedMessage } from '../values/reader';
import type { Lease } from './lease';

/** It yields after each step, and perhaps a promise that its next step waits for. */
export type Work<T> = Generator<Promise<unknown> | undefined, T>;

export const NO_BYTES = new Uint8Array(0);

/** Reads `bytes`, with `valueAt`'s result in place of each handle. It charges what it makes to `lease`. */
function* decoding(
  { bytes, nested }: Serialized,
  valueAt: (index: number) => unknown,
  lease?: Lease,
): Work<unknown> {
  const importObject = (index: number): unknown => {
    if (!nested[index]) throw new MalformedMessage();
    return valueAt(index);
  };
  const message = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const limit = lease?.account.limit ?? Infinity;
  const decoder = new Decoder(message, 0, message.length, { importObject, limit });
  try {
    for (let done = false; !done; yield) {
      const { cost } = decoder;
      done = decoder.step(now() + SLICE_MS);
      lease?.add(decoder.cost - cost);
    }
  } catch (error) {
    if (error instanceof MalformedMessage) throw new TypeError('The isolate sent a malformed copy');
    throw error;
  }
  return decoder.values[1];
}

/** Each handle is unpacked once, or a few bytes could ask for many copies of a large value. */
export function reading(
  serialized: Serialized,
  unpack: (handle: Handle) => unknown,
  lease?: Lease,
): Work<unknown> {
  const memoryOf = (buffer: unknown): unknown =>
    buffer instanceof SharedBuffer ? buffer.bytes.buffer : buffer;
  return decoding(serialized, unpacker(serialized.nested, unpack, globalThis, memoryOf), lease);
}

function* encoding(
  value: unknown,
  exportObject: (object: object) => number | undefined,
  relayed: boolean,
): Work<Uint8Array> {
  const encoder = new Encoder(0, value, { exportObject, relayed, isolatedVm: true });
  while (!encoder.step(now() + SLICE_MS)) yield;
  const { message } = encoder;
  // Out of Node's pool, all of which it would keep alive.
  return message.length < Buffer.poolSize ? new Uint8Array(message) : message;
}

/** Takes the buffer's memory, without copying it. */
export function move(buffer: ArrayBuffer): ArrayBuffer {
  try {
    const moved = structuredClone(buffer, { transfer: [buffer] });
    // Node 20 copies one that cannot be detached, such as its pool.
    if (buffer.byteLength === 0) return moved;
  } catch {
    // It has been detached, or cannot be.
  }
  throw new Error('Array buffer is invalid');
}

/** `packMemory` is for a SharedArrayBuffer or a SharedBuffer. */
export function* writing(
  value: unknown,
  packMemory: (memory: object) => Handle,
  moved: ArrayBuffer[] = [],
): Work<Serialized> {
  const nested: Handle[] = [];
  let places: Map<object, number> | undefined;
  const placeOf = (buffer: object): number => {
    const known = (places ??= new Map()).get(buffer) as number | undefined;
    if (known !== undefined) return known;
    places.set(buffer, nested.length);
    if (!types.isArrayBuffer(buffer)) return nested.push(packMemory(buffer)) - 1;
    const later = { kind: 'buffer', bytes: NO_BYTES, maxLength: maxLengthOf(buffer) } as const;
    return nested.push(moved.includes(buffer) ? later : packBuffer(buffer)) - 1;
  };
  const isWhole = (buffer: ArrayBufferLike, size: number): boolean =>
    !types.isArrayBuffer(buffer) ||
    moved.includes(buffer) ||
    // The bytes around a view stay the host's, unless it gives the buffer away.
    (size === buffer.byteLength && (size >= LARGE_BYTES || maxLengthOf(buffer) !== undefined));
  const exportObject = (object: object): number | undefined => {
    if (ArrayBuffer.isView(object)) {
      const { buffer, byteLength } = object;
      return isWhole(buffer, byteLength)
        ? nested.push(packView(object, placeOf(buffer))) - 1
        : undefined;
    }
    if (object instanceof SharedBuffer) return placeOf(object);
    if (Symbol.toStringTag in object && types.isAnyArrayBuffer(object)) {
      return isWhole(object, object.byteLength) ? placeOf(object) : undefined;
    }
    const handle = handleOf(object);
    if (handle && 'target' in handle) handle.target.retain();
    return handle && nested.push(handle) - 1;
  };
  const bytes = yield* encoding(value, exportObject, false);
  for (const buffer of moved) {
    const [handle, taken] = [nested[places?.get(buffer) ?? -1], move(buffer)];
    if (handle?.kind === 'buffer') handle.bytes = new Uint8Array(taken);
  }
  return { bytes, nested };
}

/** One guest's bytes never reach another's V8. */
export function rewrite(serialized: Serialized): Serialized {
  const nested = [...serialized.nested];
  const places = new Map<object, number>();
  const tokens: object[] = [];
  const tokenAt = (index: number): object => {
    places.set((tokens[index] ??= {}), index);
    return tokens[index];
  };
  const value = atOnce(decoding(serialized, tokenAt));
  const buffers = new Map<ArrayBufferLike, number>();
  const exportObject = (object: object): number | undefined => {
    if (!ArrayBuffer.isView(object))
      return places.get(object) ?? buffers.get(object as ArrayBuffer);
    // The encoder would keep back the bytes around it.
    const buffer = object.buffer as ArrayBuffer;
    if (!buffers.has(buffer)) {
      if (object.byteLength === buffer.byteLength) return undefined;
      buffers.set(
        buffer,
        nested.push({ kind: 'buffer', bytes: new Uint8Array(buffer), maxLength: undefined }) - 1,
      );
    }
    return nested.push(packView(object, buffers.get(buffer) ?? 0)) - 1;
  };
  return { bytes: atOnce(encoding(value, exportObject, true)), nested };
}
