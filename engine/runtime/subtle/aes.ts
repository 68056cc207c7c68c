// AES in its four modes.
import {
  type CipherInput,
  EMPTY,
  KEY_WRAP_IV,
  checked,
  concat,
  crypt,
  parameter,
  randomBytes,
} from '../crypto/natives';
import {
  type Algorithm,
  type Material,
  type Operations,
  type Params,
  dataError,
  operationError,
} from './algorithm';
import { secretIn } from './secret';

const KEY_BITS = [128, 192, 256];
const TAG_BITS = [32, 64, 96, 104, 112, 120, 128];
const BLOCK_SIZE = 16;

function keyOf({ name }: Params, bytes: OwnBytes): Material {
  return { type: 'secret', algorithm: { name, length: 8 * bytes.length }, bytes };
}

function lengthOf({ length = 0 }: Params): number {
  if (KEY_BITS.includes(length)) return length;
  throw operationError('An AES key has 128, 192 or 256 bits.');
}

function aes(
  mode: string,
  operations: Operations,
  transform: (params: Params, cipher: Omit<CipherInput, 'iv'>, data: Uint8Array) => OwnBytes,
): Algorithm {
  const usages = operations.wrapKey === undefined ? ['encrypt', 'decrypt'] : [];
  return {
    operations: {
      ...operations,
      generateKey: 'length:short',
      importKey: '',
      length: 'length:short',
    },
    usages: { secret: [...usages, 'wrapKey', 'unwrapKey'] },
    formats: ['raw', 'jwk'],
    jwkNames: ({ length }) => [`A${String(length)}${mode.toUpperCase()}`],
    generate: (params) => keyOf(params, randomBytes(lengthOf(params) / 8)),
    length: lengthOf,

    read(params, data) {
      const bytes = secretIn(data);
      if (KEY_BITS.includes(8 * bytes.length)) return keyOf(params, bytes);
      throw dataError('An AES key has 128, 192 or 256 bits.');
    },

    crypt(params, { bytes: key }, data, encrypt) {
      const name = `aes-${String(8 * key.length)}-${mode}`;
      return transform(params, { name, key, encrypt }, data);
    },
  };
}

export const AES_CBC = aes('cbc', { encrypt: 'iv:bytes' }, ({ iv }, cipher, data) => {
  if (iv.length !== BLOCK_SIZE) throw operationError('The iv of AES-CBC has 16 bytes.');
  return crypt({ ...cipher, iv }, data);
});

export const AES_CTR = aes(
  'ctr',
  { encrypt: 'counter:bytes length:octet' },
  ({ counter, length = 0 }, cipher, data) => {
    if (counter.length !== BLOCK_SIZE) throw operationError('The counter of AES-CTR has 16 bytes.');
    if (length === 0 || length > 128) throw operationError('The length must be from 1 to 128.');
    // Only the last `length` bits count, where BoringSSL would carry into the rest.
    const period = 1n << BigInt(length);
    const blocks = BigInt(Math.ceil(data.length / BLOCK_SIZE));
    if (blocks > period) throw operationError('The counter would repeat.');
    const start = BigInt(`0x${counter.toHex()}`);
    const before = period - (start % period);
    if (blocks <= before) return crypt({ ...cipher, iv: counter }, data);
    const wrapped = Uint8Array.fromHex((start - (start % period)).toString(16).padStart(32, '0'));
    const split = Number(before) * BLOCK_SIZE;
    return concat(
      crypt({ ...cipher, iv: counter }, data.subarray(0, split)),
      crypt({ ...cipher, iv: wrapped }, data.subarray(split)),
    );
  },
);

export const AES_GCM = aes(
  'gcm',
  { encrypt: 'additionalData?:bytes iv:bytes tagLength?:octet' },
  ({ additionalData = EMPTY, iv, tagLength = 128 }, { name, key, encrypt }, data) => {
    if (!TAG_BITS.includes(tagLength)) {
      throw operationError(`The tagLength must be one of ${TAG_BITS.join(', ')}.`);
    }
    if (iv.length === 0) throw operationError('The iv cannot be empty.');
    const size = encrypt ? data.length : data.length - tagLength / 8;
    if (size < 0) throw operationError('The data is shorter than its tag.');
    const out = new Uint8Array(encrypt ? size + tagLength / 8 : size);
    const state = checked(engine.newCipher(name, key, parameter(iv), encrypt));
    checked(engine.updateCipher(state, false, additionalData));
    checked(engine.updateCipher(state, false, data.subarray(0, size), out));
    if (engine.finishCipher(state, false, (encrypt ? out : data).subarray(size), EMPTY) !== 0) {
      throw operationError('The data could not be authenticated.');
    }
    return out;
  },
);

export const AES_KW = aes('kw', { wrapKey: '' }, (_, { key, encrypt }, data) => {
  if (data.length % 8 !== 0 || data.length < (encrypt ? 16 : 24)) {
    throw operationError('AES-KW wraps a multiple of 8 bytes, and at least 16.');
  }
  return checked(engine.wrapKey(key, KEY_WRAP_IV, encrypt, parameter(data)));
});
