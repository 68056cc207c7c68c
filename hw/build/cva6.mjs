// CVA6's source tree: downloading it, patching it, and listing its files.
import { readFileSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { cached, hashOf } from '../../build/lib/cache.mjs';
import { ROOT, pin } from '../../build/lib/deps.mjs';
import { downloadWheel } from '../../build/lib/pypi.mjs';
import { capture, run } from '../../build/lib/shell.mjs';
import { git } from '../../build/v8/source.mjs';

export const HW = join(ROOT, 'hw');
export const RTL = join(HW, 'rtl');
export const STACK = join(HW, 'patches');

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

/**
 * Fills an empty folder with upstream's tree.
 * @param {string} tree
 */
export async function unpack(tree) {
  const inside = 'pythondata_cpu_cva6/system_verilog';
  run('unzip', [
    '-q',
    await downloadWheel('cva6'),
    `${inside}/*`,
    '-x',
    `${inside}/docs/*`,
    '-d',
    tree,
  ]);
  for (const name of readdirSync(join(tree, inside)))
    renameSync(join(tree, inside, name), join(tree, name));
  rmSync(join(tree, 'pythondata_cpu_cva6'), { recursive: true });
}

/** The tree with the patch stack applied. It is shared, so nothing may write to it. */
export function patchedTree() {
  const patches = filesIn(STACK, '.patch');
  return cached(`cva6-${hashOf([pin('cva6_sha256'), contents(patches)])}`, async (tree) => {
    await unpack(tree);
    // Inside another repository, git would skip the paths in silence.
    git(tree, 'init', '--quiet');
    git(tree, 'apply', '--whitespace=nowarn', ...patches);
  });
}

/**
 * Arguments for upstream's Makefile. It insists on two paths that none of our targets use.
 * @param {string} rtl
 */
export function makeArguments(rtl = RTL) {
  return ['--no-print-directory', `DONKY_RTL=${rtl}`, 'RISCV=unused', 'XCELIUM_HOME=unused'];
}

/**
 * What a SystemVerilog front end needs to find the core and our modules, packages first.
 * @param {string} tree
 */
export function coreSources(tree) {
  const rule =
    'list: ; @echo $(incdir:%=+incdir+$(root-dir)%) $(ariane_pkg) $(filter %.sv, $(src))';
  const listed = capture('make', [...makeArguments(), '--eval', rule, 'list'], { cwd: tree });
  return [...listed.trim().split(/\s+/), join(tree, 'common/local/util/sram.sv')];
}
