// Compresses a site's response, for http/content-encoding.ts.
import { Codec, Mode } from './compression/codec';
import { type Bytes, join } from './http/bytes';

const GZIP_START = [0x1f, 0x8b, 8];
/** What Brotli makes of no bytes. It is also a semicolon. */
const EMPTY_BROTLI = 0x3b;
const ZLIB_SYNC_FLUSH = 2;
const BROTLI_FLUSH = 1;
/** Brotli's own default takes a second for each megabyte. */
const BROTLI_QUALITY = 5;
const OUTPUT_SIZE = 2 ** 16;
/** How much of a body's start shows whether it is text. */
const SAMPLE_SIZE = 256;

let scratch: Bytes | undefined;
const output = (): Bytes => (scratch ??= new Uint8Array(OUTPUT_SIZE));

/** Compressed bytes are all but never UTF-8 without control characters. */
function isText(bytes: Uint8Array): boolean {
  // The sample may end in the middle of a character.
  const text = engine.readUtf8(bytes.slice(0, SAMPLE_SIZE));
  return !/[^\t\n\r -\ufffc\ufffe]/.test(bytes.length > SAMPLE_SIZE ? text.slice(0, -1) : text);
}

/** Brotli has no mark at its start, so the decoder judges. Some text would pass for its start. */
function isBrotli(bytes: Uint8Array, isWhole: boolean): boolean {
  if (isText(bytes)) return bytes.length === 1 && bytes[0] === EMPTY_BROTLI;
  const decoder = new Codec(Mode.BrotliDecode, Int32Array.of());
  const { read, written, ended, failure } = decoder.run(0, bytes, output());
  decoder.reset();
  if (failure) return false;
  return ended ? read === bytes.length : !isWhole || written === OUTPUT_SIZE;
}

export class Encoder {
  readonly #isGzip: boolean;
  readonly #codec: Codec;

  constructor(coding: 'gzip' | 'br') {
    this.#isGzip = coding === 'gzip';
    this.#codec = this.#isGzip
      ? new Codec(Mode.Gzip, Int32Array.of(15, -1, 8, 0))
      : new Codec(Mode.BrotliEncode, Int32Array.of(-1, BROTLI_QUALITY));
  }

  /** Whether `bytes`, which are a whole body or its start, are in this coding already. */
  recognizes(bytes: Uint8Array, isWhole: boolean): boolean {
    if (!this.#isGzip) return isBrotli(bytes, isWhole);
    return GZIP_START.every((byte, i) => (i < bytes.length ? bytes[i] === byte : !isWhole));
  }

  /** It holds nothing back, so each event of a stream reaches the client when it is written. */
  encode(input: Uint8Array, isLast: boolean): Bytes {
    const codec = this.#codec;
    const flush = isLast ? codec.finish : this.#isGzip ? ZLIB_SYNC_FLUSH : BROTLI_FLUSH;
    const pieces: Bytes[] = [];
    for (let more = true; more;) {
      const { read, written, ended, failure } = codec.run(flush, input, output());
      if (failure) throw new TypeError(`The body cannot be compressed: ${failure.message}.`);
      pieces.push(output().slice(0, written));
      input = input.subarray(read);
      more = !ended && written === OUTPUT_SIZE;
    }
    if (isLast) codec.reset();
    return join(pieces);
  }
}
