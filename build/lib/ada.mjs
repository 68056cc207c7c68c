// The source of ada, which parses the tenants' URLs.
import { copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cached, hashOf } from './cache.mjs';
import { pin } from './deps.mjs';
import { downloadWheel } from './pypi.mjs';
import { run } from './shell.mjs';

/** Every wheel has the same source. This is the one whose hash is in DEPS. */
const WHEEL = ['--implementation=cp', '--python-version=3.12', '--platform=manylinux_2_28_x86_64'];

/** Unless it is `constexpr`, every engine would run three static constructors at its start. */
const CONSTRUCTOR = 'explicit url_pattern_compile_component_options(';

/** Returns a folder with ada.h, ada.cpp and LICENSE. */
export function adaSource() {
  return cached(`ada-${hashOf([pin('ada_sha256'), CONSTRUCTOR])}`, async (folder) => {
    const whole = join(folder, 'wheel');
    run('python3', ['-m', 'zipfile', '--extract', await downloadWheel('ada', WHEEL), whole]);
    const info = `ada_url-${pin('ada_package').replace(/.*==/, '')}.dist-info`;
    copyFileSync(join(whole, info, 'licenses/LICENSE'), join(folder, 'LICENSE'));
    for (const name of ['ada.h', 'ada.cpp']) {
      copyFileSync(join(whole, 'ada_url', name), join(folder, name));
    }
    const header = readFileSync(join(folder, 'ada.h'), 'utf8');
    writeFileSync(join(folder, 'ada.h'), header.replace(CONSTRUCTOR, 'constexpr $&'));
    rmSync(whole, { recursive: true });
  });
}
