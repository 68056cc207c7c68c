// Runs the host's `onRequest` between a tenant and the network, with the host's Request and Response.
import { addAbortListener } from 'node:events';
import { Readable } from 'node:stream';
import { inspect } from 'node:util';
import { MAX_CHUNK } from '../protocol/http';
import { Backlog, type Total } from './backlog';
import { FetchError, type Outgoing, send } from './client';
import type { Chunks, Reserve } from './decode';
import { REQUEST_OWNED, pairsOf, without } from './head';
import { OF_ENCODING, type Reply, codingsOf, hasBody, transmit } from './network';
import type { FetchOptions } from './options';
import type { Origins } from './origins';

/** The size of each body from `next`. A stream that the hook has made may have any other. */
const sizes = new WeakMap<ReadableStream, number>();

/** It takes nothing from `chunks` until it is read. */
function streamOf(chunks: AsyncIterable<Uint8Array>): ReadableStream {
  // Node 20's types lack it.
  return (ReadableStream as unknown as { from(chunks: unknown): ReadableStream }).from(chunks);
}

/** `signal` cancels the stream, even while it is waiting for a chunk. */
function chunksOf(stream: ReadableStream | null, signal: AbortSignal): AsyncIterable<unknown> {
  const reader = (stream ?? new Blob([]).stream()).getReader();
  addAbortListener(signal, () => void reader.cancel().catch(() => undefined));
  return {
    [Symbol.asyncIterator]: () => ({
      next: () => reader.read() as Promise<IteratorResult<unknown>>,
    }),
  };
}

/** A site may relay a GET that has a body. The host's Request cannot hold that, and no body may pass unseen. */
async function withoutBody(request: Outgoing): Promise<Outgoing> {
  const { method, headers, body } = request;
  for await (const chunk of body instanceof Readable ? body : [body]) {
    if ((chunk as Uint8Array).length === 0) continue;
    throw new FetchError(
      `fetch cannot send a ${method} request with a body, because the host has an onRequest hook`,
    );
  }
  return { ...request, headers: without(headers, ['content-length']), body: null };
}

function toRequest({ url, method, headers, body, signal }: Outgoing, backlog: Backlog): Request {
  const length = body instanceof Uint8Array ? [['content-length', String(body.length)]] : [];
  return new Request(url, {
    method,
    headers: [...pairsOf(headers), ...length],
    body: body instanceof Readable ? streamOf(backlog.entering(body)) : body,
    duplex: 'half',
    // Or the host's own `fetch` would take the hook's headers wherever a server sent it.
    redirect: 'manual',
    signal,
  });
}

function toResponse(
  { status, statusText, headers, body, size }: Reply,
  backlog: Backlog,
): Response {
  if (status > 599) throw new FetchError('fetch got a status above 599');
  const response = new Response(body && streamOf(backlog.entering(body)), {
    status,
    statusText,
    headers: pairsOf(headers),
  });
  if (response.body) sizes.set(response.body, size);
  return response;
}

/** One tenant's hook. */
export class Hook {
  #warned = false;

  constructor(
    private readonly onRequest: NonNullable<FetchOptions['onRequest']>,
    private readonly origins: Origins,
    private readonly total: Total,
  ) {}

  /** It fails with a FetchError, and so does the reply's body. `sending` is told of each `next`. */
  async run(first: Outgoing, reserve: Reserve, sending: Promise<unknown>[]): Promise<Reply> {
    if (first.body && /^(?:GET|HEAD)$/.test(first.method)) first = await withoutBody(first);
    const { signal } = first;
    const backlog = new Backlog(this.total, signal);
    let request: Request;
    try {
      request = toRequest(first, backlog);
    } catch {
      throw new FetchError('fetch cannot send that request');
    }
    const next = async (given = request): Promise<Response> => {
      const reply = this.#send(given, first, reserve, backlog);
      sending.push(reply.catch(() => undefined));
      return toResponse(await reply, backlog);
    };
    // A Request hears of its signal only for as long as something holds the Request.
    addAbortListener(signal, () => request);
    try {
      return this.#toReply(await this.onRequest(request, next), first, backlog);
    } catch (error) {
      throw this.#hide(error, signal);
    }
  }

  async #send(
    request: Request,
    first: Outgoing,
    reserve: Reserve,
    backlog: Backlog,
  ): Promise<Reply> {
    if (typeof request.url !== 'string') throw new TypeError('next() must be given a Request');
    const url = new URL(request.url);
    let reach;
    try {
      reach = this.origins.reachOf(url);
    } catch (error) {
      // The hook chose this URL, so the message is not for the tenant.
      throw new TypeError((error as Error).message, { cause: error });
    }
    const aborter = new AbortController();
    for (const signal of [first.signal, request.signal]) {
      signal.throwIfAborted();
      addAbortListener(signal, () => {
        // As above, this holds the Request.
        aborter.abort(request.signal.reason);
      });
    }
    // A short body is measured again, as the hook may have replaced it.
    const streams = first.body instanceof Readable;
    const headers = [...request.headers]
      .filter(([name]) => !REQUEST_OWNED.test(name) || (streams && name === 'content-length'))
      .flat();
    const body =
      request.body &&
      (streams
        ? Readable.from(backlog.leaving(request.body), { highWaterMark: 1 })
        : Buffer.from(await request.arrayBuffer()));
    const outgoing = {
      ...first,
      url,
      method: request.method,
      headers,
      body,
      signal: aborter.signal,
    };
    return transmit(outgoing, send.bind(undefined, reach), reserve);
  }

  #toReply(response: Response | undefined, { method, signal }: Outgoing, backlog: Backlog): Reply {
    if (typeof response?.status !== 'number') throw new TypeError('It must return a Response');
    if (response.type === 'error') throw new FetchError('fetch failed');
    const { status, statusText, body } = response;
    const chunks = chunksOf(body, signal);
    let headers = [...response.headers].flat();
    // A Response's body is the content itself. Node's own `fetch` decodes it and leaves the headers.
    if (codingsOf(status, headers)[0]) headers = without(headers, OF_ENCODING);
    if (!hasBody(method, status)) return { status, statusText, headers, body: null, size: 0 };
    const size = body ? (sizes.get(body) ?? Infinity) : 0;
    headers = without(headers, ['content-length']);
    if (size !== Infinity) headers.push('content-length', String(size));
    return { status, statusText, headers, body: this.#read(backlog.leaving(chunks), signal), size };
  }

  async *#read(chunks: AsyncIterable<Uint8Array>, signal: AbortSignal): Chunks {
    try {
      for await (const chunk of chunks) {
        for (let at = 0; at < chunk.length; at += MAX_CHUNK) {
          yield Buffer.from(chunk.subarray(at, at + MAX_CHUNK));
        }
      }
    } catch (error) {
      throw this.#hide(error, signal);
    }
  }

  /**
   * The hook's own errors may hold secrets, and a tenant's console is often shown to its author. So
   * they go to the process's warnings: only the first, as a tenant could cause any number.
   */
  #hide(error: unknown, signal: AbortSignal): FetchError {
    if (error instanceof FetchError) return error;
    if (!signal.aborted && !this.#warned) {
      this.#warned = true;
      process.emitWarning('fetch.onRequest failed', {
        type: 'DonkyWarning',
        detail: inspect(error),
      });
    }
    return new FetchError('fetch failed');
  }
}
