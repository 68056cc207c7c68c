// Gives a tenant's calls their turns, one at a time and in order of arrival, and ends each call by
// its deadline. docs/api.md has the rules that users see.
import { setTimeout } from 'node:timers';
import { onAbort } from '../base/abort';
import { type Failure, type Reply, type Serve, Status, errorOf } from '../addon/binding';
import { DonkyError } from '../base/errors';
import type { Exported } from '../tenant/host';
import { failureOf, tagged } from '../values/outcome';
import { HostCall, NO_MESSAGE, type Opening, Outcome, Request } from '../protocol/schema';
import { now } from '../base/clock';
import { Queue } from '../base/queue';
import { decode } from '../values/decode';
import { MalformedMessage } from '../values/reader';
import { Call, type Result, type Terms, type Turn } from './call';
import type { Engine } from './engine';
import { HostPromises } from './host-promises';

const MALFORMED = 'sent a malformed message';
const LATE = 'ran past its time limit';
const SPENT = 'has used up its CPU budget';
const STOPPED = tagged(Outcome.stopped);
/** Beyond this many with work left, synchronous calls do some of it, or a loop would pile it up. */
const MAX_LEFTOVERS = 1024;
/** A worker cannot be terminated during a wait in the addon. */
const LONGEST_WAIT_MS = 100;
const CONGESTION_WAIT_MS = 5;

const sleeper = new Int32Array(new SharedArrayBuffer(4));

const late = (): DonkyError => new DonkyError('ERR_DONKY_TIMEOUT', `The tenant ${LATE}`);
const spent = (): DonkyError => new DonkyError('ERR_DONKY_TIMEOUT', `The tenant ${SPENT}`);
const stillPending = (): DonkyError =>
  new DonkyError(
    'ERR_DONKY_UNSUPPORTED',
    'The result is a promise that a synchronous call cannot wait for; use an asynchronous one',
  );

function firstTurn(call: Call, { request, argument, message }: Opening): Turn {
  return { call, request, argument, message };
}

function turnOf(call: Call, request: number): Turn {
  return { call, request, argument: 0, message: NO_MESSAGE };
}

/** These run no script, so they owe nothing to a deadline or a budget. */
function isChore({ request }: Turn): boolean {
  const { drop, reseed, define, rest } = Request;
  return request === drop || request === reseed || request === define || request === rest;
}

/** What a tenant's turns need of the host. */
export interface Served {
  /** While it is set, an asynchronous turn's calls wait. */
  readonly congested: boolean;
  functionAt(number: number): Exported;
  report(result: Result | undefined): void;
  reportFailure(error: DonkyError): void;
}

export class Scheduler {
  readonly #engine: Engine;
  readonly #host: Served;
  readonly #promises: HostPromises;
  readonly #calls = new Map<number, Call>();
  readonly #queue = new Queue<Turn>();
  readonly #leftovers = new Queue<Call>();
  #lastId = 0;
  /** The turn that is on another thread. */
  #started: Turn | undefined;
  /** The innermost call whose host calls this thread is serving. */
  #serving: Call | undefined;
  /** How many synchronous calls are in progress. No turn is started meanwhile. */
  #blockers = 0;
  /** The time that is left for the turn that has just been admitted, unless it is a chore. */
  #timeoutMs: number | undefined;
  /** Why the domain ended, without a subject. */
  #end: string | undefined;

  constructor(engine: Engine, host: Served, memoryLimit: number) {
    this.#engine = engine;
    this.#host = host;
    engine.connect(this.#serve);
    this.#promises = new HostPromises(memoryLimit, {
      onSettled: (turn) => {
        this.#enqueue(turn);
        this.#advance();
      },
      onOverflow: (message) => {
        this.overflow(message);
      },
    });
  }

  run(opening: Opening, terms: Terms): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const call = this.#open(terms, (result) => {
        if ('value' in result) resolve(result.value);
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- a script throws anything
        else reject(result.error);
      });
      call.keepScope();
      this.#enqueue(firstTurn(call, opening));
      this.#advance();
      this.#review(call);
    });
  }

  /** If `patient`, a result that is still pending is no error. */
  runSync(opening: Opening, terms: Terms, patient = false): unknown {
    let result = undefined as Result | undefined;
    const call = this.#open(terms, (given) => (result = given));
    this.#blockers++;
    try {
      this.#runHere(firstTurn(call, opening));
    } finally {
      this.#blockers--;
      const unfinished = call.result ?? (patient ? { value: undefined } : undefined);
      if (call.deliver) call.tell(unfinished ?? { error: stillPending() });
      this.#leave(call);
      this.#advance();
    }
    if (result && 'error' in result) throw result.error;
    return result?.value;
  }

  /** Whether any caller is waiting. */
  get busy(): boolean {
    return [...this.#calls.values()].some((call) => call.deliver);
  }

  /** Ends every call, and leaves the engine with no turn to run. It is for a reset. */
  quiesce(action: string): void {
    if (this.#serving) {
      throw new DonkyError('ERR_DONKY_BUSY', `A tenant cannot be ${action} by its host function`);
    }
    this.#blockers++;
    try {
      for (const call of this.#calls.values()) {
        this.#stop(call, new DonkyError('ERR_DONKY_DISPOSED', `The tenant was ${action}`));
      }
      while (this.#started) this.#attend(LONGEST_WAIT_MS);
      for (let turn; (turn = this.#take());) this.#send(turn);
    } finally {
      this.#blockers--;
    }
    this.throwIfEnded();
  }

  /** Ends every call, and V8's threads, and then saves the engine's state. */
  checkpoint(): void {
    this.quiesce('checkpointed');
    const rest = { request: Request.rest, argument: 0, message: NO_MESSAGE };
    this.runSync(rest, { timeoutMs: Infinity });
    this.#engine.checkpoint();
  }

  dispose(): void {
    this.#endWith('disposed', 'has been disposed', 'ERR_DONKY_DISPOSED');
  }

  /** Ends the tenant for what the host holds on its behalf. */
  overflow(message: string): void {
    this.#endWith('memoryLimit', message, 'ERR_DONKY_MEMORY_LIMIT');
  }

  /** Whether the tenant is in the middle of a call to the host, on this thread's stack. */
  get serving(): boolean {
    return this.#serving !== undefined;
  }

  /** Serves the turn on another thread, if there is one, until it ends or `done` says so. */
  serveUntil(done: () => boolean): void {
    while (this.#started && !this.#serving && !done()) {
      this.#attend(this.#host.congested ? 0 : 1);
    }
  }

  /** For when the host is no longer congested. */
  poll(): void {
    this.#onReady();
  }

  throwIfEnded(): void {
    if (this.#end) throw new DonkyError('ERR_DONKY_DISPOSED', `The tenant ${this.#end}`);
  }

  #open(terms: Terms, deliver: (result: Result) => void): Call {
    this.throwIfEnded();
    const { signal } = terms;
    signal?.throwIfAborted();
    const call = new Call(++this.#lastId, terms, deliver);
    if (signal) {
      const unlisten = onAbort(signal, () => {
        this.#stop(call, signal.reason);
        this.#advance();
      });
      call.deliver = (result) => {
        unlisten();
        deliver(result);
      };
    }
    this.#calls.set(call.id, call);
    return call;
  }

  // Synchronous calls.

  #runHere(first: Turn): void {
    const { call } = first;
    const outer = this.#serving;
    if (outer) {
      call.deadline = Math.min(call.deadline, outer.deadline);
    } else {
      while (this.#started && !call.over && now() < call.deadline) {
        this.#attend(Math.min(call.deadline - now(), LONGEST_WAIT_MS));
      }
      if (this.#started) this.#stop(call, late());
      else if (this.#leftovers.size > MAX_LEFTOVERS) this.#catchUp(call);
    }
    this.#sendOwn(first);
    // It can wait for its own timers, but for nothing that needs the event loop.
    while (!outer && call.deliver && call.promises === 0 && call.due !== Infinity) {
      Atomics.wait(sleeper, 0, 0, Math.min(call.due, call.deadline) - now());
      this.#sendOwn(turnOf(call, Request.resume));
    }
  }

  #sendOwn(turn: Turn): void {
    if (!this.#admit(turn)) return;
    turn.call.turns++;
    this.#send(turn);
  }

  /** Attends to two earlier calls, which is more than `current` can add, at no cost to it. */
  #catchUp(current: Call): void {
    const start = now();
    for (let i = 0; i < 2; i++) {
      const call = this.#leftovers.shift();
      if (!call || call.over) continue;
      if (call.turns === 0 && Math.min(call.due, call.deadline) <= now()) {
        if (now() < call.deadline) this.#sendOwn(turnOf(call, Request.resume));
        else this.#dropHere(call);
      }
      this.#leave(call);
    }
    current.deadline += now() - start;
  }

  /** Hands what a synchronous call has left to the event loop. */
  #leave(call: Call): void {
    if (call.over) return;
    if (call.viable) {
      call.keepScope();
      this.#leftovers.push(call);
      this.#review(call);
    } else {
      this.#dropHere(call);
    }
  }

  #dropHere(call: Call): void {
    if (this.#close(call)) this.#sendOwn(turnOf(call, Request.drop));
  }

  #send(turn: Turn): void {
    const outer = this.#serving;
    this.#serving = turn.call;
    let reply: Reply;
    try {
      reply = this.#engine.send(turn, this.#timeoutMs, outer !== undefined);
    } finally {
      this.#serving = outer;
      turn.call.turns--;
    }
    this.#conclude(turn, reply);
  }

  // Asynchronous turns.

  #enqueue(turn: Turn): void {
    turn.call.turns++;
    this.#queue.push(turn);
  }

  #resume(call: Call): void {
    if (call.resuming) return;
    call.resuming = true;
    this.#enqueue(turnOf(call, Request.resume));
  }

  /** The next turn that should still run. */
  #take(): Turn | undefined {
    for (let turn; (turn = this.#queue.shift());) {
      if (turn.request === Request.resume) turn.call.resuming = false;
      if (turn.request === Request.settle) this.#promises.release(turn);
      if (this.#admit(turn)) return turn;
    }
    return undefined;
  }

  #advance(): void {
    while (!this.#started && !this.#serving && this.#blockers === 0) {
      const turn = this.#take();
      if (!turn) return;
      const failure = this.#engine.start(turn, this.#timeoutMs, this.#onReady);
      if (!failure) this.#started = turn;
      // The engine would keep the call for ever.
      else if (isChore(turn)) this.#send(turn);
      else this.#stop(turn.call, errorOf(failure, 'The call could not be made'));
    }
  }

  readonly #onReady = (): void => {
    const call = this.#started?.call;
    // The tenant's thread sleeps until it has its answer.
    if (call && this.#host.congested && !this.#mustStop(call)) {
      setTimeout(this.#onReady, CONGESTION_WAIT_MS);
      return;
    }
    this.#attend(0);
    this.#advance();
  };

  #attend(ms: number): void {
    const turn = this.#started;
    if (!turn) return;
    this.#serving = turn.call;
    let reply: Reply | undefined;
    try {
      reply = this.#engine.wait(ms);
    } finally {
      this.#serving = undefined;
    }
    if (!reply) return;
    this.#started = undefined;
    turn.call.turns--;
    this.#conclude(turn, reply);
    this.#review(turn.call);
  }

  /** Ends a call that has nothing left to do, and otherwise sets its alarm. */
  #review(call: Call): void {
    if (call.over) return;
    if (call.deliver || call.viable) {
      call.setAlarm(Math.min(call.turns > 0 ? Infinity : call.due, call.deadline), this.#onAlarm);
    } else if (this.#close(call)) {
      this.#enqueue(turnOf(call, Request.drop));
    }
  }

  readonly #onAlarm = (call: Call): void => {
    if (now() < call.deadline) {
      if (call.due <= now()) this.#resume(call);
      this.#review(call);
    } else if (this.#started?.call === call) {
      // The caller hears when the turn has ended, and it is known whether the tenant lives.
      this.#engine.cancel();
    } else {
      this.#stop(call, late());
    }
    this.#advance();
  };

  // What all turns share.

  /** Whether `turn` should run. If its call must end instead, this ends it. */
  #admit(turn: Turn): boolean {
    const { call } = turn;
    if (this.#end) return false;
    this.#timeoutMs = isChore(turn) ? undefined : call.deadline - now();
    if (this.#timeoutMs === undefined) return true;
    if (this.#timeoutMs <= 0) this.#stop(call, late());
    else if (this.#engine.overBudget) this.#stop(call, spent());
    return !call.over;
  }

  readonly #serve: Serve = (kind, message, id, number, promise) => {
    const call = this.#serving;
    if (!call || kind === HostCall.poll) return NO_MESSAGE;
    if (this.#mustStop(call)) return STOPPED;
    const owner = this.#calls.get(id);
    let answer: Uint8Array = NO_MESSAGE;
    try {
      if (kind === HostCall.function) {
        const invoke = (): Uint8Array =>
          this.#promises.invoke(owner ?? call, this.#host.functionAt(number), promise, message);
        answer = owner?.scope ? owner.scope.runInAsyncScope(invoke) : invoke();
      } else if (kind === HostCall.uncaught) {
        this.#host.report(this.#read(message, call, false));
      } else if (kind !== HostCall.wake) {
        throw new MalformedMessage();
      } else if (owner) {
        this.#resume(owner);
      }
    } catch (error) {
      // Otherwise the stack is full, which the addon tells the script.
      if (!(error instanceof MalformedMessage)) throw error;
      this.#endWith('fault', MALFORMED, 'ERR_DONKY_FAULT');
    }
    return this.#mustStop(call) ? STOPPED : answer;
  };

  #mustStop(call: Call): boolean {
    return call.over || now() >= call.deadline || this.#engine.overBudget;
  }

  /** Reads an outcome, which is undefined if it is pending. Throws only MalformedMessage. */
  #read(message: Buffer, call: Call, mayReturn = true): Result | undefined {
    try {
      const values = decode(message, call.deadline);
      if (mayReturn && values[0] === Outcome.pending) return undefined;
      if (mayReturn && values[0] === Outcome.returned) return { value: values[1] };
      return { error: failureOf(values) };
    } catch (error) {
      if (error instanceof MalformedMessage) throw error;
      return { error };
    }
  }

  #conclude({ call, request }: Turn, reply: Reply): void {
    if ('status' in reply) {
      this.#fail(call, reply, request === Request.drop);
      return;
    }
    if (call.over) return;
    const { delayUs } = this.#engine;
    call.due = delayUs === 0 ? Infinity : now() + delayUs / 1000;
    let result: Result | undefined;
    try {
      result = this.#read(reply, call);
    } catch (error) {
      if (!(error instanceof MalformedMessage)) throw error;
      this.#endWith('fault', MALFORMED, 'ERR_DONKY_FAULT');
    }
    if (result && !call.deliver && 'error' in result) this.#host.report(result);
    call.result ??= result;
    if (call.result && ('error' in call.result || !call.terms.untilIdle || call.idle)) {
      call.tell(call.result);
      // The call may linger, and should not keep what the caller has let go.
      call.result = { value: undefined };
    }
  }

  #fail(call: Call, failure: Failure, dropping: boolean): void {
    const { alive, overBudget } = this.#engine;
    const stopped = failure.status === Status.timeout;
    let { message } = failure;
    if (stopped) message = (overBudget ? SPENT : LATE) + (alive ? '' : ', and did not stop');
    const error = errorOf({ ...failure, message }, 'The call could not be made');
    const unheard = !call.deliver && !call.over;
    // The addon has dropped a call that it stopped, unless an outer one is being stopped too.
    if (dropping || (stopped && !this.#serving)) this.#close(call);
    this.#stop(call, error);
    if (!alive) this.#ended(`was ended earlier: ${message.trim()}`, 'ERR_DONKY_DISPOSED');
    if (unheard) this.#host.reportFailure(error);
  }

  /** Returns whether the engine may still have something of the call's. */
  #close(call: Call): boolean {
    if (call.over) return false;
    this.#calls.delete(call.id);
    call.end();
    return !call.result || !call.idle;
  }

  #stop(call: Call, error: unknown): void {
    if (this.#close(call)) {
      if (this.#started?.call === call) this.#engine.cancel();
      this.#enqueue(turnOf(call, Request.drop));
    }
    call.tell({ error });
  }

  #endWith(status: Parameters<Engine['end']>[0], message: string, code: DonkyError['code']): void {
    this.#engine.end(status, message);
    this.#ended(message, code);
  }

  /** Every call fails with `code`, and later ones with ERR_DONKY_DISPOSED. */
  #ended(message: string, code: DonkyError['code']): void {
    if (this.#end) return;
    this.#end = code === 'ERR_DONKY_DISPOSED' ? message : `was ended earlier: ${message}`;
    for (const call of this.#calls.values()) {
      const unheard = !call.deliver && code !== 'ERR_DONKY_DISPOSED';
      const error = new DonkyError(code, `The tenant ${message}`);
      this.#stop(call, error);
      if (unheard) this.#host.reportFailure(error);
    }
    this.#take();
  }
}
