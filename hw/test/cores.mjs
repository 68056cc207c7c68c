// The two places where a bare image runs: the RTL, and the model's copy of its machine.
import { spawnSync } from 'node:child_process';
import { qemuCommand } from '../build/qemu.mjs';
import { coreModel, simulate } from '../build/models.mjs';

/**
 * @typedef {{ status: number | null, lines: string[], error: string }} Result
 * @typedef {{ cycles: number, stallSeed?: number }} Options
 * @typedef {(core: 'donky' | 'baseline', image: string, options: Options) => Promise<Result>} Runner
 */

/** @type {Runner} */
export async function onRtl(core, image, options) {
  return simulate(await coreModel(core), image, options);
}

/**
 * It has no cycles, and no memory delays. An instruction takes 16 ns, about a cycle of the board.
 * @type {Runner}
 */
export async function onModel(core, image) {
  const [program, ...args] = await qemuCommand(core);
  const machine = ['-machine', 'donky-sim', '-icount', 'shift=4', '-serial', 'stdio'];
  const { status, stdout, stderr, error } = spawnSync(
    program,
    [...args, ...machine, '-bios', image],
    { stdio: ['ignore', 'pipe', 'pipe'], encoding: 'utf8', timeout: 60_000 },
  );
  return {
    status,
    lines: stdout.split('\n').filter(Boolean),
    error: error?.message ?? stderr.trim(),
  };
}
