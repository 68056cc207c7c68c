// Runs a tenant's calls: a synchronous one on this thread, and the rest in the background.
// docs/architecture.md follows one of each from end to end.
import { now } from '../base/clock';
import { DonkyError } from '../base/errors';
import { RequestKind } from '../protocol/schema';
import { Background } from './background';
import type { SnapshotHandle } from './binding';
import { holdingBack, serveUntil } from './blocking';
import type { Call, CallConfig, Request } from './call';
import { Calls } from './calls';
import type { ChannelHost } from './host';
import type { Engine } from './engine';
import { suspended, tenantError } from './failures';
import { Foreground } from './foreground';
import { Invocations } from './invocations';
import { Wire } from './wire';

/** For the requests that run no script. */
export const UNTIMED = { timeoutMs: 60_000 };
export const STOP_WORKERS = { kind: RequestKind.stopWorkers, argument: 0, message: 0 };
export const COLLECT_AND_STOP_WORKERS = { ...STOP_WORKERS, argument: 1 };

export class Channel {
  /** Set while a debugger has the tenant paused. A synchronous call would block every other tenant. */
  debugging = false;
  readonly #calls: Calls;
  readonly #background: Background;
  readonly #foreground: Foreground;

  constructor(
    readonly engine: Engine,
    host: ChannelHost,
    wire = new Wire(engine, host.account),
  ) {
    const calls = (this.#calls = new Calls(engine, wire, host, () => {
      this.#background.advance();
    }));
    const invocations = new Invocations(calls, host, () => this.#background);
    this.#background = new Background(engine, wire, calls, invocations, host);
    this.#foreground = new Foreground(engine, wire, calls, invocations, host, this.#background);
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
    return this.#foreground.active || this.#background.blockers > 0;
  }

  /** The number of the latest call. Set it before the first call into a clone. */
  get lastCall(): number {
    return this.#calls.lastId;
  }

  set lastCall(id: number) {
    this.#calls.lastId = id;
  }

  /** Undefined unless it is still open. */
  get latestCall(): Call | undefined {
    return this.#calls.open.get(this.#calls.lastId);
  }

  call(request: Request, config: CallConfig): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const call = this.#background.newCall(config, now());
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
    const call = this.#background.newCall(config, now());
    call.awaited = false;
    this.#calls.add(call, config.timeoutMs);
    this.#background.post(call, request);
  }

  /** Gives the work that a call has left at least `timeoutMs` from now. Returns whether it has any. */
  renew(id: number, timeoutMs: number): boolean {
    const call = this.#calls.open.get(id);
    const deadline = now() + timeoutMs;
    if (call && !call.awaited && call.deadline < deadline) this.setDeadline(call, deadline);
    return call !== undefined;
  }

  /** As its signal would. */
  stop(call: Call, reason: unknown): void {
    this.#background.stop(call, reason);
  }

  /** With `allowPending`, a result that is still pending is no error. */
  callSync(request: Request, config: CallConfig, allowPending = false): unknown {
    if (this.debugging) throw suspended();
    return this.#foreground.call(request, config, allowPending);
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
    try {
      return holdingBack(this.#background, () => {
        this.serveUntil(() => false);
        return { handle: this.engine.uncounted(save), unfinished: [...this.#calls.open.keys()] };
      });
    } finally {
      this.#background.advance();
    }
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

  /** For a channel at rest. It reads no further frame, so that another can take over its engine. */
  handOver(): void {
    this.#background.paused = true;
  }

  /** For how long the clocks have stood still, in all. */
  get stoppedMs(): number {
    return this.#calls.clocks.stoppedMs;
  }

  /** For a call that is open, or whose turn waits for the host. */
  setDeadline(call: Call, deadline: number): void {
    call.deadline = deadline;
    if (call.scope) this.#calls.clocks.set(call, deadline - now());
  }

  /** Gives `call` the whole of its `cpuLimitMs` again. */
  renewCpuLimit(call: Call): void {
    this.#calls.clocks.set(call, call.deadline - now(), call.config.cpuLimitMs);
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
    serveUntil(this.#background, this.#calls, done);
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
    this.#calls.throwIfEnded();
  }
}
