// Builds the supervisor and the programs for it, and runs one of those on the RTL.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { download } from '../../build/lib/apt.mjs';
import { cached, hashOf } from '../../build/lib/cache.mjs';
import { pin } from '../../build/lib/deps.mjs';
import { llvmEnv } from '../../build/lib/llvm.mjs';
import { ninja } from '../../build/lib/ninja.mjs';
import { GOOGLETEST, configure } from '../../build/lib/project.mjs';
import { riscvFlags, riscvSysroot } from '../../build/lib/riscv.mjs';
import { run } from '../../build/lib/shell.mjs';
import { coreModel, simulate } from './models.mjs';
import { OUT } from './programs.mjs';

export const SYSTEM = join(OUT, 'system');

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

export async function configureSystem() {
  const flags = riscvFlags(await riscvSysroot());
  configure(
    { riscv_flags: flags, googletest_dir: GOOGLETEST, mujs_dir: await mujsSource() },
    SYSTEM,
  );
}

/** @param {string} program */
export async function buildSystem(program) {
  await configureSystem();
  await ninja(`${program} for RISC-V`, SYSTEM, ['supervisor', program], llvmEnv());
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
