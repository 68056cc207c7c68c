// Running other programs, and talking to the person who waits for them.
import { spawnSync } from 'node:child_process';

/**
 * Progress goes to standard error, because `npm pack --json` owns standard output.
 * @param {string} message
 */
export function say(message) {
  console.error(`donky: ${message}`);
}

/**
 * Throws unless the program succeeds. Its output is shown, unless `options` say otherwise.
 * @param {string} program
 * @param {string[]} args
 * @param {import('node:child_process').SpawnSyncOptions} [options]
 * @returns {string} its standard output, if that was piped
 */
export function run(program, args, options = {}) {
  const { error, status, signal, stdout } = spawnSync(program, args, {
    stdio: ['inherit', 2, 2],
    maxBuffer: Infinity,
    ...options,
  });
  if (error) throw new Error(`could not run ${program}: ${error.message}`);
  if (status !== 0) {
    throw new Error(`${[program, ...args].join(' ').slice(0, 200)} failed (${signal ?? status})`);
  }
  return String(stdout ?? '');
}

/**
 * @param {string} program
 * @param {string[]} args
 * @param {import('node:child_process').SpawnSyncOptions} [options]
 */
export function capture(program, args, options = {}) {
  return run(program, args, { stdio: ['pipe', 'pipe', 2], ...options });
}

/**
 * Runs a script's work, and shows a failure as one line.
 * @param {() => unknown} work
 */
export async function main(work) {
  try {
    await work();
  } catch (error) {
    say(/** @type {Error} */ (error).message);
    process.exitCode = 1;
  }
}
