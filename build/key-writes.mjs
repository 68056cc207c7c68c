// Finds the instructions that would let hijacked code change its rights, wherever their bytes lie in
// a program's code.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { LLVM } from './lib/llvm.mjs';
import { capture } from './lib/shell.mjs';

/** The functions that may hold one: glibc's for lazy binding, which a static program never calls. */
const LISTED = /^_dl_runtime_resolve_xsavec?$/;

/* eslint-disable no-control-regex -- they match machine code */
// A prefix of WRFSBASE need not be next to it.
const PREFIX = '[\\x26\\x2e\\x36\\x3e\\x40-\\x4f\\x64-\\x67\\xf2\\xf3]';
const PATTERNS = {
  WRPKRU: /\x0f\x01\xef/g,
  XRSTOR: /\x0f\xae[\x28-\x2f\x68-\x6f\xa8-\xaf]/g,
  WRFSBASE: new RegExp(`\\xf3${PREFIX}{0,11}\\x0f\\xae[\\xd0-\\xd7]`, 'g'),
};

/**
 * @param {Buffer} elf
 * @returns {{ instruction: string, address: number }[]}
 */
function scan(elf) {
  const word = (/** @type {number} */ at) => Number(elf.readBigUInt64LE(at));
  const headers = Array.from({ length: elf.readUInt16LE(56) }, (_, i) => word(32) + 56 * i);
  return headers
    .filter((at) => elf.readUInt32LE(at) === 1 && elf.readUInt32LE(at + 4) & 1)
    .flatMap((at) => {
      // Whole pages are mapped.
      const [start, end] = [word(at + 8) & ~4095, (word(at + 8) + word(at + 32) + 4095) & ~4095];
      const base = word(at + 16) & ~4095;
      const code = elf.toString('latin1', start, end);
      return Object.entries(PATTERNS).flatMap(([instruction, pattern]) =>
        [...code.matchAll(pattern)].map(({ index }) => ({ instruction, address: base + index })),
      );
    });
}

/**
 * Describes each that is not in a listed function.
 * @param {string} program with its symbols
 */
export function unlistedKeyWrites(program) {
  const symbols = capture(join(LLVM, 'bin/llvm-nm'), ['-n', '--defined-only', program]).split('\n');
  return scan(readFileSync(program)).flatMap(({ instruction, address }) => {
    const line = symbols.findLast((each) => parseInt(each, 16) <= address) ?? '';
    const name = line.slice(19);
    return LISTED.test(name) ? [] : [`${instruction} at ${name}+${address - parseInt(line, 16)}`];
  });
}
