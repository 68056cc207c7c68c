// Making, importing and exporting keys: the steps that all of WebCrypto's algorithms share.
import { partsOf, publicHalf, toBase64Url, toJwk } from '../crypto/keys';
import { isFailure } from '../crypto/natives';
import { domError } from '../shared/idl';
import {
  type Algorithm,
  type Format,
  type Jwk,
  type KeyData,
  type KeyState,
  type Material,
  type Params,
  accessError,
  dataError,
  unsupported,
} from './algorithm';
import { typeOfKeyIn } from './public-key';

/** What a script asks of a new key. */
export interface Wanted {
  extractable: boolean;
  usages: string[];
}

function requireUsages(name: string, { usages }: Wanted, allowed: string[] | undefined): void {
  const wrong = usages.find((usage) => !allowed?.includes(usage));
  if (wrong !== undefined) {
    throw domError('SyntaxError', `This ${name} key cannot have the usage '${wrong}'.`);
  }
}

function newKey(material: Material, wanted: Wanted): object {
  if (material.type !== 'public' && wanted.usages.length === 0) {
    throw domError('SyntaxError', `A ${material.type} key needs a usage.`);
  }
  return engine.use('crypto', 'newCryptoKey')({ ...material, ...wanted });
}

export function generateKey(algorithm: Algorithm, params: Params, wanted: Wanted): object {
  requireUsages(params.name, wanted, Object.values(algorithm.usages).flat());
  const material = algorithm.generate?.(params) as Material;
  if (material.type === 'secret') return newKey(material, wanted);
  const half = (part: Material, extractable: boolean): object => {
    const usages = wanted.usages.filter((usage) => algorithm.usages[part.type]?.includes(usage));
    return newKey(part, { extractable, usages });
  };
  return {
    publicKey: half({ ...material, type: 'public', bytes: publicHalf(material.bytes) }, true),
    privateKey: half(material, wanted.extractable),
  };
}

function checkJwk(jwk: Jwk, algorithm: Algorithm, material: Material, wanted: Wanted): void {
  const { alg, ext, key_ops: allowed, use } = jwk;
  const names = algorithm.jwkNames(material.algorithm);
  if (alg !== undefined && names.length > 0 && !names.includes(alg)) {
    throw dataError(`The JWK's "alg" must be "${names.join('" or "')}".`);
  }
  const rightUse = algorithm.sign ? 'sig' : 'enc';
  if (use !== undefined && wanted.usages.length > 0 && use !== rightUse) {
    throw dataError(`The JWK's "use" must be "${rightUse}".`);
  }
  if (allowed && new Set(allowed).size < allowed.length) {
    throw dataError('The JWK\'s "key_ops" has a duplicate.');
  }
  if (allowed && !wanted.usages.every((usage) => allowed.includes(usage))) {
    throw dataError('The JWK\'s "key_ops" lacks one of the usages.');
  }
  if (ext === false && wanted.extractable) throw dataError('The JWK is not extractable.');
}

export function importKey(
  algorithm: Algorithm,
  params: Params,
  data: KeyData,
  wanted: Wanted,
): object {
  const { name } = params;
  const { usages } = algorithm;
  // The specification checks a secret key's usages before the format, and the others' after.
  if (usages.secret && !algorithm.derive) requireUsages(name, wanted, usages.secret);
  if (!algorithm.formats.includes(data.format)) {
    throw unsupported(`For ${name}, the format ${data.format}`);
  }
  requireUsages(name, wanted, usages.secret ?? usages[typeOfKeyIn(data)]);
  if (wanted.extractable && usages.secret && algorithm.derive) {
    throw domError('SyntaxError', `A key for ${name} cannot be extractable.`);
  }
  let material: Material;
  try {
    material = algorithm.read(params, data);
  } catch (error) {
    throw isFailure(error) ? dataError(`The key is not valid: ${error.message}`) : error;
  }
  if (data.format === 'jwk') checkJwk(data.jwk, algorithm, material, wanted);
  return newKey(material, wanted);
}

function jwkOf(algorithm: Algorithm, key: KeyState): Jwk {
  // ECDSA checks a JWK's "alg", but writes none.
  const [alg] = key.algorithm.namedCurve ? [] : algorithm.jwkNames(key.algorithm);
  return {
    key_ops: [...key.usages],
    ext: key.extractable,
    ...(alg !== undefined && { alg }),
    ...(key.type === 'secret' ? { kty: 'oct', k: toBase64Url(key.bytes) } : toJwk(key.bytes)),
  };
}

export function exportKey(algorithm: Algorithm, key: KeyState, format: Format): Jwk | OwnBytes {
  const { name } = key.algorithm;
  if (!algorithm.generate) throw unsupported(`Exporting a key for ${name}`);
  if (!key.extractable) throw accessError('The key is not extractable.');
  if (!algorithm.formats.includes(format)) throw unsupported(`For ${name}, the format ${format}`);
  if (format === 'jwk') return jwkOf(algorithm, key);
  if ((format === 'pkcs8') !== (key.type === 'private')) {
    throw accessError(`A ${key.type} key cannot be exported as ${format}.`);
  }
  return format === 'raw' && key.type === 'public' ? partsOf(key.bytes)[1] : key.bytes.slice();
}
