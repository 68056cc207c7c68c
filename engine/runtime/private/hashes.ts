import { hmac } from '@noble/hashes/hmac.js';
import { sha1 } from '@noble/hashes/legacy.js';
import { sha256, sha384, sha512 } from '@noble/hashes/sha2.js';
import { ownView } from '../shared/plain-bytes';

const HASHES = { 'SHA-1': sha1, 'SHA-256': sha256, 'SHA-384': sha384, 'SHA-512': sha512 };

/** With `secret`, it is an HMAC. */
export function digest(
  name: keyof typeof HASHES,
  data: Uint8Array,
  secret: Uint8Array | undefined,
): Uint8Array {
  return secret ? hmac(HASHES[name], ownView(secret), ownView(data)) : HASHES[name](ownView(data));
}
