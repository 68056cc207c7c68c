// How long a request may last. A short one is a call with a deadline, and needs nothing more.
//
// Once a request streams, or has work for `waitUntil`, its call has no deadline: the limits on CPU
// time guard against spinning, and a timer here ends a connection that makes no progress. Ending the
// connection, and not the call, lets the script hear of it and clean up. The call then has
// `timeoutMs` for that.
import { now } from '../base/clock';
import type { Call } from '../channel/call';
import type { Channel } from '../channel/channel';
import { timeout } from '../channel/failures';
import { Work } from '../protocol/http';
import type { Exchange, ExchangeListener } from './exchange';
import { renewSender } from './socket-work';

/** After this long, a request that streams or waits for its client is a long one. */
export const LONG_MS = 1000;

/** The instance that serves the request. */
export interface Server {
  readonly timeoutMs: number;
  /** Time in a debugger is not the request's. */
  debugged(): boolean;
  /** Moves a request from `concurrency` to `maxConnections`, if there is room. */
  enterLong(): boolean;
  onFailure(error: unknown): void;
}

interface PendingWork {
  done: Promise<void>;
  finish(): void;
}

export class Lifetime implements ExchangeListener {
  isLong = false;
  /** Unset if the request was refused before its call. */
  call: Call | undefined;
  /** When it ends unless it makes progress. It is set once the timers here have taken over. */
  #due: number | undefined;
  #stallTimer: NodeJS.Timeout | undefined;
  #longTimer: NodeJS.Timeout | undefined;
  /** While the script has work for `waitUntil`. */
  #work: PendingWork | undefined;
  #releaseCall: ((value: boolean) => void) | undefined;

  constructor(
    private readonly exchange: Exchange,
    private readonly channel: Channel,
    private readonly server: Server,
  ) {}

  onProgress(): void {
    if (this.exchange.over) return;
    this.#watchUntil(now() + this.server.timeoutMs);
    if (this.isLong || this.#longTimer) return;
    this.#longTimer = setTimeout(() => {
      this.#longTimer = undefined;
      if (this.exchange.streaming || this.exchange.waitsForClient) this.makeLong();
    }, LONG_MS);
  }

  makeLong(): boolean {
    return (this.isLong ||= this.server.enterLong());
  }

  onMessage(): void {
    if (this.call) this.channel.renewCpuLimit(this.call);
  }

  onSend(sender: Call): void {
    renewSender(this.channel, sender);
  }

  onWork(step: number, owner: Call): Promise<boolean> | false {
    this.#releaseCall?.(true);
    if (step === Work.ended) this.#work?.finish();
    if (step !== Work.begun) return false;
    this.#work ??= this.#beginWork(owner);
    return new Promise((resolve) => (this.#releaseCall = resolve));
  }

  /** For when the call has given its result. Settles when the client and `waitUntil` have finished. */
  ended(): Promise<unknown> {
    // Work can also begin later, from a timer that the call has left.
    return this.call?.ended === false ? this.#endedWithWork() : this.exchange.closed();
  }

  #beginWork(owner: Call): PendingWork {
    // Work is not progress, or a script that polls for ever would have no limit.
    if (this.#due === undefined && !this.exchange.over) {
      this.#watchUntil(Math.min(this.call?.deadline ?? Infinity, now() + this.server.timeoutMs));
    }
    let resolve: () => void;
    const done = new Promise<void>((given) => (resolve = given));
    const finish = (): void => {
      unlisten();
      this.#work = undefined;
      this.#releaseCall?.(false);
      resolve();
    };
    const unlisten = owner.onEnd(finish);
    return { done, finish };
  }

  async #endedWithWork(): Promise<void> {
    await this.exchange.closed();
    while (this.#work) await this.#work.done;
  }

  #watchUntil(due: number): void {
    const watching = this.#due !== undefined;
    this.#due = due;
    this.#stallTimer ??= setTimeout(this.#check.bind(this), Math.max(due - now(), 0));
    if (watching) return;
    this.#setTimeLeft(Infinity);
    void this.exchange.closed().then(() => {
      clearTimeout(this.#stallTimer);
      clearTimeout(this.#longTimer);
      this.#setTimeLeft(this.server.timeoutMs);
    });
  }

  #check(): void {
    const { exchange, call, server } = this;
    const { endless, streaming, waitsForClient } = exchange;
    this.#stallTimer = undefined;
    if (this.#due !== undefined && now() < this.#due) {
      this.#watchUntil(this.#due);
    } else if (server.debugged()) {
      this.#watchUntil(now() + server.timeoutMs);
    } else if (waitsForClient) {
      exchange.abandon();
    } else if (!endless) {
      if (call?.awaited && !streaming && !this.#work) {
        this.#setTimeLeft(0);
      } else {
        exchange.fail(504);
        server.onFailure(timeout(false));
      }
    }
  }

  #setTimeLeft(ms: number): void {
    if (this.call?.ended === false) this.channel.setDeadline(this.call, now() + ms);
  }
}
