// The `internalBinding('zlib')` that Node's lib/zlib.js is written for.
import { Codec, type Failure, Mode } from './compression/codec';
import { CONSTANTS } from './compression/constants';
import { isBufferSource, toBytes } from './shared/idl';

const GZIP_FIRST_BYTE = 0x1f;
const TRAILING_JUNK = {
  message: 'Trailing junk found after the end of the compressed stream',
  errno: CONSTANTS.Z_DATA_ERROR,
  code: 'ERR_TRAILING_JUNK_AFTER_STREAM_END',
};

type Write = [
  flush: number,
  input: ArrayBufferView | null,
  inputOffset: number,
  inputLength: number,
  output: ArrayBufferView,
  outputOffset: number,
  outputLength: number,
];

function partOf(view: ArrayBufferView | null, offset: number, length: number): Uint8Array {
  if (view === null) return new Uint8Array(0);
  if (offset + length > view.byteLength)
    throw new TypeError('A buffer was detached or shrunk while zlib was using it.');
  return new Uint8Array(view.buffer, view.byteOffset + offset, length);
}

/** lib/zlib.js keeps further state in properties of it. */
class Handle {
  declare onerror: (message: string, errno: number, code: string) => void;
  /** See build/node/edits.mjs. */
  rejectGarbageAfterEnd = false;
  readonly #mode: Mode;
  #codec: Codec | undefined;
  /** After a write, the room that is left in the output, and the input that is left. */
  #result!: Uint32Array;
  #onWritten!: () => void;
  /** Whether the data is in the gzip format, where one stream may follow another. */
  #isGzip: boolean | undefined;

  constructor(mode: Mode) {
    this.#mode = mode;
    this.reset();
  }

  protected start(
    parameters: Int32Array,
    result: Uint32Array,
    onWritten: () => void,
    dictionary?: ArrayBufferView | ArrayBufferLike,
  ): Codec {
    this.#result = result;
    this.#onWritten = onWritten;
    this.#codec = new Codec(this.#mode, parameters, dictionary && toBytes(dictionary).slice());
    return this.#codec;
  }

  #run(codec: Codec, flush: number, input: Uint8Array, output: Uint8Array): Failure | undefined {
    if (input.length > 0) this.#isGzip ??= input[0] === GZIP_FIRST_BYTE;
    for (;;) {
      const { read, written, ended, failure } = codec.run(flush, input, output);
      if (failure) return failure;
      input = input.subarray(read);
      output = output.subarray(written);
      if (ended && input.length > 0 && this.rejectGarbageAfterEnd) return TRAILING_JUNK;
      // Zeros after a gzip stream are padding.
      if (!ended || !this.#isGzip || input.length === 0 || input[0] === 0) break;
      codec.reset();
    }
    this.#result[0] = output.length;
    this.#result[1] = input.length;
    return undefined;
  }

  /** Returns false if it has reported an error. */
  #write([flush, input, inputOffset, inputLength, output, offset, length]: Write): boolean {
    let failure: Failure | undefined;
    try {
      if (!this.#codec) throw new TypeError('zlib binding closed');
      const from = partOf(input, inputOffset, inputLength);
      failure = this.#run(this.#codec, flush, from, partOf(output, offset, length));
    } catch (error) {
      const code = error instanceof RangeError ? 'Z_MEM_ERROR' : 'Z_STREAM_ERROR';
      failure = { message: (error as Error).message, errno: CONSTANTS[code], code };
    }
    if (failure) this.onerror(failure.message, failure.errno, failure.code);
    return !failure;
  }

  writeSync(...write: Write): void {
    this.#write(write);
  }

  write(...write: Write): void {
    engine.setImmediate(() => {
      // The owner of a closed handle is destroyed, and asks only to hear that the write is over.
      if (!this.#codec || this.#write(write)) this.#onWritten();
    });
  }

  params(level: number, strategy: number): void {
    if (this.#codec?.setLevel(level | 0, strategy | 0) === false)
      this.onerror('Failed to set parameters', CONSTANTS.Z_STREAM_ERROR, 'Z_STREAM_ERROR');
  }

  reset(): void {
    this.#codec?.reset();
    this.#isGzip = this.#mode === Mode.Unzip ? undefined : this.#mode === Mode.Gunzip;
  }

  close(): void {
    this.reset();
    this.#codec = undefined;
  }
}

class Zlib extends Handle {
  init(
    windowBits: number,
    level: number,
    memLevel: number,
    strategy: number,
    result: Uint32Array,
    onWritten: () => void,
    dictionary?: ArrayBufferView,
  ): void {
    this.start(Int32Array.of(windowBits, level, memLevel, strategy), result, onWritten, dictionary);
  }
}

class Brotli extends Handle {
  init(
    parameters: Uint32Array,
    result: Uint32Array,
    onWritten: () => void,
    dictionary: unknown,
  ): void {
    if (dictionary !== undefined && !isBufferSource(dictionary)) {
      const error = new TypeError(
        'The "options.dictionary" property must be an ArrayBuffer or a view of one.',
      );
      throw Object.assign(error, { code: 'ERR_INVALID_ARG_TYPE' });
    }
    if (this.start(new Int32Array(parameters), result, onWritten, dictionary).open()) return;
    const error = new Error('Initialization failed');
    throw Object.assign(error, { code: 'ERR_ZLIB_INITIALIZATION_FAILED' });
  }
}

function crc32(data: string | ArrayBufferView, crc: number): number {
  const bytes =
    typeof data === 'string' ? new (engine.use('encoding', 'TextEncoder'))().encode(data) : data;
  return engine.crc32(bytes, crc >>> 0);
}

export function makeBinding(): object {
  const constants = { __proto__: null };
  for (const [name, value] of Object.entries(CONSTANTS))
    Object.defineProperty(constants, name, { value, enumerable: true });
  return { Zlib, BrotliEncoder: Brotli, BrotliDecoder: Brotli, crc32, constants };
}
