// One isolate's channel, with isolated-vm's rules for it. Each operation is a call of one turn.
//
// The channel owns every deadline, but counts it from when a call is made, and isolated-vm's `timeout`
// counts from when the operation starts to run. So an operation becomes a call only when it can run.
import { now } from '../base/clock';
import type { SnapshotHandle } from '../channel/binding';
import type { Call, Result } from '../channel/call';
import { Account } from '../channel/account';
import type { ChannelHost, HostFunction } from '../channel/calls';
import { Channel, STOP_WORKERS, UNTIMED } from '../channel/channel';
import { Engine } from '../channel/engine';
import { placeOf } from '../channel/place';
import { DonkyError } from '../base/errors';
import { resolveIsolation } from '../addon/isolation';
import { ENGINE, defaultIsolation, engineOf } from '../tenant/options';
import { ISOLATE_FUNCTION, RequestKind, Service } from '../protocol/schema';
import { Semaphore } from '../base/semaphore';
import { type SharedBuffer, grant } from '../domain/shared-buffer';
import type { Debuggee } from '../inspector/debuggee';
import { encode } from '../values/encode';
import { MalformedMessage } from '../values/reader';
import type { ErrorText, Completion } from '../protocol/isolated-vm/transferable';
import type { Wire } from '../protocol/isolated-vm/peer';
import { Clock, startAll, stopAll } from './clock';
import { Family } from './family';
import { HOST } from './host-realm';
import { hostLocaleRequest } from './locale';

export interface Job {
  timeout: number | undefined;
  /** Called when its turn has come. It is `last` if no other operation waits. */
  toWire(last: boolean): Wire[];
}

export interface Listener {
  /** For a guest's call, whose arguments are hostile. */
  serve(args: unknown[], call: Call): Wire;
  completionOf(reply: Wire): Completion;
  /** Returns false if it should be thrown from the operation that is running. */
  onRejection(reason: unknown): boolean;
  onEnd(): void;
}

export interface LinkOptions {
  /** The guest that has asked for this one. */
  maker?: Link | undefined;
  /** What the program gave to `new Isolate`. */
  given?: object | undefined;
}

/** Few programs need it. */
// eslint-disable-next-line @typescript-eslint/no-require-imports -- it is loaded on first use
export const inspecting = () => require('./inspector') as typeof import('./inspector');

const PAGE_SIZE = 4096;
const NO_CLOCKS: Clock[] = [];
/** How deep a guest's own timeouts can nest. */
const MAX_LIMITS = 512;
const DISPOSED = { name: 'Error', message: 'Isolate is disposed', code: 'ERR_DONKY_DISPOSED' };

export const DURING = 'Isolate was disposed during execution';
const FULL = {
  name: 'Error',
  message: `${DURING} due to memory limit`,
  code: 'ERR_DONKY_MEMORY_LIMIT',
};

/** In isolated-vm's words, which programs look for. None is a RangeError. */
function failureOf(error: DonkyError, alive: boolean): ErrorText {
  const { code } = error;
  let { message } = error;
  if (code === 'ERR_DONKY_TIMEOUT') message = 'Script execution timed out.';
  else if (code === 'ERR_DONKY_MEMORY_LIMIT') message = FULL.message;
  else if (code === 'ERR_DONKY_DISPOSED') message = DURING;
  else if (!alive) message = `${DURING}: ${message}`;
  const place = placeOf(error);
  return {
    name: 'Error',
    message,
    code,
    stack: place && `Error: ${message}${place}`,
    fromGuest: true,
  };
}

export class Link implements ChannelHost {
  readonly account: Account;
  readonly #channel: Channel;
  readonly #listener: Listener;
  readonly family: Family;
  readonly #oneAtATime: Semaphore;
  #waiting = 0;
  /** How many operations are in progress, and how many of those are synchronous. */
  #depth = 0;
  #syncDepth = 0;
  #stray: Completion | undefined;
  /** While an operation is in progress, this is less by the time at which that began. */
  #wallMs = 0;
  /** Set while the guest waits for the host, with what should run meanwhile. */
  #parked: { visitor?: (() => void) | undefined; clocks: Clock[] } | undefined;
  /** Of the timed calls that wait for this guest: its own, and those of guests that have called it. */
  #clocks = NO_CLOCKS;
  /** Whether the host is at work for the guest, with those clocks stopped. */
  #away = false;
  /** For each `limit` in the asynchronous operation, how much later the deadline was without it. */
  #limits: number[] | undefined;
  /** Collecting one would take it from the guest. */
  #shared: Set<SharedBuffer> | undefined;

  #debuggee: Debuggee | undefined;

  readonly #entry: HostFunction = {
    run: (args, call) => {
      const visitor = this.#parked?.visitor;
      if (this.#parked) this.#parked.visitor = undefined;
      visitor?.();
      if (call.deadline === Infinity) return this.#listener.serve(args, call);
      const outer = this.#clocks;
      this.#clocks = [...outer, new Clock(this.#channel, call)];
      try {
        return this.#listener.serve(args, call);
      } finally {
        this.#clocks = outer;
      }
    },
  };

  constructor(
    memoryLimit: number,
    { maker, given }: LinkOptions,
    listener: Listener,
    snapshot?: SnapshotHandle,
  ) {
    const path = maker ? maker.#channel.engine.options.path : engineOf(given ?? {})[ENGINE];
    const isolation = maker
      ? maker.#channel.engine.options.isolation
      : resolveIsolation(defaultIsolation());
    const engine = new Engine({
      path,
      isolation,
      memoryLimit,
      graceMs: 1000,
      cpuBudgetMs: Infinity,
      snapshot,
    });
    engine.restartCpuCount();
    this.account = new Account(memoryLimit);
    this.#channel = new Channel(engine, this);
    this.#listener = listener;
    const request = hostLocaleRequest(snapshot !== undefined);
    if (request && this.#channel.callSync(request, UNTIMED) !== undefined) {
      this.#channel.dispose();
      throw new RangeError("Isolates do not have this process's time zone or locale");
    }
    this.family = new Family(this, maker?.family);
    this.#oneAtATime = maker?.family.turns ?? new Semaphore(1);
  }

  get alive(): boolean {
    return this.#channel.engine.alive;
  }

  /** Whether the guest runs on the host's thread. */
  get blocking(): boolean {
    return this.#syncDepth > 0;
  }

  /** Whether the guest is in the middle of a call to the host. */
  get serving(): boolean {
    return this.#channel.serving;
  }

  get cpuMs(): number {
    return this.#channel.engine.counts().cpuMs;
  }

  get memoryBytes(): number {
    return this.#channel.engine.counts().memoryBytes;
  }

  get wallMs(): number {
    return this.#wallMs + (this.#depth > 0 ? now() : 0);
  }

  get debuggee(): Debuggee {
    return (this.#debuggee ??= inspecting().newDebuggee(this.#channel, this.account));
  }

  get congested(): boolean {
    return this.#parked !== undefined;
  }

  sync(job: Job): Completion {
    let completion = undefined as Completion | undefined;
    const run = (): void => {
      completion = this.#runSync(job);
    };
    // The guest gets an answer now, and may not come back.
    if (this.#parked) startAll(this.#parked.clocks);
    // Its timeout starts when it does. A guest that waits for the host lets it in.
    this.#channel.serveUntil(() => {
      if (this.#parked && !completion) this.#parked.visitor = run;
      return completion !== undefined || this.#channel.debugging;
    });
    if (this.#parked) this.#parked.visitor = undefined;
    if (completion) this.#channel.poll();
    return completion ?? this.#runSync(job);
  }

  async async(job: Job): Promise<Completion> {
    this.#waiting++;
    return this.#oneAtATime.hold(async () => {
      // Its timeout must not start while a synchronous call has the isolate.
      if (this.blocking) await Promise.resolve();
      this.#waiting--;
      if (!this.alive) return { thrown: DISPOSED };
      try {
        return this.#conclude(await this.#channel.call(...this.#begin(job)), false);
      } catch (error) {
        return this.#fail(error);
      } finally {
        this.#parked = this.#limits = undefined;
        this.#end();
      }
    });
  }

  /** For the host's part of a guest's call. It takes none of the guest's time. */
  away<T>(work: () => T): T {
    const clocks = this.#clocks;
    if (clocks.length === 0) return work();
    stopAll(clocks);
    this.#away = true;
    try {
      return work();
    } finally {
      this.#away = false;
      if (this.#parked?.clocks !== clocks) startAll(clocks);
    }
  }

  /** Within `away`. Holds back the answer to the guest's present call until `event`. */
  park(event: Promise<unknown>): void {
    const parked = (this.#parked = { clocks: this.#clocks });
    void event.then(() => {
      if (this.#parked !== parked) return;
      this.#parked = undefined;
      startAll(parked.clocks);
      this.#channel.poll();
    });
  }

  /** While `work` has this guest wait for the host, `caller`'s clocks stop too. */
  onBehalfOf<T>(caller: Link, work: () => T): T {
    const outer = this.#clocks;
    if (caller !== this) this.#clocks = [...outer, ...caller.#clocks];
    try {
      return work();
    } finally {
      this.#clocks = outer;
    }
  }

  /** Brings the deadline of an asynchronous operation forward, until `unlimit`. */
  limit(call: Call, timeout: number): void {
    const deadline = Math.min(call.deadline, now() + timeout);
    if ((this.#limits ??= []).length >= MAX_LIMITS) throw new Error('Timeouts are nested too deep');
    this.#limits.push(call.deadline - deadline);
    this.#channel.setDeadline(call, deadline);
  }

  unlimit(call: Call): void {
    this.#channel.setDeadline(call, call.deadline + (this.#limits?.pop() ?? 0));
  }

  /** The guest can then read and write it. Returns its region, that region's size, and its length. */
  share(buffer: SharedBuffer): number[] {
    grant(buffer, this.#channel.engine.domain, 'write');
    (this.#shared ??= new Set()).add(buffer);
    const { length } = buffer.bytes;
    return [Number(buffer.id), Math.ceil(length / PAGE_SIZE) * PAGE_SIZE, length];
  }

  /** For an isolate that has had only synchronous operations, and has been given no handle. */
  snapshot(): SnapshotHandle {
    // A collection would empty V8's cache of compiled scripts, which further contexts use.
    return this.#channel.snapshot(STOP_WORKERS).handle;
  }

  dispose(): void {
    this.#channel.dispose();
    this.onEnd();
  }

  overflow(): void {
    this.#channel.overflow('what the host holds for it');
    this.onEnd();
  }

  functionAt(number: number): HostFunction {
    if (number === ISOLATE_FUNCTION) return this.#entry;
    const debuggee = this.#debuggee;
    if (number !== Service.inspect || !debuggee) throw new MalformedMessage();
    return { run: (args, call) => debuggee.serve(args, call) };
  }

  report(result: Result): void {
    const reason = 'error' in result ? result.error : undefined;
    if (!this.#listener.onRejection(reason)) this.#stray ??= { thrown: HOST.describe(reason) };
  }

  reportFailure(): void {
    if (!this.alive) this.onEnd();
  }

  onEnd(): void {
    this.#debuggee?.onEnd();
    this.#shared = undefined;
    this.#listener.onEnd();
    (this.family as Family | undefined)?.end();
  }

  #runSync(job: Job): Completion {
    if (!this.alive) return { thrown: DISPOSED };
    const nested = this.serving;
    // The host's function calls back, and the guest's time runs again.
    const away = this.#away;
    this.#away = false;
    if (away) startAll(this.#clocks);
    this.#syncDepth++;
    try {
      return this.#conclude(this.#channel.callSync(...this.#begin(job)), nested);
    } catch (error) {
      return this.#fail(error);
    } finally {
      this.#syncDepth--;
      this.#away = away;
      if (away) stopAll(this.#clocks);
      this.#end();
    }
  }

  #begin(job: Job): Parameters<Channel['call']> {
    if (this.#depth++ === 0) this.#wallMs -= now();
    const message = encode('perform', job.toWire(this.#waiting === 0));
    return [
      { kind: RequestKind.isolate, argument: 0, message },
      { timeoutMs: job.timeout ?? Infinity },
    ];
  }

  #end(): void {
    if (--this.#depth === 0) this.#wallMs += now();
  }

  #conclude(reply: Wire, nested: boolean): Completion {
    const completion = this.#listener.completionOf(reply);
    this.family.count();
    if (this.family.parent && !this.alive) return { thrown: FULL };
    if (nested) return completion;
    const stray = this.#stray;
    this.#stray = undefined;
    return 'value' in completion ? (stray ?? completion) : completion;
  }

  #fail(error: unknown): Completion {
    this.#stray = undefined;
    this.reportFailure();
    const ours = error instanceof DonkyError;
    return { thrown: ours ? failureOf(error, this.alive) : HOST.describe(error) };
  }
}
