import { join } from 'node:path';
import { NATIVE_DIRECTORY } from '../addon/binding';
import type { CallConfig, Request } from '../channel/call';
import type { Channel } from '../channel/channel';
import type { EngineOptions } from '../channel/config';
import { Host } from './host';
import { Lifecycle, runLater, runNow } from './lifecycle';
import { type Isolation, resolveIsolation } from '../addon/isolation';
import { PREPARE } from '../modules/code-cache';
import { type Worker, compilerFor } from '../modules/compiler';
import { ModuleServer } from '../modules/server';
import type { ModuleResolver, Unit } from '../modules/source';
import { callRequest, evalRequest, importRequest, moduleRequest, shareRequest } from './requests';
import { checkOptions } from '../base/check';
import {
  type CallOptions,
  type EvalOptions,
  type ImportOptions,
  type ModuleOptions,
  type ShareOptions,
  TENANT_RULES,
  type TenantOptions,
  defaultIsolation,
} from './options';
import { RequestKind } from '../protocol/schema';
import { type SharedBuffer, grant } from '../domain/shared-buffer';
import type { TenantStats } from './stats';
import { encode } from '../values/encode';
import { encodeGlobals } from '../values/globals';

/** The key of an option that names another engine, for the containment tests. Not public. */
export const ENGINE = Symbol('engine');

export function engineOf(options: object): { [ENGINE]: string } {
  const given = (options as { [ENGINE]?: string })[ENGINE];
  return { [ENGINE]: given ?? join(NATIVE_DIRECTORY, 'donky-engine') };
}

/** The key of a method for the package's own layers. Not public. */
export const LOAD = Symbol('load');
export const HOST = Symbol('host');
export const START = Symbol('start');
export const CHECKPOINT = Symbol('checkpoint');
export const RESET = Symbol('reset');
export const DISPOSE = Symbol('dispose');

/** For the code cache. It outlives the tenant that `like` is from, and so holds nothing else of that. */
function startWorkerLike(like: EngineOptions): (modules: ModuleResolver) => Promise<Worker> {
  const { path, isolation, memoryLimit, protectCode, backgroundThreads } = like;
  const options = { [ENGINE]: path, isolation, protectCode, backgroundThreads };
  return async (modules) => {
    const tenant = await Tenant[START]({ ...options, memoryMb: memoryLimit / 2 ** 20, modules });
    return {
      run: (...request) => tenant[LOAD](...request),
      checkpoint: () => tenant[CHECKPOINT](),
      reset: () => tenant[RESET](),
      dispose: () => {
        tenant.dispose();
      },
    };
  };
}

/**
 * A V8 Isolate in its own memory-protection domain.
 *
 * What a script throws is thrown as a copy. Donky's own failures are a {@link DonkyError}. The
 * asynchronous methods run the script on another thread, and those named `Sync` block this one.
 */
export class Tenant {
  /** The backend in use, with `auto` resolved. */
  readonly isolation: Isolation;
  readonly #options: EngineOptions;
  readonly #defaults: CallConfig;
  readonly #host: Host;
  readonly #lifecycle: Lifecycle;
  readonly #prepare: (unit: Unit) => Unit;
  #calls = 0;

  constructor(options: TenantOptions = {}) {
    checkOptions(options, TENANT_RULES);
    const { codeCache, globals, fetch } = options;
    this.isolation = resolveIsolation(options.isolation ?? defaultIsolation());
    this.#defaults = {
      timeoutMs: options.timeoutMs ?? 5000,
      signal: undefined,
      untilIdle: undefined,
    };
    this.#options = {
      path: engineOf(options)[ENGINE],
      isolation: this.isolation,
      memoryLimit: (options.memoryMb ?? 128) * 2 ** 20,
      graceMs: options.graceMs ?? 50,
      cpuBudgetMs: options.cpuBudgetMs ?? Infinity,
      protectCode: options.protectCode,
      backgroundThreads: options.backgroundThreads,
    };
    const prepare = codeCache?.[PREPARE](
      compilerFor(this.#options, startWorkerLike(this.#options)),
    );
    const modules = new ModuleServer(options.modules, prepare);
    this.#prepare = modules.prepare;
    this.#host = new Host(options, modules, this.#options.memoryLimit);
    const message =
      (globals ?? fetch) &&
      encodeGlobals(fetch !== undefined, globals ?? {}, 'globals', this.#host.export);
    this.#lifecycle = new Lifecycle(this.#options, this.#host, message);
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
    return this.#run(callRequest(name, args, options), config);
  }

  callSync(name: string, args: readonly unknown[] = [], options?: CallOptions): unknown {
    const config = this.#config(options);
    return this.#runSync(callRequest(name, args, options), config);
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
   * Makes `buffer` the global `name`, as a SharedArrayBuffer, with no copy. Unless it is `writable`,
   * a write to it is a fault, which ends the tenant.
   */
  share(name: string, buffer: SharedBuffer, options?: ShareOptions): void {
    const request = shareRequest(name, buffer, options);
    const rights = options?.writable ? 'write' : 'read';
    this.#channel.throwIfEnded();
    grant(buffer, this.#channel.engine.domain, rights);
    this.#host.shares.set(buffer, rights);
    this.#channel.callSync(request, this.#defaults);
  }

  /** Makes the present state the one that `reset()` returns to. Work that calls have left is dropped. */
  checkpoint(): void {
    runNow(this.#lifecycle.checkpoint(false));
  }

  /** Returns to the checkpoint, or without one to the state of a new tenant. Calls in progress fail. */
  reset(): void {
    runNow(this.#lifecycle.reset(false));
  }

  /** From the monitor's own count. It works after the tenant has ended, too. */
  stats(): TenantStats {
    return {
      ...this.#channel.engine.counts(),
      hostMemoryBytes: this.#host.account.used,
      memoryLimitBytes: this.#options.memoryLimit,
      calls: this.#calls,
    };
  }

  /** Ends the tenant and frees its memory. It is safe to call at any time, and again. */
  dispose(): void {
    this.#channel.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal Calls an export of engine/runtime/modules.ts. Functions in `args` run in the host. */
  [LOAD](name: string, args: unknown[], timeoutMs?: number): Promise<unknown> {
    const message = encode(name, args, { exportFunction: this.#host.export });
    return this.#run({ kind: RequestKind.load, argument: 0, message }, this.#config({ timeoutMs }));
  }

  /** @internal */
  get [HOST](): Host {
    return this.#host;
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

  #run(request: Request, config: CallConfig): Promise<unknown> {
    this.#calls++;
    return this.#channel.call(request, config);
  }

  #runSync(request: Request, config: CallConfig, allowPending?: boolean): unknown {
    this.#calls++;
    return this.#channel.callSync(request, config, allowPending);
  }

  #config(options?: CallOptions): CallConfig {
    if (!options) return this.#defaults;
    const timeoutMs = options.timeoutMs ?? this.#defaults.timeoutMs;
    return { timeoutMs, signal: options.signal, untilIdle: options.untilIdle };
  }
}
