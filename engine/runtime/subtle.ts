// The methods of SubtleCrypto. Each does all its work at once, in the script's turn.
import type { Method } from './crypto';
import { encodeText, hash, isFailure, parameter, viewOf } from './crypto/natives';
import { isObject, toNumber } from './shared/idl';
import { AES_CBC, AES_CTR, AES_GCM, AES_KW } from './subtle/aes';
import {
  type Algorithm,
  type Format,
  HASH_NAMES,
  type Jwk,
  type KeyData,
  type KeyState,
  type Operations,
  type Params,
  accessError,
  dataError,
  hashOf,
  operationError,
} from './subtle/algorithm';
import { type Wanted, exportKey, generateKey, importKey } from './subtle/formats';
import {
  identify,
  isSource,
  toFormat,
  toJwk,
  toKey,
  toParams,
  toSource,
  toUsages,
} from './subtle/parameters';
import { ECDH, ECDSA, ED25519, RSASSA, RSA_OAEP, RSA_PSS, X25519 } from './subtle/public-key';
import { HKDF, HMAC, PBKDF2 } from './subtle/secret';

const ALGORITHMS: Record<string, Algorithm> = {
  HMAC,
  'AES-GCM': AES_GCM,
  'AES-CBC': AES_CBC,
  'AES-CTR': AES_CTR,
  'AES-KW': AES_KW,
  'RSASSA-PKCS1-v1_5': RSASSA,
  'RSA-PSS': RSA_PSS,
  'RSA-OAEP': RSA_OAEP,
  ECDSA,
  ECDH,
  Ed25519: ED25519,
  X25519,
  HKDF,
  PBKDF2,
};

const algorithmOf = ({ name }: { name: string }): Algorithm => ALGORITHMS[name] as Algorithm;

/** The names of the algorithms that have each operation. */
const namesByOperation = new Map<string, string[]>();
for (const [name, { operations }] of Object.entries(ALGORITHMS)) {
  // Whatever encrypts can wrap.
  if (operations.encrypt !== undefined) operations.wrapKey = operations.encrypt;
  for (const each of Object.keys(operations)) {
    namesByOperation.set(each, [...(namesByOperation.get(each) ?? []), name]);
  }
}

function normalize(identifier: unknown, operation: keyof Operations): Params {
  const [name, members] = identify(identifier, namesByOperation.get(operation) ?? []);
  return toParams(name, members, algorithmOf({ name }).operations[operation] ?? '');
}

/** Returns the algorithm, if `key` may be used with it so. */
function permit({ name }: Params, key: KeyState, usage: string): Required<Algorithm> {
  if (key.algorithm.name !== name) throw accessError(`The key is not for ${name}.`);
  if (!key.usages.includes(usage)) throw accessError(`The key does not allow '${usage}'.`);
  return algorithmOf({ name }) as Required<Algorithm>;
}

function toWanted(extractable: unknown, usages: unknown): Wanted {
  return { extractable: Boolean(extractable), usages: toUsages(usages) };
}

function crypt(usage: string, [identifier, given, data]: unknown[]): ArrayBuffer {
  const [key, source] = [toKey(given), toSource(data)];
  const params = normalize(identifier, 'encrypt');
  return permit(params, key, usage).crypt(params, key, viewOf(source), usage === 'encrypt').buffer;
}

/** JSON.stringify would look for a script's `toJSON` on the object and its array. */
function encodeJwk(jwk: Jwk, multiple: number): OwnBytes {
  const members = Object.entries(jwk).map(([name, value]) =>
    Array.isArray(value)
      ? `"${name}":[${value.map((each) => JSON.stringify(each)).join()}]`
      : `"${name}":${JSON.stringify(value)}`,
  );
  const text = `{${members.join()}}`;
  return encodeText(text.padEnd(multiple * Math.ceil(text.length / multiple)));
}

function decodeKey(format: Format, bytes: OwnBytes): KeyData {
  if (format !== 'jwk') return { format, bytes: parameter(bytes) };
  let parsed: unknown;
  try {
    parsed = JSON.parse(engine.readUtf8(bytes));
  } catch (error) {
    throw error instanceof SyntaxError ? dataError('The unwrapped key is not JSON.') : error;
  }
  const jwk = toJwk(parsed);
  if (jwk.kty === undefined) throw dataError('The JWK has no "kty".');
  return { format, jwk };
}

const METHODS: Record<Method, (args: unknown[]) => unknown> = {
  encrypt: (args) => crypt('encrypt', args),
  decrypt: (args) => crypt('decrypt', args),

  sign([identifier, given, data]) {
    const [key, source] = [toKey(given), toSource(data)];
    const params = normalize(identifier, 'sign');
    return (permit(params, key, 'sign').sign(params, key, viewOf(source)) as OwnBytes).buffer;
  },

  verify([identifier, given, signature, data]) {
    const [key, claim, source] = [
      toKey(given),
      toSource(signature, 'The signature'),
      toSource(data),
    ];
    const params = normalize(identifier, 'sign');
    return permit(params, key, 'verify').sign(params, key, viewOf(source), viewOf(claim));
  },

  digest([identifier, data]) {
    const source = toSource(data);
    const [name] = identify(identifier, HASH_NAMES);
    return hash(hashOf({ hash: name }), viewOf(source)).buffer;
  },

  generateKey([identifier, extractable, usages]) {
    const wanted = toWanted(extractable, usages);
    const params = normalize(identifier, 'generateKey');
    return generateKey(algorithmOf(params), params, wanted);
  },

  deriveKey([identifier, given, derived, extractable, usages]) {
    const [key, wanted] = [toKey(given), toWanted(extractable, usages)];
    const params = normalize(identifier, 'deriveBits');
    const [imported, sized] = [normalize(derived, 'importKey'), normalize(derived, 'length')];
    const algorithm = permit(params, key, 'deriveKey');
    const bytes = algorithm.derive(params, key, algorithmOf(sized).length?.(sized) ?? null);
    return importKey(algorithmOf(imported), imported, decodeKey('raw', bytes), wanted);
  },

  deriveBits([identifier, given, length = null]) {
    const [key, bits] = [toKey(given), length === null ? null : toNumber(length) >>> 0];
    const params = normalize(identifier, 'deriveBits');
    return permit(params, key, 'deriveBits').derive(params, key, bits).buffer;
  },

  importKey([name, data, identifier, extractable, usages]) {
    const format = toFormat(name);
    const given = isSource(data) ? toSource(data, 'The key data') : toJwk(data);
    const wanted = toWanted(extractable, usages);
    const params = normalize(identifier, 'importKey');
    if (format === 'jwk' ? isSource(given) || !isObject(data) : !isSource(given)) {
      throw new TypeError(`The key data is not of the type that the format ${format} has.`);
    }
    const keyData: KeyData =
      format === 'jwk'
        ? { format, jwk: given as Jwk }
        : { format, bytes: parameter(viewOf(given as ArrayBuffer)) };
    return importKey(algorithmOf(params), params, keyData, wanted);
  },

  exportKey([name, given]) {
    const [format, key] = [toFormat(name), toKey(given)];
    const exported = exportKey(algorithmOf(key.algorithm), key, format);
    return format === 'jwk' ? exported : exported.buffer;
  },

  wrapKey([name, given, wrapper, identifier]) {
    const [format, key, wrappingKey] = [toFormat(name), toKey(given), toKey(wrapper)];
    const params = normalize(identifier, 'wrapKey');
    const algorithm = permit(params, wrappingKey, 'wrapKey');
    const exported = exportKey(algorithmOf(key.algorithm), key, format);
    const multiple = algorithm === AES_KW ? 8 : 1;
    const bytes = format === 'jwk' ? encodeJwk(exported as Jwk, multiple) : (exported as OwnBytes);
    return algorithm.crypt(params, wrappingKey, bytes, true).buffer;
  },

  unwrapKey([name, data, wrapper, identifier, unwrapped, extractable, usages]) {
    const [format, source, key] = [toFormat(name), toSource(data), toKey(wrapper)];
    const wanted = toWanted(extractable, usages);
    const [params, imported] = [
      normalize(identifier, 'wrapKey'),
      normalize(unwrapped, 'importKey'),
    ];
    const bytes = permit(params, key, 'unwrapKey').crypt(params, key, viewOf(source), false);
    return importKey(algorithmOf(imported), imported, decodeKey(format, bytes), wanted);
  },
};

export const perform = (method: Method, args: unknown[]): unknown => {
  try {
    return METHODS[method](args);
  } catch (error) {
    throw isFailure(error) ? operationError(`${method} failed: ${error.message}`) : error;
  }
};

/** A new object for a CryptoKey's `algorithm`. */
export const describeAlgorithm = ({ algorithm }: KeyState): object => {
  const { hash: name, publicExponent } = algorithm;
  return {
    ...algorithm,
    ...(publicExponent && { publicExponent: publicExponent.slice() }),
    ...(name !== undefined && { hash: { name } }),
  };
};
