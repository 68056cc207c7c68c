// The binding's side of KeyObject.
import {
  CURVE_SIZES,
  type JwkMembers,
  bitLength,
  fromJwk,
  partsOf,
  toBase64Url,
  toJwk,
} from '../crypto/keys';
import { EMPTY, concat, isFailure } from '../crypto/natives';
import { type Source, copyOf, decode, nodeError, notSupported, toBuffer } from './binding';
import {
  type AsymmetricKey,
  KEY_FORMATS,
  readDer,
  readPemKey,
  toPublic,
  writeKey,
} from './key-encodings';
import { limitsIn } from './pss';

export const KEY_TYPES = { kKeyTypeSecret: 0, kKeyTypePublic: 1, kKeyTypePrivate: 2 };

/** OpenSSL's name for each curve. */
export const CURVE_NAMES = new Map<KeyKind, string>([
  ['P-224', 'secp224r1'],
  ['P-256', 'prime256v1'],
  ['P-384', 'secp384r1'],
  ['P-521', 'secp521r1'],
]);

/** How Node's lib passes a key: as a handle, or as bytes that are yet to be read. */
export type KeyArguments = [
  data: Source | KeyObjectHandle,
  format: number | undefined,
  type: number | undefined,
  passphrase: Source | undefined,
];

let contentsOf: (handle: KeyObjectHandle) => OwnBytes | AsymmetricKey;

export function secretOf(key: Source | KeyObjectHandle): OwnBytes {
  const contents = key instanceof KeyObjectHandle ? contentsOf(key) : copyOf(key);
  if (contents instanceof Uint8Array) return contents;
  throw nodeError('ERR_CRYPTO_INVALID_KEY_OBJECT_TYPE', 'The key must be secret.', TypeError);
}

/** With `orPublic`, either half of a pair will do. */
export function keyOf(orPublic: boolean, ...given: KeyArguments): AsymmetricKey {
  const [data, format, type = 0, secret] = given;
  if (data instanceof KeyObjectHandle) return contentsOf(data) as AsymmetricKey;
  const passphrase = secret && copyOf(secret);
  const key =
    format === KEY_FORMATS.kKeyFormatDER
      ? readDer(copyOf(data), type, passphrase)
      : readPemKey(engine.readUtf8(copyOf(data)), orPublic, passphrase);
  if (key.isPrivate || orPublic) return key;
  throw new Error('Failed to read private key');
}

export const keyIn = (handle: KeyObjectHandle): AsymmetricKey =>
  contentsOf(handle) as AsymmetricKey;

/** Node takes any base64, and a coordinate with more or fewer leading zeros. */
function lenientMember(jwk: JwkMembers, name: string): OwnBytes {
  const bytes = decode(jwk[name] as string, 'base64');
  const number = bytes.subarray(bytes.length - Math.ceil(bitLength(bytes) / 8));
  const size = CURVE_SIZES.get(jwk.crv as string) ?? 0;
  return concat(new Uint8Array(Math.max(0, size - number.length)), number);
}

export class KeyObjectHandle {
  #contents: OwnBytes | AsymmetricKey;

  static {
    contentsOf = (handle) => handle.#contents;
  }

  constructor(contents: OwnBytes | AsymmetricKey = EMPTY) {
    this.#contents = contents;
  }

  init(type: number, ...given: KeyArguments): void {
    if (type === KEY_TYPES.kKeyTypeSecret) this.#contents = secretOf(given[0]);
    else if (type === KEY_TYPES.kKeyTypePrivate) this.#contents = keyOf(false, ...given);
    else this.#contents = toPublic(keyOf(true, ...given));
  }

  initEDRaw(curve: string, bytes: Source, type: number): boolean {
    if (curve !== 'Ed25519' && curve !== 'X25519') throw notSupported(`The curve ${curve}`);
    const isPrivate = type === KEY_TYPES.kKeyTypePrivate;
    const der = engine.keyFromParts(curve, isPrivate, copyOf(bytes));
    if (typeof der !== 'string') this.#contents = { isPrivate, der };
    return typeof der !== 'string';
  }

  initJwk(jwk: JwkMembers, curve?: KeyKind): boolean {
    if (curve && !CURVE_SIZES.has(curve)) throw notSupported(`The curve ${curve}`);
    try {
      const der = fromJwk(curve ?? 'rsa', jwk, lenientMember);
      this.#contents = { isPrivate: jwk.d !== undefined, der };
      return true;
    } catch (error) {
      if (!isFailure(error)) throw error;
      throw nodeError(
        'ERR_CRYPTO_INVALID_JWK',
        `Invalid JWK ${curve ? 'EC' : 'RSA'} key`,
        TypeError,
      );
    }
  }

  getSymmetricKeySize(): number {
    return secretOf(this).length;
  }

  getAsymmetricKeyType(): string {
    const { der, pss } = keyIn(this);
    const [kind] = partsOf(der);
    if (pss) return 'rsa-pss';
    return CURVE_NAMES.has(kind) ? 'ec' : kind.toLowerCase();
  }

  keyDetail(): object {
    const { der, pss } = keyIn(this);
    const [kind, modulus, exponent] = partsOf(der);
    if (kind !== 'rsa') return { namedCurve: CURVE_NAMES.get(kind) };
    const limits = pss && limitsIn(pss);
    return { modulusLength: bitLength(modulus), publicExponent: exponent?.buffer, ...limits };
  }

  equals(other: KeyObjectHandle): boolean {
    // A private key has several encodings, but its public half has one.
    const bytesOf = (key: OwnBytes | AsymmetricKey): OwnBytes =>
      key instanceof Uint8Array ? key : concat(toPublic(key).der, key.pss ?? EMPTY);
    return engine.areEqual(bytesOf(this.#contents), bytesOf(other.#contents));
  }

  export(format = 0, type = 0, cipher?: string | null, passphrase?: Source): unknown {
    const key = this.#contents;
    if (key instanceof Uint8Array) return toBuffer(key.slice());
    const protection =
      typeof cipher === 'string' ? { cipher, passphrase: copyOf(passphrase ?? EMPTY) } : undefined;
    const written = writeKey(key, format, type, protection);
    return typeof written === 'string' ? written : toBuffer(written);
  }

  exportJwk(): object {
    const key = this.#contents;
    if (key instanceof Uint8Array) return { kty: 'oct', k: toBase64Url(key) };
    if (key.pss)
      throw nodeError('ERR_CRYPTO_JWK_UNSUPPORTED_KEY_TYPE', 'Unsupported JWK Key Type.');
    const jwk = toJwk(key.der);
    if (jwk.crv !== 'P-224') return jwk;
    throw nodeError('ERR_CRYPTO_JWK_UNSUPPORTED_CURVE', 'Unsupported JWK EC curve: secp224r1.');
  }
}

/** `name` is OpenSSL's or NIST's. */
export function curveNamed(name: string): KeyKind {
  for (const [kind, other] of CURVE_NAMES) if (name === kind || name === other) return kind;
  const message = `Invalid EC curve name: a tenant has ${[...CURVE_NAMES.values()].join(', ')}`;
  throw nodeError('ERR_CRYPTO_INVALID_CURVE', message, TypeError);
}
