// The binding's signatures, and RSA encryption.
import { CURVE_SIZES, bitLength, partsOf } from '../crypto/keys';
import {
  EMPTY,
  PADDING,
  type SignatureInput,
  checked,
  concat,
  encodeText,
  failure,
  hash,
  signHash,
  signMessage,
  viewOf,
} from '../crypto/natives';
import {
  type Source,
  copyOf,
  findHash,
  job,
  nodeError,
  notSupported,
  requireHash,
  toBuffer,
} from './binding';
import { Digest } from './hashes';
import { type AsymmetricKey, toPublic } from './key-encodings';
import { type KeyArguments, keyOf } from './keys';
import { limitsIn } from './pss';

const P1363 = 1;
const VERIFY = 1;
export const SALT_OF_DIGEST = -1;
/** The longest when signing, and any when verifying. */
export const SALT_AUTO = -2;

type Options = [padding: number | undefined, saltSize: number | undefined, form: number];

const wrongKey = (): Error =>
  failure('OPERATION_NOT_SUPPORTED_FOR_THIS_KEYTYPE', undefined, 'EVP_');

function inputFor(
  key: AsymmetricKey,
  name: string | undefined,
  ...options: Options
): SignatureInput {
  const [padding = key.pss ? PADDING.pss : PADDING.pkcs1, saltSize, form] = options;
  const [kind] = partsOf(key.der);
  if (kind === 'X25519') throw wrongKey();
  if (kind === 'Ed25519') {
    if (name !== undefined) throw failure('INVALID_DIGEST', 'Ed25519 takes no digest.');
    return { key: key.der, scheme: 'plain' };
  }
  const limits = key.pss && limitsIn(key.pss);
  const input = { key: key.der, hash: name ?? limits?.hashAlgorithm ?? 'sha256' };
  if (kind !== 'rsa') return { ...input, scheme: form === P1363 ? 'p1363' : 'plain' };
  if (padding === PADDING.pkcs1 && !key.pss) {
    if (/^(?:ripemd|sha3-|sha512-)/.test(input.hash)) {
      throw notSupported(`A PKCS #1 v1.5 signature with ${input.hash}`);
    }
    return { ...input, scheme: 'plain' };
  }
  if (padding !== PADDING.pss) throw failure('ILLEGAL_OR_UNSUPPORTED_PADDING_MODE');
  if (limits) {
    if (limits.hashAlgorithm !== input.hash) throw failure('DIGEST_NOT_ALLOWED');
    if (limits.mgf1HashAlgorithm !== input.hash) throw notSupported('RSA-PSS with two hashes');
    if (saltSize !== undefined && saltSize >= 0 && saltSize < limits.saltLength) {
      throw failure('PSS_SALTLEN_TOO_SMALL');
    }
  }
  return { ...input, scheme: 'pss', saltSize: saltSize ?? limits?.saltLength ?? SALT_AUTO };
}

/** For `createSign` and `createVerify`. */
class Signer extends Digest {
  init(name: string): void {
    this.start(requireHash(name));
  }

  sign(...args: [...KeyArguments, ...Options]): Uint8Array {
    const input = this.#input(keyOf(false, ...(args.slice(0, 4) as KeyArguments)), args.slice(4));
    return toBuffer(signHash(input, this.finish(), undefined) as OwnBytes);
  }

  verify(...args: [...KeyArguments, Source, ...Options]): unknown {
    const key = toPublic(keyOf(true, ...(args.slice(0, 4) as KeyArguments)));
    const [input, signature] = [this.#input(key, args.slice(5)), viewOf(args[4])];
    const size = input.scheme === 'p1363' && CURVE_SIZES.get(partsOf(key.der)[0]);
    if (size && signature.length !== 2 * size) {
      throw nodeError('ERR_CRYPTO_OPERATION_FAILED', 'Malformed signature');
    }
    return signHash(input, this.finish(), signature);
  }

  #input(key: AsymmetricKey, options: unknown[]): SignatureInput {
    if (partsOf(key.der)[0] !== 'Ed25519') return inputFor(key, this.name, ...(options as Options));
    throw nodeError('ERR_CRYPTO_UNSUPPORTED_OPERATION', 'Unsupported crypto operation');
  }
}

const twoBytes = (number: number): OwnBytes => new Uint8Array([number >> 8, number]);

/**
 * What a ciphertext with bad PKCS #1 v1.5 padding decrypts to, by OpenSSL's implicit rejection. An
 * error would tell an attacker that the padding was bad, and that is enough to decrypt.
 */
function substituteFor(ciphertext: OwnBytes, key: OwnBytes): OwnBytes {
  const [, modulus, , d = EMPTY] = partsOf(key);
  const padded = (bytes: OwnBytes): OwnBytes =>
    concat(new Uint8Array(modulus.length - bytes.length), bytes);
  const secret = hash('sha256', padded(ciphertext), hash('sha256', padded(d)));
  const stream = (label: string, size: number): OwnBytes => {
    const blocks = [...Array(Math.ceil(size / 32)).keys()].map((i) =>
      hash('sha256', concat(twoBytes(i), encodeText(label), twoBytes(8 * size)), secret),
    );
    return concat(...blocks).slice(0, size);
  };
  const limit = modulus.length - 10;
  const mask = 2 ** bitLength(twoBytes(limit)) - 1;
  const candidates = new DataView(stream('length', 256).buffer);
  let size = 0;
  for (let at = 0; at < 256; at += 2) {
    const candidate = candidates.getUint16(at) & mask;
    if (candidate < limit) size = candidate;
  }
  return stream('message', modulus.length).slice(modulus.length - size);
}

function rsaFunction(operation: RsaOperation) {
  return (...args: [...KeyArguments, Source, number, string?, Source?]): Uint8Array => {
    const [, , , , source, padding, given = 'sha1', label = EMPTY] = args;
    const { der, pss } = keyOf(
      operation.startsWith('public'),
      ...(args.slice(0, 4) as KeyArguments),
    );
    const name = findHash(given);
    if (name === undefined || name.startsWith('shake')) {
      throw failure('INVALID_DIGEST', 'Invalid digest used', 'EVP_');
    }
    if (pss || partsOf(der)[0] !== 'rsa') throw wrongKey();
    const data = copyOf(source);
    const apply = (how: number): OrReason<OwnBytes> =>
      engine.applyRsa(der, operation, how, name, copyOf(label), data);
    if (operation !== 'privateDecrypt' || padding !== PADDING.pkcs1) {
      return toBuffer(checked(apply(padding), 'RSA_'));
    }
    const result = apply(padding);
    if (typeof result === 'string' && result !== 'PKCS_DECODING_ERROR') checked(result, 'RSA_');
    // It is made whether it is needed or not, so that both take about as long.
    const substitute = substituteFor(data, der);
    return toBuffer(typeof result === 'string' ? substitute : result);
  };
}

export const signatureBinding = {
  kSigEncDER: 0,
  kSigEncP1363: P1363,
  kSignJobModeSign: 0,
  kSignJobModeVerify: VERIFY,
  Sign: Signer,
  Verify: Signer,
  publicEncrypt: rsaFunction('publicEncrypt'),
  publicDecrypt: rsaFunction('publicDecrypt'),
  privateEncrypt: rsaFunction('privateEncrypt'),
  privateDecrypt: rsaFunction('privateDecrypt'),

  SignJob: job(
    (
      ...args: [number, ...KeyArguments, Source, string | null | undefined, ...Options, Source?]
    ) => {
      const [mode, , , , , data, given, saltSize, padding, form, signature] = args;
      const key = keyOf(mode === VERIFY, ...(args.slice(1, 5) as KeyArguments));
      const name = typeof given === 'string' ? requireHash(given) : undefined;
      return () => {
        const input = inputFor(key, name, padding, saltSize, form);
        const result = signMessage(input, viewOf(data), signature && viewOf(signature));
        return typeof result === 'boolean' ? result : result.buffer;
      };
    },
  ),
};
