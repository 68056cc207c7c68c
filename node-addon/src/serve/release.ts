// One version of a site, with the instances that run it, the snapshot that they start from, and the
// pause after a start that has failed.
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../base/clock';
import type { TenantOptions } from '../tenant/options';
import { type StopReason, ownTurn } from '../tenant/pool';
import { Template } from '../tenant/template';
import type { SiteConfig } from './config';
import type { Instance } from './instance';
import type { MemoryBudget } from './memory-budget';
import type { Spares } from './spares';
import { type Source, Version } from './version';
import { type WarmUpListener, warmUp } from './warm-up';

/** So that a tenant that always dies, or never starts, cannot keep the server busy. */
const RESTART_MS = 100;
const RETRY_MS = { least: 500, most: 30_000 };
/** An instance that starts this soon after a death is a replacement. */
const REPLACEMENT_MS = 1000;
/** Starts that are closer together than this each wait for a turn of their own. */
const BURST_MS = 5;

let lastStartAt = -Infinity;

export interface ReleaseServices {
  tenantOptions: TenantOptions;
  defaults: Partial<SiteConfig> | undefined;
  budget: MemoryBudget;
  spares: Spares;
  /** Adds the bindings to a version, for all its instances. It fails if the operator's function does. */
  bind?: (site: string, source: Source) => Promise<Source>;
}

/** What a release needs of its site. */
export interface ReleaseSite extends WarmUpListener {
  readonly name: string;
  readonly path: string;
  readonly services: ReleaseServices;
  /** When one of its instances last died. */
  readonly diedAt: number;
  newInstance(source: Source): Instance;
}

/** For the start that reads the folder. A release whose first start has failed has no other. */
interface FirstStart {
  onRead(): void;
  /** The instance takes no request before this has settled. */
  onLoaded(): Promise<void>;
  onReady(): void;
}

export class Release {
  readonly version: Version;
  /** Once the folder has been read, if it is valid. */
  source: Source | undefined;
  /** When the start in progress began. */
  startingSince: number | undefined;
  /** How long the last start took, of those that loaded the entry. */
  loadMs = 0;
  retryAt = -Infinity;
  closed = false;
  /** The oldest counts the snapshot as its own memory. */
  readonly #instances = new Set<Instance>();
  #template: Template | undefined;
  #snapshotBytes = 0;
  /** What a warm-up takes while it runs, and then what it has added to the snapshot. */
  #warmUpBytes = 0;

  /** `failures` are those of earlier readings of the same files. */
  constructor(
    private readonly site: ReleaseSite,
    public failures = 0,
  ) {
    this.version = new Version(site.path, site.services.budget.versions);
  }

  /** Whether an instance can start as a clone. */
  get saved(): boolean {
    return this.#template?.saved === true;
  }

  get running(): boolean {
    return this.#instances.size > 0 || this.startingSince !== undefined;
  }

  /** Whether its last failure is recent enough to lengthen the next pause. */
  get failing(): boolean {
    return now() < this.retryAt + RETRY_MS.most;
  }

  /** Starts an instance. It gives undefined if the release is closed meanwhile. */
  async start(first?: FirstStart): Promise<Instance | undefined> {
    this.startingSince = now();
    try {
      const pause = this.site.diedAt + RESTART_MS - now();
      if (pause > 0) await sleep(pause);
      // A start that is alone cannot hold the event loop.
      const inBurst = now() < lastStartAt + BURST_MS;
      lastStartAt = now();
      await (inBurst ? ownTurn() : undefined);
      const source = this.source ?? (await this.#read(first));
      const instance = await this.#startInstance(source, first);
      [this.failures, this.retryAt] = [0, -Infinity];
      first?.onReady();
      return instance;
    } catch (error) {
      if (this.closed) return undefined;
      this.retryAt = now() + Math.min(RETRY_MS.least * 2 ** this.failures++, RETRY_MS.most);
      throw error;
    } finally {
      this.startingSince = undefined;
    }
  }

  /** Its instances finish their requests, and one that is loading is stopped. */
  close(): void {
    this.closed = this.version.outdated = true;
    this.#template?.dispose();
    for (const instance of [...this.#instances]) {
      if (instance.state === 'starting') instance.stop('failed');
      else instance.retire();
    }
    if (this.#instances.size === 0) this.version.discard();
  }

  /** For when it has no instance. */
  dropSnapshot(): void {
    this.#template?.dispose();
    this.#template = undefined;
    this.#snapshotBytes = this.#warmUpBytes = 0;
  }

  #throwIfClosed(): void {
    if (this.closed) throw new Error('The version has been replaced');
  }

  async #read(first: FirstStart | undefined): Promise<Source> {
    const { name, services } = this.site;
    this.#throwIfClosed();
    const source = (this.source = this.version.read(services.defaults));
    first?.onRead();
    return (this.source = (await services.bind?.(name, source)) ?? source);
  }

  async #startInstance(source: Source, first: FirstStart | undefined): Promise<Instance> {
    this.#throwIfClosed();
    const { budget, spares, tenantOptions } = this.site.services;
    const template = (this.#template ??= this.#newTemplate(source));
    const instance = this.site.newInstance(source);
    const began = now();
    this.#instances.add(instance);
    instance.tellRelease = this.#onStop.bind(this, instance);
    await instance.start(
      template,
      (snapshot) =>
        budget.admit(instance, () => instance.createTenant({ ...tenantOptions, snapshot }, spares)),
      async () => {
        await instance.load();
        this.loadMs = now() - began;
        await first?.onLoaded();
      },
    );
    if (template.saved) this.#snapshotBytes ||= instance.chargedBytes;
    else if (source.config.fresh) instance.savedBytes = instance.chargedBytes;
    instance.lastUsed = now();
    this.#countSnapshot();
    return instance;
  }

  /** After a death, the snapshot stays for the replacement. */
  #onStop(instance: Instance, reason: StopReason): void {
    this.#instances.delete(instance);
    if (this.#instances.size > 0) this.#countSnapshot();
    else if (this.closed) this.version.discard();
    else if (reason !== 'died') this.dropSnapshot();
  }

  #countSnapshot(): void {
    const [oldest] = this.#instances;
    const bytes = this.#snapshotBytes + this.#warmUpBytes;
    if (!oldest || bytes === 0 || oldest.savedBytes === bytes) return;
    oldest.savedBytes = bytes;
    this.site.services.budget.measure(oldest);
  }

  /**
   * A site that is not fresh has one instance, and a snapshot would only add to its memory. It needs
   * further ones only if they die, so a replacement is saved.
   */
  #newTemplate({ config }: Source): Template {
    const onMemory = (bytes: number): void => {
      this.#warmUpBytes = bytes;
      this.#countSnapshot();
    };
    if (config.fresh) return new Template('always', warmUp(config.warmUp, this.site, onMemory));
    return new Template(now() > this.site.diedAt + REPLACEMENT_MS ? 'never' : 'if idle');
  }
}
