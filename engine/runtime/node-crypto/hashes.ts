// The binding's hashes, HMAC and key derivation.
import { HASH_SIZES, checked, failure, viewOf } from '../crypto/natives';
import {
  type Source,
  copyOf,
  decode,
  encode,
  findHash,
  job,
  nodeError,
  requireHash,
} from './binding';
import { type KeyObjectHandle, secretOf } from './keys';

const RSA_HASHES = ['md5', 'sha1', 'sha224', 'sha256', 'sha384', 'sha512'];

function outputSize(name: string, wanted: number | undefined): number {
  const size = HASH_SIZES.get(name) ?? 0;
  if (wanted === undefined || wanted === size || name.startsWith('shake')) return wanted ?? size;
  throw failure('NOT_XOF_OR_INVALID_LENGTH', `${name} has no other length.`, 'EVP_');
}

/** A hash or an HMAC that is under way. */
export class Digest {
  name = '';
  size = 0;
  #state: HashState | undefined;

  start(name: string, key?: OwnBytes, size?: number): void {
    this.name = name;
    this.size = outputSize(name, size);
    this.#state = checked(engine.newHash(name, key));
  }

  continueFrom(other: Digest, size: number | undefined): void {
    this.name = other.name;
    this.size = outputSize(other.name, size);
    this.#state = engine.copyHash(other.#started());
  }

  update(data: string | ArrayBufferView, encoding?: unknown): boolean {
    engine.updateHash(this.#started(), typeof data === 'string' ? decode(data, encoding) : data);
    return true;
  }

  digest(encoding?: unknown): unknown {
    return encode(this.#result(), encoding);
  }

  /** Nothing can be done with it afterwards. */
  finish(): OwnBytes {
    const result = this.#result();
    this.#state = undefined;
    return result;
  }

  #result(): OwnBytes {
    const out = new Uint8Array(this.size);
    checked(engine.finishHash(this.#started(), out));
    return out;
  }

  #started(): HashState {
    if (!this.#state) throw nodeError('ERR_CRYPTO_INVALID_STATE', 'Not initialised');
    return this.#state;
  }
}

class Hash extends Digest {
  constructor(from: string | Hash, size: number | undefined) {
    super();
    if (typeof from !== 'string') {
      this.continueFrom(from, size);
      return;
    }
    const name = findHash(from);
    if (name === undefined) throw new Error('Digest method not supported');
    this.start(name, undefined, size);
  }
}

class Hmac extends Digest {
  init(name: string, key: Source | KeyObjectHandle): void {
    this.start(requireHash(name), secretOf(key));
  }
}

function derived(size: number, fill: (out: OwnBytes) => OrReason): () => ArrayBuffer {
  return () => {
    const out = new Uint8Array(size);
    if (size > 0) checked(fill(out));
    return out.buffer;
  };
}

function scryptError(why: string): Error {
  return nodeError('ERR_CRYPTO_INVALID_SCRYPT_PARAMS', `Invalid scrypt params${why}`, RangeError);
}

function bytesToCompare(value: unknown, name: string): Uint8Array {
  const isBuffer = value instanceof ArrayBuffer || value instanceof SharedArrayBuffer;
  if (isBuffer || ArrayBuffer.isView(value)) return viewOf(value);
  const types = 'ArrayBuffer, Buffer, TypedArray, or DataView';
  const message = `The "${name}" argument must be an instance of ${types}.`;
  throw nodeError('ERR_INVALID_ARG_TYPE', message, TypeError);
}

/** `handleOf` gives the handle of a KeyObject. */
export const hashBinding = (handleOf: (key: object) => KeyObjectHandle): object => ({
  Hash,
  Hmac,
  getCachedAliases: () => ({ __proto__: null }),
  getHashes: () => [
    ...HASH_SIZES.keys(),
    ...['ripemd', 'rmd160'],
    ...RSA_HASHES.flatMap((name) => [`RSA-${name.toUpperCase()}`, `${name}WithRSAEncryption`]),
  ],

  oneShotDigest(given: string, _id: number, _ids: object, data: string | Source, encoding: string) {
    const name = findHash(given);
    if (name === undefined) throw new Error(`Digest method ${given} is not supported`);
    const out = new Uint8Array(outputSize(name, undefined));
    checked(engine.hash(name, undefined, decode(data), out));
    return encode(out, encoding);
  },

  timingSafeEqual(buf1: unknown, buf2: unknown): boolean {
    const [first, second] = [bytesToCompare(buf1, 'buf1'), bytesToCompare(buf2, 'buf2')];
    if (first.length === second.length) return engine.areEqual(first, second);
    const message = 'Input buffers must have the same byte length';
    throw nodeError('ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH', message, RangeError);
  },

  HKDFJob: job((given: string, key: object, salt: Source, info: Source, size: number) => {
    const name = requireHash(given);
    if (size > 255 * outputSize(name, undefined)) {
      throw nodeError('ERR_CRYPTO_INVALID_KEYLEN', 'Invalid key length', RangeError);
    }
    const secret = secretOf(handleOf(key));
    return derived(size, (out) => engine.hkdf(name, secret, copyOf(salt), copyOf(info), out));
  }),

  PBKDF2Job: job((password: Source, salt: Source, rounds: number, size: number, given: string) => {
    const name = requireHash(given);
    return derived(size, (out) => engine.pbkdf2(name, copyOf(password), copyOf(salt), rounds, out));
  }),

  ScryptJob: job(
    (
      password: Source,
      salt: Source,
      N: number,
      r: number,
      p: number,
      most: number,
      size: number,
    ) => {
      if (N < 2 || (N & (N - 1)) !== 0 || N >= 2 ** (16 * r)) throw scryptError('');
      if (128 * r * (N + p + 2) > most) throw scryptError(': memory limit exceeded');
      if (r * p > 2 ** 13) throw scryptError(': r * p cannot be over 8192');
      return derived(size, (out) => engine.scrypt(copyOf(password), copyOf(salt), N, r, p, out));
    },
  ),
});
