// Pinned files from PyPI, through the machine's own pip. Nothing is installed, and no script is run.
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cached, hashOf } from './cache.mjs';
import { pin } from './deps.mjs';
import { run, say } from './shell.mjs';

/**
 * Downloads a wheel that DEPS pins, checks it, and returns its path.
 * @param {string} name the prefix of its `_package` and `_sha256` variables
 * @param {string[]} choice pip's options that choose it, if the package has several wheels
 */
export async function downloadWheel(name, choice = []) {
  const requirement = `${pin(`${name}_package`)} --hash=sha256:${pin(`${name}_sha256`)}\n`;
  const folder = await cached(`download-${name}-${hashOf(requirement)}`, (cwd) => {
    say(`downloading ${pin(`${name}_package`)}`);
    writeFileSync(join(cwd, 'requirements.txt'), requirement);
    const flags = ['--quiet', '--no-deps', '--only-binary=:all:', '--require-hashes', ...choice];
    run('python3', ['-m', 'pip', 'download', ...flags, '-r', 'requirements.txt'], { cwd });
  });
  return join(folder, readdirSync(folder).find((file) => file.endsWith('.whl')) ?? '');
}
