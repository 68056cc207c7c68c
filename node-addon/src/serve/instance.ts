// A member of a site's pool: one Tenant that has loaded the site's entry, and serves its requests.
import { binding } from '../addon/binding';
import { now } from '../base/clock';
import { together } from '../modules/search';
import { shortUnitOf } from '../modules/source';
import { LEVELS } from '../tenant/console';
import type { TenantOptions } from '../tenant/options';
import { Member, type StopReason } from '../tenant/pool';
import { HOST, LIFECYCLE, type Tenant } from '../tenant/tenant';
import { Dispatcher } from './dispatcher';
import type { SiteTarget } from './inspection';
import type { Job } from './job';
import type { RateLimitedLog } from './log';
import { type Spares, engineOptionsOf } from './spares';
import type { Source } from './version';

/** What an instance tells its site. */
export interface InstanceListener {
  onStop(instance: Instance, reason: StopReason): void;
  onCpu(ms: number): void;
  /** It has a job, and was `resting`. */
  onWake(instance: Instance): void;
  /** Returns whether there is room for another long request. If so, it has counted this one. */
  enterLong(instance: Instance): boolean;
  leaveLong(instance: Instance): void;
}

const FIRST_ESTIMATE = 2 * 2 ** 20;
/** The host's objects for an idle instance, in Node's heap and in the monitor. */
const HOST_BYTES = 40 * 2 ** 10;
/** An engine asks for up to this much ahead of need. Any more counts even before it is written. */
const SPARE_BYTES = 16 * 2 ** 20;
/** An active instance is measured after this much CPU time, and at least this often. */
const MEASURE = { cpuMs: 1, ms: 1000 };

export class Instance extends Member {
  /** When it last finished a request. */
  lastUsed = now();
  /** In its domain and in the host, as of the last `measure()`. At first it is an estimate. */
  memoryBytes = FIRST_ESTIMATE;
  /** For its checkpoint, or for the snapshot that it and others are clones of. */
  savedBytes = 0;
  /** The budget sets it while it does not expect the instance to run. */
  resting = false;
  tellRelease: ((reason: StopReason) => void) | undefined;
  #domainBytes = FIRST_ESTIMATE;
  #firstChargedBytes = 0;
  #measuredAt = -Infinity;
  #unmeasuredCpuMs = 0;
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

  /** Whether a call is in progress, or has left a timer or a promise of the host's. */
  get hasWork(): boolean {
    return this.tenant?.[LIFECYCLE].channel.hasWork === true;
  }

  /** What the tenant may write to. A checkpoint or a snapshot of it takes at most that. */
  get chargedBytes(): number {
    return this.tenant?.stats().memoryBytes ?? 0;
  }

  /** Tells the site of the CPU time that it has used. */
  meter(): void {
    if (!this.locked) this.#meter();
  }

  /** To fill a page takes CPU time, which is far cheaper to read than the memory. */
  mayHaveGrown(): boolean {
    this.meter();
    return this.#unmeasuredCpuMs > MEASURE.cpuMs || now() > this.#measuredAt + MEASURE.ms;
  }

  measure(): void {
    const { tenant } = this;
    if (!tenant) return;
    this.meter();
    // A reset only makes it smaller.
    if (!this.locked) {
      const taken = binding().footprint(tenant[LIFECYCLE].channel.engine.domain);
      const granted = this.chargedBytes - this.#firstChargedBytes;
      this.#domainBytes = Math.max(taken, granted > SPARE_BYTES ? granted : 0);
      [this.#measuredAt, this.#unmeasuredCpuMs] = [now(), 0];
    }
    this.memoryBytes = this.#domainBytes + this.savedBytes + HOST_BYTES + tenant[HOST].account.used;
  }

  async createTenant(options: TenantOptions, spares: Spares): Promise<Tenant> {
    const { config, modules } = this.source;
    const { timeoutMs, allowedOrigins, timeZone, locale } = config;
    const printers = LEVELS.map((level) => {
      const write = this.log.write.bind(this.log, level === 'log' ? 'info' : level, 'console');
      return [level, write] as const;
    });
    const tenant = await spares.start(
      {
        ...engineOptionsOf(config),
        ...options,
        // A clone has its snapshot's, with what the entry has added.
        ...(options.snapshot && { nodeCompat: undefined }),
        timeoutMs,
        // For the calls that bindings make: reads of the script's streams, and its callbacks.
        turnLimitMs: Math.min(config.turnLimitMs, config.cpuLimitMs),
        timeZone,
        locale,
        modules,
        fetch: allowedOrigins.length > 0 ? { ...options.fetch, allowedOrigins } : undefined,
        console: Object.fromEntries(printers),
        onUnhandledRejection: (reason) => {
          this.log.writeError(reason);
          this.stopIfDead();
        },
      },
      config,
    );
    this.#firstChargedBytes = tenant.stats().memoryBytes;
    tenant[HOST].peers = this.source.peers;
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
    if (this.target) await this.target.beforeLoad();
    const { entry, modules } = this.source;
    // A code cache may have to be waited for.
    const unit = this.tenant?.[LIFECYCLE].settings.prepare
      ? undefined
      : together(() => shortUnitOf(modules, entry));
    await this.#dispatcher?.install(unit ? [entry, unit] : entry);
  }

  serve(job: Job): void {
    this.jobs++;
    if (this.resting) this.site.onWake(this);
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
    this.tellRelease?.(reason);
    this.site.onStop(this, reason);
  }

  protected override onReplace(): void {
    this.#meter();
  }

  #meter(): void {
    const ms = this.#dispatcher?.takeCpuMs();
    if (!ms) return;
    this.#unmeasuredCpuMs += ms;
    this.site.onCpu(ms);
  }
}
