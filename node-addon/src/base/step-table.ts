import { HandleTable } from './handle-table';

/** What the table needs of the call that work is for. */
export interface Lifetime {
  readonly ended: boolean;
  onEnd(listener: () => void): () => void;
}

/**
 * Work for a tenant that is too long for one turn of the event loop, but whose result the script
 * needs synchronously. The tenant gets a handle, and calls the host with it for each further step.
 */
export class StepTable<Step, Result> {
  readonly #open = new HandleTable<{ next(): IteratorResult<Step, Result>; close(): void }>();

  /** `onClose` runs once: when the steps return or throw, at `close`, or else when `call` ends. */
  open(steps: Iterator<Step, Result>, call: Lifetime, onClose: () => void): number {
    const close = (): void => {
      if (!this.#open.get(handle)) return;
      this.#open.delete(handle);
      stopListening?.();
      onClose();
    };
    const next = (): IteratorResult<Step, Result> => {
      let step;
      try {
        return (step = steps.next());
      } finally {
        if (step?.done !== false) close();
      }
    };
    const handle = this.#open.add({ next, close });
    const stopListening = call.ended ? undefined : call.onEnd(close);
    if (call.ended) close();
    return handle;
  }

  step(handle: unknown): IteratorResult<Step, Result> {
    const work = this.#open.get(handle);
    if (!work) throw new Error('The call that started this work has ended.');
    return work.next();
  }

  close(handle: unknown): void {
    this.#open.get(handle)?.close();
  }
}
