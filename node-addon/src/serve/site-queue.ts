// The jobs that wait for one site's instances, and how many may.
import { now } from '../base/clock';
import { Pool } from '../tenant/pool';
import type { SiteTarget } from './inspection';
import type { Instance } from './instance';
import type { Job } from './job';

interface Queued {
  job: Job;
  arrival: number;
  /** How long it may wait, if `timeoutMs` is less. */
  leastMs: number;
}

const START_MS = 10_000;

export class SiteQueue {
  readonly pool: Pool<Instance, Queued>;
  /** The settings of the last version that had any. The queue is trimmed when the first is read. */
  limits = { concurrency: 0, maxQueue: Infinity, maxConnections: 0, timeoutMs: 30_000 };

  /** `grow` is called when jobs wait and no instance has room. */
  constructor(
    grow: () => undefined,
    private readonly target: SiteTarget | undefined,
  ) {
    this.pool = new Pool<Instance, Queued>((queued, instance) => {
      if (!this.#expire(queued)) instance.serve(queued.job);
    }, grow);
  }

  /** The instances that can take short requests. */
  ready(): Instance[] {
    return [...this.pool.members].filter(({ state, taken }) => state === 'ready' && !taken);
  }

  /** Returns whether the job may have to wait. */
  add(job: Job): boolean {
    const { pool } = this;
    const instance = pool.waiting.size === 0 ? pool.withRoom() : undefined;
    if (instance) {
      instance.serve(job);
      return false;
    }
    const starting = pool.paused || this.ready().length === 0;
    pool.waiting.add({ job, arrival: now(), leastMs: starting ? START_MS : 0 });
    pool.advance();
    if (pool.waiting.size > this.#room()) this.trim();
    return true;
  }

  /** Removes the requests whose clients have left, that have waited too long, or that do not fit. */
  trim(): void {
    let room = this.#room();
    for (const queued of this.pool.waiting) {
      if (!this.#expire(queued) && room-- > 0) continue;
      this.pool.waiting.delete(queued);
      queued.job.fail(429);
    }
  }

  refuseAll(status: number): void {
    for (const { job } of this.pool.waiting) job.fail(status);
    this.pool.waiting.clear();
  }

  /** Beside `maxQueue`, requests may wait for an instance that is starting or being reset. */
  #room(): number {
    const { concurrency, maxQueue } = this.limits;
    const taken = this.ready().reduce((sum, { active, longJobs }) => sum + active - longJobs, 0);
    return concurrency - taken + maxQueue;
  }

  /** Ends a request that has waited too long. Returns whether the request is over. */
  #expire(queued: Queued): boolean {
    if (this.target?.active) queued.arrival = now();
    const { job, arrival, leastMs } = queued;
    const late = now() > arrival + Math.max(this.limits.timeoutMs, leastMs);
    if (late) job.fail(503);
    return late || job.over;
  }
}
