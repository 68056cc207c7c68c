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
    } else if (!this.#hasTimer()) {
      // The clock has steps of 0.1 ms, and a timer of 1 ms.
      const left = Math.min(this.#delay, Math.ceil(this.time - engine.now() + 0.1));
      this.#timer = engine.setTimeout(this.#onDue, left);
      engine.refTimer(this.#timer, false);
    }
  }

  #hasTimer(): boolean {
    return engine.refTimer(this.#timer, false);
  }
}
