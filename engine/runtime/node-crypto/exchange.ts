// The binding's key agreement: ECDH, and classic Diffie-Hellman.
import { CURVE_SIZES, bitLength, partsOf } from '../crypto/keys';
import { checked, concat, failure, randomBytes } from '../crypto/natives';
import { type Source, copyOf, nodeError, toBuffer } from './binding';
import { CURVE_NAMES, type KeyObjectHandle, curveNamed, keyIn } from './keys';
import { findPrime, fromBigInt, isPrime, toBigInt } from './primes';

export const POINT_FORMS = {
  POINT_CONVERSION_COMPRESSED: 2,
  POINT_CONVERSION_UNCOMPRESSED: 4,
  POINT_CONVERSION_HYBRID: 6,
};
export const DH_CHECKS = {
  DH_CHECK_P_NOT_PRIME: 1,
  DH_CHECK_P_NOT_SAFE_PRIME: 2,
  DH_UNABLE_TO_CHECK_GENERATOR: 4,
  DH_NOT_SUITABLE_GENERATOR: 8,
};

const DH_MODULUS_TOO_SMALL = 0x80;
const MIN_DH_BITS = 512;

const failed = (message: string): Error => nodeError('ERR_CRYPTO_OPERATION_FAILED', message);

function writePoint(key: OwnBytes, form: number): Uint8Array {
  const [, point] = partsOf(key);
  if (form !== POINT_FORMS.POINT_CONVERSION_UNCOMPRESSED)
    point[0] = form + ((point.at(-1) ?? 0) & 1);
  const compressed = form === POINT_FORMS.POINT_CONVERSION_COMPRESSED;
  return toBuffer(compressed ? point.slice(0, (point.length + 1) / 2) : point);
}

function readPoint(curve: KeyKind, source: Source): OwnBytes | undefined {
  const point = copyOf(source);
  if (point[0] === POINT_FORMS.POINT_CONVERSION_HYBRID + ((point.at(-1) ?? 0) & 1)) {
    point[0] = POINT_FORMS.POINT_CONVERSION_UNCOMPRESSED;
  }
  const key = engine.keyFromParts(curve, false, point);
  return typeof key === 'string' ? undefined : key;
}

function requirePoint(curve: KeyKind, source: Source): OwnBytes {
  const key = readPoint(curve, source);
  if (!key) throw failed('Failed to convert Buffer to EC_POINT');
  return key;
}

class ECDH {
  readonly #curve: KeyKind;
  #private: OwnBytes | undefined;
  /** It is the private key, unless the script has set another. */
  #public: OwnBytes | undefined;

  constructor(curve: string) {
    this.#curve = curveNamed(curve);
  }

  generateKeys(): void {
    this.#public = this.#private = checked(engine.generateKey(this.#curve, 0, new Uint8Array(0)));
  }

  getPublicKey(form: number): Uint8Array {
    if (!this.#public) throw failed('Failed to get ECDH public key');
    return writePoint(this.#public, form);
  }

  getPrivateKey(): Uint8Array {
    const secret = this.#private && partsOf(this.#private)[2];
    if (!secret) throw failed('Failed to get ECDH private key');
    return toBuffer(fromBigInt(toBigInt(secret)));
  }

  setPublicKey(point: Source): void {
    this.#public = requirePoint(this.#curve, point);
  }

  setPrivateKey(source: Source): void {
    const secret = fromBigInt(toBigInt(copyOf(source)));
    const zeros = new Uint8Array(Math.max(0, (CURVE_SIZES.get(this.#curve) ?? 0) - secret.length));
    const key = engine.keyFromParts(this.#curve, true, concat(zeros, secret));
    if (typeof key === 'string') {
      const message = 'Private key is not valid for specified curve.';
      throw nodeError('ERR_CRYPTO_INVALID_KEYTYPE', message, RangeError);
    }
    this.#public = this.#private = key;
  }

  /** Node's lib takes a string to mean that the peer's key is bad. */
  computeSecret(point: Source): Uint8Array | string {
    const [own, claimed, peer] = [this.#private, this.#public, readPoint(this.#curve, point)];
    if (!peer) return 'invalid';
    if (!own || !claimed || !engine.areEqual(partsOf(own)[1], partsOf(claimed)[1])) {
      throw nodeError('ERR_CRYPTO_INVALID_KEYPAIR', 'Invalid key pair', RangeError);
    }
    return toBuffer(checked(engine.agree(own, peer)));
  }
}

function present(number: bigint | undefined, what: string): Uint8Array {
  if (number !== undefined) return toBuffer(fromBigInt(number));
  throw nodeError('ERR_CRYPTO_INVALID_STATE', `No ${what} key - did you forget to generate one?`);
}

function requireSize(bits: number): void {
  if (bits < MIN_DH_BITS) throw failure('MODULUS_TOO_SMALL', undefined, 'DH_');
}

class Group {
  verifyError = 0;
  readonly #prime: OwnBytes;
  readonly #generator: bigint;
  #private: bigint | undefined;
  #public: bigint | undefined;

  constructor(prime: OwnBytes, generator: bigint) {
    this.#prime = prime;
    this.#generator = generator;
  }

  generateKeys(): Uint8Array {
    requireSize(bitLength(this.#prime));
    // It is below the prime, and not 0 or 1.
    this.#private ??= 2n + toBigInt(randomBytes(this.#prime.length - 1));
    this.#public = toBigInt(this.#power(this.#generator));
    return this.getPublicKey();
  }

  computeSecret(source: Source): Uint8Array {
    requireSize(bitLength(this.#prime));
    const peer = toBigInt(copyOf(source));
    if (peer < 2n || peer >= toBigInt(this.#prime) - 1n) {
      const message = `Supplied key is too ${peer < 2n ? 'small' : 'large'}`;
      throw nodeError('ERR_CRYPTO_INVALID_KEYLEN', message, RangeError);
    }
    return toBuffer(this.#power(peer));
  }

  getPrime(): Uint8Array {
    return toBuffer(this.#prime.slice());
  }

  getGenerator(): Uint8Array {
    return toBuffer(fromBigInt(this.#generator));
  }

  getPublicKey(): Uint8Array {
    return present(this.#public, 'public');
  }

  getPrivateKey(): Uint8Array {
    return present(this.#private, 'private');
  }

  setPublicKey(source: Source): void {
    this.#public = toBigInt(copyOf(source));
  }

  setPrivateKey(source: Source): void {
    this.#private = toBigInt(copyOf(source));
  }

  #power(base: bigint): OwnBytes {
    const exponent = copyOf(present(this.#private, 'private'));
    return checked(engine.modPow(fromBigInt(base), exponent, this.#prime), 'BN_');
  }
}

class DiffieHellmanGroup extends Group {
  constructor(name: unknown) {
    const prime =
      typeof name === 'string' && /^\w{0,9}$/.test(name) && engine.groupPrime(name.toLowerCase());
    if (typeof prime !== 'object')
      throw nodeError('ERR_CRYPTO_UNKNOWN_DH_GROUP', 'Unknown DH group');
    super(prime, 2n);
  }
}

function isKnownPrime(prime: OwnBytes): boolean {
  return [5, 14, 15, 16, 17, 18].some((number) =>
    engine.areEqual(prime, checked(engine.groupPrime(`modp${String(number)}`))),
  );
}

class DiffieHellman extends Group {
  constructor(given: number | Source, base: number | Source) {
    const generator = typeof base === 'number' ? BigInt(base) : toBigInt(copyOf(base));
    const bits = typeof given === 'number' ? given : bitLength(copyOf(given));
    if (generator < 2n) throw failure('BAD_GENERATOR', undefined, 'DH_');
    if (typeof given === 'number') requireSize(bits);
    // With that remainder, 2 generates the subgroup of prime order.
    const prime =
      typeof given === 'number'
        ? findPrime(bits, true, 24n, 23n)
        : fromBigInt(toBigInt(copyOf(given)));
    super(prime, generator);
    const number = toBigInt(prime);
    if (generator >= number - 1n) this.verifyError = DH_CHECKS.DH_NOT_SUITABLE_GENERATOR;
    if (bits < MIN_DH_BITS) this.verifyError |= DH_MODULUS_TOO_SMALL;
    if (typeof given === 'number' || isKnownPrime(prime)) return;
    if (!isPrime(number)) this.verifyError |= DH_CHECKS.DH_CHECK_P_NOT_PRIME;
    else if (!isPrime(number >> 1n)) this.verifyError |= DH_CHECKS.DH_CHECK_P_NOT_SAFE_PRIME;
  }
}

export const exchangeBinding = {
  DiffieHellman,
  DiffieHellmanGroup,
  ECDH,
  getCurves: () => [...CURVE_NAMES.values()],

  ECDHConvertKey: (point: Source, curve: string, form: number): Uint8Array =>
    writePoint(requirePoint(curveNamed(curve), point), form),

  statelessDH(own: KeyObjectHandle, peer: KeyObjectHandle): Uint8Array {
    const [key, other] = [keyIn(own).der, keyIn(peer).der];
    if (partsOf(key)[0] !== partsOf(other)[0]) throw failure('MISMATCHING_DOMAIN_PARAMETERS');
    return toBuffer(checked(engine.agree(key, other)));
  },
};
