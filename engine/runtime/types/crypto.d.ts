// The natives in engine/crypto/. Its arguments.h says which bytes may be shared, and how long.

interface Parts {
  crypto: typeof import('../crypto');
  'node-crypto': typeof import('../node-crypto');
  subtle: typeof import('../subtle');
}

/** A native's result, or else BoringSSL's reason for failing, such as 'BAD_DECRYPT'. */
type OrReason<T = undefined> = T | string;

type OwnBytes = Uint8Array<ArrayBuffer>;
type HashState = object & { readonly brand: 'hash' };
type CipherState = object & { readonly brand: 'cipher' };

type KeyKind = 'rsa' | 'P-224' | 'P-256' | 'P-384' | 'P-521' | 'Ed25519' | 'X25519';
type KeyEncoding = 'spki' | 'pkcs8' | 'pkcs1' | 'pkcs1-public' | 'sec1';

/** 'plain' is PKCS #1 v1.5 for RSA, DER for ECDSA, and the only one for Ed25519. */
type SignatureScheme = 'plain' | 'pss' | 'p1363';
type RsaOperation = 'publicEncrypt' | 'privateDecrypt' | 'privateEncrypt' | 'publicDecrypt';

interface Natives {
  fillRandom(view: ArrayBufferView): void;
  /** Its time does not depend on where they differ. */
  areEqual(first: Uint8Array, second: Uint8Array): boolean;

  /** With `key`, it is an HMAC. `out` has the hash's size, or any size for SHAKE. */
  hash(name: string, key: Uint8Array | undefined, data: Uint8Array, out: Uint8Array): OrReason;
  newHash(name: string, key: Uint8Array | undefined): OrReason<HashState>;
  copyHash(state: HashState): HashState;
  updateHash(state: HashState, data: ArrayBufferView): void;
  /** It leaves the state as it was. */
  finishHash(state: HashState, out: Uint8Array): OrReason;

  hkdf(hash: string, key: OwnBytes, salt: OwnBytes, info: OwnBytes, out: OwnBytes): OrReason;
  pbkdf2(hash: string, password: OwnBytes, salt: OwnBytes, rounds: number, out: OwnBytes): OrReason;
  scrypt(
    password: OwnBytes,
    salt: OwnBytes,
    cost: number,
    blockSize: number,
    parallelism: number,
    out: OwnBytes,
  ): OrReason;

  newCipher(name: string, key: OwnBytes, iv: OwnBytes, encrypt: boolean): OrReason<CipherState>;
  /** Returns how much it wrote. Without `out`, `data` is only authenticated. */
  updateCipher(
    state: CipherState,
    padded: boolean,
    data: Uint8Array,
    out?: Uint8Array,
  ): OrReason<number>;
  /** Returns how much it wrote. An encryption fills `tag`, and a decryption checks it. */
  finishCipher(
    state: CipherState,
    padded: boolean,
    tag: Uint8Array,
    out: Uint8Array,
  ): OrReason<number>;
  /** RFC 3394. */
  wrapKey(key: OwnBytes, iv: OwnBytes, encrypt: boolean, data: OwnBytes): OrReason<OwnBytes>;

  // A `key` is DER: PKCS #8 if it is private, and otherwise a SubjectPublicKeyInfo.

  readKey(encoding: KeyEncoding, der: OwnBytes): OrReason<OwnBytes>;
  /** A public encoding of a private key has its public half. */
  writeKey(encoding: Exclude<KeyEncoding, 'pkcs8'>, key: OwnBytes): OrReason<OwnBytes>;
  /** For RSA they are n, e, d, p, q, dp, dq and qi. For a curve they are the point and the secret. */
  keyParts(key: OwnBytes): OrReason<[KeyKind, OwnBytes, ...OwnBytes[]]>;
  /** A curve's private key is made of the secret alone. A point may be compressed. */
  keyFromParts(kind: KeyKind, isPrivate: boolean, ...parts: OwnBytes[]): OrReason<OwnBytes>;
  /** Only RSA uses `bits` and `exponent`. */
  generateKey(kind: KeyKind, bits: number, exponent: OwnBytes): OrReason<OwnBytes>;

  /** `data` is the hash of the message. Ed25519 has no `hash`, and takes the message itself. */
  sign(
    key: OwnBytes,
    scheme: SignatureScheme,
    hash: string | undefined,
    saltSize: number,
    data: Uint8Array,
    signatureToVerify: OwnBytes | undefined,
  ): OrReason<OwnBytes | boolean>;
  /** `padding` is OpenSSL's number. Only OAEP uses `hash` and `label`. */
  applyRsa(
    key: OwnBytes,
    operation: RsaOperation,
    padding: number,
    hash: string,
    label: OwnBytes,
    data: OwnBytes,
  ): OrReason<OwnBytes>;
  /** ECDH or X25519. */
  agree(key: OwnBytes, peerKey: OwnBytes): OrReason<OwnBytes>;

  isPrime(candidate: OwnBytes, leastChecks: number): OrReason<boolean>;
  generatePrime(bits: number): OrReason<OwnBytes>;
  /** The prime of a group of RFC 3526, such as 'modp14'. */
  groupPrime(name: string): OrReason<OwnBytes>;
  /** The result is as long as `modulus`, which is odd and above `base`. */
  modPow(base: OwnBytes, exponent: OwnBytes, modulus: OwnBytes): OrReason<OwnBytes>;
}

interface Uint8ArrayConstructor {
  fromHex(text: string): OwnBytes;
}
