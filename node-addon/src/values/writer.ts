// A growing message, bounded by the protocol's limit.
import { MAX_MESSAGE_SIZE } from '../protocol';
import { tooLarge } from './format';

export class Writer {
  #bytes = Buffer.allocUnsafe(128);
  #size = 0;

  finish(): Buffer {
    return this.#bytes.subarray(0, this.#size);
  }

  byte(byte: number): void {
    const offset = this.#advance(1);
    this.#bytes[offset] = byte;
  }

  varint(value: number): void {
    for (; value >= 128; value = Math.floor(value / 128)) this.byte((value & 127) | 128);
    this.byte(value);
  }

  double(value: number): void {
    const offset = this.#advance(8);
    this.#bytes.writeDoubleLE(value, offset);
  }

  bytes(bytes: Uint8Array): void {
    const offset = this.#advance(bytes.length);
    this.#bytes.set(bytes, offset);
  }

  /** Writes `tag` and a short text in Latin-1, if that is what it is. It saves a call into Node. */
  shortText(tag: number, text: string): boolean {
    const { length } = text;
    const offset = this.#size;
    if (length > 64) return false;
    this.#advance(2 + length);
    const bytes = this.#bytes;
    let all = 0;
    for (let i = 0; i < length; i++) all |= bytes[offset + 2 + i] = text.charCodeAt(i);
    bytes[offset] = tag;
    bytes[offset + 1] = length;
    if (all > 0xff) this.#size = offset;
    return all <= 0xff;
  }

  text(text: string, encoding: 'latin1' | 'utf16le'): void {
    const size = encoding === 'latin1' ? text.length : 2 * text.length;
    this.varint(size);
    const offset = this.#advance(size);
    this.#bytes.write(text, offset, size, encoding);
  }

  /** May replace the buffer. The caller must fill every byte, because they are not zeroed. */
  #advance(size: number): number {
    const offset = this.#size;
    this.#size += size;
    if (this.#size > this.#bytes.length) {
      if (this.#size > MAX_MESSAGE_SIZE) throw tooLarge();
      const grown = Buffer.allocUnsafe(Math.min(this.#size + this.#bytes.length, MAX_MESSAGE_SIZE));
      this.#bytes.copy(grown, 0, 0, offset);
      this.#bytes = grown;
    }
    return offset;
  }
}
