// HMAC, HKDF and PBKDF2.
import { memberOf } from '../crypto/keys';
import { checked, failure, hash, parameter, randomBytes } from '../crypto/natives';
import {
  type Algorithm,
  type KeyData,
  type Material,
  type Params,
  dataError,
  firstBits,
  hashOf,
  operationError,
  requireJwkType,
} from './algorithm';

/** The bytes of a raw key or of a JWK. */
export function secretIn(data: KeyData): OwnBytes {
  if (data.format !== 'jwk') return data.bytes;
  requireJwkType(data.jwk, 'oct');
  return parameter(memberOf(data.jwk, 'k'));
}

const blockBits = ({ hash }: Params): number => (['SHA-1', 'SHA-256'].includes(hash) ? 512 : 1024);

function hmacKey({ name, hash }: Params, bytes: Uint8Array, length: number): Material {
  return { type: 'secret', algorithm: { name, hash, length }, bytes: firstBits(bytes, length) };
}

const HMAC_KEY = 'hash:hash length?:long';

export const HMAC: Algorithm = {
  operations: { sign: '', generateKey: HMAC_KEY, importKey: HMAC_KEY, length: HMAC_KEY },
  usages: { secret: ['sign', 'verify'] },
  formats: ['raw', 'jwk'],
  jwkNames: ({ hash = '' }) => [`HS${hash.slice(4)}`],

  generate(params) {
    const length = params.length ?? blockBits(params);
    if (length === 0) throw operationError('An HMAC key cannot be empty.');
    return hmacKey(params, parameter(randomBytes(Math.ceil(length / 8))), length);
  },

  read(params, data) {
    const bytes = secretIn(data);
    if (bytes.length === 0) throw dataError('An HMAC key cannot be empty.');
    const length = params.length ?? 8 * bytes.length;
    if (Math.ceil(length / 8) !== bytes.length) throw dataError("The length is not the key's.");
    return hmacKey(params, bytes, length);
  },

  length(params) {
    if (params.length === 0) throw new TypeError('An HMAC key cannot be empty.');
    return params.length ?? blockBits(params);
  },

  sign(_, key, data, signature) {
    const mac = hash(hashOf(key.algorithm), data, key.bytes);
    return signature ? engine.areEqual(mac, signature) : mac;
  },
};

function derivation(
  deriveBits: string,
  fill: (params: Params, secret: OwnBytes, out: OwnBytes) => OrReason,
): Algorithm {
  return {
    operations: { deriveBits, importKey: '', length: '' },
    usages: { secret: ['deriveKey', 'deriveBits'] },
    formats: ['raw'],
    jwkNames: () => [],
    read: ({ name }, data) => ({ type: 'secret', algorithm: { name }, bytes: secretIn(data) }),
    length: () => null,

    derive(params, key, bits) {
      if (bits === null || bits % 8 !== 0) {
        throw operationError('The length must be a multiple of 8.');
      }
      const out = new Uint8Array(bits / 8);
      checked(fill(params, key.bytes, out));
      return out;
    },
  };
}

export const HKDF = derivation('hash:hash info:bytes salt:bytes', (params, secret, out) =>
  engine.hkdf(hashOf(params), secret, parameter(params.salt), parameter(params.info), out),
);

export const PBKDF2 = derivation('hash:hash iterations:long salt:bytes', (params, secret, out) => {
  if (params.iterations === 0) throw failure('BAD_ITERATION_COUNT', 'PBKDF2 needs an iteration.');
  return engine.pbkdf2(hashOf(params), secret, parameter(params.salt), params.iterations, out);
});
