// Public and private keys, and their JSON Web Key form. A key is its DER, as the natives take it.
import { checked, concat, failure } from './natives';

export type JwkMembers = Partial<Record<string, unknown>>;

const BASE64URL = { __proto__: null, alphabet: 'base64url', omitPadding: true } as const;
const RSA_MEMBERS = ['n', 'e', 'd', 'p', 'q', 'dp', 'dq', 'qi'];
const UNCOMPRESSED = new Uint8Array([4]);

/** The bytes in a coordinate, or in a secret, of each of NIST's curves. */
export const CURVE_SIZES = new Map<string, number>([
  ['P-224', 28],
  ['P-256', 32],
  ['P-384', 48],
  ['P-521', 66],
]);

export function partsOf(key: OwnBytes): [KeyKind, OwnBytes, ...OwnBytes[]] {
  return checked(engine.keyParts(key));
}

export function publicHalf(key: OwnBytes): OwnBytes {
  return checked(engine.writeKey('spki', key));
}

export function bitLength(number: Uint8Array): number {
  const first = number.findIndex((byte) => byte !== 0);
  return first < 0 ? 0 : 8 * (number.length - first) + 24 - Math.clz32(number[first] ?? 0);
}

export function toBase64Url(bytes: Uint8Array): string {
  return bytes.toBase64(BASE64URL);
}

/** It takes either alphabet, as Node does. */
export function memberOf(jwk: JwkMembers, name: string): OwnBytes {
  const text = jwk[name];
  try {
    if (typeof text === 'string') {
      return Uint8Array.fromBase64(text.replace(/\+/g, '-').replace(/\//g, '_'), BASE64URL);
    }
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
  }
  throw failure('DECODE_ERROR', `The JWK's "${name}" is missing, or is not base64url.`);
}

export function jwkTypeOf(kind: KeyKind): string {
  if (kind === 'rsa') return 'RSA';
  return CURVE_SIZES.has(kind) ? 'EC' : 'OKP';
}

/** Its members are in Node's order. */
export function toJwk(key: OwnBytes): Record<string, string> {
  const [kind, ...parts] = partsOf(key);
  const kty = jwkTypeOf(kind);
  if (kind === 'rsa') {
    const members = parts.map((part, i) => [RSA_MEMBERS[i], toBase64Url(part)]);
    return { kty, ...(Object.fromEntries(members) as object) };
  }
  const [point, secret] = parts;
  const d = secret && { d: toBase64Url(secret) };
  const size = CURVE_SIZES.get(kind);
  if (size === undefined) return { crv: kind, ...d, x: toBase64Url(point), kty };
  const [x, y] = [point.subarray(1, 1 + size), point.subarray(1 + size)];
  return { kty, x: toBase64Url(x), y: toBase64Url(y), crv: kind, ...d };
}

/** It is private if it has `d`. `read` gives the bytes of a member. */
export function fromJwk(kind: KeyKind, jwk: JwkMembers, read = memberOf): OwnBytes {
  const isPrivate = jwk.d !== undefined;
  if (kind === 'rsa') {
    const parts = RSA_MEMBERS.slice(0, isPrivate ? undefined : 2).map((name) => read(jwk, name));
    if (parts.some((part) => bitLength(part) > 16384 || part.length > 4096)) {
      throw failure('BIGNUM_TOO_LONG');
    }
    return checked(engine.keyFromParts(kind, isPrivate, ...parts));
  }
  const size = CURVE_SIZES.get(kind) ?? 32;
  const sized = (name: string): OwnBytes => {
    const bytes = read(jwk, name);
    if (bytes.length === size) return bytes;
    throw failure('DECODE_ERROR', `The JWK's "${name}" must have ${String(size)} bytes.`);
  };
  const point = CURVE_SIZES.has(kind) ? concat(UNCOMPRESSED, sized('x'), sized('y')) : sized('x');
  const key = checked(engine.keyFromParts(kind, isPrivate, isPrivate ? sized('d') : point));
  if (isPrivate && !engine.areEqual(partsOf(key)[1], point)) {
    throw failure('DECODE_ERROR', "The JWK's public key is not that of its private key.");
  }
  return key;
}
