// One worker, as the primary sees it, from its start to its end.
import type { ChildProcess } from 'node:child_process';
import cluster from 'node:cluster';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import type { Load, Metrics } from '../../serve/metrics';
import { LineBuffer } from '../serve/stdio';
import { within } from '../serve/within';
import type { Balancer, Receiver } from './balancer';
import type { Holder, PrimaryBudget } from './budget';
import { Link, type PrimaryCalls, type WorkerCalls } from './link';

/** How long a scrape or the memory budget waits for a worker. */
const ANSWER_MS = 1000;
/** A worker that gives no sign of life for this long is killed. Its bindings may load for a minute. */
const MAX_SILENT_SECONDS = { starting: 120, started: 30 };
/** How long its last output may take, if a process that it started keeps the pipes open. */
const OUTPUT_MS = 1000;

/** What the workers of a primary share. */
export interface Shared {
  args: string[];
  balancer: Balancer;
  budget: PrimaryBudget;
  metrics: Metrics;
  onSignalled(worker: WorkerProcess): void;
}

export class WorkerProcess implements Receiver, Holder {
  state: 'starting' | 'serving' | 'draining' | 'ended' = 'starting';
  /** As of the last scrape that it answered. */
  loads: Load[] = [];
  /** Gives the backend in use, or undefined if the worker ended before it could serve. */
  readonly started: Promise<string | undefined>;
  /** Says what went wrong, or gives undefined after a drain that cut nothing off. */
  readonly ended: Promise<string | undefined>;
  readonly #child: ChildProcess;
  readonly #link: Link<PrimaryCalls, WorkerCalls>;
  #failure: string | undefined;
  #overdue = 0;
  #silentSeconds = 0;

  constructor(
    readonly number: number,
    private readonly shared: Shared,
  ) {
    const { args, balancer, budget, metrics } = shared;
    cluster.setupPrimary({
      exec: join(__dirname, 'worker.js'),
      args: [String(number), ...args],
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    });
    // The child's own 'error' event is heard below.
    this.#child = cluster.fork().on('error', () => undefined).process;
    for (const name of ['stdout', 'stderr'] as const) {
      const lines = new LineBuffer(name);
      this.#child[name]?.on('data', lines.write.bind(lines));
    }
    let onStarted: (isolation: string) => void;
    this.#link = new Link<PrimaryCalls, WorkerCalls>(this.#child, {
      started: (isolation) => {
        if (this.state !== 'starting') return;
        this.state = 'serving';
        this.#silentSeconds = 0;
        balancer.add(this);
        onStarted(isolation);
      },
      failed: (message) => (this.#failure = message),
      signalled: () => {
        shared.onSignalled(this);
      },
      accepted: balancer.settle.bind(balancer, this, true),
      counted: (tallies) => {
        this.#silentSeconds = 0;
        metrics.add(tallies);
      },
      measured: budget.update.bind(budget, this),
      admit: budget.admit.bind(budget, this),
    });
    budget.join(this);
    this.ended = this.#watch();
    this.started = new Promise((resolve) => {
      onStarted = resolve;
      void this.ended.then(() => {
        resolve(undefined);
      });
    });
  }

  get stalled(): boolean {
    return this.#overdue > 0 || this.#silentSeconds > 3 || this.state === 'ended';
  }

  send(socket: Socket): void {
    this.#link.pass('accept', socket);
  }

  ping(): Promise<unknown> {
    return this.#link.ask('ping');
  }

  evict(idle: number[], busy: number[]): Promise<void> {
    return this.#awaitAnswer(this.#link.ask('evict', idle, busy));
  }

  async scrape(): Promise<void> {
    if (this.stalled || this.state === 'starting') return;
    await this.#awaitAnswer(this.#link.ask('scrape').then((loads) => (this.loads = loads)));
  }

  open(): void {
    if (this.state === 'serving') this.#link.tell('open');
  }

  beginDrain(): void {
    if (this.state === 'serving') this.#link.tell('beginDrain');
  }

  drain(timeoutMs: number): void {
    if (this.state !== 'serving') return;
    this.state = 'draining';
    this.shared.balancer.remove(this);
    this.#link.tell('drain', timeoutMs);
  }

  /** `why` follows the worker's name in the log. */
  kill(why?: string): void {
    if (why) this.#failure ??= `Worker ${String(this.number)} ${why}`;
    this.#child.kill('SIGKILL');
  }

  async #awaitAnswer(question: Promise<unknown>): Promise<void> {
    const answered = question.then(() => true);
    if (await within(ANSWER_MS, answered)) return;
    this.#overdue++;
    void answered.then(() => this.#overdue--);
  }

  async #watch(): Promise<string | undefined> {
    const child = this.#child;
    // It counts ticks and not time, because the primary may have been stopped too.
    const watchdog = setInterval(() => {
      const limit = MAX_SILENT_SECONDS[this.state === 'starting' ? 'starting' : 'started'];
      if (++this.#silentSeconds < limit) return;
      this.kill(`was killed, because it did not answer for ${String(limit)} seconds`);
    }, 1000);
    const closed = new Promise((resolve) => child.on('close', resolve));
    const how = await new Promise<string | undefined>((resolve) => {
      child.on('error', ({ message }) => {
        resolve(`could not be started: ${message}`);
      });
      child.on('exit', (status, signal) => {
        if (status === 0 && this.state === 'draining') resolve(undefined);
        else resolve(signal ? `was ended by ${signal}` : `exited with status ${String(status)}`);
      });
    });
    clearInterval(watchdog);
    this.state = 'ended';
    this.loads = [];
    this.shared.balancer.remove(this);
    this.shared.budget.leave(this);
    // Its last messages say whether it took its last connection.
    await within(OUTPUT_MS, closed);
    this.shared.balancer.settle(this, false);
    return how && (this.#failure ?? `Worker ${String(this.number)} ${how}`);
  }
}
