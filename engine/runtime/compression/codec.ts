// One stream of compression or decompression, for the web's streams and for Node's.

/** The numbers are those of Node's zlib.constants. */
export const enum Mode {
  Deflate = 1,
  Inflate,
  Gzip,
  Gunzip,
  DeflateRaw,
  InflateRaw,
  Unzip,
  BrotliDecode,
  BrotliEncode,
}

/** As Node reports it. */
export interface Failure {
  message: string;
  errno: number;
  code: string;
}

export interface Progress {
  read: number;
  written: number;
  /** Whether the stream's end has been read or written. */
  ended: boolean;
  failure: Failure | undefined;
}

const GOING = 0;
const ENDED = 1;
const TRUNCATED = { message: 'unexpected end of file', errno: -5, code: 'Z_BUF_ERROR' };

function failureOf(mode: Mode, errno: number, text: string): Failure {
  if (mode === Mode.BrotliEncode)
    return { message: 'Compression failed', errno, code: 'ERR_BROTLI_COMPRESSION_FAILED' };
  if (mode === Mode.BrotliDecode)
    return { message: 'Decompression failed', errno, code: `ERR_${text}` };
  const code = errno === 2 ? 'Z_NEED_DICT' : errno === -3 ? 'Z_DATA_ERROR' : 'Z_STREAM_ERROR';
  return { message: text, errno, code };
}

export class Codec {
  readonly #mode: Mode;
  readonly #parameters: Int32Array;
  readonly #dictionary: Uint8Array | undefined;
  #handle: CodecHandle | undefined;

  /**
   * zlib's `parameters` are windowBits, level, memLevel and strategy. Brotli's are at the index of
   * their key, with -1 for a default. The library gets no memory until it is first needed.
   */
  constructor(mode: Mode, parameters: Int32Array, dictionary?: Uint8Array) {
    this.#mode = mode;
    this.#parameters = parameters;
    this.#dictionary = dictionary;
  }

  /** The `flush` that says that no more input will come. */
  get finish(): number {
    return this.#mode >= Mode.BrotliDecode ? 2 : 4;
  }

  /** Returns false if the library refuses the parameters. */
  open(): boolean {
    this.#handle ??= engine.openCodec(this.#mode, this.#parameters, this.#dictionary);
    return this.#handle !== undefined;
  }

  /** If it fills `output`, call it again with the same `flush` and the rest of the input. */
  run(flush: number, input: Uint8Array, output: Uint8Array): Progress {
    this.open();
    if (!this.#handle) {
      const failure = failureOf(this.#mode, -2, 'Initialization failed');
      return { read: 0, written: 0, ended: false, failure };
    }
    const [read, written, status, text] = engine.runCodec(this.#handle, flush, input, output);
    let failure: Failure | undefined;
    if (status !== GOING && status !== ENDED) failure = failureOf(this.#mode, status, text);
    if (status === GOING && flush === this.finish && written < output.length) failure = TRUNCATED;
    return { read, written, ended: status === ENDED, failure };
  }

  /** For zlib, after a flush. Returns false if it refuses. */
  setLevel(level: number, strategy: number): boolean {
    if (this.#mode >= Mode.BrotliDecode) return true;
    this.#parameters[1] = level;
    this.#parameters[3] = strategy;
    return !this.#handle || engine.setCodecLevel(this.#handle, level, strategy);
  }

  /** Frees the library's memory. Any further input begins a new stream. */
  reset(): void {
    if (this.#handle) engine.closeCodec(this.#handle);
    this.#handle = undefined;
  }
}
