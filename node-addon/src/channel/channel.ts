// Runs a tenant's calls: a synchronous one on this thread, and all the rest in the background, where
// the engine takes its own turns. docs/architecture.md follows one of each from end to end.
import { type Failure, Status } from '../addon/binding';
import { onAbort } from '../base/abort';
import { SLICE_MS, now } from '../base/clock';
import { DonkyError } from '../base/errors';
import { Flag, ReplyKind, RequestKind, Service, Yield } from '../protocol/schema';
import { MalformedMessage } from '../values/reader';
import { type Message, callBuffer } from './binding';
import { Call, type CallConfig, type Request, type Result } from './call';
import { Calls, type ChannelHost, type Stop } from './calls';
import * as doorbell from './doorbell';
import type { Engine } from './engine';
import { lossOf, stillPending, tenantError, timeout } from './failures';
import { Invocations, messageOf, stepsOf } from './invocations';
import { Reading } from './reading';
import { type Direct, type Reply, Wire } from './wire';

const MAX_DEPTH = 512;
/** Beyond this many open calls, synchronous calls do some of their work, or a loop would pile it up. */
const MAX_LEFTOVERS = 1024;
const CATCH_UP_TURNS = 4;
/** The most that a synchronous call waits for the engine's tidying at no cost to its own limit. */
const TIDYING_MS = 2000;
/** A worker cannot be terminated during a wait in the addon. */
const LONGEST_WAIT_MS = 100;
const CONGESTION_WAIT_MS = 5;
/** A clean-up turn is bounded by CPU time, so that a busy machine does not cut it short. */
const CLEAN_UP = { timeoutMs: 60_000, mostCpuMs: 250 };
/** Stands for the call of a line that was logged before that call ended. */
const NO_CALL = new Call(0, { timeoutMs: 0 }, 0);

const direct = (kind: number, argument = 0, message: Message = 0, flags = 0): Direct => ({
  kind,
  argument,
  message,
  flags,
});

export class Channel implements doorbell.Attended {
  readonly id: number;
  readonly #host: ChannelHost;
  readonly #wire: Wire;
  readonly #calls: Calls;
  readonly #invocations: Invocations;
  #lastId = 0;
  /** The innermost call whose turn waits for this thread's stack, and how many turns do. */
  #serving: Call | undefined;
  #depth = 0;
  /** How many are waiting, on this thread, for the engine to be at rest. */
  #blockers = 0;

  // The background is in at most one of these states, but for reading from the ring while it runs.
  #running = false;
  #reading: [Reading, turn: number] | undefined;
  /** What a turn waits for. A function is still encoding it. */
  #answer: [Direct | ReturnType<typeof stepsOf>, turn: Call] | undefined;

  /** The stop that the engine is carrying out. */
  #stop: Stop | undefined;
  #cleanUpLimitMs = Infinity;
  /** The engine has turns to take now, or when it will have. */
  #wanted = false;
  #due = Infinity;
  /** Something has been posted since the engine last had nothing to do. */
  #posted = false;
  #isOpen = false;
  #holding = false;
  #onRest: (() => void) | undefined;
  /** The monitor is using the domain, on another thread. */
  #paused = false;

  constructor(
    readonly engine: Engine,
    host: ChannelHost,
    wire = new Wire(engine, host.account),
  ) {
    this.id = engine.id;
    this.#host = host;
    this.#wire = wire;
    this.#invocations = new Invocations(host.account, {
      post: (call, request) => {
        this.#post(call, request);
        if (wire.unreadBytes > host.account.limit) this.overflow('unread results');
        this.#advance();
      },
      wake: () => doorbell.activate(this, true),
      overflow: (what) => this.overflow(what),
    });
    this.#calls = new Calls(engine, wire, host, this.#invocations.refused);
  }

  /** Whether any caller is waiting. */
  get busy(): boolean {
    return this.#calls.awaited > 0 || this.serving;
  }

  /** Whether the tenant is in the middle of a call to the host, on this thread's stack. */
  get serving(): boolean {
    return this.#serving !== undefined;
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
      this.#post(call, request);
      this.#advance();
    });
  }

  /** With `allowPending`, a result that is still pending is no error. */
  callSync(request: Request, config: CallConfig, allowPending = false): unknown {
    let time = now();
    const call = this.#newCall(config, time);
    const { kind, argument } = request;
    const first = direct(kind, argument, request.message, config.untilIdle ? Flag.untilIdle : 0);
    const outer = this.#serving;
    const depth = this.#depth;
    if (outer) {
      call.deadline = Math.min(call.deadline, outer.deadline);
    } else if (!this.#atRest || this.#calls.open.size > MAX_LEFTOVERS) {
      first.message = callBuffer().keep(first.message);
      this.#makeWay(call);
      if (!this.#atRest) this.#calls.stop(call, timeout(false));
      time = now();
    }
    try {
      if (!this.#calls.mustStop(call, time)) this.#converse(call, first, time, allowPending);
    } catch (error) {
      // Anything else is that the stack is full. The engine abandons the turn.
      if (error instanceof MalformedMessage) this.#breach();
      else this.#calls.stop(call, error);
      this.#calls.mustStop(call);
    } finally {
      this.#serving = outer;
      this.#depth = depth;
    }
    const { result } = call;
    call.result = undefined;
    this.#advance();
    if (result && 'error' in result) throw result.error;
    return result?.value;
  }

  /** Ends every call, and leaves the engine at rest. */
  quiesce(action: 'reset' | 'checkpointed'): void {
    while (this.#stopAll(action)) this.serveUntil(() => false);
    this.throwIfEnded();
  }

  async quiesceLater(action: 'reset' | 'checkpointed'): Promise<void> {
    while (this.#stopAll(action)) {
      await new Promise<void>((resolve) => {
        this.#onRest = resolve;
        this.#advance();
      });
    }
    this.throwIfEnded();
  }

  /** For a channel at rest. No call can be made until `work` has finished. */
  async pause(work: () => Promise<void>): Promise<void> {
    this.#paused = true;
    try {
      await work();
    } finally {
      this.#paused = false;
    }
    this.throwIfEnded();
  }

  /** Serves the turn in the background, if there is one, until it ends or `done` says so. */
  serveUntil(done: () => boolean, deadline = (): number => Infinity): void {
    this.#blockers++;
    try {
      while (!this.#serving && !this.#atRest && !done() && now() < deadline()) {
        this.#wire.askToYield();
        if (this.#work(now() + SLICE_MS) && this.#running) {
          doorbell.awaitRing(Math.min(deadline() - now(), LONGEST_WAIT_MS));
        }
      }
    } finally {
      this.#blockers--;
    }
  }

  /** For when the host is no longer congested. */
  poll(): void {
    this.#advance();
  }

  attend(until: number): boolean {
    if (!this.#work(until)) doorbell.activate(this, true);
    return this.#running;
  }

  dispose(): void {
    this.#calls.endWith('disposed', 'ERR_DONKY_DISPOSED', 'has been disposed');
    this.#advance();
  }

  /** Ends the tenant for what the host holds on its behalf. */
  overflow(what: string): void {
    this.#calls.overflow(what);
    this.#advance();
  }

  throwIfEnded(): void {
    if (this.#calls.end) throw tenantError('ERR_DONKY_DISPOSED', this.#calls.end.later);
  }

  get #atRest(): boolean {
    const { end, stops, orphans } = this.#calls;
    const occupied = this.#running || this.#reading !== undefined || this.#answer !== undefined;
    return end !== undefined || !(occupied || stops.size > 0 || orphans);
  }

  #newCall(config: CallConfig, time: number): Call {
    this.throwIfEnded();
    if (this.#paused) throw tenantError('ERR_DONKY_BUSY', 'is being saved or reset');
    const { signal } = config;
    signal?.throwIfAborted();
    const call = new Call(++this.#lastId, config, time + config.timeoutMs);
    if (signal) {
      call.unlisten = onAbort(signal, () => {
        this.#calls.stop(call, signal.reason);
        this.#advance();
      });
    }
    return call;
  }

  #breach(): void {
    this.#calls.endWith('fault', 'ERR_DONKY_FAULT', 'sent a malformed message');
  }

  /** Returns whether the engine has anything to finish. */
  #stopAll(action: string): boolean {
    if (this.#serving || this.#paused) {
      throw new DonkyError('ERR_DONKY_BUSY', `A tenant cannot be ${action} by its host function`);
    }
    this.#calls.stopAll(
      () => tenantError('ERR_DONKY_DISPOSED', `was ${action}`),
      action === 'reset',
    );
    return !this.#atRest;
  }

  // What both kinds of turn share.

  /** Serves a frame that a turn has sent. Returns the answer, or the flags of one with no message. */
  #serve(reading: Reading, turn: Call): Result | number {
    const { kind, argument, promise } = reading.reply;
    if (kind === ReplyKind.uncaught) {
      this.#host.report(reading.outcome);
      return 0;
    }
    const args = reading.arguments;
    if ('error' in args) return args;
    const fn = this.#host.functionAt(argument);
    const owner = this.#ownerOf(reading.reply, turn);
    return this.#invocations.invoke(fn, owner, promise, args.value, reading.cost) ?? Flag.promised;
  }

  #ownerOf({ call }: Reply, turn: Call): Call {
    return call === turn.id ? turn : (this.#calls.open.get(call) ?? turn);
  }

  /** Checks a frame that a turn has sent, before its message is read. */
  #refuses(reply: Reply, turn: Call): boolean {
    const { kind, argument } = reply;
    if (kind === ReplyKind.invoke && reply.direct) {
      return this.#invocations.refuses(
        this.#host.functionAt(argument),
        this.#ownerOf(reply, turn),
        reply,
      );
    }
    if (kind === ReplyKind.uncaught || (kind === ReplyKind.post && argument === Service.console))
      return false;
    throw new MalformedMessage();
  }

  #wakeIn(delayMs: number): void {
    if (!(delayMs < Infinity)) return;
    const due = now() + delayMs;
    if (due >= this.#due) return;
    this.#due = due;
    this.#wire.open(0, delayMs);
  }

  // Synchronous calls.

  #converse(call: Call, first: Direct, start: number, allowPending: boolean): void {
    const calls = this.#calls;
    const depth = this.#depth++;
    if (depth >= MAX_DEPTH) {
      throw new DonkyError(
        'ERR_DONKY_LIMIT',
        `Calls are nested more than ${String(MAX_DEPTH)} deep`,
      );
    }
    const outer = this.#serving;
    this.#serving = call;
    let reply = this.#wire.run(first, call, depth, start);
    while (!('status' in reply) && reply.kind !== ReplyKind.return) {
      const result = this.#refuses(reply, call)
        ? Flag.refused
        : this.#serve(new Reading(reply, call.deadline).finish(), call);
      const answer =
        typeof result === 'number'
          ? direct(RequestKind.answer, 0, 0, result)
          : direct(RequestKind.answer, 0, messageOf(result));
      const time = now();
      if (calls.mustStop(call, time)) return;
      reply = this.#wire.run(answer, call, depth + 1, time);
    }
    this.#serving = outer;
    this.#depth = depth;
    if ('status' in reply) {
      calls.fail(call, reply);
      return;
    }
    calls.conclude(
      call,
      reply,
      reply.size === 0 ? undefined : new Reading(reply, call.deadline).finish().outcome,
    );
    if (call.awaited)
      calls.tell(
        call,
        call.result ?? (allowPending ? { value: undefined } : { error: stillPending() }),
      );
    if (!call.ended) calls.add(call, call.deadline - now());
    // Timers wait for the event loop, as they would in Node.
    this.#wakeIn(reply.delayMs);
  }

  /** Waits for the turn that is running. The time of the engine's own tidying is not `call`'s. */
  #makeWay(call: Call): void {
    const calls = this.#calls;
    let last = now();
    let catchingUp = false;
    const latest = call.deadline + TIDYING_MS;
    const deadline = (): number => {
      const time = now();
      if (catchingUp || this.#stop || calls.cleanUp) call.deadline += time - last;
      last = time;
      return (call.deadline = Math.min(call.deadline, latest));
    };
    this.serveUntil(() => call.ended, deadline);
    if (calls.open.size <= MAX_LEFTOVERS || !this.#atRest || calls.end) return;
    catchingUp = true;
    this.#blockers++;
    try {
      if (this.#wanted || this.#due <= now())
        this.#start(direct(RequestKind.run, CATCH_UP_TURNS), 0, 0);
      this.#work(now() + SLICE_MS);
    } finally {
      this.#blockers--;
    }
    this.serveUntil(() => call.ended, deadline);
  }

  // The background.

  #post(call: Call, request: Request): void {
    this.#wire.post(call, request);
    this.#posted = this.#wanted = true;
  }

  /** Takes what the engine and the addon have for the host. Returns false if time ran out. */
  #work(until: number): boolean {
    if (this.#paused) return true;
    let finished = false;
    try {
      const flushed = this.#invocations.flush(until);
      while (!(finished = this.#calls.end !== undefined || !this.#step(until)) && now() < until);
      finished &&= flushed;
    } catch (error) {
      if (!(error instanceof MalformedMessage)) throw error;
      this.#breach();
    }
    this.#advance();
    return finished;
  }

  /** Returns false if there was nothing to do. */
  #step(until: number): boolean {
    if (this.#reading) {
      this.#read(...this.#reading, until);
      return true;
    }
    if (typeof this.#answer?.[0] === 'function') {
      const [step, turn] = this.#answer;
      this.#answer = undefined;
      const message = turn.ended ? 0 : this.#within(turn, () => step(until));
      this.#answer = [message === undefined ? step : direct(RequestKind.answer, 0, message), turn];
      return true;
    }
    const event = this.#wire.next();
    if (event === undefined) return false;
    if (event === 'piece') return true;
    const { turn } = this.#wire;
    if (event === 'expiry') this.#expire(turn);
    else if ('status' in event) this.#fail(event, turn);
    else this.#receive(event, turn, until);
    return true;
  }

  #expire(id: number): void {
    const call = this.#calls.open.get(id);
    if (call) this.#calls.stop(call, timeout(this.engine.overBudget));
    if (id !== 0) return;
    this.#due = Infinity;
    this.#wanted = true;
  }

  #fail(failure: Failure, id: number): void {
    const calls = this.#calls;
    this.#running = false;
    this.#stop = undefined;
    // The engine was cut off before it could say what else it has to do.
    this.#wanted = true;
    const stopped = failure.status === Status.timeout;
    // It has not been able to run, and would not be the next time.
    if (!stopped) this.engine.end('fault', failure.message);
    const known = calls.open.get(id);
    if (!known) calls.stops.push({ id, posted: false, final: true });
    const anyone =
      id === 0 && !stopped ? [...calls.open.values()].find((call) => call.awaited) : undefined;
    calls.fail(known ?? anyone, failure);
  }

  #receive(reply: Reply, id: number, until: number): void {
    const calls = this.#calls;
    const returned = reply.direct && reply.kind === ReplyKind.return;
    if (reply.direct) this.#running = false;
    if (returned) {
      this.#wanted = reply.delayMs <= 0;
      this.#posted &&= this.#wanted;
      if (!this.#wanted) this.#wakeIn(reply.delayMs);
    }
    if (reply.direct && this.#stop) {
      if (!returned) throw new MalformedMessage();
      const { cause, final } = this.#stop;
      this.#stop = undefined;
      calls.dropped(reply, cause && lossOf(reply, cause), final);
    } else if (returned || (!reply.direct && reply.kind === ReplyKind.result)) {
      const call = calls.open.get(reply.call);
      if (call && reply.size > 0) this.#read(new Reading(reply, call.deadline), call.id, until);
      else if (call) calls.conclude(call, reply, undefined);
    } else {
      const turn = calls.open.get(reply.direct ? id : reply.call);
      if (reply.direct && (!turn || calls.mustStop(turn))) {
        if (!turn) calls.stops.push({ id, posted: false, final: true });
      } else if (this.#refuses(reply, turn ?? NO_CALL) && turn) {
        this.#answer = [direct(RequestKind.answer, 0, 0, Flag.refused), turn];
      } else {
        this.#read(new Reading(reply, turn?.deadline ?? 0), turn?.id ?? 0, until);
      }
    }
  }

  #read(reading: Reading, id: number, until: number): void {
    const { reply } = reading;
    const call = this.#calls.open.get(id);
    const fromTurn = reply.kind > ReplyKind.result;
    this.#reading = undefined;
    if (!call && (reply.direct || !fromTurn)) return;
    if (!reading.step(until)) {
      this.#reading = [reading, id];
    } else if (call && !fromTurn) {
      this.#calls.conclude(call, reply, reading.outcome);
    } else if (call && reply.direct) {
      const result = this.#within(call, () => this.#serve(reading, call));
      this.#answer = [
        typeof result === 'number' ? direct(RequestKind.answer, 0, 0, result) : stepsOf(result),
        call,
      ];
    } else {
      const result = this.#serve(reading, call ?? NO_CALL);
      if (typeof result !== 'number' && 'error' in result) this.#host.report(result);
      if (this.#host.congested) this.#wire.askToYield();
    }
  }

  /** The host's own code may call the tenant, inside the turn that waits for it. */
  #within<T>(turn: Call, action: () => T): T {
    this.#serving = turn;
    this.#depth = 1;
    try {
      return action();
    } finally {
      this.#serving = undefined;
      this.#depth = 0;
    }
  }

  /** Gives the held engine what it should do next, and keeps what waits for it alive. */
  #advance(): void {
    const calls = this.#calls;
    if (this.#serving) return;
    if (this.#wire.flush()) this.#wanted = true;
    if (calls.end) {
      this.#running = false;
      this.#reading = this.#answer = undefined;
    } else if (!this.#running && !this.#reading && !this.#paused) {
      this.#resume();
    }
    const isOpen = calls.open.size > 0;
    if (isOpen !== this.#isOpen) doorbell.setOpen(this, (this.#isOpen = isOpen));
    // The doorbell passes no alarm on to a channel that is not open.
    if (!isOpen) this.#due = Infinity;
    // Timers that a call has left do not keep Node alive, but what the host has sent does.
    const owed = this.#posted || this.#stop !== undefined || this.#onRest !== undefined;
    const holding = calls.awaited > 0 || (owed && !this.#atRest);
    if (holding !== this.#holding) doorbell.hold((this.#holding = holding) ? 1 : -1);
    if (this.#onRest && this.#atRest) {
      this.#onRest();
      this.#onRest = undefined;
    }
  }

  #resume(): void {
    const calls = this.#calls;
    if (this.#answer) {
      const [answer, turn] = this.#answer;
      const stopped = calls.mustStop(turn);
      // The stop has run the host's listeners, which may have come back here.
      if (this.#answer?.[1] !== turn) return;
      if (!stopped && typeof answer === 'function') return;
      if (!stopped && this.#blockers === 0 && this.#host.congested) {
        this.#wakeIn(CONGESTION_WAIT_MS);
        return;
      }
      this.#answer = undefined;
      if (!stopped && typeof answer !== 'function') {
        this.#start(answer, turn.id, 1);
        return;
      }
    }
    if ((this.#stop = calls.stops.shift())) {
      this.#start(direct(RequestKind.stop, Number(this.#stop.posted)), this.#stop.id, 0);
    } else if (calls.orphans) {
      calls.orphans = false;
      if (!this.engine.overBudget) this.#cleanUp();
    }
    if (this.#running || calls.open.size === 0 || this.#blockers > 0 || !this.#wanted) return;
    if (this.engine.overBudget) {
      calls.stopAll(() => timeout(true));
      this.#advance();
    } else {
      this.#start(direct(RequestKind.run, 1), 0, 0);
    }
  }

  #cleanUp(): void {
    const { cpuMs, options } = this.engine;
    const call = new Call(++this.#lastId, CLEAN_UP, now() + CLEAN_UP.timeoutMs);
    call.awaited = false;
    this.#cleanUpLimitMs = cpuMs + Math.min(options.graceMs / 2, CLEAN_UP.mostCpuMs);
    this.#calls.add((this.#calls.cleanUp = call), CLEAN_UP.timeoutMs);
    this.#start(direct(RequestKind.cleanUp), call.id, 0);
  }

  #start(request: Direct, call: number, depth: number): void {
    const { stops, orphans, cleanUp } = this.#calls;
    const soon = this.#blockers > 0 || this.#host.congested ? Yield.soon : Yield.never;
    const wish = stops.size > 0 || orphans ? Yield.beforeNextTurn : soon;
    const cpuLimitMs = Math.min(this.engine.cpuLimitMs, cleanUp ? this.#cleanUpLimitMs : Infinity);
    this.#wire.start(request, call, depth, cpuLimitMs, wish);
    this.#running = true;
    doorbell.activate(this);
  }
}
