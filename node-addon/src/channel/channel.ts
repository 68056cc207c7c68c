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
import { stillPending, suspended, tenantError, timeout, tooDeep } from './failures';
import { Invocations, answerOf } from './invocations';
import { WHERE, addPlace, whereRequest } from './place';
import { contentsOf, resultOf } from './reading';
import { type Reply, Wire } from './wire';

const MAX_DEPTH = 512;

/** For the requests that run no script. */
export const UNTIMED = { timeoutMs: 60_000 };
export const STOP_WORKERS = { kind: RequestKind.stopWorkers, argument: 0, message: 0 };
export const COLLECT_AND_STOP_WORKERS = { ...STOP_WORKERS, argument: 1 };

const flagsOf = ({ untilIdle, lastingLimitMs }: CallConfig): number =>
  (untilIdle ? Flag.untilIdle : 0) | (lastingLimitMs === undefined ? 0 : Flag.lasting);

/** Whether a reply has a call's result, and leaves nothing to report or to wait for. */
function isFinal(reply: Reply | Failure): reply is Reply {
  if ('status' in reply || reply.kind !== ReplyKind.return || reply.flags !== Flag.done)
    return false;
  return reply.argument === 0 && reply.promise === 0 && reply.delayMs === Infinity;
}

export class Channel {
  /** Set while a debugger has the tenant paused. A synchronous call would block every other tenant. */
  debugging = false;
  readonly #wire: Wire;
  readonly #host: ChannelHost;
  readonly #calls: Calls;
  readonly #invocations: Invocations;
  readonly #background: Background;
  /** How many synchronous calls have gone beyond their first dcall. */
  #conversations = 0;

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
    return this.#calls.awaited > 0 || this.serving || this.debugging;
  }

  /** Whether any call is in progress, or has left work. */
  get hasWork(): boolean {
    return this.#calls.open.size > 0;
  }

  /** Whether the tenant is in the middle of a call to the host, on this thread's stack. */
  get serving(): boolean {
    return this.#calls.serving !== undefined;
  }

  /** Whether this thread cannot go on before the turn that is running has ended. */
  get blocking(): boolean {
    return this.#conversations > 0 || this.#background.blocking;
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

  /** An asynchronous call that nobody waits for. */
  notify(request: Request, config: CallConfig): void {
    const call = this.#newCall(config, now());
    call.awaited = false;
    this.#calls.add(call, config.timeoutMs);
    this.#background.post(call, request);
  }

  /** As its signal would. */
  stop(call: Call, reason: unknown): void {
    this.#calls.stop(call, reason, { spares: true });
    this.#background.advance();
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
    const reply = this.#wire.run(
      request,
      flagsOf(config),
      id,
      0,
      deadline,
      start,
      config.turnLimitMs,
    );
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

  /** For how long the clocks have stood still, in all. */
  get stoppedMs(): number {
    return this.#calls.clocks.stoppedMs;
  }

  /** No deadline or turn limit runs until the returned function is called. */
  stopClocks(): () => void {
    const { clocks, open, serving } = this.#calls;
    return clocks.stop(serving ? [serving, ...open.values()] : [...open.values()]);
  }

  /**
   * For a host function, unless the channel is `blocking`. Its turn gets no answer, and the clocks
   * stand still, until the returned function is called or the turn is stopped.
   */
  suspend(): () => void {
    const turn = this.#calls.serving;
    if (!turn || this.blocking) throw new Error('Only a turn in the background can be suspended');
    return this.#background.suspend(turn, this.stopClocks());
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
      this.stop(call, signal.reason);
    });
  }

  #callSlowly(request: Request, config: CallConfig, time: number, allowPending: boolean): unknown {
    const calls = this.#calls;
    if (this.debugging || this.#background.suspended) throw suspended();
    const call = this.#newCall(config, time);
    if (calls.serving) {
      call.deadline = Math.min(call.deadline, calls.serving.deadline);
      call.turnLimitMs = Math.min(call.turnLimitMs, calls.serving.turnLimitMs);
      if (calls.depth >= MAX_DEPTH) calls.stop(call, tooDeep(MAX_DEPTH));
    } else if (!this.#background.idle) {
      request = { ...request, message: callBuffer().keep(request.message) };
      if (!this.#background.makeWay(call)) calls.stop(call, timeout(false));
      time = now();
    }
    const reply = calls.mustStop(call, time) ? undefined : this.#begin(call, request, time);
    return this.#finish(call, reply, allowPending);
  }

  #begin(
    { id, config, deadline, turnLimitMs }: Call,
    request: Request,
    time: number,
  ): Reply | Failure {
    return this.#wire.run(
      request,
      flagsOf(config),
      id,
      this.#calls.depth,
      deadline,
      time,
      turnLimitMs,
    );
  }

  /** Adds to `error` where the script of `call` was. */
  #locate(call: Call, error: Error): void {
    const time = now();
    const where = this.#calls.create(WHERE, time);
    this.engine.uncounted(() => {
      this.#converse(where, this.#begin(where, whereRequest(call), time), false);
    });
    addPlace(error, where.result);
  }

  /** Goes on from the call's first reply, if it has begun, and gives its result. */
  #finish(call: Call, reply: Reply | Failure | undefined, allowPending: boolean): unknown {
    const calls = this.#calls;
    const { serving, depth } = calls;
    this.#conversations++;
    try {
      if (reply) this.#converse(call, reply, allowPending);
      if (reply && call.timeout && !calls.end) this.#locate(call, call.timeout);
    } catch (error) {
      calls.serving = serving;
      calls.depth = depth;
      // Anything else is that the stack is full. The engine abandons the turn.
      if (error instanceof MalformedMessage) calls.breach();
      else calls.stop(call, error, { spares: true });
      calls.mustStop(call);
    }
    this.#conversations--;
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
      if (calls.mustStopTurn(call, time)) return;
      const flags = typeof result === 'number' ? result : 0;
      reply = this.#wire.run(
        answer,
        flags,
        call.id,
        depth + 1,
        call.deadline,
        time,
        call.turnLimitMs,
      );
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
