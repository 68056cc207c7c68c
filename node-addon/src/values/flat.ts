// Most messages hold only a few numbers and short strings, and setting up an Encoder or a Decoder
// takes longer than copying those. These two functions do without, and decline any other message.
import { Tag } from '../protocol/schema';
import { Reader } from './reader';
import { Writer } from './writer';

const MAX_ITEMS = 8;
const MAX_LENGTH = 48;
/** The largest such message. */
export const FLAT_SIZE = (MAX_ITEMS + 2) * (MAX_LENGTH + 2);
/** The most of the host's heap that its values take. */
export const FLAT_COST = 2 * FLAT_SIZE;

const DECLINED = Symbol();
const out = new Writer();

function write(value: unknown): boolean {
  if (typeof value === 'number') out.number(value);
  else if (typeof value === 'string') {
    out.byte(Tag.latin1);
    return value.length <= MAX_LENGTH && out.shortText(value);
  } else if (typeof value === 'boolean') out.byte(value ? Tag.true : Tag.false);
  else if (value === undefined) out.byte(Tag.undefined);
  else if (value === null) out.byte(Tag.null);
  else return false;
  return true;
}

/**
 * Returns the size, or 0. After a name, `second` is a list of arguments, which must have no getter.
 * `target` has room for FLAT_SIZE.
 */
export function writeFlat(target: Buffer, first: unknown, second: unknown): number {
  out.bytes = target;
  out.size = 0;
  if (!write(first)) return 0;
  if (typeof first !== 'string') return write(second) ? out.size : 0;
  const list = second as unknown[];
  if (list.length > MAX_ITEMS) return 0;
  out.tagged(Tag.array, list.length);
  for (const item of list) if (!write(item)) return 0;
  out.byte(Tag.end);
  return out.size;
}

function read(input: Reader, tag: number): unknown {
  switch (tag) {
    case Tag.int32:
      return input.int32();
    case Tag.double:
      return input.double();
    case Tag.latin1:
      return input.text(input.varint(), 'latin1');
    case Tag.false:
    case Tag.true:
      return tag === Tag.true;
    case Tag.undefined:
      return undefined;
    case Tag.null:
      return null;
    default:
      return DECLINED;
  }
}

/** Returns the two values, of which the second may be a list. It declines what is malformed too. */
export function readFlat(message: Buffer, size: number): unknown[] | undefined {
  try {
    return size > FLAT_SIZE ? undefined : readBoth(new Reader(message, 0, size), size);
  } catch {
    return undefined;
  }
}

function readBoth(input: Reader, size: number): unknown[] | undefined {
  const first = read(input, input.byte());
  if (first === DECLINED || input.offset === size) return undefined;
  const tag = input.byte();
  if (tag !== Tag.array) {
    const second = read(input, tag);
    return second !== DECLINED && input.offset === size ? [first, second] : undefined;
  }
  const length = input.varint();
  if (length > MAX_ITEMS) return undefined;
  const list = new Array<unknown>(length);
  for (let i = 0; i < length; i++) {
    if ((list[i] = read(input, input.byte())) === DECLINED) return undefined;
  }
  return input.byte() === Tag.end && input.offset === size ? [first, list] : undefined;
}
