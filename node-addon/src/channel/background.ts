// Runs the engine while this thread does other things. The engine takes its own turns, and this
// starts it whenever it is held and has something to do: go on with an answer, drop a stopped call,
// clean up, or take turns.
import { type Failure, Status } from '../addon/binding';
import { onAbort } from '../base/abort';
import { SLICE_MS, now } from '../base/clock';
import { Flag, ReplyKind, RequestKind, Yield } from '../protocol/schema';
import { MalformedMessage } from '../values/reader';
import { type Steps, stepsOf } from './answer';
import type { Message } from './binding';
import type { Call, CallConfig, Request } from './call';
import type { Calls } from './calls';
import type { ChannelHost } from './host';
import * as doorbell from './doorbell';
import type { Engine } from './engine';
import { tenantError, timeout } from './failures';
import type { Invocations } from './invocations';
import { type Contents, type Reading, flatContentsOf, readingOf, resultOf } from './reading';
import { type Step, Stopping } from './stopping';
import type { Reply, Wire } from './wire';

/** Beyond this many open calls, synchronous calls do some of their work, or a loop would pile it up. */
const MAX_LEFTOVERS = 1024;
const CATCH_UP_TURNS = 4;
const CONGESTION_WAIT_MS = 5;

const turns = (least: number): Step => ({
  kind: RequestKind.run,
  call: 0,
  argument: least,
  flags: 0,
});

export class Background implements doorbell.Attended {
  readonly id: number;
  /** The monitor is using the domain, on another thread. */
  paused = false;
  active = false;
  /** How many are waiting, on this thread, for the engine to be at rest. It starts no turn for itself. */
  blockers = 0;

  #running = false;
  /** A message that is being decoded, and its call or turn. */
  #reading: { reading: Reading; reply: Reply; call: Call } | undefined;
  /** What a turn waits for. */
  #answer: { turn: Call; flags: number; message: Message | Steps } | undefined;
  readonly #stopping: Stopping;
  /** The engine is taking turns of scripts, or is in the middle of one. */
  #takingTurns = false;
  /** The turn that gets no answer for now, and what starts the clocks again. */
  #suspension: { turn: Call; restart: () => void } | undefined;

  /** The engine has turns to take now, or when it will have. */
  #wanted = false;
  #due = Infinity;
  /** The engine has yet to take something that the host has posted. */
  #posted = false;
  #onRest: (() => void) | undefined;
  #isOpen = false;
  #holding = false;

  constructor(
    private readonly engine: Engine,
    private readonly wire: Wire,
    private readonly calls: Calls,
    private readonly invocations: Invocations,
    private readonly host: ChannelHost,
  ) {
    this.id = engine.id;
    this.#stopping = new Stopping(engine, calls);
  }

  get atRest(): boolean {
    const { end, stops, orphans } = this.calls;
    const occupied = this.#running || this.#reading !== undefined || this.#answer !== undefined;
    return end !== undefined || !(occupied || stops.size > 0 || orphans);
  }

  /** Whether a synchronous call can begin at once. */
  get idle(): boolean {
    return this.atRest && !this.calls.end && !this.paused && this.calls.open.size <= MAX_LEFTOVERS;
  }

  /** Whether the engine is dealing with a stopped call, and takes no script's turn. */
  get tidying(): boolean {
    return this.#stopping.active || this.calls.cleanUp !== undefined;
  }

  get suspended(): boolean {
    return this.#suspension?.turn.stopped === false;
  }

  /** Keeps the answer from `turn` until the returned function is called, or the turn is stopped. */
  suspend(turn: Call, restart: () => void): () => void {
    const suspension = (this.#suspension = { turn, restart });
    return () => {
      if (this.#suspension !== suspension) return;
      this.#endSuspension();
      this.advance();
    };
  }

  /** Throws if the tenant can take no call now. */
  newCall(config: CallConfig, time: number): Call {
    this.calls.throwIfEnded();
    if (this.paused) throw tenantError('ERR_DONKY_BUSY', 'is being saved or reset');
    const { signal } = config;
    signal?.throwIfAborted();
    const call = this.calls.create(config, time);
    if (signal) this.#listen(call, signal);
    return call;
  }

  stop(call: Call, reason: unknown): void {
    this.calls.stop(call, reason, { spares: true });
    this.advance();
  }

  post(call: Call, request: Request): void {
    this.wire.post(call, request);
    this.#posted = this.#wanted = true;
    if (this.wire.unreadBytes > this.host.account.limit) this.calls.overflow('unread results');
    this.advance();
  }

  /** For work that no doorbell will announce. */
  wake(): void {
    doorbell.activate(this, true);
  }

  wakeIn(delayMs: number): void {
    if (!(delayMs < Infinity)) return;
    const due = now() + delayMs;
    if (due >= this.#due) return;
    this.#due = due;
    this.wire.open(0, delayMs);
  }

  attend(until: number): boolean {
    if (!this.#work(until)) this.wake();
    return this.#running;
  }

  rested(): Promise<void> {
    return new Promise((resolve) => {
      this.#onRest = resolve;
      this.advance();
    });
  }

  /** For a thread that is blocked. Returns whether there is nothing to do before the doorbell rings. */
  serveBlocked(): boolean {
    this.wire.askToYield();
    return this.#work(now() + SLICE_MS) && this.#running;
  }

  /** For a thread that is blocked, and an engine at rest. It lets left-over work take a few turns. */
  catchUp(time: number): void {
    if (this.#wanted || this.#due <= time) this.#start(turns(CATCH_UP_TURNS));
    this.#work(time + SLICE_MS);
  }

  /** Gives the held engine what it should do next, and keeps what waits for it alive. */
  advance(): void {
    const { calls } = this;
    if (calls.serving) return;
    if (this.wire.flush()) this.#wanted = true;
    if (this.#suspension && !this.suspended) this.#endSuspension();
    if (calls.end) {
      this.#running = false;
      this.#reading = this.#answer = undefined;
    } else if (!this.#running && !this.#reading && !this.paused) {
      this.#resume();
    }
    const isOpen = calls.open.size > 0;
    if (isOpen !== this.#isOpen) doorbell.setOpen(this, (this.#isOpen = isOpen));
    // The doorbell passes no alarm on to a channel that is not open.
    if (!isOpen) this.#due = Infinity;
    // Timers that a call has left do not keep Node alive, but lasting ones and what the host has sent do.
    const owed = this.#posted || this.#stopping.active || this.#onRest !== undefined;
    const holding = calls.awaited > 0 || calls.withTimers > 0 || (owed && !this.atRest);
    if (holding !== this.#holding) doorbell.hold(holding ? 1 : -1);
    this.#holding = holding;
    if (this.#onRest && this.atRest) {
      this.#onRest();
      this.#onRest = undefined;
    }
  }

  #listen(call: Call, signal: AbortSignal): void {
    call.unlisten = onAbort(signal, () => {
      this.stop(call, signal.reason);
    });
  }

  #endSuspension(): void {
    this.#suspension?.restart();
    this.#suspension = undefined;
  }

  #resume(): void {
    const { calls } = this;
    const answer = this.#answer;
    // A stop runs the host's listeners, which may come back here.
    if (answer && calls.mustStop(answer.turn)) {
      if (this.#answer !== answer) return;
      this.#answer = undefined;
    } else if (answer) {
      const { turn, flags, message } = answer;
      if (typeof message === 'function' || this.#suspension) return;
      if (this.blockers === 0 && this.host.congested) {
        this.wakeIn(CONGESTION_WAIT_MS);
      } else {
        this.#answer = undefined;
        this.#start({ kind: RequestKind.answer, call: turn.id, argument: 0, flags }, message);
      }
      return;
    }
    const step = this.#stopping.next();
    if (step) {
      this.#start(step);
      return;
    }
    const { orphans } = calls;
    calls.orphans = false;
    if (!orphans && (calls.open.size === 0 || this.blockers > 0)) return;
    if (this.engine.overBudget) {
      calls.stopAll(() => timeout(true), true);
      this.advance();
    } else if (orphans) this.#start(this.#stopping.cleanUp());
    else if (this.#wanted) this.#start(turns(1));
  }

  #start({ kind, call, argument, flags }: Step, message: Message = 0): void {
    const { stops, orphans } = this.calls;
    const soon = this.blockers > 0 ? Yield.soon : Yield.never;
    const wish = stops.size > 0 || orphans ? Yield.beforeNextTurn : soon;
    const { cpuLimitMs } = this.#stopping;
    this.#takingTurns = cpuLimitMs === undefined;
    this.wire.start(
      { kind, argument, message },
      flags,
      call,
      cpuLimitMs ?? this.engine.cpuLimitMs,
      wish,
    );
    this.#running = true;
    doorbell.activate(this);
  }

  /** Takes what the engine and the addon have for the host. Returns false if time ran out. */
  #work(until: number): boolean {
    if (this.paused) return true;
    let finished = this.invocations.flush(until);
    try {
      let more: boolean;
      do more = !this.calls.end && this.#step(until);
      while (more && now() < until);
      finished &&= !more;
    } catch (error) {
      if (!(error instanceof MalformedMessage)) throw error;
      this.calls.breach();
    }
    this.advance();
    return finished;
  }

  /** Returns false if there was nothing to do. */
  #step(until: number): boolean {
    const answer = this.#answer;
    if (this.#reading) {
      const { reading, reply, call } = this.#reading;
      const contents = call.stopped ? undefined : reading(until);
      if (contents ?? call.stopped) this.#reading = undefined;
      if (contents) this.#take(reply, contents, call);
    } else if (typeof answer?.message === 'function' && !answer.turn.stopped) {
      const steps = answer.message;
      answer.message = this.#within(answer.turn, () => steps(until)) ?? steps;
    } else {
      const event = this.wire.next();
      if (event === undefined) return false;
      const excusedMs = this.engine.takeExcusedMs();
      if (excusedMs > 0) for (const call of this.calls.open.values()) call.deadline += excusedMs;
      if (event === 'expiry') this.#expire(this.wire.turn);
      else if (event === 'piece') return true;
      else if ('status' in event) this.#fail(event, this.wire.turn);
      else this.#receive(event, this.wire.turn, until);
    }
    return true;
  }

  #expire(id: number): void {
    const call = this.calls.open.get(id);
    // Lasting work has no deadline, though its call had one.
    if (call && (call.awaited || !call.lasting)) {
      const isFree = !this.#takingTurns || (this.#answer?.turn ?? this.#reading?.call) === call;
      const error = tenantError('ERR_DONKY_TIMEOUT', this.calls.whyExpired(call));
      this.calls.timeOut(call, error, isFree);
    }
    if (id !== 0) return;
    this.#due = Infinity;
    this.#wanted = true;
  }

  #fail(failure: Failure, id: number): void {
    const { open, stops } = this.calls;
    // If no turn had begun, the first caller was waiting for this run.
    const unclaimed = id === 0 && !this.#stopping.stop;
    this.#running = this.#takingTurns = false;
    this.#stopping.stop = undefined;
    // The engine was cut off before it could say what else it has to do.
    this.#wanted = true;
    const stopped = failure.status === Status.timeout;
    // If it lives, it has not been able to run, and would not be the next time.
    if (!stopped) this.engine.end('fault', failure.message);
    if (!open.has(id)) stops.push({ id, posted: false, final: true });
    const anyone = unclaimed ? [...open.values()].find((call) => call.awaited) : undefined;
    this.calls.fail(open.get(id) ?? anyone, failure);
  }

  #receive(reply: Reply, turnId: number, until: number): void {
    const { calls } = this;
    const { kind, direct, delayMs } = reply;
    const isResult = kind === (direct ? ReplyKind.return : ReplyKind.result);
    const stop = direct ? this.#stopping.stop : undefined;
    if (!isResult && (stop ?? !direct)) throw new MalformedMessage();
    if (direct) this.#running = false;
    if (direct && isResult) {
      this.#takingTurns = false;
      this.#wanted = delayMs <= 0;
      this.#posted &&= delayMs < 0;
      if (!this.#wanted) this.wakeIn(delayMs);
      // It has one turn.
      const done = reply.call === calls.cleanUp?.id && reply.flags & Flag.done;
      if (calls.cleanUp && !done) throw new MalformedMessage();
    }
    const call = calls.open.get(isResult ? reply.call : turnId);
    if (stop) {
      this.#stopping.stop = undefined;
      calls.finishStop(stop, reply);
    } else if (!call) {
      if (!isResult) calls.stops.push({ id: turnId, posted: false, final: true });
    } else if (isResult && reply.size === 0) {
      calls.conclude(call, reply, undefined);
    } else if (!isResult && this.invocations.refuses(reply, call)) {
      this.#answer = { turn: call, flags: Flag.refused, message: 0 };
    } else if (isResult || !calls.mustStopTurn(call)) {
      let contents = flatContentsOf(reply);
      if (!contents) {
        // Its first step must come before the call buffer's next use.
        const reading = readingOf(reply, call, this.host);
        contents = reading(until);
        if (!contents) this.#reading = { reading, reply, call };
      }
      if (contents) this.#take(reply, contents, call);
    }
  }

  #take(reply: Reply, contents: Contents, call: Call): void {
    if (reply.kind <= ReplyKind.result) {
      this.calls.conclude(call, reply, resultOf(contents));
    } else {
      const result = this.#within(call, () => this.invocations.serve(reply, contents, call));
      const flagged = typeof result === 'number';
      this.#answer = {
        turn: call,
        flags: flagged ? result : 0,
        message: flagged ? 0 : stepsOf(result),
      };
    }
  }

  /** The host's own code may call the tenant, inside the turn that waits for it. */
  #within<T>(turn: Call, action: () => T): T {
    const { calls } = this;
    calls.serving = turn;
    calls.depth = 1;
    try {
      return turn.scope ? turn.scope.runInAsyncScope(action) : action();
    } finally {
      calls.serving = undefined;
      calls.depth = 0;
    }
  }
}
