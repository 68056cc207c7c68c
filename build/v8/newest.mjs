// Finds the newest Chromium that Debian serves, by its signed lists of source packages.
import { spawnSync } from 'node:child_process';
import { listSources } from '../lib/apt.mjs';
import { RELEASES } from '../lib/debian.mjs';

/**
 * Compares two of Debian's versions.
 * @param {string} version
 * @param {string} other
 */
export function isNewer(version, other) {
  return spawnSync('dpkg', ['--compare-versions', version, 'gt', other]).status === 0;
}

/**
 * @param {string} release
 * @param {string} stanza
 */
function parse(release, stanza) {
  const version = /^Version: (.+)/m.exec(stanza)?.[1] ?? '';
  return { release, version, stanza };
}

/**
 * Returns the variables of DEPS that pin it.
 * @returns {Record<string, string>}
 */
export function newestChromium() {
  const [newest] = RELEASES.flatMap(({ name }) =>
    listSources('chromium', name).map((stanza) => parse(name, stanza)),
  ).sort((a, b) => (isNewer(a.version, b.version) ? -1 : 1));
  if (!newest) throw new Error('Debian serves no source package named chromium');
  const { release, version, stanza } = newest;
  const files = [...stanza.matchAll(/^ ([0-9a-f]{64}) \d+ ([\w.+~-]+)$/gm)];
  /** @type {(prefix: string, suffix: string) => Record<string, string>} */
  const pinsOf = (prefix, suffix) => {
    const [, sha256, name] = files.find(([line]) => line.endsWith(suffix)) ?? [];
    if (!sha256 || !name) throw new Error(`chromium ${version} has no file that ends in ${suffix}`);
    return { [`${prefix}_file`]: name, [`${prefix}_sha256`]: sha256 };
  };
  return {
    chromium_package: `chromium=${version}`,
    chromium_release: release,
    ...pinsOf('chromium_source', '.orig.tar.xz'),
    ...pinsOf('chromium_debian', '.debian.tar.xz'),
  };
}
