// A member of a site's pool: one Tenant that has loaded the site's entry, and serves its requests.
import { now } from '../base/clock';
import { LEVELS } from '../tenant/console';
import type { TenantOptions } from '../tenant/options';
import { Member, type StopReason } from '../tenant/pool';
import { START, Tenant } from '../tenant/tenant';
import { Dispatcher } from './dispatcher';
import type { SiteTarget } from './inspection';
import type { Job } from './job';
import type { RateLimitedLog } from './log';
import type { Source } from './version';

/** What an instance tells its site. */
export interface InstanceListener {
  onStop(instance: Instance, reason: StopReason): void;
  onCpu(ms: number): void;
  /** Returns whether there is room for another long request. If so, it has counted this one. */
  enterLong(instance: Instance): boolean;
  leaveLong(instance: Instance): void;
}

export class Instance extends Member {
  /** When it last finished a request. */
  lastUsed = now();
  /** In its domain and in the host, as of the last `measure()`. At first it is an estimate. */
  memoryBytes = 16 * 2 ** 20;
  #dispatcher: Dispatcher | undefined;

  constructor(
    pool: ConstructorParameters<typeof Member>[0],
    private readonly source: Source,
    private readonly log: RateLimitedLog,
    private readonly site: InstanceListener,
    private readonly target: SiteTarget | undefined,
  ) {
    super(pool, source.config.fresh ? 'fresh' : source.config.concurrency);
  }

  /** Whether a debugger is looking at it. */
  get debugged(): boolean {
    return this.target?.active === true && this.target.tenant === this.tenant;
  }

  get idle(): boolean {
    return this.state === 'ready' && this.jobs === 0 && !this.debugged;
  }

  /** The requests that it is serving. */
  get active(): number {
    return this.#dispatcher?.active ?? 0;
  }

  /** Whether a long request keeps all others from it. */
  get taken(): boolean {
    return this.longJobs > 0 && this.source.config.fresh;
  }

  measure(): number {
    if (!this.locked) this.#meter();
    const stats = !this.locked && this.tenant?.stats();
    if (stats) this.memoryBytes = stats.memoryBytes + stats.hostMemoryBytes;
    return this.memoryBytes;
  }

  async createTenant(options: TenantOptions): Promise<Tenant> {
    const { memoryMb, timeoutMs, allowedOrigins, fresh, timeZone, locale } = this.source.config;
    const { nodeCompat, env } = this.source.config;
    const texts = Object.entries(env).filter(([, value]) => typeof value === 'string');
    const printers = LEVELS.map((level) => {
      const write = this.log.write.bind(this.log, level === 'log' ? 'info' : level, 'console');
      return [level, write] as const;
    });
    const tenant = await Tenant[START]({
      // A checkpoint must wait for them, and a reset after them is slower.
      backgroundThreads: fresh ? 0 : undefined,
      ...options,
      memoryMb,
      timeoutMs,
      timeZone,
      locale,
      // A clone has its snapshot's, with what the entry has added.
      nodeCompat: options.snapshot
        ? undefined
        : nodeCompat && { env: Object.fromEntries(texts) as Record<string, string> },
      modules: this.source.modules,
      fetch: allowedOrigins.length > 0 ? { ...options.fetch, allowedOrigins } : undefined,
      console: Object.fromEntries(printers),
      onUnhandledRejection: (reason) => {
        this.log.writeError(reason);
        this.stopIfDead();
      },
    });
    this.target?.show(tenant);
    // An evaluation may end it, with no request to notice.
    this.target?.debuggee?.endListeners.add(this.stopIfDead.bind(this));
    this.#dispatcher = new Dispatcher(tenant, this.source.config, {
      onFailure: (error) => {
        if (this.state !== 'stopped') this.log.writeError(error);
        this.stopIfDead();
      },
      debugged: () => this.debugged,
      enterLong: () => this.site.enterLong(this),
      onFinished: (wasLong) => {
        if (wasLong) this.site.leaveLong(this);
        this.lastUsed = now();
        void this.release();
      },
    });
    return tenant;
  }

  /** For a tenant that is not a clone. */
  async load(): Promise<void> {
    await this.target?.beforeLoad();
    await this.#dispatcher?.install(this.source.entry);
  }

  serve(job: Job): void {
    this.jobs++;
    this.#dispatcher?.serve(job);
  }

  /** Ends its endless responses, which may last `graceMs` more. */
  goAway(graceMs: number): void {
    this.#dispatcher?.goAway(graceMs);
  }

  override retire(reason?: StopReason): void {
    if (this.state === 'ready') this.goAway(this.source.config.timeoutMs);
    super.retire(reason);
  }

  /** Asking can take a system call, so a request that succeeds never does. */
  stopIfDead(): void {
    if (!this.locked && this.tenant?.disposed) this.stop('died');
  }

  protected override onStop(reason: StopReason, error: unknown): void {
    if (error) this.log.writeError(error);
    if (reason !== 'died') this.#dispatcher?.failAll(503);
    this.#meter();
    this.site.onStop(this, reason);
  }

  #meter(): void {
    const ms = this.#dispatcher?.takeCpuMs();
    if (ms) this.site.onCpu(ms);
  }
}
