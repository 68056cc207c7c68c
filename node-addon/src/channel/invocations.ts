// Runs host functions for a tenant, and charges its account for what their promises hold.
import { SLICE_MS, now } from '../base/clock';
import { Queue } from '../base/queue';
import { Flag, MAX_ARGUMENTS, ReplyKind, RequestKind, Service } from '../protocol/schema';
import { MalformedMessage } from '../values/reader';
import { type Account, RECORD_BYTES } from './account';
import { type Answer, type Exporter, type Steps, discard, stepsOf } from './answer';
import type { Call, Request } from './call';
import type { Calls } from './calls';
import type { ChannelHost } from './host';
import { runFor } from './current';
import { exited, timeout } from './failures';
import { type Contents, resultOf } from './reading';
import type { Reply } from './wire';

interface Sender {
  post(call: Call, request: Request): void;
  /** Asks for `flush`. */
  wake(): void;
}

/** Without it, the results of host functions have no handles. */
interface ExportingHost extends ChannelHost {
  /** `args` are the function's, if they held handles. */
  newExporter?(call: Call, args: unknown[] | undefined): Exporter;
}

const MAX_PROMISES = 1024;
/** For the lines that a clean-up turn logs. */
const CLEAN_UP_LOG_MS = 1000;

/** A promise that nothing can settle any more frees its arguments when it is collected. */
const forgotten = new FinalizationRegistry<[WeakRef<Account>, number]>(([account, bytes]) => {
  account.deref()?.release(bytes);
});

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | undefined)?.then === 'function';
}

export class Invocations {
  readonly #settled = new Queue<[Call, number, Answer, Steps]>();
  /** The end of the slice in which promises that settle are encoded at once. */
  #until: number | undefined;
  /** A getter may call the tenant, and so come back here. */
  #encoding = false;

  constructor(
    private readonly calls: Calls,
    private readonly host: ExportingHost,
    private readonly sender: () => Sender,
  ) {}

  /** Checks a frame from a turn, before its message is read. If refused, it waits in the tenant. */
  refuses(reply: Reply, turn: Call): boolean {
    if (reply.kind === ReplyKind.uncaught) return false;
    if (reply.kind !== ReplyKind.invoke) throw new MalformedMessage();
    if (reply.argument === Service.exit) return false;
    const { isAsync, neverWaits } = this.host.functionAt(reply.argument);
    if (!isAsync || neverWaits) return false;
    const call = this.#ownerOf(reply, turn);
    if (!this.#isFull(call) && (reply.flags & Flag.behind) === 0) return false;
    this.calls.refused.add(call);
    this.host.account.onRoom = () => {
      this.sender().wake();
    };
    return true;
  }

  /** Returns the answer to a frame from a turn, or the flags of an answer that has no message. */
  serve(reply: Reply, contents: Contents, turn: Call): Answer | number {
    const { kind, argument, promise } = reply;
    const call = this.#ownerOf(reply, turn);
    if (call === this.calls.cleanUp) {
      // It has no time of the host's, but for a few lines.
      call.deadline = Math.min(call.deadline, now() + CLEAN_UP_LOG_MS);
      const logs = argument === Service.console || argument === Service.inspect;
      if (kind !== ReplyKind.invoke || !logs) {
        this.calls.stop(call, timeout(false));
        return 0;
      }
    }
    if (kind === ReplyKind.uncaught) {
      this.host.report(resultOf(contents));
      return 0;
    }
    if (argument === Service.exit && 'values' in contents) {
      // The script is unwound only if the call whose turn it is stops too.
      for (const each of [call, turn]) this.calls.stop(each, exited(contents.values[1]));
      return 0;
    }
    const fn = this.host.functionAt(argument);
    if ('error' in contents) return contents;
    const args = contents.values[1];
    if (!Array.isArray(args)) throw new MalformedMessage();
    try {
      if (args.length > MAX_ARGUMENTS) {
        throw new RangeError('A host function takes at most 65535 arguments.');
      }
      const scope = call === turn ? undefined : call.scope;
      const value = scope
        ? scope.runInAsyncScope(runFor<Call>, undefined, fn, args, call)
        : runFor(fn, args, call);
      const given = contents.hasHandles ? (args as unknown[]) : undefined;
      if (!isThenable(value)) return this.#answerOf(value, call, given);
      fn.isAsync = true;
      this.#await(call, promise, value, contents.cost + RECORD_BYTES, given);
      return Flag.promised;
    } catch (error) {
      return { error };
    }
  }

  /** Sends what has settled, and credit where there is room. Returns false if time ran out. */
  flush(until: number): boolean {
    const { refused } = this.calls;
    this.#until = undefined;
    if (!this.#encode(until)) return false;
    if (refused.size === 0 || this.host.account.full) return true;
    for (const call of refused) {
      if (this.#isFull(call)) continue;
      refused.delete(call);
      this.sender().post(call, { kind: RequestKind.credit, argument: 0, message: 0 });
    }
    return true;
  }

  #answerOf(value: unknown, call: Call, args: unknown[] | undefined): Answer {
    const isObject = typeof value === 'object' ? value !== null : typeof value === 'function';
    return isObject ? { value, exporter: this.host.newExporter?.(call, args) } : { value };
  }

  #ownerOf({ call }: Reply, turn: Call): Call {
    return call === turn.id ? turn : (this.calls.open.get(call) ?? turn);
  }

  #isFull(call: Call): boolean {
    return call.promises >= MAX_PROMISES || this.host.account.full;
  }

  /** The function may hold its arguments until its promise settles, even after the call has ended. */
  #await(
    call: Call,
    promise: number,
    value: PromiseLike<unknown>,
    bytes: number,
    args: unknown[] | undefined,
  ): void {
    const { account } = this.host;
    // Only a function's first promise can come when the account is full.
    const over = !account.fits(0);
    account.charge(bytes);
    call.promises++;
    const settle = (result: Answer): void => {
      forgotten.unregister(settle);
      account.release(bytes);
      call.promises--;
      if (call.ended) {
        discard(result);
        return;
      }
      this.#settled.push([call, promise, result, stepsOf(result)]);
      const waits = this.#settled.size > 1;
      if (waits || !this.#encode((this.#until ??= now() + SLICE_MS))) this.sender().wake();
    };
    forgotten.register(settle, [new WeakRef(account), bytes], settle);
    Promise.resolve(value).then(
      (value) => {
        settle(this.#answerOf(value, call, args));
      },
      (error: unknown) => {
        settle({ error });
      },
    );
    if (over) this.calls.overflow('the arguments of host functions');
  }

  #encode(until: number): boolean {
    for (let first; (first = this.#settled.first) && !this.#encoding;) {
      const [call, argument, answer, step] = first;
      this.#encoding = true;
      const message = call.ended ? 0 : step(until);
      this.#encoding = false;
      if (message === undefined) return false;
      this.#settled.shift();
      if (call.ended) discard(answer);
      else this.sender().post(call, { kind: RequestKind.settle, argument, message });
      if (this.#settled.size > 0 && now() >= until) return false;
    }
    return true;
  }
}
