// A client may send requests without waiting for the responses, which must go back in order. Node
// announces each at once, so one connection could fill a site's queue. Here a request waits until the
// response before it has been sent, and so a connection has one request in a site at a time.
import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

/** With this many requests waiting, a connection is not read. */
const PAUSE_AT = 16;
/**
 * Node parses all that one read has brought, which may be 2,000 requests. So there is a bound for all
 * connections together too. A connection that passes both bounds is closed.
 */
const MAX_WAITING = 8192;
/** A connection that is not read does not show that its client has left. It may be silent this long. */
const PAUSED_MS = 300_000;

let allWaiting = 0;
const pipelines = new WeakMap<Socket, Pipeline>();

class Pipeline {
  readonly #socket: Socket;
  #waiting = 0;
  /** While it is paused, the socket's own time limit. */
  #timeoutMs: number | undefined;

  constructor(socket: Socket) {
    this.#socket = socket;
    // Node resumes a socket at the end of each request.
    socket.on('resume', () => {
      if (this.#timeoutMs !== undefined) this.#stopReading();
    });
    socket.on('close', () => {
      allWaiting -= this.#waiting;
      this.#waiting = 0;
    });
  }

  add(response: ServerResponse, start: () => void): void {
    const socket = this.#socket;
    allWaiting++;
    if (++this.#waiting >= PAUSE_AT) {
      if (allWaiting > MAX_WAITING) socket.destroy();
      else if (this.#timeoutMs === undefined) this.#pause();
    }
    // The other connections go first.
    response.once('socket', () => setImmediate(this.#takeTurn, start));
  }

  readonly #takeTurn = (start: () => void): void => {
    if (this.#socket.destroyed) return;
    allWaiting--;
    if (--this.#waiting < PAUSE_AT && this.#timeoutMs !== undefined) {
      this.#socket.setTimeout(this.#timeoutMs).resume();
      this.#timeoutMs = undefined;
    }
    start();
  };

  #pause(): void {
    this.#timeoutMs = this.#socket.timeout ?? 0;
    this.#socket.setTimeout(this.#timeoutMs || PAUSED_MS);
    this.#stopReading();
  }

  /** Node's parser stops reading on the event, which a socket that is paused already does not emit. */
  #stopReading(): void {
    this.#socket.pause().emit('pause');
  }
}

/** Calls `start` when `response` is the next on its connection, unless that closes first. */
export function awaitTurn(socket: Socket, response: ServerResponse, start: () => void): void {
  if (socket.destroyed) return;
  let pipeline = pipelines.get(socket);
  if (!pipeline) pipelines.set(socket, (pipeline = new Pipeline(socket)));
  pipeline.add(response, start);
}
