// What it takes to compile for Linux on the Donky CPU.
import { unpackForRiscv } from './apt.mjs';
import { cached, hashOf } from './cache.mjs';
import { pin } from './deps.mjs';

export function riscvSysroot() {
  return cached(`riscv-sysroot-${hashOf(pin('riscv_sysroot'))}`, (folder) =>
    unpackForRiscv('riscv_sysroot', folder, false),
  );
}

/**
 * Clang's flags, for compiling and for linking.
 * @param {string} sysroot
 */
export function riscvFlags(sysroot) {
  return [
    '--target=riscv64-linux-gnu -march=rv64gc -Wno-unused-command-line-argument',
    `--sysroot=${sysroot}`,
    `-stdlib++-isystem ${sysroot}/usr/lib/llvm-${pin('llvm_version')}/include/c++/v1`,
  ].join(' ');
}
