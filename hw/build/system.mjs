// Builds the programs for Linux on the Donky CPU.
import assert from 'node:assert';
import { join } from 'node:path';
import { ROOT } from '../../build/lib/deps.mjs';
import { llvmEnv } from '../../build/lib/llvm.mjs';
import { ninja } from '../../build/lib/ninja.mjs';
import {
  GOOGLETEST,
  configure,
  engineSources,
  setUp,
  shipScripts,
} from '../../build/lib/project.mjs';
import { riscvFlags, riscvSysroot } from '../../build/lib/riscv.mjs';
import { shipRiscvAddon } from '../../build/lib/ship.mjs';

export const RISCV_OUT = join(ROOT, 'out/riscv');
export const RISCV_DIST = join(RISCV_OUT, 'dist');

/** @param {import('../../build/lib/project.mjs').EngineSources} [engine] for targets that link V8 */
export async function configureSystem(engine) {
  const flags = riscvFlags(await riscvSysroot());
  configure({ riscv_flags: flags, googletest_dir: GOOGLETEST, ...engine }, RISCV_OUT);
}

/**
 * Builds Ninja's targets in RISCV_OUT. V8 is built first if one of them is named `*-engine`.
 * @param {string[]} targets
 */
export async function buildForRiscv(targets) {
  const needsV8 = targets.some((name) => name.endsWith('-engine'));
  if (needsV8) setUp(['build']);
  const engine = needsV8 ? await engineSources('riscv64') : undefined;
  await configureSystem(engine);
  await ninja(`${targets.join(', ')} for RISC-V`, RISCV_OUT, targets, llvmEnv());
  return engine;
}

/**
 * Builds the package for riscv64 in RISCV_DIST, which the model has in place of dist/.
 * @param {string[]} others further targets, as for buildForRiscv()
 */
export async function buildProductForRiscv(others = []) {
  const engine = await buildForRiscv(['donky-engine', 'node-addon:donky', ...others]);
  assert(engine);
  shipRiscvAddon(RISCV_OUT, RISCV_DIST);
  await shipScripts(engine, RISCV_OUT, RISCV_DIST);
}
