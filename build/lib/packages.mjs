// Sets of npm packages that only tests and benchmarks need. They are kept in the cache.
import { copyFileSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { cached, hashOf } from './cache.mjs';
import { ROOT } from './deps.mjs';
import { run, say } from './shell.mjs';

/**
 * Returns the `node_modules` for the lock file in a folder of the checkout. No script is run.
 * @param {string} path
 */
export async function installPackages(path) {
  const source = join(ROOT, path);
  const hash = hashOf(readFileSync(join(source, 'package-lock.json'), 'utf8'));
  const folder = await cached(`${basename(path)}-${hash}`, (cwd) => {
    say(`installing the packages in ${path}/package.json`);
    for (const file of ['package.json', 'package-lock.json']) {
      copyFileSync(join(source, file), join(cwd, file));
    }
    const flags = ['--ignore-scripts', '--no-bin-links', '--no-audit', '--no-fund', '--silent'];
    run('npm', ['ci', '--prefix', cwd, ...flags], { cwd });
  });
  return join(folder, 'node_modules');
}
