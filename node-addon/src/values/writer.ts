// A growing message, bounded by the protocol's limit.
import { MAX_MESSAGE_SIZE, Tag } from '../protocol/schema';
import { MB, tooLarge } from './format';

export const SHORT = 48;
const SCRATCH_SIZE = 64 * 1024;
const LONGEST_COPY = 16 * MB;
const NO_BYTES = Buffer.alloc(0);

/** Where a message starts. A Writer takes it, because a getter may start another message. */
let scratch: Buffer | undefined;

export class Writer {
  bytes: Buffer = NO_BYTES;
  size = 0;
  #finished = false;

  byte(byte: number): void {
    const offset = this.advance(1);
    this.bytes[offset] = byte;
  }

  /** A byte, and then the low 32 bits of `value` as a varint. */
  tagged(tag: number, value: number): void {
    let offset = this.advance(6);
    const { bytes } = this;
    bytes[offset++] = tag;
    for (; value >>> 7; value >>>= 7) bytes[offset++] = value | 128;
    bytes[offset] = value;
    this.size = offset + 1;
  }

  /** Writes a constant, a number or a short string in Latin-1. Any other value writes nothing. */
  simple(value: unknown): boolean {
    if (typeof value === 'number') {
      if ((value | 0) !== value || Object.is(value, -0)) this.double(Tag.double, value);
      else this.tagged(Tag.int32, (value << 1) ^ (value >> 31));
    } else if (typeof value === 'string' && value.length <= SHORT) {
      this.byte(Tag.latin1);
      if (this.shortText(value)) return true;
      this.size -= 2 + value.length;
      return false;
    } else if (typeof value === 'boolean') this.byte(value ? Tag.true : Tag.false);
    else if (value === undefined || value === null)
      this.byte(value === null ? Tag.null : Tag.undefined);
    else return false;
    return true;
  }

  double(tag: number, value: number): void {
    const offset = this.advance(9);
    this.bytes[offset] = tag;
    this.bytes.writeDoubleLE(value, offset + 1);
  }

  /** Writes a length below 128, and `text` with no call into Node. False if it is not Latin-1. */
  shortText(text: string): boolean {
    const { length } = text;
    const offset = this.advance(1 + length);
    const { bytes } = this;
    let all = 0;
    bytes[offset] = length;
    for (let i = 0; i < length; i++) all |= bytes[offset + 1 + i] = text.charCodeAt(i);
    return all <= 0xff;
  }

  /** May replace `bytes`. The caller must fill every byte, because they are not zeroed. */
  advance(size: number): number {
    this.reserve(size);
    return (this.size += size) - size;
  }

  reserve(size: number): void {
    if (this.size + size > this.bytes.length) this.grow(this.size + size);
  }

  /** Pages that are never written take no memory, so a large message moves for the last time. */
  grow(needed: number): void {
    if (needed > MAX_MESSAGE_SIZE) throw tooLarge();
    if (needed <= SCRATCH_SIZE) {
      this.bytes = scratch ?? Buffer.allocUnsafeSlow(SCRATCH_SIZE);
      scratch = undefined;
    } else {
      const size = needed > LONGEST_COPY ? MAX_MESSAGE_SIZE : Math.min(4 * needed, LONGEST_COPY);
      this.bytes = this.copyTo(Buffer.allocUnsafeSlow(size));
    }
  }

  /** Copies the message to the start of `target`, and gives the scratch buffer back. */
  copyTo(target: Buffer): Buffer {
    const { bytes, size } = this;
    if (size > 64) bytes.copy(target, 0, 0, size);
    else for (let i = 0; i < size; i++) target[i] = bytes[i] ?? 0;
    if (bytes.length === SCRATCH_SIZE) scratch = bytes;
    return target;
  }

  /** The message, with no room around it that it would keep alive. */
  finish(): Buffer {
    if (this.size > 4 * MB) return this.bytes.subarray(0, this.size);
    if (!this.#finished) this.bytes = this.copyTo(Buffer.allocUnsafe(this.size));
    this.#finished = true;
    return this.bytes;
  }
}
