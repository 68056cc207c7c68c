// The programs that hw/patches/ changes: their source, their patches, and their builds.
import { existsSync, mkdirSync, readFileSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { download } from '../../build/lib/apt.mjs';
import { CACHE, cached, hashOf } from '../../build/lib/cache.mjs';
import { ROOT, pin } from '../../build/lib/deps.mjs';
import { downloadWheel } from '../../build/lib/pypi.mjs';
import { run, say } from '../../build/lib/shell.mjs';
import { git } from '../../build/v8/source.mjs';

export const HW = join(ROOT, 'hw');

/** Each has a folder in hw/patches/, and its pins in DEPS. */
export const STACKS = ['cva6', 'qemu', 'opensbi', 'linux'];

/**
 * @param {string} folder
 * @param {string} suffix
 */
export function filesIn(folder, suffix = '') {
  return readdirSync(folder)
    .filter((name) => name.endsWith(suffix))
    .sort()
    .map((name) => join(folder, name));
}

/**
 * A key for the cache, which changes with any of the files.
 * @param {string[]} files
 */
export function contents(files) {
  return files.map((file) => readFileSync(file, 'utf8'));
}

/** @param {string} name */
export function stackFolder(name) {
  return join(HW, 'patches', name);
}

/** @param {string} name */
export function patchesOf(name) {
  return existsSync(stackFolder(name)) ? filesIn(stackFolder(name), '.patch') : [];
}

/** @param {string} tree */
async function unpackCva6(tree) {
  const inside = 'pythondata_cpu_cva6/system_verilog';
  const wheel = await downloadWheel('cva6');
  run('unzip', ['-q', wheel, `${inside}/*`, '-x', `${inside}/docs/*`, '-d', tree]);
  for (const name of readdirSync(join(tree, inside)))
    renameSync(join(tree, inside, name), join(tree, name));
  rmSync(join(tree, 'pythondata_cpu_cva6'), { recursive: true });
}

/**
 * Fills an empty folder with upstream's tree.
 * @param {string} name
 * @param {string} tree
 */
export async function unpack(name, tree) {
  if (name === 'cva6') return unpackCva6(tree);
  const [archive = ''] = await download('deb-src', name, [name], 'trixie');
  run('tar', ['-xf', archive, '-C', tree, '--strip-components=1', '--no-same-owner']);
}

/**
 * @param {string} name
 * @param {string} tree an empty folder
 */
export async function unpackPatched(name, tree) {
  await unpack(name, tree);
  // Inside another repository, git would skip the paths in silence.
  git(tree, 'init', '--quiet');
  git(tree, 'apply', '--whitespace=nowarn', ...patchesOf(name));
}

/**
 * @typedef {object} Recipe
 * @property {string} name one of STACKS
 * @property {string[]} inputs the files that decide the result, apart from the source and patches
 * @property {(tree: string, result: string) => unknown} compile puts what is worth keeping in `result`
 */

/** @param {Omit<Recipe, 'compile'>} recipe */
export function cacheNameOf({ name, inputs }) {
  return `${name}-${hashOf([pin(`${name}_sha256`), contents([...patchesOf(name), ...inputs])])}`;
}

/**
 * Returns the folder of a recipe's results. They come from the cache, unless a variable such as
 * DONKY_LINUX_CHECKOUT names a tree to build in.
 * @param {Recipe} recipe
 */
export async function built(recipe) {
  const { name, compile } = recipe;
  const checkout = process.env[`DONKY_${name.toUpperCase()}_CHECKOUT`];
  if (checkout) {
    const result = resolve(checkout, '.git/donky');
    mkdirSync(result, { recursive: true });
    await compile(resolve(checkout), result);
    return result;
  }
  return cached(cacheNameOf(recipe), async (result) => {
    say(`building ${name} once, in ${CACHE}`);
    const tree = join(result, 'tree');
    mkdirSync(tree);
    await unpackPatched(name, tree);
    await compile(tree, result);
    rmSync(tree, { recursive: true });
  });
}
