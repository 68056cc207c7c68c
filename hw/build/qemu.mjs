// The recipe for the model: QEMU with the Donky extension, and as little else as will do.
import { copyFileSync, existsSync, mkdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { installTools } from '../../build/lib/apt.mjs';
import { downloadWheel } from '../../build/lib/pypi.mjs';
import { capture } from '../../build/lib/shell.mjs';
import { built } from './stacks.mjs';

const QEMU_PROGRAM = 'qemu-system-riscv64';

const CONFIGURE = [
  ...['--target-list=riscv64-softmmu', '--without-default-features', '--without-default-devices'],
  ...['--with-devices-riscv64=donky', '--enable-fdt=system', '--enable-virtfs', '--enable-attr'],
  ...['--disable-debug-info', '--disable-qom-cast-debug', '--enable-trace-backends=nop'],
  ...['--disable-download', '--disable-install-blobs', '--disable-docs', '--disable-werror'],
];

/** @type {import('./stacks.mjs').Recipe} */
export const QEMU = {
  name: 'qemu',
  inputs: [fileURLToPath(import.meta.url)],
  async compile(tree, result) {
    installTools(['model']);
    const cwd = join(tree, 'build');
    if (!existsSync(join(cwd, 'build.ninja'))) {
      // Debian removes the wheels that configure installs, and Debian 12's own Meson is too old.
      for (const name of ['meson', 'pycotap']) {
        const wheel = await downloadWheel(name);
        copyFileSync(wheel, join(tree, 'python/wheels', basename(wheel)));
      }
      mkdirSync(cwd, { recursive: true });
      capture('../configure', CONFIGURE, { cwd });
    }
    const jobs = `-j${availableParallelism()}`;
    capture('ninja', ['--quiet', jobs, QEMU_PROGRAM], { cwd, stdio: ['ignore', 2, 2] });
    copyFileSync(join(cwd, QEMU_PROGRAM), join(result, QEMU_PROGRAM));
  },
};

/**
 * The command that starts a bare QEMU, which does not outlive this process.
 * @param {'donky' | 'baseline'} core
 * @returns {Promise<[string, ...string[]]>}
 */
export async function qemuCommand(core) {
  return [
    'setpriv',
    ...['--pdeathsig=KILL', join(await built(QEMU), QEMU_PROGRAM)],
    ...['-cpu', core === 'donky' ? 'cva6' : 'cva6,xdonky=off'],
    ...['-nodefaults', '-display', 'none', '-no-reboot'],
  ];
}
