// HTTP between two sites, over a connection that exists only in this process's memory. The caller's end
// is `fetch`'s own client, and the callee's is Node's server, so each site sees what it always does.
import { type IncomingMessage, type ServerResponse, createServer } from 'node:http';
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { type Incoming, type Outgoing, undici } from '../http/client';
import { without } from '../http/head';

type Listener = (request: IncomingMessage, response: ServerResponse) => void;

/** Above what the head of a tenant's request or response can take. */
const MAX_HEAD_BYTES = 2 ** 17;
/** The headers that the two ends add, which mean nothing to a site. */
export const OF_CONNECTION = ['connection', 'transfer-encoding'];

/** One end of a connection. A write finishes when the other end has room for more. */
class End extends Duplex {
  peer: End = this;
  /** Set for the server's end. */
  listener: Listener | undefined;
  #finishWrite: (() => void) | undefined;

  override _write(chunk: Buffer, _: unknown, done: () => void): void {
    // Neither parser expects to be entered from its own write.
    queueMicrotask(() => {
      this.#finishWrite = done;
      // An empty chunk brings no call of `_read`.
      if (chunk.length === 0 || this.peer.destroyed || this.peer.push(chunk)) this.peer._read();
    });
  }

  override _read(): void {
    const finish = this.peer.#finishWrite;
    this.peer.#finishWrite = undefined;
    finish?.();
  }

  override _final(done: () => void): void {
    this.peer.push(null);
    done();
  }

  /** A client may still read what it has been sent. A server may be paused, and must hear at once. */
  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    if (this.listener) queueMicrotask(() => this.peer.push(null));
    else this.peer.destroy();
    this._read();
    done(error);
  }

  /** An Exchange uses these two of a socket's methods. */
  destroySoon(): void {
    this.end(() => this.destroy());
  }

  setKeepAlive(): this {
    return this;
  }
}

/** It never listens. */
const server = createServer(
  { maxHeaderSize: MAX_HEAD_BYTES, keepAliveTimeout: 0, requestTimeout: 0 },
  (request, response) => {
    response.sendDate = false;
    const end: Duplex = request.socket;
    if (end instanceof End) end.listener?.(request, response);
  },
);
server.maxHeadersCount = 0;

/** Gives `request` to `listener`, on a connection of its own, which lasts until its `signal` is aborted. */
export async function sendTo(listener: Listener, { url, ...request }: Outgoing): Promise<Incoming> {
  const [near, far] = [new End(), new End()];
  [near.peer, far.peer, far.listener] = [far, near, listener];
  server.emit('connection', far);
  const client = new (undici().Client)('http://site', {
    maxHeaderSize: MAX_HEAD_BYTES,
    connect: (_, done) => {
      // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- undici takes any Duplex
      queueMicrotask(done.bind(undefined, null, near as Duplex as Socket));
    },
  });
  request.signal.addEventListener('abort', () => {
    // Given no error, it would make one, with a stack.
    void client.destroy(request.signal.reason as Error);
    far.destroy();
  });
  const response = await undici().request.call(client, {
    ...request,
    path: url.pathname + url.search,
    headers: ['host', url.host, ...request.headers],
    responseHeaders: 'raw',
    // The callee's own limits say how long it may be silent.
    headersTimeout: request.headersTimeout ?? 0,
    bodyTimeout: request.bodyTimeout ?? 0,
  });
  return { ...response, headers: without(response.headers, OF_CONNECTION) };
}
