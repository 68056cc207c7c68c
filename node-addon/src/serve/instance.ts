// One Tenant that has loaded a site's entry, and the requests that it is serving.
import { now } from '../base/clock';
import { describeThrown } from '../tenant/console';
import { DonkyError } from '../base/errors';
import type { TenantOptions } from '../tenant/options';
import { LOAD, Tenant } from '../tenant/tenant';
import type { Exchange } from './exchange';
import type { RationedLog } from './log';
import type { Source } from './version';

export type StopReason = 'idle' | 'reload' | 'memory' | 'died' | 'failed' | 'closed';

const STATUSES: Partial<Record<DonkyError['code'], number>> = {
  ERR_DONKY_TIMEOUT: 504,
  ERR_DONKY_LIMIT: 503,
};

export function logFailure(log: RationedLog, error: unknown): void {
  const code = error instanceof DonkyError ? error.code : undefined;
  log.write('error', 'error', code ? (error as Error).message : describeThrown(error), { code });
}

export class Instance {
  /** When it last finished a request. */
  lastUsed = now();
  /** As of the last `measure()`. */
  memoryBytes = 0;
  readonly config: Source['config'];
  readonly #tenant: Tenant;
  readonly #entry: string;
  readonly #log: RationedLog;
  readonly #onStop: (reason: StopReason) => void;
  readonly #exchanges = new Map<unknown, Exchange>();
  #lastId = 0;
  #loading = true;
  #retiring: StopReason | undefined;
  #stopped = false;

  constructor(
    { config, entry, modules }: Source,
    options: TenantOptions,
    log: RationedLog,
    onStop: (reason: StopReason) => void,
  ) {
    const { memoryMb, timeoutMs, allowedOrigins } = config;
    const printer = (level: 'debug' | 'info' | 'warn' | 'error') => (line: string) => {
      log.write(level, 'console', line);
    };
    this.#tenant = new Tenant({
      // A checkpoint would keep the event loop waiting for them.
      backgroundThreads: config.fresh ? 0 : undefined,
      ...options,
      memoryMb,
      timeoutMs,
      modules,
      fetch: allowedOrigins.length > 0 ? { allowedOrigins } : undefined,
      console: {
        log: printer('info'),
        debug: printer('debug'),
        warn: printer('warn'),
        error: printer('error'),
      },
      onUnhandledRejection: (reason) => {
        logFailure(log, reason);
        if (this.#tenant.disposed) this.stop('died');
      },
    });
    this.config = config;
    this.#entry = entry;
    this.#log = log;
    this.#onStop = onStop;
  }

  get active(): number {
    return this.#exchanges.size;
  }

  get idle(): boolean {
    return !this.#loading && this.active === 0;
  }

  /** Whether it will take further requests. */
  get current(): boolean {
    return !this.#loading && !this.#retiring && !this.#tenant.disposed;
  }

  get hasRoom(): boolean {
    return this.current && this.active < (this.config.fresh ? 1 : this.config.concurrency);
  }

  measure(): number {
    return (this.memoryBytes = this.#tenant.stats().memoryBytes);
  }

  async load(): Promise<void> {
    const { env, fresh, timeoutMs } = this.config;
    const find = (id: unknown): Exchange | undefined => this.#exchanges.get(id);
    const host = {
      read: async (id: unknown) =>
        find(id)?.read() ?? Promise.reject(new TypeError('The request is over')),
      open: (id: unknown, head: unknown) => find(id)?.open(head) ?? false,
      write: (id: unknown, chunk: unknown) => find(id)?.write(chunk) ?? false,
      end: (id: unknown) => find(id)?.end(),
      closed: async (id: unknown) => find(id)?.closed ?? false,
    };
    // A short limit for requests should leave time to compile.
    await this.#tenant[LOAD]('serve', [this.#entry, env, host, fresh], Math.max(timeoutMs, 10_000));
    if (fresh) this.#tenant.checkpoint();
    this.#loading = false;
    this.lastUsed = now();
  }

  /** Settles when both the tenant and the client have finished. */
  async serve(exchange: Exchange): Promise<void> {
    const id = ++this.#lastId;
    this.#exchanges.set(id, exchange);
    try {
      const request = exchange.describe(this.config.maxBodyMb * 2 ** 20);
      const answer = request && (await this.#tenant[LOAD]('respond', [id, ...request]));
      if (answer === undefined) exchange.end();
      else exchange.answer(answer);
    } catch (error) {
      if (!this.#stopped) logFailure(this.#log, error);
      exchange.fail(error instanceof DonkyError ? (STATUSES[error.code] ?? 502) : 500);
    }
    if (this.#tenant.disposed) this.stop('died');
    if (!exchange.over) {
      const timer = setTimeout(() => {
        exchange.cutOff();
      }, this.config.timeoutMs);
      await exchange.closed;
      clearTimeout(timer);
    }
    this.#exchanges.delete(id);
    this.lastUsed = now();
    if (this.#retiring) this.retire(this.#retiring);
    else if (this.config.fresh) this.#reset();
  }

  /** Stops it when its requests are over. */
  retire(reason: StopReason): void {
    this.#retiring = reason;
    if (this.active === 0) this.stop(reason);
  }

  stop(reason: StopReason): void {
    if (this.#stopped) return;
    this.#stopped = true;
    this.#retiring = reason;
    if (reason !== 'died') for (const exchange of this.#exchanges.values()) exchange.fail(503);
    this.#tenant.dispose();
    this.#onStop(reason);
  }

  #reset(): void {
    try {
      this.#tenant.reset();
    } catch (error) {
      logFailure(this.#log, error);
      this.stop('died');
    }
  }
}
