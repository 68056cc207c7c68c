// Runs Ninja, and shows how far it is and how long is left.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism, totalmem } from 'node:os';
import { createInterface } from 'node:readline';
import { capture, say } from './shell.mjs';

const STEP = '[step] ';
const BYTES_PER_JOB = 2.5 * 2 ** 30;

/**
 * A step's rough cost. V8 has a thousand small steps, and then two hundred that take all the time.
 * @param {string} step
 */
function weightOf(step) {
  if (!step.startsWith('CXX ')) return 0.1;
  return /cluster-\d+\.o$/.test(step) ? 30 : /obj\/(v8_|torque)/.test(step) ? 8 : 1;
}

/**
 * @param {string} title
 * @param {string} folder
 * @param {string[]} targets
 * @param {NodeJS.ProcessEnv} baseEnv
 */
export async function ninja(title, folder, targets, baseEnv) {
  const env = { ...baseEnv, NINJA_STATUS: STEP };
  const jobs = Math.max(
    1,
    Math.min(availableParallelism(), Math.floor(totalmem() / BYTES_PER_JOB)),
  );
  const args = ['-C', folder, `-j${jobs}`, ...targets];
  // An update of libc's or Linux's headers spoils these. Ninja cannot tell: they keep old dates.
  for (const header of ['/usr/include/stdio.h', '/usr/include/linux/errno.h']) {
    capture('find', [folder, '-name', '*.gch', '!', '-newercc', header, '-delete']);
  }
  // A dry run stops short if Ninja's own files are out of date.
  capture('ninja', ['-C', folder, 'build.ninja'], { env });
  const total = capture('ninja', ['-n', ...args], { env })
    .split('\n')
    .filter((line) => line.startsWith(STEP))
    .reduce((sum, line) => sum + weightOf(line.slice(STEP.length)), 0);
  if (total === 0) return;

  say(`building ${title}`);
  const start = Date.now();
  let done = 0;
  const ticker = setInterval(() => {
    const minutes = (((Date.now() - start) / done) * (total - done)) / 60_000;
    const left = minutes < 1 ? 'under a minute' : `about ${Math.round(minutes)} min`;
    if (done > 0) say(`building ${title}: ${Math.floor((100 * done) / total)}%, ${left} left`);
  }, 20_000);
  const child = spawn('ninja', args, { env, stdio: ['ignore', 'pipe', 'inherit'] });
  // Upstream's warnings are of no use to anyone, so output is shown from the first failure.
  let failed = false;
  createInterface(child.stdout).on('line', (line) => {
    failed ||= line.startsWith('FAILED: ') || line.startsWith('ninja: build stopped');
    if (line.startsWith(STEP)) done = Math.min(total, done + weightOf(line.slice(STEP.length)));
    else if (failed) console.error(line);
  });
  const [status] = await once(child, 'close');
  clearInterval(ticker);
  if (status !== 0) throw new Error(`${title} did not build`);
}
