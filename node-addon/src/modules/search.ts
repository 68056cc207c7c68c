// One look through a folder, for `npmResolver`, and the package.json files that it meets on the way.
import { posix } from 'node:path';
import { Budget, type Folder, MAX_REQUEST_LENGTH } from './folder';
import { type ModuleFormat, formatOf } from './source';

interface Manifest {
  content: Partial<Record<'type' | 'browser' | 'main' | 'module' | typeof WEB_MAIN, unknown>>;
  /** What it takes to parse it, or to map a request through it. */
  steps: number;
}

/** A field that is added to a package.json, for the build for the web to start from. */
export const WEB_MAIN = 'donky:web';

/** The last text that was parsed. Each of a package's modules needs the same one. */
let last: [text: string, Manifest] | undefined;

/** That depends on how many values it has, and on its stars, each of which may stand for a request. */
function stepsFor(text: string): number {
  let steps = text.length / 512;
  for (let i = 0; i < text.length; i++) {
    const character = text[i];
    if (character === ',' || character === '{' || character === '[') steps += 0.3;
    else if (character === '*') steps += MAX_REQUEST_LENGTH / 128;
  }
  return steps;
}

/** The text of a package.json, paid for as if it were parsed. Undefined unless it is a plain file. */
export function readManifest(folder: Folder, path: string, budget: Budget): string | undefined {
  const text = folder.read(path, budget);
  if (text !== undefined) budget.spend(text === last?.[0] ? last[1].steps : stepsFor(text));
  return text;
}

/** A `browser` field that replaces only files beside `module` is for bundlers, which start there. */
function forTheWeb(content: Manifest['content']): Manifest['content'] {
  const { browser, main, module } = content;
  const top = (path: unknown): unknown =>
    typeof path === 'string' && /^(?:\.\/)?([^/]*)/.exec(path)?.[1];
  const tops = typeof browser === 'object' && browser ? Object.keys(browser).map(top) : [];
  return tops.includes(top(module)) && !tops.includes(top(main))
    ? { ...content, [WEB_MAIN]: module }
    : content;
}

function parse(text: string, path: string): Manifest {
  if (text === last?.[0]) return last[1];
  try {
    last = [
      text,
      { content: forTheWeb(Object(JSON.parse(text)) as object), steps: stepsFor(text) },
    ];
    return last[1];
  } catch {
    // The parser's message quotes the text, and a link can make that any file's.
    throw new SyntaxError(`${path.slice(1)} is not valid JSON`);
  }
}

export class Search extends Budget {
  readonly manifests = new Map<string | undefined, Manifest>();
  /** Whether the last package.json that was read is hidden. The resolver's errors quote that one. */
  hidden = false;

  constructor(
    readonly folder: Folder,
    readonly whole: Folder,
  ) {
    super();
  }

  manifestAt(path: string): Manifest['content'] | undefined {
    const folder = path === '/package.json' ? this.whole : this.folder;
    const file = folder.stat(path, this);
    if (!file?.stats.isFile()) return undefined;
    this.hidden = folder === this.whole && !this.folder.stat(path, this);
    if (!this.manifests.has(path)) {
      this.manifests.set(path, parse(readManifest(folder, path, this) ?? '', path));
    }
    return this.manifests.get(path)?.content;
  }

  /** As in Node, a `.js` file has the type of the nearest package.json. */
  formatOf(name: string): ModuleFormat {
    if (/\.(?:[cm][jt]s|json|wasm)$/.test(name)) return formatOf(name);
    // TypeScript uses `import` in a CommonJS package too.
    return this.#nearest(posix.resolve('/', name))?.type === 'module' ? 'module' : 'detect';
  }

  /**
   * Most specifiers are the relative path of a file, which only a `browser` field can change. For
   * those, this gives what the library would, in a fraction of the time.
   */
  plainFile(specifier: string, from: string): string | undefined {
    if (!/^\.\.?\/.*\w$/.test(specifier) || specifier.length > MAX_REQUEST_LENGTH) return undefined;
    const path = posix.resolve(from, specifier);
    if (!this.folder.stat(path, this)?.stats.isFile()) return undefined;
    const remaps = (file: string): boolean => typeof this.#nearest(file)?.browser === 'object';
    return remaps(path) || (specifier.includes('/', 2) && remaps(posix.join(from, '-')))
      ? undefined
      : path;
  }

  #nearest(file: string): Manifest['content'] | undefined {
    for (let path = file; path !== '/';) {
      path = posix.dirname(path);
      const manifest = this.manifestAt(posix.join(path, 'package.json'));
      if (manifest) return manifest;
    }
    return undefined;
  }
}

/** Set during `together`. */
let shared: { search?: Search } | undefined;

/** The searches that `work` makes before it returns see the folder once, and not once each. */
export function together<T>(work: () => T): T {
  const outer = shared;
  shared ??= {};
  try {
    return work();
  } finally {
    shared = outer;
  }
}

export function searchOf(folder: Folder, whole: Folder): Search {
  const search =
    shared?.search?.folder === folder ? shared.search.renewed() : new Search(folder, whole);
  if (shared) shared.search = search;
  return search;
}
