// The two streams around a codec.
//
// A TransformStream would take all that one chunk turns into, which may be a million times its size.
// Here a write waits, part of the way through its chunk, until the reader has made room.
import type { ReadableStream, WritableStream } from 'web-streams-polyfill';
import { isBufferSource, toBytes } from '../shared/idl';
import type { Codec } from './codec';

const CHUNK_SIZE = 64 * 1024;
/** So much output can wait unread. Scripts written for Node finish small writes before they read. */
const HIGH_WATER_MARK = 1024 * 1024;

interface Errorable {
  error(reason: unknown): void;
}

interface Queue extends Errorable {
  readonly desiredSize: number | null;
  enqueue(chunk: Uint8Array): void;
  close(): void;
}

let scratch: Uint8Array | undefined;

function toInput(chunk: unknown): Uint8Array {
  if (isBufferSource(chunk)) {
    const bytes = toBytes(chunk);
    if (bytes.buffer instanceof ArrayBuffer) return bytes;
  }
  throw new TypeError('A chunk must be an ArrayBuffer or a view of one, and not shared.');
}

export class StreamPair {
  readonly readable: ReadableStream<Uint8Array>;
  readonly writable: WritableStream<unknown>;
  readonly #codec: Codec;
  #queue!: Queue;
  #sink!: Errorable;
  #onRoom: (() => void) | undefined;
  #stopped: { reason: unknown } | undefined;
  #ended = false;

  constructor(codec: Codec) {
    this.#codec = codec;
    this.readable = new (engine.use('streams', 'ReadableStream'))<Uint8Array>(
      {
        start: (controller) => void (this.#queue = controller),
        pull: () => this.#onRoom?.(),
        cancel: (reason) => {
          this.#stop(reason);
        },
      },
      { highWaterMark: HIGH_WATER_MARK, size: (chunk) => chunk.length },
    );
    this.writable = new (engine.use('streams', 'WritableStream'))<unknown>({
      start: (controller) => void (this.#sink = controller),
      write: (chunk) => this.#write(chunk, 0),
      close: () => this.#write(new Uint8Array(0), codec.finish),
      abort: (reason) => {
        this.#stop(reason);
      },
    });
  }

  #stop(reason: unknown): void {
    this.#stopped ??= { reason };
    this.#codec.reset();
    this.#queue.error(reason);
    this.#sink.error(reason);
    this.#onRoom?.();
  }

  #checkStopped(): void {
    if (this.#stopped) throw this.#stopped.reason;
  }

  /** Converts until the output would fill the queue. Returns the input that is left, if any work is. */
  #convert(input: Uint8Array, flush: number, output: Uint8Array[]): Uint8Array | undefined {
    scratch ??= new Uint8Array(CHUNK_SIZE);
    for (let room = this.#queue.desiredSize ?? 0; !this.#ended; room -= CHUNK_SIZE) {
      if (room <= 0) return input;
      const { read, written, ended, failure } = this.#codec.run(flush, input, scratch);
      if (written > 0) output.push(scratch.slice(0, written));
      if (failure) throw new TypeError(`The compressed data is not valid: ${failure.message}.`);
      input = input.subarray(read);
      this.#ended = ended;
      if (!ended && written < CHUNK_SIZE) return undefined;
    }
    this.#codec.reset();
    if (input.length > 0) throw new TypeError('There is more data after the compressed data.');
    return undefined;
  }

  async #write(chunk: unknown, flush: number): Promise<void> {
    try {
      let input: Uint8Array | undefined = toInput(chunk);
      for (let isCopy = false; input; isCopy = true) {
        const output: Uint8Array[] = [];
        try {
          input = this.#convert(input, flush, output);
          // From here on the script can run, and change its chunk.
          if (!isCopy) input = input?.slice();
        } finally {
          for (const bytes of output) if (!this.#stopped) this.#queue.enqueue(bytes);
        }
        if (input && !this.#stopped && (this.#queue.desiredSize ?? 0) <= 0)
          await new Promise<void>((resolve) => (this.#onRoom = resolve));
        this.#checkStopped();
      }
      if (flush !== 0) this.#queue.close();
    } catch (error) {
      this.#stop(error);
      throw error;
    }
  }
}
