// The memory that the instances of all sites share, and the retiring of those that are idle.
//
// A server may have thousands of instances, of which few run. One that does not run does not grow, so a
// sweep measures those that are active, and only a few of those that rest.
import { SLICE_MS, now } from '../base/clock';
import { DonkyError } from '../base/errors';
import { Rotation } from '../base/rotation';
import { Semaphore } from '../base/semaphore';
import type { Tenant } from '../tenant/tenant';
import type { Instance } from './instance';
import { KeptVersions } from './kept-versions';

/** The key of a handler's option that the command gives its workers. Not public. */
export const SHARED_BUDGET = Symbol('sharedBudget');

/** A budget that other processes draw on too. It may stop any instance that it has admitted. */
export interface SharedBudget {
  /** How many processes share it. */
  readonly workers: number;
  admit(instance: Instance): Promise<boolean>;
  /** The instances have been measured. The kept versions take `keptBytes` beside them. */
  sweep(keptBytes: number): void;
}

/** An instance rests once it has had nothing to do for this long. */
const REST_MS = 1000;
/** A resting one can be killed from outside, and hijacked code can run in it for a moment. */
const AUDITS_IN_A_SWEEP = 8;
/** Each counts at an estimate until it has been created, so a burst of them must not count at once. */
const MAX_CREATING = 4;

const byLastUse = (a: Instance, b: Instance): number => a.lastUsed - b.lastUsed;

export class MemoryBudget {
  readonly versions: KeptVersions;
  /** What each counts for, from `admit` until `remove`. */
  readonly #counted = new Map<Instance, number>();
  #instanceBytes = 0;
  readonly #active = new Set<Instance>();
  /** The least recently used first. */
  readonly #resting = new Set<Instance>();
  readonly #audits = new Rotation(this.#resting);
  /** Active ones that were idle at `#listedAt`, the least recently used last. */
  #idleActive: Instance[] = [];
  #listedAt = 0;
  readonly #creating = new Semaphore(MAX_CREATING);

  constructor(
    private readonly maxBytes: number,
    private readonly idleMs: number,
    private readonly shared?: SharedBudget,
  ) {
    this.versions = new KeptVersions(maxBytes / (shared?.workers ?? 1));
  }

  /** Calls `create`, after it has retired as many idle instances as that takes. */
  admit(instance: Instance, create: () => Promise<Tenant>): Promise<Tenant> {
    return this.#creating.hold(async () => {
      if (instance.state === 'stopped') {
        throw new DonkyError('ERR_DONKY_DISPOSED', 'The tenant was disposed while it started');
      }
      if (!this.#evictIdle(this.maxBytes - instance.memoryBytes)) throw this.#full();
      this.#counted.set(instance, 0);
      this.#active.add(instance);
      this.#count(instance);
      if (this.shared && !(await this.shared.admit(instance))) throw this.#full();
      for (;;) {
        try {
          return await create();
        } catch (error) {
          const full = error instanceof DonkyError && error.code === 'ERR_DONKY_LIMIT';
          const oldest = full ? this.#oldestIdle() : undefined;
          if (!oldest) throw error;
          oldest.stop('memory');
        }
      }
    });
  }

  measure(instance: Instance): void {
    if (!this.#counted.has(instance)) return;
    instance.measure();
    this.#count(instance);
  }

  /** For a resting instance that is about to run. */
  wake(instance: Instance): void {
    instance.resting = false;
    if (this.#resting.delete(instance)) this.#active.add(instance);
  }

  remove(instance: Instance): void {
    this.#instanceBytes -= this.#counted.get(instance) ?? 0;
    for (const each of [this.#counted, this.#active, this.#resting]) each.delete(instance);
  }

  /**
   * Retires those that have been idle too long. Over the limit, the largest busy ones end too. It yields
   * between short steps.
   */
  *sweep(): Generator<undefined, void> {
    const began = now();
    const quiet = [];
    for (const instance of [...this.#active]) {
      yield;
      const unusedMs = instance.idle ? began - instance.lastUsed : 0;
      if (unusedMs >= this.idleMs) instance.stop('idle');
      else if (unusedMs >= REST_MS && !instance.hasWork) quiet.push(instance);
      else if (instance.mayHaveGrown()) this.#audit(instance);
    }
    for (const instance of quiet.sort(byLastUse)) {
      yield;
      this.#rest(instance, began);
    }
    for (const instance of this.#audits.take(AUDITS_IN_A_SWEEP)) this.#audit(instance);
    this.#retireResting();
    while (!this.#evictIdle(this.maxBytes) && this.#active.size > 0) {
      [...this.#active].reduce((a, b) => (b.memoryBytes > a.memoryBytes ? b : a)).stop('memory');
    }
    this.#idleActive = [];
    this.shared?.sweep(this.versions.bytes);
  }

  #full(): DonkyError {
    const limit = String(Math.round(this.maxBytes / 2 ** 20));
    return new DonkyError('ERR_DONKY_LIMIT', `Busy tenants have all of totalMemoryMb (${limit})`);
  }

  #count(instance: Instance): void {
    const before = this.#counted.get(instance);
    if (before === undefined) return;
    this.#counted.set(instance, instance.memoryBytes);
    this.#instanceBytes += instance.memoryBytes - before;
  }

  #audit(instance: Instance): void {
    this.measure(instance);
    if (instance.idle) instance.stopIfDead();
  }

  /** It may have been used, or stopped, since the time `since`. */
  #rest(instance: Instance, since: number): void {
    this.#audit(instance);
    if (!instance.idle || instance.lastUsed > since || !this.#active.delete(instance)) return;
    instance.resting = true;
    this.#resting.add(instance);
  }

  /** Hundreds can fall idle together. The next sweep takes those that do not fit in this one. */
  #retireResting(): void {
    const began = now();
    for (const instance of this.#resting) {
      if (instance.lastUsed > began - this.idleMs || now() > began + SLICE_MS) break;
      if (instance.idle) instance.stop('idle');
      else this.wake(instance);
    }
  }

  #oldestIdle(): Instance | undefined {
    for (const instance of this.#resting) {
      if (instance.idle) return instance;
      this.wake(instance);
    }
    for (let listed; (listed = this.#idleActive.pop());) {
      if (listed.idle && listed.lastUsed <= this.#listedAt) return listed;
    }
    this.#listedAt = now();
    this.#idleActive = [...this.#active].filter(({ idle }) => idle).sort((a, b) => byLastUse(b, a));
    return this.#idleActive.pop();
  }

  /** Returns whether the rest fit in `bytes`. */
  #evictIdle(bytes: number): boolean {
    while (this.#instanceBytes + this.versions.bytes > bytes) {
      const oldest = this.#oldestIdle();
      if (!oldest) return false;
      oldest.stop('memory');
    }
    return true;
  }
}
