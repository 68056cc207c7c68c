// RSA keys that are only for PSS (RFC 4055). BoringSSL reads few of their forms, so the natives get
// a plain RSA key, and the algorithm's identifier is kept beside it.
import { checked, concat } from '../crypto/natives';
import { notSupported } from './binding';
import * as der from './der';

export const RSA_PSS = '1.2.840.113549.1.1.10';
const MGF1 = '1.2.840.113549.1.1.8';

const HASHES = [
  ['sha1', '1.3.14.3.2.26'],
  ['sha224', '2.16.840.1.101.3.4.2.4'],
  ['sha256', '2.16.840.1.101.3.4.2.1'],
  ['sha384', '2.16.840.1.101.3.4.2.2'],
  ['sha512', '2.16.840.1.101.3.4.2.3'],
  ['sha512-256', '2.16.840.1.101.3.4.2.6'],
] as const;

export interface PssLimits {
  hashAlgorithm: string;
  mgf1HashAlgorithm: string;
  saltLength: number;
}

/** Undefined if the identifier sets none. */
export function limitsIn(identifier: OwnBytes): PssLimits | undefined {
  const [, settings] = der.childrenOf(der.parse(identifier));
  if (!settings) return undefined;
  const [hash, mask, salt] = [0, 1, 2].map((number) => {
    const field = der.childrenOf(settings).find(({ tag }) => tag === der.explicit(number));
    return field && der.parse(field.body);
  });
  const nameOf = (algorithm: der.Element | undefined): string => {
    const oid = algorithm ? der.oidOf(der.childrenOf(algorithm)[0]) : HASHES[0][1];
    return HASHES.find((each) => each[1] === oid)?.[0] ?? oid;
  };
  return {
    hashAlgorithm: nameOf(hash),
    mgf1HashAlgorithm: nameOf(mask && der.childrenOf(mask)[1]),
    saltLength: salt ? der.toInteger(der.bodyOf(salt, der.TAG.integer)) : 20,
  };
}

export function identifierFor(limits: PssLimits | undefined): OwnBytes {
  const { TAG, element, explicit, oid, sequence } = der;
  if (!limits) return sequence(oid(RSA_PSS));
  const hash = (name: string): OwnBytes => {
    const found = HASHES.find((each) => each[0] === name);
    if (!found) throw notSupported(`An RSA-PSS key for ${name}`);
    return sequence(oid(found[1]), element(TAG.null));
  };
  const { hashAlgorithm, mgf1HashAlgorithm, saltLength } = limits;
  // DER leaves out what has its default.
  const fields = [
    hashAlgorithm !== 'sha1' && hash(hashAlgorithm),
    mgf1HashAlgorithm !== 'sha1' && sequence(oid(MGF1), hash(mgf1HashAlgorithm)),
    saltLength !== 20 && der.integer(saltLength),
  ].flatMap((field, number) => (field ? [element(explicit(number), field)] : []));
  return sequence(oid(RSA_PSS), sequence(...fields));
}

/** The plain key in a PKCS #8 or a SubjectPublicKeyInfo, and its identifier, if it is for PSS. */
export function splitPss(bytes: OwnBytes, isPrivate: boolean): [OwnBytes, OwnBytes] | undefined {
  const [identifier, inner] = der.childrenOf(der.parse(bytes)).slice(isPrivate ? 1 : 0);
  if (!identifier || der.oidOf(der.childrenOf(identifier)[0]) !== RSA_PSS) return undefined;
  const key = isPrivate
    ? engine.readKey('pkcs1', der.bodyOf(inner, der.TAG.octets))
    : engine.readKey('pkcs1-public', der.bodyOf(inner, der.TAG.bits).subarray(1));
  return [checked(key), concat(identifier.whole)];
}

export function joinPss(key: OwnBytes, identifier: OwnBytes): OwnBytes {
  const pieces = der.childrenOf(der.parse(key));
  return der.sequence(
    ...pieces.map(({ tag, whole }) => (tag === der.TAG.sequence ? identifier : whole)),
  );
}
