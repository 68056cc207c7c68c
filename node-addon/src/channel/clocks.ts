// Gives the addon each open call's limits, and takes them away while the tenant's time stands still.
import { now } from '../base/clock';
import type { Call } from './call';
import type { Wire } from './wire';

const LEAST_TURN_TIMEOUT_MS = 5000;

/** For work that may have no deadline. A turn can keep the host busy with little CPU time of its own. */
function turnTimeoutOf({ lasting, awaited, turnLimitMs, config }: Call): number {
  const { timeoutMs, cpuLimitMs } = config;
  if ((awaited || !lasting) && cpuLimitMs === undefined) return Infinity;
  return Math.max(LEAST_TURN_TIMEOUT_MS, 2 * turnLimitMs, timeoutMs < Infinity ? timeoutMs : 0);
}

export class Clocks {
  /** The spells that have ended, together. */
  stoppedMs = 0;
  /** While the clocks are stopped: the time that each call has left. */
  #left: Map<Call, number> | undefined;
  #stops = 0;
  #since = 0;

  constructor(private readonly wire: Wire) {}

  /**
   * From now on, `call` has `timeoutMs`, and its `turnLimitMs` for each turn. `cpuMs` replaces what
   * is left of its `cpuLimitMs`.
   */
  set(call: Call, timeoutMs: number, cpuMs?: number): void {
    const running = !this.#left;
    this.#left?.set(call, timeoutMs);
    if (!running) call.deadline = Infinity;
    if (!call.scope || call.stopped) return;
    if (running) this.wire.open(call.id, timeoutMs, call.turnLimitMs, turnTimeoutOf(call), cpuMs);
    else this.wire.open(call.id, Infinity, Infinity, Infinity, cpuMs);
  }

  forget(call: Call): void {
    this.#left?.delete(call);
  }

  isOverTurnLimit({ turnLimitMs }: Call): boolean {
    return turnLimitMs < Infinity && !this.#left && this.wire.turnCpuMs() >= turnLimitMs;
  }

  /** They run again once every function that this has returned has been called. */
  stop(calls: readonly Call[]): () => void {
    if (this.#stops++ === 0) {
      const time = (this.#since = now());
      this.#left = new Map();
      for (const call of new Set(calls)) this.set(call, call.deadline - time);
    }
    let holds = true;
    return () => {
      if (holds && --this.#stops === 0) this.#restart();
      holds = false;
    };
  }

  #restart(): void {
    const [left = [], time] = [this.#left, now()];
    this.#left = undefined;
    this.stoppedMs += time - this.#since;
    for (const [call, timeoutMs] of left) {
      call.deadline = time + timeoutMs;
      this.set(call, timeoutMs);
    }
  }
}
