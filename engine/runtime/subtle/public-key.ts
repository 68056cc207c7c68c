// RSA, NIST's curves and Curve25519.
import { bitLength, fromJwk, jwkTypeOf, partsOf } from '../crypto/keys';
import { EMPTY, PADDING, checked, parameter, signMessage } from '../crypto/natives';
import {
  type Algorithm,
  type KeyData,
  type KeyState,
  type KeyType,
  type Material,
  type Operations,
  type Params,
  accessError,
  dataError,
  firstBits,
  hashOf,
  operationError,
  requireJwkType,
  unsupported,
} from './algorithm';

const SIGNING = { public: ['verify'], private: ['sign'] };
const DERIVING = { public: [], private: ['deriveKey', 'deriveBits'] };
const CURVES = ['P-256', 'P-384', 'P-521'];

/** The encodings of Ed25519's points of small order, without the bit that has the sign. */
const SMALL_ORDER =
  /^(?:0[01](?:00){31}|e[cde](?:ff){30}7f|26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05|c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a)$/;

export function typeOfKeyIn(data: KeyData): KeyType {
  const isPrivate = data.format === 'jwk' ? data.jwk.d !== undefined : data.format === 'pkcs8';
  return isPrivate ? 'private' : 'public';
}

function readKey(kind: KeyKind, data: KeyData): OwnBytes {
  if (data.format === 'raw') return checked(engine.keyFromParts(kind, false, data.bytes));
  if (data.format === 'jwk') {
    const { jwk } = data;
    requireJwkType(jwk, jwkTypeOf(kind));
    if (kind !== 'rsa' && jwk.crv !== kind) throw dataError(`The JWK's "crv" must be "${kind}".`);
    if (jwk.oth !== undefined) throw dataError('An RSA key cannot have more than two primes.');
    return fromJwk(kind, jwk);
  }
  const key = checked(engine.readKey(data.format, data.bytes));
  const [found] = partsOf(key);
  if (found !== kind) throw dataError(`The key is for ${found}, not for ${kind}.`);
  return key;
}

function rsaKey({ name, hash }: Params, type: KeyType, bytes: OwnBytes): Material {
  const [, modulus, publicExponent = EMPTY] = partsOf(bytes);
  return {
    type,
    algorithm: { name, modulusLength: bitLength(modulus), publicExponent, hash },
    bytes,
  };
}

function rsa(operations: Operations, jwkName: (hashBits: string) => string) {
  return {
    operations: {
      ...operations,
      generateKey: 'modulusLength:long publicExponent:number hash:hash',
      importKey: 'hash:hash',
    },
    formats: ['spki', 'pkcs8', 'jwk'],
    jwkNames: ({ hash = '' }) => [jwkName(hash.slice(4))],
    read: (params, data) => rsaKey(params, typeOfKeyIn(data), readKey('rsa', data)),

    generate(params) {
      const key = engine.generateKey('rsa', params.modulusLength, parameter(params.publicExponent));
      return rsaKey(params, 'private', checked(key));
    },
  } satisfies Partial<Algorithm>;
}

export const RSASSA: Algorithm = {
  ...rsa({ sign: '' }, (bits) => `RS${bits}`),
  usages: SIGNING,
  sign: (_, { bytes: key, algorithm }, data, signature) =>
    signMessage({ key, scheme: 'plain', hash: hashOf(algorithm) }, data, signature),
};

export const RSA_PSS: Algorithm = {
  ...rsa({ sign: 'saltLength:long' }, (bits) => `PS${bits}`),
  usages: SIGNING,

  sign({ saltLength }, { bytes: key, algorithm }, data, signature) {
    // No key has room for more, and the native takes 32 signed bits.
    const saltSize = Math.min(saltLength, 2 ** 16);
    return signMessage({ key, scheme: 'pss', hash: hashOf(algorithm), saltSize }, data, signature);
  },
};

export const RSA_OAEP: Algorithm = {
  ...rsa({ encrypt: 'label?:bytes' }, (bits) => (bits === '1' ? 'RSA-OAEP' : `RSA-OAEP-${bits}`)),
  usages: { public: ['encrypt', 'wrapKey'], private: ['decrypt', 'unwrapKey'] },

  crypt({ label = EMPTY }, { bytes, algorithm }, data, encrypt) {
    const operation = encrypt ? 'publicEncrypt' : 'privateDecrypt';
    const hash = hashOf(algorithm);
    return checked(
      engine.applyRsa(bytes, operation, PADDING.oaep, hash, parameter(label), parameter(data)),
    );
  },
};

/** With no `namedCurve` among its parameters, an algorithm is named for its curve. */
function curve(operations: Operations, keyParameters: string) {
  const kindOf = ({ name, namedCurve }: Params): KeyKind => {
    if (keyParameters === '') return name as KeyKind;
    if (!CURVES.includes(namedCurve)) throw unsupported(`The curve ${namedCurve}`);
    return namedCurve as KeyKind;
  };
  const algorithmOf = ({ name, namedCurve }: Params): Material['algorithm'] =>
    keyParameters === '' ? { name } : { name, namedCurve };
  return {
    operations: { ...operations, generateKey: keyParameters, importKey: keyParameters },
    formats: ['raw', 'spki', 'pkcs8', 'jwk'],
    jwkNames: (): string[] => [],

    generate: (params) => ({
      type: 'private',
      algorithm: algorithmOf(params),
      bytes: checked(engine.generateKey(kindOf(params), 0, EMPTY)),
    }),

    read: (params, data) => ({
      type: typeOfKeyIn(data),
      algorithm: algorithmOf(params),
      bytes: readKey(kindOf(params), data),
    }),
  } satisfies Partial<Algorithm>;
}

function agree({ public: peer }: Params, key: KeyState, bits: number | null): OwnBytes {
  if (peer.type !== 'public') throw accessError("The peer's key must be public.");
  const [own, other] = [key.algorithm, peer.algorithm];
  if (own.name !== other.name || own.namedCurve !== other.namedCurve) {
    throw accessError('The keys must be of one algorithm and curve.');
  }
  const secret = checked(engine.agree(key.bytes, peer.bytes));
  if (bits === null) return secret;
  if (bits > 8 * secret.length) throw operationError('The secret has fewer bits than the length.');
  return firstBits(secret, bits);
}

export const ECDSA: Algorithm = {
  ...curve({ sign: 'hash:hash' }, 'namedCurve:text'),
  usages: SIGNING,
  jwkNames: ({ namedCurve = '' }) => [
    namedCurve === 'P-521' ? 'ES512' : `ES${namedCurve.slice(2)}`,
  ],
  sign: (params, { bytes: key }, data, signature) =>
    signMessage({ key, scheme: 'p1363', hash: hashOf(params) }, data, signature),
};

export const ECDH: Algorithm = {
  ...curve({ deriveBits: 'public:key' }, 'namedCurve:text'),
  usages: DERIVING,
  derive: agree,
};

export const X25519: Algorithm = {
  ...curve({ deriveBits: 'public:key' }, ''),
  usages: DERIVING,
  derive: agree,
};

function hasSmallOrder(encoding: Uint8Array): boolean {
  const point = encoding.slice(0, 32);
  point[31] = (point[31] ?? 0) & 0x7f;
  return SMALL_ORDER.test(point.toHex());
}

export const ED25519: Algorithm = {
  ...curve({ sign: '' }, ''),
  usages: SIGNING,
  jwkNames: () => ['Ed25519', 'EdDSA'],

  sign(_, { bytes: key }, data, signature) {
    if (signature && (hasSmallOrder(partsOf(key)[1]) || hasSmallOrder(signature))) return false;
    return signMessage({ key, scheme: 'plain' }, data, signature);
  },
};
