// Engines that are started ahead, so that a site's first request waits only for its own code. Each has
// served a sample site, which has put in place the pages that a real one will write.
import type { Channel } from '../channel/channel';
import { SAMPLE_ENTRY, SAMPLE_REQUESTS, SITE_PROCESS } from '../protocol/sample-site';
import { FOR_SITE, type TenantOptions } from '../tenant/options';
import { runLater } from '../tenant/steps';
import { LIFECYCLE, LOAD, START, Tenant } from '../tenant/tenant';
import type { SiteConfig } from './config';

const SPARES_OF_A_KIND = 2;
const MAX_KINDS = 4;
/** While there is another, the site that has taken one gets the cores first. */
const HEAD_START_MS = 10;
const SAMPLE_MS = 10_000;
/** V8 has kept the code for the text that the image ran, and a real site needs the compiler's pages. */
const UNCOMPILED = { ...SAMPLE_ENTRY, source: `${SAMPLE_ENTRY.source}\n` };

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

/** The rest of an engine's options are the same for all the sites of a server. */
function kindOf(tenant: Tenant): string {
  const { memoryLimit, backgroundThreads, forNode } = tenant[LIFECYCLE].settings.engine;
  return [memoryLimit, backgroundThreads, forNode].join();
}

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
  await tenant[LOAD]('serve', [['./index.js', UNCOMPILED], {}, false, []], SAMPLE_MS);
  await Promise.all([
    ...SAMPLE_REQUESTS.map((request) => tenant[LOAD]('respond', [1, ...request], SAMPLE_MS)),
    tenant[LOAD]('forgetModules', [], SAMPLE_MS),
  ]);
}

/** The spares of one kind. */
class Supply {
  /** The oldest first. */
  readonly #spares: Spare[] = [];
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(private readonly options: TenantOptions) {}

  /** Settles when all the spares are ready, or have failed. */
  async fill(): Promise<void> {
    while (!this.#closed && this.#spares.length < SPARES_OF_A_KIND) {
      this.#spares.push(new Spare(unstarted(this.options)));
    }
    for (const { ready } of [...this.#spares]) await ready;
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    for (const spare of this.#spares.splice(0)) spare.dispose();
  }

  async take(): Promise<Channel | undefined> {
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

export class Spares {
  /** Settles when the first spares are ready. */
  readonly ready: Promise<void>;
  /** By kind, and the least recently used first. */
  readonly #supplies = new Map<string, Supply>();
  #closed = false;

  /** It begins with spares for sites that have `config`, and adds the kinds that others turn out to need. */
  constructor(
    private readonly shared: TenantOptions,
    config: SiteConfig,
  ) {
    const options = this.#optionsFor(config);
    const supply = new Supply(options);
    this.#supplies.set(kindOf(unstarted(options)), supply);
    this.ready = supply.fill();
  }

  /** As `Tenant[START]`, for a site that has `config`. */
  async start(options: TenantOptions, config: SiteConfig): Promise<Tenant> {
    const tenant = unstarted(options);
    const supply = options.snapshot || this.#closed ? undefined : this.#use(kindOf(tenant), config);
    await runLater(tenant[LIFECYCLE].start(true, undefined, await supply?.take()));
    return tenant;
  }

  close(): void {
    this.#closed = true;
    for (const supply of this.#supplies.values()) supply.close();
  }

  #optionsFor(config: SiteConfig): TenantOptions {
    return { ...engineOptionsOf({ ...config, env: {} }), ...this.shared, console: false };
  }

  #use(kind: string, config: SiteConfig): Supply {
    const supply = this.#supplies.get(kind) ?? new Supply(this.#optionsFor(config));
    this.#supplies.delete(kind);
    this.#supplies.set(kind, supply);
    for (const [oldest, each] of this.#supplies) {
      if (this.#supplies.size <= MAX_KINDS) break;
      this.#supplies.delete(oldest);
      each.close();
    }
    return supply;
  }
}
