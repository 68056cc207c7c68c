// All the instances that are alive, and the memory that they share.
import { now } from '../base/clock';
import { DonkyError } from '../base/errors';
import type { Instance } from './instance';

/** What a new instance is expected to need. */
const FIRST_BYTES = 16 * 2 ** 20;

export class Fleet {
  readonly #instances = new Set<Instance>();
  readonly #maxBytes: number;
  readonly #idleMs: number;

  constructor(maxBytes: number, idleMs: number) {
    this.#maxBytes = maxBytes;
    this.#idleMs = idleMs;
  }

  /** Calls `create`, after it has retired as many idle instances as that takes. */
  admit(create: () => Instance): Instance {
    if (!this.#shedIdle(this.#maxBytes - FIRST_BYTES)) {
      const limit = String(this.#maxBytes / 2 ** 20);
      throw new DonkyError('ERR_DONKY_LIMIT', `Busy tenants have all of totalMemoryMb (${limit})`);
    }
    for (;;) {
      try {
        const instance = create();
        instance.memoryBytes = FIRST_BYTES;
        this.#instances.add(instance);
        return instance;
      } catch (error) {
        const full = error instanceof DonkyError && error.code === 'ERR_DONKY_LIMIT';
        const [oldest] = full ? this.#idle() : [];
        if (!oldest) throw error;
        oldest.stop('memory');
      }
    }
  }

  remove(instance: Instance): void {
    this.#instances.delete(instance);
  }

  /** Retires those that have been idle too long. Over the limit, the largest busy ones end too. */
  sweep(): void {
    const cutoff = now() - this.#idleMs;
    for (const instance of this.#instances) {
      if (instance.idle && instance.lastUsed <= cutoff) instance.stop('idle');
      else instance.measure();
    }
    while (!this.#shedIdle(this.#maxBytes)) {
      [...this.#instances].reduce((a, b) => (b.memoryBytes > a.memoryBytes ? b : a)).stop('memory');
    }
  }

  /** The least recently used first. */
  #idle(): Instance[] {
    return [...this.#instances].filter(({ idle }) => idle).sort((a, b) => a.lastUsed - b.lastUsed);
  }

  /** Returns whether the rest fit in `bytes`. */
  #shedIdle(bytes: number): boolean {
    let excess = -bytes;
    for (const { memoryBytes } of this.#instances) excess += memoryBytes;
    for (const instance of excess > 0 ? this.#idle() : []) {
      excess -= instance.memoryBytes;
      instance.stop('memory');
      if (excess <= 0) break;
    }
    return excess <= 0;
  }
}
