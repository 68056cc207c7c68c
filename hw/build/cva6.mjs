// CVA6's source tree, and the list of its files.
import { join } from 'node:path';
import { cached } from '../../build/lib/cache.mjs';
import { capture } from '../../build/lib/shell.mjs';
import { HW, cacheNameOf, unpackPatched } from './stacks.mjs';

export const RTL = join(HW, 'rtl');

/** The tree with the patch stack applied. It is shared, so nothing may write to it. */
export function patchedTree() {
  return cached(cacheNameOf({ name: 'cva6', inputs: [] }), (tree) => unpackPatched('cva6', tree));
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
