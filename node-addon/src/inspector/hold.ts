// Stops a tenant's clocks while it waits for a client, or works for one. An engine may say that it is
// doing so when it is not. So it gets a limited time for each thing that the client has asked for.
import { now } from '../base/clock';
import type { Call } from '../channel/call';
import type { Channel } from '../channel/channel';
import { interrupt } from './signals';

/** For an engine that has been told to stop, before its clocks run again. */
const GRACE_MS = 5000;

export class Hold {
  /** Whether it is for a paused script, and not for a heap snapshot. */
  paused = false;
  /** The evaluation that is in progress must stop. */
  aborting = false;
  #restart: (() => void) | undefined;
  #wake: (() => void) | undefined;
  #timer: NodeJS.Timeout | undefined;
  #due = Infinity;
  #overdue = false;
  #released = false;
  readonly #unlisten: () => void;

  /** Synchronous calls are refused until it is released, which it is when `turn` is stopped. */
  constructor(
    private readonly channel: Channel,
    readonly turn: Call,
    private readonly onRelease: () => void,
  ) {
    channel.debugging = true;
    // A lasting call is stopped without ending.
    const { signal } = turn;
    signal.addEventListener('abort', this.release);
    const unlisten = turn.onEnd(this.release);
    this.#unlisten = () => {
      signal.removeEventListener('abort', this.release);
      unlisten();
    };
  }

  get asleep(): boolean {
    return this.#wake !== undefined;
  }

  /** For a host function of the turn, which gets its answer at the next `work`. */
  sleep(): void {
    clearTimeout(this.#timer);
    this.#restart ??= this.channel.stopClocks();
    this.#wake = this.channel.suspend();
  }

  /** Lets the engine work for `limitMs`. It is then told to stop, and later its clocks run again. */
  work(limitMs: number): void {
    this.#restart ??= this.channel.stopClocks();
    this.aborting = this.#overdue = false;
    this.#setTimer(limitMs);
    this.#answer();
  }

  /** The time until `event` does not count as work. */
  excuse(event: Promise<void>): void {
    if (!this.#restart) return;
    const leftMs = this.#due - now();
    clearTimeout(this.#timer);
    void event.then(() => {
      if (!this.#released) this.#setTimer(leftMs);
    });
  }

  abort(): void {
    this.aborting = true;
    interrupt(this.channel.engine.id);
  }

  readonly release = (): void => {
    if (this.#released) return;
    this.#released = true;
    clearTimeout(this.#timer);
    this.#unlisten();
    this.#restart?.();
    this.channel.debugging = false;
    this.onRelease();
    // The channel may be in the middle of stopping the turn.
    queueMicrotask(this.#answer.bind(this));
  };

  #setTimer(ms: number): void {
    clearTimeout(this.#timer);
    this.#due = now() + ms;
    this.#timer = setTimeout(this.#expire.bind(this), Math.max(ms, 0));
  }

  #expire(): void {
    if (this.#overdue) {
      this.release();
      return;
    }
    this.#overdue = true;
    this.#setTimer(GRACE_MS);
    this.abort();
  }

  #answer(): void {
    const wake = this.#wake;
    this.#wake = undefined;
    wake?.();
  }
}
