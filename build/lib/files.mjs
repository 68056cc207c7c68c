// The checkout's own files. Upstream's code is never among them.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './deps.mjs';
import { capture } from './shell.mjs';

/**
 * Paths from the root, of files that are in git or that git would add.
 * @param {string[]} patterns git's pathspecs
 */
export function ownFiles(...patterns) {
  return capture('git', ['ls-files', '--cached', '--others', '--exclude-standard', ...patterns], {
    cwd: ROOT,
  })
    .split('\n')
    .filter((path) => path !== '' && existsSync(join(ROOT, path)));
}
