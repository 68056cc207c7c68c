// The server's figures. A tenant chooses the value of no label.
import { readdir } from 'node:fs/promises';
import { now } from '../base/clock';
import { BOUNDS, type Load, type Tally, formatMetrics } from './metrics-text';

export type { Load } from './metrics-text';

/** A site that has been removed keeps its counters this long, so that every scraper sees their end. */
const KEEP_REMOVED_MS = 5 * 60_000;
const PRUNE_MS = 60_000;

function addAll<K extends number | string>(sums: Record<K, number>, more: Record<K, number>): void {
  for (const [key, value] of Object.entries(more) as [K, number][]) {
    sums[key] = ((sums[key] as number | undefined) ?? 0) + value;
  }
}

export class Metrics {
  #tallies = new Map<string, Tally>();
  /** When each site that has counters was first missed in the folder. */
  readonly #missedAt = new Map<string, number>();
  #prunedAt = now();

  constructor(
    readonly loads: () => Load[],
    private readonly root: string,
  ) {}

  countRequest(tenant: string, status: number, seconds: number): void {
    const tally = this.#tallyOf(tenant);
    const digit = Math.floor(status / 100);
    const bucket = BOUNDS.findIndex((bound) => seconds <= bound);
    tally.statuses[digit] = (tally.statuses[digit] ?? 0) + 1;
    tally.buckets[bucket] = (tally.buckets[bucket] ?? 0) + 1;
    tally.seconds += seconds;
  }

  countCpu(tenant: string, seconds: number): void {
    if (seconds > 0) this.#tallyOf(tenant).cpuSeconds += seconds;
  }

  countStart(tenant: string, result: string): void {
    addAll(this.#tallyOf(tenant).starts, { [result]: 1 });
  }

  countStop(tenant: string, reason: string): void {
    addAll(this.#tallyOf(tenant).stops, { [reason]: 1 });
  }

  countScheduled(tenant: string, result: string): void {
    addAll(this.#tallyOf(tenant).scheduled, { [result]: 1 });
  }

  /** Gives what has been counted, for another process to `add`, and starts again from zero. */
  take(): [tenant: string, Tally][] {
    const taken = [...this.#tallies];
    this.#tallies = new Map();
    return taken;
  }

  add(taken: [tenant: string, Tally][]): void {
    for (const [tenant, more] of taken) {
      const tally = this.#tallyOf(tenant);
      addAll<number>(tally.statuses, more.statuses);
      addAll<number>(tally.buckets, more.buckets);
      addAll(tally.starts, more.starts);
      addAll(tally.stops, more.stops);
      addAll(tally.scheduled, more.scheduled);
      tally.seconds += more.seconds;
      tally.cpuSeconds += more.cpuSeconds;
    }
  }

  /** In Prometheus's text format. */
  async text(): Promise<string> {
    await this.prune();
    return formatMetrics(this.#tallies, this.loads());
  }

  /** Forgets the sites that have been out of the folder for long enough. */
  async prune(time = now()): Promise<void> {
    if (time < this.#prunedAt + PRUNE_MS) return;
    this.#prunedAt = time;
    const names = await readdir(this.root).catch(() => undefined);
    if (!names) return;
    const present = new Set([...names, ...this.loads().map(({ tenant }) => tenant)]);
    for (const tenant of new Set([...this.#tallies.keys(), ...this.#missedAt.keys()])) {
      const since = this.#missedAt.get(tenant) ?? time;
      const expired = !present.has(tenant) && time >= since + KEEP_REMOVED_MS;
      if (expired) this.#tallies.delete(tenant);
      if (expired || present.has(tenant)) this.#missedAt.delete(tenant);
      else this.#missedAt.set(tenant, since);
    }
  }

  #tallyOf(tenant: string): Tally {
    let tally = this.#tallies.get(tenant);
    if (tally) return tally;
    const [statuses, buckets] = [[0, 0, 0, 0, 0, 0], BOUNDS.map(() => 0)];
    tally = { statuses, buckets, seconds: 0, cpuSeconds: 0, starts: {}, stops: {}, scheduled: {} };
    this.#tallies.set(tenant, tally);
    // Nobody may ever scrape.
    void this.prune();
    return tally;
  }
}
