// Converts a script's arguments as Web IDL does, and normalises algorithms as WebCrypto does.
import { viewOf } from '../crypto/natives';
import { isObject, toDictionary, toSequence, toText, toUnsigned } from '../shared/idl';
import {
  type Format,
  HASH_NAMES,
  type Jwk,
  type KeyState,
  type Params,
  unsupported,
} from './algorithm';

type Source = ArrayBufferView | ArrayBuffer;

/** In the order that a key lists them. */
const USAGES = 'encrypt decrypt sign verify deriveKey deriveBits wrapKey unwrapKey'.split(' ');
const FORMATS = ['raw', 'spki', 'pkcs8', 'jwk'];
const JWK_MEMBERS = 'alg crv d dp dq e ext k key_ops kty n oth p q qi use x y'.split(' ');

function toEnum(value: unknown, values: string[], what: string): string {
  const text = toText(value);
  if (values.includes(text)) return text;
  throw new TypeError(`'${text}' is not a key ${what}.`);
}

export const toFormat = (value: unknown): Format => toEnum(value, FORMATS, 'format') as Format;

export function toUsages(value: unknown): string[] {
  const given = toSequence(value, 'The usages', (each) => toEnum(each, USAGES, 'usage'));
  return USAGES.filter((usage) => given.includes(usage));
}

export function toKey(value: unknown, what = 'The key'): KeyState {
  const state = engine.use('crypto', 'stateOfCryptoKey')(value);
  if (!state) throw new TypeError(`${what} must be a CryptoKey.`);
  return state;
}

export function isSource(value: unknown): value is Source {
  return ArrayBuffer.isView(value) || value instanceof ArrayBuffer;
}

/** Its bytes are read only after the algorithm, whose getters may change them. */
export function toSource(value: unknown, what = 'The data'): Source {
  if (!isSource(value)) throw new TypeError(`${what} must be an ArrayBuffer or a view of one.`);
  if (ArrayBuffer.isView(value) && value.buffer instanceof SharedArrayBuffer) {
    throw new TypeError(`${what} cannot be a view of a SharedArrayBuffer.`);
  }
  return value;
}

export function toJwk(value: unknown): Jwk {
  const given = toDictionary(value, 'The key data');
  const jwk: Jwk = { __proto__: null };
  for (const name of JWK_MEMBERS) {
    const member = given[name];
    if (member === undefined) continue;
    if (name === 'ext') jwk.ext = Boolean(member);
    else if (name === 'key_ops') jwk.key_ops = toSequence(member, name, toText);
    else if (name === 'oth') jwk.oth = toSequence(member, name, (each) => toDictionary(each, name));
    else jwk[name] = toText(member);
  }
  return jwk;
}

/** Returns the one of `names` that `identifier` names, and its members. */
export function identify(identifier: unknown, names: string[]): [string, Record<string, unknown>] {
  const members = toDictionary(isObject(identifier) ? identifier : { name: identifier });
  const { name } = members;
  if (name === undefined && isObject(identifier)) throw new TypeError('An algorithm needs a name.');
  const text = toText(name);
  // Only ASCII's cases match.
  const upper = /^[ -~]*$/.test(text) ? text.toUpperCase() : '';
  const found = names.find((each) => each.toUpperCase() === upper);
  if (found === undefined) throw unsupported(`For this operation, the algorithm ${text}`);
  return [found, members];
}

const toCopy = (value: unknown, what: string): OwnBytes =>
  new Uint8Array(viewOf(toSource(value, what)));

const TYPES: Record<string, (value: unknown, what: string) => unknown> = {
  bytes: toCopy,
  hash: (value) => value,
  key: toKey,
  long: (value, what) => toUnsigned(value, what, 2 ** 32 - 1),
  number(value, what) {
    if (!(value instanceof Uint8Array)) throw new TypeError(`${what} must be a Uint8Array.`);
    return toCopy(value, what);
  },
  octet: (value, what) => toUnsigned(value, what, 255),
  short: (value, what) => toUnsigned(value, what, 65535),
  text: toText,
};

/**
 * `dictionary` lists members in Web IDL's order, as in 'hash:hash length?:long'. Each type is a key
 * of TYPES, and `?` marks a member that may be missing.
 */
export function toParams(name: string, given: Record<string, unknown>, dictionary: string): Params {
  const params: Record<string, unknown> = { __proto__: null, name };
  for (const entry of dictionary === '' ? [] : dictionary.split(' ')) {
    const [label = '', type = ''] = entry.split(':');
    const member = label.endsWith('?') ? label.slice(0, -1) : label;
    const value = given[member];
    if (value !== undefined) params[member] = TYPES[type]?.(value, `The ${member} of ${name}`);
    else if (member === label) throw new TypeError(`${name} needs the parameter ${member}.`);
  }
  if (params.hash !== undefined) params.hash = identify(params.hash, HASH_NAMES)[0];
  return params as unknown as Params;
}
