// The requests that have led to a call from one site to another. Sites may call each other in a cycle,
// which must neither go on for ever nor wait for a place that one of its own requests has.
import { FetchError } from '../http/client';
import type { Exchange } from './exchange';

const MAX_DEPTH = 32;
/** How often one call of the first request's may lead back to a site that is already in the chain. */
const MAX_RETURNS = 128;

/** For each request that a site has made, the chain of its caller. */
const callers = new WeakMap<Exchange, CallChain>();

const limit = (message: string) => new FetchError(message, 'ERR_DONKY_LIMIT');

export class CallChain {
  private constructor(
    /** From the first request to the caller's own. A scheduled event has no `exchange`. */
    private readonly links: { site: string; exchange: WeakRef<Exchange> | undefined }[],
    private readonly shared = { returns: 0 },
  ) {}

  /** For the calls that `site` makes while it serves `exchange`. */
  static of(site: string, exchange: Exchange | undefined): CallChain {
    const before = exchange && callers.get(exchange);
    const link = { site, exchange: exchange && new WeakRef(exchange) };
    return new CallChain([...(before?.links ?? []), link], before?.shared);
  }

  /** The first request may be a WebSocket that lasts for days, so each of its calls has its own count. */
  forCall(): CallChain {
    return this.links.length === 1 ? new CallChain(this.links) : this;
  }

  /** Throws if a call to `site` is one too many. Returns whether it closes a cycle. */
  admit(site: string): boolean {
    if (this.links.length > MAX_DEPTH) {
      throw limit(`Calls between sites may be ${String(MAX_DEPTH)} deep`);
    }
    const returns = this.links.some((link) => link.site === site);
    if (returns && ++this.shared.returns > MAX_RETURNS) {
      throw limit(`One call may lead to ${String(MAX_RETURNS)} calls in a cycle`);
    }
    return returns;
  }

  leadsTo(callee: Exchange): void {
    callers.set(callee, this);
  }

  /**
   * Moves its requests out of their sites' `concurrency`, or only those of `site`. Returns false if a
   * site has no room for another long request.
   */
  makeLong(site?: string): boolean {
    return this.links
      .filter((link) => site === undefined || link.site === site)
      .map(({ exchange }) => exchange?.deref()?.listener?.makeLong() ?? true)
      .every(Boolean);
  }
}
