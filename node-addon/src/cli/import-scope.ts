// What a program of `donky run` may import. It is often an upload inside a larger project, whose
// other files are none of its business.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';

/** The folder of the nearest package.json above `path`, or else its own. */
function projectOf(path: string): string {
  for (let folder = dirname(path); folder !== '/'; folder = dirname(folder)) {
    if (existsSync(join(folder, 'package.json'))) return folder;
  }
  return dirname(path);
}

/** Whether `path` is a node_modules that Node would search from `folder`, or a package in one. */
function isInPackages(path: string, folder: string): boolean {
  const [, owner, rest = ''] = /^(.*?\/)node_modules\/(.*)$/s.exec(`${path}/`) ?? [];
  if (owner === undefined || !folder.startsWith(owner)) return false;
  // Tools keep caches and lock files under names with a dot. pnpm keeps the packages there too.
  return !rest.startsWith('.') || rest.includes('/node_modules/');
}

function rootOf(path: string, given: string | undefined): string {
  if (given !== undefined && !existsSync(given)) throw new Error(`There is no folder ${given}`);
  return given === undefined ? projectOf(path) : realpathSync(given);
}

function scopeOf(root: string, filename: string, isWhole: boolean, hasFolder: boolean) {
  const folder = join('/', dirname(filename), '/');
  const isVisible = (each: string): boolean =>
    isWhole || (hasFolder && `${each}/`.startsWith(folder)) || isInPackages(each, folder);
  return { root, filename, isVisible };
}

/**
 * `given` is the folder of `--root`. Returns the `root` that modules are named from, the program's
 * `filename` there, and `isVisible`, which takes a path that starts with '/' for `root`.
 */
export function importScopeOf(file: string, given: string | undefined) {
  // A pipe has no real path. It is named as if in the working folder, which is not its own.
  const isFile = statSync(file).isFile();
  const path = isFile ? realpathSync(file) : resolve(basename(file));
  const root = rootOf(path, given);
  const filename = relative(root, path);
  if (filename.startsWith('../')) throw new Error(`${file} is outside ${root}`);
  return scopeOf(root, filename, given !== undefined, isFile);
}

/** The same for `donky repl`. What is `typed` is as a file in the working folder, and the rest as a pipe. */
export function replScopeOf(given: string | undefined, typed: boolean) {
  const path = resolve('<repl>');
  const root = rootOf(path, given);
  const filename = relative(root, path);
  return scopeOf(
    root,
    filename.startsWith('../') ? '<repl>' : filename,
    given !== undefined,
    typed,
  );
}
