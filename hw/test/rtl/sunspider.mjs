// V8 runs SunSpider's tests on the RTL, in a domain and without.
//
// The model boots the board's system, starts Node and makes each engine. The RTL takes over just
// before a test, and so does all of its compiling and running, and for a tenant the call.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { say } from '../../../build/lib/shell.mjs';
import { READY, boardFiles } from '../../build/board.mjs';
import { withCheckpoints } from '../../build/checkpoint.mjs';
import { onRtl } from '../../build/console.mjs';
import { buildPayload } from '../../build/payload.mjs';
import { OUT } from '../../build/programs.mjs';

/** @typedef {{ instructions: number, cycles: number } | { error: string }} Outcome */

/** The shortest, at their true sizes, and in the suite's order. */
const TESTS = ['access-binary-trees', 'bitops-3bit-bits-in-byte', 'controlflow-recursive'];
const SIDES = ['domain', 'none'];
const MAX_CYCLES = 300e6;

/**
 * @param {import('../../build/console.mjs').Machine} machine
 * @returns {Promise<Outcome>}
 */
async function outcomeOn(machine) {
  return JSON.parse((await machine.until(/^\{"(instructions|error)"/)).at(-1) ?? '');
}

/**
 * Runs the tests on the model, and leaves a checkpoint before each side of each.
 * @param {string[]} tests
 */
export async function rehearse(tests) {
  const payload = await buildPayload('sunspider', { root: await boardFiles(tests) });
  return withCheckpoints(payload, async (machine, checkpoint) => {
    await machine.until(READY);
    machine.input.write('node --single-threaded hw/test/suites/count.mjs suites --pause\n');
    const runs = [];
    for (const name of tests) {
      for (const side of SIDES) {
        const file = join(OUT, `${name}-${side}.checkpoint`);
        await machine.until(/^paused$/);
        await checkpoint(file);
        machine.input.write('\n');
        runs.push({ name, side, file, onModel: await outcomeOn(machine) });
      }
    }
    return runs;
  });
}

/** @param {import('../../build/report.mjs').Stage} stage */
export async function rtlSunSpider({ check, figure }) {
  const totals = new Map(SIDES.map((side) => [side, 0]));
  for (const { name, side, file, onModel } of await rehearse(TESTS)) {
    if ('error' in onModel) throw new Error(`${name} fails on the model: ${onModel.error}`);
    say(`${name}, ${side}: ${onModel.instructions} instructions to simulate`);
    const outcome = await onRtl(file, { cycles: MAX_CYCLES, input: '\n' }, outcomeOn);
    rmSync(file);
    const where = side === 'domain' ? 'in a domain' : 'with no domain';
    check(`${name} passes its own check ${where}`, 'cycles' in outcome, JSON.stringify(outcome));
    figure(`${name} ${side}`, { ...outcome, instructionsOnModel: onModel.instructions });
    totals.set(side, (totals.get(side) ?? 0) + ('cycles' in outcome ? outcome.cycles : NaN));
  }
  const [domain = NaN, none = NaN] = totals.values();
  figure('ratio', Number((domain / none).toFixed(4)));
}
