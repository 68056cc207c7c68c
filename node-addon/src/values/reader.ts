// Bounded reading of a hostile message.
import { Tag } from './format';

/** No sound engine would have sent this. */
export class MalformedMessage extends Error {}

/** Keys recur, and comparing one is much faster than making it again. */
const SHORT = 16;
const recent = new Array<string>(1024).fill('');

export class Reader {
  readonly #bytes: Buffer;
  #offset = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get remaining(): number {
    return this.#bytes.length - this.#offset;
  }

  byte(): number {
    const byte = this.#bytes[this.#offset++];
    if (byte === undefined) throw new MalformedMessage();
    return byte;
  }

  /** The next tag, or undefined at the end. */
  peek(): number | undefined {
    while (this.#bytes[this.#offset] === Tag.padding) this.#offset++;
    return this.#bytes[this.#offset];
  }

  tag(): number {
    this.peek();
    return this.byte();
  }

  /** Takes the next tag if it is `tag`. */
  accept(tag: number): boolean {
    const found = this.peek() === tag;
    if (found) this.#offset++;
    return found;
  }

  /** At most 35 bits. */
  varint(): number {
    let value = 0;
    for (let scale = 1; scale < 2 ** 35; scale *= 128) {
      const byte = this.byte();
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    throw new MalformedMessage();
  }

  double(): number {
    return this.#bytes.readDoubleLE(this.#advance(8));
  }

  /** A view, not a copy. */
  bytes(size: number): Buffer {
    return this.#bytes.subarray(this.#advance(size), this.#offset);
  }

  text(size: number, encoding: 'latin1' | 'utf16le'): string {
    const [bytes, start] = [this.#bytes, this.#advance(size)];
    if (size > SHORT || encoding !== 'latin1') return bytes.toString(encoding, start, start + size);
    let hash = size;
    for (let i = 0; i < size; i++) hash = (31 * hash + (bytes[start + i] ?? 0)) | 0;
    const known = recent[(hash &= recent.length - 1)] ?? '';
    let same = known.length === size;
    for (let i = 0; same && i < size; i++) same = known.charCodeAt(i) === bytes[start + i];
    return same ? known : (recent[hash] = bytes.toString(encoding, start, start + size));
  }

  #advance(size: number): number {
    if (size > this.remaining) throw new MalformedMessage();
    this.#offset += size;
    return this.#offset - size;
  }
}
