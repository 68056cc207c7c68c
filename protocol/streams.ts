// Both ends of a stream or an async iterator that has crossed. They are the same in the host and in a
// tenant. One chunk crosses for each read, so nothing is read ahead.

/** Empty at the end. */
export type Chunk = [] | [unknown];

export interface Source {
  read(): Promise<Chunk>;
  cancel(reason?: unknown): Promise<void>;
}

/** The owner's end. */
export interface Reading extends Source {
  /** Lets others read the stream. `cancel` does that too. */
  unlock(): void;
}

interface WebStream {
  readonly locked: boolean;
  getReader(): {
    read(): Promise<{ done: boolean; value?: unknown }>;
    cancel(reason: unknown): Promise<void>;
    releaseLock(): void;
  };
}

interface NodeStream {
  on(event: string, listener: () => void): unknown;
  off(event: string, listener: () => void): unknown;
  destroy(): unknown;
}

export const LOCKED = 'A ReadableStream that is locked could not be cloned.';

const ignore = (): undefined => undefined;
const chunkOf = ({ done, value }: { done?: boolean; value?: unknown }): Chunk =>
  done ? [] : [value];

function readStream(stream: WebStream): Reading {
  const reader = stream.getReader();
  return {
    read: async () => chunkOf(await reader.read()),
    cancel(reason) {
      const cancelled = reader.cancel(reason);
      reader.releaseLock();
      return cancelled;
    },
    unlock() {
      reader.releaseLock();
    },
  };
}

function readIterable(iterable: AsyncIterable<unknown>): Reading {
  const iterator = iterable[Symbol.asyncIterator]();
  const { on, off, pipe, destroy } = iterable as unknown as Record<string, unknown>;
  const isNodes = [on, off, pipe, destroy].every((method) => typeof method === 'function');
  const stream = isNodes ? (iterable as unknown as NodeStream) : undefined;
  // An error before the first read would be thrown with nobody to catch it. That read still gets it.
  stream?.on('error', ignore);
  return {
    read: async () => chunkOf(await iterator.next()),
    async cancel() {
      // Its iterator would wait for a read in progress, and do nothing before the first.
      if (stream) stream.destroy();
      else await iterator.return?.();
    },
    unlock() {
      stream?.off('error', ignore);
    },
  };
}

/** Node's hashes and ciphers are streams too, but whoever sends one has forgotten to finish it. */
export function isIterable(value: object): value is AsyncIterable<unknown> {
  if (typeof (value as AsyncIterable<unknown>)[Symbol.asyncIterator] !== 'function') return false;
  return !('_transform' in value && ('digest' in value || 'setAutoPadding' in value));
}

export const isWebStream = (source: object): source is WebStream =>
  typeof (source as Partial<WebStream>).getReader === 'function';

export const readingOf = (source: AsyncIterable<unknown>): Reading =>
  isWebStream(source) ? readStream(source) : readIterable(source);

/** For a caller that is in the middle of something, and does not wait for the outcome. */
export function cancelSoon(source: Pick<Source, 'cancel'>): void {
  Promise.resolve()
    .then(() => source.cancel())
    .catch(ignore);
}

/**
 * The receiver's end. A stream or an iterator holds it, and so does a read in progress, so it is the
 * object whose collection counts. `onEnd` is called once, when there is nothing more to read.
 */
export class RemoteSource {
  /** Until then it can go back to its owner as it came. */
  used = false;
  #ended = false;
  #reading: Promise<unknown> | undefined;
  readonly #source: Source;
  readonly #onEnd: () => void;

  constructor(source: Source, onEnd: () => void) {
    this.#source = source;
    this.#onEnd = onEnd;
  }

  /** Reads wait for each other. */
  read(): Promise<Chunk> {
    this.used = true;
    const chunk = this.#readAfter(this.#reading);
    const reading: Promise<unknown> = chunk.then(ignore, ignore).then(() => {
      if (this.#reading === reading) this.#reading = undefined;
    });
    this.#reading = reading;
    return chunk;
  }

  async cancel(reason?: unknown): Promise<void> {
    this.used = true;
    if (this.#ended) return;
    this.#ended = true;
    try {
      await this.#source.cancel(reason);
    } finally {
      this.#onEnd();
    }
  }

  async #readAfter(earlier: Promise<unknown> | undefined): Promise<Chunk> {
    if (earlier) await earlier;
    try {
      const chunk = this.#ended ? ([] as Chunk) : await this.#source.read();
      if (chunk.length === 0) this.#end();
      return chunk;
    } catch (error) {
      if (this.#ended) return [];
      // If the owner's end is still open, it is cancelled when its ticket goes back.
      this.#end();
      throw error;
    }
  }

  #end(): void {
    if (!this.#ended) this.#onEnd();
    this.#ended = true;
  }
}

interface Controller {
  enqueue(chunk: unknown): void;
  close(): void;
}

/** The arguments for a ReadableStream's constructor. */
export function streamArguments(source: RemoteSource) {
  let cancelled = false;
  const underlying = {
    async pull(controller: Controller): Promise<void> {
      const chunk = await source.read();
      if (cancelled) return;
      if (chunk.length === 0) controller.close();
      else controller.enqueue(chunk[0]);
    },
    cancel(reason: unknown): Promise<void> {
      cancelled = true;
      return source.cancel(reason);
    },
  };
  return [underlying, { highWaterMark: 0 }] as const;
}

export class RemoteIterator implements AsyncIterableIterator<unknown> {
  readonly #source: RemoteSource;

  static {
    // By this tag, whatever would copy one refuses it.
    Object.defineProperty(this.prototype, Symbol.toStringTag, { value: 'AsyncIterator' });
  }

  constructor(source: RemoteSource) {
    this.#source = source;
  }

  async next(): Promise<IteratorResult<unknown>> {
    const chunk = await this.#source.read();
    return chunk.length === 0 ? { value: undefined, done: true } : { value: chunk[0], done: false };
  }

  async return(value?: unknown): Promise<IteratorResult<unknown>> {
    await this.#source.cancel();
    return { value, done: true };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.return();
  }
}
