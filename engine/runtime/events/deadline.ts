// When the signal of `AbortSignal.timeout` aborts.
//
// A timer belongs to a call, which stays open for it and drops it at its own deadline. Most timeouts
// are never needed, and some outlive their calls. So there is a timer only while something waits for
// the signal, and otherwise the clock is read when a script asks.

export class Deadline {
  readonly time: number;
  readonly #delay: number;
  readonly #onDue: () => void;
  #timer = 0;
  /** The task that set the timer. */
  #timerTask = 0;
  /** The last task that was told that the time has not come. That must hold until the task ends. */
  #task = engine.taskCount();

  constructor(delay: number, onDue: () => void) {
    this.time = engine.now() + delay;
    this.#delay = delay;
    this.#onDue = onDue;
  }

  /** Whether the time has come, with no timer to say so. */
  hasPassed(): boolean {
    const task = engine.taskCount();
    if (task === this.#task) return false;
    this.#task = task;
    return engine.now() >= this.time && !this.#hasTimer();
  }

  setAwaited(awaited: boolean): void {
    if (!awaited) {
      engine.clearTimer(this.#timer);
      return;
    }
    const left = this.time - engine.now();
    const task = engine.taskCount();
    // The timer moves to the latest call that has asked, which is likely to be the last to end.
    if (this.#hasTimer() && (task === this.#timerTask || left <= 0)) return;
    let timer: number;
    try {
      // The clock's steps are 0.1 ms long, and a timer's 1 ms.
      timer = engine.setTimeout(this.#onDue, Math.min(this.#delay, Math.ceil(left + 0.1)));
    } catch {
      // The call has been dropped, and may start nothing more.
      return;
    }
    engine.clearTimer(this.#timer);
    engine.refTimer(timer, false);
    this.#timer = timer;
    this.#timerTask = task;
  }

  #hasTimer(): boolean {
    return engine.refTimer(this.#timer, false);
  }
}
