/**
 * Numbers the host's objects that one tenant may use. Only the number crosses, so a tenant can name
 * nothing but what is in its own table. No number is used twice, so a stale one names nothing.
 *
 * It is not a Map. A Map whose keys keep changing leaves a chain of old tables, and those keep every
 * deleted value until a full collection. Here a handle's slot is its remainder by the number of slots.
 */
export class HandleTable<T> {
  #slots: ({ handle: number; value: T } | undefined)[] = [undefined, undefined];
  #size = 0;
  #last: number;

  /** Its handles come after `last`. */
  constructor(last = 0) {
    this.#last = last;
  }

  /** The latest handle that it has given. */
  get last(): number {
    return this.#last;
  }

  /** Returns the handle, which is never 0. */
  add(value: T): number {
    if (2 * ++this.#size > this.#slots.length) {
      const old = this.#slots;
      this.#slots = [...old, ...old].fill(undefined);
      for (const slot of old) if (slot) this.#slots[slot.handle % this.#slots.length] = slot;
    }
    while (this.#slots[++this.#last % this.#slots.length]);
    this.#slots[this.#last % this.#slots.length] = { handle: this.#last, value };
    return this.#last;
  }

  /** `handle` may be anything that a tenant has sent. */
  get(handle: unknown): T | undefined {
    const slot = typeof handle === 'number' ? this.#slots[handle % this.#slots.length] : undefined;
    return slot && slot.handle === handle ? slot.value : undefined;
  }

  delete(handle: number): void {
    if (this.#slots[handle % this.#slots.length]?.handle !== handle) return;
    this.#slots[handle % this.#slots.length] = undefined;
    this.#size--;
  }

  values(): T[] {
    return this.#slots.flatMap((slot) => (slot ? [slot.value] : []));
  }
}
