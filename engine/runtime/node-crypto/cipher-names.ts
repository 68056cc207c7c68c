// The ciphers that there are, as `getCipherInfo` describes them.

export interface CipherInfo {
  /** The natives' name. */
  id: string;
  mode: string;
  /** OpenSSL's name and number. */
  name: string;
  nid: number;
  blockSize: number;
  ivLength: number;
  keyLength: number;
}

/** For each mode: the sizes of its block and its IV, and OpenSSL's number for each size of key. */
const AES: [string, number, number, number[]][] = [
  ['cbc', 16, 16, [419, 423, 427]],
  ['cfb', 1, 16, [421, 425, 429]],
  ['ctr', 1, 16, [904, 905, 906]],
  ['ecb', 16, 0, [418, 422, 426]],
  ['gcm', 1, 12, [895, 898, 901]],
  ['ofb', 1, 16, [420, 424, 428]],
  ['wrap', 8, 8, [788, 789, 790]],
];

/** Each has its name, its mode, its number, the sizes of its block, IV and key, and other names. */
const OTHERS: [string, string, number, number, number, number, ...string[]][] = [
  ['chacha20-poly1305', 'stream', 1018, 1, 12, 32],
  ['des-ede', 'ecb', 32, 8, 0, 16, 'des-ede-ecb'],
  ['des-ede-cbc', 'cbc', 43, 8, 8, 16],
  ['des-ede3', 'ecb', 33, 8, 0, 24, 'des-ede3-ecb'],
  ['des-ede3-cbc', 'cbc', 44, 8, 8, 24, 'des3'],
];

let byName: Map<string, CipherInfo> | undefined;

export function ciphers(): Map<string, CipherInfo> {
  if (byName) return byName;
  const all = new Map<string, CipherInfo>();
  for (const [mode, blockSize, ivLength, nids] of AES) {
    nids.forEach((nid, i) => {
      const keyLength = 16 + 8 * i;
      const bits = String(8 * keyLength);
      const id = mode === 'wrap' ? `aes${bits}-wrap` : `aes-${bits}-${mode}`;
      const name = mode === 'gcm' || mode === 'wrap' ? `id-aes${bits}-${mode}` : id;
      const info = { id, mode, name, nid, blockSize, ivLength, keyLength };
      for (const each of [id, name, mode === 'cbc' ? `aes${bits}` : id]) all.set(each, info);
    });
  }
  for (const [name, mode, nid, blockSize, ivLength, keyLength, ...aliases] of OTHERS) {
    const id = mode === 'ecb' ? `${name}-ecb` : name;
    const info = { id, mode, name, nid, blockSize, ivLength, keyLength };
    for (const each of [name, ...aliases]) all.set(each, info);
  }
  return (byName = all);
}

export const findCipher = (name: string): CipherInfo | undefined =>
  ciphers().get(name.toLowerCase());
