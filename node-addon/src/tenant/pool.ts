// Tenants that are kept ready for jobs, and the jobs that wait for them. A TenantPool has one Pool,
// and so has each site of the server. The owner decides when to start a tenant, and how to run a job.
import { setImmediate } from 'node:timers/promises';
import { DonkyError } from '../base/errors';
import type { Snapshot } from './snapshot';
import { runLater } from './steps';
import type { Create, Template } from './template';
import { CHECKPOINT, DISPOSE, LIFECYCLE, RESET, type Tenant } from './tenant';

export type StopReason = 'idle' | 'reload' | 'memory' | 'died' | 'failed' | 'closed';

/** A copy, so that fake timers which are installed later miss it. */
const nextTurn = setImmediate;
let lastTurn = Promise.resolve();

/** Each caller resumes in a turn of the event loop of its own, so a burst of starts cannot hold it. */
export const ownTurn = (): Promise<void> => (lastTurn = lastTurn.then(() => nextTurn()));

export class Pool<M extends Member, Job> {
  readonly members = new Set<M>();
  /** In order of arrival. */
  readonly waiting = new Set<Job>();
  /** While it is set, jobs wait even if there is room. */
  paused = false;

  /** `grow` is called when no member has room. If it returns a new one, the next job gets that. */
  constructor(
    private readonly run: (job: Job, member: M) => void,
    private readonly grow: () => M | undefined,
  ) {}

  withRoom(): M | undefined {
    if (!this.paused) for (const member of this.members) if (member.hasRoom) return member;
    return undefined;
  }

  /** Runs as many waiting jobs as there is room for. */
  advance(): void {
    if (this.waiting.size === 0) return;
    for (const job of this.waiting) {
      const member = this.withRoom() ?? this.grow();
      if (!member) return;
      this.waiting.delete(job);
      this.run(job, member);
    }
  }
}

/** One tenant of a pool. It can be stopped at any time, also while it starts or is reset. */
export class Member {
  tenant: Tenant | undefined;
  /** A member that is retiring takes no further jobs, and stops when its present ones are over. */
  state: 'starting' | 'ready' | 'retiring' | 'stopped' = 'starting';
  /** The owner adds each job that it runs, and `release` takes it away. */
  jobs = 0;
  /** How many of those take none of its capacity, unless it is fresh. */
  longJobs = 0;
  /** During a checkpoint or a reset, any question about the tenant would block until that is over. */
  protected locked = false;
  #retiredFor: StopReason | undefined;
  /** Set if it is a fresh clone. */
  #template: Template | undefined;

  /** `capacity` is how many jobs it takes at once. A `fresh` member takes one, and is reset after it. */
  constructor(
    private readonly pool: { members: Set<Member>; advance(): void },
    private readonly capacity: number | 'fresh',
  ) {
    pool.members.add(this);
  }

  get hasRoom(): boolean {
    if (this.state !== 'ready') return false;
    return this.capacity === 'fresh' ? this.jobs === 0 : this.jobs - this.longJobs < this.capacity;
  }

  /** If this rejects, the member has been stopped. */
  async start(
    template: Template,
    create: Create,
    setUp: (tenant: Tenant) => unknown,
  ): Promise<Tenant> {
    try {
      const { tenant, cloned } = await template.start(
        async (snapshot) => {
          this.#throwIfStopped();
          return (this.tenant = await create(snapshot));
        },
        async (tenant) => {
          this.#throwIfStopped();
          await setUp(tenant);
          this.locked = true;
        },
      );
      // The reset gives the first job the whole CPU budget too.
      if (this.capacity === 'fresh' && !cloned) {
        await tenant[CHECKPOINT]().then(() => tenant[RESET]());
      }
      if (this.capacity === 'fresh' && cloned) this.#template = template;
      this.locked = false;
      this.#throwIfStopped();
      this.state = 'ready';
      return tenant;
    } catch (error) {
      this.stop('failed');
      // It may have been created after an earlier stop.
      this.tenant?.dispose();
      throw error;
    }
  }

  /** Ends a job. For a fresh member it returns the promise of the reset, which never rejects. */
  release(): Promise<void> | undefined {
    if (this.capacity === 'fresh' && this.tenant) {
      return this.#reset(this.tenant).catch(this.stop.bind(this, 'died')).then(this.#free);
    }
    this.#free();
    return undefined;
  }

  retire(reason: StopReason = 'reload'): void {
    this.#retiredFor = reason;
    if (this.jobs === 0) this.stop(reason);
    else if (this.state === 'ready') this.state = 'retiring';
  }

  /** `error` is that of a reset that failed. */
  stop(reason: StopReason, error?: unknown): void {
    if (!this.pool.members.delete(this)) return;
    this.state = 'stopped';
    this.onStop?.(reason, error);
    // Whoever closes a pool expects its memory to be free on return.
    if (reason === 'closed') this.tenant?.dispose();
    else this.tenant?.[DISPOSE]();
    this.pool.advance();
  }

  protected onStop?(reason: StopReason, error: unknown): void;

  /** Its tenant is about to get another engine, whose counts start from 0. */
  protected onReplace?(): void;

  #reset(tenant: Tenant): Promise<void> {
    const lifecycle = tenant[LIFECYCLE];
    this.#template?.countJob();
    let to: Snapshot | undefined = this.#template?.snapshot;
    if (to && lifecycle.isCloneOf(to)) to = undefined;
    if (to) this.onReplace?.();
    this.locked = true;
    return runLater(lifecycle.reset(true, to));
  }

  #throwIfStopped(): void {
    if (this.state === 'starting') return;
    throw new DonkyError('ERR_DONKY_DISPOSED', 'The tenant was disposed while it started');
  }

  readonly #free = (): void => {
    this.locked = false;
    this.jobs--;
    if (this.state === 'retiring') this.retire(this.#retiredFor);
    else this.pool.advance();
  };
}
