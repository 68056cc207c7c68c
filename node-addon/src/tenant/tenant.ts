import { join } from 'node:path';
import { NATIVE_DIRECTORY } from '../addon/binding';
import type { Terms } from '../channel/call';
import { Engine, type EngineOptions } from '../channel/engine';
import { Scheduler } from '../channel/scheduler';
import { DonkyError } from '../base/errors';
import { Host } from './host';
import { type Isolation, resolveIsolation } from '../addon/isolation';
import { PREPARE } from '../modules/code-cache';
import { compilerFor } from '../modules/compiler';
import { ModuleServer } from '../modules/server';
import type { Unit } from '../modules/source';
import { openCall, openEval, openImport, openModule, openShare } from './requests';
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
import { NO_MESSAGE, type Opening, Request } from '../protocol/schema';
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

type Shares = Map<SharedBuffer, 'read' | 'write'>;

const UNTIMED = { timeoutMs: Infinity };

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
  readonly #timeoutMs: number;
  readonly #host: Host;
  readonly #globals: Buffer | undefined;
  readonly #prepare: (unit: Unit) => Unit;
  #engine: Engine;
  #scheduler: Scheduler;
  /** The buffers that it has, which must not be collected; and those that it had at the checkpoint. */
  #shares: Shares = new Map();
  #checkpoint: Shares | undefined;
  #calls = 0;

  constructor(options: TenantOptions = {}) {
    checkOptions(options, TENANT_RULES);
    const { codeCache, globals, fetch } = options;
    this.isolation = resolveIsolation(options.isolation ?? defaultIsolation());
    this.#timeoutMs = options.timeoutMs ?? 5000;
    this.#options = {
      path: engineOf(options)[ENGINE],
      isolation: this.isolation,
      memoryLimit: (options.memoryMb ?? 128) * 2 ** 20,
      graceMs: options.graceMs ?? 50,
      cpuBudgetMs: options.cpuBudgetMs ?? Infinity,
      protectCode: options.protectCode,
      backgroundThreads: options.backgroundThreads,
    };
    const compiler = codeCache && compilerFor(this.#options);
    this.#prepare = (unit) => (compiler ? codeCache[PREPARE](unit, compiler) : unit);
    const modules = new ModuleServer(options.modules, this.#prepare);
    this.#host = new Host(options, modules, this.#options.memoryLimit);
    this.#globals =
      (globals ?? fetch) &&
      encodeGlobals(fetch !== undefined, globals ?? {}, 'globals', this.#host.export);
    [this.#engine, this.#scheduler] = this.#boot();
  }

  /** Whether the tenant has ended, by `dispose()` or by a failure. */
  get disposed(): boolean {
    return !this.#engine.alive;
  }

  /** Runs a script, and returns a copy of its last value, or of what that promise settles with. */
  async eval(source: string, options?: EvalOptions): Promise<unknown> {
    return this.#run(openEval(source, options, this.#prepare), options);
  }

  evalSync(source: string, options?: EvalOptions): unknown {
    const opening = openEval(source, options, this.#prepare);
    return this.#runSync(opening, options, options?.discardResult);
  }

  /** Calls one of the tenant's functions, such as `add` or `lib.add`, with copies of `args`. */
  async call(name: string, args: readonly unknown[] = [], options?: CallOptions): Promise<unknown> {
    return this.#run(openCall(name, args, options), options);
  }

  callSync(name: string, args: readonly unknown[] = [], options?: CallOptions): unknown {
    return this.#runSync(openCall(name, args, options), options);
  }

  /** Imports a module through the `modules` resolver. With `as`, that global gets its exports. */
  async import(specifier: string, options?: ImportOptions): Promise<void> {
    await this.#run(openImport(specifier, options), options);
  }

  importSync(specifier: string, options?: ImportOptions): void {
    this.#runSync(openImport(specifier, options), options);
  }

  /** Runs `source` as a module. With `as`, that global gets its exports. */
  async evalModule(source: string, options?: ModuleOptions): Promise<void> {
    await this.#run(openModule(source, options, this.#prepare), options);
  }

  evalModuleSync(source: string, options?: ModuleOptions): void {
    this.#runSync(openModule(source, options, this.#prepare), options);
  }

  /**
   * Makes `buffer` the global `name`, as a SharedArrayBuffer, with no copy. Unless it is `writable`,
   * a write to it is a fault, which ends the tenant.
   */
  share(name: string, buffer: SharedBuffer, options?: ShareOptions): void {
    const opening = openShare(name, buffer, options);
    const rights = options?.writable ? 'write' : 'read';
    this.#scheduler.throwIfEnded();
    grant(buffer, this.#engine.domain, rights);
    this.#shares.set(buffer, rights);
    this.#scheduler.runSync(opening, { timeoutMs: this.#timeoutMs });
  }

  /** Makes the present state the one that `reset()` returns to. Work that calls have left is dropped. */
  checkpoint(): void {
    if (this.#scheduler.busy) {
      throw new DonkyError('ERR_DONKY_BUSY', 'A checkpoint cannot be taken during a call');
    }
    this.#scheduler.checkpoint();
    this.#checkpoint = new Map(this.#shares);
  }

  /** Returns to the checkpoint, or without one to the state of a new tenant. Calls in progress fail. */
  reset(): void {
    const old = this.#scheduler;
    old.quiesce('reset');
    const shares = new Map(this.#checkpoint);
    for (const buffer of this.#shares.keys()) {
      if (!buffer.disposed) grant(buffer, this.#engine.domain, shares.get(buffer) ?? 'none');
    }
    this.#shares = shares;
    if (this.#checkpoint) {
      this.#engine.reset();
      old.runSync({ request: Request.reseed, argument: 0, message: NO_MESSAGE }, UNTIMED);
      this.#engine.restartCpuCount();
    } else {
      [this.#engine, this.#scheduler] = this.#boot();
      old.dispose();
    }
  }

  /** From the monitor's own count. It works after the tenant has ended, too. */
  stats(): TenantStats {
    return {
      ...this.#engine.counts(),
      memoryLimitBytes: this.#options.memoryLimit,
      calls: this.#calls,
    };
  }

  /** Ends the tenant and frees its memory. It is safe to call at any time, and again. */
  dispose(): void {
    this.#scheduler.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal Calls an export of engine/runtime/modules.ts. Functions in `args` run in the host. */
  async [LOAD](name: string, args: unknown[], timeoutMs?: number): Promise<unknown> {
    const message = encode(name, args, { exportFunction: this.#host.export });
    return this.#run({ request: Request.load, argument: 0, message }, { timeoutMs });
  }

  /** @internal */
  get [HOST](): Host {
    return this.#host;
  }

  /** @internal As the constructor, `checkpoint()` and `reset()`, for the pool and the server. */
  static async [START](options: TenantOptions): Promise<Tenant> {
    return Promise.resolve(new Tenant(options));
  }

  /** @internal */
  async [CHECKPOINT](): Promise<void> {
    await Promise.resolve();
    this.checkpoint();
  }

  /** @internal */
  async [RESET](): Promise<void> {
    await Promise.resolve();
    this.reset();
  }

  #boot(): [Engine, Scheduler] {
    const engine = new Engine(this.#options);
    const scheduler = new Scheduler(engine, this.#host, this.#options.memoryLimit);
    const message = this.#globals;
    try {
      if (message) scheduler.runSync({ request: Request.define, argument: 0, message }, UNTIMED);
    } catch (error) {
      scheduler.dispose();
      throw error;
    }
    engine.restartCpuCount();
    return [engine, scheduler];
  }

  #terms(options?: CallOptions): Terms {
    this.#calls++;
    const timeoutMs = options?.timeoutMs ?? this.#timeoutMs;
    return { timeoutMs, signal: options?.signal, untilIdle: options?.untilIdle };
  }

  #run(opening: Opening, options?: CallOptions): Promise<unknown> {
    return this.#scheduler.run(opening, this.#terms(options));
  }

  #runSync(opening: Opening, options?: CallOptions, patient?: boolean): unknown {
    return this.#scheduler.runSync(opening, this.#terms(options), patient);
  }
}
