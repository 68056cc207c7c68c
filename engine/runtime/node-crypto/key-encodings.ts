// Reads and writes keys as PEM and DER.
import { publicHalf } from '../crypto/keys';
import { checked, failure, isFailure } from '../crypto/natives';
import { nodeError } from './binding';
import { publicKeyIn } from './certificate';
import { TAG, childrenOf, parse, readPem, writePem } from './der';
import { decryptPem, decryptPkcs8, encryptPem, encryptPkcs8 } from './passphrases';
import { joinPss, splitPss } from './pss';

export const KEY_FORMATS = { kKeyFormatDER: 0, kKeyFormatPEM: 1, kKeyFormatJWK: 2 };
export const KEY_ENCODINGS = {
  kKeyEncodingPKCS1: 0,
  kKeyEncodingPKCS8: 1,
  kKeyEncodingSPKI: 2,
  kKeyEncodingSEC1: 3,
};
const ENCODINGS_BY_NUMBER = ['pkcs1', 'pkcs8', 'spki', 'sec1'] as const;

const ENCRYPTED = 'ENCRYPTED PRIVATE KEY';
const LABELS: Record<KeyEncoding, string> = {
  spki: 'PUBLIC KEY',
  'pkcs1-public': 'RSA PUBLIC KEY',
  pkcs8: 'PRIVATE KEY',
  pkcs1: 'RSA PRIVATE KEY',
  sec1: 'EC PRIVATE KEY',
};

export interface AsymmetricKey {
  isPrivate: boolean;
  /** As the natives take it. */
  der: OwnBytes;
  /** See pss.ts. */
  pss?: OwnBytes | undefined;
}

export function toPublic(key: AsymmetricKey): AsymmetricKey {
  return key.isPrivate ? { isPrivate: false, der: publicHalf(key.der), pss: key.pss } : key;
}

export function readPlain(encoding: KeyEncoding, bytes: OwnBytes): AsymmetricKey {
  const isPrivate = encoding !== 'spki' && encoding !== 'pkcs1-public';
  // OpenSSL passes over whatever follows the key.
  const der = engine.readKey(encoding, parse(bytes).whole);
  const split = der === 'UNSUPPORTED_ALGORITHM' && splitPss(bytes, isPrivate);
  return split ? { isPrivate, der: split[0], pss: split[1] } : { isPrivate, der: checked(der) };
}

/** A wrong passphrase gives good padding now and then. */
function readDecrypted(encoding: KeyEncoding, bytes: OwnBytes): AsymmetricKey {
  try {
    return readPlain(encoding, bytes);
  } catch (error) {
    throw isFailure(error) && error.code.endsWith('DECODE_ERROR') ? failure('BAD_DECRYPT') : error;
  }
}

function required(passphrase: OwnBytes | undefined): OwnBytes {
  if (passphrase) return passphrase;
  throw nodeError('ERR_MISSING_PASSPHRASE', 'Passphrase required for encrypted key', TypeError);
}

export function readDer(bytes: OwnBytes, type: number, passphrase?: OwnBytes): AsymmetricKey {
  const encoding = ENCODINGS_BY_NUMBER[type] ?? 'spki';
  const fields = childrenOf(parse(bytes));
  if (encoding === 'pkcs8' && fields[0]?.tag === TAG.sequence && fields[1]?.tag === TAG.octets) {
    return readDecrypted(encoding, decryptPkcs8(bytes, required(passphrase)));
  }
  return readPlain(encoding === 'pkcs1' && fields.length === 2 ? 'pkcs1-public' : encoding, bytes);
}

export function readPemKey(text: string, orPublic: boolean, passphrase?: OwnBytes): AsymmetricKey {
  const publicLabels = orPublic ? [LABELS.spki, LABELS['pkcs1-public'], 'CERTIFICATE'] : [];
  let pem;
  for (const label of publicLabels) pem ??= readPem(text, [label]);
  pem ??= readPem(text, [LABELS.pkcs8, ENCRYPTED, LABELS.pkcs1, LABELS.sec1]);
  if (!pem) {
    const what = orPublic ? 'key' : 'private key';
    throw failure('UNSUPPORTED', `The text has no RSA, EC, Ed25519 or X25519 ${what} as PEM.`);
  }
  const { label, der, headers } = pem;
  if (label === 'CERTIFICATE') return readPlain('spki', publicKeyIn(der));
  if (label === ENCRYPTED) return readDecrypted('pkcs8', decryptPkcs8(der, required(passphrase)));
  const encoding = Object.keys(LABELS).find((each) => LABELS[each as KeyEncoding] === label);
  if (headers.length === 0) return readPlain(encoding as KeyEncoding, der);
  return readDecrypted(encoding as KeyEncoding, decryptPem(pem, required(passphrase)));
}

export interface Protection {
  cipher: string;
  passphrase: OwnBytes;
}

export function writeKey(
  key: AsymmetricKey,
  format: number,
  type: number,
  protection?: Protection,
): string | OwnBytes {
  const named = ENCODINGS_BY_NUMBER[type] ?? 'spki';
  const encoding = named === 'pkcs1' && !key.isPrivate ? 'pkcs1-public' : named;
  const plain =
    encoding === 'pkcs8' ? key.der.slice() : checked(engine.writeKey(encoding, key.der));
  const der = key.pss ? joinPss(plain, key.pss) : plain;
  let pem = { label: LABELS[encoding], headers: [] as string[], der };
  if (protection) {
    const { cipher, passphrase } = protection;
    pem =
      encoding === 'pkcs8'
        ? { ...pem, label: ENCRYPTED, der: encryptPkcs8(der, cipher, passphrase) }
        : encryptPem(pem, cipher, passphrase);
  }
  return format === KEY_FORMATS.kKeyFormatPEM ? writePem(pem) : pem.der;
}
