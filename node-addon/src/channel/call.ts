// One call into a tenant, with all the work that it starts.
import type { AsyncResource } from 'node:async_hooks';
import { now } from '../base/clock';
import type { Message } from './binding';

export type Result = { value: unknown } | { error: unknown };

/** What begins a call. */
export interface Request {
  /** A RequestKind. */
  kind: number;
  argument: number;
  message: Message;
}

export interface CallConfig {
  timeoutMs: number;
  signal?: AbortSignal | undefined;
  untilIdle?: boolean | undefined;
  /** CPU time for each of its turns. */
  turnLimitMs?: number | undefined;
  /** CPU time for all its turns together. It needs a `turnLimitMs`, and an asynchronous call. */
  cpuLimitMs?: number | undefined;
  /** Makes its timers and host promises outlive it, with this much CPU time for each turn. */
  lastingLimitMs?: number | undefined;
  functions?: boolean | undefined;
  /** See `Call.feedsStream`. */
  feedsStream?: boolean | undefined;
  /** For a call to a site's callback or stream: the chain of the call that passed it to the host. */
  chain?: object | undefined;
}

export class Call {
  /** Its caller has yet to be told how it went. */
  awaited = true;
  /** It will get no more turns. */
  ended = false;
  /** It has been stopped, and its lasting work will get turns again once the engine knows that. */
  halted = false;
  /** Its lasting work has timers that keep Node alive. */
  hasTimers = false;
  turnLimitMs: number;
  /** It has made or read a stream of the script's, which later calls will go on reading. */
  feedsStream: boolean;
  /** Set while it stays open only for its connections. It is called when the last has closed. */
  onReleased: (() => void) | undefined;
  #connections = 0;
  /** The engine may find it in the ring. */
  posted = false;
  /** The account counts it, because only the tenant's work keeps it. */
  charged = false;
  /** How many of the host's promises it waits for. */
  promises = 0;
  /** What the script returned or threw, until the caller has it. */
  result: Result | undefined;
  /** Set if it has run out of time. */
  timeout: Error | undefined;
  /** Tells the caller of an asynchronous call. */
  deliver: ((result: Result) => void) | undefined;
  /** Stops listening to the caller's signal. */
  unlisten: (() => void) | undefined;
  /** Set once it is open. It lets host functions see their caller's AsyncLocalStorage. */
  scope: AsyncResource | undefined;
  /** The request of a site's that it was made for, while it is open. */
  job: object | undefined;
  #stop: { reason: unknown } | undefined;
  #controller: AbortController | undefined;
  #listeners: Set<() => void> | undefined;

  constructor(
    readonly id: number,
    readonly config: CallConfig,
    public deadline: number,
  ) {
    this.turnLimitMs = config.turnLimitMs ?? Infinity;
    this.feedsStream = config.feedsStream === true;
  }

  /** Whether its timers and host promises outlive it. */
  get lasting(): boolean {
    return this.config.lastingLimitMs !== undefined;
  }

  /** Whether it must stay open when the script has finished, or its connections would close. */
  get retained(): boolean {
    return this.#connections > 0 && (this.lasting || this.feedsStream);
  }

  /** The most that its present turn may still take. */
  get timeLeftMs(): number {
    return Math.min(this.deadline - now(), this.turnLimitMs);
  }

  /** Whether a turn that it has begun must be abandoned. */
  get stopped(): boolean {
    return this.ended || this.halted;
  }

  /** Aborted if the call is stopped before its work is done. */
  get signal(): AbortSignal {
    if (this.#stop) return this.#controller?.signal ?? AbortSignal.abort(this.#stop.reason);
    return (this.#controller ??= new AbortController()).signal;
  }

  throwIfStopped(): void {
    if (this.#stop) throw this.#stop.reason;
  }

  /** For a call that has not ended. Returns a function that stops listening. */
  onEnd(listener: () => void): () => void {
    const listeners = (this.#listeners ??= new Set()).add(listener);
    return () => listeners.delete(listener);
  }

  /** For a connection that closes when the call ends. Returns the function for when it has closed. */
  addConnection(close: () => void): () => void {
    const unlisten = this.onEnd(close);
    this.#connections++;
    return () => {
      unlisten();
      if (--this.#connections === 0) this.onReleased?.();
    };
  }

  /** For a lasting call. The work that goes on gets a new signal. */
  abort(reason: unknown): void {
    const controller = this.#controller;
    this.#controller = undefined;
    controller?.abort(reason);
  }

  end(stop?: { reason: unknown }): void {
    this.ended = true;
    this.#stop = stop;
    if (this.#listeners) for (const listener of this.#listeners) listener();
    this.#listeners = undefined;
    if (stop) this.#controller?.abort(stop.reason);
  }
}
