// The sites in the server's folder, by name. A client chooses the names that are looked up, so a
// look-up goes to a list of the subfolders that is kept in memory, and a miss leaves no trace.
import { type FSWatcher, readdirSync, watch } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Isolation } from '../addon/isolation';
import { type SiteFetchOptions, fetchOfSite } from '../http/options';
import { npmResolver } from '../modules/npm-resolver';
import { engineOf } from '../tenant/options';
import { type HandlerOptions, defaultTotalMemory } from './config';
import { MemoryBudget } from './memory-budget';
import type { Load } from './metrics';
import { Site, type SiteServices } from './site';
import { isSite } from './version';

const SWEEP_MS = 250;
/** A folder's own name, and not a hidden one. */
const SITE_NAME = /^(?!node_modules$)[^.\\][^\\]*$/;

export class Sites {
  readonly #root: string;
  readonly #services: SiteServices;
  readonly #fetch: SiteFetchOptions | undefined;
  readonly #sites = new Map<string, Site>();
  /** What the folder held at its last listing, and what has changed since that listing began. */
  #listed: Set<string>;
  #changed = new Set<string>();
  #listing = false;
  #graceMs: number | undefined;
  readonly #sweeper: NodeJS.Timeout;
  readonly #watcher: FSWatcher | undefined;

  constructor(
    root: string,
    options: HandlerOptions,
    {
      isolation,
      ...rest
    }: { isolation: Isolation } & Pick<SiteServices, 'metrics' | 'log' | 'inspection'>,
  ) {
    const { defaults, codeCache, totalMemoryMb, idleMs = 60_000 } = options;
    const maxBytes = totalMemoryMb ? totalMemoryMb * 2 ** 20 : defaultTotalMemory();
    const budget = new MemoryBudget(maxBytes, idleMs);
    const tenantOptions = { isolation, codeCache, ...engineOf(options) };
    this.#root = root;
    this.#fetch = options.fetch;
    this.#services = { ...rest, defaults, tenantOptions, budget };
    this.#listed = new Set(readdirSync(root));
    if (rest.inspection) {
      rest.inspection.sites = {
        root,
        names: () => [...this.#listed].filter((name) => this.#isSite(name)),
        onAttach: (name) => this.find(name)?.prepareForDebugger(),
      };
    }
    // The first resolver loads a library, which would hold up the first request's neighbours.
    npmResolver(root);
    this.#sweeper = setInterval(this.#sweep.bind(this), SWEEP_MS).unref();
    try {
      this.#watcher = watch(root, { persistent: false }, (_, name) => {
        for (const names of [this.#listed, this.#changed]) names.add(name ?? '');
      }).on('error', () => undefined);
    } catch {
      // The kernel has no watch left. As on a network's file system, the next sweep sees new folders.
    }
  }

  find(name: string): Site | undefined {
    const known = this.#sites.get(name);
    if (known ?? !this.#listed.has(name)) return known;
    const path = join(this.#root, name);
    if (!this.#isSite(name)) {
      // It is not looked at again until the next listing.
      this.#listed.delete(name);
      return undefined;
    }
    const fetch = fetchOfSite(this.#fetch, name);
    const tenantOptions = { ...this.#services.tenantOptions, fetch };
    const site = new Site(name, path, { ...this.#services, tenantOptions });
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
    this.#watcher?.close();
    for (const site of this.#sites.values()) site.close();
  }

  #isSite(name: string): boolean {
    return SITE_NAME.test(name) && isSite(join(this.#root, name));
  }

  #sweep(): void {
    this.#services.budget.sweep();
    for (const site of this.#sites.values()) {
      site.trimQueue();
      if (site.unused && this.#sites.delete(site.name)) site.close();
    }
    if (!this.#listing) void this.#list();
  }

  async #list(): Promise<void> {
    this.#listing = true;
    this.#changed.clear();
    const names = await readdir(this.#root).catch(() => this.#listed);
    this.#listed = new Set([...names, ...this.#changed]);
    this.#listing = false;
  }
}
