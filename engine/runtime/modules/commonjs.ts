// Runs CommonJS modules, and gives them `module` and `require` as Node does.
import { type Steps, atOnce } from '../../../protocol/linker';
import { isBuiltIn } from './built-ins';
import { type CommonJs, type EsModule, type NodeModule, entries, isEs, main } from './entry';
import { isNotFound, withCode } from './errors';
import { filenameOf, folderOf, isRelative } from './names';
import { find, locate } from './registry';

type Require = (specifier: unknown) => unknown;

/** The `node_modules` folders that Node would search from `folder`. */
export function pathsFrom(folder: string): string[] {
  const paths = [];
  for (let each = folder; each !== '/' && each !== '.'; each = folderOf(each)) {
    if (!each.endsWith('/node_modules')) paths.push(`${each}/node_modules`);
  }
  return [...paths, '/node_modules'];
}

function checked(specifier: unknown): string {
  if (typeof specifier !== 'string') {
    throw withCode(new TypeError("A module's name must be a string."), 'ERR_INVALID_ARG_TYPE');
  }
  if (specifier !== '') return specifier;
  throw withCode(new TypeError("A module's name must not be empty."), 'ERR_INVALID_ARG_VALUE');
}

function forRequire<T>(steps: Steps<T>, referrer: string): T {
  try {
    return atOnce(steps);
  } catch (error) {
    if (!isNotFound(error)) throw error;
    throw Object.assign(error, { code: 'MODULE_NOT_FOUND', requireStack: [filenameOf(referrer)] });
  }
}

function resolveFrom(referrer: string, given: unknown, paths?: string[]): string {
  const specifier = checked(given);
  const referrers = paths?.map((path) => `${path.replace(/^\/|\/$/g, '')}/-`.replace(/^\//, ''));
  let failure;
  for (const each of referrers?.length ? referrers : [referrer]) {
    try {
      const found = forRequire(locate(specifier, each, 'require'), referrer);
      return found ? filenameOf(found[0][0]) : specifier;
    } catch (error) {
      failure ??= error;
    }
  }
  if (isBuiltIn(specifier)) withCode(failure as Error, 'MODULE_NOT_FOUND');
  throw failure;
}

export class CommonJsLoader {
  /** `require.cache`. A script may delete a module from it, or put one there. */
  readonly cache = Object.create(null) as Record<string, NodeModule | undefined>;
  readonly #requireEs: (entry: EsModule) => unknown;

  constructor(requireEs: (entry: EsModule) => unknown) {
    this.#requireEs = requireEs;
  }

  requireFrom(referrer: string, parent?: NodeModule): Require {
    const require: Require = (specifier) => this.#require(checked(specifier), referrer, parent);
    const resolve = (specifier: unknown, options?: { paths?: string[] }): string =>
      resolveFrom(referrer, specifier, options?.paths);
    resolve.paths = (specifier: unknown): string[] | null => {
      if (isBuiltIn(checked(specifier))) return null;
      const folder = folderOf(filenameOf(referrer));
      return isRelative(checked(specifier)) ? [folder] : pathsFrom(folder);
    };
    return Object.assign(require, {
      resolve,
      main: main.entry && !isEs(main.entry) ? main.entry.module : undefined,
      extensions: Object.create(null) as object,
      cache: this.cache,
    });
  }

  exportsOf(entry: CommonJs, parent?: NodeModule): unknown {
    const { name, body } = entry;
    // One that is still running is in a cycle, unless it was stopped.
    if (!body || entry.module?.loaded || (entry.module && entry.startedAt === engine.stopCount())) {
      return entry.module?.exports;
    }
    const [filename, isMain] = [filenameOf(name), entry === main.entry];
    const path = folderOf(filename);
    const id = isMain ? '.' : filename;
    const module = {
      id,
      path,
      exports: {},
      filename,
      loaded: false,
      children: [],
      paths: pathsFrom(path),
    };
    entry.module = module;
    entry.startedAt = engine.stopCount();
    const require = this.requireFrom(name, module);
    Object.defineProperties(module, {
      parent: { value: isMain ? null : parent, writable: true, configurable: true },
      require: { value: require, writable: true, configurable: true },
    });
    // A module with no name of its own must stay free to be collected.
    if (entries.get(name) === entry) this.cache[filename] = module;
    parent?.children.push(module);
    try {
      body.call(module.exports, module.exports, require, module, filename, path);
      module.loaded = true;
    } finally {
      if (!module.loaded) {
        entry.module = undefined;
        if (this.cache[filename] === module) Reflect.deleteProperty(this.cache, filename);
        if (parent) parent.children = parent.children.filter((each) => each !== module);
      }
    }
    return module.exports;
  }

  #require(specifier: string, referrer: string, parent: NodeModule | undefined): unknown {
    const entry = forRequire(find(specifier, referrer, 'require'), referrer);
    if (isEs(entry))
      return entry.compiled ? this.exportsOf(entry.compiled) : this.#requireEs(entry);
    if (entries.get(entry.name) !== entry) return this.exportsOf(entry);
    const filename = filenameOf(entry.name);
    const cached = this.cache[filename];
    if (cached && cached !== entry.module) return cached.exports;
    if (!cached && entry.module && entry.startedAt !== undefined) {
      // The script has deleted it, to have it loaded again.
      entries.delete(entry.name);
      return this.#require(specifier, referrer, parent);
    }
    if (!entry.body) {
      entry.startedAt = 0;
      this.cache[filename] = entry.module;
    }
    return this.exportsOf(entry, parent);
  }
}
