// What the host will spend on reading one message. A few bytes can stand for much memory, and keys
// that collide in a hash table for much time, so the message's size bounds neither.
import { getHeapStatistics } from 'node:v8';
import { DonkyError } from '../base/errors';
import { limitError } from './format';

const MB = 2 ** 20;
const MAX_BYTES = 1024 * MB;
const MIN_TIME_MS = 50;
const BYTES_BETWEEN_CHECKS = 16 * 1024;

/** Roughly the bytes that each takes in the host's heap. */
export const Cost = {
  slot: 16,
  boxed: 16,
  entry: 48,
  object: 64,
  container: 200,
  /** For what is slow to make, so that each comes with a look at the clock. */
  slow: BYTES_BETWEEN_CHECKS,
} as const;

export class Allowance {
  readonly #deadline: number;
  spent = 0;
  #nextCheck = BYTES_BETWEEN_CHECKS;
  #limits: { bytes: number; deadline: number } | undefined;

  constructor(deadline: number) {
    this.#deadline = deadline;
  }

  spend(bytes: number): void {
    this.spent += bytes;
    if (this.spent < this.#nextCheck) return;
    this.#nextCheck = this.spent + BYTES_BETWEEN_CHECKS;
    // Found late, because most messages are too small to need them.
    this.#limits ??= {
      bytes: Math.min(MAX_BYTES, getHeapStatistics().total_available_size / 3),
      deadline: Math.max(this.#deadline, performance.now() + MIN_TIME_MS),
    };
    if (this.spent > this.#limits.bytes) {
      throw limitError(
        `needs more than ${(this.#limits.bytes / MB).toFixed()} MiB of the host's heap`,
      );
    }
    if (performance.now() > this.#limits.deadline) {
      throw new DonkyError('ERR_DONKY_TIMEOUT', "Copying a value ran past the call's time limit");
    }
  }
}
