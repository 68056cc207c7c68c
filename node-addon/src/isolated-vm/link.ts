// Runs one isolate's operations, by isolated-vm's rules. Each is a call of one turn.
//
// The channel owns every deadline, but counts it from when a call is made, and isolated-vm's `timeout`
// counts from when the operation starts to run. So an operation becomes a call only when it can run.
import { now } from '../base/clock';
import { DonkyError } from '../base/errors';
import { Semaphore } from '../base/semaphore';
import type { SnapshotHandle } from '../channel/binding';
import type { Call, Result } from '../channel/call';
import type { HostFunction } from '../channel/host';
import { type Channel, UNTIMED } from '../channel/channel';
import type { Wire } from '../protocol/isolated-vm/peer';
import type { Completion } from '../protocol/isolated-vm/transferable';
import { RequestKind } from '../protocol/schema';
import { encode } from '../values/encode';
import { DISPOSED, FULL, TIMED_OUT, failureOf } from './failures';
import { Family } from './family';
import { GuestDomain } from './guest-domain';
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

/** A guest that makes a synchronous call of another. */
interface Caller {
  clocks: readonly Clock[];
  deadline: number;
}

const THE_HOST: Caller = { clocks: [], deadline: Infinity };

export class Link extends GuestDomain {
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

  protected readonly entry: HostFunction = {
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
    super(memoryLimit, maker, given, snapshot);
    this.#listener = listener;
    this.timing = new Timing(this.channel);
    this.family = new Family(this, maker?.family);
    this.#oneAtATime = maker?.family.turns ?? new Semaphore(1);
    const request = hostLocaleRequest(snapshot !== undefined);
    if (request && this.channel.callSync(request, UNTIMED) !== undefined) {
      this.dispose();
      throw new RangeError("Isolates do not have this process's time zone or locale");
    }
  }

  /** Whether the guest runs on the host's thread. */
  get blocking(): boolean {
    return this.#syncDepth > 0;
  }

  get wallMs(): number {
    return this.#wallMs + (this.#depth > 0 ? now() : 0);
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
    this.channel.serveUntil(() => {
      if (this.#parked && !completion) this.#parked.visitor = run;
      return completion !== undefined || this.channel.debugging || isLate();
    });
    if (this.#parked) this.#parked.visitor = undefined;
    if (!completion && !isLate()) return run();
    this.channel.poll();
    return completion ?? { thrown: TIMED_OUT };
  }

  async async(job: Job): Promise<Completion> {
    this.#waiting++;
    return this.#oneAtATime.hold(async () => {
      // Its timeout must not start while a synchronous call has the isolate.
      if (this.blocking) await Promise.resolve();
      this.#waiting--;
      if (!this.alive) return { thrown: DISPOSED };
      if (job.timeout !== undefined) this.channel.engine.excuseWaits();
      try {
        return this.#conclude(await this.channel.call(...this.#begin(job)), false);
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
    const parked = (this.#parked = { clock: new Clock(this.channel, call) });
    void event.then(() => {
      if (this.#parked !== parked) return;
      this.#parked = undefined;
      parked.clock.start();
      this.channel.poll();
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

  report(result: Result): void {
    const reason = 'error' in result ? result.error : undefined;
    if (!this.#listener.onRejection(reason)) this.#stray ??= { thrown: HOST.describe(reason) };
  }

  reportFailure(): void {
    if (!this.alive) this.onEnd();
  }

  override onEnd(): void {
    super.onEnd();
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
      return this.#conclude(this.channel.callSync(...this.#begin(job)), nested);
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
    this.family.count();
    this.reportFailure();
    const ours = error instanceof DonkyError;
    return { thrown: ours ? failureOf(error, this.alive) : HOST.describe(error) };
  }
}
