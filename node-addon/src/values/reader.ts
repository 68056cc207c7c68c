// Bounded reading of a hostile message.
import { Tag } from '../protocol/schema';

/** No sound engine would have sent this. */
export class MalformedMessage extends Error {}

export function malformed(): never {
  throw new MalformedMessage();
}

// No message can hold a symbol, so these are never taken for values.
export const [END, HOLE, OTHER] = [Symbol(), Symbol(), Symbol()];
/** What the first tags stand for. */
const CONSTANTS = [END, HOLE, undefined, null, false, true];

/** Keys recur, and V8 is much faster with a string that has been a key before. */
const recent = new Array<string>(1024).fill('');
/** For each length of text that is faster to make here than by a call into Node. */
const CODES = Array.from({ length: 24 }, (_, length) => Array.from({ length }, () => 0));

export class Reader {
  constructor(
    readonly bytes: Buffer,
    public offset: number,
    readonly end: number,
  ) {}

  byte(): number {
    return this.bytes[this.advance(1)] ?? malformed();
  }

  /** At most 35 bits. */
  varint(): number {
    let value = 0;
    for (let scale = 1; scale < 2 ** 35; scale *= 128) {
      const byte = this.byte();
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    return malformed();
  }

  /** What follows `tag`, if that is a constant's or a number's, and else OTHER. */
  simple(tag: number): unknown {
    if (tag < Tag.int32) return CONSTANTS[tag];
    if (tag !== Tag.int32) return tag === Tag.double ? this.double() : OTHER;
    const zigzag = this.varint();
    return (zigzag >>> 1) ^ -(zigzag & 1);
  }

  double(): number {
    return this.bytes.readDoubleLE(this.advance(8));
  }

  /** A view, not a copy. */
  view(size: number): Buffer {
    return this.bytes.subarray(this.advance(size), this.offset);
  }

  text(size: number, encoding: 'latin1' | 'utf16le'): string {
    const [bytes, start, codes] = [this.bytes, this.advance(size), CODES[size]];
    if (!codes || encoding !== 'latin1') return bytes.toString(encoding, start, start + size);
    for (let i = 0; i < size; i++) codes[i] = bytes[start + i] ?? 0;
    return String.fromCharCode(...codes);
  }

  key(size: number): string {
    const [bytes, start] = [this.bytes, this.advance(size)];
    let hash = size;
    for (let i = 0; i < size; i++) hash = (31 * hash + (bytes[start + i] ?? 0)) | 0;
    const known = recent[(hash &= recent.length - 1)] ?? '';
    let same = known.length === size;
    for (let i = 0; same && i < size; i++) same = known.charCodeAt(i) === bytes[start + i];
    return same ? known : (recent[hash] = bytes.toString('latin1', start, start + size));
  }

  advance(size: number): number {
    if (size > this.end - this.offset) malformed();
    return (this.offset += size) - size;
  }
}
