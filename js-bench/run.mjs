// `npm run bench`: set-up and build, and then measure.mjs.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { installTools } from '../build/lib/apt.mjs';
import { ROOT } from '../build/lib/deps.mjs';
import { installPackages } from '../build/lib/packages.mjs';
import { build, hasKeys } from '../build/lib/project.mjs';
import { main, run } from '../build/lib/shell.mjs';
import { fetchSunSpider } from './sunspider.mjs';

const SOURCES =
  'allocators donky-core engine node-addon/binding node-addon/src protocol v8-patches';

/** @param {string[]} folders */
function lastChangeIn(folders) {
  const files = folders.flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true }),
  );
  const times = files.flatMap((file) =>
    file.isFile() ? statSync(join(file.parentPath, file.name)).mtimeMs : [],
  );
  return Math.max(...times);
}

/** Even a build with nothing to do takes longer than most rows. */
function isBuilt() {
  return (
    existsSync(join(ROOT, 'dist/index.js')) &&
    lastChangeIn(['dist']) >= lastChangeIn(SOURCES.split(' '))
  );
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
  if (!only || !isBuilt()) await build(!only);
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
    backends: ['spaces', ...(keys ? ['keys'] : [])],
    peers: await installPackages('build/test/peers'),
    packages: await installPackages('js-bench/peers'),
  };
  const node = join(await installPackages('build/test/nodes'), 'node24/bin/node');
  const script = join(ROOT, 'js-bench/measure.mjs');
  run(node, ['--no-node-snapshot', script, JSON.stringify(setting)], { stdio: 'inherit' });
});
