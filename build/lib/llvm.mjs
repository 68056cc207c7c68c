// The compiler, for V8 and for our own code alike.
import { existsSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { pin } from './deps.mjs';

export const LLVM = resolve(process.env.DONKY_LLVM || `/usr/lib/llvm-${pin('llvm_version')}`);

/** An environment in which `clang` and its tools are the pinned ones. */
export function llvmEnv() {
  if (!existsSync(join(LLVM, 'bin/clang++'))) {
    throw new Error(
      `LLVM ${pin('llvm_version')} is not in ${LLVM}. Outside Debian 12 and 13, install the tools in ` +
        'docs/building.md and set DONKY_LLVM.',
    );
  }
  return { ...process.env, PATH: `${join(LLVM, 'bin')}${delimiter}${process.env.PATH}` };
}
