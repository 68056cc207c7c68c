// Runs a tenant's calls: a synchronous one on this thread, and the rest in the background.
// docs/architecture.md follows one of each from end to end.
import type { Failure } from '../addon/binding';
import { onAbort } from '../base/abort';
import { now } from '../base/clock';
import { DonkyError } from '../base/errors';
import { Flag, Outcome, ReplyKind, RequestKind } from '../protocol/schema';
import { readFlat } from '../values/flat';
import { MalformedMessage } from '../values/reader';
import { Background } from './background';
import { type SnapshotHandle, callBuffer } from './binding';
import { Call, type CallConfig, type Request } from './call';
import { Calls, type ChannelHost } from './calls';
import type { Engine } from './engine';
import { stillPending, tenantError, timeout, tooDeep } from './failures';
import { Invocations, answerOf } from './invocations';
import { contentsOf, resultOf } from './reading';
import { type Reply, Wire } from './wire';

const MAX_DEPTH = 512;

/** For the requests that run no script. */
export const UNTIMED = { timeoutMs: 60_000 };
export const STOP_WORKERS = { kind: RequestKind.stopWorkers, argument: 0, message: 0 };
export const COLLECT_AND_STOP_WORKERS = { ...STOP_WORKERS, argument: 1 };

const flagsOf = ({ untilIdle }: CallConfig): number => (untilIdle ? Flag.untilIdle : 0);

/** Whether a reply has a call's result, and leaves nothing to report or to wait for. */
function isFinal(reply: Reply | Failure): reply is Reply {
  if ('status' in reply || reply.kind !== ReplyKind.return || reply.flags !== Flag.done)
    return false;
  return reply.argument === 0 && reply.promise === 0 && reply.delayMs === Infinity;
}

export class Channel {
  readonly #wire: Wire;
  readonly #host: ChannelHost;
  readonly #calls: Calls;
  readonly #invocations: Invocations;
  readonly #background: Background;

  constructor(
    readonly engine: Engine,
    host: ChannelHost,
    wire = new Wire(engine, host.account),
  ) {
    this.#wire = wire;
    this.#host = host;
    this.#calls = new Calls(engine, wire, host);
    this.#invocations = new Invocations(this.#calls, host, () => this.#background);
    this.#background = new Background(engine, wire, this.#calls, this.#invocations, host);
  }

  /** Whether any caller is waiting. */
  get busy(): boolean {
    return this.#calls.awaited > 0 || this.serving;
  }

  /** Whether any call is in progress, or has left work. */
  get hasWork(): boolean {
    return this.#calls.open.size > 0;
  }

  /** Whether the tenant is in the middle of a call to the host, on this thread's stack. */
  get serving(): boolean {
    return this.#calls.serving !== undefined;
  }

  /** The number of the latest call. Set it before the first call into a clone. */
  get lastCall(): number {
    return this.#calls.lastId;
  }

  set lastCall(id: number) {
    this.#calls.lastId = id;
  }

  call(request: Request, config: CallConfig): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const call = this.#newCall(config, now());
      call.deliver = (result) => {
        if ('value' in result) resolve(result.value);
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- a script throws anything
        else reject(result.error);
      };
      // The deadline must be there before the engine can see the call.
      this.#calls.add(call, config.timeoutMs);
      this.#background.post(call, request);
    });
  }

  /** With `allowPending`, a result that is still pending is no error. */
  callSync(request: Request, config: CallConfig, allowPending = false): unknown {
    const calls = this.#calls;
    const start = now();
    if (calls.serving || config.signal || !this.#background.idle || this.engine.overBudget) {
      return this.#callSlowly(request, config, start, allowPending);
    }
    // Most calls settle at once, and need no record.
    const id = ++calls.lastId;
    const deadline = start + config.timeoutMs;
    const reply = this.#wire.run(request, flagsOf(config), id, 0, deadline, start);
    const values = isFinal(reply) ? readFlat(reply.bytes, reply.size) : undefined;
    if (values?.[0] === Outcome.returned) return values[1];
    return this.#finish(new Call(id, config, deadline), reply, allowPending);
  }

  /** Ends every call, and waits for the engine to be at rest. `later` does not block. */
  quiesce(action: 'reset' | 'checkpointed', later: boolean): Promise<void> | undefined {
    if (this.serving || this.#background.paused) {
      throw new DonkyError('ERR_DONKY_BUSY', `A tenant cannot be ${action} by its host function`);
    }
    this.throwIfEnded();
    this.#calls.stopAll(
      () => tenantError('ERR_DONKY_DISPOSED', `was ${action}`),
      action === 'reset',
    );
    if (this.#background.atRest) return undefined;
    // The host's own code runs meanwhile, and may make further calls.
    if (later) return this.#background.rested().then(() => this.quiesce(action, true));
    this.serveUntil(() => false);
    return this.quiesce(action, false);
  }

  /** Saves the engine between two turns, and stops no call. The `unfinished` have work in the copy. */
  snapshot(prepare: Request): { handle: SnapshotHandle; unfinished: number[] } {
    const save = (): SnapshotHandle => {
      this.callSync(prepare, UNTIMED);
      return this.engine.snapshot(false) as SnapshotHandle;
    };
    return this.#background.betweenTurns(() => ({
      handle: this.engine.uncounted(save),
      unfinished: [...this.#calls.open.keys()],
    }));
  }

  /** Has a clone drop what its snapshot's `unfinished` calls had left, before any other turn. */
  drop(unfinished: readonly number[]): void {
    for (const id of unfinished) this.#calls.stops.push({ id, posted: false, final: false });
  }

  /** For a channel at rest. No call can be made until `work` has finished. */
  pause<T>(work: T | Promise<T>): T | Promise<T> {
    if (!(work instanceof Promise)) return work;
    this.#background.paused = true;
    return work.finally(() => (this.#background.paused = false));
  }

  /** Serves the turn in the background, if there is one, until it ends or `done` says so. */
  serveUntil(done: () => boolean): void {
    this.#background.serveUntil(done);
  }

  /** For when the host is no longer congested. */
  poll(): void {
    this.#background.advance();
  }

  dispose(): void {
    this.#calls.endWith('disposed', 'ERR_DONKY_DISPOSED', 'has been disposed');
    this.#background.advance();
  }

  /** Ends the tenant for what the host holds on its behalf. */
  overflow(what: string): void {
    this.#calls.overflow(what);
    this.#background.advance();
  }

  throwIfEnded(): void {
    if (this.#calls.end) throw tenantError('ERR_DONKY_DISPOSED', this.#calls.end.later);
  }

  #newCall(config: CallConfig, time: number): Call {
    this.throwIfEnded();
    if (this.#background.paused) throw tenantError('ERR_DONKY_BUSY', 'is being saved or reset');
    const { signal } = config;
    signal?.throwIfAborted();
    const call = this.#calls.create(config, time);
    if (signal) this.#listen(call, signal);
    return call;
  }

  #listen(call: Call, signal: AbortSignal): void {
    call.unlisten = onAbort(signal, () => {
      this.#calls.stop(call, signal.reason);
      this.#background.advance();
    });
  }

  #callSlowly(request: Request, config: CallConfig, time: number, allowPending: boolean): unknown {
    const calls = this.#calls;
    const call = this.#newCall(config, time);
    if (calls.serving) {
      call.deadline = Math.min(call.deadline, calls.serving.deadline);
      if (calls.depth >= MAX_DEPTH) calls.stop(call, tooDeep(MAX_DEPTH));
    } else if (!this.#background.idle) {
      request = { ...request, message: callBuffer().keep(request.message) };
      if (!this.#background.makeWay(call)) calls.stop(call, timeout(false));
      time = now();
    }
    const reply = calls.mustStop(call, time)
      ? undefined
      : this.#wire.run(request, flagsOf(config), call.id, calls.depth, call.deadline, time);
    return this.#finish(call, reply, allowPending);
  }

  /** Goes on from the call's first reply, if it has begun, and gives its result. */
  #finish(call: Call, reply: Reply | Failure | undefined, allowPending: boolean): unknown {
    const calls = this.#calls;
    const { serving, depth } = calls;
    try {
      if (reply) this.#converse(call, reply, allowPending);
    } catch (error) {
      calls.serving = serving;
      calls.depth = depth;
      // Anything else is that the stack is full. The engine abandons the turn.
      if (error instanceof MalformedMessage) calls.breach();
      else calls.stop(call, error);
      calls.mustStop(call);
    }
    const { result } = call;
    call.result = undefined;
    this.#background.advance();
    if (result && 'error' in result) throw result.error;
    return result?.value;
  }

  #converse(call: Call, reply: Reply | Failure, allowPending: boolean): void {
    const calls = this.#calls;
    const { serving, depth } = calls;
    while (!('status' in reply) && reply.kind !== ReplyKind.return) {
      calls.serving = call;
      calls.depth = depth + 1;
      const result = this.#invocations.refuses(reply, call)
        ? Flag.refused
        : this.#invocations.serve(reply, contentsOf(reply, call, this.#host), call);
      const answer = answerOf(result);
      calls.serving = serving;
      calls.depth = depth;
      const time = now();
      if (calls.mustStop(call, time)) return;
      const flags = typeof result === 'number' ? result : 0;
      reply = this.#wire.run(answer, flags, call.id, depth + 1, call.deadline, time);
    }
    if ('status' in reply) {
      calls.fail(call, reply);
      return;
    }
    const result = reply.size === 0 ? undefined : resultOf(contentsOf(reply, call, this.#host));
    calls.conclude(call, reply, result);
    if (call.awaited) {
      calls.tell(
        call,
        call.result ?? (allowPending ? { value: undefined } : { error: stillPending() }),
      );
    }
    if (!call.ended) calls.add(call, call.deadline - now());
    // Timers wait for the event loop, as they would in Node.
    this.#background.wakeIn(reply.delayMs);
  }
}
