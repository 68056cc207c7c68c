// The stock resolver: the files and npm packages in one folder, by enhanced-resolve.
//
// That library expects a project that its user trusts. Here a tenant chooses the specifier and may
// have written each package.json, so every step of a search is paid for from the search's Budget.
import { isBuiltin } from 'node:module';
import { posix } from 'node:path';
import type * as Enhanced from 'enhanced-resolve';
import { type Rule, checkOptions } from '../base/check';
import { SWITCHED_OFF } from '../protocol/modules';
import { Folder, MAX_REQUEST_LENGTH, OVER_BUDGET } from './folder';
import { type Search, WEB_MAIN, searchOf } from './search';
import {
  FOR_NODE,
  type ModuleFormat,
  type ModuleResolver,
  type StockResolver,
  byFolder,
  inPieces,
  notFound,
  refused,
} from './source';

export interface NpmResolverOptions {
  /** The packages whose build for Node is used, and not their build for browsers. They need `nodeCompat`. */
  nodeBuilds?: readonly string[] | undefined;
}

/** Their builds for browsers need a DOM, or lack part of the API. Those for Node need no I/O. */
const NODE_BUILDS = [
  '@aws-sdk/xml-builder',
  'debug',
  'iconv-lite',
  'jimp',
  'joi',
  'qrcode',
  'turndown',
];

const RULES: Record<keyof NpmResolverOptions, Rule> = {
  nodeBuilds: {
    type: 'not a record',
    expected: "a list of packages' names",
    holds: (names: unknown) =>
      Array.isArray(names) && names.every((name) => typeof name === 'string' && name !== ''),
  },
};

const PACKAGE = /^(?:@[^/]+\/)?[^/]+/;
/** In the order in which they are tried. Node's come first. */
const EXTENSIONS = ['.js', '.json', '.mjs', '.cjs', '.ts', '.tsx', '.mts', '.cts', '.jsx'];
const LOADABLE = [...EXTENSIONS, '.wasm'];
const MAPS = ['.map', '.json'];
/** Node's codes for the library's messages. */
const CODES = Object.entries({
  ERR_PACKAGE_PATH_NOT_EXPORTED: /^".*" is not exported under /s,
  ERR_PACKAGE_IMPORT_NOT_DEFINED: /^Package import .* is not imported from /s,
  ERR_INVALID_PACKAGE_TARGET: /^Invalid "(?:ex|im)ports" target /,
  ERR_INVALID_PACKAGE_CONFIG: /^Exports field key |is not valid JSON$/,
});
const OUTSIDE = 'that is outside the folder that this tenant may import from';
const BAD_LINK = 'a link on the way is broken, or leads out of the folder';
const NOT_LOADABLE = `a tenant can load only files that end in ${LOADABLE.join(', ')}`;
const MISSING = Object.assign(new Error('no such file'), { code: 'ENOENT' });

/** Making a resolver takes milliseconds, so all folders share these, and `search` says whose turn it is. */
const resolvers = new Map<string, Enhanced.Resolver>();
let search: Search | undefined;

function missing(): never {
  throw MISSING;
}

function resolverFor(kind: string, platform: 'web' | 'node'): Enhanced.Resolver {
  const known = resolvers.get(kind + platform);
  if (known) return known;
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- the build bundles it there
  const factory = require('../vendor/enhanced-resolve.js') as typeof Enhanced.ResolverFactory;
  const fileSystem = {
    statSync: (path: string) => search?.folder.stat(path, search)?.stats ?? missing(),
    readJsonSync: (path: string) => search?.manifestAt(path) ?? missing(),
  };
  const web = platform === 'web';
  const resolver = factory.createResolver({
    fileSystem: fileSystem as unknown as Enhanced.FileSystem,
    useSyncFileSystemCalls: true,
    symlinks: false,
    pnpApi: null,
    conditionNames: [...(web ? ['worker', 'browser'] : ['node']), 'module-sync', kind],
    mainFields: [...(web ? ['browser', WEB_MAIN] : []), 'main', 'module'],
    aliasFields: web ? ['browser'] : [],
    extensions: EXTENSIONS,
    extensionAlias: {
      '.js': ['.js', '.ts', '.tsx'],
      '.jsx': ['.jsx', '.tsx'],
      '.mjs': ['.mjs', '.mts'],
      '.cjs': ['.cjs', '.cts'],
    },
  });
  resolver.hooks.resolveStep.tap('budget', ({ name }, step) => {
    const { request = '', path, descriptionFilePath } = step;
    const mapped = name === 'resolveInPackage' || name === 'internal';
    const mapping = mapped ? search?.manifests.get(descriptionFilePath)?.steps : 0;
    const own = request.length > MAX_REQUEST_LENGTH ? Infinity : 8 + String(path).length / 32;
    search?.spend(own + (mapping ?? 0));
  });
  resolvers.set(kind + platform, resolver);
  return resolver;
}

/** A tenant has no files or sockets, so a package's build for the web suits it best, if there is one. */
function pathOf(
  specifier: string,
  from: string,
  kind: string,
  nodeBuilds: readonly string[],
): string | false {
  const isPath = /^[./#]/.test(specifier);
  const names = [from.split('/node_modules/').slice(1).at(-1), isPath ? undefined : specifier];
  const forNode = names.some((name) => nodeBuilds.includes(PACKAGE.exec(name ?? '')?.[0] ?? ''));
  // To the library, `?` and `#` begin a query and a fragment, and `.` may be a file.
  const request = specifier.replace(/(?!^)[?#]/g, '\0$&').replace(/(?:^|\/)\.\.?$/, '$&/');
  try {
    return resolverFor(kind, forNode ? 'node' : 'web').resolveSync({}, from, request);
  } catch (error) {
    if (!/ is not (?:exported under|imported from) /.test((error as Error).message)) throw error;
    return resolverFor(kind, 'node').resolveSync({}, from, request);
  }
}

/**
 * @internal `npmResolver`, for the paths under `root` that `isVisible` allows. The package.json in
 * `root` steers the resolver even if it is not one of them, but then no tenant sees its text.
 */
export function partialResolver(
  root: string,
  isVisible: (path: string) => boolean,
  nodeBuilds?: readonly string[],
): { modules: ModuleResolver; formatOf: (name: string) => ModuleFormat } {
  const [whole, folder] = [new Folder(root), new Folder(root, isVisible)];
  return {
    modules: stockResolver(whole, nodeBuilds, { folder, isVisible }),
    formatOf: (name) => searchOf(folder, whole).formatOf(name),
  };
}

/** @internal With `part`, for what is visible in that view of the folder. */
export function stockResolver(
  whole: Folder,
  nodeBuilds: readonly string[] = NODE_BUILDS,
  part?: { folder: Folder; isVisible: (path: string) => boolean },
): StockResolver {
  const { folder = whole, isVisible = () => true } = part ?? {};
  // Making them would take a good part of the first import's time limit.
  for (const kind of ['import', 'require']) resolverFor(kind, 'web');

  /** It is the same whether or not there is such a file outside. */
  const isOutside = (specifier: string, from: string): boolean => {
    if (!/^\.\.?(?:\/|$)/.test(specifier)) return false;
    const path = posix.join('.', from, specifier);
    return /^\.\.(?:\/|$)/.test(path) || !isVisible(posix.resolve('/', path));
  };

  const resolve: StockResolver['resolve'] = (specifier, referrer, kind) => {
    const from = posix.resolve('/', referrer, '..');
    if (isOutside(specifier, from)) throw notFound(specifier, referrer, OUTSIDE);
    const current = (search = searchOf(folder, whole));
    let real: string | undefined, failure: string | undefined;
    try {
      const path =
        kind === 'map'
          ? posix.resolve(from, specifier)
          : (current.plainFile(specifier, from) ?? pathOf(specifier, from, kind, nodeBuilds));
      if (path === false) return SWITCHED_OFF;
      real = folder.stat(path.replaceAll('\0', ''), current)?.real;
    } catch (error) {
      if (error instanceof RangeError)
        throw refused('ERR_DONKY_LIMIT', specifier, referrer, OVER_BUDGET);
      const { message } = error as Error;
      const quiet = current.hidden || message.startsWith("Can't resolve");
      if (error instanceof SyntaxError || !quiet) failure = message.slice(0, 4096);
    } finally {
      search = undefined;
    }
    if (real && (kind === 'map' ? MAPS : LOADABLE).includes(posix.extname(real)))
      return real.slice(1);
    if (real) throw refused('ERR_UNKNOWN_FILE_EXTENSION', specifier, referrer, NOT_LOADABLE);
    const [code] = CODES.find(([, pattern]) => pattern.test(failure ?? '')) ?? [];
    if (code && failure) throw refused(code, specifier, referrer, failure);
    if (isBuiltin(specifier)) failure = "Node's modules need the option nodeCompat";
    throw notFound(specifier, referrer, folder.metBadLink(current) ? BAD_LINK : failure);
  };
  byFolder.add(resolve);

  const modules: StockResolver & { [FOR_NODE]: true } = {
    [FOR_NODE]: true,
    resolve,
    load(name) {
      if (name === SWITCHED_OFF) return { source: '', format: 'commonjs' };
      const current = searchOf(folder, whole);
      const file = folder.stat(name, current);
      if (!file?.stats.isFile()) return undefined;
      const [format, { size }] = [current.formatOf(name), file.stats];
      return format === 'wasm'
        ? inPieces(() => folder.pieces(file.real, 'base64'), 4 * Math.ceil(size / 3), format)
        : inPieces(() => folder.pieces(file.real), size, format);
    },
  };
  return modules;
}

/**
 * Resolves as Node does, within `root`. A module's name is its path from there. A tenant can read
 * every JavaScript, TypeScript, JSON and WebAssembly file under `root`, and nothing else. Its stacks
 * follow the source maps there.
 */
export function npmResolver(root: string, options?: NpmResolverOptions): ModuleResolver {
  checkOptions(options, RULES);
  return stockResolver(new Folder(root), options?.nodeBuilds?.slice());
}
