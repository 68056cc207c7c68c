// Most messages hold only a few numbers and short strings, and setting up an Encoder or a Decoder
// takes longer than copying those. These two functions do without, and decline any other message.
import { Tag } from '../protocol/schema';
import { OTHER, Reader } from './reader';
import { SHORT, Writer } from './writer';

const MAX_ITEMS = 8;
/** The largest such message. */
export const FLAT_SIZE = (MAX_ITEMS + 2) * (SHORT + 2);
/** The most of the host's heap that its values take. */
export const FLAT_COST = 2 * FLAT_SIZE;

const out = new Writer();

/**
 * Returns the size, or 0. After a name, `second` is a list of arguments, which must have no getter.
 * `target` has room for FLAT_SIZE.
 */
export function writeFlat(target: Buffer, first: unknown, second: unknown): number {
  out.bytes = target;
  out.size = 0;
  if (!out.simple(first)) return 0;
  if (typeof first !== 'string') return out.simple(second) ? out.size : 0;
  const list = second as unknown[];
  if (list.length > MAX_ITEMS) return 0;
  out.tagged(Tag.array, list.length);
  for (const item of list) if (!out.simple(item)) return 0;
  out.byte(Tag.end);
  return out.size;
}

function read(input: Reader, tag = input.byte()): unknown {
  const value = tag === Tag.latin1 ? input.text(input.varint(), 'latin1') : input.simple(tag);
  return typeof value === 'symbol' ? OTHER : value;
}

/** Returns the two values, of which the second may be a list. It declines what is malformed too. */
export function readFlat(message: Buffer, size: number): unknown[] | undefined {
  if (size > FLAT_SIZE) return undefined;
  try {
    const input = new Reader(message, 0, size);
    const first = read(input);
    if (first === OTHER || input.offset === size) return undefined;
    const tag = input.byte();
    const second = tag === Tag.array ? readList(input, input.varint()) : read(input, tag);
    return second !== OTHER && input.offset === size ? [first, second] : undefined;
  } catch {
    return undefined;
  }
}

function readList(input: Reader, length: number): unknown {
  if (length > MAX_ITEMS) return OTHER;
  const list = new Array<unknown>(length);
  for (let i = 0; i < length; i++) if ((list[i] = read(input)) === OTHER) return OTHER;
  return input.byte() === Tag.end ? list : OTHER;
}
