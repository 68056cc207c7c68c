// The kernel and the firmware, which the model, the RTL and the board share.
import { cpSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { llvmEnv } from '../../build/lib/llvm.mjs';
import { capture } from '../../build/lib/shell.mjs';
import { HW } from './stacks.mjs';

const RECIPES = fileURLToPath(import.meta.url);
const CONFIG = join(HW, 'linux/config');

/**
 * @param {string} cwd
 * @param {string[]} args
 */
function make(cwd, ...args) {
  capture('make', ['--silent', `-j${availableParallelism()}`, 'LLVM=1', ...args], {
    cwd,
    // So that the kernel says nothing of who built it, or when.
    env: {
      ...llvmEnv(),
      KBUILD_BUILD_USER: 'donky',
      KBUILD_BUILD_HOST: 'donky',
      KBUILD_BUILD_TIMESTAMP: '@0',
      LOCALVERSION: '-donky',
    },
  });
}

/** @param {string} file */
function settingsIn(file) {
  return readFileSync(file, 'utf8').match(/^CONFIG_.*/gm) ?? [];
}

/** @type {import('./stacks.mjs').Recipe} */
export const LINUX = {
  name: 'linux',
  inputs: [RECIPES, CONFIG],
  compile(tree, result) {
    make(tree, 'ARCH=riscv', `KCONFIG_ALLCONFIG=${CONFIG}`, 'allnoconfig');
    const taken = new Set(settingsIn(join(tree, '.config')));
    const dropped = settingsIn(CONFIG).filter((setting) => !taken.has(setting));
    if (dropped.length > 0) throw new Error(`Linux did not take ${dropped.join(', ')}`);
    make(tree, 'ARCH=riscv', 'KCFLAGS=-w', 'Image');
    cpSync(join(tree, 'arch/riscv/boot/Image'), join(result, 'Image'));
    cpSync(join(tree, 'System.map'), join(result, 'System.map'));
  },
};

/** @type {import('./stacks.mjs').Recipe} */
export const OPENSBI = {
  name: 'opensbi',
  inputs: [RECIPES],
  compile(tree, result) {
    const names = ['fw_jump.bin', 'fw_dynamic.bin'];
    const folder = join(tree, 'build/platform/generic/firmware');
    const isa = 'PLATFORM_RISCV_ISA=rv64imafdc_zicsr_zifencei';
    make(tree, 'PLATFORM=generic', isa, ...names.map((name) => join(folder, name)));
    for (const name of names) cpSync(join(folder, name), join(result, name));
  },
};
