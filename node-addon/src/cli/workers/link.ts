// Calls between the primary and a worker, over the channel that node:cluster gives them.
import type { Socket } from 'node:net';
import type { Load, Tally } from '../../serve/metrics-text';

/** An instance, as the memory budget sees it. `idleMs` is null if it is busy. */
export type InstanceState = [id: number, bytes: number, idleMs: number | null];

/** What a worker may call. */
export interface PrimaryCalls {
  started(isolation: string): void;
  failed(message: string): void;
  /** The worker itself has been sent SIGTERM or SIGINT. */
  signalled(): void;
  /** It has the connection that it was last sent, and has read nothing from it yet. */
  accepted(): void;
  /** What it has counted since the last call. This is its sign of life too. */
  counted(tallies: [string, Tally][]): void;
  /** `keptBytes` are the sites' modules, which it keeps beside the instances. */
  measured(instances: InstanceState[], keptBytes: number): void;
  /** Whether there is room for a new instance, which then counts. */
  admit(id: number, bytes: number): Promise<boolean>;
}

/** What the primary may call. */
export interface WorkerCalls {
  accept(socket: Socket | undefined): void;
  ping(): void;
  /** It calls `counted` before it answers. */
  scrape(): Load[];
  /** Stops those of `idle` that still are, and all of `busy`. It calls `measured` before it answers. */
  evict(idle: number[], busy: number[]): void;
  open(): void;
  beginDrain(): void;
  /** It exits afterwards, with 0 if nothing was cut off. */
  drain(timeoutMs: number): void;
}

/** The bindings module may send messages of its own, which have no `donky`. */
interface Message {
  donky?: { name?: string; args?: unknown[]; id?: number; result?: unknown };
}

interface Port {
  send(message: Message, socket: Socket | undefined, options: object, done: () => void): unknown;
  on(event: 'message', listener: (message: Message | null, socket?: Socket) => void): unknown;
}

type Args<Call> = Call extends (...args: infer A) => unknown ? A : never;
type Result<Call> = Call extends (...args: never) => infer R ? Awaited<R> : never;

/** Messages arrive in order. One to a process that has gone is lost, and is never answered. */
export class Link<Ours extends object, Theirs> {
  readonly #asked = new Map<number, (result: never) => void>();
  #lastId = 0;

  constructor(
    private readonly port: Port,
    calls: Ours,
  ) {
    port.on('message', (message, socket) => {
      const { name, args = [socket], id, result } = message?.donky ?? {};
      if (name !== undefined) {
        const answer = (calls[name as keyof Ours] as (...args: unknown[]) => unknown)(...args);
        if (id === undefined) return;
        void Promise.resolve(answer).then((value) => {
          this.#send({ id, result: value });
        });
      } else if (id !== undefined) {
        this.#asked.get(id)?.(result as never);
        this.#asked.delete(id);
      }
    });
  }

  tell<Name extends keyof Theirs & string>(name: Name, ...args: Args<Theirs[Name]>): void {
    this.#send({ name, args });
  }

  ask<Name extends keyof Theirs & string>(
    name: Name,
    ...args: Args<Theirs[Name]>
  ): Promise<Result<Theirs[Name]>> {
    return new Promise((resolve) => {
      this.#asked.set(++this.#lastId, resolve);
      this.#send({ name, args, id: this.#lastId });
    });
  }

  /** The socket stays open here too. */
  pass(name: keyof Theirs & string, socket: Socket): void {
    this.#send({ name }, socket);
  }

  #send(donky: NonNullable<Message['donky']>, socket?: Socket): void {
    // With a callback, a closed channel is no 'error' event.
    this.port.send({ donky }, socket, { keepOpen: true }, () => undefined);
  }
}
