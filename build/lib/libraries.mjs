// The source of the libraries behind the tenants' cryptography, compression and `node:` modules.
import { mkdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { download } from './apt.mjs';
import { cached, hashOf } from './cache.mjs';
import { pin } from './deps.mjs';
import { run } from './shell.mjs';

const CHROMIUM_LIBRARIES = ['boringssl', 'brotli'];

/** Returns a folder that has boringssl/, brotli/ and zlib/. */
export function nativeLibraries() {
  const hash = hashOf([pin('chromium_source_sha256'), CHROMIUM_LIBRARIES, pin('zlib_sha256')]);
  return cached(`libraries-${hash}`, async (cwd) => {
    const files = ['chromium_source', 'chromium_debian'];
    const [source = ''] = await download('deb-src', 'chromium', files, pin('chromium_release'));
    const top = basename(source).replace('_', '-').replace('.orig.tar.xz', '');
    const members = CHROMIUM_LIBRARIES.map((name) => `${top}/third_party/${name}`);
    const flags = ['-I', 'xz -T0', '--strip-components=2', '--no-same-owner'];
    run('tar', ['-xf', source, ...flags, ...members], { cwd });

    const [zlib = ''] = await download('deb-src', 'zlib', ['zlib'], pin('zlib_release'));
    mkdirSync(join(cwd, 'zlib'));
    run('tar', ['-xf', zlib, '-C', 'zlib', '--strip-components=1', '--no-same-owner'], { cwd });
  });
}

/** Returns a folder with Node's source tree. */
export function nodeSource() {
  return cached(`node-source-${hashOf(pin('node_sha256'))}`, async (cwd) => {
    const [source = ''] = await download('deb-src', 'node', ['node'], pin('node_release'));
    run('tar', ['-xf', source, '--strip-components=1', '--no-same-owner'], { cwd });
  });
}
