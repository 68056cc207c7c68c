// The memory that the instances of all sites share, and the retiring of those that are idle.
import { SLICE_MS, now } from '../base/clock';
import { DonkyError } from '../base/errors';
import type { TenantOptions } from '../tenant/options';
import type { Tenant } from '../tenant/tenant';
import type { Instance } from './instance';

export class MemoryBudget {
  /** An instance counts from `admit` until its site removes it. */
  readonly instances = new Set<Instance>();

  constructor(
    private readonly maxBytes: number,
    private readonly idleMs: number,
  ) {}

  /** Creates the tenant of `instance`, after it has retired as many idle instances as that takes. */
  async admit(instance: Instance, options: TenantOptions): Promise<Tenant> {
    if (!this.#evictIdle(this.maxBytes - instance.memoryBytes)) {
      const limit = String(this.maxBytes / 2 ** 20);
      throw new DonkyError('ERR_DONKY_LIMIT', `Busy tenants have all of totalMemoryMb (${limit})`);
    }
    this.instances.add(instance);
    for (;;) {
      try {
        return await instance.createTenant(options);
      } catch (error) {
        const full = error instanceof DonkyError && error.code === 'ERR_DONKY_LIMIT';
        const [oldest] = full ? this.#idle() : [];
        if (!oldest) throw error;
        oldest.stop('memory');
      }
    }
  }

  /** Retires those that have been idle too long. Over the limit, the largest busy ones end too. */
  sweep(): void {
    for (const instance of this.instances) {
      instance.measure();
      if (instance.idle) instance.stopIfDead();
    }
    // Hundreds can fall idle together. The next sweep takes those that do not fit in this one.
    const began = now();
    for (const instance of this.#idle()) {
      if (instance.lastUsed > began - this.idleMs || now() > began + SLICE_MS) break;
      instance.stop('idle');
    }
    while (!this.#evictIdle(this.maxBytes)) {
      [...this.instances].reduce((a, b) => (b.memoryBytes > a.memoryBytes ? b : a)).stop('memory');
    }
  }

  /** The least recently used first. */
  #idle(): Instance[] {
    return [...this.instances].filter(({ idle }) => idle).sort((a, b) => a.lastUsed - b.lastUsed);
  }

  /** Returns whether the rest fit in `bytes`. */
  #evictIdle(bytes: number): boolean {
    let excess = -bytes;
    for (const { memoryBytes } of this.instances) excess += memoryBytes;
    for (const instance of excess > 0 ? this.#idle() : []) {
      excess -= instance.memoryBytes;
      instance.stop('memory');
      if (excess <= 0) break;
    }
    return excess <= 0;
  }
}
