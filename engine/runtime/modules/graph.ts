// The tenant's modules, each loaded once. A call can be stopped at any point, so nothing here
// remembers work in progress: a later import does whatever is still missing.
import { Service } from '../../../protocol/schema';
import { type Unit, sourceOf, withFormat } from './compile';

/** Yields what the host answers, and wants it back once it has settled. */
export type Steps<T> = Generator<unknown, T, unknown>;

interface EsModule {
  name: string;
  id: ModuleId;
  imports?: Entry[];
  /** Whether it and all that it imports are linked. */
  ready?: boolean;
}

interface CommonJs {
  name: string;
  body: (...args: unknown[]) => unknown;
  module?: { exports: unknown; loaded: boolean; id: string };
  /** `engine.stopCount()` when it began to run. */
  startedAt?: number;
  /** It stands for `module.exports` in ES modules. */
  facade?: ModuleId;
}

export type Entry = EsModule | CommonJs;

const resolve = engine.hostFunction(Service.resolve);
const load = engine.hostFunction(Service.load);
const entries = new Map<string, Entry>();

export function compile(unit: Unit): Entry {
  const { name, cache } = unit;
  const source = sourceOf(unit);
  return withFormat(unit, (format) => {
    if (format === 'module') return { name, id: engine.compileModule(name, source, cache) };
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
  const name = (yield resolve(specifier, referrer, kind)) as string;
  const unit = entries.has(name) ? undefined : yield load(name);
  // Another import may have loaded it meanwhile.
  const entry = entries.get(name) ?? compile(unit as Unit);
  register(entry);
  return entry;
}

function atOnce<T>(steps: Steps<T>): T {
  let step = steps.next();
  while (!step.done) {
    if (step.value instanceof Promise) {
      step.value.catch(() => undefined);
      throw new TypeError("require() cannot wait for the host's resolver, which is asynchronous.");
    }
    step = steps.next(step.value);
  }
  return step.value;
}

function requireFrom(referrer: string): (specifier: string) => unknown {
  const require = (specifier: string): unknown => {
    const entry = atOnce(find(specifier, referrer, 'require'));
    if ('body' in entry) return exportsOf(entry);
    void engine.evaluate(atOnce(link(entry)), true);
    return engine.namespace(entry.id);
  };
  return Object.assign(require, {
    resolve: (specifier: string) => resolve(specifier, referrer, 'require'),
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
function idOf(entry: Entry): ModuleId {
  if ('id' in entry) return entry.id;
  if (entry.facade !== undefined) return entry.facade;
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
  return (entry.facade = engine.synthesize(
    entry.name,
    ['default', ...names],
    [exports, ...values],
  ));
}

/** Loads all that `root` imports, and returns a module that can be evaluated. */
export function* link(root: Entry): Steps<ModuleId> {
  const found = new Set([root]);
  const unlinked: [EsModule, Entry[]][] = [];
  for (const entry of found) {
    if ('body' in entry || entry.ready) continue;
    const imports = entry.imports ?? [];
    if (!entry.imports) {
      for (const specifier of engine.requests(entry.id)) {
        imports.push(yield* find(specifier, entry.name, 'import'));
      }
    }
    unlinked.push([entry, (entry.imports = imports)]);
    for (const each of imports) found.add(each);
  }
  for (const [entry, imports] of unlinked) engine.link(entry.id, imports.map(idOf));
  for (const [entry] of unlinked) entry.ready = true;
  return idOf(root);
}
