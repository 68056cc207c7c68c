// The binding under Node's StringDecoder. Its state is a small Buffer: the bytes of an unfinished
// character, and then the fields below.
import { toBytes } from '../shared/idl';
import { BASE64, BASE64URL, ENCODINGS, type Encoding, UTF16, UTF8, textOf } from './buffer';

const MISSING = 4;
const HELD = 5;
const ENCODING = 6;

type Unfinished = [held: number, missing: number];

function unfinishedUtf8(bytes: Uint8Array, size: number): Unfinished {
  for (let held = 1; held <= Math.min(3, size); held++) {
    // The number of a byte's leading ones is the length of the character that it starts.
    const length = Math.clz32(~((bytes[size - held] ?? 0) << 24));
    if (length !== 1) return length > held && length <= 4 ? [held, length - held] : [0, 0];
  }
  return [0, 0];
}

function unfinishedEnd(
  bytes: Uint8Array,
  size: number,
  before: number,
  encoding: Encoding,
): Unfinished {
  if (encoding === UTF8) return unfinishedUtf8(bytes, size);
  if (encoding === UTF16) {
    const odd = size % 2;
    const isHighSurrogate = size >= 2 && ((bytes[size - odd - 1] ?? 0) & 0xfc) === 0xd8;
    // Before an odd byte, Node holds one only if it was holding part of it already.
    return isHighSurrogate && (!odd || (before > 0 && size === 3))
      ? [2 + odd, 2 - odd]
      : [odd, odd];
  }
  const held = encoding === BASE64 || encoding === BASE64URL ? size % 3 : 0;
  return [held, (3 - held) % 3];
}

function decode(state: Uint8Array, chunk: ArrayBufferView): string {
  const encoding = state[ENCODING] as Encoding;
  const before = state[HELD] ?? 0;
  const size = before + chunk.byteLength;
  if (size === 0) return '';
  let bytes = toBytes(chunk);
  if (before > 0) {
    const joined = new Uint8Array(size);
    for (let i = 0; i < before; i++) joined[i] = state[i] ?? 0;
    joined.set(bytes, before);
    bytes = joined;
  }
  const [held, missing] = unfinishedEnd(bytes, size, before, encoding);
  const text = textOf(bytes, encoding, 0, size - held);
  for (let i = 0; i < held; i++) state[i] = bytes[size - held + i] ?? 0;
  state[HELD] = held;
  state[MISSING] = missing;
  return text;
}

function flush(state: Uint8Array): string {
  const text = textOf(state, state[ENCODING] as Encoding, 0, state[HELD]);
  state[HELD] = state[MISSING] = 0;
  return text;
}

export const stringDecoderBinding = (): object => ({
  encodings: ENCODINGS,
  kIncompleteCharactersStart: 0,
  kIncompleteCharactersEnd: MISSING,
  kMissingBytes: MISSING,
  kBufferedBytes: HELD,
  kEncodingField: ENCODING,
  kSize: ENCODING + 1,
  decode,
  flush,
});
