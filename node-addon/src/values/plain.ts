// Writes the commonest messages, of a few numbers, booleans and short strings, without the setting up
// that encode.ts does. Both functions decline any other. engine/plain-values.h is the other end.
import { Outcome } from '../protocol/schema';
import { Tag, VERSION } from './format';

const MAX_ARGUMENTS = 8;
const MAX_LENGTH = 127;
const DECLINED = -1;

const scratch = new Uint8Array((MAX_ARGUMENTS + 2) * (MAX_LENGTH + 2));
const doubles = new DataView(scratch.buffer);
scratch.set([Tag.version, VERSION]);

/** Each of these returns where the next byte goes. */
function putNumber(value: number, at: number): number {
  if (!Object.is(value | 0, value)) {
    scratch[at] = Tag.double;
    doubles.setFloat64(at + 1, value, true);
    return at + 9;
  }
  scratch[at++] = Tag.int32;
  let zigzag = ((value << 1) ^ (value >> 31)) >>> 0;
  for (; zigzag >= 128; zigzag >>>= 7) scratch[at++] = zigzag | 128;
  scratch[at] = zigzag;
  return at + 1;
}

function putText(text: string, at: number): number {
  if (text.length > MAX_LENGTH) return DECLINED;
  scratch[at++] = Tag.oneByteString;
  scratch[at++] = text.length;
  let all = 0;
  for (let i = 0; i < text.length; i++) all |= scratch[at++] = text.charCodeAt(i);
  return all > 0xff ? DECLINED : at;
}

function put(value: unknown, at: number): number {
  if (at === DECLINED) return at;
  if (typeof value === 'number') return putNumber(value, at);
  if (typeof value === 'string') return putText(value, at);
  if (typeof value === 'boolean') scratch[at] = value ? Tag.true : Tag.false;
  else if (value === undefined) scratch[at] = Tag.undefined;
  else if (value === null) scratch[at] = Tag.null;
  else return DECLINED;
  return at + 1;
}

/** Adds the third value, which says that there are no errors. */
function finish(at: number): Uint8Array {
  const message = new Uint8Array(at + 1);
  for (let i = 0; i < at; i++) message[i] = scratch[i] ?? 0;
  message[at] = Tag.undefined;
  return message;
}

export function plainOutcome(value: unknown): Uint8Array | undefined {
  const at = put(value, putNumber(Outcome.returned, 2));
  return at === DECLINED ? undefined : finish(at);
}

/** `args` must have no getter, which could write over the scratch. */
export function plainCall(name: string, args: readonly unknown[]): Uint8Array | undefined {
  let at = putText(name, 2);
  if (at === DECLINED || args.length > MAX_ARGUMENTS) return undefined;
  scratch[at++] = Tag.denseArray;
  scratch[at++] = args.length;
  for (const each of args) at = put(each, at);
  if (at === DECLINED) return undefined;
  scratch[at++] = Tag.denseArrayEnd;
  scratch[at++] = 0;
  scratch[at++] = args.length;
  return finish(at);
}
