// Engines that are started ahead, so that a site's first request waits only for its own code. Each has
// served a sample site, which has put in place the pages that a real one will write.
import type { Channel } from '../channel/channel';
import type { EngineOptions } from '../channel/config';
import { SAMPLE_ENTRY, SAMPLE_REQUESTS, SITE_PROCESS } from '../protocol/sample-site';
import { FOR_SITE, type TenantOptions } from '../tenant/options';
import { runLater } from '../tenant/steps';
import { LIFECYCLE, LOAD, START, Tenant } from '../tenant/tenant';
import type { SiteConfig } from './config';

const SPARES = 2;
/** While there is another, the site that has taken one gets the cores first. */
const HEAD_START_MS = 10;
const SAMPLE_MS = 10_000;

/** The options of a site's tenant that its engine starts with. */
export function engineOptionsOf({ memoryMb, fresh, nodeCompat, env }: SiteConfig): TenantOptions {
  const texts = Object.entries(env).filter(([, value]) => typeof value === 'string');
  return {
    [FOR_SITE]: true,
    memoryMb,
    // A checkpoint must wait for them, and a reset after them is slower.
    backgroundThreads: fresh ? 0 : undefined,
    // Without NODE_ENV, libraries such as React load their builds for development.
    nodeCompat: nodeCompat && { env: { ...SITE_PROCESS.env, ...Object.fromEntries(texts) } },
  } as TenantOptions;
}

/** The rest is the same for all the sites of a server. */
const isSameKind = (a: EngineOptions, b: EngineOptions): boolean =>
  a.snapshot === b.snapshot &&
  a.memoryLimit === b.memoryLimit &&
  a.backgroundThreads === b.backgroundThreads &&
  a.forNode === b.forNode;

const unstarted = (options: TenantOptions): Tenant =>
  new Tenant({ ...options, [START]: true } as TenantOptions);

class Spare {
  /** Once a site waits for it, the sample would only make that wait longer. */
  wanted = false;
  /** Undefined if it could not be started. */
  readonly ready: Promise<Channel | undefined>;
  #channel: Channel | undefined;

  constructor(tenant: Tenant) {
    this.ready = this.#prepare(tenant);
  }

  dispose(): void {
    this.wanted = true;
    this.#channel?.dispose();
    void this.ready.then((channel) => channel?.dispose());
  }

  async #prepare(tenant: Tenant): Promise<Channel | undefined> {
    try {
      await runLater(tenant[LIFECYCLE].start(true));
      const channel = (this.#channel = tenant[LIFECYCLE].channel);
      if (!this.wanted) await serveSample(tenant);
      await channel.quiesce('reset', true);
      channel.handOver();
      return channel;
    } catch {
      // A site starts an engine for itself then, and reports what is wrong.
      this.#channel?.dispose();
      return undefined;
    }
  }
}

async function serveSample(tenant: Tenant): Promise<void> {
  await tenant[LOAD]('serve', [['./index.js', SAMPLE_ENTRY], {}, false, []], SAMPLE_MS);
  await Promise.all([
    ...SAMPLE_REQUESTS.map((request) => tenant[LOAD]('respond', [1, ...request], SAMPLE_MS)),
    tenant[LOAD]('forgetModules', [], SAMPLE_MS),
  ]);
}

export class Spares {
  readonly #options: TenantOptions;
  readonly #kind: EngineOptions;
  /** The oldest first. */
  readonly #spares: Spare[] = [];
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  /** They suit the sites that have the same `memoryMb`, `fresh` and `nodeCompat` as `config`. */
  constructor(options: TenantOptions, config: SiteConfig) {
    this.#options = { ...engineOptionsOf({ ...config, env: {} }), ...options, console: false };
    this.#kind = unstarted(this.#options)[LIFECYCLE].settings.engine;
  }

  /** Settles when all the spares are ready, or have failed. */
  async fill(): Promise<void> {
    while (!this.#closed && this.#spares.length < SPARES) {
      this.#spares.push(new Spare(unstarted(this.#options)));
    }
    for (const { ready } of [...this.#spares]) await ready;
  }

  /** As `Tenant[START]`. */
  async start(options: TenantOptions): Promise<Tenant> {
    const tenant = unstarted(options);
    const lifecycle = tenant[LIFECYCLE];
    const spare = isSameKind(lifecycle.settings.engine, this.#kind)
      ? await this.#take()
      : undefined;
    await runLater(lifecycle.start(true, undefined, spare));
    return tenant;
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    for (const spare of this.#spares.splice(0)) spare.dispose();
  }

  async #take(): Promise<Channel | undefined> {
    const spare = this.#spares.shift();
    clearTimeout(this.#timer);
    const refill = (): void => void this.fill();
    if (this.#spares.length === 0) setImmediate(refill);
    else this.#timer = setTimeout(refill, HEAD_START_MS).unref();
    if (!spare) return undefined;
    spare.wanted = true;
    const channel = await spare.ready;
    // Something outside may have killed it while it waited.
    if (channel?.engine.alive) return channel;
    channel?.dispose();
    return undefined;
  }
}
