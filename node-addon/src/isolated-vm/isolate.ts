import { Transfer } from '../protocol/isolated-vm/options';
import type { Operation, Completion, Transferable } from '../protocol/isolated-vm/transferable';
import { Context, Script } from './context';
import { Guest } from './guest';
import { type ExternalCopy, HOST } from './host-realm';
import { Module } from './module';
import {
  type Made,
  type ScriptInfo,
  cachedSourceOf,
  keepInHost,
  madeBy,
  unsupported,
} from './resource';
import { SCRIPTS_TIMEOUT_MS, type SnapshotScriptInfo, createSnapshot, startFrom } from './snapshot';

export interface IsolateOptions {
  /** In MiB; 128 by default, and at least 8. The engine gets 8 more, for itself. */
  memoryLimit?: number | undefined;
  inspector?: boolean | undefined;
  /** From `Isolate.createSnapshot`. */
  snapshot?: ExternalCopy<ArrayBuffer> | undefined;
  /** Never called, because no failure of an isolate's is the process's. */
  onCatastrophicError?: ((message: string) => void) | undefined;
  onUnhandledRejection?: ((reason: unknown) => void) | undefined;
  importModuleDynamically?:
    ((specifier: string, referrer: string) => Module | Promise<Module>) | undefined;
}

const STATISTICS = [
  'total_heap_size',
  'total_heap_size_executable',
  'total_physical_size',
  'total_available_size',
  'used_heap_size',
  'heap_size_limit',
  'malloced_memory',
  'peak_malloced_memory',
  'does_zap_garbage',
  'externally_allocated_size',
] as const;

export type HeapStatistics = Record<(typeof STATISTICS)[number], number>;

const ENGINE_MB = 8;
const DEFAULT_MB = 128;
const MAX_MB = 4096;

const bytesFor = (memoryLimit: number): number =>
  Math.min(Math.ceil(memoryLimit) + ENGINE_MB, MAX_MB) * 2 ** 20;

/** An operation, and what to make of its completion. */
type Task<T> = [Operation, (completion: Completion) => T];

/** For the guest's `import()`: a function that gives a reference to a module's exports. */
function importerOf({ importModuleDynamically: load }: IsolateOptions): Transferable {
  if (!load) return undefined;
  const importer = async (specifier: unknown, referrer: unknown): Promise<object> => {
    if (typeof specifier !== 'string' || typeof referrer !== 'string') {
      throw new TypeError('A specifier must be a string');
    }
    const module: unknown = await load(specifier, referrer);
    if (!(module instanceof Module)) throw new TypeError('Resolved dependency was not `Module`');
    return module.namespace.derefInto();
  };
  return HOST.pack(importer, Transfer.reference);
}

/** A V8 Isolate in its own memory-protection domain. DONKY_ISOLATION chooses the backend. */
export class Isolate {
  readonly #guest: Guest;
  readonly #importer: Transferable;
  /** Making a context may run a snapshot's scripts. */
  readonly #contextTimeout: number | undefined;

  constructor(options?: IsolateOptions) {
    const { memoryLimit = DEFAULT_MB, inspector, snapshot } = (options ??= {});
    if (inspector) throw unsupported('the inspector');
    if (typeof memoryLimit !== 'number') throw new TypeError('`memoryLimit` must be a number');
    if (!(memoryLimit >= 8)) throw new Error('`memoryLimit` must be at least 8');
    this.#importer = importerOf(options);
    const bytes = bytesFor(memoryLimit);
    this.#guest = snapshot ? startFrom(snapshot, bytes, options) : new Guest(bytes, options);
    this.#contextTimeout = snapshot ? SCRIPTS_TIMEOUT_MS : undefined;
    keepInHost(this);
  }

  /**
   * For the option `snapshot`: each context of such an isolate has what `scripts` define. `warmUp`
   * runs after them in a context that is thrown away, so that the functions that it calls are compiled.
   */
  static createSnapshot(
    scripts: readonly SnapshotScriptInfo[],
    warmUp?: string,
  ): ExternalCopy<ArrayBuffer> {
    return createSnapshot(scripts, warmUp, { usual: bytesFor(DEFAULT_MB), most: bytesFor(MAX_MB) });
  }

  get isDisposed(): boolean {
    return !this.#guest.link.alive;
  }

  /** In nanoseconds. */
  get cpuTime(): bigint {
    return BigInt(Math.round(this.#alive().link.cpuMs * 1e6));
  }

  /** In nanoseconds. */
  get wallTime(): bigint {
    return BigInt(Math.round(this.#alive().link.wallMs * 1e6));
  }

  /** The isolate's values, contexts, scripts and modules that the host holds. */
  get referenceCount(): number {
    return this.#alive().held.count;
  }

  async createContext(options?: { inspector?: boolean }): Promise<Context> {
    return this.#run(this.#context(options));
  }

  createContextSync(options?: { inspector?: boolean }): Context {
    return this.#runSync(this.#context(options));
  }

  async compileScript(code: string, options?: ScriptInfo): Promise<Script> {
    return this.#run(this.#script(code, options));
  }

  compileScriptSync(code: string, options?: ScriptInfo): Script {
    return this.#runSync(this.#script(code, options));
  }

  async compileModule(code: string, options?: ScriptInfo): Promise<Module> {
    return this.#run(this.#module(code, options));
  }

  compileModuleSync(code: string, options?: ScriptInfo): Module {
    return this.#runSync(this.#module(code, options));
  }

  /** The isolate's own account, which a compromised one can falsify. */
  async getHeapStatistics(): Promise<HeapStatistics> {
    return this.#run(this.#statistics());
  }

  getHeapStatisticsSync(): HeapStatistics {
    return this.#runSync(this.#statistics());
  }

  createInspectorSession(): never {
    throw unsupported('the inspector');
  }

  startCpuProfiler(): never {
    throw unsupported('the CPU profiler');
  }

  stopCpuProfiler(): Promise<never> {
    return Promise.reject(unsupported('the CPU profiler'));
  }

  dispose(): void {
    if (this.isDisposed) throw new Error('Isolate is already disposed');
    this.#guest.link.dispose();
  }

  #alive(): Guest {
    if (this.isDisposed) throw new Error('Isolate is disposed');
    return this.#guest;
  }

  async #run<T>([operation, finish]: Task<T>): Promise<T> {
    return finish(await this.#guest.async(operation));
  }

  #runSync<T>([operation, finish]: Task<T>): T {
    return finish(this.#guest.sync(operation));
  }

  #make<T>(
    Type: new (...made: Made) => T,
    name: string,
    args: Transferable[],
    timeout?: number,
  ): Task<T> {
    return [{ name, args, timeout }, (completion) => new Type(...madeBy(this.#guest, completion))];
  }

  #context(options: { inspector?: boolean } | undefined): Task<Context> {
    if (options?.inspector) throw unsupported('the inspector');
    return this.#make(Context, 'createContext', [this.#importer], this.#contextTimeout);
  }

  #script(code: string, options: ScriptInfo | undefined): Task<Script> {
    return this.#make(Script, 'compileScript', cachedSourceOf(code, options));
  }

  #module(code: string, options: ScriptInfo | undefined): Task<Module> {
    if (options && 'meta' in options && options.meta) throw unsupported('the option `meta`');
    return this.#make(Module, 'compileModule', cachedSourceOf(code, options));
  }

  #statistics(): Task<HeapStatistics> {
    return [
      { name: 'statistics', args: [] },
      (completion) => {
        const numbers = Object(HOST.resultOf(completion)) as unknown[];
        const entries = STATISTICS.map((name, i) => {
          const number = numbers[i];
          return [name, typeof number === 'number' ? number : 0];
        });
        return Object.fromEntries(entries) as HeapStatistics;
      },
    ];
  }
}

// eslint-disable-next-line @typescript-eslint/no-extraneous-class -- isolated-vm's name
export class NativeModule {
  constructor(filename: string) {
    throw unsupported(`native modules, such as ${filename}`);
  }
}
