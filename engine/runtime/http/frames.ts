// Bodies on their way from and to the host, in the frames of protocol/http.ts.
import {
  type HeadBody,
  MAX_CHUNK,
  type RequestHead,
  type ResponseHead,
} from '../../../protocol/http';
import { Service } from '../../../protocol/schema';
import { domError } from '../shared/idl';
import { type Bytes, Source, type Whole, isWhole, sourceOf } from './source';

type Frame = RequestHead | ResponseHead | Uint8Array | null;

export const read = engine.hostFunction(Service.read) as (handle: number) => Promise<Frame>;
export const write = engine.hostFunction(Service.write) as (
  handle: number,
  frame: Frame | number,
) => boolean | Promise<boolean>;
export const cancel = engine.hostFunction(Service.cancel) as (handle: number) => void;
const closed = engine.hostFunction(Service.closed) as (handle: number) => Promise<boolean>;

/** What the bodies that are being read ahead have taken, together. */
let readAhead = { bytes: 0 };

/** A body that the host has yet to send. */
export class HostSource extends Source {
  /** Called when the host has no more to send. It may be called again. */
  onDone: (() => void) | undefined;
  /** When a chunk last came, and how many reads of the script's are waiting. */
  lastChunkTime = 0;
  readers = 0;
  readonly #handle: number;
  /** Chunks that were asked of the host before the script asked for them. */
  readonly #early = new Map<number, Promise<Bytes | null>>();
  #count = 0;
  #cancelled = false;
  #failure: { reason: unknown } | undefined;

  constructor(handle: number, size: number, limit?: number) {
    super(size, limit);
    this.#handle = handle;
  }

  async nextChunk(): Promise<Bytes | null> {
    const index = this.#count++;
    const next = this.#early.get(index) ?? this.#read();
    this.#early.delete(index);
    this.readers++;
    const chunk = await next;
    this.readers--;
    if (this.#failure) throw this.#failure.reason;
    return this.#cancelled ? null : chunk;
  }

  cancel(): undefined {
    this.#cancelled = true;
    cancel(this.#handle);
    this.onDone?.();
  }

  abort(reason: unknown): void {
    this.#failure ??= { reason };
    this.cancel();
  }

  /**
   * Takes chunks until the script asks for one. A script may keep a response for a later call, or
   * wait for more responses than it has connections, and both need the unread bodies to arrive.
   * When the bodies together pass `limit`, they all stop, and later ones start a new count.
   */
  async readAhead(): Promise<void> {
    const shared = readAhead;
    let bytes = 0;
    while (this.#count === 0) {
      if (shared.bytes > this.limit) {
        if (readAhead === shared) readAhead = { bytes: 0 };
        return;
      }
      const next = this.#read();
      this.#early.set(this.#early.size, next);
      const chunk = await next;
      if (!chunk) break;
      bytes += chunk.length;
      shared.bytes += chunk.length;
    }
    shared.bytes -= bytes;
  }

  /** It never rejects, because no script may be waiting. */
  async #read(): Promise<Bytes | null> {
    try {
      const chunk = this.#cancelled ? null : await read(this.#handle);
      this.lastChunkTime = engine.now();
      if (chunk) return chunk as Bytes;
    } catch (reason) {
      if (!this.#cancelled) this.#failure = { reason };
    }
    this.onDone?.();
    return null;
  }
}

/** Settles when the request is over. It calls `action` first if the peer has left early. */
export async function watchPeer(handle: number, action: (reason: Error) => unknown): Promise<void> {
  if (await closed(handle)) await action(domError('AbortError', 'The connection has closed.'));
}

/** The data itself, if it can go in a head, and otherwise a source for `writeChunks`. */
export function toSend(data: Whole | Source | null): Whole | Source | null {
  return data === null || (isWhole(data) && data.length <= MAX_CHUNK) ? data : sourceOf(data);
}

export function headBodyOf(body: Whole | Source | null): HeadBody {
  return body === null || isWhole(body) ? body : body.byteCount;
}

/** Sends what follows a head, and settles when the request is over. The head's write gave `wanted`. */
export async function writeChunks(
  handle: number,
  source: Source,
  wanted: boolean | Promise<boolean>,
): Promise<void> {
  // The source may be waiting for its next chunk when the peer leaves.
  const over = wanted ? watchPeer(handle, (reason) => source.cancel(reason)) : undefined;
  // Cancelling a source that has failed gives the same error again.
  over?.catch(() => undefined);
  // The next chunk is made while the host sends the last.
  for (let chunk; wanted && (chunk = await source.nextChunk());) {
    for (let at = 0; at < chunk.length && (wanted = await wanted); at += MAX_CHUNK) {
      wanted = write(handle, chunk.slice(at, at + MAX_CHUNK));
    }
  }
  if (await wanted) await write(handle, null);
  else await source.cancel();
  await over;
}
