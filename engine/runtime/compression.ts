// Globals: CompressionStream, DecompressionStream
import type { ReadableStream, WritableStream } from 'web-streams-polyfill';
import { Codec, Mode } from './compression/codec';
import { StreamPair } from './compression/stream-pair';
import { defineInterface, toText } from './shared/idl';

/** Brotli's own default, 11, takes a second for each megabyte, and 40 MiB of the tenant's memory. */
const BROTLI_QUALITY = 5;

function codecFor(format: unknown, compress: boolean): Codec {
  const zlib = (mode: Mode): Codec => new Codec(mode, Int32Array.of(15, -1, 8, 0));
  switch (toText(format)) {
    case 'gzip':
      return zlib(compress ? Mode.Gzip : Mode.Gunzip);
    case 'deflate':
      return zlib(compress ? Mode.Deflate : Mode.Inflate);
    case 'deflate-raw':
      return zlib(compress ? Mode.DeflateRaw : Mode.InflateRaw);
    case 'brotli':
      return compress
        ? new Codec(Mode.BrotliEncode, Int32Array.of(-1, BROTLI_QUALITY))
        : new Codec(Mode.BrotliDecode, Int32Array.of());
    default:
      throw new TypeError("The format must be 'gzip', 'deflate', 'deflate-raw' or 'brotli'.");
  }
}

export class CompressionStream {
  readonly #pair: StreamPair;

  constructor(format: unknown) {
    this.#pair = new StreamPair(codecFor(format, true));
  }

  get readable(): ReadableStream<Uint8Array> {
    return this.#pair.readable;
  }

  get writable(): WritableStream<unknown> {
    return this.#pair.writable;
  }
}

export class DecompressionStream {
  readonly #pair: StreamPair;

  constructor(format: unknown) {
    this.#pair = new StreamPair(codecFor(format, false));
  }

  get readable(): ReadableStream<Uint8Array> {
    return this.#pair.readable;
  }

  get writable(): WritableStream<unknown> {
    return this.#pair.writable;
  }
}

defineInterface(CompressionStream, 'CompressionStream');
defineInterface(DecompressionStream, 'DecompressionStream');
