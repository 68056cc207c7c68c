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
import { ROOT, pin } from './deps.mjs';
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
  capture(join(LLVM, 'bin/llvm-strip'), ['-o', to, from]);
}

/**
 * A running process may have an old file mapped, so it is replaced and never overwritten.
 * @param {string[]} names
 * @param {string} folder
 */
function ship(names, folder) {
  mkdirSync(folder, { recursive: true });
  for (const name of names) {
    const [from, to] = [join(OUT, name), join(folder, name)];
    if (existsSync(to) && statSync(to).mtimeMs >= statSync(from).mtimeMs) continue;
    const needs = unmetNeeds(from).join(', ');
    if (needs) throw new Error(`${name} must run on glibc ${OLDEST_GLIBC}, but needs ${needs}`);
    if (name === 'donky-engine') shipEngine(from, `${to}.new`);
    else copyFileSync(from, `${to}.new`);
    renameSync(`${to}.new`, to);
  }
}

export function shipAddon() {
  ship(['donky.node', 'donky-engine', ...HELPERS], join(DIST, 'native'));
  const v8 = { version: pin('v8_version'), date: pin('v8_date') };
  writeFileSync(join(DIST, 'v8.json'), `${JSON.stringify(v8)}\n`);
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
