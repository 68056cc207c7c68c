// The arguments and the results of a dcall.
import { check } from '../base/check';
import { SharedBuffer } from './shared-buffer';

export const WORD_COUNT = 6;

/** A whole number that fits in 64 bits, signed or not. A buffer stands for its `id`. */
export type Word = bigint | number | boolean | SharedBuffer;

/** Signed. They come from the domain, so they are hostile. */
export type Words = [bigint, bigint, bigint, bigint, bigint, bigint];

export const INTEGER = {
  type: ['number', 'bigint'],
  expected: 'a safe integer, or a BigInt that fits in 64 bits',
  holds: (value: number | bigint) =>
    typeof value === 'number'
      ? Number.isSafeInteger(value)
      : value >= -(2n ** 63n) && value < 2n ** 64n,
};

/** `what` names one of `values` in an error. Words that are left over are 0. */
export function packWords(what: string, values: readonly Word[], into: BigInt64Array): void {
  if (values.length > WORD_COUNT) {
    throw new RangeError(`A dcall has at most 6 words each way, not ${String(values.length)}`);
  }
  into.fill(0n);
  for (const [i, value] of values.entries()) {
    if (value instanceof SharedBuffer) {
      into[i] = value.id;
      continue;
    }
    if (typeof value !== 'boolean' && !Number.isSafeInteger(value)) check(what, value, INTEGER);
    into[i] = BigInt(value);
  }
}

export function unpackWords(words: BigInt64Array): Words {
  return [words[0], words[1], words[2], words[3], words[4], words[5]] as Words;
}
