// `donky serve --inspect`. Each site is a target, whether or not it has a tenant at the moment.
import { join } from 'node:path';
import { debuggeeOf } from '../inspector/inspect';
import { InspectorServer } from '../inspector/server';
import { Target } from '../inspector/target';
import { LIFECYCLE, type Tenant } from '../tenant/tenant';

export interface InspectionOptions {
  port: number;
  discovery: boolean;
  /** Each site waits for a debugger before it first loads its entry. */
  breakOnStart: boolean;
}

/** A site's target, and the one tenant of the site that its clients see. */
export class SiteTarget extends Target {
  /** Whether the site has yet to be loaded, and waits for a debugger. */
  waits = false;
  tenant: Tenant | undefined;

  constructor(
    name: string,
    private readonly folder: string,
  ) {
    super(name);
  }

  /** While it is set, the site keeps one tenant, and its requests wait for as long as it takes. */
  get active(): boolean {
    return this.attached || this.waits;
  }

  show(tenant: Tenant | undefined): void {
    this.tenant = tenant;
    this.debuggee = tenant && debuggeeOf(tenant[LIFECYCLE], this.folder);
  }

  async beforeLoad(): Promise<void> {
    if (this.waits) await this.waitForDebugger(true);
    this.waits = false;
  }
}

export class Inspection {
  /** Set by the server's sites. */
  sites: { root: string; names(): string[]; onAttach(name: string): void } | undefined;
  readonly #targets = new Map<string, SiteTarget>();
  #closed = false;

  private constructor(
    private readonly server: InspectorServer,
    private readonly options: InspectionOptions,
    private readonly announce: (name: string, url: string) => void,
  ) {
    server.refresh = this.refresh.bind(this);
  }

  static async open(
    options: InspectionOptions,
    announce: (name: string, url: string) => void,
  ): Promise<Inspection> {
    return new Inspection(await InspectorServer.open(options.port), options, announce);
  }

  /** Makes a target for each site that has none. */
  refresh(): void {
    const names = new Set(this.sites?.names());
    for (const name of names) this.targetOf(name);
    for (const [name, target] of this.#targets) {
      this.server.targets.set(target, this.options.discovery && names.has(name));
    }
  }

  targetOf(name: string): SiteTarget | undefined {
    let target = this.#targets.get(name);
    if (target ?? this.#closed) return target;
    target = new SiteTarget(name, join(this.sites?.root ?? '', name));
    target.waits = this.options.breakOnStart;
    target.onAttach = () => this.sites?.onAttach(name);
    this.#targets.set(name, target);
    this.server.targets.set(target, this.options.discovery);
    this.announce(name, this.server.urlOf(target));
    return target;
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    for (const target of this.#targets.values()) {
      target.waits = false;
      target.close('The server is closing');
      this.server.targets.delete(target);
    }
    this.server.release();
  }
}
