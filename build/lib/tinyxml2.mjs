// TinyXML-2's source, for the example that sandboxes it.
import { download } from './apt.mjs';
import { cached, hashOf } from './cache.mjs';
import { pin } from './deps.mjs';
import { run } from './shell.mjs';

/** Returns the folder that has tinyxml2.cpp. */
export async function tinyxml2Source() {
  if (process.env.DONKY_TINYXML2) return process.env.DONKY_TINYXML2;
  return cached(`tinyxml2-${hashOf(pin('tinyxml2_sha256'))}`, async (cwd) => {
    const [archive = ''] = await download('deb-src', 'tinyxml2');
    run('tar', ['-xf', archive, '--strip-components=1'], { cwd });
  });
}
