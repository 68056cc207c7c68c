// What the pieces of Node's `crypto` binding share: Node's lib, its errors and its jobs.
import { HASH_SIZES, parameter, viewOf } from '../crypto/natives';

export type Source = ArrayBufferView | ArrayBufferLike;
export type Internal = (id: string) => unknown;

interface NodeBuffer extends Uint8Array {
  toString(encoding?: string): string;
}

interface BufferClass {
  from(text: string, encoding?: string): NodeBuffer;
  from(buffer: ArrayBufferLike, offset: number, length: number): NodeBuffer;
  isEncoding(encoding: unknown): encoding is string;
}

export const JOB_MODES = { kCryptoJobAsync: 0, kCryptoJobSync: 1 };

let buffers: BufferClass;

export function useLibrary(internal: Internal): void {
  buffers = (internal('buffer') as { Buffer: BufferClass }).Buffer;
}

export function nodeError(code: string, message: string, type: ErrorConstructor = Error): Error {
  return Object.assign(new type(message), { code });
}

export function notSupported(what: string): Error {
  return nodeError('ERR_CRYPTO_UNSUPPORTED_OPERATION', `${what} is not supported in a tenant.`);
}

export function toBuffer(bytes: Uint8Array): NodeBuffer {
  return buffers.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Text, or a Buffer if `encoding` is not one. */
export function encode(bytes: Uint8Array, encoding: unknown): unknown {
  if (encoding === 'hex') return bytes.toHex();
  return buffers.isEncoding(encoding) ? toBuffer(bytes).toString(encoding) : toBuffer(bytes);
}

export function decode(data: string | Source, encoding?: unknown): Uint8Array {
  if (typeof data !== 'string') return viewOf(data);
  return viewOf(buffers.from(data, buffers.isEncoding(encoding) ? encoding : 'utf8'));
}

export const copyOf = (source: Source): OwnBytes => parameter(viewOf(source));

/** The natives' name for a hash, from any that OpenSSL has for it. */
export function findHash(name: string): string | undefined {
  if (HASH_SIZES.has(name)) return name;
  const plain = name
    .toLowerCase()
    .replace(/^(?:rsa-|ssl3-|ecdsa-with-|id-rsassa-pkcs1-v1_5-with-)|withrsa(?:encryption)?$/, '')
    .replace(/^(?:ripemd|rmd160|ripemd-160)$/, 'ripemd160')
    .replace(/^(sha|shake)2?-/, '$1')
    .replace(/\//, '-');
  return HASH_SIZES.has(plain) ? plain : undefined;
}

/** As `findHash`, for a use that needs a fixed length. */
export function requireHash(name: string): string {
  const found = findHash(name);
  if (found !== undefined && !found.startsWith('shake')) return found;
  throw nodeError('ERR_CRYPTO_INVALID_DIGEST', `Invalid digest: ${name}`, TypeError);
}

/**
 * A class of jobs. `prepare` throws for bad arguments, and returns the work. A tenant has no thread
 * for that, so an asynchronous job differs only in when its result comes.
 */
export function job(prepare: (...args: never[]) => () => unknown): unknown {
  return class {
    declare ondone: (...outcome: unknown[]) => void;
    readonly #mode: number;
    readonly #work: () => unknown;

    constructor(mode: number, ...args: never[]) {
      this.#mode = mode;
      this.#work = prepare(...args);
    }

    run(): unknown[] | undefined {
      let outcome: unknown[];
      try {
        outcome = [undefined, this.#work()];
      } catch (error) {
        outcome = [error, undefined];
      }
      if (this.#mode === JOB_MODES.kCryptoJobSync) return outcome;
      engine.setImmediate(() => {
        this.ondone(...outcome);
      });
      return undefined;
    }
  };
}
