// The sites in the server's folder, by name, and the sweep that looks after them.
import { join } from 'node:path';
import type { Isolation } from '../addon/isolation';
import { Rotation } from '../base/rotation';
import { inSlices } from '../base/slices';
import { type SiteFetchOptions, fetchOfSite } from '../http/options';
import { npmResolver } from '../modules/npm-resolver';
import { engineOf } from '../tenant/options';
import { type HandlerOptions, defaultTotalMemory, withDefaults } from './config';
import { Listing } from './listing';
import { MemoryBudget, SHARED_BUDGET, type SharedBudget } from './memory-budget';
import type { Load } from './metrics';
import { Site, type SiteServices } from './site';
import { Spares } from './spares';

const SWEEP_MS = 250;
/** The sites that one sweep visits in turn, beside those that are pending. */
const VISITS = 32;

export class Sites {
  /** Settles when a first request would find all that can be made ahead. */
  readonly ready: Promise<void>;
  readonly #root: string;
  readonly #services: SiteServices;
  readonly #fetch: SiteFetchOptions | undefined;
  readonly #sites = new Map<string, Site>();
  readonly #visits = new Rotation(this.#sites);
  readonly #listing: Listing;
  #sweeping = false;
  #graceMs: number | undefined;
  readonly #sweeper: NodeJS.Timeout;

  constructor(
    root: string,
    options: HandlerOptions & { [SHARED_BUDGET]?: SharedBudget },
    {
      isolation,
      ...rest
    }: { isolation: Isolation } & Pick<SiteServices, 'metrics' | 'log' | 'inspection' | 'bind'>,
  ) {
    const { defaults, codeCache, totalMemoryMb, idleMs = 60_000 } = options;
    const workers = options[SHARED_BUDGET]?.workers;
    const maxBytes = totalMemoryMb
      ? totalMemoryMb * 2 ** 20
      : defaultTotalMemory(isolation, workers);
    const budget = new MemoryBudget(maxBytes, idleMs, options[SHARED_BUDGET]);
    const tenantOptions = { isolation, codeCache, ...engineOf(options) };
    this.#root = root;
    this.#fetch = options.fetch;
    const spares = new Spares(tenantOptions, withDefaults({}, defaults));
    this.#services = { ...rest, defaults, tenantOptions, budget, spares, pending: new Set() };
    this.#listing = new Listing(root, (name) => {
      const site = this.#sites.get(name);
      if (site) this.#visit(site, true);
    });
    if (rest.inspection) {
      rest.inspection.sites = {
        root,
        names: () => this.#listing.names(),
        onAttach: (name) => this.find(name)?.prepareForDebugger(),
      };
    }
    // The first resolver loads a library, which would hold up the first request's neighbours.
    npmResolver(root);
    this.ready = spares.ready;
    this.#sweeper = setInterval(() => {
      this.#listing.refresh();
      if (this.#sweeping) return;
      this.#sweeping = true;
      void inSlices(this.#sweep()).finally(() => (this.#sweeping = false));
    }, SWEEP_MS).unref();
  }

  find(name: string): Site | undefined {
    const known = this.#sites.get(name);
    if (known ?? !this.#listing.hasSite(name)) return known;
    const fetch = fetchOfSite(this.#fetch, name);
    const tenantOptions = { ...this.#services.tenantOptions, fetch };
    const site = new Site(name, join(this.#root, name), { ...this.#services, tenantOptions });
    this.#sites.set(name, site);
    if (this.#graceMs !== undefined) site.drain(this.#graceMs);
    return site;
  }

  loads(): Load[] {
    return [...this.#sites.values()].map(({ load }) => load);
  }

  drain(graceMs: number): void {
    this.#graceMs = graceMs;
    for (const site of this.#sites.values()) site.drain(graceMs);
  }

  close(): void {
    clearInterval(this.#sweeper);
    this.#listing.close();
    this.#services.spares.close();
    for (const site of this.#sites.values()) site.close();
  }

  /** Its work does not grow with the number of sites that are idle. */
  *#sweep(): Generator<undefined, void> {
    yield* this.#services.budget.sweep();
    for (const site of new Set([...this.#services.pending, ...this.#visits.take(VISITS)])) {
      this.#visit(site);
      yield;
    }
  }

  #visit(site: Site, urgent?: boolean): void {
    site.visit(urgent);
    if (!site.unused || this.#sites.get(site.name) !== site) return;
    this.#sites.delete(site.name);
    site.close();
  }
}
