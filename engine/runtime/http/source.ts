// The forms that a body's data takes, and the changes between them. Data keeps the form in which it
// came until a script asks for another, so most bodies never become bytes or a stream.
import type { ReadableStream } from 'web-streams-polyfill';
import { MAX_CHUNK } from '../../../protocol/http';
import type { AbortSignal } from '../events';
import { isBufferSource, toBytes } from '../shared/idl';
import { type Bytes, join, sizeOf, utf8 } from './bytes';
import { isSite } from './workers';

export type { Bytes };
export type Stream = ReadableStream<Uint8Array>;
/** Text stands for its UTF-8. No script has a reference to the bytes. */
export type Whole = string | Bytes;
export type Data = Whole | Source | Stream;

export let isSource: (data: object) => data is Source;
/** Undefined unless `data` is a `PiecesSource`. */
export let piecesIn: (data: Data) => readonly Bytes[] | undefined;

/** Data that is read a chunk at a time. No script has a reference to a source. */
export abstract class Source {
  readonly #size: number;

  static {
    isSource = (data) => #size in data;
  }

  /** `size` is Infinity if it is not known. More than `limit` bytes cannot be read at once. */
  constructor(
    size: number,
    readonly limit = Infinity,
  ) {
    this.#size = size;
  }

  get byteCount(): number {
    return this.#size;
  }

  /** Gives null after the last chunk, and once the source has been cancelled. */
  abstract nextChunk(): Promise<Uint8Array | null>;
  abstract cancel(reason?: unknown): Promise<void> | undefined;
}

class BytesSource extends Source {
  #bytes: Bytes | null;

  constructor(bytes: Bytes) {
    super(bytes.length);
    this.#bytes = bytes.length > 0 ? bytes : null;
  }

  nextChunk(): Promise<Bytes | null> {
    const bytes = this.#bytes;
    this.#bytes = null;
    return Promise.resolve(bytes);
  }

  cancel(): undefined {
    this.#bytes = null;
  }
}

/** Bytes that are all here, and may be a Blob's. They never change, and only copies are given out. */
export class PiecesSource extends Source {
  readonly #pieces: readonly Bytes[];
  #index = 0;
  #offset = 0;
  #left: number;

  static {
    piecesIn = (data) => (typeof data === 'object' && #pieces in data ? data.#pieces : undefined);
  }

  constructor(pieces: readonly Bytes[]) {
    const size = sizeOf(pieces);
    super(size);
    this.#pieces = pieces;
    this.#left = size;
  }

  nextChunk(): Promise<Bytes | null> {
    if (this.#left === 0) return Promise.resolve(null);
    const chunk = new Uint8Array(Math.min(this.#left, MAX_CHUNK));
    for (let filled = 0, piece; filled < chunk.length && (piece = this.#pieces[this.#index]);) {
      const part = piece.subarray(this.#offset, this.#offset + chunk.length - filled);
      chunk.set(part, filled);
      filled += part.length;
      this.#offset += part.length;
      if (this.#offset < piece.length) break;
      this.#index++;
      this.#offset = 0;
    }
    this.#left -= chunk.length;
    return Promise.resolve(chunk);
  }

  cancel(): undefined {
    this.#left = 0;
  }
}

let sizes: WeakMap<Stream, number> | undefined;

/** `stream` must fail unless it gives that many bytes. */
export function declareSize(stream: Stream, size: number): void {
  (sizes ??= new WeakMap()).set(stream, size);
}

function toChunk(value: unknown, takesText: boolean): Uint8Array {
  if (value instanceof Uint8Array) return value;
  if (typeof value === 'string' && (takesText || isSite)) return utf8(value);
  if (isSite && isBufferSource(value)) return toBytes(value);
  throw new TypeError("A body's chunks must be bytes.");
}

/** Its chunks are the script's own. With `takesText`, a string stands for its UTF-8. */
export class StreamSource extends Source {
  readonly #reader;
  readonly #takesText: boolean;

  constructor(stream: Stream, takesText = false) {
    super(sizes?.get(stream) ?? Infinity);
    this.#reader = stream.getReader();
    this.#takesText = takesText;
  }

  async nextChunk(): Promise<Uint8Array | null> {
    for (;;) {
      const { done, value } = await this.#reader.read();
      if (done) return null;
      const chunk = toChunk(value, this.#takesText);
      if (chunk.length > 0) return chunk;
    }
  }

  cancel(reason?: unknown): Promise<void> {
    return this.#reader.cancel(reason);
  }
}

export function isWhole(data: Data): data is Whole {
  return typeof data === 'string' || ArrayBuffer.isView(data);
}

export function isStream(data: Data): data is Stream {
  return !isWhole(data) && !isSource(data);
}

export function bytesOf(whole: Whole): Bytes {
  return typeof whole === 'string' ? utf8(whole) : whole;
}

export function sourceOf(data: Whole | Source): Source {
  return isWhole(data) ? new BytesSource(bytesOf(data)) : data;
}

/** The same bytes from their start, or undefined if they can be read only once. */
export function copyOfData(data: Data): Whole | Source | undefined {
  if (isWhole(data)) return typeof data === 'string' ? data : data.slice();
  const pieces = piecesIn(data);
  return pieces && new PiecesSource(pieces);
}

/** The stream takes nothing from `data` until it is read, and fails once `signal` is aborted. */
export function streamOf(data: Whole | Source, signal?: AbortSignal): Stream {
  let source: Source | undefined;
  return new (engine.use('streams', 'ReadableStream'))({
    type: 'bytes',
    async pull(controller) {
      signal?.throwIfAborted();
      const chunk = await (source ??= sourceOf(data)).nextChunk();
      if (chunk) {
        // The stream detaches a chunk's buffer.
        controller.enqueue(source instanceof StreamSource ? new Uint8Array(chunk) : chunk);
      } else {
        controller.close();
        controller.byobRequest?.respond(0);
      }
    },
    cancel(reason) {
      return (source ??= sourceOf(data)).cancel(reason);
    },
  });
}

export async function readAll(source: Source): Promise<Bytes> {
  const pieces = piecesIn(source);
  if (pieces) return join(pieces);
  const chunks: Uint8Array[] = [];
  let size = 0;
  for (let chunk; (chunk = await source.nextChunk());) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > source.limit) {
      void source.cancel();
      throw new TypeError(
        "The body takes more than a quarter of the tenant's memory limit; read it as a stream.",
      );
    }
  }
  return join(chunks);
}

/** Decodes UTF-8, whatever charset a type names. */
export function textStreamOf(data: Whole | Source, signal?: AbortSignal): ReadableStream<string> {
  const decoder = new (engine.use('encoding-streams', 'TextDecoderStream'))();
  return streamOf(data, signal).pipeThrough(decoder);
}
