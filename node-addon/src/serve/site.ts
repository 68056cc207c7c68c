// One tenant's folder: its queue of requests, and the starting and replacing of its instances.
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../base/clock';
import type { TenantOptions } from '../tenant/options';
import { Pool, type StopReason, ownTurn } from '../tenant/pool';
import { Template } from '../tenant/template';
import type { SiteConfig } from './config';
import type { Inspection, SiteTarget } from './inspection';
import { Instance, type InstanceListener } from './instance';
import type { Job } from './job';
import { type Log, RateLimitedLog } from './log';
import type { MemoryBudget } from './memory-budget';
import type { Load, Metrics } from './metrics';
import { type Source, Version, isSite } from './version';

/** What all the sites of a server share. */
export interface SiteServices {
  tenantOptions: TenantOptions;
  defaults: Partial<SiteConfig> | undefined;
  budget: MemoryBudget;
  metrics: Metrics;
  log: Log;
  inspection: Inspection | undefined;
}

interface Queued {
  job: Job;
  arrival: number;
  /** How long it may wait, if `timeoutMs` is less. */
  leastMs: number;
}

/** A request has the files looked at if they were last this long ago, and waits for that if longer. */
const CHECK_MS = 500;
const STALE_MS = 1000;
/** So that a tenant that always dies, or never starts, cannot keep the server busy. */
const RESTART_MS = 100;
const RETRY_MS = { least: 500, most: 30_000 };

export class Site {
  readonly #log: Log;
  readonly #tenantLog: RateLimitedLog;
  readonly #target: SiteTarget | undefined;
  readonly #pool = new Pool<Instance, Queued>((queued, instance) => {
    if (!this.#expire(queued)) instance.serve(queued.job);
  }, this.#grow.bind(this));
  #version: Version | undefined;
  /** What the version holds, unless it is broken. */
  #source: Source | undefined;
  /** It has the snapshot of that source, if one is worth keeping. */
  #template: Template | undefined;
  /** The settings of the last version that had any. The queue is trimmed when the first is read. */
  #limits = { concurrency: 0, maxQueue: Infinity, maxConnections: 0, timeoutMs: 30_000 };
  /** Whether its files are being looked at, or an instance is starting. */
  #working = false;
  #checkedAt = -Infinity;
  #diedAt = -Infinity;
  #failures = 0;
  #retryAt = -Infinity;
  #closed = false;
  /** The long requests of all its instances. */
  #longJobs = 0;
  /** Set once the server drains, to how long an endless response may still last. */
  #graceMs: number | undefined;
  readonly #listener: InstanceListener = {
    onStop: this.#stopped.bind(this),
    onCpu: (ms) => {
      this.services.metrics.countCpu(this.name, ms / 1000);
    },
    enterLong: (instance) => {
      if (this.#longJobs >= this.#limits.maxConnections) return false;
      this.#longJobs++;
      instance.longJobs++;
      // The tenant may be in the middle of a call to the host.
      queueMicrotask(this.#pool.advance.bind(this.#pool));
      return true;
    },
    leaveLong: (instance) => {
      // A fresh site may have started another in its place.
      if (instance.taken && this.#ready().length >= this.#limits.concurrency)
        instance.retire('idle');
      this.#longJobs--;
      instance.longJobs--;
    },
  };

  constructor(
    readonly name: string,
    private readonly path: string,
    private readonly services: SiteServices,
  ) {
    this.#log = (level, event, fields) => {
      services.log(level, event, { tenant: name, ...fields });
    };
    this.#tenantLog = new RateLimitedLog(this.#log);
    this.#target = services.inspection?.targetOf(name);
  }

  /** Whether forgetting it would lose nothing. */
  get unused(): boolean {
    const { members, waiting } = this.#pool;
    const failing = now() < this.#retryAt + RETRY_MS.most;
    return members.size + waiting.size === 0 && !this.#working && !failing;
  }

  get load(): Load {
    const all = [...this.#pool.members];
    return {
      tenant: this.name,
      instances: all.length,
      memoryBytes: all.reduce((sum, instance) => sum + instance.measure(), 0),
      active: all.reduce((sum, { active }) => sum + active, 0),
      queued: this.#pool.waiting.size,
    };
  }

  accept(job: Job): void {
    const arrival = now();
    const age = arrival - this.#checkedAt;
    if (age > CHECK_MS && !this.#working) void this.#work(this.#refresh(), age > STALE_MS);
    const instance = this.#pool.waiting.size === 0 ? this.#pool.withRoom() : undefined;
    if (instance) {
      instance.serve(job);
      return;
    }
    const starting = this.#pool.paused || this.#ready().length === 0;
    this.#pool.waiting.add({ job, arrival, leastMs: starting ? 10_000 : 0 });
    this.#pool.advance();
    if (this.#pool.waiting.size > this.#queueLimit()) this.trimQueue();
  }

  /** Removes the requests whose clients have left, that have waited too long, or that do not fit. */
  trimQueue(): void {
    let room = this.#queueLimit();
    for (const queued of this.#pool.waiting) {
      if (!this.#expire(queued) && room-- > 0) continue;
      this.#pool.waiting.delete(queued);
      queued.job.fail(429);
    }
  }

  /** A debugger sees one instance, so the site has just that one while a debugger is attached. */
  prepareForDebugger(): void {
    if (!this.#target?.attached || this.#closed) return;
    for (const instance of this.#ready()) if (!instance.debugged) instance.retire();
    if (this.#pool.members.size === 0) this.#grow();
  }

  /** Ends its endless responses, which may last `graceMs` more. */
  drain(graceMs: number): void {
    this.#graceMs = graceMs;
    for (const instance of this.#pool.members) instance.goAway(graceMs);
  }

  close(): void {
    this.#closed = true;
    this.#refuseAll(503);
    for (const instance of this.#pool.members) instance.stop('closed');
    this.#dropTemplate();
  }

  #ready(): Instance[] {
    return [...this.#pool.members].filter(({ state, taken }) => state === 'ready' && !taken);
  }

  /** Beside `maxQueue`, requests may wait for an instance that is starting or being reset. */
  #queueLimit(): number {
    const { concurrency, maxQueue } = this.#limits;
    return (
      this.#ready().reduce((room, { active, longJobs }) => room - active + longJobs, concurrency) +
      maxQueue
    );
  }

  /** Ends a request that has waited too long. Returns whether the request is over. */
  #expire(queued: Queued): boolean {
    if (this.#target?.active) queued.arrival = now();
    const { job, arrival, leastMs } = queued;
    const late = now() > arrival + Math.max(this.#limits.timeoutMs, leastMs);
    if (late) job.fail(503);
    return late || job.over;
  }

  #refuseAll(status: number): void {
    for (const { job } of this.#pool.waiting) job.fail(status);
    this.#pool.waiting.clear();
  }

  #grow(): undefined {
    if (this.#working) return;
    const { length } = this.#ready();
    const config = this.#source?.config;
    if (length >= (config?.fresh && !this.#target?.active ? config.concurrency : 1)) return;
    const live = [...this.#pool.members].some(({ state }) => state === 'ready');
    const reload = !live && !this.#template?.saved;
    if (now() >= this.#retryAt) void this.#work(this.#start(reload), false);
    else if (length === 0) this.#refuseAll(503);
  }

  async #work(action: Promise<void>, pause: boolean): Promise<void> {
    this.#working = true;
    this.#pool.paused = pause;
    await action;
    this.#working = this.#pool.paused = false;
    this.#pool.advance();
  }

  async #refresh(): Promise<void> {
    const changed = !this.#version || (await this.#version.changed());
    if (changed) this.#failures = 0;
    if (changed || (!this.#source && now() >= this.#retryAt)) {
      // If the new version is slow to load, the old one serves meanwhile.
      const resume = setTimeout(() => {
        this.#pool.paused = false;
        this.#pool.advance();
      }, STALE_MS);
      await this.#start(true);
      clearTimeout(resume);
    }
    this.#checkedAt = now();
  }

  /** With `reload`, it reads the folder again. The old instances serve until the new one is ready. */
  async #start(reload: boolean): Promise<void> {
    const { budget, metrics, tenantOptions } = this.services;
    const pause = this.#diedAt + RESTART_MS - now();
    if (pause > 0) await sleep(pause);
    await ownTurn();
    if (this.#closed) return;
    const old = [...this.#pool.members];
    if (!isSite(this.path)) {
      this.#version = this.#source = undefined;
      this.#dropTemplate();
      for (const instance of old) instance.retire();
      this.#refuseAll(404);
      return;
    }
    const began = now();
    try {
      const source = (reload ? undefined : this.#source) ?? this.#read();
      const instance = new Instance(
        this.#pool,
        source,
        this.#tenantLog,
        this.#listener,
        this.#target,
      );
      await instance.start(
        (this.#template ??= this.#newTemplate(source)),
        (snapshot) => budget.admit(instance, { ...tenantOptions, snapshot }),
        () => instance.load(),
      );
      instance.lastUsed = now();
      instance.measure();
      if (this.#graceMs !== undefined) instance.goAway(this.#graceMs);
      metrics.starts.inc({ tenant: this.name, result: 'ok' });
      this.#log('info', 'start', { ms: Math.round(now() - began) });
      for (const each of reload ? old : []) each.retire();
      this.prepareForDebugger();
      [this.#failures, this.#retryAt] = [0, -Infinity];
    } catch (error) {
      if (reload) this.#source = undefined;
      this.#retryAt = now() + Math.min(RETRY_MS.least * 2 ** this.#failures++, RETRY_MS.most);
      metrics.starts.inc({ tenant: this.name, result: 'failed' });
      this.#tenantLog.writeError(error);
    }
  }

  /**
   * A site that is not fresh has one instance, and a snapshot would only add to its memory. It needs
   * further ones only if they die, so it is saved from its first death on.
   */
  #newTemplate({ config }: Source): Template {
    if (config.fresh) return new Template('always');
    return new Template(this.#diedAt === -Infinity ? 'never' : 'if idle');
  }

  #dropTemplate(): void {
    this.#template?.dispose();
    this.#template = undefined;
  }

  #read(): Source {
    this.#dropTemplate();
    this.#source = undefined;
    this.#version = new Version(this.path);
    this.#source = this.#version.read(this.services.defaults);
    this.#limits = this.#source.config;
    this.trimQueue();
    return this.#source;
  }

  #stopped(instance: Instance, reason: StopReason): void {
    this.services.budget.instances.delete(instance);
    if (reason !== 'died' && this.#pool.members.size === 0) this.#dropTemplate();
    if (this.#target && this.#target.tenant === instance.tenant) {
      this.#target.show(this.#ready()[0]?.tenant);
    }
    if (reason === 'failed') return;
    if (reason === 'died' || instance.jobs > 0) this.#diedAt = now();
    this.services.metrics.stops.inc({ tenant: this.name, reason });
    this.#log(reason === 'died' ? 'warn' : 'info', 'stop', { reason });
    if (reason === 'died') this.prepareForDebugger();
  }
}
