// What WebCrypto and node:crypto share: the natives, with errors in place of their reasons.

/** As in engine/crypto/arguments.h. */
const MAX_PARAMETER_SIZE = 2 ** 20;

export const EMPTY = new Uint8Array(0);

/** OpenSSL's numbers. */
export const PADDING = { pkcs1: 1, none: 3, oaep: 4, pss: 6 };

/** RFC 3394's default. */
export const KEY_WRAP_IV = new Uint8Array(8).fill(0xa6);

export const HASH_SIZES = new Map([
  ['md5', 16],
  ['ripemd160', 20],
  ['sha1', 20],
  ['sha224', 28],
  ['sha256', 32],
  ['sha384', 48],
  ['sha512', 64],
  ['sha512-256', 32],
  ['sha3-224', 28],
  ['sha3-256', 32],
  ['sha3-384', 48],
  ['sha3-512', 64],
  ['shake128', 16],
  ['shake256', 32],
]);

/** For the reasons that do not explain themselves. */
const MESSAGES = new Map([
  ['BAD_MODULUS_LENGTH', 'An RSA modulus must be a multiple of 128 bits, from 512 to 16384.'],
  ['BIGNUM_TOO_LONG', 'A number cannot have more than 16384 bits.'],
  ['OUT_OF_MEMORY', "The operation needs more memory than the tenant's limit leaves."],
  ['UNSUPPORTED_ALGORITHM', 'The key is of an algorithm or a curve that is not supported.'],
]);

const failures = new WeakSet<object>();

/** An error as Node makes for OpenSSL's. `library` is as in its code, such as 'RSA_'. */
export function failure(reason: string, message?: string, library = ''): Error {
  const words = reason.toLowerCase().replace(/_/g, ' ');
  const error = new Error(message ?? MESSAGES.get(reason) ?? words);
  failures.add(error);
  return Object.assign(error, { reason: words, code: `ERR_OSSL_${library}${reason}` });
}

export function isFailure(thrown: unknown): thrown is Error & { code: string } {
  return failures.has(thrown as object);
}

export function checked<T>(result: OrReason<T>, library?: string): T {
  if (typeof result === 'string') throw failure(result, undefined, library);
  return result;
}

/** A view, which is empty if the buffer is detached. */
export function viewOf(source: ArrayBufferView | ArrayBufferLike): Uint8Array {
  const buffer = ArrayBuffer.isView(source) ? source.buffer : source;
  if (buffer.byteLength === 0) return EMPTY;
  const offset = ArrayBuffer.isView(source) ? source.byteOffset : 0;
  return new Uint8Array(buffer, offset, source.byteLength);
}

/** A copy, for the natives that take their bytes in one piece. */
export function parameter(bytes: Uint8Array): OwnBytes {
  if (bytes.length > MAX_PARAMETER_SIZE) {
    throw failure('TOO_LARGE', 'A key, a password, a salt or the like cannot be over 1 MiB.');
  }
  return new Uint8Array(bytes);
}

export function concat(...pieces: Uint8Array[]): OwnBytes {
  const whole = new Uint8Array(pieces.reduce((size, piece) => size + piece.length, 0));
  let at = 0;
  for (const piece of pieces) {
    whole.set(piece, at);
    at += piece.length;
  }
  return whole;
}

export function encodeText(text: string): OwnBytes {
  const bytes = new Uint8Array(engine.utf8Length(text));
  engine.writeUtf8(text, bytes);
  return bytes;
}

export function randomBytes(size: number): OwnBytes {
  const bytes = new Uint8Array(size);
  engine.fillRandom(bytes);
  return bytes;
}

/** With `key`, it is an HMAC. */
export function hash(name: string, data: Uint8Array, key?: OwnBytes): OwnBytes {
  const out = new Uint8Array(HASH_SIZES.get(name) ?? 0);
  checked(engine.hash(name, key, data, out));
  return out;
}

export interface CipherInput {
  name: string;
  key: OwnBytes;
  iv: OwnBytes;
  encrypt: boolean;
}

/** Encrypts or decrypts a whole message, which is padded if the mode has blocks. */
export function crypt({ name, key, iv, encrypt }: CipherInput, data: Uint8Array): OwnBytes {
  const state = checked(engine.newCipher(name, key, iv, encrypt));
  const out = new Uint8Array(data.length + 16);
  const size = checked(engine.updateCipher(state, true, data, out));
  const rest = checked(engine.finishCipher(state, true, EMPTY, out.subarray(size)));
  return new Uint8Array(out.buffer.transfer(size + rest));
}

export interface SignatureInput {
  key: OwnBytes;
  scheme: SignatureScheme;
  /** Undefined for Ed25519. */
  hash?: string | undefined;
  saltSize?: number;
}

/** Signs, or with `signature` verifies. `data` is as `engine.sign` takes it. */
export function signHash(
  { key, scheme, hash, saltSize = 0 }: SignatureInput,
  data: Uint8Array,
  signature: Uint8Array | undefined,
): OwnBytes | boolean {
  if (signature && signature.length > MAX_PARAMETER_SIZE) return false;
  const result = engine.sign(key, scheme, hash, saltSize, data, signature && parameter(signature));
  return checked(result, 'RSA_');
}

export function signMessage(
  input: SignatureInput,
  message: Uint8Array,
  signature: Uint8Array | undefined,
): OwnBytes | boolean {
  // Ed25519 reads a message twice, and would give away its key if the message changed between.
  const steady = (): Uint8Array =>
    message.buffer instanceof SharedArrayBuffer ? new Uint8Array(message) : message;
  return signHash(input, input.hash ? hash(input.hash, message) : steady(), signature);
}
