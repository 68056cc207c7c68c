// The binding's random bytes, primes and new keys.
import { bitLength } from '../crypto/keys';
import { EMPTY, HASH_SIZES, checked, randomBytes, viewOf } from '../crypto/natives';
import { type Source, copyOf, job, nodeError, notSupported, requireHash } from './binding';
import { type AsymmetricKey, KEY_FORMATS, toPublic } from './key-encodings';
import { KeyObjectHandle, curveNamed } from './keys';
import { findPrime, fromBigInt, toBigInt } from './primes';
import { identifierFor } from './pss';

type Encodings = [
  publicFormat?: number,
  publicType?: number,
  privateFormat?: number,
  privateType?: number,
  cipher?: string,
  passphrase?: Source,
];

const NAMED_CURVE = 1;
const PSS_VARIANT = 1;

function pairJob(kind: KeyKind, encodings: Encodings, bits = 0, exponent = EMPTY, pss?: OwnBytes) {
  const [publicFormat, publicType, privateFormat, ...privateRest] = encodings;
  const present = (key: AsymmetricKey, format: number | undefined, rest: unknown[]): unknown => {
    const handle = new KeyObjectHandle(key);
    if (format === undefined) return handle;
    return format === KEY_FORMATS.kKeyFormatJWK
      ? handle.exportJwk()
      : handle.export(format, ...(rest as []));
  };
  return () => {
    const key = { isPrivate: true, der: checked(engine.generateKey(kind, bits, exponent)), pss };
    return [
      present(toPublic(key), publicFormat, [publicType]),
      present(key, privateFormat, privateRest),
    ];
  };
}

const refuse = (what: string): unknown =>
  job(() => {
    throw notSupported(what);
  });

export const generationBinding = {
  OPENSSL_EC_EXPLICIT_CURVE: 0,
  OPENSSL_EC_NAMED_CURVE: NAMED_CURVE,
  kKeyVariantRSA_SSA_PKCS1_v1_5: 0,
  kKeyVariantRSA_PSS: PSS_VARIANT,
  EVP_PKEY_ED25519: 'Ed25519',
  EVP_PKEY_ED448: 'Ed448',
  EVP_PKEY_X25519: 'X25519',
  EVP_PKEY_X448: 'X448',

  RandomBytesJob: job((target: Source, offset: number, size: number) => () => {
    engine.fillRandom(viewOf(target).subarray(offset, offset + size));
  }),

  CheckPrimeJob: job(
    (candidate: Source, checks: number) => () => checked(engine.isPrime(copyOf(candidate), checks)),
  ),

  RandomPrimeJob: job((bits: number, safe: boolean, add?: Source, rem?: Source) => {
    if (!safe && !add) return () => checked(engine.generatePrime(bits), 'BN_').buffer;
    const outOfRange = (name: string): Error =>
      nodeError('ERR_OUT_OF_RANGE', `invalid options.${name}`, RangeError);
    const step = add ? toBigInt(copyOf(add)) : 2n;
    const rest = add && rem ? toBigInt(copyOf(rem)) : BigInt(add && safe ? 3 : 1);
    if (step === 0n || bitLength(fromBigInt(step)) > bits) throw outOfRange('add');
    if (add && rem && rest >= step) throw outOfRange('rem');
    return () => findPrime(bits, safe, step, rest).buffer;
  }),

  SecretKeyGenJob: job(
    (bits: number) => () => new KeyObjectHandle(copyOf(randomBytes(bits >>> 3))),
  ),

  RsaKeyPairGenJob: job((variant: number, bits: number, e: number, ...rest: unknown[]) => {
    const exponent = fromBigInt(BigInt(e));
    if (variant !== PSS_VARIANT) return pairJob('rsa', rest as Encodings, bits, exponent);
    const [hash, mask, salt, ...encodings] = rest as [string?, string?, number?, ...Encodings];
    const hashAlgorithm = requireHash(hash ?? 'sha1');
    const limits = {
      hashAlgorithm,
      mgf1HashAlgorithm: requireHash(mask ?? hashAlgorithm),
      saltLength: salt ?? HASH_SIZES.get(hashAlgorithm) ?? 0,
    };
    const pss = identifierFor((hash ?? mask ?? salt) === undefined ? undefined : limits);
    return pairJob('rsa', encodings, bits, exponent, pss);
  }),

  EcKeyPairGenJob: job((curve: string, form: number, ...encodings: Encodings) => {
    if (form !== NAMED_CURVE) throw notSupported('A curve with explicit parameters');
    return pairJob(curveNamed(curve), encodings);
  }),

  NidKeyPairGenJob: job((curve: string, ...encodings: Encodings) => {
    if (curve !== 'Ed25519' && curve !== 'X25519') throw notSupported(`The curve ${curve}`);
    return pairJob(curve, encodings);
  }),

  DsaKeyPairGenJob: refuse('DSA'),
  DhKeyPairGenJob: refuse("A key pair of the type 'dh'"),
};
