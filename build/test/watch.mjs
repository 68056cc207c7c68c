// Runs a program of tests, and holds each of its tests to a time limit.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { createInterface } from 'node:readline';
import { ROOT } from '../lib/deps.mjs';
import { Report } from './report.mjs';

// Each program leads a process group, which a terminal's signals do not reach.
/** @type {Set<number>} */
const groups = new Set();

/** @param {number} group */
function kill(group) {
  try {
    process.kill(-group, 'SIGKILL');
  } catch {
    // All of its processes have ended.
  }
}

process.on('exit', () => groups.forEach(kill));
for (const signal of /** @type {const} */ (['SIGHUP', 'SIGINT', 'SIGTERM'])) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

/**
 * Returns the program's report and its exit status. When no test has begun for `limitMs`, the
 * program is killed with all that it started, and the report names the test that hung.
 * @param {string[]} command
 * @param {number} limitMs
 */
export async function runWatched([program = '', ...args], limitMs) {
  const report = new Report();
  const child = spawn(program, args, {
    cwd: ROOT,
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  await once(child, 'spawn');
  const group = Number(child.pid);
  groups.add(group);
  const limit = setTimeout(() => {
    report.hang(limitMs);
    kill(group);
    // A process that has left the group may still hold these.
    child.stdout.destroy();
    child.stderr.destroy();
  }, limitMs);
  for (const stream of [child.stdout, child.stderr]) {
    createInterface(stream).on('line', (line) => {
      if (report.read(line)) limit.refresh();
    });
  }
  const [status] = /** @type {[number | null]} */ (await once(child, 'close'));
  clearTimeout(limit);
  groups.delete(group);
  report.end();
  return { report, status };
}
