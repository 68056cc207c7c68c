// One call into a tenant, with all the work that it starts. engine/protocol.h explains turns.
import { AsyncResource } from 'node:async_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import type { Opening } from '../protocol/schema';
import { now } from '../base/clock';

export type Result = { value: unknown } | { error: unknown };

export interface Turn extends Opening {
  call: Call;
}

export interface Terms {
  timeoutMs: number;
  signal?: AbortSignal | undefined;
  untilIdle?: boolean | undefined;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export class Call {
  deadline: number;
  /** When the engine wants its next turn, for a timer. */
  due = Infinity;
  /** How many of its turns are queued or running, and whether one of them is for a timer. */
  turns = 0;
  resuming = false;
  /** The host's promises that the script has yet to hear of, and the size of their arguments. */
  promises = 0;
  argumentBytes = 0;
  /** What the script returned or threw, once the engine has said. */
  result: Result | undefined;
  /** Tells the caller, who waits for as long as this is set. */
  deliver: ((result: Result) => void) | undefined;
  /** It will get no more turns. */
  over = false;
  /** Lets the host functions of an asynchronous call see their caller's AsyncLocalStorage. */
  scope: AsyncResource | undefined;
  #ending: AbortController | undefined;
  #timer: NodeJS.Timeout | undefined;
  #timerTime = Infinity;

  constructor(
    readonly id: number,
    readonly terms: Terms,
    deliver: (result: Result) => void,
  ) {
    this.deadline = now() + terms.timeoutMs;
    this.deliver = deliver;
  }

  /** Aborted when the call is over. */
  get ended(): AbortSignal {
    if (this.over) return AbortSignal.abort();
    return (this.#ending ??= new AbortController()).signal;
  }

  get idle(): boolean {
    return this.turns === 0 && this.promises === 0 && this.due === Infinity;
  }

  /** Whether it has work that can be done before its deadline. */
  get viable(): boolean {
    return this.turns > 0 || this.promises > 0 || this.due < this.deadline;
  }

  keepScope(): void {
    this.scope ??= new AsyncResource('DonkyCall');
  }

  /** Does nothing if the caller has been told already. */
  tell(result: Result): void {
    const { deliver } = this;
    this.deliver = undefined;
    deliver?.(result);
  }

  /** Replaces its one alarm, which keeps Node alive only while the caller waits. */
  setAlarm(time: number, ring: (call: Call) => void): void {
    if (time !== this.#timerTime) {
      this.#clearAlarm();
      if (time === Infinity) return;
      this.#timerTime = time;
      this.#timer = setTimeout(
        () => {
          this.#clearAlarm();
          ring(this);
        },
        Math.min(Math.max(1, Math.ceil(time - now())), LONGEST_TIMER_MS),
      );
    }
    if (!this.deliver) this.#timer?.unref();
  }

  end(): void {
    this.over = true;
    this.#clearAlarm();
    this.#ending?.abort();
  }

  #clearAlarm(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#timerTime = Infinity;
  }
}
