// Compiles programs for the core, and SoftFloat for either side.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../build/lib/deps.mjs';
import { llvmEnv } from '../../build/lib/llvm.mjs';
import { run } from '../../build/lib/shell.mjs';
import { HW } from './stacks.mjs';

export const OUT = join(ROOT, 'out/hw');

export const TARGET = ['--target=riscv64-unknown-elf', '-march=rv64gc', '-mcmodel=medany'];
export const BARE = [...TARGET, '-ffreestanding', '-nostdlib', '-fno-exceptions', `-I${ROOT}`];
export const CXX = ['-std=c++20', '-fno-rtti', '-Wall', '-Wextra', '-Werror'];

const SOFTFLOAT_FILES = `
  f32_div f32_mul f32_sqrt f64_div f64_mul f64_sqrt s_approxRecip32_1 s_approxRecip_1Ks
  s_approxRecipSqrt32_1 s_approxRecipSqrt_1Ks s_countLeadingZeros8 s_countLeadingZeros32
  s_countLeadingZeros64 s_mul64To128 s_normSubnormalF32Sig s_normSubnormalF64Sig
  s_propagateNaNF32UI s_propagateNaNF64UI s_roundPackToF32 s_roundPackToF64 s_shiftRightJam32
  s_shiftRightJam64 s_shortShiftRightJam64 softfloat_raiseFlags softfloat_state`;

/** @param {string[]} args */
export function clang(...args) {
  mkdirSync(OUT, { recursive: true });
  run('clang', ['-O2', '-fuse-ld=lld', ...args], { cwd: ROOT, env: llvmEnv() });
}

/**
 * Berkeley SoftFloat, with RISC-V's NaNs, comes in CVA6's package.
 * @param {string} tree
 */
export function softFloatFolder(tree) {
  return join(tree, 'corev_apu/tb/riscv-isa-sim/softfloat');
}

/**
 * @param {string} tree
 * @param {string} object
 * @param {string[]} flags
 */
export function buildSoftFloat(tree, object, flags) {
  const names = SOFTFLOAT_FILES.trim().split(/\s+/);
  const files = names.map((name) => join(softFloatFolder(tree), `${name}.c`));
  clang(...flags, '-w', '-r', '-o', object, ...files);
  return object;
}

/**
 * Returns the path of a flat image for the start of RAM.
 * @param {string} name
 * @param {string[]} args sources, and further flags
 */
export function buildImage(name, args) {
  const [elf, image] = [join(OUT, `${name}.elf`), join(OUT, `${name}.bin`)];
  const language = args.some((arg) => arg.endsWith('.cc')) ? CXX : [];
  clang(...BARE, ...language, '-static', '-T', join(HW, 'bare/link.ld'), '-o', elf, ...args);
  run('llvm-objcopy', ['-O', 'binary', elf, image], { env: llvmEnv() });
  return image;
}
