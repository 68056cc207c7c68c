// Verilator models, kept in the cache, and running programs on them.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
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
  ...['--cc', '--exe', '--build', '-O3', '--x-assign', 'fast', '--x-initial', 'fast'],
  // This compiles a model in half the time that g++ -O2 takes.
  ...['-Wno-lint', '-CFLAGS', '-w', '-MAKEFLAGS', 'CXX=clang++ OPT_FAST=-O1'],
];

/**
 * Returns the path of an executable model.
 * @param {string} name
 * @param {unknown} key what it is made of, apart from Verilator and its flags
 * @param {(folder: string) => string[]} prepare returns Verilator's arguments
 */
export async function buildModel(name, key, prepare) {
  const tools = [capture('verilator', ['--version']), BUILD_FLAGS];
  const folder = await cached(`hw-${name}-${hashOf([key, tools])}`, (cwd) => {
    say(`building the ${name} model`);
    const args = [
      ...[...BUILD_FLAGS, '-j', String(availableParallelism())],
      ...['--Mdir', 'objects', '-o', 'model', '-CFLAGS', `-I${ROOT}`, ...VERILATOR_FLAGS],
    ];
    mkdirSync(join(cwd, 'objects'));
    capture('verilator', [...args, ...prepare(join(cwd, 'objects'))], { cwd, env: llvmEnv() });
    renameSync(join(cwd, 'objects/model'), join(cwd, 'model'));
    rmSync(join(cwd, 'objects'), { recursive: true });
  });
  return join(folder, 'model');
}

/**
 * @param {Core} core
 * @param {Map<string, string>} [edited] texts to take in place of source files, by their paths
 */
export async function coreModel(core, edited = new Map()) {
  const tree = await patchedTree();
  const ours = contents([...filesIn(RTL), ...filesIn(join(HW, 'sim'))]);
  const key = [basename(tree), ours, [...edited.values()]];
  return buildModel(edited.size > 0 ? `edited-${core}` : core, key, (objects) => {
    const sources = coreSources(tree).map((source) => {
      const text = edited.get(source);
      if (text === undefined) return source;
      writeFileSync(join(objects, basename(source)), text);
      return join(objects, basename(source));
    });
    const bench = [SIM_TOP, join(HW, 'sim/machine.cc')];
    return ['--top-module', 'donky_sim', ...defines(core), ...sources, ...bench];
  });
}

/**
 * @param {string} model
 * @param {string} image
 * @param {{ cycles: number, stallSeed?: number, env?: Record<string, string> }} options
 */
export async function simulate(model, image, { cycles, stallSeed, env }) {
  const args = [image, cycles, ...(stallSeed === undefined ? [] : [stallSeed])].map(String);
  const child = spawn(model, args, { env: { ...process.env, ...env } });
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
