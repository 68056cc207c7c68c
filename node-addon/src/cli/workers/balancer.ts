// The primary's port. Each connection goes to the worker that has waited longest for one.
//
// node:cluster can do that itself, but its port closes whenever no worker is left, and a connection
// that it sends to a worker which has just died is neither served nor closed. Here the primary keeps
// each connection until a worker has said that it has it.
import { type Socket, createServer } from 'node:net';
import { read } from '../serve/cores';

/** That may wait for a worker. Any more are closed. */
const MAX_WAITING = 32_768;
/** After this long, a worker is asked whether a connection ever reached it. */
const CONFIRM_MS = 1000;

/** Waiting connections must leave the primary the descriptors to start the workers that they wait for. */
function maxWaiting(workers: number): number {
  const limit = /^Max open files +(\d+)/m.exec(read('/proc/self/limits'))?.[1];
  const spare = Number(limit ?? Infinity) - 64 - 4 * workers;
  return Math.max(Math.min(MAX_WAITING, spare), workers);
}

export interface Receiver {
  send(socket: Socket): void;
  /** Settles when the worker has read all that was sent before. */
  ping(): Promise<unknown>;
}

export class Balancer {
  readonly server = createServer({ pauseOnConnect: true, noDelay: true }, (socket) => {
    this.#waiting.add(socket.on('error', () => undefined));
    this.#advance();
  });

  readonly #waiting = new Set<Socket>();
  readonly #receivers = new Set<Receiver>();
  /** A worker is sent one at a time, so one that is busy or stuck gets no more. */
  readonly #free = new Set<Receiver>();
  readonly #sent = new Map<Receiver, { socket: Socket; timer: NodeJS.Timeout }>();

  constructor(workers: number) {
    this.server.maxConnections = maxWaiting(workers);
  }

  get waiting(): number {
    return this.#waiting.size;
  }

  add(receiver: Receiver): void {
    this.#receivers.add(receiver);
    this.#free.add(receiver);
    this.#advance();
  }

  remove(receiver: Receiver): void {
    this.#receivers.delete(receiver);
    this.#free.delete(receiver);
  }

  /** Ends the handing over of the receiver's last connection. If it was not `taken`, another gets it. */
  settle(receiver: Receiver, taken: boolean): void {
    const sent = this.#sent.get(receiver);
    if (!sent) return;
    this.#sent.delete(receiver);
    clearTimeout(sent.timer);
    if (taken) sent.socket.destroy();
    else this.#waiting.add(sent.socket);
    if (this.#receivers.has(receiver)) this.#free.add(receiver);
    this.#advance();
  }

  #advance(): void {
    for (const receiver of this.#free) {
      const [socket] = this.#waiting;
      if (!socket) return;
      this.#waiting.delete(socket);
      this.#free.delete(receiver);
      const timer = setTimeout(() => void this.#confirm(receiver, socket), CONFIRM_MS);
      this.#sent.set(receiver, { socket, timer });
      receiver.send(socket);
    }
  }

  /** Node drops the message if the worker has no descriptor left for the connection. */
  async #confirm(receiver: Receiver, socket: Socket): Promise<void> {
    await receiver.ping();
    if (this.#sent.get(receiver)?.socket === socket) this.settle(receiver, false);
  }
}
