import type { AnyFunction } from './local-target';
import { moduleOf } from './module';
import { Transfer } from './options';
import type { Realm } from './realm';
import { Resource, type ScriptOrigin, sourceOf } from './resource';
import {
  type Handle,
  type Mode,
  type Operation,
  type ResourceHandle,
  type Transferable,
  handleOf,
} from './transferable';

interface CompileOptions extends ScriptOrigin {
  cachedData?: unknown;
  produceCachedData?: unknown;
  meta?: unknown;
}

interface ContextOptions {
  inspector?: unknown;
}

/** The options of `new Isolate`, once they have been checked. */
export interface IsolateConfig {
  memoryLimit: number;
  inspector: boolean;
  snapshot: Handle | undefined;
  onUnhandledRejection: AnyFunction | undefined;
  /** For `import()`: a reference to a function that gives a promise of a Module. */
  importer: Transferable;
}

export const DEFAULT_MB = 128;

/** What an isolate's handle can ask at any time, even while the isolate runs. */
export const STATES = ['isDisposed', 'cpuTime', 'wallTime', 'referenceCount', 'dispose'];

export const STATISTICS = [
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
];

export function unsupported(what: string): Error {
  const error = new Error(`Donky does not support ${what}`);
  return Object.assign(error, { code: 'ERR_DONKY_UNSUPPORTED' });
}

function functionOf(name: string, value: unknown): AnyFunction | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value !== 'function') throw new TypeError(`\`${name}\` must be a function`);
  return value as AnyFunction;
}

function importerOf(realm: Realm, load: AnyFunction): Transferable {
  const importer = async (specifier: unknown, referrer: unknown): Promise<unknown> => {
    if (typeof specifier !== 'string' || typeof referrer !== 'string') {
      throw new TypeError('A specifier must be a string');
    }
    return realm.settled(realm.apply(load, undefined, [specifier, referrer]), (module) => {
      const handle = { ...moduleOf(module), facts: [] };
      return realm.newToken(() => handle);
    });
  };
  return realm.pack(importer, Transfer.reference);
}

export function configOf(realm: Realm, options: unknown): IsolateConfig {
  options ??= {};
  if (typeof options !== 'object') throw new TypeError('The options must be an object');
  const given = options as Record<string, unknown>;
  const memoryLimit = given.memoryLimit ?? DEFAULT_MB;
  if (typeof memoryLimit !== 'number') throw new TypeError('`memoryLimit` must be a number');
  if (!(memoryLimit >= 8)) throw new Error('`memoryLimit` must be at least 8');
  const snapshot = handleOf(given.snapshot);
  if (given.snapshot && snapshot?.kind !== 'external') {
    throw new TypeError('`snapshot` must be an ExternalCopy to ArrayBuffer');
  }
  const [, onUnhandledRejection, load] = [
    'onCatastrophicError',
    'onUnhandledRejection',
    'importModuleDynamically',
  ].map((name) => functionOf(name, given[name]));
  const importer = load && importerOf(realm, load);
  return {
    memoryLimit,
    inspector: Boolean(given.inspector),
    snapshot,
    onUnhandledRejection,
    importer,
  };
}

export class BaseIsolate {
  readonly #resource: Resource;

  constructor(realm: Realm, handle: ResourceHandle) {
    this.#resource = new Resource(realm, this, handle, '');
  }

  get isDisposed(): unknown {
    return this.#ask('sync', 'isDisposed');
  }

  get cpuTime(): unknown {
    return this.#ask('sync', 'cpuTime');
  }

  get wallTime(): unknown {
    return this.#ask('sync', 'wallTime');
  }

  get referenceCount(): unknown {
    return this.#ask('sync', 'referenceCount');
  }

  createContext(options?: ContextOptions): unknown {
    return this.#createContext('async', options);
  }

  createContextSync(options?: ContextOptions): unknown {
    return this.#createContext('sync', options);
  }

  compileScript(code: string, options?: CompileOptions): unknown {
    return this.#resource.perform('async', () => this.#compile('compileScript', code, options));
  }

  compileScriptSync(code: string, options?: CompileOptions): unknown {
    return this.#resource.perform('sync', () => this.#compile('compileScript', code, options));
  }

  compileModule(code: string, options?: CompileOptions): unknown {
    return this.#resource.perform('async', () => this.#compile('compileModule', code, options));
  }

  compileModuleSync(code: string, options?: CompileOptions): unknown {
    return this.#resource.perform('sync', () => this.#compile('compileModule', code, options));
  }

  getHeapStatistics(): unknown {
    return this.#ask('async', 'statistics');
  }

  getHeapStatisticsSync(): unknown {
    return this.#ask('sync', 'statistics');
  }

  dispose(): void {
    this.#ask('sync', 'dispose');
  }

  #ask(mode: Mode, name: string): unknown {
    return this.#resource.perform(mode, () => ({ name, args: [] }));
  }

  #createContext(mode: Mode, options: ContextOptions | undefined): unknown {
    return this.#resource.perform(mode, (isolate) => {
      const inspector = Boolean(options?.inspector);
      if (inspector && this.#resource.realm.isOwn(isolate)) {
        throw unsupported('the inspector inside an isolate');
      }
      return { name: 'createContext', args: [inspector] };
    });
  }

  #compile(name: string, code: unknown, options: CompileOptions | undefined): Operation {
    const { realm, handle } = this.#resource;
    const given = options?.cachedData;
    const cache = handleOf(given);
    if (given && cache?.kind !== 'external') {
      throw new TypeError('`cachedData` must be an ExternalCopy[ArrayBuffer]');
    }
    const meta = name === 'compileModule' ? functionOf('meta', options?.meta) : undefined;
    if (meta && !realm.isOwn(handle.target)) {
      throw new Error('`meta` callback must belong to entered isolate');
    }
    return {
      name,
      args: [
        cache && 'serialized' in cache ? realm.packCache(cache.serialized) : undefined,
        options?.produceCachedData === true,
        meta && realm.pack(meta, Transfer.reference),
        ...sourceOf(code, options),
      ],
    };
  }
}
