// What is kept between checkouts: downloads, V8 and the test machines.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { say } from './shell.mjs';

export const CACHE = resolve(
  process.env.DONKY_CACHE || join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'donky'),
);

/** @param {unknown} inputs anything that JSON can hold */
export function hashOf(inputs) {
  return createHash('sha256').update(JSON.stringify(inputs)).digest('hex').slice(0, 16);
}

/**
 * Holds a lock until the returned function is called, or this process ends in any way.
 * @param {string} path
 */
async function lock(path) {
  const holder = spawn('flock', [path, 'sh', '-c', 'echo; read -r _'], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const notice = setTimeout(say, 1000, `waiting for another build, which holds ${path}`);
  await Promise.race([once(holder.stdout, 'readable'), once(holder, 'error')]);
  clearTimeout(notice);
  return () => holder.stdin.end();
}

/**
 * Returns a folder of the cache, which `fill` makes if it is missing. It appears whole or not at
 * all, so an interrupted build is never taken for a finished one.
 * @param {string} name
 * @param {(folder: string) => unknown} fill
 */
export async function cached(name, fill) {
  const folder = join(CACHE, name);
  if (existsSync(folder)) return folder;
  mkdirSync(join(CACHE, 'locks'), { recursive: true });
  const unlock = await lock(join(CACHE, 'locks', name));
  try {
    if (!existsSync(folder)) {
      const partial = `${folder}.partial`;
      rmSync(partial, { recursive: true, force: true });
      mkdirSync(partial);
      await fill(partial);
      renameSync(partial, folder);
    }
  } finally {
    unlock();
  }
  return folder;
}
