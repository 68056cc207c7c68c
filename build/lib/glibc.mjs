// Holds the shipped binaries to the oldest glibc that the package runs on.
import { join } from 'node:path';
import { LLVM } from './llvm.mjs';
import { capture } from './shell.mjs';

/** RHEL 9 and Amazon Linux 2023 have it. */
export const OLDEST_GLIBC = '2.34';

/**
 * Lists what a binary needs and that glibc lacks: libraries, versions and symbols.
 * @param {string} file
 * @returns {string[]}
 */
export function unmetNeeds(file) {
  const flags = ['--dynamic', '--version-info', '--dyn-syms'];
  const text = capture(join(LLVM, 'bin/llvm-readelf'), [...flags, file]);
  const libraries = [...text.matchAll(/Shared library: \[(.+)\]/g)]
    .map(([, name = '']) => name)
    .filter((name) => !/^(libc|libm|ld-linux-x86-64)\.so/.test(name));
  // A name that is no number, such as GLIBC_ABI_DT_RELR, sorts after every number.
  const versions = [...text.matchAll(/(?:\w+@|Name: )GLIBC_(\S+)/g)]
    .filter(([, version = '']) => version.localeCompare(OLDEST_GLIBC, 'en', { numeric: true }) > 0)
    .map(([need]) => need.replace('Name: ', ''));
  return [...libraries, ...versions];
}
