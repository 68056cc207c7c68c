// Decompresses the body of a response. A tenant may choose the server, so the body is hostile too.
import { type Transform, pipeline } from 'node:stream';
import type * as Zlib from 'node:zlib';
import { MAX_CHUNK } from '../protocol/http';

export type Chunks = AsyncIterableIterator<Buffer>;
/** Throws if the tenant has no room for a decoder of that size. */
export type Reserve = (bytes: number) => void;
type Library = typeof Zlib & { createZstdDecompress?: (options: object) => Transform };

const MAX_CODINGS = 5;
/** A decoder's tables and buffers, without its window. */
const DECODER_BYTES = 2 ** 18;
/** The most that RFC 9659 allows, and the number of the parameter that limits it. */
const ZSTD_WINDOW_BITS = 23;
const ZSTD_WINDOW_LOG_MAX = 100;

// eslint-disable-next-line @typescript-eslint/no-require-imports -- most hosts need never load it
const zlib = (): Library => require('node:zlib') as Library;
const hasZstd = (): boolean => 'createZstdDecompress' in zlib();

/** Returns the decoder, and the size of its window in bits. `first` is the data's first byte. */
function decoderFor(coding: string, first: number): [Transform | undefined, number] {
  const library = zlib();
  const { Z_SYNC_FLUSH, BROTLI_OPERATION_FLUSH } = library.constants;
  // As browsers do, it accepts data whose trailer is missing.
  const options = { chunkSize: MAX_CHUNK, finishFlush: Z_SYNC_FLUSH };
  if (coding === 'br') {
    const brotli = { ...options, finishFlush: BROTLI_OPERATION_FLUSH };
    // RFC 7932, section 9.1.
    return [library.createBrotliDecompress(brotli), first & 1 ? 17 + ((first >> 1) & 7) : 16];
  }
  if (coding === 'zstd') {
    const params = { [ZSTD_WINDOW_LOG_MAX]: ZSTD_WINDOW_BITS };
    return [library.createZstdDecompress?.({ chunkSize: MAX_CHUNK, params }), ZSTD_WINDOW_BITS];
  }
  if (coding !== 'deflate') return [library.createGunzip(options), 15];
  // Some servers leave out zlib's header.
  return [
    (first & 15) === 8 ? library.createInflate(options) : library.createInflateRaw(options),
    15,
  ];
}

/** The codings in a `Content-Encoding`, in the order to undo them. Empty unless all are known. */
export function codingsIn(header: string): string[] {
  const codings = header.toLowerCase().split(',');
  const known = (coding: string): boolean =>
    /^(?:br|deflate|(?:x-)?gzip)$/.test(coding) || (coding === 'zstd' && hasZstd());
  const names = codings
    .map((coding) => coding.trim())
    .filter((name) => !/^(?:identity)?$/.test(name));
  return names.length <= MAX_CODINGS && names.every(known) ? names.reverse() : [];
}

/** A relayed `Accept-Encoding` asks for zstd, which an older Node could not decode for the script. */
export function decodable(accepted: string): string {
  if (!/zstd/i.test(accepted) || hasZstd()) return accepted;
  const others = accepted.split(',').filter((each) => !/^\s*zstd\b/i.test(each));
  return others.join().trim() || 'identity';
}

export async function* decode(chunks: Chunks, coding: string, reserve: Reserve): Chunks {
  const first = await chunks.next();
  if (first.done) return;
  const [decoder, windowBits] = decoderFor(coding, first.value[0] ?? 0);
  if (!decoder) return;
  reserve(DECODER_BYTES + 2 ** windowBits);
  decoder.write(first.value);
  yield* pipeline(chunks, decoder, () => undefined);
}
