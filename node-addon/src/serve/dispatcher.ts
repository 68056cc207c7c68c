// Gives requests to one tenant, and keeps each until both the tenant and the client have finished.
import { DonkyError } from '../base/errors';
import { LOAD, type Tenant } from '../tenant/tenant';
import type { Exchange } from './exchange';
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
  readonly #tenant: Tenant;
  readonly #config: Source['config'];
  readonly #listener: Listener;
  readonly #exchanges = new Map<unknown, Exchange>();
  #lastId = 0;

  constructor(tenant: Tenant, config: Source['config'], listener: Listener) {
    this.#tenant = tenant;
    this.#config = config;
    this.#listener = listener;
  }

  get active(): number {
    return this.#exchanges.size;
  }

  /** Loads the module that answers the requests. */
  async install(entry: string): Promise<void> {
    const { env, fresh, timeoutMs } = this.#config;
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
    await this.#tenant[LOAD]('serve', [entry, env, host, fresh], Math.max(timeoutMs, 10_000));
  }

  serve(exchange: Exchange): void {
    void this.#serve(exchange);
  }

  failAll(status: number): void {
    for (const exchange of this.#exchanges.values()) exchange.fail(status);
  }

  async #serve(exchange: Exchange): Promise<void> {
    const id = ++this.#lastId;
    this.#exchanges.set(id, exchange);
    try {
      const request = exchange.describe(this.#config.maxBodyMb * 2 ** 20);
      const answer = await (request && this.#tenant[LOAD]('respond', [id, ...request]));
      if (answer === undefined) exchange.end();
      else exchange.answer(answer);
    } catch (error) {
      exchange.fail(error instanceof DonkyError ? (STATUSES[error.code] ?? 502) : 500);
      this.#listener.onFailure(error);
    }
    const timer = setTimeout(() => {
      exchange.cutOff();
    }, this.#config.timeoutMs);
    await exchange.closed;
    clearTimeout(timer);
    this.#exchanges.delete(id);
    this.#listener.onFinished();
  }
}
