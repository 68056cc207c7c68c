// Primes of a given form. BoringSSL's own search never ends for some forms, and overshoots the size.
import { checked, failure, randomBytes } from '../crypto/natives';

const MAX_BITS = 16384;
const SIEVE_LIMIT = 2 ** 14;
/** How many candidates are sifted at once. */
const WINDOW = 2 ** 13;

export const toBigInt = (bytes: Uint8Array): bigint => BigInt(`0x0${bytes.toHex()}`);

export function fromBigInt(number: bigint): OwnBytes {
  const hex = number.toString(16);
  return Uint8Array.fromHex(hex.length % 2 === 0 ? hex : `0${hex}`);
}

export const isPrime = (number: bigint): boolean => checked(engine.isPrime(fromBigInt(number), 0));

/** Fermat's test, which costs far less than `isPrime` does for a prime. */
function mayBePrime(number: bigint): boolean {
  if (number < 4n) return true;
  const power = engine.modPow(fromBigInt(2n), fromBigInt(number - 1n), fromBigInt(number));
  return typeof power !== 'string' && toBigInt(power) === 1n;
}

function smallPrimes(): number[] {
  const primes = [2];
  for (let n = 3; n < SIEVE_LIMIT; n += 2) {
    let i = 0;
    let prime = 2;
    while (prime * prime <= n && n % prime !== 0) prime = primes[++i] ?? n;
    if (prime * prime > n) primes.push(n);
  }
  return primes;
}

/** Marks each `first + i * step` that one of `primes` rules out. */
function sift(first: bigint, step: bigint, safe: boolean, primes: number[]): Uint8Array {
  const ruledOut = new Uint8Array(WINDOW);
  for (const prime of primes) {
    const stride = Number(step % BigInt(prime));
    let rest = Number(first % BigInt(prime));
    for (let i = 0; i < prime && i < WINDOW; i++, rest = (rest + stride) % prime) {
      // A safe prime is 2q + 1, so an odd prime that leaves 1 divides q.
      if (rest !== 0 && !(safe && rest === 1 && prime !== 2)) continue;
      for (let at = i; at < WINDOW; at += prime) ruledOut[at] = 1;
    }
  }
  return ruledOut;
}

/** A prime of `bits` bits that leaves `rest` when divided by `step`. If `safe`, half of it is too. */
export function findPrime(bits: number, safe: boolean, step: bigint, rest: bigint): OwnBytes {
  if (bits > MAX_BITS) throw failure('BIGNUM_TOO_LONG');
  if (bits < (safe ? 3 : 2)) throw failure('BITS_TOO_SMALL', undefined, 'BN_');
  const least = 1n << BigInt(bits - 1);
  const primes = bits > 64 ? smallPrimes() : [];
  for (;;) {
    const start = least + (toBigInt(randomBytes(Math.ceil(bits / 8))) % least);
    const first = start - (start % step) + rest;
    const ruledOut = sift(first, step, safe, primes);
    for (let i = 0, number = first; i < WINDOW && number < 2n * least; i++, number += step) {
      if (number < least || ruledOut[i] === 1) continue;
      const needed = safe ? [number, number >> 1n] : [number];
      if (needed.every(mayBePrime) && needed.every(isPrime)) return fromBigInt(number);
    }
  }
}
