// The tenant's modules by name, each loaded once, and what makes CommonJS and JSON modules linkable.
import { type Loader, type Steps, atOnce, graphOf } from '../../../protocol/linker';
import { type Unit, sourceOf, withFormat } from './compile';
import { load, resolve } from './fetch';

interface EsModule {
  name: string;
  record: ModuleRecord;
}

interface CommonJs {
  name: string;
  body: (...args: unknown[]) => unknown;
  module?: { exports: unknown; loaded: boolean; id: string };
  /** `engine.stopCount()` when it began to run. */
  startedAt?: number;
  /** It stands for `module.exports` in ES modules. */
  record?: ModuleRecord;
}

export type Entry = (EsModule | CommonJs) & {
  /** Once it has been linked. */
  imports?: Entry[];
};

/** engine/modules.h has the same numbers. */
export const Status = { unlinked: 0, linked: 1, running: 2, finished: 3 } as const;

const entries = new Map<string, Entry>();

export function compile(unit: Unit): Entry {
  const { name, cache } = unit;
  const source = sourceOf(unit);
  return withFormat(unit, (format) => {
    if (format === 'module') return { name, record: engine.compileModule(name, source, cache) };
    if (format !== 'json') return { name, body: engine.compileCommonJs(name, source, cache) };
    try {
      return {
        name,
        body: () => undefined,
        module: { exports: JSON.parse(source) as unknown, loaded: true, id: name },
      };
    } catch (error) {
      throw new SyntaxError(`${name}: ${(error as Error).message}`);
    }
  });
}

/** Makes `entry` what later imports of its name get. */
export function register(entry: Entry): void {
  entries.set(entry.name, entry);
}

export function* find(specifier: string, referrer: string, kind: string): Steps<Entry> {
  const resolved = yield* resolve(specifier, referrer, kind);
  const [name] = resolved;
  const known = entries.get(name);
  if (known) return known;
  const unit = yield* load(resolved);
  // Another import may have loaded it meanwhile.
  const entry = entries.get(name) ?? compile(unit);
  register(entry);
  return entry;
}

function requireFrom(referrer: string): (specifier: string) => unknown {
  const require = (specifier: string): unknown => {
    const entry = atOnce(find(specifier, referrer, 'require'));
    if ('body' in entry) return exportsOf(entry);
    void engine.evaluate(atOnce(link(entry)), true);
    return engine.namespace(entry.record);
  };
  return Object.assign(require, {
    resolve: (specifier: string) => atOnce(resolve(specifier, referrer, 'require'))[0],
  });
}

function exportsOf(entry: CommonJs): unknown {
  const { name } = entry;
  // One that is still running is in a cycle, unless it was stopped.
  if (entry.module && (entry.module.loaded || entry.startedAt === engine.stopCount())) {
    return entry.module.exports;
  }
  const module = { exports: {}, loaded: false, id: name };
  const folder = name.includes('/') ? name.slice(0, name.lastIndexOf('/')) : '.';
  entry.module = module;
  entry.startedAt = engine.stopCount();
  try {
    entry.body.call(module.exports, module.exports, requireFrom(name), module, name, folder);
    module.loaded = true;
  } finally {
    if (!module.loaded) delete entry.module;
  }
  return module.exports;
}

/** A CommonJS module runs here, because only then are its exports' names known. */
function recordOf(entry: Entry): ModuleRecord {
  if (!('body' in entry)) return entry.record;
  if (entry.record) return entry.record;
  const exports = exportsOf(entry) as Record<string, unknown>;
  const named = Object(exports) === exports && !Array.isArray(exports);
  const names = named ? Object.keys(exports).filter((name) => name !== 'default') : [];
  const values = names.map((name) => {
    try {
      return exports[name];
    } catch {
      // A getter that nobody has asked for yet must not fail the import.
      return undefined;
    }
  });
  return (entry.record = engine.synthesize(
    entry.name,
    ['default', ...names],
    [exports, ...values],
  ));
}

const LOADER: Loader<Entry> = {
  needsLinking: (entry) => !('body' in entry) && engine.statusOf(entry.record) === Status.unlinked,
  *importsOf(entry) {
    const imports = [];
    for (const specifier of engine.requests(recordOf(entry))) {
      imports.push(yield* find(specifier, entry.name, 'import'));
    }
    return imports;
  },
};

/** Loads all that `root` imports, and returns a module that can be evaluated. */
export function* link(root: Entry): Steps<ModuleRecord> {
  const graph = yield* graphOf(root, LOADER);
  const lists = [...graph].map(([entry, imports]) => [entry, ...imports].map(recordOf));
  engine.instantiate(recordOf(root), lists);
  for (const [entry, imports] of graph) entry.imports ??= imports;
  return recordOf(root);
}
