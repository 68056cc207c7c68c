// A growing message, bounded by the protocol's limit.
import { MAX_MESSAGE_SIZE } from '../protocol/schema';
import { tooLarge } from './format';

const SLAB_SIZE = 16 * 1024;
const LEAST_ROOM = 2 * 1024;

/** Messages follow one another in a slab. A Writer takes it, and a getter may start another. */
let spare: Slab | undefined;

class Slab {
  readonly buffer: ArrayBuffer;
  readonly bytes: Buffer;
  used = 0;

  constructor(size: number) {
    const bytes = Buffer.allocUnsafeSlow(size);
    [this.bytes, this.buffer] = [bytes, bytes.buffer];
  }
}

export class Writer {
  #slab = spare ?? new Slab(SLAB_SIZE);
  #bytes = this.#slab.bytes;
  #start = this.#slab.used;
  #end = this.#start;

  constructor() {
    spare = undefined;
  }

  finish(): Buffer {
    const slab = this.#slab;
    slab.used = this.#end;
    if (slab.bytes.length === SLAB_SIZE && slab.used + LEAST_ROOM <= SLAB_SIZE) spare = slab;
    return Buffer.from(slab.buffer, this.#start, this.#end - this.#start);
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
    if (length > 64) return false;
    const offset = this.#advance(2 + length);
    const bytes = this.#bytes;
    let all = 0;
    for (let i = 0; i < length; i++) all |= bytes[offset + 2 + i] = text.charCodeAt(i);
    bytes[offset] = tag;
    bytes[offset + 1] = length;
    if (all > 0xff) this.#end = offset;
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
    if (this.#end + size > this.#bytes.length) this.#move(this.#end - this.#start + size);
    return (this.#end += size) - size;
  }

  #move(needed: number): void {
    if (needed > MAX_MESSAGE_SIZE) throw tooLarge();
    const held = this.#end - this.#start;
    this.#slab = new Slab(Math.min(Math.max(needed + held, SLAB_SIZE), MAX_MESSAGE_SIZE));
    this.#end = this.#bytes.copy(this.#slab.bytes, 0, this.#start, this.#end);
    this.#bytes = this.#slab.bytes;
    this.#start = 0;
  }
}
