// Files that Debian has withdrawn, from its snapshot archive.
//
// The archive addresses a file by its SHA-1, and lists those of each version of a package. Nothing
// that it says is trusted: the file must have the SHA-256 in DEPS.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { run, say } from './shell.mjs';

const ARCHIVE = (process.env.DONKY_DEBIAN_SNAPSHOT || 'https://snapshot.debian.org').replace(
  /\/+$/,
  '',
);

/**
 * apt's own downloader follows the machine's settings for proxies.
 * @param {string} path in the archive
 * @param {string} file
 * @param {string[]} hash
 */
function get(path, file, ...hash) {
  const options = ['-q', '-o', 'APT::Sandbox::User=root'];
  try {
    run('/usr/lib/apt/apt-helper', [...options, 'download-file', ARCHIVE + path, file, ...hash]);
  } catch {
    throw new Error(
      `could not get ${ARCHIVE + path}, for the reason above. ` +
        'DONKY_DEBIAN_SNAPSHOT can name another copy of the snapshot archive.',
    );
  }
}

/**
 * @param {'deb' | 'deb-src'} type
 * @param {string} spec as NAME=VERSION
 * @param {{ name: string, sha256: string }[]} files
 * @param {string} folder
 */
export function downloadWithdrawn(type, spec, files, folder) {
  say(`downloading ${spec} from ${ARCHIVE}`);
  const version = spec.split('=').map(encodeURIComponent).join('/');
  const list = join(folder, 'files.json');
  const query = type === 'deb' ? `binary/${version}/binfiles` : `package/${version}/srcfiles`;
  get(`/mr/${query}?fileinfo=1`, list);
  const { fileinfo } = /** @type {{ fileinfo: Record<string, { name: string }[]> }} */ (
    JSON.parse(readFileSync(list, 'utf8'))
  );
  rmSync(list);
  for (const { name, sha256 } of files) {
    const [sha1] =
      Object.entries(fileinfo).find(([, copies]) => copies.some((copy) => copy.name === name)) ??
      [];
    if (sha1 === undefined) throw new Error(`${ARCHIVE} lists no ${name} in ${spec}`);
    rmSync(join(folder, name), { force: true });
    get(`/file/${encodeURIComponent(sha1)}`, join(folder, name), `SHA256:${sha256}`);
  }
}
