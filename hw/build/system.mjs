// Builds the programs for Linux on the Donky CPU.
import assert from 'node:assert';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { download } from '../../build/lib/apt.mjs';
import { cached, hashOf } from '../../build/lib/cache.mjs';
import { ROOT, pin } from '../../build/lib/deps.mjs';
import { llvmEnv } from '../../build/lib/llvm.mjs';
import { ninja } from '../../build/lib/ninja.mjs';
import {
  GOOGLETEST,
  configure,
  engineSources,
  setUp,
  shipScripts,
} from '../../build/lib/project.mjs';
import { riscvFlags, riscvSysroot } from '../../build/lib/riscv.mjs';
import { run } from '../../build/lib/shell.mjs';
import { shipRiscvAddon } from '../../build/lib/ship.mjs';
import { coreModel, simulate } from './models.mjs';
import { OUT } from './programs.mjs';

export const RISCV_OUT = join(ROOT, 'out/riscv');
export const RISCV_DIST = join(RISCV_OUT, 'dist');
export const SYSTEM = RISCV_OUT;

// supervisor/files.cc reads the archive.
const ARCHIVE_OFFSET = 2 << 20;
const PAGE = 4096;
const MAX_CYCLES = 4e9;

function mujsSource() {
  return cached(`mujs-${hashOf(pin('mujs_sha256'))}`, async (folder) => {
    const [archive = ''] = await download('deb-src', 'mujs');
    run('tar', ['--extract', '--strip-components=1', '--file', archive, '-C', folder]);
  });
}

/** @param {import('../../build/lib/project.mjs').EngineSources} [engine] for targets that link V8 */
export async function configureSystem(engine) {
  const flags = riscvFlags(await riscvSysroot());
  configure(
    { riscv_flags: flags, googletest_dir: GOOGLETEST, mujs_dir: await mujsSource(), ...engine },
    RISCV_OUT,
  );
}

/**
 * Builds Ninja's targets in RISCV_OUT. V8 is built first if one of them is named `*-engine`.
 * @param {string[]} targets
 */
export async function buildForRiscv(targets) {
  const needsV8 = targets.some((name) => name.endsWith('-engine'));
  if (needsV8) setUp(['build']);
  const engine = needsV8 ? await engineSources('riscv64') : undefined;
  await configureSystem(engine);
  await ninja(`${targets.join(', ')} for RISC-V`, RISCV_OUT, targets, llvmEnv());
  return engine;
}

/**
 * Builds the package for riscv64 in RISCV_DIST, which the model has in place of dist/.
 * @param {string[]} others further targets, as for buildForRiscv()
 */
export async function buildProductForRiscv(others = []) {
  const engine = await buildForRiscv(['donky-engine', 'node-addon:donky', ...others]);
  assert(engine);
  shipRiscvAddon(RISCV_OUT, RISCV_DIST);
  await shipScripts(engine, RISCV_OUT, RISCV_DIST);
}

/** @param {string} program */
export async function buildSystem(program) {
  await buildForRiscv(['supervisor', program]);
  run('llvm-objcopy', ['-O', 'binary', 'supervisor', 'supervisor.bin'], {
    cwd: SYSTEM,
    env: llvmEnv(),
  });
}

/** @param {[string, Buffer][]} files */
function archiveOf(files) {
  const index = Buffer.alloc(PAGE);
  const parts = [index];
  let offset = PAGE;
  for (const [i, [name, bytes]] of files.entries()) {
    index.write(name, 64 * i, 47);
    index.writeUInt32LE(offset, 64 * i + 48);
    index.writeUInt32LE(bytes.length, 64 * i + 56);
    const size = Math.ceil(bytes.length / PAGE) * PAGE;
    parts.push(Buffer.concat([bytes], size));
    offset += size;
  }
  return Buffer.concat(parts);
}

let images = 0;

/**
 * @param {string} program
 * @param {{ args: string[], files: string[], env?: string[], cycles?: number | undefined }} options
 */
export async function runProcess(program, { args, files, env = [], cycles = MAX_CYCLES }) {
  const read = (/** @type {string} */ name) => readFileSync(join(SYSTEM, name));
  const strings = (/** @type {string[]} */ list) => Buffer.from(list.map((s) => `${s}\0`).join(''));
  const archive = archiveOf([
    ['init', read(program)],
    ['arguments', strings([program, ...args])],
    ['environment', strings(env)],
    ...files.map((name) => /** @type {[string, Buffer]} */ ([name, read(name)])),
  ]);
  const image = join(OUT, `${program}-${process.pid}-${images++}.bin`);
  writeFileSync(
    image,
    Buffer.concat([Buffer.concat([read('supervisor.bin')], ARCHIVE_OFFSET), archive]),
  );
  return simulate(await coreModel('donky'), image, { cycles }).finally(() => rmSync(image));
}
