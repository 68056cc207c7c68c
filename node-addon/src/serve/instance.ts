// A member of a site's pool: one Tenant that has loaded the site's entry, and serves its requests.
import { now } from '../base/clock';
import type { TenantOptions } from '../tenant/options';
import { Member, type StopReason } from '../tenant/pool';
import { HOST, START, Tenant } from '../tenant/tenant';
import { Dispatcher } from './dispatcher';
import type { Exchange } from './exchange';
import type { RateLimitedLog } from './log';
import type { Source } from './version';

/** What a new instance is expected to need. */
export const FIRST_BYTES = 16 * 2 ** 20;

export class Instance extends Member {
  /** When it last finished a request. */
  lastUsed = now();
  /** In its domain and in the host, as of the last `measure()`. */
  memoryBytes = FIRST_BYTES;
  #dispatcher: Dispatcher | undefined;

  constructor(
    pool: ConstructorParameters<typeof Member>[0],
    private readonly source: Source,
    private readonly log: RateLimitedLog,
    private readonly tellSite: (reason: StopReason) => void,
  ) {
    super(pool, source.config.fresh ? 'fresh' : source.config.concurrency);
  }

  get idle(): boolean {
    return this.state === 'ready' && this.jobs === 0;
  }

  /** The requests that it is serving. */
  get active(): number {
    return this.#dispatcher?.active ?? 0;
  }

  measure(): number {
    const { tenant } = this;
    if (tenant) this.memoryBytes = tenant.stats().memoryBytes + tenant[HOST].account.used;
    return this.memoryBytes;
  }

  createTenant(options: TenantOptions): Promise<Tenant> {
    const { memoryMb, timeoutMs, allowedOrigins, fresh } = this.source.config;
    const printer = (level: 'debug' | 'info' | 'warn' | 'error') => (line: string) => {
      this.log.write(level, 'console', line);
    };
    return Tenant[START]({
      // A checkpoint must wait for them, and a reset after them is slower.
      backgroundThreads: fresh ? 0 : undefined,
      ...options,
      memoryMb,
      timeoutMs,
      modules: this.source.modules,
      fetch: allowedOrigins.length > 0 ? { allowedOrigins } : undefined,
      console: {
        log: printer('info'),
        debug: printer('debug'),
        warn: printer('warn'),
        error: printer('error'),
      },
      onUnhandledRejection: (reason) => {
        this.log.writeError(reason);
        this.stopIfDead();
      },
    });
  }

  load(tenant: Tenant): Promise<void> {
    this.#dispatcher = new Dispatcher(tenant, this.source.config, {
      onFailure: (error) => {
        if (this.state !== 'stopped') this.log.writeError(error);
        this.stopIfDead();
      },
      onFinished: () => {
        this.lastUsed = now();
        void this.release();
      },
    });
    return this.#dispatcher.install(this.source.entry);
  }

  serve(exchange: Exchange): void {
    this.jobs++;
    this.#dispatcher?.serve(exchange);
  }

  /** Asking can take a system call, so a request that succeeds never does. */
  stopIfDead(): void {
    if (this.tenant?.disposed) this.stop('died');
  }

  protected override onStop(reason: StopReason, error: unknown): void {
    if (error) this.log.writeError(error);
    if (reason !== 'died') this.#dispatcher?.failAll(503);
    this.tellSite(reason);
  }
}
