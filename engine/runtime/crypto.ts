// WebCrypto's classes and its random values. The algorithms are in subtle.ts, which loads at need.
// Globals: Crypto, CryptoKey, SubtleCrypto, crypto
import { KEY, defineInterface, domError, requireArguments, requireKey } from './shared/idl';
import type { KeyState } from './subtle/algorithm';

/** SubtleCrypto's methods, and how many arguments each needs. */
const METHODS = {
  encrypt: 3,
  decrypt: 3,
  sign: 3,
  verify: 4,
  digest: 2,
  generateKey: 3,
  deriveKey: 5,
  deriveBits: 2,
  importKey: 5,
  exportKey: 2,
  wrapKey: 4,
  unwrapKey: 7,
};
export type Method = keyof typeof METHODS;

const MAX_RANDOM_BYTES = 65536;

let stateOf: (key: object) => KeyState | undefined;

export class CryptoKey {
  readonly #state: KeyState;
  // The script may change these copies.
  #algorithm: object | undefined;
  #usages: string[] | undefined;

  static {
    stateOf = (key) => (#state in key ? key.#state : undefined);
  }

  constructor(key: unknown = undefined, state?: KeyState) {
    requireKey(key);
    this.#state = state as KeyState;
  }

  get type(): string {
    return this.#state.type;
  }

  get extractable(): boolean {
    return this.#state.extractable;
  }

  get algorithm(): object {
    return (this.#algorithm ??= engine.use('subtle', 'describeAlgorithm')(this.#state));
  }

  get usages(): string[] {
    return (this.#usages ??= [...this.#state.usages]);
  }
}
defineInterface(CryptoKey, 'CryptoKey');

export const newCryptoKey = (state: KeyState): CryptoKey => new CryptoKey(KEY, state);

/** Undefined unless `value` is a CryptoKey. */
export const stateOfCryptoKey = (value: unknown): KeyState | undefined =>
  typeof value === 'object' && value !== null ? stateOf(value) : undefined;

/** Undefined unless `value` is a CryptoKey. */
export const cloneCryptoKey = (value: unknown): CryptoKey | undefined => {
  const state = stateOfCryptoKey(value);
  return state && newCryptoKey(state);
};

// eslint-disable-next-line @typescript-eslint/no-extraneous-class -- its methods are added below
export class SubtleCrypto {
  constructor(key: unknown = undefined) {
    requireKey(key);
  }
}
const subtle = new SubtleCrypto(KEY);

for (const [name, length] of Object.entries(METHODS)) {
  const { [name]: value } = {
    [name](this: unknown, ...args: unknown[]): Promise<unknown> {
      return new Promise((resolve) => {
        if (this !== subtle) throw new TypeError('Illegal invocation');
        requireArguments(args.length, length);
        resolve(engine.use('subtle', 'perform')(name as Method, args));
      });
    },
  };
  Object.defineProperty(value, 'length', { value: length });
  Object.defineProperty(SubtleCrypto.prototype, name, {
    value,
    writable: true,
    configurable: true,
  });
}
defineInterface(SubtleCrypto, 'SubtleCrypto');

function requireCrypto(value: unknown): void {
  if (value !== crypto) throw new TypeError('Illegal invocation');
}

/** A version 4 UUID. */
export const randomUUID = (): string => {
  const bytes = new Uint8Array(16);
  engine.fillRandom(bytes);
  bytes[6] = ((bytes[6] ?? 0) & 0x0f) | 0x40;
  bytes[8] = ((bytes[8] ?? 0) & 0x3f) | 0x80;
  return bytes.toHex().replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
};

export class Crypto {
  constructor(key: unknown = undefined) {
    requireKey(key);
  }

  get subtle(): SubtleCrypto {
    requireCrypto(this);
    return subtle;
  }

  getRandomValues<T>(array: T): T {
    requireCrypto(this);
    if (!ArrayBuffer.isView(array)) throw new TypeError('The array must be a typed array.');
    const kind = Reflect.get(array, Symbol.toStringTag) as string;
    if (kind === 'DataView' || kind.startsWith('Float')) {
      throw domError('TypeMismatchError', 'The array must be a typed array of integers.');
    }
    if (array.byteLength > MAX_RANDOM_BYTES) {
      const QuotaExceededError = engine.use('base', 'QuotaExceededError');
      throw new QuotaExceededError(`The limit is ${String(MAX_RANDOM_BYTES)} bytes.`) as Error;
    }
    engine.fillRandom(array);
    return array;
  }

  randomUUID(): string {
    requireCrypto(this);
    return randomUUID();
  }
}
defineInterface(Crypto, 'Crypto');

export const crypto = new Crypto(KEY);
