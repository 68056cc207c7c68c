// Random values, digests and HMAC. Every random byte comes from the monitor, so a reset repeats none.
// Globals: CryptoKey, crypto
import { KEY, domError, nameClass, requireKey, toBytes, toText } from './shared/idl';
import { callPrivate } from './shared/private';

const BLOCK_SIZES = { 'SHA-1': 64, 'SHA-256': 64, 'SHA-384': 128, 'SHA-512': 128 };
const BASE64URL = { __proto__: null, alphabet: 'base64url', omitPadding: true } as const;

type HashName = keyof typeof BLOCK_SIZES;
type Algorithm = string | { name: unknown; hash?: Algorithm; length?: number };

function nameOf(algorithm: Algorithm | undefined): string {
  if (algorithm === undefined) throw new TypeError('An algorithm is missing.');
  return toText(typeof algorithm === 'object' ? algorithm.name : algorithm).toUpperCase();
}

function unsupported(what: string): Error {
  return domError('NotSupportedError', `${what} is not supported.`);
}

function hashOf(algorithm: Algorithm | undefined): HashName {
  const name = nameOf(algorithm);
  if (!Object.hasOwn(BLOCK_SIZES, name)) throw unsupported(`The algorithm ${name}`);
  return name as HashName;
}

function requireHmac(algorithm: Algorithm): Exclude<Algorithm, string> {
  if (nameOf(algorithm) !== 'HMAC') throw unsupported(`The algorithm ${nameOf(algorithm)}`);
  return typeof algorithm === 'object' ? algorithm : { name: algorithm };
}

interface Secret {
  bytes: Uint8Array;
  /** A script can change the one in the key's `algorithm`. */
  hash: HashName;
}

const secrets = new WeakMap<object, Secret>();

export class CryptoKey {
  readonly type = 'secret';
  readonly algorithm: { name: string; hash: { name: HashName }; length: number };
  readonly usages: readonly string[];

  constructor(
    key: unknown,
    secret: Uint8Array,
    hash: HashName,
    readonly extractable: boolean,
    usages: Iterable<string>,
  ) {
    requireKey(key);
    this.usages = Object.freeze([...new Set(usages)]);
    if (this.usages.length === 0 || this.usages.some((use) => use !== 'sign' && use !== 'verify')) {
      throw domError('SyntaxError', "An HMAC key's usages are 'sign' and 'verify'.");
    }
    if (secret.length === 0) throw domError('DataError', 'A key cannot be empty.');
    this.algorithm = { name: 'HMAC', hash: { name: hash }, length: 8 * secret.length };
    // It is not frozen, because a promise must be able to hide a script's `then` from it.
    for (const name of Object.keys(this)) {
      Object.defineProperty(this, name, { writable: false, configurable: false });
    }
    secrets.set(this, { bytes: secret, hash });
  }
}
nameClass(CryptoKey, 'CryptoKey');

function secretOf(key: CryptoKey, use: string): Secret {
  const secret = secrets.get(key);
  if (!secret) throw new TypeError('The key must be a CryptoKey.');
  if (use === 'export' ? key.extractable : key.usages.includes(use)) return secret;
  throw domError('InvalidAccessError', `The key does not allow '${use}'.`);
}

/** With `secret`, it is an HMAC. */
function digest(hash: HashName, data: unknown, secret?: Uint8Array): Uint8Array {
  return callPrivate('hashes', 'digest', hash, toBytes(data), secret);
}

function mac(algorithm: Algorithm, key: CryptoKey, use: string, data: unknown): Uint8Array {
  requireHmac(algorithm);
  const { bytes, hash } = secretOf(key, use);
  return digest(hash, data, bytes);
}

function random(size: number): Uint8Array {
  const bytes = new Uint8Array(size);
  engine.fillRandom(bytes);
  return bytes;
}

function promised<A extends unknown[], R>(action: (...args: A) => R): (...args: A) => Promise<R> {
  return (...args) =>
    new Promise((resolve) => {
      resolve(action(...args));
    });
}

const subtle = {
  digest: promised((algorithm: Algorithm, data: unknown) => digest(hashOf(algorithm), data).buffer),

  generateKey: promised((algorithm: Algorithm, extractable: boolean, usages: string[]) => {
    const { hash, length } = requireHmac(algorithm);
    const name = hashOf(hash);
    const size = length === undefined ? BLOCK_SIZES[name] : Math.ceil(length / 8);
    return new CryptoKey(KEY, random(size), name, extractable, usages);
  }),

  importKey: promised(
    (
      format: string,
      data: unknown,
      algorithm: Algorithm,
      extractable: boolean,
      usages: string[],
    ) => {
      const hash = hashOf(requireHmac(algorithm).hash);
      if (format === 'raw')
        return new CryptoKey(KEY, toBytes(data).slice(), hash, extractable, usages);
      if (format !== 'jwk') throw unsupported(`The format ${format}`);
      const { kty, k } = data as Record<string, unknown>;
      if (kty !== 'oct' || typeof k !== 'string')
        throw domError('DataError', 'It is not an HMAC key.');
      return new CryptoKey(KEY, Uint8Array.fromBase64(k, BASE64URL), hash, extractable, usages);
    },
  ),

  exportKey: promised((format: string, key: CryptoKey) => {
    const { bytes, hash } = secretOf(key, 'export');
    if (format === 'raw') return bytes.slice().buffer;
    if (format !== 'jwk') throw unsupported(`The format ${format}`);
    const alg = hash.replace('SHA-', 'HS');
    return { kty: 'oct', k: bytes.toBase64(BASE64URL), alg, key_ops: [...key.usages], ext: true };
  }),

  sign: promised(
    (algorithm: Algorithm, key: CryptoKey, data: unknown) =>
      mac(algorithm, key, 'sign', data).buffer,
  ),

  verify: promised((algorithm: Algorithm, key: CryptoKey, signature: unknown, data: unknown) => {
    const given = toBytes(signature);
    const right = mac(algorithm, key, 'verify', data);
    // Every byte is compared, so that the time says nothing of where they differ.
    const difference = right.reduce((bits, byte, i) => bits | (byte ^ (given[i] ?? 0)), 0);
    return difference === 0 && given.length === right.length;
  }),
};

export const crypto = {
  subtle,

  getRandomValues<T>(array: T): T {
    const kind = ArrayBuffer.isView(array) && toText(Reflect.get(array, Symbol.toStringTag));
    if (!kind || !/int/i.test(kind)) {
      throw domError('TypeMismatchError', 'The array must be a typed array of integers.');
    }
    const bytes = toBytes(array);
    if (bytes.length > 65536) throw domError('QuotaExceededError', 'The limit is 65536 bytes.');
    engine.fillRandom(bytes);
    return array;
  },

  randomUUID(): string {
    const bytes = random(16);
    bytes[6] = ((bytes[6] ?? 0) & 0x0f) | 0x40;
    bytes[8] = ((bytes[8] ?? 0) & 0x3f) | 0x80;
    return bytes.toHex().replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  },
};
