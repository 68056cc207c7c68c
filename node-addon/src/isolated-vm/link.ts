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
import { DonkyError } from '../base/errors';
import { resolveIsolation } from '../addon/isolation';
import { ENGINE, defaultIsolation, engineOf } from '../tenant/options';
import { ISOLATE_FUNCTION, RequestKind, Service } from '../protocol/schema';
import { Semaphore } from '../base/semaphore';
import { type SharedBuffer, grant } from '../domain/shared-buffer';
import type { Debuggee } from '../inspector/debuggee';
import { encode } from '../values/encode';
import { MalformedMessage } from '../values/reader';
import type { Completion } from '../protocol/isolated-vm/transferable';
import type { Wire } from '../protocol/isolated-vm/peer';
import { DISPOSED, FULL, TIMED_OUT, failureOf } from './failures';
import { Family } from './family';
import { HOST } from './host-realm';
import { hostLocaleRequest } from './locale';
import { Clock, Timing } from './timing';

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
  /** No operation is in progress. */
  onIdle(): void;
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

/** A guest that makes a synchronous call of another. */
interface Caller {
  clocks: readonly Clock[];
  deadline: number;
}

const THE_HOST: Caller = { clocks: [], deadline: Infinity };

export class Link implements ChannelHost {
  readonly account: Account;
  readonly #channel: Channel;
  readonly #listener: Listener;
  readonly family: Family;
  readonly timing: Timing;
  readonly #oneAtATime: Semaphore;
  #waiting = 0;
  /** How many operations are in progress, and how many of those are synchronous. */
  #depth = 0;
  #syncDepth = 0;
  #stray: Completion | undefined;
  /** While an operation is in progress, this is less by the time at which that began. */
  #wallMs = 0;
  /** Set while the guest waits for the host, with what should run meanwhile. */
  #parked: { visitor?: (() => void) | undefined; clock: Clock } | undefined;
  /** Of the next synchronous operation. */
  #caller = THE_HOST;
  /** Collecting one would take it from the guest. */
  #shared: Set<SharedBuffer> | undefined;

  #debuggee: Debuggee | undefined;

  readonly #entry: HostFunction = {
    run: (args, call) => {
      this.#parked?.clock.start();
      if (call.deadline === Infinity) return this.#serve(args, call);
      return this.timing.serve(call, () => this.#serve(args, call));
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
    this.timing = new Timing(this.#channel);
    this.family = new Family(this, maker?.family);
    this.#oneAtATime = maker?.family.turns ?? new Semaphore(1);
    const request = hostLocaleRequest(snapshot !== undefined);
    if (request && this.#channel.callSync(request, UNTIMED) !== undefined) {
      this.#channel.dispose();
      throw new RangeError("Isolates do not have this process's time zone or locale");
    }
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

  /** The channel asks just before it would answer, so the clock stops only while the guest is held. */
  get congested(): boolean {
    this.#parked?.clock.stop();
    return this.#parked !== undefined;
  }

  sync(job: Job): Completion {
    const { clocks, deadline } = this.#caller;
    this.#caller = THE_HOST;
    let completion = undefined as Completion | undefined;
    const run = (): Completion =>
      (completion =
        clocks.length + this.timing.clocks.length === 0
          ? this.#runSync(job)
          : this.timing.run(clocks, () => this.#runSync(job)));
    const isLate = (): boolean => deadline < Infinity && now() >= deadline;
    // The guest gets an answer now, and may not come back.
    this.#parked?.clock.start();
    // Its timeout starts when it does. A guest that waits for the host lets it in.
    this.#channel.serveUntil(() => {
      if (this.#parked && !completion) this.#parked.visitor = run;
      return completion !== undefined || this.#channel.debugging || isLate();
    });
    if (this.#parked) this.#parked.visitor = undefined;
    if (!completion && !isLate()) return run();
    this.#channel.poll();
    return completion ?? { thrown: TIMED_OUT };
  }

  async async(job: Job): Promise<Completion> {
    this.#waiting++;
    return this.#oneAtATime.hold(async () => {
      // Its timeout must not start while a synchronous call has the isolate.
      if (this.blocking) await Promise.resolve();
      this.#waiting--;
      if (job.timeout !== undefined) this.#channel.engine.excuseWaits();
      if (!this.alive) return { thrown: DISPOSED };
      try {
        return this.#conclude(await this.#channel.call(...this.#begin(job)), false);
      } catch (error) {
        return this.#fail(error);
      } finally {
        this.#parked = undefined;
        this.timing.dropLimits();
        this.#end();
      }
    });
  }

  /** Holds back the answer to the guest's present call until `event`. */
  park(call: Call, event: Promise<unknown>): void {
    const parked = (this.#parked = { clock: new Clock(this.#channel, call) });
    void event.then(() => {
      if (this.#parked !== parked) return;
      this.#parked = undefined;
      parked.clock.start();
      this.#channel.poll();
    });
  }

  /** For the synchronous operation in `work`. The caller's clocks stop with this guest's, and it waits only until `deadline`. */
  onBehalfOf<T>(caller: Link, deadline: number, work: () => T): T {
    this.#caller = { clocks: [...caller.timing.clocks], deadline };
    try {
      return work();
    } finally {
      this.#caller = THE_HOST;
    }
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
    this.family.end();
  }

  #serve(args: unknown[], call: Call): Wire {
    const visitor = this.#parked?.visitor;
    if (this.#parked) this.#parked.visitor = undefined;
    visitor?.();
    return this.#listener.serve(args, call);
  }

  #runSync(job: Job): Completion {
    if (!this.alive) return { thrown: DISPOSED };
    const nested = this.serving;
    this.#syncDepth++;
    try {
      return this.#conclude(this.#channel.callSync(...this.#begin(job)), nested);
    } catch (error) {
      return this.#fail(error);
    } finally {
      this.#syncDepth--;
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
    if (--this.#depth > 0) return;
    this.#wallMs += now();
    this.#listener.onIdle();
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
