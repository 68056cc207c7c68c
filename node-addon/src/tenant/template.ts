// Runs the set-up of a pool's tenants once. The first tenant is set up and saved, and the others are
// clones. If the first cannot be saved, each tenant is set up for itself.
import { canClone } from '../addon/isolation';
import { type Origin, originOf } from './lifecycle';
import type { Snapshot } from './snapshot';
import { REBASE, type Tenant } from './tenant';

/** With a snapshot, it makes a clone. */
export type Create = (snapshot: Snapshot | undefined) => Promise<Tenant>;

/** Gives a snapshot of the same state as `origin`'s, whose clones are quicker. It never rejects. */
export type WarmUp = (origin: Origin, signal: AbortSignal) => Promise<Snapshot | undefined>;

/** A warm-up takes about as much CPU time as so many jobs do without one. */
const JOBS_BEFORE_WARM_UP = 32;

export class Template {
  #snapshot: Snapshot | undefined;
  #savable: boolean;
  /** Settles when the set-up in progress has been saved, has failed, or turns out not to be savable. */
  #saving: Promise<void> | undefined;
  #jobs = 0;
  #warming: AbortController | undefined;
  /** Each may have yet to use the snapshot that it was given. */
  readonly #clonesStarting = new Set<Promise<Tenant>>();

  /** Saving drops the timers and the host's promises that a set-up has left. `if idle` does not. */
  constructor(
    private readonly saves: 'always' | 'if idle' | 'never',
    private readonly warmUp?: WarmUp,
  ) {
    this.#savable = saves !== 'never';
  }

  get saved(): boolean {
    return this.#snapshot !== undefined;
  }

  /** What its clones should be reset to. A warm-up replaces it. */
  get snapshot(): Snapshot | undefined {
    return this.#snapshot;
  }

  /** For each job after which a clone is reset. */
  countJob(): void {
    if (++this.#jobs !== JOBS_BEFORE_WARM_UP) return;
    const origin = this.#snapshot && originOf(this.#snapshot);
    if (!origin || !this.warmUp) return;
    const { signal } = (this.#warming = new AbortController());
    void this.warmUp(origin, signal).then((warm) => {
      if (signal.aborted) warm?.dispose();
      else if (warm) void this.#replace(warm);
    });
  }

  /** Starts a tenant that is as `setUp` leaves one. A clone needs no checkpoint to be reset to that. */
  async start(
    create: Create,
    setUp: (tenant: Tenant) => Promise<void>,
  ): Promise<{ tenant: Tenant; cloned: boolean }> {
    while (this.#saving) await this.#saving;
    if (this.#snapshot) return { tenant: await this.#clone(create), cloned: true };
    const release = this.#savable ? this.#holdOthers() : undefined;
    try {
      const tenant = await create(undefined);
      this.#savable &&= canClone(tenant.isolation);
      if (!this.#savable) release?.();
      await setUp(tenant);
      const snapshot = this.#savable ? await tenant[REBASE](this.saves === 'always') : undefined;
      // It may have been disposed meanwhile.
      this.#savable &&= snapshot !== undefined;
      if (this.#savable) this.#snapshot = snapshot;
      else snapshot?.dispose();
      return { tenant, cloned: snapshot !== undefined };
    } finally {
      release?.();
    }
  }

  /** The tenants that it has started go on. */
  dispose(): void {
    this.#warming?.abort();
    this.#snapshot?.dispose();
    this.#snapshot = undefined;
    this.#savable = false;
  }

  #clone(create: Create): Promise<Tenant> {
    const starting = create(this.#snapshot);
    this.#clonesStarting.add(starting);
    return starting.finally(() => this.#clonesStarting.delete(starting));
  }

  async #replace(snapshot: Snapshot): Promise<void> {
    const old = this.#snapshot;
    this.#snapshot = snapshot;
    await Promise.allSettled(this.#clonesStarting);
    old?.dispose();
  }

  /** Returns the function that lets them go on. */
  #holdOthers(): () => void {
    let resume: () => void;
    this.#saving = new Promise((resolve) => (resume = resolve));
    return () => {
      this.#saving = undefined;
      resume();
    };
  }
}
