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

function resolverFor(folder: Folder, kind: string): Enhanced.Resolver {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- the build bundles it there
  const factory = require('../vendor/enhanced-resolve.js') as typeof Enhanced.ResolverFactory;
  const read = (path: string): string => folder.read(path) ?? missing();
  const fileSystem = {
    statSync: (path: string) => folder.stat(path) ?? missing(),
    readFileSync: read,
    readJsonSync: (path: string): unknown => JSON.parse(read(path)),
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

/** @internal As in Node, a `.js` file has the type of the nearest package.json. */
export function formatIn(folder: Folder, name: string): ModuleFormat {
  if (/\.(?:[cm][jt]s|json)$/.test(name)) return formatOf(name);
  for (let path = posix.resolve('/', name); path !== '/';) {
    path = posix.dirname(path);
    const text = folder.read(posix.join(path, 'package.json'));
    if (text === undefined) continue;
    const { type } = JSON.parse(text) as { type?: unknown };
    // TypeScript uses `import` in a CommonJS package too.
    return type === 'module' ? type : 'detect';
  }
  return 'detect';
}

/**
 * Resolves as Node does, within `root`. A module's name is its path from there. A tenant can read
 * every JavaScript, TypeScript and JSON file under `root`, and nothing else.
 */
export function npmResolver(root: string): ModuleResolver {
  const folder = new Folder(root);
  const resolvers = {
    import: resolverFor(folder, 'import'),
    require: resolverFor(folder, 'require'),
  };
  return {
    resolve(specifier, referrer, kind) {
      let path: string | false;
      try {
        path = resolvers[kind].resolveSync({}, posix.resolve('/', referrer, '..'), specifier);
      } catch (error) {
        const failure = notFound(specifier, referrer);
        const { message } = error as Error;
        if (isBuiltin(specifier)) failure.message += ": a tenant has none of Node's modules";
        else if (!message.startsWith("Can't resolve")) failure.message += `: ${message}`;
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
      return source === undefined ? undefined : { source, format: formatIn(folder, name) };
    },
  };
}
