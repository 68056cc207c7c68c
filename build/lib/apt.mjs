// Tools and pinned files from Debian, through the machine's own apt sources.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cached, hashOf } from './cache.mjs';
import { pin } from './deps.mjs';
import { capture, run, say } from './shell.mjs';

export function isDebian12() {
  const release = existsSync('/etc/os-release') ? readFileSync('/etc/os-release', 'utf8') : '';
  return /^ID=debian$/m.test(release) && /^VERSION_ID="12"$/m.test(release);
}

/**
 * Installs what is missing of the named lists in DEPS. On other systems that is left to the user.
 * @param {string[]} lists
 */
export function installTools(lists) {
  if (!isDebian12()) return;
  const { stdout } = spawnSync('dpkg-query', [
    '-W',
    '-f=${db:Status-Status} ${Package} ${Provides}\n',
  ]);
  const installed = new Set(
    String(stdout)
      .match(/^installed .*/gm)
      ?.join(' ')
      .split(/[\s,]+/),
  );
  const missing = lists
    .flatMap((list) => pin(`apt_${list}`).split(' '))
    .filter((name) => !installed.has(name));
  if (missing.length === 0) return;

  const isRoot = process.getuid?.() === 0;
  say(`installing with ${isRoot ? 'apt' : 'sudo apt'}: ${missing.join(' ')}`);
  /** @param {string[]} command */
  const asRoot = (...command) => {
    const args = ['DEBIAN_FRONTEND=noninteractive', ...command];
    run(isRoot ? 'env' : 'sudo', isRoot ? args : ['env', ...args]);
  };
  // This finishes an installation that was interrupted.
  asRoot('dpkg', '--configure', '--pending');
  asRoot('apt-get', '-q', 'update');
  asRoot('apt-get', '-q', 'install', '--yes', '--no-install-recommends', ...missing);
}

/**
 * Options that give apt lists of its own in `folder`, so that nothing of the system's changes.
 * @param {'deb' | 'deb-src'} type
 * @param {string} folder
 * @param {string} release
 */
function privateApt(type, folder, release) {
  const indices = capture('apt-get', ['update', '--print-uris']).matchAll(
    /^'(.+)\/dists\/(bookworm(?:-security)?)\/main\/binary-amd64\/Packages/gm,
  );
  const keyring = '[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]';
  const lines = [...indices].map(
    ([, uri, suite = '']) =>
      `${type} ${keyring} ${uri} ${suite.replace('bookworm', release)} main\n`,
  );
  if (lines.length === 0) throw new Error("apt has no source for Debian 12's main suite");
  mkdirSync(join(folder, 'lists/partial'), { recursive: true });
  mkdirSync(join(folder, 'parts'));
  writeFileSync(join(folder, 'sources.list'), [...new Set(lines)].join(''));
  return [
    `Dir::Etc::sourcelist=${folder}/sources.list`,
    `Dir::Etc::sourceparts=${folder}/parts`,
    `Dir::State::lists=${folder}/lists`,
    `Dir::Cache=${folder}`,
    'APT::Sandbox::User=root',
  ].flatMap((option) => ['-o', option]);
}

/**
 * Downloads a package into `cwd`. Only Debian's signatures check it.
 * @param {'deb' | 'deb-src'} type
 * @param {string} spec
 * @param {string} cwd
 */
export function downloadUnpinned(type, spec, cwd, release = 'bookworm') {
  if (!isDebian12())
    throw new Error(`downloading ${spec} takes Debian 12's apt; see docs/building.md`);
  say(`downloading ${spec}`);
  const options = privateApt(type, join(cwd, 'apt'), release);
  // Another vendor's source may fail here. The download says whether that matters.
  spawnSync('apt-get', [...options, '-q', 'update'], { stdio: ['ignore', 2, 2] });
  const verb = type === 'deb' ? ['download'] : ['source', '--download-only'];
  run('apt-get', [...options, ...verb, spec], { cwd });
  rmSync(join(cwd, 'apt'), { recursive: true });
}

/**
 * Downloads a package that DEPS pins, checks its files, and returns their paths.
 * @param {'deb' | 'deb-src'} type
 * @param {string} name the prefix of its `_package` variable
 * @param {string[]} files the prefixes of its `_file` and `_sha256` variables
 * @param {string} release the release of Debian that has it
 */
export async function download(type, name, files = [name], release = 'bookworm') {
  const spec = pin(`${name}_package`);
  const sums = files.map((file) => `${pin(`${file}_sha256`)}  ${pin(`${file}_file`)}\n`).join('');
  const folder = await cached(`download-${name}-${hashOf(sums)}`, (cwd) => {
    downloadUnpinned(type, spec, cwd, release);
    capture('sha256sum', ['--check', '--strict'], { cwd, input: sums });
  });
  return files.map((file) => join(folder, pin(`${file}_file`)));
}

/**
 * Returns a folder with the files of a binary package that DEPS pins.
 * @param {string} name
 */
export function unpacked(name) {
  return cached(`${name}-files-${hashOf(pin(`${name}_sha256`))}`, async (folder) => {
    const [deb = ''] = await download('deb', name);
    run('dpkg-deb', ['--extract', deb, folder]);
  });
}
