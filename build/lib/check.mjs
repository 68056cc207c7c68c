// A linter's run.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { ROOT } from './deps.mjs';
import { llvmEnv } from './llvm.mjs';

/**
 * Resolves to the linter's complaint, or to undefined if it has none.
 * @typedef {() => Promise<string | undefined>} Check
 */

/**
 * A check that passes if the program exits with 0.
 * @param {string} program
 * @param {string[]} args
 * @returns {Check}
 */
export function checkWith(program, ...args) {
  return async () => {
    try {
      await promisify(execFile)(program, args, { cwd: ROOT, env: llvmEnv(), maxBuffer: Infinity });
      return undefined;
    } catch (error) {
      const { stdout = '', stderr = '' } = /** @type {Record<string, string>} */ (error);
      return `${program} failed:\n${stdout + stderr || String(error)}`;
    }
  };
}
