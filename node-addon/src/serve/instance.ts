// One Tenant that has loaded a site's entry, and the requests that it is serving.
import { now } from '../base/clock';
import { describeThrown } from '../tenant/console';
import { DonkyError } from '../base/errors';
import type { TenantOptions } from '../tenant/options';
import { Tenant } from '../tenant/tenant';
import { Dispatcher } from './dispatcher';
import type { Exchange } from './exchange';
import type { RationedLog } from './log';
import type { Source } from './version';

export type StopReason = 'idle' | 'reload' | 'memory' | 'died' | 'failed' | 'closed';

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
  readonly #dispatcher: Dispatcher;
  #loading = true;
  #retiring: StopReason | undefined;
  #stopped = false;

  constructor(
    { config, entry, modules }: Source,
    options: TenantOptions,
    log: RationedLog,
    onStop: (reason: StopReason) => void,
    onRoom: () => void,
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
    this.#dispatcher = new Dispatcher(this.#tenant, config, {
      onFailure: (error) => {
        if (!this.#stopped) logFailure(log, error);
        if (this.#tenant.disposed) this.stop('died');
      },
      onFinished: () => {
        this.lastUsed = now();
        if (this.#tenant.disposed) this.stop('died');
        else if (this.#retiring) this.retire(this.#retiring);
        else if (config.fresh) this.#reset();
        onRoom();
      },
    });
    this.config = config;
    this.#entry = entry;
    this.#log = log;
    this.#onStop = onStop;
  }

  get active(): number {
    return this.#dispatcher.active;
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
    await this.#dispatcher.install(this.#entry);
    if (this.config.fresh) this.#tenant.checkpoint();
    this.#loading = false;
    this.lastUsed = now();
  }

  serve(exchange: Exchange): void {
    this.#dispatcher.serve(exchange);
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
    if (reason !== 'died') this.#dispatcher.failAll(503);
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
