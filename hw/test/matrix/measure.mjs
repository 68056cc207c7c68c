// Runs on the model. Its last line is the result, as JSON.
import { ATTACKS } from '../../../exploit-sim/attacks.mjs';
import { measure, problemsOf } from '../../../exploit-sim/matrix.mjs';
import { nameOf } from '../../../exploit-sim/selection.mjs';

const column = await measure('riscv');
const cells = ATTACKS.map((attack, i) => /** @type {const} */ ([nameOf(attack), column.cells[i]]));
const result = {
  cells: Object.fromEntries(cells.filter(([, cell]) => cell !== 'n/a')),
  controls: column.controls.filter(({ outcome }) => outcome === 'succeeded').length,
  swept: column.sweep?.tried,
  problems: await problemsOf('riscv', column),
};
/** @typedef {typeof result} Result */
console.log(JSON.stringify(result));
