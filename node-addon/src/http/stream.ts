// The host's end of one request and its response, which a tenant reads and writes in the frames of
// protocol/http.ts. It holds at most one frame each way, so a slow reader holds the writer back.
import { isAscii } from 'node:buffer';
import type { Readable } from 'node:stream';
import type { Account } from '../channel/account';
import type { Call } from '../channel/call';
import { MAX_CHUNK } from '../protocol/http';
import { isChunk } from './head';

export const OVER = 'The request is over, and the rest of its body has been dropped';

/** Where the chunks that follow a tenant's head go. */
export interface Sink {
  write(chunk: Uint8Array, done: (error?: Error | null) => void): unknown;
  end(): unknown;
}

/** A body of `size` bytes as it goes in a head: itself, if it is short and has all arrived. */
export function takeBody(source: Readable, size: number): string | Uint8Array | number {
  if (size > Math.min(source.readableLength, MAX_CHUNK)) return size;
  const bytes = source.read() as Buffer | null;
  if (!bytes) return size || '';
  // Most scripts want text, which also spares both sides a buffer.
  return isAscii(bytes) ? bytes.toString('latin1') : bytes;
}

export abstract class HttpStream {
  over = false;
  account: Account | undefined;
  #charged = 0;
  #leftEarly = false;
  #closed: Promise<boolean> | undefined;
  #tellClosed: ((early: boolean) => void) | undefined;
  #failRead: ((error: Error) => void) | undefined;
  #finishWrite: ((wanted: boolean) => void) | undefined;
  #begun = false;
  #sink: Sink | undefined;
  /** How many more bytes the tenant must write. */
  #owed = 0;

  /** Gives the next frame for the tenant. */
  protected abstract next(): Promise<unknown>;
  /** Acts on the tenant's head. It calls `expect` if chunks are wanted. */
  protected abstract begin(head: unknown): void;
  abstract cancel(): void;
  /** A read or a write has begun or finished. */
  protected onProgress?(): void;

  /** Whether the tenant has given a head, and chunks are still to come. */
  get streaming(): boolean {
    return this.#sink !== undefined;
  }

  /** Whether a read or a write is in progress. */
  protected get waitsForPeer(): boolean {
    return this.#failRead !== undefined || this.#finishWrite !== undefined;
  }

  read(): Promise<unknown> {
    if (this.over) throw new TypeError(OVER);
    if (this.#failRead) throw new TypeError('The body is being read already');
    return new Promise((resolve, reject) => {
      this.#failRead = reject;
      this.onProgress?.();
      this.next()
        .finally(() => {
          this.#failRead = undefined;
          this.onProgress?.();
        })
        .then(resolve, reject);
    });
  }

  /** `call` is the one that writes. */
  write(frame: unknown, call?: Call): boolean | number | Promise<boolean>;
  write(frame: unknown): boolean | Promise<boolean> {
    if (this.over) return false;
    if (!this.#begun) {
      this.#begun = true;
      this.begin(frame);
      return this.#sink !== undefined;
    }
    const sink = this.#sink;
    if (!sink) return false;
    if (this.#finishWrite) throw new TypeError('The body is being written already');
    if (frame === null && (this.#owed === 0 || this.#owed === Infinity)) {
      this.#sink = undefined;
      sink.end();
      return false;
    }
    if (!isChunk(frame) || frame.length > this.#owed) {
      throw new TypeError('The body does not have the size that its head gave');
    }
    this.#owed -= frame.length;
    return new Promise((resolve) => {
      this.#finishWrite = resolve;
      this.onProgress?.();
      sink.write(frame, (error) => {
        this.#finishWrite = undefined;
        this.onProgress?.();
        resolve(!error);
      });
    });
  }

  closed(): Promise<boolean> {
    if (this.over) return Promise.resolve(this.#leftEarly);
    return (this.#closed ??= new Promise((resolve) => (this.#tellClosed = resolve)));
  }

  protected expect(size: number, sink: Sink): void {
    this.#owed = size;
    this.#sink = sink;
    this.onProgress?.();
  }

  /** Counts `bytes` against the tenant until the stream is over. */
  protected charge(bytes: number): void {
    if (this.over || !this.account) return;
    this.#charged += bytes;
    this.account.charge(bytes);
  }

  /** Takes back a part of what has been charged. */
  protected release(bytes: number): void {
    if (this.over || !this.account) return;
    this.#charged -= bytes;
    this.account.release(bytes);
  }

  protected close(early: boolean): void {
    this.over = true;
    this.#leftEarly = early;
    this.#failRead?.(new TypeError(OVER));
    this.#finishWrite?.(false);
    this.#tellClosed?.(early);
    this.account?.release(this.#charged);
  }
}
