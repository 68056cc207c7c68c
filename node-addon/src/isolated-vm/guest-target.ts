// The guest's values that the host holds, of which it has only numbers.
import type { Completion, Operation, Target } from '../protocol/isolated-vm/transferable';

/** It leads to nothing else, so that the guest can be collected. */
export class HeldNumbers {
  count = 0;
  /** Those of which the guest has yet to hear. */
  readonly released = new Set<number>();

  add(id: number): void {
    this.count++;
    this.released.delete(id);
  }

  release(id: number): void {
    this.count--;
    this.released.add(id);
  }

  takeReleased(): number[] {
    const ids = [...this.released];
    if (ids.length > 0) this.released.clear();
    return ids;
  }
}

interface Owner {
  readonly held: HeldNumbers;
  sync(operation: Operation, id: number): Completion;
  async(operation: Operation, id: number): Promise<Completion>;
}

const collected = new FinalizationRegistry<[HeldNumbers, number]>(([held, id]) => {
  held.release(id);
});

export class GuestTarget implements Target {
  #holders = 0;
  #freed = false;

  constructor(
    readonly guest: Owner,
    readonly id: number,
    readonly type: string,
  ) {
    this.#enter();
  }

  sync(operation: Operation): Completion {
    return this.guest.sync(operation, this.id);
  }

  async(operation: Operation): Promise<Completion> {
    return this.guest.async(operation, this.id);
  }

  deref(): never {
    throw new TypeError('Cannot dereference this from current isolate');
  }

  retain(): void {
    this.#holders++;
    if (this.#freed) this.#enter();
  }

  release(): void {
    if (--this.#holders > 0) return;
    this.#freed = collected.unregister(this);
    this.guest.held.release(this.id);
  }

  #enter(): void {
    this.#freed = false;
    this.guest.held.add(this.id);
    collected.register(this, [this.guest.held, this.id], this);
  }
}
