// `import.meta`, and the module `node:module`.
import { atOnce } from '../../../protocol/linker';
import { BARE_NAMES, isBuiltIn } from './built-ins';
import { pathsFrom } from './commonjs';
import { entries, isEs, main } from './entry';
import { isNotFound, withCode } from './errors';
import { commonJs } from './link';
import { asLocation, filenameOf, folderOf, isRelative, urlOf } from './names';
import { locate } from './registry';

function resolveToUrl(specifier: string, referrer: string): string {
  try {
    const found = atOnce(locate(specifier, referrer, 'import'));
    return found ? urlOf(found[0][0]) + found[1] : specifier.replace(/^(?:node:)?/, 'node:');
  } catch (error) {
    // As in Node, only a package has to exist.
    const isPath = isRelative(specifier) || specifier[0] === '/';
    const url = engine.parseUrl(specifier, isPath ? urlOf(referrer) : undefined);
    if (url === undefined || !(isPath || isNotFound(error))) throw error;
    return url;
  }
}

export function initializeMeta(meta: Record<string, unknown>, name: string): void {
  const entry = entries.get(name);
  const suffix = entry && isEs(entry) ? (entry.suffix ?? '') : '';
  const file = name.slice(0, name.length - suffix.length);
  const filename = filenameOf(file);
  meta.dirname = folderOf(filename);
  meta.filename = filename;
  meta.main = entry !== undefined && entry === main.entry;
  meta.resolve = (specifier: unknown): string => resolveToUrl(String(specifier), file);
  meta.url = urlOf(file) + suffix;
  if (entry && isEs(entry) && entry.instantiate) meta.instantiate = entry.instantiate;
}

function createRequire(from: unknown): unknown {
  const text = String(from);
  const location = asLocation(text, '', text.startsWith('file:'));
  if (!location) {
    const message = 'createRequire() needs a file: URL or an absolute path.';
    throw withCode(new TypeError(message), 'ERR_INVALID_ARG_VALUE');
  }
  return commonJs.requireFrom(location.specifier.slice(2).replace(/\/$/, '/-'));
}

let api: object | undefined;

export function moduleApi(): object {
  if (api) return api;
  const refusing = (name: string) =>
    function (): never {
      const message = `A tenant cannot change how modules are loaded, so it has no ${name}.`;
      throw withCode(new Error(message), 'ERR_DONKY_UNSUPPORTED');
    };
  const Module = refusing('new Module()');
  return (api = Object.assign(Module, {
    Module,
    builtinModules: [...BARE_NAMES].sort(),
    isBuiltin: (name: unknown): boolean =>
      typeof name === 'string' && isBuiltIn(name.replace(/^node:/, '')),
    createRequire,
    _cache: commonJs.cache,
    _nodeModulePaths: pathsFrom,
    // A tenant has no source maps, and its code cache is the host's business.
    findSourceMap: (): undefined => undefined,
    enableCompileCache: (): object => ({ status: 3 }),
    register: refusing('module.register()'),
    registerHooks: refusing('module.registerHooks()'),
    syncBuiltinESMExports: refusing('module.syncBuiltinESMExports()'),
  }));
}
