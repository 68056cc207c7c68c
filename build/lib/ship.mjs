// Copies what has been built into dist/.
import {
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { unlistedKeyWrites } from '../key-writes.mjs';
import { ROOT } from './deps.mjs';
import { OLDEST_GLIBC, unmetNeeds } from './glibc.mjs';
import { LLVM } from './llvm.mjs';
import { capture } from './shell.mjs';

export const OUT = join(ROOT, 'out');
export const DIST = join(ROOT, 'dist');

const HELPERS = ['donky-space', 'donky-key-probe'];

/**
 * @param {string} from
 * @param {string} to
 */
export function strip(from, to) {
  capture(join(LLVM, 'bin/llvm-strip'), ['-o', to, from]);
}

/**
 * @param {string} from
 * @param {string} to
 */
function shipEngine(from, to) {
  let found = unlistedKeyWrites(from);
  // A jump's distance can have those bytes by chance. Such a find goes away when the code moves.
  for (let seed = 1; found.length > 0 && seed <= 12; seed++) {
    const link = capture('ninja', ['-t', 'commands', '-s', 'donky-engine'], { cwd: OUT }).trim();
    capture('sh', ['-c', `${link} -Wl,--randomize-section-padding=${seed}`], { cwd: OUT });
    found = unlistedKeyWrites(from);
  }
  if (found.length > 0) {
    throw new Error(
      `the engine has bytes that build/key-writes.mjs does not list: ${found.join(', ')}`,
    );
  }
  strip(from, to);
}

/**
 * A running process may have an old file mapped, so it is replaced and never overwritten.
 * @param {string} out
 * @param {string} name
 * @param {string} folder
 * @param {(from: string, to: string) => void} copy
 */
function replaceOlder(out, name, folder, copy) {
  mkdirSync(folder, { recursive: true });
  const [from, to] = [join(out, name), join(folder, name)];
  if (existsSync(to) && statSync(to).mtimeMs >= statSync(from).mtimeMs) return;
  copy(from, `${to}.new`);
  renameSync(`${to}.new`, to);
}

/**
 * @param {string[]} names
 * @param {string} folder
 */
function ship(names, folder) {
  for (const name of names) {
    replaceOlder(OUT, name, folder, (from, to) => {
      const needs = unmetNeeds(from).join(', ');
      if (needs) throw new Error(`${name} must run on glibc ${OLDEST_GLIBC}, but needs ${needs}`);
      if (name === 'donky-engine') shipEngine(from, to);
      else copyFileSync(from, to);
    });
  }
}

export function shipAddon() {
  ship(['donky.node', 'donky-engine', ...HELPERS], join(DIST, 'native'));
}

/**
 * RISC-V has no helper programs. Its key register cannot be written in a domain, so the engine's
 * bytes need no search, and Debian 13 is the oldest release for it.
 * @param {string} out
 * @param {string} dist
 */
export function shipRiscvAddon(out, dist) {
  const folder = join(dist, 'native');
  replaceOlder(out, 'donky.node', folder, copyFileSync);
  replaceOlder(out, 'donky-engine', folder, strip);
}

/** The C library, its headers, and what an image is linked with. */
export function shipSdk() {
  const [include, lib] = [join(DIST, 'sdk/include'), join(DIST, 'sdk/lib')];
  ship(['libdonky.so', 'libdonky-guest.a', ...HELPERS], lib);
  rmSync(include, { recursive: true, force: true });
  cpSync(join(ROOT, 'donky-core/include'), include, { recursive: true });
  const flags = capture('gn', ['desc', OUT, '//donky-core:image', 'ldflags'], { cwd: ROOT });
  writeFileSync(join(lib, 'image.flags'), flags);
}
