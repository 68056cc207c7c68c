// Runs host functions for a tenant, and bounds what their promises hold of the host's memory.
import type { Exported } from '../tenant/host';
import { outcomeOf, tagged, thrownOutcome } from '../values/outcome';
import { MAX_ARGUMENTS, Outcome, Request } from '../protocol/schema';
import { decode } from '../values/decode';
import { MalformedMessage } from '../values/reader';
import type { Call, Turn } from './call';

const MAX_PROMISES = 1024;
const PENDING = tagged(Outcome.pending);
const BUSY = tagged(Outcome.busy);

interface Listener {
  /** The turn must come back through `release`. */
  onSettled(turn: Turn): void;
  onOverflow(message: string): void;
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | undefined)?.then === 'function';
}

function argumentsOf(message: Buffer, call: Call): unknown[] {
  const [, args] = decode(message, call.deadline);
  if (!Array.isArray(args)) throw new MalformedMessage();
  if (args.length > MAX_ARGUMENTS) {
    throw new RangeError('A host function takes at most 65535 arguments.');
  }
  return args;
}

export class HostPromises {
  readonly #memoryLimit: number;
  readonly #listener: Listener;
  /** Outcomes that wait for their turns. */
  #queuedBytes = 0;

  constructor(memoryLimit: number, listener: Listener) {
    this.#memoryLimit = memoryLimit;
    this.#listener = listener;
  }

  /** Returns the answer. Throws MalformedMessage, or a stack overflow. */
  invoke(call: Call, fn: Exported, promise: number, message: Buffer): Uint8Array {
    if (fn.isAsync && this.#isFull(call)) return BUSY;
    let args: unknown[];
    try {
      args = argumentsOf(message, call);
    } catch (error) {
      if (error instanceof MalformedMessage) throw error;
      return thrownOutcome(error);
    }
    let result: unknown;
    try {
      result = fn.run(args, call);
      if (!isThenable(result)) return outcomeOf(result);
    } catch (error) {
      return thrownOutcome(error);
    }
    fn.isAsync = true;
    this.#await(call, promise, result, message.length);
    return PENDING;
  }

  /** For a turn that leaves the queue. */
  release({ call, message }: Turn): void {
    this.#queuedBytes -= message.length;
    call.promises--;
  }

  /** If so, the request waits in the tenant until one of the call's promises has settled. */
  #isFull({ promises, argumentBytes }: Call): boolean {
    const bytes = Math.max(argumentBytes, this.#queuedBytes);
    return promises >= MAX_PROMISES || (promises > 0 && bytes > this.#memoryLimit / 4);
  }

  #await(call: Call, argument: number, result: PromiseLike<unknown>, size: number): void {
    call.promises++;
    call.argumentBytes += size;
    const settle = (encode: (value: unknown) => Uint8Array) => (value: unknown) => {
      if (call.over) return;
      const message = encode(value);
      call.argumentBytes -= size;
      if (this.#queuedBytes + message.length > this.#memoryLimit) {
        const limit = String(this.#memoryLimit / 2 ** 20);
        this.#listener.onOverflow(`reached its memory limit of ${limit} MiB, in unread results`);
        return;
      }
      this.#queuedBytes += message.length;
      this.#listener.onSettled({ call, request: Request.settle, argument, message });
    };
    Promise.resolve(result).then(settle(outcomeOf), settle(thrownOutcome));
  }
}
