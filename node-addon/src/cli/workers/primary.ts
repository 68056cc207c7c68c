// `donky serve --workers N`. The primary runs no tenant. It has the ports, the log, the metrics and
// the memory budget, and it keeps N workers alive.
import cluster from 'node:cluster';
import { setTimeout as sleep } from 'node:timers/promises';
import { chosenIsolation } from '../../addon/isolation';
import { now } from '../../base/clock';
import { defaultIsolation } from '../../tenant/options';
import { type HandlerOptions, defaultTotalMemory } from '../../serve/config';
import { logTo, printRecord } from '../../serve/log';
import { type Load, Metrics } from '../../serve/metrics';
import { CLOSE_MS, type ServeSettings, type Service } from '../serve/service';
import { within } from '../serve/within';
import { Balancer } from './balancer';
import { PrimaryBudget } from './budget';
import { type Shared, WorkerProcess } from './worker-process';

/** Before a worker is replaced. It doubles, until a worker has served for STABLE_MS. */
const RESTART_MS = { least: 100, most: 10_000 };
const STABLE_MS = 10_000;
/** A signal to the whole process group has reached the primary by this long after a worker. */
const GROUP_SIGNAL_MS = 250;
/** Beyond what a worker itself takes to close. */
const EXIT_MS = 1000;

const log = logTo(printRecord);

function totalBytesOf({ totalMemoryMb, isolation }: HandlerOptions, workers: number): number {
  if (totalMemoryMb) return totalMemoryMb * 2 ** 20;
  // resolveIsolation would start the backend's helper process, which the primary has no use for.
  return defaultTotalMemory(chosenIsolation(isolation ?? defaultIsolation()), workers);
}

function sumLoads(loads: Load[]): Load[] {
  const sums = new Map<string, Load>();
  for (const load of loads) {
    const sum = sums.get(load.tenant);
    if (!sum) sums.set(load.tenant, { ...load });
    for (const field of ['instances', 'memoryBytes', 'active', 'queued'] as const) {
      if (sum) sum[field] += load[field];
    }
  }
  return [...sums.values()];
}

export class Workers implements Service {
  isolation = '';
  readonly #shared: Shared;
  /** The latest worker of each number. */
  readonly #workers: WorkerProcess[];
  #state: 'serving' | 'draining' | 'closing' = 'serving';

  private constructor({ args, directory, options, workers, drainTimeoutMs }: ServeSettings) {
    this.#shared = {
      args: [String(workers), ...args],
      balancer: new Balancer(workers),
      budget: new PrimaryBudget(totalBytesOf(options, workers)),
      metrics: new Metrics(() => sumLoads(this.#workers.flatMap(({ loads }) => loads)), directory),
      onSignalled: (worker) => {
        setTimeout(() => {
          if (this.#state === 'serving') worker.drain(drainTimeoutMs);
        }, GROUP_SIGNAL_MS);
      },
    };
    this.#workers = Array.from(
      { length: workers },
      (_, i) => new WorkerProcess(i + 1, this.#shared),
    );
    // A worker that has only just started has yet to ask Linux for this.
    process.on('exit', () => {
      for (const worker of this.#workers) worker.kill();
    });
  }

  /** Rejects, with the first worker's reason, unless all of them start. */
  static async start(settings: ServeSettings): Promise<Workers> {
    if (!cluster.isPrimary) throw new Error('--workers cannot be used in a worker of node:cluster');
    const all = new Workers(settings);
    await Promise.all(
      all.#workers.map(async (worker) => {
        const isolation = await worker.started;
        if (isolation === undefined) throw new Error(await worker.ended);
        all.isolation = isolation;
      }),
    );
    return all;
  }

  get server(): Service['server'] {
    return this.#shared.balancer.server;
  }

  get ready(): boolean {
    return this.#workers.some(({ state, stalled }) => state === 'serving' && !stalled);
  }

  async metrics(): Promise<string> {
    await Promise.all(this.#workers.map((worker) => worker.scrape()));
    return this.#shared.metrics.text();
  }

  open(): void {
    for (const worker of this.#workers) void this.#keepAlive(worker);
  }

  beginDrain(): void {
    this.#state = 'draining';
    for (const worker of this.#workers) worker.beginDrain();
  }

  async drain(timeoutMs: number): Promise<boolean> {
    const { balancer } = this.#shared;
    const end = now() + timeoutMs;
    while (balancer.waiting > 0 && now() < end) await sleep(5);
    this.#state = 'closing';
    const leftMs = Math.max(end - now(), 0);
    const failures = await Promise.all(this.#workers.map((worker) => this.#stop(worker, leftMs)));
    if (balancer.waiting > 0) failures.push('Connections were left that no worker had taken');
    for (const message of failures) if (message) log('error', 'error', { message });
    return !failures.some(Boolean);
  }

  async close(): Promise<void> {
    await this.drain(0);
  }

  /** Returns what went wrong, if anything did. */
  async #stop(worker: WorkerProcess, timeoutMs: number): Promise<string | undefined> {
    const served = worker.state === 'serving' || worker.state === 'draining';
    if (served) worker.drain(timeoutMs);
    else worker.kill();
    await within(timeoutMs + CLOSE_MS + EXIT_MS, worker.ended);
    worker.kill('was killed, because it did not finish its drain');
    const failure = await worker.ended;
    return served ? failure : undefined;
  }

  async #keepAlive(first: WorkerProcess): Promise<void> {
    const { number } = first;
    const closing = (): boolean => this.#state === 'closing';
    for (let worker = first, failures = 0; ; failures++) {
      const servedFrom = (await worker.started) === undefined ? Infinity : now();
      if (this.#state === 'serving') worker.open();
      else worker.beginDrain();
      const message = await worker.ended;
      if (closing()) return;
      if (message === undefined || now() > servedFrom + STABLE_MS) failures = 0;
      const restartMs = Math.min(RESTART_MS.least * 2 ** failures, RESTART_MS.most);
      if (message) log('error', 'error', { worker: number, message, restartMs });
      await sleep(restartMs);
      if (closing()) return;
      worker = this.#workers[number - 1] = new WorkerProcess(number, this.#shared);
    }
  }
}
