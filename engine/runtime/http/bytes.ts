// Bytes, as bodies, blobs and forms all use them.
import { toBytes } from '../shared/idl';

export type Bytes = Uint8Array<ArrayBuffer>;

export function utf8(text: string): Bytes {
  const bytes = new Uint8Array(engine.utf8Length(text));
  engine.writeUtf8(text, bytes);
  return bytes;
}

/** The Encoding standard's "UTF-8 decode" drops a byte order mark. */
export const withoutMark = (text: string): string => (text[0] === '\ufeff' ? text.slice(1) : text);

/** A buffer that is detached has no bytes, and nor has a view that its buffer no longer covers. */
export function copyOf(source: ArrayBufferView | ArrayBufferLike): Bytes {
  try {
    return toBytes(source).slice();
  } catch (error) {
    if (error instanceof TypeError) return new Uint8Array();
    throw error;
  }
}

export function sizeOf(pieces: readonly Uint8Array[]): number {
  let size = 0;
  for (const piece of pieces) size += piece.length;
  return size;
}

/** Always a copy. */
export function join(pieces: readonly Uint8Array[]): Bytes {
  const bytes = new Uint8Array(sizeOf(pieces));
  let offset = 0;
  for (const piece of pieces) {
    bytes.set(piece, offset);
    offset += piece.length;
  }
  return bytes;
}

const PERCENT = 0x25;

/** NaN unless `byte` is a hexadecimal digit in ASCII. */
const digitOf = (byte = 0): number => parseInt(String.fromCharCode(byte), 16);

/** The URL standard's. A `%` that starts no escape stands for itself. */
export function percentDecode(text: string): Bytes {
  const bytes = utf8(text);
  let from = bytes.indexOf(PERCENT);
  if (from < 0) return bytes;
  let to = from;
  for (const { length } = bytes; from < length; to++) {
    const byte = bytes[from++] ?? 0;
    const escaped = byte === PERCENT ? 16 * digitOf(bytes[from]) + digitOf(bytes[from + 1]) : NaN;
    bytes[to] = isNaN(escaped) ? byte : escaped;
    if (!isNaN(escaped)) from += 2;
  }
  return bytes.slice(0, to);
}
