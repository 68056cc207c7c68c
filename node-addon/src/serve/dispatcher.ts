// Gives jobs to one tenant, and keeps each until both the tenant and the client have finished.
import { DonkyError } from '../base/errors';
import type { CallConfig } from '../channel/call';
import type { Channel } from '../channel/channel';
import type { Engine } from '../channel/engine';
import type { Unit } from '../modules/source';
import { loadRequest } from '../tenant/requests';
import { HOST, LIFECYCLE, LOAD, type Tenant } from '../tenant/tenant';
import { Exchange } from './exchange';
import { type Job, ScheduledRun } from './job';
import { LONG_MS, Lifetime, type Server } from './lifetime';
import { servicesIn } from './site-env';
import { SocketExchange } from './socket-exchange';
import { callForSocket, keepWork } from './socket-work';
import type { Source } from './version';

const STATUSES: Partial<Record<DonkyError['code'], number>> = {
  ERR_DONKY_TIMEOUT: 504,
  ERR_DONKY_LIMIT: 503,
};

/** By the clock. `cpuLimitMs` applies as it does to a request. */
const SCHEDULED_MS = 15 * 60_000;

const statusOf = (error: unknown): number =>
  error instanceof DonkyError ? (STATUSES[error.code] ?? 502) : 500;

interface Listener extends Omit<Server, 'timeoutMs'> {
  /** A job no longer counts as `active`. It is never called from inside `serve`. */
  onFinished(wasLong: boolean): void;
}

export class Dispatcher {
  active = 0;
  readonly #tenant: Tenant;
  readonly #config: Source['config'];
  readonly #listener: Listener;
  readonly #server: Server;
  readonly #callConfig: CallConfig;
  /** The engine whose CPU time was last taken, and its total then. */
  #metered: { engine: Engine; cpuMs: number } | undefined;
  #untakenCpuMs = 0;
  /** Set once endless responses must end, to how long each may still last. */
  #graceMs: number | undefined;

  constructor(tenant: Tenant, config: Source['config'], listener: Listener) {
    const { timeoutMs, turnLimitMs, cpuLimitMs } = config;
    this.#tenant = tenant;
    this.#config = config;
    this.#listener = listener;
    this.#callConfig = { timeoutMs, turnLimitMs: Math.min(turnLimitMs, cpuLimitMs), cpuLimitMs };
    this.#server = {
      ...listener,
      timeoutMs,
      // Those that wait for their clients must leave the site room for its calls to the host.
      enterLong: () => tenant[HOST].account.roomy && listener.enterLong(),
    };
  }

  /** Loads the module that answers the requests. */
  async install(entry: string | [specifier: string, Unit]): Promise<void> {
    const { env, fresh, timeoutMs } = this.#config;
    try {
      // A short limit for requests should leave time to compile.
      await this.#tenant[LOAD](
        'serve',
        [entry, env, fresh, servicesIn(env)],
        Math.max(timeoutMs, 10_000),
      );
    } finally {
      // Saving the tenant gives it another engine.
      this.#untakenCpuMs = this.takeCpuMs();
    }
  }

  serve(job: Job): void {
    this.active++;
    if (job instanceof ScheduledRun) {
      void this.#schedule(job);
      return;
    }
    const handle = this.#tenant[HOST].streams.add(job);
    if (this.#graceMs !== undefined) job.goAway(this.#graceMs);
    if (job.arrived) void this.#respond(job, handle);
    else job.awaitBody(() => void this.#respond(job, handle));
  }

  failAll(status: number): void {
    for (const exchange of this.#exchanges()) exchange.fail(status);
  }

  /** Ends the responses that would never end, present and later ones. See `Exchange.goAway`. */
  goAway(graceMs: number): void {
    this.#graceMs = graceMs;
    for (const exchange of this.#exchanges()) exchange.goAway(graceMs);
  }

  /** The tenant's CPU time since this was last asked, by the monitor's count. */
  takeCpuMs(): number {
    const { engine } = this.#channel;
    const { cpuMs } = engine;
    const before = this.#metered?.engine === engine ? this.#metered.cpuMs : 0;
    const taken = this.#untakenCpuMs + cpuMs - before;
    this.#metered = { engine, cpuMs };
    this.#untakenCpuMs = 0;
    return taken;
  }

  get #channel(): Channel {
    return this.#tenant[LIFECYCLE].channel;
  }

  #exchanges(): Exchange[] {
    return this.#tenant[HOST].streams.values().filter((stream) => stream instanceof Exchange);
  }

  async #respond(exchange: Exchange, handle: number): Promise<void> {
    const { account, streams } = this.#tenant[HOST];
    const channel = this.#channel;
    const maySwitch = exchange instanceof SocketExchange;
    const lifetime = (exchange.listener = new Lifetime(exchange, channel, this.#server));
    try {
      const head = exchange.describe(account, this.#config.maxBodyMb * 2 ** 20);
      const request = head && loadRequest('respond', [handle, ...head], false);
      const result =
        request &&
        (maySwitch
          ? callForSocket(channel, request, this.#callConfig)
          : channel.call(request, this.#callConfig));
      if (result) lifetime.call = channel.latestCall;
      if (lifetime.call) lifetime.call.job = exchange;
      exchange.conclude(await result);
    } catch (error) {
      exchange.fail(statusOf(error));
      // That is how a request ends if its client leaves while the script follows `request.signal`.
      const aborted = exchange.over && error instanceof Error && error.name === 'AbortError';
      if (!aborted) this.#listener.onFailure(error);
    }
    await lifetime.ended();
    if (maySwitch && exchange.endless) {
      keepWork(channel, lifetime.call, this.#config.maxConnections);
    }
    // Its calls to other sites may go on, and must not make it long.
    exchange.listener = undefined;
    streams.delete(handle);
    this.active--;
    this.#listener.onFinished(lifetime.isLong);
  }

  async #schedule(run: ScheduledRun): Promise<void> {
    const timeoutMs = Math.max(this.#config.timeoutMs, SCHEDULED_MS);
    const request = loadRequest('scheduled', [run.cron, run.scheduledTime], true);
    let isLong = false;
    const timer = setTimeout(() => (isLong = this.#server.enterLong()), LONG_MS);
    try {
      await this.#channel.call(request, { ...this.#callConfig, timeoutMs });
      run.succeed();
    } catch (error) {
      run.fail(statusOf(error));
      this.#listener.onFailure(error);
    }
    clearTimeout(timer);
    this.active--;
    this.#listener.onFinished(isLong);
  }
}
