// What each of WebCrypto's algorithms provides, and the checks that they share.
import type { JwkMembers } from '../crypto/keys';
import { domError } from '../shared/idl';

export type KeyType = 'secret' | 'public' | 'private';
export type Format = 'raw' | 'spki' | 'pkcs8' | 'jwk';

export const HASH_NAMES = ['SHA-1', 'SHA-256', 'SHA-384', 'SHA-512'];

export interface KeyAlgorithm {
  name: string;
  /** One of HASH_NAMES. */
  hash?: string;
  length?: number;
  namedCurve?: string;
  modulusLength?: number;
  publicExponent?: OwnBytes;
}

/** A key, before it has usages. */
export interface Material {
  type: KeyType;
  algorithm: KeyAlgorithm;
  /** A secret, or DER as the natives take it. */
  bytes: OwnBytes;
}

/** The slots of a CryptoKey. They never change. */
export interface KeyState extends Material {
  extractable: boolean;
  usages: string[];
}

/** The members of every dictionary of parameters. An operation may use only those that it lists. */
export interface Params {
  name: string;
  additionalData: OwnBytes | undefined;
  counter: OwnBytes;
  hash: string;
  info: OwnBytes;
  iterations: number;
  iv: OwnBytes;
  label: OwnBytes | undefined;
  length: number | undefined;
  modulusLength: number;
  namedCurve: string;
  public: KeyState;
  publicExponent: OwnBytes;
  salt: OwnBytes;
  saltLength: number;
  tagLength: number | undefined;
}

export interface Jwk extends JwkMembers {
  alg?: string;
  crv?: string;
  ext?: boolean;
  key_ops?: string[];
  kty?: string;
  use?: string;
}

export type KeyData =
  { format: 'jwk'; jwk: Jwk } | { format: Exclude<Format, 'jwk'>; bytes: OwnBytes };

/** Each operation that an algorithm has, with the members that it reads. See parameters.ts. */
export type Operations = Partial<
  Record<
    'encrypt' | 'wrapKey' | 'sign' | 'deriveBits' | 'generateKey' | 'importKey' | 'length',
    string
  >
>;

export interface Algorithm {
  operations: Operations;
  /** What each type of key may be used for. */
  usages: Partial<Record<KeyType, string[]>>;
  formats: Format[];
  /** Gives a secret key, or a private one. */
  generate?(params: Params): Material;
  read(params: Params, data: KeyData): Material;
  /** The `alg` of a key's JWK, and then any others that an import accepts. */
  jwkNames(algorithm: KeyAlgorithm): string[];
  /** How many bits to derive for a key. Null is for all that there are. */
  length?(params: Params): number | null;
  crypt?(params: Params, key: KeyState, data: Uint8Array, encrypt: boolean): OwnBytes;
  /** With `signature`, it verifies. */
  sign?(
    params: Params,
    key: KeyState,
    data: Uint8Array,
    signature?: Uint8Array,
  ): OwnBytes | boolean;
  derive?(params: Params, key: KeyState, bits: number | null): OwnBytes;
}

export const dataError = (message: string): Error => domError('DataError', message);
export const operationError = (message: string): Error => domError('OperationError', message);
export const accessError = (message: string): Error => domError('InvalidAccessError', message);
export const unsupported = (what: string): Error =>
  domError('NotSupportedError', `${what} is not supported.`);

/** The natives' name for one of HASH_NAMES. */
export function hashOf({ hash = '' }: { hash?: string }): string {
  return `sha${hash.slice(4)}`;
}

export function requireJwkType(jwk: Jwk, kty: string): void {
  if (jwk.kty !== kty) throw dataError(`The JWK's "kty" must be "${kty}".`);
}

/** A copy of the first `bits` of `bytes`. */
export function firstBits(bytes: Uint8Array, bits: number): OwnBytes {
  const first = new Uint8Array(bytes.subarray(0, Math.ceil(bits / 8)));
  if (bits % 8 !== 0) first[bits >>> 3] = (first[bits >>> 3] ?? 0) & (0xff00 >> (bits % 8));
  return first;
}
