import type { Isolation } from '../addon/isolation';
import type { CallConfig, Request } from '../channel/call';
import type { Channel } from '../channel/channel';
import { type CallRequest, run, runSync } from '../handles/requests';
import { Sending } from '../handles/sending';
import type * as Inspect from '../inspector/inspect';
import type { InspectOptions, Inspector } from '../inspector/options';
import type { Host } from './host';
import { Lifecycle, originOf } from './lifecycle';
import { runLater, runNow } from './steps';
import type { StartWorker } from '../modules/compiler';
import type { Prepare } from '../modules/code-cache';
import type { ModuleFormat } from '../modules/source';
import { now } from '../base/clock';
import {
  callRequest,
  evalRequest,
  importRequest,
  loadRequest,
  moduleRequest,
  shareRequest,
} from './requests';
import { check, checkOptions } from '../base/check';
import {
  type CallOptions,
  ENGINE,
  type EvalOptions,
  type ImportOptions,
  type ModuleOptions,
  type ShareOptions,
  TENANT_RULES,
  type TenantOptions,
} from './options';
import { RequestKind } from '../protocol/schema';
import { type SharedBuffer, grant } from '../domain/shared-buffer';
import type { TenantStats } from './stats';
import { encode } from '../values/encode';
import { settingsOf } from './settings';
import type { Snapshot } from './snapshot';

export { ENGINE };

/** The key of a method for the package's own layers. Not public. */
export const LOAD = Symbol('load');
export const RUN = Symbol('run');
export const HOST = Symbol('host');
export const LIFECYCLE = Symbol('lifecycle');
export const START = Symbol('start');
export const CHECKPOINT = Symbol('checkpoint');
export const REBASE = Symbol('rebase');
export const RESET = Symbol('reset');
export const DISPOSE = Symbol('dispose');

/** A program that has finished just in time still gets this long for its `exit` listeners. */
const LEAST_EXIT_MS = 250;

/** For the code cache. */
const startWorker: StartWorker = async ({ path, memoryLimit, ...like }, modules) => {
  const options = { ...like, [ENGINE]: path, memoryMb: memoryLimit / 2 ** 20, modules };
  const tenant = await Tenant[START](options);
  return {
    run: (...request) => tenant[LOAD](...request),
    checkpoint: () => tenant[CHECKPOINT](),
    reset: () => tenant[RESET](),
    dispose: () => {
      tenant.dispose();
    },
  };
};

/**
 * A V8 Isolate in its own memory-protection domain.
 *
 * What a script throws is thrown as a copy. Donky's own failures are a {@link DonkyError}. The
 * asynchronous methods run the script on another thread, and those named `Sync` block this one.
 */
export class Tenant {
  /** The backend in use, with `auto` resolved. */
  readonly isolation: Isolation;
  readonly #host: Host;
  readonly #lifecycle: Lifecycle;
  readonly #prepare: Prepare | undefined;

  constructor(options: TenantOptions = {}) {
    checkOptions(options, TENANT_RULES);
    const origin = options.snapshot && originOf(options.snapshot);
    const settings = settingsOf(options, origin?.settings, startWorker);
    this.isolation = settings.engine.isolation;
    this.#prepare = settings.prepare;
    this.#lifecycle = new Lifecycle(settings, options.globals, origin);
    this.#host = this.#lifecycle.host;
    if (!(START in options)) runNow(this.#lifecycle.start(false));
  }

  /** Whether the tenant has ended, by `dispose()` or by a failure. */
  get disposed(): boolean {
    return !this.#channel.engine.alive;
  }

  /** Runs a script, and returns a copy of its last value, or of what that promise settles with. */
  async eval(source: string, options?: EvalOptions): Promise<unknown> {
    return this.#run(evalRequest(source, options, this.#prepare), this.#config(options));
  }

  evalSync(source: string, options?: EvalOptions): unknown {
    const request = evalRequest(source, options, this.#prepare);
    return this.#runSync(request, this.#config(options), options?.discardResult);
  }

  /** Calls one of the tenant's functions, such as `add` or `lib.add`, with copies of `args`. */
  async call(name: string, args: readonly unknown[] = [], options?: CallOptions): Promise<unknown> {
    const config = this.#config(options);
    return this.#run(callRequest(name, args, options, this.#host), config);
  }

  callSync(name: string, args: readonly unknown[] = [], options?: CallOptions): unknown {
    const config = this.#config(options);
    return this.#runSync(callRequest(name, args, options, this.#host), config);
  }

  /** Imports a module through the `modules` resolver. With `as`, that global gets its exports. */
  async import(specifier: string, options?: ImportOptions): Promise<void> {
    await this.#run(importRequest(specifier, options), this.#config(options));
  }

  importSync(specifier: string, options?: ImportOptions): void {
    this.#runSync(importRequest(specifier, options), this.#config(options));
  }

  /** Runs `source` as a module. With `as`, that global gets its exports. */
  async evalModule(source: string, options?: ModuleOptions): Promise<void> {
    await this.#run(moduleRequest(source, options, this.#prepare), this.#config(options));
  }

  evalModuleSync(source: string, options?: ModuleOptions): void {
    this.#runSync(moduleRequest(source, options, this.#prepare), this.#config(options));
  }

  /**
   * Adds globals, by the rules of the option `globals`. As with those that a script makes, a reset
   * removes them unless a checkpoint has them.
   */
  define(globals: Record<string, unknown>): void {
    check('globals', globals, TENANT_RULES.globals);
    this.#lifecycle.define(globals);
  }

  /**
   * Makes `buffer` the global `name`, as a SharedArrayBuffer, with no copy. Unless it is `writable`,
   * a write to it is a fault, which ends the tenant.
   */
  share(name: string, buffer: SharedBuffer, options?: ShareOptions): void {
    const request = shareRequest(name, buffer, options);
    const rights = options?.writable ? 'write' : 'read';
    this.#channel.throwIfEnded();
    grant(buffer, this.#channel.engine.domain, rights);
    this.#host.shares = new Map(this.#host.shares).set(buffer, rights);
    this.#channel.callSync(request, this.#config());
  }

  /**
   * Saves the tenant as it is, for `new Tenant({ snapshot })`. The tenant goes on unchanged. Only
   * `spaces` can do it, and not for a tenant that has a shared buffer.
   */
  snapshot(): Snapshot {
    return this.#lifecycle.snapshot();
  }

  /** Makes the present state the one that `reset()` returns to. Work that calls have left is dropped. */
  checkpoint(): void {
    runNow(this.#lifecycle.checkpoint(false));
  }

  /** Returns to the checkpoint, or without one to how the tenant began. Calls in progress fail. */
  reset(): void {
    runNow(this.#lifecycle.reset(false));
  }

  /** Listens for debuggers, such as Chrome's DevTools and VS Code, on this machine. */
  inspect(options?: InspectOptions): Promise<Inspector> {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- most hosts need never load it
    return (require('../inspector/inspect') as typeof Inspect).inspect(this.#lifecycle, options);
  }

  /** From the monitor's own count. It works after the tenant has ended, too. */
  stats(): TenantStats {
    return {
      ...this.#channel.engine.counts(),
      hostMemoryBytes: this.#host.account.used,
      memoryLimitBytes: this.#host.account.limit,
      calls: this.#lifecycle.calls,
    };
  }

  /** Ends the tenant and frees its memory. It is safe to call at any time, and again. */
  dispose(): void {
    this.#channel.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal Calls an export of engine/runtime/modules.ts. Functions and exposed objects in `args` stay in the host. */
  [LOAD](
    name: string,
    args: unknown[],
    timeoutMs?: number,
    signal?: AbortSignal,
  ): Promise<unknown> {
    const message = encode(name, args, {
      exportFunction: this.#host.export.bind(this.#host),
      handles: { describe: (value) => new Sending(this.#host).describeExposed(value) },
    });
    return this.#run(
      { kind: RequestKind.load, argument: 0, message },
      // A caller that gives it a time of its own means that for a turn too.
      this.#config({ timeoutMs, turnLimitMs: timeoutMs && Infinity, signal }),
    );
  }

  /** @internal Runs `source` as Node runs a program, to its end. Gives any `process.exitCode`. */
  async [RUN](source: string, filename: string, format: ModuleFormat): Promise<unknown> {
    // A debugger's pauses do not count.
    const time = (): number => now() - this.#channel.stoppedMs;
    const end = time() + this.#config().timeoutMs;
    const step = (request: Request, untilIdle: boolean): Promise<unknown> =>
      this.#run(
        request,
        this.#config({ untilIdle, timeoutMs: Math.max(end - time(), LEAST_EXIT_MS) }),
      );
    await this.#run(
      moduleRequest(source, { filename, format }, this.#prepare, 'main'),
      this.#config({ untilIdle: true }),
    );
    await step(loadRequest('finishProgram', [false], true), true);
    return step(loadRequest('finishProgram', [true], false), false);
  }

  /** @internal */
  get [HOST](): Host {
    return this.#host;
  }

  /** @internal */
  get [LIFECYCLE](): Lifecycle {
    return this.#lifecycle;
  }

  /** @internal As the constructor, `checkpoint()` and `reset()`, but the event loop goes on. */
  static async [START](options: TenantOptions): Promise<Tenant> {
    const tenant = new Tenant({ ...options, [START]: true } as TenantOptions);
    await runLater(tenant.#lifecycle.start(true));
    return tenant;
  }

  /** @internal */
  [CHECKPOINT](): Promise<void> {
    return runLater(this.#lifecycle.checkpoint(true));
  }

  /**
   * @internal As a checkpoint and a reset, but it gives a snapshot of that state. It does nothing if
   * the tenant cannot be cloned, or if it would have to drop work and may not.
   */
  async [REBASE](mayDrop: boolean): Promise<Snapshot | undefined> {
    const possible = this.#lifecycle.clonable && (mayDrop || !this.#channel.hasWork);
    return possible ? runLater(this.#lifecycle.rebase()) : undefined;
  }

  /** @internal */
  [RESET](): Promise<void> {
    return runLater(this.#lifecycle.reset(true));
  }

  /** @internal */
  [DISPOSE](): void {
    this.#channel.engine.disposeLater();
    this.dispose();
  }

  get #channel(): Channel {
    return this.#lifecycle.channel;
  }

  #run(request: CallRequest, config: CallConfig): Promise<unknown> {
    this.#lifecycle.calls++;
    return run(this.#channel, request, config);
  }

  #runSync(request: CallRequest, config: CallConfig, allowPending?: boolean): unknown {
    this.#lifecycle.calls++;
    return runSync(this.#channel, request, config, allowPending);
  }

  #config(options?: CallOptions): CallConfig {
    return this.#lifecycle.configOf(options);
  }
}
