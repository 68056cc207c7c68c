// Verilator's simulators of the RTL, kept in the cache, and running programs on them.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { cached, hashOf } from '../../build/lib/cache.mjs';
import { ROOT } from '../../build/lib/deps.mjs';
import { llvmEnv } from '../../build/lib/llvm.mjs';
import { capture, say } from '../../build/lib/shell.mjs';
import { RTL, coreSources, patchedTree } from './cva6.mjs';
import { HW, contents, filesIn } from './stacks.mjs';

/** @typedef {'donky' | 'baseline'} Core */

/** @type {Core[]} */
export const CORES = ['donky', 'baseline'];
export const SIM_TOP = join(HW, 'sim/donky_sim.sv');

/** @param {Core} core */
export function defines(core) {
  return ['-DWT_DCACHE', ...(core === 'baseline' ? ['-DDONKY_BASELINE'] : [])];
}

/** How Verilator reads CVA6. The file silences upstream's warnings, and none of ours. */
export const VERILATOR_FLAGS = [
  '--no-timing',
  '--unroll-count',
  '256',
  join(HW, 'sim/upstream.vlt'),
];

const BUILD_FLAGS = [
  ...['--cc', '--exe', '-O3', '--x-assign', 'fast', '--x-initial', 'fast'],
  ...['-Wno-lint', '-CFLAGS', '-w'],
];

/**
 * Compiles Verilator's output. Clang's -O1 takes half the time that g++ -O2 does.
 * @param {string} cwd
 * @param {string} flags
 */
function compile(cwd, flags = '') {
  const makefile = readdirSync(cwd).find((name) => /(?<!_classes)\.mk$/.test(name)) ?? '';
  const tools = ['CXX=clang++', `LINK=clang++ ${flags}`, `OPT_FAST=-O1 ${flags}`];
  const args = [`-j${availableParallelism()}`, '--always-make', '-f', makefile, ...tools];
  capture('make', args, { cwd, env: llvmEnv() });
}

/**
 * Returns the path of a simulator.
 * @param {string} name
 * @param {unknown} key what it is made of, apart from Verilator and its flags
 * @param {(folder: string) => string[]} prepare returns Verilator's arguments
 * @param {() => Promise<string[]>} [training] gives the arguments of a run to optimize it for
 */
export async function buildModel(name, key, prepare, training) {
  const tools = [capture('verilator', ['--version']), BUILD_FLAGS, String(compile)];
  const folder = await cached(`hw-${name}-${hashOf([key, tools])}`, async (result) => {
    say(`building the ${name} simulator`);
    const cwd = join(result, 'objects');
    mkdirSync(cwd);
    const args = ['--Mdir', cwd, '-o', 'model', '-CFLAGS', `-I${ROOT}`, ...VERILATOR_FLAGS];
    capture('verilator', [...BUILD_FLAGS, ...args, ...prepare(cwd)], { cwd, env: llvmEnv() });
    if (training) {
      compile(cwd, '-fprofile-generate');
      const env = { ...llvmEnv(), LLVM_PROFILE_FILE: 'raw' };
      spawnSync('./model', await training(), { cwd, env, stdio: 'ignore' });
      capture('llvm-profdata', ['merge', 'raw', '-o', 'profile'], { cwd, env });
    }
    compile(cwd, training ? '-fprofile-use=profile' : '');
    renameSync(join(cwd, 'model'), join(result, 'model'));
    rmSync(cwd, { recursive: true });
  });
  return join(folder, 'model');
}

/**
 * @param {Core} core
 * @param {Map<string, string>} [edited] texts to take in place of source files, by their paths
 * @param {() => Promise<string[]>} [training] as for buildModel()
 */
export async function coreModel(core, edited = new Map(), training) {
  const tree = await patchedTree();
  const ours = contents([...filesIn(RTL), ...filesIn(join(HW, 'sim'))]);
  const key = [basename(tree), ours, [...edited.values()]];
  const name = `${edited.size > 0 ? 'edited-' : ''}${training ? 'tuned-' : ''}${core}`;
  /** @param {string} objects */
  const prepare = (objects) => {
    const sources = coreSources(tree).map((source) => {
      const text = edited.get(source);
      if (text === undefined) return source;
      writeFileSync(join(objects, basename(source)), text);
      return join(objects, basename(source));
    });
    const bench = [SIM_TOP, ...filesIn(join(HW, 'sim'), '.cc')];
    return ['--top-module', 'donky_sim', ...defines(core), ...sources, ...bench];
  };
  return buildModel(name, key, prepare, training);
}

/**
 * @param {string} model
 * @param {string} image
 * @param {{ cycles: number, stallSeed?: number, env?: Record<string, string> }} options
 */
export async function simulate(model, image, { cycles, stallSeed, env }) {
  const args = [image, cycles, ...(stallSeed === undefined ? [] : [stallSeed])].map(String);
  const child = spawn(model, args, { env: { ...process.env, ...env } });
  child.stdin.end();
  const [stdout, stderr] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  return {
    status: child.exitCode,
    lines: stdout.split('\n').filter(Boolean),
    error: stderr.trim(),
  };
}
