// What the engine does after calls have been stopped, and before any script has another turn. For each
// call it says where the script was, and drops the call's work. Then it rejects the promises of that work.
import { now } from '../base/clock';
import { Flag, RequestKind } from '../protocol/schema';
import type { Call } from './call';
import type { Calls, Stop } from './calls';
import type { Engine } from './engine';
import { WHERE } from './place';

/** A dcall with no message. */
export interface Step {
  kind: number;
  call: number;
  argument: number;
  flags: number;
}

/** A clean-up turn is bounded by CPU time, so that a busy machine does not cut it short. */
const CLEAN_UP = { timeoutMs: 30_000, mostCpuMs: 250 };

export class Stopping {
  /** The stop that the engine is carrying out. */
  stop: Stop | undefined;
  #where: Call | undefined;
  #cpuLimitMs = Infinity;

  constructor(
    private readonly engine: Engine,
    private readonly calls: Calls,
  ) {}

  /** Whether the engine is busy with a stopped call. */
  get active(): boolean {
    return this.stop !== undefined || this.#where?.ended === false;
  }

  /** While the engine is at one of these steps, the domain's CPU time at which that is stopped. */
  get cpuLimitMs(): number | undefined {
    if (this.stop) return this.engine.cpuLimitMs;
    return this.active || this.calls.cleanUp ? this.#cpuLimitMs : undefined;
  }

  /** Begins the next step for a stopped call, if there is one. */
  next(): Step | undefined {
    const stop = this.calls.stops.first;
    if (!stop) return undefined;
    const { id, where, posted, lasting } = stop;
    if (where?.ended === false && where !== this.#where) {
      this.#where = where;
      this.#cpuLimitMs = this.engine.cpuMs + WHERE.turnLimitMs;
      return { kind: RequestKind.where, call: where.id, argument: id, flags: 0 };
    }
    this.#where = undefined;
    this.stop = this.calls.stops.shift();
    const flags = lasting ? Flag.lasting : 0;
    return { kind: RequestKind.stop, call: id, argument: Number(posted), flags };
  }

  cleanUp(): Step {
    const { cpuMs, cpuLimitMs, options } = this.engine;
    const call = (this.calls.cleanUp = this.calls.create(CLEAN_UP, now()));
    call.awaited = false;
    const allowed = Math.min(options.graceMs / 2, CLEAN_UP.mostCpuMs);
    this.#cpuLimitMs = Math.min(cpuLimitMs, cpuMs + allowed);
    this.calls.add(call, CLEAN_UP.timeoutMs);
    return { kind: RequestKind.cleanUp, call: call.id, argument: 0, flags: 0 };
  }
}
