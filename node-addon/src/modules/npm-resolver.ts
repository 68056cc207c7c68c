// The stock resolver: the files and npm packages in one folder, by enhanced-resolve.
import { isBuiltin } from 'node:module';
import { posix } from 'node:path';
import type * as Enhanced from 'enhanced-resolve';
import { Folder } from './folder';
import { type ModuleFormat, type ModuleResolver, formatOf, notFound } from './source';

const EXTENSIONS = ['.js', '.mjs', '.cjs', '.ts', '.mts', '.cts', '.json'];
/** What a package's `browser` field has switched off. */
const EMPTY = 'donky:empty';

function missing(): never {
  throw Object.assign(new Error('no such file'), { code: 'ENOENT' });
}

/** Reads a package.json. Undefined means that there is none. */
type ReadManifest = (path: string) => object | undefined;

function readManifest(folder: Folder, path: string): object | undefined {
  const text = folder.read(path);
  try {
    return text === undefined ? undefined : (Object(JSON.parse(text)) as object);
  } catch {
    // The parser's message quotes the text, and a link can make that any file's.
    throw new SyntaxError(`${path.slice(1)} is not valid JSON`);
  }
}

function resolverFor(folder: Folder, manifestAt: ReadManifest, kind: string): Enhanced.Resolver {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- the build bundles it there
  const factory = require('../vendor/enhanced-resolve.js') as typeof Enhanced.ResolverFactory;
  const fileSystem = {
    statSync: (path: string) => folder.stat(path) ?? missing(),
    readFileSync: (path: string) => folder.read(path) ?? missing(),
    readJsonSync: (path: string) => manifestAt(path) ?? missing(),
  };
  return factory.createResolver({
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
}

/** As in Node, a `.js` file has the type of the nearest package.json. */
function formatIn(manifestAt: ReadManifest, name: string): ModuleFormat {
  if (/\.(?:[cm][jt]s|json)$/.test(name)) return formatOf(name);
  for (let path = posix.resolve('/', name); path !== '/';) {
    path = posix.dirname(path);
    const manifest: { type?: unknown } | undefined = manifestAt(posix.join(path, 'package.json'));
    // TypeScript uses `import` in a CommonJS package too.
    if (manifest) return manifest.type === 'module' ? 'module' : 'detect';
  }
  return 'detect';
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
  /** Whether the last package.json that was read is hidden. The resolver's errors quote that one. */
  let hidden = false;
  const manifestAt: ReadManifest = (path) => {
    const manifest = readManifest(path === '/package.json' ? whole : folder, path);
    if (manifest) hidden = !isVisible(path);
    return manifest;
  };
  const resolvers = {
    import: resolverFor(folder, manifestAt, 'import'),
    require: resolverFor(folder, manifestAt, 'require'),
  };
  const modules: ModuleResolver = {
    resolve(specifier, referrer, kind) {
      let path: string | false;
      try {
        path = resolvers[kind].resolveSync({}, posix.resolve('/', referrer, '..'), specifier);
      } catch (error) {
        const failure = notFound(specifier, referrer);
        const { message } = error as Error;
        if (isBuiltin(specifier)) failure.message += ": a tenant has none of Node's modules";
        else if (error instanceof SyntaxError || !(hidden || message.startsWith("Can't resolve"))) {
          failure.message += `: ${message}`;
        }
        throw failure;
      }
      if (path === false) return EMPTY;
      const real = folder.real(path.replaceAll('\0#', '#'));
      if (real && EXTENSIONS.includes(posix.extname(real))) return real.slice(1);
      throw notFound(specifier, referrer);
    },
    load(name) {
      if (name === EMPTY) return { source: '', format: 'commonjs' };
      const source = folder.read(name);
      return source === undefined ? undefined : { source, format: formatIn(manifestAt, name) };
    },
  };
  return { modules, formatOf: (name) => formatIn(manifestAt, name) };
}

/**
 * Resolves as Node does, within `root`. A module's name is its path from there. A tenant can read
 * every JavaScript, TypeScript and JSON file under `root`, and nothing else.
 */
export function npmResolver(root: string): ModuleResolver {
  return partialResolver(root, () => true).modules;
}
