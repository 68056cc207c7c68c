// Gives requests to one tenant, and keeps each until both the tenant and the client have finished.
import { DonkyError } from '../base/errors';
import { HOST, LOAD, type Tenant } from '../tenant/tenant';
import { Exchange } from './exchange';
import type { Source } from './version';

const STATUSES: Partial<Record<DonkyError['code'], number>> = {
  ERR_DONKY_TIMEOUT: 504,
  ERR_DONKY_LIMIT: 503,
};

interface Listener {
  /** A request's call has failed, and the tenant may have ended. */
  onFailure(error: unknown): void;
  /** A request no longer counts as `active`. It is never called from inside `serve`. */
  onFinished(): void;
}

export class Dispatcher {
  active = 0;
  readonly #tenant: Tenant;
  readonly #config: Source['config'];
  readonly #listener: Listener;

  constructor(tenant: Tenant, config: Source['config'], listener: Listener) {
    this.#tenant = tenant;
    this.#config = config;
    this.#listener = listener;
  }

  /** Loads the module that answers the requests. */
  async install(entry: string): Promise<void> {
    const { env, fresh, timeoutMs } = this.#config;
    // A short limit for requests should leave time to compile.
    await this.#tenant[LOAD]('serve', [entry, env, fresh], Math.max(timeoutMs, 10_000));
  }

  serve(exchange: Exchange): void {
    this.active++;
    const handle = this.#tenant[HOST].streams.add(exchange);
    if (exchange.arrived) void this.#call(exchange, handle);
    else exchange.awaitBody(() => void this.#call(exchange, handle));
  }

  failAll(status: number): void {
    for (const stream of this.#tenant[HOST].streams.values()) {
      if (stream instanceof Exchange) stream.fail(status);
    }
  }

  async #call(exchange: Exchange, handle: number): Promise<void> {
    const { account, streams } = this.#tenant[HOST];
    try {
      const head = exchange.describe(account, this.#config.maxBodyMb * 2 ** 20);
      exchange.conclude(await (head && this.#tenant[LOAD]('respond', [handle, ...head])));
    } catch (error) {
      exchange.fail(error instanceof DonkyError ? (STATUSES[error.code] ?? 502) : 500);
      // That is how a request ends if its client leaves while the script follows `request.signal`.
      const aborted = exchange.over && error instanceof Error && error.name === 'AbortError';
      if (!aborted) this.#listener.onFailure(error);
    }
    exchange.limitSending(this.#config.timeoutMs);
    await exchange.closed();
    streams.delete(handle);
    this.active--;
    this.#listener.onFinished();
  }
}
