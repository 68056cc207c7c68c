// Tools and pinned files from Debian, through the machine's own apt sources.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cached, hashOf } from './cache.mjs';
import { DEBIAN } from './debian.mjs';
import { pin } from './deps.mjs';
import { capture, run, say } from './shell.mjs';
import { downloadWithdrawn } from './snapshot.mjs';

/**
 * Installs what is missing of the named lists in DEPS. On other systems that is left to the user.
 * @param {string[]} lists
 */
export function installTools(lists) {
  if (!DEBIAN) return;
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

/** @param {string} what */
function requireDebian(what) {
  if (!DEBIAN) throw new Error(`${what} takes the apt of Debian 12 or 13; see docs/building.md`);
  return DEBIAN.name;
}

/** The machine's mirrors, each with '' if it is for the main suite, or else '-security'. */
function mirrors() {
  const suite = `(?:${requireDebian('a download')}|stable|oldstable)(-security)?`;
  const indices = capture('apt-get', ['update', '--print-uris']).matchAll(
    new RegExp(`^'(.+)/dists/${suite}/main/binary-amd64/Packages`, 'gm'),
  );
  return [...indices].map(([, uri = '', suffix = '']) => ({ uri, suffix }));
}

/**
 * Calls `use` with options that give apt lists of its own, so that nothing of the system's changes.
 * They are of the main and security suites of any release, from the machine's own mirrors.
 * @template T
 * @param {'deb' | 'deb-src'} type
 * @param {string} release
 * @param {(options: string[]) => T} use
 * @param {string} [architecture] another than the machine's, of which nothing counts as installed
 */
function withPrivateApt(type, release, use, architecture) {
  const keyring = '[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]';
  const lines = mirrors().map(
    ({ uri, suffix }) => `${type} ${keyring} ${uri} ${release}${suffix} main\n`,
  );
  if (lines.length === 0) throw new Error("apt has no source for Debian's main suite");
  const folder = mkdtempSync(join(tmpdir(), 'donky-apt-'));
  try {
    mkdirSync(join(folder, 'lists/partial'), { recursive: true });
    mkdirSync(join(folder, 'parts'));
    writeFileSync(join(folder, 'sources.list'), [...new Set(lines)].join(''));
    writeFileSync(join(folder, 'status'), '');
    const foreign = [
      `APT::Architecture=${architecture}`,
      `APT::Architectures=${architecture}`,
      `Dir::State::status=${folder}/status`,
    ];
    const options = [
      ...(architecture ? foreign : []),
      `Dir::Etc::sourcelist=${folder}/sources.list`,
      `Dir::Etc::sourceparts=${folder}/parts`,
      `Dir::State::lists=${folder}/lists`,
      `Dir::Cache=${folder}`,
      'APT::Sandbox::User=root',
    ].flatMap((option) => ['-o', option]);
    // Another vendor's source may fail here. What follows says whether that matters.
    spawnSync('apt-get', [...options, '-q', 'update'], { stdio: ['ignore', 2, 2] });
    return use(options);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/**
 * Returns apt's record of each version of a source package, in a release's main and security suites.
 * @param {string} name
 * @param {string} release
 */
export function listSources(name, release) {
  return withPrivateApt('deb-src', release, (options) => {
    const read = capture('apt-get', [...options, 'indextargets', '--format=$(RELEASE)']);
    for (const suite of [release, `${release}-security`]) {
      if (!read.split('\n').includes(suite))
        throw new Error(`apt could not read the suite ${suite} from any of this machine's mirrors`);
    }
    return capture('apt-cache', [...options, 'showsrc', '--only-source', name])
      .split('\n\n')
      .filter((stanza) => stanza.trim() !== '');
  });
}

/**
 * Downloads a package into `cwd`. Only Debian's signatures check it.
 * @param {'deb' | 'deb-src'} type
 * @param {string} spec
 * @param {string} cwd
 */
export function downloadUnpinned(type, spec, cwd, release = 'bookworm') {
  say(`downloading ${spec}`);
  const verb = type === 'deb' ? ['download'] : ['source', '--download-only'];
  withPrivateApt(type, release, (options) => run('apt-get', [...options, ...verb, spec], { cwd }));
}

/**
 * Unpacks a list in DEPS of Debian 13's packages for riscv64. Only Debian's signatures check them.
 * @param {string} list
 * @param {string} folder
 * @param {boolean} withDependencies
 */
export function unpackForRiscv(list, folder, withDependencies) {
  const names = pin(list).split(' ');
  say(`downloading for riscv64: ${names.join(' ')}`);
  const verb = withDependencies
    ? ['install', '--yes', '--download-only', '--no-install-recommends']
    : ['download'];
  const cwd = join(folder, '.packages');
  mkdirSync(cwd);
  const fetch = (/** @type {string[]} */ options) =>
    run('apt-get', [...options, '-o', `Dir::Cache::archives=${cwd}`, '-q', ...verb, ...names], {
      cwd,
    });
  withPrivateApt('deb', 'trixie', fetch, 'riscv64');
  for (const file of readdirSync(cwd).filter((name) => name.endsWith('.deb'))) {
    run('dpkg-deb', ['--extract', join(cwd, file), folder]);
  }
  rmSync(cwd, { recursive: true });
  symlinkSync('usr/lib', join(folder, 'lib'));
}

/**
 * Downloads a package that DEPS pins, checks its files, and returns their paths. If the mirror
 * does not have it, it comes from Debian's snapshot archive.
 * @param {'deb' | 'deb-src'} type
 * @param {string} name the prefix of its `_package` variable
 * @param {string[]} prefixes those of its `_file` and `_sha256` variables
 * @param {string} release the release of Debian that has it
 * @param {(name: string) => string} lookUp in place of DEPS
 */
export async function download(type, name, prefixes = [name], release = 'bookworm', lookUp = pin) {
  const spec = lookUp(`${name}_package`);
  const files = prefixes.map((prefix) => ({
    name: lookUp(`${prefix}_file`),
    sha256: lookUp(`${prefix}_sha256`),
  }));
  const sums = files.map((file) => `${file.sha256}  ${file.name}\n`).join('');
  const folder = await cached(`download-${name}-${hashOf(sums)}`, (cwd) => {
    requireDebian(`downloading ${spec}`);
    try {
      downloadUnpinned(type, spec, cwd, release);
    } catch {
      say(`this machine's mirror did not give ${spec}, which Debian may have withdrawn`);
      downloadWithdrawn(type, spec, files, cwd);
    }
    capture('sha256sum', ['--check', '--strict'], { cwd, input: sums });
  });
  return files.map((file) => join(folder, file.name));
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
