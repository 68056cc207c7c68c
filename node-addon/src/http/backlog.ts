// Bounds the bytes that a tenant's hook has read and not passed on. A hook may read a body whole, and
// the tenant chooses its size: it writes the request, and may run the server.
import { addAbortListener } from 'node:events';
import { RECORD_BYTES } from '../channel/account';
import { FetchError } from './client';

/** For all the requests of one tenant. */
export interface Total {
  bytes: number;
  readonly limit: number;
}

/** One request's part of the total, until `over` is aborted. */
export class Backlog {
  #bytes = 0;

  constructor(
    private readonly total: Total,
    private readonly over: AbortSignal,
  ) {
    addAbortListener(over, () => (total.bytes -= this.#bytes));
  }

  /** For a body on its way into the hook. */
  async *entering(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) {
      // Nothing is counted after that, and a decoder can make any amount from what has arrived.
      this.over.throwIfAborted();
      this.#add(chunk.length + RECORD_BYTES);
      if (this.total.bytes > this.total.limit) {
        const message = "The host holds more of the tenant's bodies than its memory limit";
        throw new FetchError(message, 'ERR_DONKY_LIMIT');
      }
      yield chunk;
    }
  }

  /** For a body on its way out. What the hook has made itself earns it no room. */
  async *leaving(chunks: AsyncIterable<unknown>): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) {
      if (!(chunk instanceof Uint8Array)) throw new TypeError("A body's chunks must be bytes");
      this.#add(-Math.min(chunk.length + RECORD_BYTES, this.#bytes));
      yield chunk;
    }
  }

  #add(bytes: number): void {
    if (this.over.aborted) return;
    this.#bytes += bytes;
    this.total.bytes += bytes;
  }
}
