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

/**
 * `given` is the folder of `--root`. Returns the `root` that modules are named from, the program's
 * `filename` there, and `isVisible`, which takes a path that starts with '/' for `root`.
 */
export function importScopeOf(file: string, given: string | undefined) {
  // A pipe has no real path. It is named as if in the working folder, which is not its own.
  const isFile = statSync(file).isFile();
  const path = isFile ? realpathSync(file) : resolve(basename(file));
  if (given !== undefined && !existsSync(given)) throw new Error(`There is no folder ${given}`);
  const root = given === undefined ? projectOf(path) : realpathSync(given);
  const filename = relative(root, path);
  if (filename.startsWith('../')) throw new Error(`${file} is outside ${root}`);
  const folder = join('/', dirname(filename), '/');
  const isVisible = (each: string): boolean =>
    given !== undefined || (isFile && `${each}/`.startsWith(folder)) || isInPackages(each, folder);
  return { root, filename, isVisible };
}
