// The binding's symmetric ciphers.
import { EMPTY, checked, failure, parameter, viewOf } from '../crypto/natives';
import { type Source, copyOf, decode, nodeError, toBuffer } from './binding';
import { type CipherInfo, ciphers, findCipher } from './cipher-names';
import { type KeyObjectHandle, secretOf } from './keys';

const MAX_TAG_SIZE = 16;

const authenticates = ({ mode }: CipherInfo): boolean => mode === 'gcm' || mode === 'stream';

const takesIv = ({ mode, ivLength }: CipherInfo, size: number): boolean =>
  mode === 'gcm' ? size > 0 : size === ivLength;

function badTagSize(size: number): Error {
  const message = `Invalid authentication tag length: ${String(size)}`;
  return nodeError('ERR_CRYPTO_INVALID_AUTH_TAG', message, TypeError);
}

function checkTagSize({ mode }: CipherInfo, size: number): number {
  const least = mode === 'gcm' && size !== 4 && size !== 8 ? 12 : 1;
  if (size < least || size > MAX_TAG_SIZE) throw badTagSize(size);
  return size;
}

const unusable = (): Error => new Error('Trying to add data in unsupported state');

class CipherBase {
  readonly #encrypt: boolean;
  #info!: CipherInfo;
  /** Key wrapping has none, as each update is a whole message. */
  #state: CipherState | undefined;
  #wrap: ((data: OwnBytes) => OrReason<OwnBytes>) | undefined;
  #padded = true;
  #finished = false;
  #tagSize: number | undefined;
  #tag: OwnBytes | undefined;

  constructor(encrypt: boolean) {
    this.#encrypt = encrypt;
  }

  initiv(name: string, secret: Source | KeyObjectHandle, given: Source | null, tagSize: number) {
    const info = findCipher(name);
    if (!info) throw nodeError('ERR_CRYPTO_UNKNOWN_CIPHER', 'Unknown cipher');
    const [key, iv] = [secretOf(secret), given ? copyOf(given) : EMPTY];
    if (!takesIv(info, iv.length)) {
      throw nodeError('ERR_CRYPTO_INVALID_IV', 'Invalid initialization vector', TypeError);
    }
    if (authenticates(info) && tagSize >= 0) this.#tagSize = checkTagSize(info, tagSize);
    else if (info.mode === 'stream') this.#tagSize = MAX_TAG_SIZE;
    if (key.length !== info.keyLength) {
      throw nodeError('ERR_CRYPTO_INVALID_KEYLEN', 'Invalid key length', RangeError);
    }
    this.#info = info;
    if (info.mode === 'wrap') this.#wrap = (data) => engine.wrapKey(key, iv, this.#encrypt, data);
    else this.#state = checked(engine.newCipher(info.id, key, iv, this.#encrypt));
  }

  update(given: string | Source, encoding: unknown): Uint8Array {
    const data = decode(given, encoding);
    if (this.#finished) throw unusable();
    if (!this.#state) {
      const wrapped = this.#wrap?.(parameter(data));
      if (typeof wrapped !== 'object') throw unusable();
      return toBuffer(wrapped);
    }
    const { blockSize } = this.#info;
    const out = new Uint8Array(data.length + (blockSize > 1 ? 2 * blockSize : 0));
    const size = engine.updateCipher(this.#state, this.#padded, data, out);
    if (typeof size === 'string') throw unusable();
    // Scripts use a result's `buffer`, which in Node holds nothing else.
    return toBuffer(size === out.length ? out : new Uint8Array(out.buffer.transfer(size)));
  }

  final(): Uint8Array {
    if (this.#finished) throw nodeError('ERR_CRYPTO_INVALID_STATE', 'Invalid state');
    this.#finished = true;
    const out = new Uint8Array(this.#info.blockSize);
    const makesTag = this.#encrypt && authenticates(this.#info);
    const tag = makesTag ? new Uint8Array(this.#tagSize ?? MAX_TAG_SIZE) : this.#tag;
    const size = this.#state && engine.finishCipher(this.#state, this.#padded, tag ?? EMPTY, out);
    if (typeof size !== 'string') {
      this.#tag = tag;
      return toBuffer(out.slice(0, size ?? 0));
    }
    if (authenticates(this.#info)) {
      throw new Error('Unsupported state or unable to authenticate data');
    }
    throw failure(size === 'DATA_NOT_MULTIPLE_OF_BLOCK_LENGTH' ? 'WRONG_FINAL_BLOCK_LENGTH' : size);
  }

  setAutoPadding(padded: boolean): boolean {
    this.#padded = padded;
    return !this.#finished;
  }

  getAuthTag(): Uint8Array | undefined {
    return this.#encrypt && this.#tag ? toBuffer(this.#tag.slice()) : undefined;
  }

  setAuthTag(source: Source): boolean {
    if (this.#encrypt || this.#finished || this.#tag || !authenticates(this.#info)) return false;
    const tag = viewOf(source);
    if (checkTagSize(this.#info, tag.length) !== (this.#tagSize ?? tag.length)) {
      throw badTagSize(tag.length);
    }
    this.#tag = new Uint8Array(tag);
    return true;
  }

  setAAD(data: Source): boolean {
    if (!this.#state || !authenticates(this.#info)) return false;
    return engine.updateCipher(this.#state, false, viewOf(data)) === 0;
  }
}

export const cipherBinding = {
  CipherBase,
  getCiphers: () => [...ciphers().keys()],

  getCipherInfo(_: object, which: string | number, keySize?: number, ivSize?: number): unknown {
    const info =
      typeof which === 'string'
        ? findCipher(which)
        : [...ciphers().values()].find(({ nid }) => nid === which);
    if (!info) return undefined;
    const { mode, name, nid, blockSize, keyLength } = info;
    const ivLength = ivSize ?? info.ivLength;
    if ((keySize ?? keyLength) !== keyLength || !takesIv(info, ivLength)) return undefined;
    return {
      mode,
      name,
      nid,
      ...(mode !== 'stream' && { blockSize }),
      ...(ivLength > 0 && { ivLength }),
      keyLength,
    };
  },
};
