// The forms that a body's data takes, and the changes between them. Data keeps the form in which it
// came until a script asks for another, so most bodies never become bytes or a stream.
import type { ReadableStream } from 'web-streams-polyfill';
import { MAX_CHUNK } from '../../../protocol/http';
import { type Bytes, join, sizeOf, utf8 } from './bytes';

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
  abstract cancel(reason?: unknown): unknown;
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

  cancel(): void {
    this.#left = 0;
  }
}

class StreamSource extends Source {
  readonly #reader;

  constructor(stream: Stream) {
    super(Infinity);
    this.#reader = stream.getReader();
  }

  async nextChunk(): Promise<Uint8Array | null> {
    const { done, value } = await this.#reader.read();
    if (done) return null;
    if (value instanceof Uint8Array) return value;
    throw new TypeError("A body's chunks must be bytes.");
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

export function sourceOf(data: Data): Source {
  if (isWhole(data)) return new PiecesSource([bytesOf(data)]);
  return isSource(data) ? data : new StreamSource(data);
}

/** The stream takes nothing from `data` until it is read. */
export function streamOf(data: Whole | Source): Stream {
  let source: Source | undefined;
  return new (engine.use('streams', 'ReadableStream'))({
    type: 'bytes',
    async pull(controller) {
      const chunk = await (source ??= sourceOf(data)).nextChunk();
      if (chunk) {
        controller.enqueue(chunk);
      } else {
        controller.close();
        controller.byobRequest?.respond(0);
      }
    },
    cancel(reason) {
      (source ??= sourceOf(data)).cancel(reason);
    },
  });
}

export async function readAll(data: Source | Stream): Promise<Bytes> {
  const pieces = piecesIn(data);
  if (pieces) return join(pieces);
  const source = sourceOf(data);
  const chunks: Uint8Array[] = [];
  let size = 0;
  for (let chunk; (chunk = await source.nextChunk());) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > source.limit) {
      source.cancel();
      throw new TypeError(
        "The body takes more than a quarter of the tenant's memory limit; read it as a stream.",
      );
    }
  }
  return join(chunks);
}
