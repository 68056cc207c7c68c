// isolated-vm's `timeout` counts only the time in which an isolate runs. So while the host works for a
// guest, or waits for it, the deadline of each call that waits for the host moves on.
import { now } from '../base/clock';
import type { Call } from '../channel/call';
import type { Channel } from '../channel/channel';

/** How deep a guest's own timeouts can nest. */
const MAX_LIMITS = 512;

/** One call's deadline. */
export class Clock {
  /** While it is stopped. */
  #leftMs: number | undefined;

  constructor(
    readonly channel: Channel,
    readonly call: Call,
  ) {}

  stop(): void {
    if (this.#leftMs !== undefined) return;
    this.#leftMs = this.call.deadline - now();
    this.channel.setDeadline(this.call, Infinity);
  }

  start(): void {
    if (this.#leftMs === undefined) return;
    this.channel.setDeadline(this.call, now() + this.#leftMs);
    this.#leftMs = undefined;
  }
}

/** The clocks that depend on one guest. Whenever the guest runs, so do they. */
export class Timing {
  /** Of the timed calls that wait for it: its own, and those of guests that have called it. */
  readonly clocks: Clock[] = [];
  /** Whether the host is at work for the guest, with those clocks stopped. */
  #away = false;
  /** For each `limit` in the asynchronous operation, how much later the deadline was without it. */
  #limits: number[] | undefined;

  constructor(private readonly channel: Channel) {}

  /** For the whole of a guest's call to the host. */
  serve<T>(call: Call, work: () => T): T {
    this.clocks.push(new Clock(this.channel, call));
    try {
      return work();
    } finally {
      this.clocks.pop();
    }
  }

  /** For the host's part of that call. It takes none of the guest's time. */
  away<T>(work: () => T): T {
    if (this.clocks.length === 0) return work();
    this.#setAway(true);
    try {
      return work();
    } finally {
      this.#setAway(false);
    }
  }

  /** For a synchronous operation, which the host's function or another guest, with `callers`, may have asked for. */
  run<T>(callers: readonly Clock[], work: () => T): T {
    const { clocks } = this;
    const [away, { length }] = [this.#away, clocks];
    if (away) this.#setAway(false);
    // Guests that call each other would otherwise double the list each time.
    for (const clock of callers) if (!clocks.includes(clock)) clocks.push(clock);
    try {
      return work();
    } finally {
      clocks.length = length;
      if (away) this.#setAway(true);
    }
  }

  /** Brings the deadline of an asynchronous operation forward, until `unlimit`. */
  limit(call: Call, timeout: number): void {
    const deadline = Math.min(call.deadline, now() + timeout);
    if ((this.#limits ??= []).length >= MAX_LIMITS) throw new Error('Timeouts are nested too deep');
    this.#limits.push(call.deadline - deadline);
    this.channel.engine.excuseWaits();
    this.channel.setDeadline(call, deadline);
  }

  unlimit(call: Call): void {
    this.channel.setDeadline(call, call.deadline + (this.#limits?.pop() ?? 0));
  }

  /** For when the asynchronous operation has ended. */
  dropLimits(): void {
    this.#limits = undefined;
  }

  #setAway(away: boolean): void {
    this.#away = away;
    for (const clock of this.clocks) {
      if (away) clock.stop();
      else clock.start();
    }
  }
}
