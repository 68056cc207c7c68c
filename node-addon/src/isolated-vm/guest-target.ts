// The guest's values that the host holds, of which it has only numbers.
import type { Completion, Operation, Target } from '../protocol/isolated-vm/transferable';
import type { Link } from './link';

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

/** A guest, as the things in it see it. */
export interface Home {
  readonly link: Link;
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
    readonly home: Home,
    readonly id: number,
    readonly type: string,
  ) {
    this.#enter();
  }

  sync(operation: Operation): Completion {
    return this.home.sync(operation, this.id);
  }

  async(operation: Operation): Promise<Completion> {
    return this.home.async(operation, this.id);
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
    this.home.held.release(this.id);
  }

  #enter(): void {
    this.#freed = false;
    this.home.held.add(this.id);
    collected.register(this, [this.home.held, this.id], this);
  }
}
