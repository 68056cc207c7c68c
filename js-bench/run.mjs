// `npm run bench`: set-up and build, and then measure.mjs or script/main.mjs.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { installTools } from '../build/lib/apt.mjs';
import { ROOT } from '../build/lib/deps.mjs';
import { installPackages } from '../build/lib/packages.mjs';
import { build, hasKeys, setUp } from '../build/lib/project.mjs';
import { main } from '../build/lib/shell.mjs';
import { USAGE, parseOptions } from './options.mjs';
import { fetchSunSpider } from './sunspider.mjs';

/**
 * @typedef {ReturnType<typeof parseOptions> & import('./harness.mjs').Setting & { notes: string[] }} Given
 */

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
  const options = parseOptions(process.argv.slice(2));
  if (options.help) return console.log(USAGE);
  const { quick, only, script, building } = options;
  // A mistake in it should show before the build.
  if (script) {
    if (building) setUp([]);
    (await import('./script/source.mjs')).readScript(script);
  } else {
    installTools(['bench']);
  }
  const everything = !only && !script;
  if (building && (everything || !isBuilt())) await build(everything);
  const keys = hasKeys();
  const notes = keys ? [] : ['keys was not measured: this machine has no protection keys.'];
  let sunspider;
  if (quick && !script) {
    notes.push('The quick mode leaves out SunSpider, and most of the other suites and rows.');
  } else if (!script && (new RegExp(only, 'i').test('SunSpider') || /sunspider/i.test(only))) {
    sunspider = await fetchSunSpider().catch((/** @type {Error} */ error) => {
      notes.push(`SunSpider was not measured, because it could not be fetched: ${error.message}`);
      return undefined;
    });
  }
  /** @type {Given} */
  const given = {
    ...{ ...options, notes, sunspider },
    backends: keys ? ['spaces', 'keys'] : ['spaces'],
    peers: await installPackages('build/test/peers'),
    packages: await installPackages('js-bench/peers'),
    libraries: await installPackages('build/test/packages'),
  };
  const node = join(await installPackages('build/test/nodes'), 'node24/bin/node');
  const program = join(ROOT, 'js-bench', script ? 'script/main.mjs' : 'measure.mjs');
  const args = ['--no-node-snapshot', '--expose-gc', program];
  const { error, status } = spawnSync(node, [...args, JSON.stringify(given)], { stdio: 'inherit' });
  if (error) throw error;
  process.exitCode = status ?? 1;
});
