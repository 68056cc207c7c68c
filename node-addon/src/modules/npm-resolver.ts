// The stock resolver: the files and npm packages in one folder, by enhanced-resolve.
//
// That library expects a project that its user trusts. Here a tenant chooses the specifier and may
// have written each package.json, so every step of a search is paid for from the search's Budget.
import { isBuiltin } from 'node:module';
import { posix } from 'node:path';
import type * as Enhanced from 'enhanced-resolve';
import { Budget, Folder, MAX_REQUEST_LENGTH, OVER_BUDGET, stepsFor } from './folder';
import { type ModuleFormat, type ModuleResolver, formatOf, inPieces, notFound } from './source';

const EXTENSIONS = ['.js', '.mjs', '.cjs', '.ts', '.mts', '.cts', '.json'];
/** What a package's `browser` field has switched off. */
const EMPTY = 'donky:empty';
const MISSING = Object.assign(new Error('no such file'), { code: 'ENOENT' });

/** One look through a folder. It reads each package.json once, and nothing of it is kept. */
class Search extends Budget {
  readonly manifests = new Map<string | undefined, { content: object; steps: number }>();
  /** Whether the last package.json that was read is hidden. The resolver's errors quote that one. */
  hidden = false;

  constructor(
    readonly folder: Folder,
    readonly whole: Folder,
  ) {
    super();
  }

  manifestAt(path: string): { type?: unknown } | undefined {
    const folder = path === '/package.json' ? this.whole : this.folder;
    const file = folder.stat(path, this);
    if (!file?.stats.isFile()) return undefined;
    this.hidden = folder === this.whole && !this.folder.stat(path, this);
    if (!this.manifests.has(path)) {
      const text = folder.read(path, this) ?? '';
      const steps = stepsFor(text);
      try {
        this.manifests.set(path, { content: Object(JSON.parse(text)) as object, steps });
      } catch {
        // The parser's message quotes the text, and a link can make that any file's.
        throw new SyntaxError(`${path.slice(1)} is not valid JSON`);
      }
    }
    return this.manifests.get(path)?.content;
  }

  /** As in Node, a `.js` file has the type of the nearest package.json. */
  formatOf(name: string): ModuleFormat {
    if (/\.(?:[cm][jt]s|json)$/.test(name)) return formatOf(name);
    for (let path = posix.resolve('/', name); path !== '/';) {
      path = posix.dirname(path);
      const manifest = this.manifestAt(posix.join(path, 'package.json'));
      // TypeScript uses `import` in a CommonJS package too.
      if (manifest) return manifest.type === 'module' ? 'module' : 'detect';
    }
    return 'detect';
  }
}

/** Making a resolver takes milliseconds, so all folders share these, and `search` says whose turn it is. */
let resolvers: Record<'import' | 'require', Enhanced.Resolver> | undefined;
let search: Search | undefined;

function missing(): never {
  throw MISSING;
}

function resolverFor(kind: string): Enhanced.Resolver {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- the build bundles it there
  const factory = require('../vendor/enhanced-resolve.js') as typeof Enhanced.ResolverFactory;
  const fileSystem = {
    statSync: (path: string) => search?.folder.stat(path, search)?.stats ?? missing(),
    readJsonSync: (path: string) => search?.manifestAt(path) ?? missing(),
  };
  const resolver = factory.createResolver({
    fileSystem: fileSystem as unknown as Enhanced.FileSystem,
    useSyncFileSystemCalls: true,
    symlinks: false,
    pnpApi: null,
    // A tenant has the web's globals and none of Node's, as a worker in a browser does.
    conditionNames: ['worker', 'browser', kind],
    aliasFields: ['browser'],
    extensions: EXTENSIONS,
    extensionAlias: { '.js': ['.js', '.ts'], '.mjs': ['.mjs', '.mts'], '.cjs': ['.cjs', '.cts'] },
  });
  resolver.hooks.resolveStep.tap('budget', ({ name }, step) => {
    const { request = '', path, descriptionFilePath } = step;
    const mapped = name === 'resolveInPackage' || name === 'internal';
    const mapping = mapped ? search?.manifests.get(descriptionFilePath)?.steps : 0;
    const own = request.length > MAX_REQUEST_LENGTH ? Infinity : 8 + String(path).length / 32;
    search?.spend(own + (mapping ?? 0));
  });
  return resolver;
}

/**
 * @internal `npmResolver`, for the paths under `root` that `isVisible` allows. The package.json in
 * `root` steers the resolver even if it is not one of them, but then no tenant sees its text.
 */
export function partialResolver(
  root: string,
  isVisible: (path: string) => boolean,
): { modules: ModuleResolver; formatOf: (name: string) => ModuleFormat } {
  const [whole, folder] = [new Folder(root), new Folder(root, isVisible)];
  const byKind = (resolvers ??= { import: resolverFor('import'), require: resolverFor('require') });
  const modules: ModuleResolver = {
    resolve(specifier, referrer, kind) {
      const current = (search = new Search(folder, whole));
      let reason = isBuiltin(specifier) ? "a tenant has none of Node's modules" : undefined;
      try {
        const path = byKind[kind].resolveSync({}, posix.resolve('/', referrer, '..'), specifier);
        if (path === false) return EMPTY;
        const real = folder.stat(path.replaceAll('\0#', '#'), current)?.real;
        if (real && EXTENSIONS.includes(posix.extname(real))) return real.slice(1);
      } catch (error) {
        const { message } = error as Error;
        const quiet = current.hidden || message.startsWith("Can't resolve");
        if (error instanceof RangeError) reason = OVER_BUDGET;
        else if (error instanceof SyntaxError || !quiet) reason ??= message.slice(0, 4096);
      } finally {
        search = undefined;
      }
      throw notFound(specifier, referrer, reason);
    },
    load(name) {
      if (name === EMPTY) return { source: '', format: 'commonjs' };
      const current = new Search(folder, whole);
      const file = folder.stat(name, current);
      if (!file?.stats.isFile()) return undefined;
      return inPieces(() => folder.pieces(file.real), file.stats.size, current.formatOf(name));
    },
  };
  return { modules, formatOf: (name) => new Search(folder, whole).formatOf(name) };
}

/**
 * Resolves as Node does, within `root`. A module's name is its path from there. A tenant can read
 * every JavaScript, TypeScript and JSON file under `root`, and nothing else.
 */
export function npmResolver(root: string): ModuleResolver {
  return partialResolver(root, () => true).modules;
}
