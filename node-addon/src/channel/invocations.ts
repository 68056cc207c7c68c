// Runs host functions for a tenant, and charges its account for what their promises hold.
import { SLICE_MS, now } from '../base/clock';
import { Queue } from '../base/queue';
import { Flag, MAX_ARGUMENTS, Outcome, RequestKind } from '../protocol/schema';
import { Encoder, encodeInto } from '../values/encode';
import { thrownOutcome } from '../values/outcome';
import { MalformedMessage } from '../values/reader';
import type { Account } from './account';
import { type Message, callBuffer } from './binding';
import type { Call, Request, Result } from './call';
import type { Reply } from './wire';

export interface HostFunction {
  /** The arguments are hostile. */
  run(args: unknown[], call: Call): unknown;
  /** Whether it is known to return promises. */
  isAsync?: boolean;
  /** It does not wait for room in the account, because calling it is how a tenant makes room. */
  neverWaits?: boolean;
}

interface Listener {
  post(call: Call, request: Request): void;
  /** Asks for `flush`. */
  wake(): void;
  overflow(what: string): void;
}

const MAX_PROMISES = 1024;
/** What the host keeps for a promise or a call, beyond its values. */
export const RECORD_BYTES = 512;

/** A promise that nothing can settle any more frees its arguments when it is collected. */
const forgotten = new FinalizationRegistry<[WeakRef<Account>, number]>(([account, bytes]) => {
  account.deref()?.release(bytes);
});

let current: Call | undefined;

/**
 * In a host function, before its first `await`: a signal that is aborted if the tenant's call is
 * stopped, by its deadline, its own signal, a reset or the tenant's end.
 */
export function currentSignal(): AbortSignal {
  if (!current) throw new TypeError('currentSignal() works only while a host function is running');
  return current.signal;
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | undefined)?.then === 'function';
}

function run(fn: HostFunction, args: unknown[], call: Call): unknown {
  const outer = current;
  current = call;
  try {
    return fn.run(args, call);
  } finally {
    current = outer;
  }
}

/** In one go. An empty message is `undefined`. */
export function messageOf(result: Result): Message {
  if ('error' in result) return thrownOutcome(result.error);
  try {
    if (result.value === undefined) return 0;
    return encodeInto(callBuffer().piece, Outcome.returned, result.value);
  } catch (error) {
    return thrownOutcome(error);
  }
}

/** The same, in steps. */
export function stepsOf(result: Result): (until: number) => Uint8Array | undefined {
  let encoder: Encoder | undefined;
  return (until) => {
    if ('error' in result) return thrownOutcome(result.error);
    try {
      encoder ??= new Encoder(Outcome.returned, result.value);
      return encoder.step(until) ? encoder.message : undefined;
    } catch (error) {
      return thrownOutcome(error);
    }
  };
}

export class Invocations {
  /** The calls that have been refused, and wait for credit. */
  readonly refused = new Set<Call>();
  readonly #account: Account;
  readonly #listener: Listener;
  readonly #settled = new Queue<[Call, number, ReturnType<typeof stepsOf>]>();
  /** The end of the slice in which promises that settle are encoded at once. */
  #until: number | undefined;
  /** A getter may call the tenant, and so come back here. */
  #encoding = false;

  constructor(account: Account, listener: Listener) {
    this.#account = account;
    this.#listener = listener;
    account.onRoom = () => {
      if (this.refused.size > 0) listener.wake();
    };
  }

  /** If so, the invocation waits in the tenant's own memory. */
  refuses(fn: HostFunction, call: Call, { flags }: Reply): boolean {
    if (!fn.isAsync || fn.neverWaits) return false;
    if (!this.#isFull(call) && (flags & Flag.behind) === 0) return false;
    this.refused.add(call);
    return true;
  }

  /** Returns undefined for a promise. `cost` is that of `args` in the host's heap. */
  invoke(
    fn: HostFunction,
    call: Call,
    promise: number,
    args: unknown,
    cost: number,
  ): Result | undefined {
    if (!Array.isArray(args)) throw new MalformedMessage();
    try {
      if (args.length > MAX_ARGUMENTS) {
        throw new RangeError('A host function takes at most 65535 arguments.');
      }
      const value = call.scope
        ? call.scope.runInAsyncScope(run, undefined, fn, args, call)
        : run(fn, args, call);
      if (!isThenable(value)) return { value };
      fn.isAsync = true;
      this.#await(call, promise, value, cost + RECORD_BYTES);
      return undefined;
    } catch (error) {
      return { error };
    }
  }

  /** Sends what has settled, and credit where there is room. Returns false if time ran out. */
  flush(until: number): boolean {
    this.#until = undefined;
    if (!this.#encode(until)) return false;
    if (this.refused.size === 0 || this.#account.full) return true;
    for (const call of this.refused) {
      if (this.#isFull(call)) continue;
      this.refused.delete(call);
      this.#listener.post(call, { kind: RequestKind.credit, argument: 0, message: 0 });
    }
    return true;
  }

  #isFull(call: Call): boolean {
    return call.promises >= MAX_PROMISES || this.#account.full;
  }

  /** The function may hold its arguments until its promise settles, even after the call has ended. */
  #await(call: Call, promise: number, value: PromiseLike<unknown>, bytes: number): void {
    const account = this.#account;
    // Only a function's first promise can come when the account is full.
    const over = !account.fits(0);
    account.charge(bytes);
    call.promises++;
    const settle = (result: Result): void => {
      forgotten.unregister(settle);
      account.release(bytes);
      call.promises--;
      if (call.ended) return;
      this.#settled.push([call, promise, stepsOf(result)]);
      const waits = this.#settled.size > 1;
      if (waits || !this.#encode((this.#until ??= now() + SLICE_MS))) this.#listener.wake();
    };
    forgotten.register(settle, [new WeakRef(account), bytes], settle);
    Promise.resolve(value).then(
      (value) => settle({ value }),
      (error: unknown) => settle({ error }),
    );
    if (over) this.#listener.overflow('the arguments of host functions');
  }

  #encode(until: number): boolean {
    for (let first; (first = this.#settled.first) && !this.#encoding;) {
      const [call, argument, step] = first;
      this.#encoding = true;
      const message = call.ended ? 0 : step(until);
      this.#encoding = false;
      if (message === undefined) return false;
      this.#settled.shift();
      if (!call.ended) this.#listener.post(call, { kind: RequestKind.settle, argument, message });
      if (this.#settled.size > 0 && now() >= until) return false;
    }
    return true;
  }
}
