/**
 * Numbers the host's objects that one tenant may use. Only the number crosses, so a tenant can name
 * nothing but what is in its own table. No number is used twice, so a stale one names nothing.
 */
export class HandleTable<T> {
  readonly #entries = new Map<unknown, T>();
  #last = 0;

  /** Returns the handle, which is never 0. */
  add(value: T): number {
    this.#entries.set(++this.#last, value);
    return this.#last;
  }

  /** `handle` may be anything that a tenant has sent. */
  get(handle: unknown): T | undefined {
    return this.#entries.get(handle);
  }

  delete(handle: number): void {
    this.#entries.delete(handle);
  }

  values(): Iterable<T> {
    return this.#entries.values();
  }
}
