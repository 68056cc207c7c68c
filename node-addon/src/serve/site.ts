// One tenant's folder: it queues the requests, and has instances started and the files looked at.
import { now } from '../base/clock';
import { inSlices } from '../base/slices';
import type { StopReason } from '../tenant/pool';
import { Deployment, type DeploymentSite, HOLD_MS } from './deployment';
import type { Inspection, SiteTarget } from './inspection';
import { Instance, type InstanceListener } from './instance';
import type { Job } from './job';
import { type Log, RateLimitedLog } from './log';
import type { Load, Metrics } from './metrics';
import type { ReleaseServices } from './release';
import { SiteQueue } from './site-queue';
import type { Source } from './version';

/** What all the sites of a server share. */
export interface SiteServices extends ReleaseServices {
  metrics: Metrics;
  log: Log;
  inspection: Inspection | undefined;
  /** The sites that the next sweep must visit. */
  pending: Set<Site>;
}

/** A request has the files looked at if they were last this long ago, and waits for that if longer. */
const CHECK_MS = 500;
const STALE_MS = 1000;
/** A sweep has them looked at after this long, or less often if that would take more than this share. */
const VISIT = { leastMs: 200, share: 0.02, mostMs: 10_000 };

export class Site implements DeploymentSite, InstanceListener {
  diedAt = -Infinity;
  readonly #tenantLog: RateLimitedLog;
  readonly #target: SiteTarget | undefined;
  readonly #queue: SiteQueue;
  readonly #deployment: Deployment = new Deployment(this);
  #checking = false;
  #checkedAt = -Infinity;
  /** After the last look at the files, so that looking keeps to its share of the time. */
  #pauseMs = 0;
  #hold: NodeJS.Timeout | undefined;
  #closed = false;
  /** The long requests of all its instances. */
  #longJobs = 0;
  /** Set once the server drains, to how long an endless response may still last. */
  #graceMs: number | undefined;

  constructor(
    readonly name: string,
    readonly path: string,
    readonly services: SiteServices,
  ) {
    this.#tenantLog = new RateLimitedLog(this.#log.bind(this));
    this.#target = services.inspection?.targetOf(name);
    this.#queue = new SiteQueue(this.#grow.bind(this), this.#target);
  }

  /** Whether forgetting it would lose nothing. */
  get unused(): boolean {
    const { members, waiting } = this.#queue.pool;
    return members.size + waiting.size === 0 && !this.#checking && this.#deployment.unused;
  }

  get live(): boolean {
    for (const { state } of this.#queue.pool.members) if (state === 'ready') return true;
    return false;
  }

  get load(): Load {
    const all = [...this.#queue.pool.members];
    for (const instance of all) if (!instance.resting) instance.meter();
    return {
      tenant: this.name,
      instances: all.length,
      memoryBytes: all.reduce((sum, { memoryBytes }) => sum + memoryBytes, 0),
      active: all.reduce((sum, { active }) => sum + active, 0),
      queued: this.#queue.pool.waiting.size,
    };
  }

  accept(job: Job): void {
    const { members, waiting } = this.#queue.pool;
    const age = now() - this.#checkedAt;
    // A start should know what the folder holds now.
    const starts = members.size + waiting.size === 0 && age > this.#pauseMs;
    if (age > CHECK_MS || starts) this.#check(age > STALE_MS);
    if (this.#queue.add(job)) this.services.pending.add(this);
  }

  /** For a sweep. With `urgent`, the folder is known to have changed. */
  visit(urgent = false): void {
    const { pool } = this.#queue;
    if (urgent || now() > this.#checkedAt + Math.max(this.#pauseMs, VISIT.leastMs))
      this.#check(false);
    if (pool.waiting.size > 0) this.#queue.trim();
    if (pool.waiting.size > 0) return;
    this.services.pending.delete(this);
    for (const release of this.#deployment.releases) if (!release.running) release.dropSnapshot();
  }

  /** A debugger sees one instance, so the site has just that one while a debugger is attached. */
  prepareForDebugger(): void {
    if (!this.#target?.attached || this.#closed) return;
    for (const instance of this.#queue.ready()) if (!instance.debugged) instance.retire();
    if (this.#queue.pool.members.size > 0) return;
    this.#check(false);
    this.#grow();
  }

  /** Ends its endless responses, which may last `graceMs` more. */
  drain(graceMs: number): void {
    this.#graceMs = graceMs;
    for (const instance of this.#queue.pool.members) instance.goAway(graceMs);
  }

  close(): void {
    this.#closed = true;
    this.#queue.refuseAll(503);
    for (const instance of this.#queue.pool.members) instance.stop('closed');
    this.#deployment.close();
  }

  // For its deployment.

  newInstance(source: Source): Instance {
    return new Instance(this.#queue.pool, source, this.#tenantLog, this, this.#target);
  }

  onWarmUp(outcome: object): void {
    this.#log('info', 'warm-up', outcome);
  }

  updateLimits(): void {
    this.#queue.limits = this.#deployment.config ?? this.#queue.limits;
    this.#queue.trim();
  }

  async track(start: Promise<Instance | undefined>): Promise<void> {
    const { budget, metrics } = this.services;
    const began = now();
    try {
      const instance = await start;
      if (instance) {
        if (this.#graceMs !== undefined) instance.goAway(this.#graceMs);
        this.prepareForDebugger();
        this.advance();
        // Its first response need not wait for that.
        setTimeout(budget.measure.bind(budget), 1, instance).unref();
        // A long request may have left the instance that this one was to replace.
        if (this.#queue.ready().length > this.#queue.limits.concurrency) instance.retire('idle');
        metrics.countStart(this.name, 'ok');
        this.#log('info', 'start', { ms: Math.round(now() - began) });
        return;
      }
    } catch (error) {
      metrics.countStart(this.name, 'failed');
      this.#tenantLog.writeError(error);
    }
    this.advance();
  }

  /** Ends any hold, and runs what waits. */
  advance(): void {
    clearTimeout(this.#hold);
    this.#queue.pool.paused = false;
    this.#queue.pool.advance();
  }

  // For its instances.

  onCpu(ms: number): void {
    this.services.metrics.countCpu(this.name, ms / 1000);
  }

  onWake(instance: Instance): void {
    this.services.budget.wake(instance);
  }

  enterLong(instance: Instance): boolean {
    const { pool, limits } = this.#queue;
    if (this.#longJobs >= limits.maxConnections) return false;
    this.#longJobs++;
    instance.longJobs++;
    // The tenant may be in the middle of a call to the host.
    queueMicrotask(pool.advance.bind(pool));
    return true;
  }

  leaveLong(instance: Instance): void {
    // A fresh site may have started another in its place.
    const replaced = this.#queue.ready().length >= this.#queue.limits.concurrency;
    if (instance.taken && replaced) instance.retire('idle');
    this.#longJobs--;
    instance.longJobs--;
  }

  onStop(instance: Instance, reason: StopReason): void {
    this.services.budget.remove(instance);
    if (this.#target && this.#target.tenant === instance.tenant) {
      this.#target.show(this.#queue.ready()[0]?.tenant);
    }
    if (reason === 'failed') return;
    if (reason === 'died' || instance.jobs > 0) this.diedAt = now();
    this.services.metrics.countStop(this.name, reason);
    this.#log(reason === 'died' ? 'warn' : 'info', 'stop', { reason });
    if (reason !== 'died') return;
    this.services.pending.add(this);
    this.prepareForDebugger();
  }

  #log(...[level, event, fields]: Parameters<Log>): void {
    this.services.log(level, event, { tenant: this.name, ...fields });
  }

  #grow(): undefined {
    if (this.#queue.pool.paused || this.#checking) return;
    const { length } = this.#queue.ready();
    const { config } = this.#deployment;
    if (length >= (config?.fresh && !this.#target?.active ? config.concurrency : 1)) return;
    const coming = !this.#closed && this.#deployment.grow();
    if (!coming && length === 0) this.#queue.refuseAll(this.#deployment.gone ? 404 : 503);
  }

  /** With `hold`, what serves may be long out of date, so requests wait a moment for what is found. */
  #check(hold: boolean): void {
    if (this.#checking || this.#closed) return;
    const began = now();
    const { deploying } = this.#deployment;
    const steps = this.#deployment.check();
    const finish = (): void => {
      this.#checking = false;
      this.#checkedAt = now();
      this.#pauseMs = Math.min((this.#checkedAt - began) / VISIT.share, VISIT.mostMs);
      if (hold && !deploying && this.#deployment.deploying) {
        this.#queue.pool.paused = true;
        this.#hold = setTimeout(this.advance.bind(this), HOLD_MS);
      } else {
        this.advance();
      }
    };
    this.#checking = true;
    if (steps.next().done) {
      finish();
    } else {
      this.#queue.pool.paused = hold;
      void inSlices(steps).then(finish);
    }
  }
}
