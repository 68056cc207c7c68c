// isolated-vm's `timeout` counts only the time in which an isolate runs. So while the host works for a
// guest, or waits for it, the deadline of each call that waits for the host moves on.
import { now } from '../base/clock';
import type { Call } from '../channel/call';
import type { Channel } from '../channel/channel';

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

export function stopAll(clocks: readonly Clock[]): void {
  for (const clock of clocks) clock.stop();
}

export function startAll(clocks: readonly Clock[]): void {
  for (const clock of clocks) clock.start();
}
