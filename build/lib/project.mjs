// Sets the machine up, and builds everything of ours into dist/ and out/.
import { chmodSync, cpSync, existsSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildV8, licencesOf } from '../v8/build.mjs';
import { partSources } from '../runtime/sources.mjs';
import { adaSource } from './ada.mjs';
import { installTools } from './apt.mjs';
import { hashOf } from './cache.mjs';
import { DEBIAN } from './debian.mjs';
import { ROOT, pin } from './deps.mjs';
import { icuData } from './icu.mjs';
import { nativeLibraries, nodeSource } from './libraries.mjs';
import { LLVM, llvmEnv } from './llvm.mjs';
import { mbedtlsPrefix } from './mbedtls.mjs';
import { ninja } from './ninja.mjs';
import { capture, run, say } from './shell.mjs';
import { DIST, OUT, shipAddon, shipSdk } from './ship.mjs';
import { tinyxml2Source } from './tinyxml2.mjs';
import { bundleLibraries, licencesOfPackages, runtimeInputs } from './vendor.mjs';

export { DIST, OUT };

const NOT_FROM_TYPESCRIPT = ['licences', 'native', 'sdk', 'v8.json', 'vendor'];

/** @param {string} name */
export function npmTool(name) {
  return join(ROOT, 'node_modules/.bin', name);
}

/** @param {string[]} lists */
function setUpTools(lists) {
  if (process.platform !== 'linux' || process.arch !== 'x64') {
    throw new Error(
      `Donky builds on Linux on x86-64, and this is ${process.platform} on ${process.arch}`,
    );
  }
  installTools(lists);
}

/**
 * Installs the tools of the named lists in DEPS, and the packages from npm.
 * @param {string[]} lists
 */
export function setUp(lists) {
  setUpTools(lists);
  // When npm runs `prepare` for an install, it has just done this itself.
  if (process.env.npm_lifecycle_event === 'prepare' && existsSync(npmTool('tsc'))) return;
  const stamp = join(ROOT, 'node_modules/.donky-lock-hash');
  const hash = hashOf(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === hash) return;
  say('installing the packages in package-lock.json');
  // `npm pack --dry-run` and `npm install --global` would pass their flags on.
  const flags = [
    '--include=dev',
    '--ignore-scripts',
    '--no-dry-run',
    '--no-global',
    '--no-audit',
    '--no-fund',
  ];
  run('npm', ['ci', ...flags], { cwd: ROOT });
  writeFileSync(stamp, hash);
}

export const GOOGLETEST = process.env.DONKY_GOOGLETEST || '/usr/src/googletest/googletest';

/**
 * Writes Ninja's files and compile_commands.json.
 * @param {Record<string, string | string[] | boolean>} folders the arguments in build/gn/BUILDCONFIG.gn
 */
export function configure(folders, out = OUT) {
  const args = Object.entries({ llvm_dir: LLVM, runtime_parts: partSources(), ...folders })
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(' ');
  run('gn', ['gen', '-q', '--check', out, `--args=${args}`, '--export-compile-commands'], {
    cwd: ROOT,
    env: llvmEnv(),
  });
}

/**
 * Builds V8 and fetches the engine's other sources. Returns the arguments that tell GN of them.
 * @param {import('../v8/build.mjs').Cpu} cpu
 */
export async function engineSources(cpu) {
  const v8 = await buildV8(cpu);
  return {
    v8_dir: v8,
    ada_dir: await adaSource(),
    libraries_dir: await nativeLibraries(),
    node_dir: await nodeSource(),
    icu_data: await icuData(v8),
  };
}

/** @typedef {Awaited<ReturnType<typeof engineSources>>} EngineSources */

/**
 * @param {EngineSources} sources
 * @param {string[]} bundled the files from npm that are in the product
 * @param {string} dist
 */
function shipLicences(sources, bundled, dist) {
  const { v8_dir: v8, ada_dir: ada, libraries_dir: libraries, node_dir: node } = sources;
  const licences = [
    ...licencesOf(v8).map(({ path, file }) => [file, `v8/${path}`]),
    [join(ada, 'LICENSE'), 'ada'],
    [join(libraries, 'boringssl/src/LICENSE'), 'boringssl'],
    [join(libraries, 'brotli/LICENSE'), 'brotli'],
    [join(libraries, 'zlib/LICENSE'), 'zlib'],
    [join(node, 'LICENSE'), 'node'],
    ...licencesOfPackages(bundled),
  ];
  // Other distributions keep these elsewhere; THIRD_PARTY_NOTICES.md names the licences.
  for (const name of ['libc6', 'libc++-22-dev', `libgcc-${DEBIAN?.gcc ?? 12}-dev`]) {
    const file = `/usr/share/doc/${name}/copyright`;
    if (existsSync(file)) licences.push([file, name]);
  }
  for (const [from = '', to = ''] of licences)
    cpSync(from, join(dist, 'licences', to), { dereference: true });
}

/**
 * Fills `dist` with all of the package but its native code.
 * @param {EngineSources} sources
 * @param {string} out where Ninja has built the engine
 * @param {string} dist
 */
export async function shipScripts(sources, out, dist) {
  const bundled = [...(await bundleLibraries(dist, sources.v8_dir)), ...runtimeInputs(out)];
  shipLicences(sources, bundled, dist);
  const v8 = { version: pin('v8_version'), date: pin('v8_date') };
  writeFileSync(join(dist, 'v8.json'), `${JSON.stringify(v8)}\n`);
  run(npmTool('tsc'), ['--build', '--force', join(ROOT, 'node-addon')]);
  chmodSync(join(DIST, 'cli/main.js'), 0o755);
  if (dist === DIST) return;
  // The TypeScript is the same for every CPU, and its projects name dist/ as their output.
  for (const name of readdirSync(DIST).filter((each) => !NOT_FROM_TYPESCRIPT.includes(each))) {
    cpSync(join(DIST, name), join(dist, name), { recursive: true });
  }
}

async function exampleLibraries() {
  return { tinyxml2_dir: await tinyxml2Source(), mbedtls_dir: await mbedtlsPrefix() };
}

/** @param {boolean} withTests */
export async function build(withTests) {
  setUp(withTests ? ['build', 'test', 'examples'] : ['build']);
  const sources = await engineSources('x64');
  configure({
    ...sources,
    ...(withTests && { googletest_dir: GOOGLETEST, ...(await exampleLibraries()) }),
  });
  await ninja(
    'the monitor, the engine and the addon',
    OUT,
    [withTests ? 'tests' : 'product'],
    llvmEnv(),
  );
  shipAddon();
  shipSdk();
  await shipScripts(sources, OUT, DIST);
}

/** @param {boolean} withExamples */
export async function buildSdk(withExamples) {
  setUpTools(withExamples ? ['build', 'examples'] : ['build']);
  configure(withExamples ? await exampleLibraries() : {});
  await ninja(
    'the C library',
    OUT,
    ['donky-core/sdk', ...(withExamples ? ['examples'] : [])],
    llvmEnv(),
  );
  shipSdk();
}

/** After a build: whether `keys` can run on this machine. */
export function hasKeys() {
  const env = { ...process.env, DONKY_ISOLATION: 'auto' };
  const report = /** @type {import('../../dist/cli/doctor.js').Report} */ (
    JSON.parse(capture(process.execPath, [join(DIST, 'cli/main.js'), 'doctor', '--json'], { env }))
  );
  return report.backends.keys.available;
}
