// Runs each site's `scheduled()` at the times in its `crons`. A site need not be running, so this
// reads every donky.json for itself, and again when one changes.
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../base/clock';
import { Folder } from '../modules/folder';
import { describeThrown } from '../tenant/console';
import { type Bindings, reasonOf } from './bindings';
import { CONFIG_FILE, type SiteConfig, readConfig } from './config';
import { type NextTime, parseCron } from './cron';
import { ScheduledRun } from './job';
import type { Log } from './log';
import type { Metrics } from './metrics';
import type { Sites } from './sites';
import { stampOf } from './version';

/** The files are read a second apart, or less often if that would take more than this share of the time. */
const SCAN = { leastMs: 1000, share: 0.02, mostMs: 20_000 };
/** A deploy may take a donky.json away for a moment. */
const MISSING_MS = 5000;
const CLAIM_MS = 30_000;

interface Schedule {
  nextTime: NextTime;
  due: number;
}

/** What one site's file said. */
interface Entry {
  stamp: string;
  /** When the file was last there, or the site was first seen. */
  seenAt: number;
  schedules: Map<string, Schedule>;
  /** How many scans in a row have been unable to read the file. */
  failures: number;
}

interface Services {
  sites: Pick<Sites, 'find'>;
  bindings: Pick<Bindings, 'claimSchedule'>;
  metrics: Pick<Metrics, 'countScheduled'>;
  log: Log;
}

export class Scheduler {
  /** How many runs wait to hear whether they are this replica's. */
  claiming = 0;
  readonly #entries = new Map<string, Entry>();
  #ticker: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(
    private readonly root: string,
    private readonly defaults: Partial<SiteConfig> | undefined,
    private readonly services: Services,
  ) {
    void this.#watch();
  }

  /** Runs that have begun go on. */
  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#ticker);
  }

  async #watch(): Promise<void> {
    while (!this.#stopped) {
      const began = now();
      const listed = await readdir(this.root).catch(() => []);
      // One file at a time, so that Node's pool of threads stays free.
      for (const name of new Set([...listed, ...this.#entries.keys()])) await this.#look(name);
      const pause = Math.max(SCAN.leastMs, (now() - began) / SCAN.share);
      await sleep(Math.min(pause, SCAN.mostMs), undefined, { ref: false });
    }
  }

  async #look(name: string): Promise<void> {
    if (this.#stopped) return;
    const file = await stat(join(this.root, name, CONFIG_FILE)).catch(() => undefined);
    const stamp = stampOf(file);
    const old = this.#entries.get(name);
    if (
      old &&
      (file ? old.stamp === stamp && old.failures === 0 : now() < old.seenAt + MISSING_MS)
    ) {
      if (file) old.seenAt = now();
      return;
    }
    const known = old?.schedules ?? new Map<string, Schedule>();
    if (file) {
      const entry = { stamp, seenAt: now(), schedules: known, failures: old?.failures ?? 0 };
      this.#entries.set(name, entry);
      this.#read(name, entry);
    } else if (this.defaults?.crons?.length && this.services.sites.find(name)) {
      const schedules = schedulesOf(this.defaults.crons, known);
      this.#entries.set(name, { stamp, seenAt: now(), schedules, failures: 0 });
    } else {
      this.#entries.delete(name);
    }
    if (this.#entries.get(name)?.schedules.size) this.#tickSoon();
  }

  /** If the file is not valid, or cannot be read, `entry` keeps its schedules. */
  #read(name: string, entry: Entry): void {
    let text;
    try {
      const folder = new Folder(join(this.root, name));
      text = folder.read(CONFIG_FILE);
      entry.failures = 0;
      const mayHaveAny = this.defaults?.crons ?? text?.includes('crons');
      const crons = mayHaveAny ? readConfig(folder, this.defaults).crons : [];
      entry.schedules = schedulesOf(crons, entry.schedules);
    } catch (error) {
      // A site that only has crons gets no request that would show it. One failed read may be a deploy.
      if (text !== undefined || ++entry.failures === 2) this.#report(name, describeThrown(error));
    }
  }

  /** Each second, since the clock may be set at any time. */
  #tickSoon(): void {
    if (this.#stopped) return;
    this.#ticker ??= setTimeout(this.#tick.bind(this), 1001 - (Date.now() % 1000)).unref();
  }

  #tick(): void {
    const time = Date.now();
    this.#ticker = undefined;
    for (const [name, { schedules }] of this.#entries) {
      for (const [cron, schedule] of schedules) {
        this.#tickSoon();
        if (schedule.due > time) continue;
        void this.#run(name, cron, schedule.due);
        // After a pause, one run stands for all that were missed.
        schedule.due = schedule.nextTime(time);
      }
    }
  }

  async #run(tenant: string, cron: string, scheduledTime: number): Promise<void> {
    const { sites, metrics, log } = this.services;
    if (!sites.find(tenant) || !(await this.#claim(tenant, cron, scheduledTime))) return;
    const began = now();
    const run = new ScheduledRun(cron, scheduledTime, (status) => {
      const result = status === 200 ? 'ok' : 'failed';
      const ms = Math.round(now() - began);
      metrics.countScheduled(tenant, result);
      const fields = { tenant, cron, scheduledTime, result, status, ms };
      log(status === 200 ? 'info' : 'warn', 'scheduled', fields);
    });
    // The site may have been forgotten meanwhile.
    const site = sites.find(tenant);
    if (site) site.accept(run);
    else run.fail(404);
  }

  /** In doubt it says no, so that no event runs twice. */
  async #claim(site: string, cron: string, scheduledTime: number): Promise<boolean> {
    let timer;
    this.claiming++;
    try {
      return await new Promise((resolve, reject) => {
        timer = setTimeout(() => {
          reject(new Error(`It gave no answer in ${String(CLAIM_MS)} ms`));
        }, CLAIM_MS).unref();
        this.services.bindings.claimSchedule({ site, cron, scheduledTime }).then(resolve, reject);
      });
    } catch (error) {
      this.services.metrics.countScheduled(site, 'unclaimed');
      this.#report(site, `'${cron}' did not run, since claimSchedule failed: ${reasonOf(error)}`);
      return false;
    } finally {
      clearTimeout(timer);
      this.claiming--;
    }
  }

  #report(tenant: string, message: string): void {
    this.services.log('error', 'error', { tenant, message });
  }
}

/** Those that are `known` keep their time, so a deploy neither skips a run nor repeats one. */
function schedulesOf(
  crons: readonly string[],
  known: Map<string, Schedule>,
): Map<string, Schedule> {
  const create = (nextTime: NextTime): Schedule => ({ nextTime, due: nextTime(Date.now()) });
  return new Map(crons.map((cron) => [cron, known.get(cron) ?? create(parseCron(cron))]));
}
