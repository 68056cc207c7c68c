// One tenant's folder: its queue of requests, and the starting and replacing of its instances.
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../base/clock';
import type { TenantOptions } from '../tenant/options';
import type { SiteConfig } from './config';
import type { Exchange } from './exchange';
import type { Fleet } from './fleet';
import { Instance, type StopReason, logFailure } from './instance';
import { type Log, RationedLog } from './log';
import type { Load, Metrics } from './metrics';
import { type Source, Version, isSite } from './version';

export interface Surroundings {
  tenantOptions: TenantOptions;
  defaults: Partial<SiteConfig> | undefined;
  fleet: Fleet;
  metrics: Metrics;
  log: Log;
}

/** A request has the files looked at if they were last this long ago, and waits for that if longer. */
const CHECK_MS = 500;
const STALE_MS = 1000;
/** So that a tenant that always dies, or never starts, cannot keep the server busy. */
const RESTART_MS = 100;
const RETRY_MS = { least: 500, most: 30_000 };

export class Site {
  readonly name: string;
  readonly #path: string;
  readonly #around: Surroundings;
  readonly #log: Log;
  readonly #rationed: RationedLog;
  readonly #instances = new Set<Instance>();
  /** In order of arrival, each with its alarm. */
  readonly #waiting = new Map<Exchange, NodeJS.Timeout>();
  #version: Version | undefined;
  /** What the version holds, unless it is broken. */
  #source: Source | undefined;
  /** The settings of the last version that had any. */
  #limits: Pick<SiteConfig, 'maxQueue' | 'timeoutMs'> = { maxQueue: 256, timeoutMs: 30_000 };
  /** Whether its files are being looked at or an instance is starting, and if requests wait for that. */
  #working = false;
  #held = false;
  #checkedAt = -Infinity;
  #diedAt = -Infinity;
  #failures = 0;
  #retryAt = 0;
  #closed = false;

  constructor(name: string, path: string, around: Surroundings) {
    this.name = name;
    this.#path = path;
    this.#around = around;
    this.#log = (level, event, fields) => {
      around.log(level, event, { tenant: name, ...fields });
    };
    this.#rationed = new RationedLog(this.#log);
  }

  /** Whether forgetting it would lose nothing. */
  get unused(): boolean {
    return (
      this.#instances.size + this.#waiting.size === 0 &&
      !this.#working &&
      now() >= this.#retryAt + RETRY_MS.most
    );
  }

  get load(): Load {
    const all = [...this.#instances];
    return {
      tenant: this.name,
      instances: all.length,
      memoryBytes: all.reduce((sum, instance) => sum + instance.measure(), 0),
      active: all.reduce((sum, { active }) => sum + active, 0),
      queued: this.#waiting.size,
    };
  }

  accept(exchange: Exchange): void {
    const age = now() - this.#checkedAt;
    if (age > CHECK_MS && !this.#working) this.#work(() => this.#refresh(), age > STALE_MS);
    const instance = this.#waiting.size === 0 ? this.#withRoom() : undefined;
    if (instance) {
      instance.serve(exchange);
      return;
    }
    // Those that a starting instance will take at once are not yet a queue.
    const starting = this.#current().length === 0 || this.#held;
    const room = this.#limits.maxQueue + (starting ? (this.#source?.config.concurrency ?? 0) : 0);
    if (this.#waiting.size >= Math.max(room, Number(starting))) {
      exchange.fail(429);
      return;
    }
    const alarm = setTimeout(
      () => {
        exchange.fail(503);
      },
      Math.max(this.#limits.timeoutMs, starting ? 10_000 : 0),
    );
    this.#waiting.set(exchange, alarm);
    void exchange.closed.then(() => {
      this.#dequeue(exchange);
    });
    this.#advance();
  }

  close(): void {
    this.#closed = true;
    this.#refuseAll(503);
    for (const instance of this.#instances) instance.stop('closed');
  }

  #current(): Instance[] {
    return [...this.#instances].filter(({ current }) => current);
  }

  #withRoom(): Instance | undefined {
    return this.#held ? undefined : [...this.#instances].find(({ hasRoom }) => hasRoom);
  }

  #dequeue(exchange: Exchange): void {
    clearTimeout(this.#waiting.get(exchange));
    this.#waiting.delete(exchange);
  }

  #refuseAll(status: number): void {
    for (const exchange of this.#waiting.keys()) {
      this.#dequeue(exchange);
      exchange.fail(status);
    }
  }

  #advance(): void {
    for (const exchange of this.#waiting.keys()) {
      const instance = this.#withRoom();
      if (!instance) break;
      this.#dequeue(exchange);
      instance.serve(exchange);
    }
    if (this.#waiting.size === 0 || this.#working) return;
    const { length } = this.#current();
    const config = this.#source?.config;
    if (length >= (config?.fresh ? config.concurrency : 1)) return;
    if (now() >= this.#retryAt) this.#work(() => this.#start(length === 0), false);
    else if (length === 0) this.#refuseAll(503);
  }

  #work(action: () => Promise<void>, hold: boolean): void {
    this.#working = true;
    this.#held = hold;
    void action().then(() => {
      this.#working = this.#held = false;
      this.#advance();
    });
  }

  async #refresh(): Promise<void> {
    const changed = !this.#version || (await this.#version.changed());
    if (changed) this.#failures = 0;
    if (changed || (!this.#source && now() >= this.#retryAt)) await this.#start(true);
    this.#checkedAt = now();
  }

  /** With `afresh`, it reads the folder again. The old instances serve until the new one is ready. */
  async #start(afresh: boolean): Promise<void> {
    const { defaults, fleet, metrics, tenantOptions } = this.#around;
    const pause = this.#diedAt + RESTART_MS - now();
    if (pause > 0) await sleep(pause);
    if (this.#closed) return;
    if (!isSite(this.#path)) {
      this.#version = this.#source = undefined;
      for (const instance of this.#instances) instance.retire('reload');
      this.#refuseAll(404);
      return;
    }
    const began = now();
    let instance: Instance | undefined;
    try {
      let source = this.#source;
      if (afresh || !source) {
        this.#source = undefined;
        this.#version = new Version(this.#path);
        source = this.#source = this.#version.read(defaults);
        this.#limits = source.config;
      }
      const old = afresh ? [...this.#instances] : [];
      const chosen = source;
      const made: Instance = fleet.admit(
        () =>
          new Instance(
            chosen,
            tenantOptions,
            this.#rationed,
            (reason) => {
              this.#stopped(made, reason);
            },
            () => {
              this.#advance();
            },
          ),
      );
      this.#instances.add((instance = made));
      await made.load();
      made.measure();
      for (const each of old) each.retire('reload');
      this.#failures = this.#retryAt = 0;
      metrics.starts.inc({ tenant: this.name, result: 'ok' });
      this.#log('info', 'start', { ms: Math.round(now() - began) });
    } catch (error) {
      instance?.stop('failed');
      if (afresh) this.#source = undefined;
      this.#retryAt = now() + Math.min(RETRY_MS.least * 2 ** this.#failures++, RETRY_MS.most);
      metrics.starts.inc({ tenant: this.name, result: 'failed' });
      logFailure(this.#rationed, error);
    }
  }

  #stopped(instance: Instance, reason: StopReason): void {
    this.#instances.delete(instance);
    this.#around.fleet.remove(instance);
    if (reason === 'failed') return;
    if (reason === 'died' || !instance.idle) this.#diedAt = now();
    this.#around.metrics.stops.inc({ tenant: this.name, reason });
    this.#log(reason === 'died' ? 'warn' : 'info', 'stop', { reason });
  }
}
