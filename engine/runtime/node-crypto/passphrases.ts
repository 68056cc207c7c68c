// Private keys under a passphrase: PBES2 of RFC 8018, and the older headers of RFC 1421.
import { EMPTY, checked, concat, crypt, failure, hash, randomBytes } from '../crypto/natives';
import { nodeError, notSupported } from './binding';
import { type CipherInfo, findCipher } from './cipher-names';
import * as der from './der';

const PBES2 = '1.2.840.113549.1.5.13';
const PBKDF2 = '1.2.840.113549.1.5.12';
const HMAC_SHA256 = '1.2.840.113549.2.9';

/** As in OpenSSL. */
const ROUNDS = 2048;

const HASHES = new Map([
  ['1.2.840.113549.2.7', 'sha1'],
  ['1.2.840.113549.2.8', 'sha224'],
  [HMAC_SHA256, 'sha256'],
  ['1.2.840.113549.2.10', 'sha384'],
  ['1.2.840.113549.2.11', 'sha512'],
]);

const CIPHERS = [
  ['2.16.840.1.101.3.4.1.2', 'aes-128-cbc'],
  ['2.16.840.1.101.3.4.1.22', 'aes-192-cbc'],
  ['2.16.840.1.101.3.4.1.42', 'aes-256-cbc'],
  ['1.2.840.113549.3.7', 'des-ede3-cbc'],
] as const;

function cipherNamed(name: string): [oid: string, info: CipherInfo] {
  const info = findCipher(name);
  if (!info) throw nodeError('ERR_CRYPTO_UNKNOWN_CIPHER', 'Unknown cipher');
  const found = CIPHERS.find((each) => each[1] === info.id);
  if (!found) throw notSupported(`Encrypting a key with ${name}`);
  return [found[0], info];
}

function stretch(name: string, passphrase: OwnBytes, salt: OwnBytes, rounds: number, size: number) {
  const key = new Uint8Array(size);
  if (rounds === 0 || rounds >= 2 ** 32) throw failure('BAD_ITERATION_COUNT');
  checked(engine.pbkdf2(name, passphrase, salt, rounds, key));
  return key;
}

export function encryptPkcs8(plain: OwnBytes, cipher: string, passphrase: OwnBytes): OwnBytes {
  const { TAG, element, integer, oid, sequence } = der;
  const [cipherOid, { id, ivLength, keyLength }] = cipherNamed(cipher);
  const [salt, iv] = [randomBytes(16), randomBytes(ivLength)];
  const key = stretch('sha256', passphrase, salt, ROUNDS, keyLength);
  const prf = sequence(oid(HMAC_SHA256), element(TAG.null));
  const scheme = sequence(
    sequence(oid(PBKDF2), sequence(element(TAG.octets, salt), integer(ROUNDS), prf)),
    sequence(oid(cipherOid), element(TAG.octets, iv)),
  );
  const data = crypt({ name: id, key, iv, encrypt: true }, plain);
  return sequence(sequence(oid(PBES2), scheme), element(TAG.octets, data));
}

export function decryptPkcs8(encrypted: OwnBytes, passphrase: OwnBytes): OwnBytes {
  const { TAG, bodyOf, childrenOf, oidOf } = der;
  const unknown = (): Error =>
    notSupported('A key that is not encrypted by PBKDF2 with AES-CBC or Triple DES');
  const [algorithm, data] = childrenOf(der.parse(encrypted));
  const [schemeOid, scheme] = childrenOf(algorithm);
  if (oidOf(schemeOid) !== PBES2) throw unknown();
  const [derivation, encryption] = childrenOf(scheme);
  const [[derivationOid, settings], [cipherOid, iv]] = [
    childrenOf(derivation),
    childrenOf(encryption),
  ];
  const cipher = CIPHERS.find((each) => each[0] === oidOf(cipherOid));
  if (oidOf(derivationOid) !== PBKDF2 || !cipher) throw unknown();
  const [salt, rounds, ...rest] = childrenOf(settings);
  const prf = rest.find(({ tag }) => tag === TAG.sequence);
  const name = prf ? HASHES.get(oidOf(childrenOf(prf)[0])) : 'sha1';
  if (name === undefined) throw unknown();
  const { id, keyLength } = cipherNamed(cipher[1])[1];
  const count = der.toInteger(bodyOf(rounds, TAG.integer));
  const key = stretch(name, passphrase, bodyOf(salt, TAG.octets), count, keyLength);
  const input = { name: id, key, iv: bodyOf(iv, TAG.octets), encrypt: false };
  return crypt(input, bodyOf(data, TAG.octets));
}

function cryptPem(
  data: OwnBytes,
  info: CipherInfo,
  iv: OwnBytes,
  passphrase: OwnBytes,
  encrypt: boolean,
) {
  const block = (before: Uint8Array): OwnBytes =>
    hash('md5', concat(before, passphrase, iv.subarray(0, 8)));
  const first = block(EMPTY);
  const key = concat(first, block(first)).slice(0, info.keyLength);
  return crypt({ name: info.id, key, iv, encrypt }, data);
}

export function encryptPem(pem: der.Pem, cipher: string, passphrase: OwnBytes): der.Pem {
  const info = cipherNamed(cipher)[1];
  const iv = randomBytes(info.ivLength);
  const headers = [
    'Proc-Type: 4,ENCRYPTED',
    `DEK-Info: ${`${info.id},${iv.toHex()}`.toUpperCase()}`,
  ];
  return { label: pem.label, headers, der: cryptPem(pem.der, info, iv, passphrase, true) };
}

export function decryptPem(pem: der.Pem, passphrase: OwnBytes): OwnBytes {
  const found = /^DEK-Info: *([\w-]+),((?:[\da-fA-F]{2})+)$/m.exec(pem.headers.join('\n'));
  if (!found) throw failure('DECODE_ERROR');
  const [, cipher = '', iv = ''] = found;
  return cryptPem(pem.der, cipherNamed(cipher)[1], Uint8Array.fromHex(iv), passphrase, false);
}
