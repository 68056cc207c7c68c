// What the encoder and the decoder share. `Tag` in protocol/schema.ts describes the format, and
// engine/value-format.h has the same lists of types.
import { DonkyError } from '../base/errors';

export const MAX_DEPTH = 1000;
export const MB = 2 ** 20;

export const ERROR_TYPES = [
  Error,
  EvalError,
  RangeError,
  ReferenceError,
  SyntaxError,
  TypeError,
  URIError,
];

/** By name, because not every Node has every type. */
export const VIEW_TYPES =
  'Uint8 Int8 Uint8Clamped Int16 Uint16 Int32 Uint32 Float16 Float32 Float64 BigInt64 BigUint64'
    .split(' ')
    .map((type) => `${type}Array`)
    .concat('DataView');

/** The flag of each bit, from the lowest. */
export const REGEXP_FLAGS = ['g', 'i', 'm', 'y', 'u', 's', 'l', 'd', 'v'];

/** Listing an object's keys cannot be sliced, so the decoder notes each that has more than this. */
export const MANY_KEYS = 1000;
export const withManyKeys = new WeakSet<object>();

export const LAST_INDEX = 2 ** 32 - 2;

export const mayBeIndex = (key: string): boolean => (key.charCodeAt(0) ^ 0x30) < 10;

export const isIndex = (key: string): boolean =>
  String(Math.min(Number(key) >>> 0, LAST_INDEX)) === key;

export function cloneError(message: string): Error {
  return new DOMException(message, 'DataCloneError');
}

export function limitError(excess: string): DonkyError {
  return new DonkyError('ERR_DONKY_LIMIT', `A value cannot be copied because it ${excess}`);
}

export const tooDeep = (): DonkyError =>
  limitError(`is nested more than ${String(MAX_DEPTH)} deep`);
export const tooLarge = (): DonkyError => limitError('takes more than 128 MiB');
