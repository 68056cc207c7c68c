/** What the host keeps for a promise, a call or a frame, beyond its values. */
export const RECORD_BYTES = 512;

/**
 * Counts the bytes that the host keeps for one tenant, whichever call or layer they are for.
 *
 * Whoever keeps something charges its decoded size, and releases the same amount when the host can
 * no longer reach it. While the account is `full`, the tenant's further requests wait in the
 * tenant's own memory.
 */
export class Account {
  used = 0;
  /** The part of that which no waiting frees, such as handles. It has bounds of its own. */
  held = 0;
  /** Called when a release leaves room in an account that was full. */
  onRoom: (() => void) | undefined;

  constructor(readonly limit: number) {}

  get full(): boolean {
    return this.used - this.held > this.limit / 4;
  }

  /** Whether it is far enough from `full` to keep something for long. */
  get roomy(): boolean {
    return this.used - this.held <= this.limit / 5;
  }

  /** Whether `bytes` more would stay within the limit. */
  fits(bytes: number): boolean {
    return this.used - this.held + bytes <= this.limit;
  }

  charge(bytes: number): void {
    this.used += bytes;
  }

  /** Negative `bytes` are given back. */
  hold(bytes: number): void {
    this.held += bytes;
    this.used += bytes;
  }

  release(bytes: number): void {
    const { full: wasFull } = this;
    this.used -= bytes;
    if (wasFull && !this.full) this.onRoom?.();
  }
}
