// `npm run bench`: set-up and build, and then measure.mjs.
import { mkdirSync, renameSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { downloadUnpinned, installTools } from '../build/lib/apt.mjs';
import { cached, hashOf } from '../build/lib/cache.mjs';
import { ROOT, pin } from '../build/lib/deps.mjs';
import { installPackages } from '../build/lib/packages.mjs';
import { build, hasKeys } from '../build/lib/project.mjs';
import { capture, main, run, say } from '../build/lib/shell.mjs';

const SUNSPIDER = 'sunspider-test-contents.js';

/** It is inside Firefox's source, whose version moves, so only the file itself is pinned. */
async function fetchSunSpider() {
  const folder = await cached(`sunspider-${hashOf(pin('sunspider_sha256'))}`, (result) => {
    const cwd = join(result, 'source');
    mkdirSync(cwd);
    downloadUnpinned('deb-src', pin('sunspider_package'), cwd);
    const archive = readdirSync(cwd).find((name) => name.endsWith('.orig.tar.xz')) ?? '';
    say('unpacking SunSpider, which takes a minute or two');
    const member = ['--wildcards', `*/sunspider-1.0.1/sunspider-1.0.1/${SUNSPIDER}`];
    run('tar', ['--extract', '--file', archive, '--transform=s,.*/,,', ...member], { cwd });
    const input = `${pin('sunspider_sha256')}  ${SUNSPIDER}\n`;
    capture('sha256sum', ['--check', '--strict'], { cwd, input });
    renameSync(join(cwd, SUNSPIDER), join(result, SUNSPIDER));
    rmSync(cwd, { recursive: true });
  });
  return join(folder, SUNSPIDER);
}

await main(async () => {
  const { values } = parseArgs({
    options: {
      quick: { type: 'boolean' },
      json: { type: 'boolean' },
      only: { type: 'string' },
      rounds: { type: 'string' },
    },
  });
  const { quick = false, json = false, only = '' } = values;
  const rounds = Number(values.rounds ?? (quick ? 2 : 7));
  if (!Number.isInteger(rounds) || rounds < 1) throw new Error('--rounds takes a whole number');
  installTools(['bench']);
  await build(true);
  const keys = hasKeys();
  const notes = keys ? [] : ['keys was not measured: this machine has no protection keys.'];
  let sunspider;
  if (quick) {
    notes.push('The quick mode leaves out SunSpider, and most of the other suites and rows.');
  } else if (new RegExp(only, 'i').test('SunSpider')) {
    sunspider = await fetchSunSpider().catch((/** @type {Error} */ error) => {
      notes.push(`SunSpider was not measured, because it could not be fetched: ${error.message}`);
    });
  }
  const setting = {
    ...{ quick, json, only, rounds, notes, sunspider },
    backends: [...(keys ? ['keys'] : []), 'pages', 'spaces'],
    peers: await installPackages('build/test/peers'),
    packages: await installPackages('js-bench/peers'),
  };
  const node = join(await installPackages('build/test/nodes'), 'node24/bin/node');
  const script = join(ROOT, 'js-bench/measure.mjs');
  run(node, ['--no-node-snapshot', script, JSON.stringify(setting)], { stdio: 'inherit' });
});
