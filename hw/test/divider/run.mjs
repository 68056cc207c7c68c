// The divider alone, against Berkeley SoftFloat.
import { basename, join } from 'node:path';
import { capture } from '../../../build/lib/shell.mjs';
import { RTL, patchedTree } from '../../build/cva6.mjs';
import { HW, contents, filesIn } from '../../build/stacks.mjs';
import { buildModel } from '../../build/models.mjs';
import { buildSoftFloat, softFloatFolder } from '../../build/programs.mjs';

const SEED = '1';
const LIMIT_MS = 10 * 60_000;
const OURS = ['fp_pkg', 'fp_unpack', 'fp_round', 'div_sqrt'].map((name) =>
  join(RTL, `donky_${name}.sv`),
);

/**
 * Verilator's arguments for the unit.
 * @param {string} tree
 */
export function dividerSources(tree) {
  const cells = join(tree, 'common/submodules/common_cells/src');
  const theirs = [
    `${tree}/core/fpu/src/fpnew_pkg.sv`,
    `${cells}/cf_math_pkg.sv`,
    `${cells}/lzc.sv`,
  ];
  return ['--top-module', 'donky_div_sqrt', ...theirs, ...OURS];
}

/** @param {import('../../build/report.mjs').Stage} stage */
export async function divider({ short, check, figure }) {
  const tree = await patchedTree();
  const folder = join(HW, 'test/divider');
  const key = [basename(tree), contents([...OURS, ...filesIn(folder)])];
  const model = await buildModel('divider', key, (objects) => [
    ...[...dividerSources(tree), ...filesIn(folder, '.cc')],
    ...['-CFLAGS', `-std=c++20 -I${softFloatFolder(tree)}`],
    buildSoftFloat(tree, join(objects, 'softfloat.o'), ['-fPIC', '-nostdlib']),
  ]);
  // At the first difference it says which, and fails.
  const { cases, ...flags } = /** @type {Record<string, number>} */ (
    JSON.parse(capture(model, [SEED, short ? '300000' : '10000000'], { timeout: LIMIT_MS }))
  );
  check('results, flags and latency are right in every rounding mode', Number(cases) > 0);
  const rarest = Math.min(...Object.values(flags));
  check('each flag is raised 500 times or more', rarest >= 500, JSON.stringify(flags));
  figure('cases', cases);
}
