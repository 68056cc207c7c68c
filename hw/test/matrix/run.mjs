// The RISC-V column of the containment matrix, with the armed engine under Node on the model.
import { RISCV, buildMutants } from '../../../exploit-sim/mutants.mjs';
import { runOnModel } from '../../build/model.mjs';
import { buildProductForRiscv } from '../../build/system.mjs';

/** @param {import('../../build/report.mjs').Stage} stage */
export async function matrix({ check, figure }) {
  await buildProductForRiscv(['donky-armed-engine', 'donky-frame-forger']);
  buildMutants(RISCV);
  const { status, lines } = await runOnModel('node hw/test/matrix/measure.mjs', {
    limitSeconds: 3 * 3600,
  });
  check('the attacks run to their end', status === 0, lines.join('\n'));
  if (status !== 0) return;
  const { cells, controls, swept, problems } = /** @type {import('./measure.mjs').Result} */ (
    JSON.parse(lines.at(-1) ?? '')
  );
  for (const [name, cell] of Object.entries(cells)) figure(name, cell);
  figure('controls that succeeded', controls);
  figure('mappings swept', swept);
  const claim = 'the cells are as docs/security.md says, and each control succeeds';
  check(claim, problems.length === 0, problems.join('\n'));
}
