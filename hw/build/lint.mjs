// Verilator's lint of our RTL, clang-tidy on the C++ of hw/, and the form of the patch stack.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { ROOT } from '../../build/lib/deps.mjs';
import { llvmEnv } from '../../build/lib/llvm.mjs';
import { capture } from '../../build/lib/shell.mjs';
import { dividerSources } from '../test/divider/run.mjs';
import { HW, STACK, coreSources, filesIn, patchedTree } from './cva6.mjs';
import { SIM_TOP, VERILATOR_FLAGS, defines } from './models.mjs';
import { BARE, CXX, OUT, softFloatFolder } from './programs.mjs';
import { SYSTEM, configureSystem } from './system.mjs';

const PRECOMPILED = 'obj/donky-core/monitor/std.h-cc.gch';

/** What GN compiles for RISC-V alone. */
const FOR_RISCV = ['*riscv*.cc', 'hw/supervisor/*.cc', 'hw/test/js/*.cc', 'hw/test/system/*.cc'];

/** @param {import('./report.mjs').Stage} stage */
export async function lint({ check }) {
  /**
   * @param {string} name
   * @param {string} program
   * @param {string[]} args
   */
  const passes = (name, program, args) => {
    const { status, stdout, stderr, error } = spawnSync(program, args, {
      cwd: ROOT,
      env: llvmEnv(),
      encoding: 'utf8',
      maxBuffer: Infinity,
    });
    check(name, status === 0, error?.message ?? stdout + stderr);
  };

  const bare = filesIn(STACK, '.patch').filter((file) => {
    const reason = /^Subject: .*?\n\n(.*?)^diff --git/ms.exec(readFileSync(file, 'utf8'))?.[1];
    return (reason ?? '').trim().length <= 40;
  });
  check('each patch gives its reason', bare.length === 0, bare.map((f) => basename(f)).join('\n'));

  // Not --lint-only, because clang-tidy needs the models' headers.
  const tree = await patchedTree();
  const headers = join(OUT, 'lint');
  mkdirSync(headers, { recursive: true });
  const verilate = ['--cc', '-Wall', '--Mdir', headers, ...VERILATOR_FLAGS];
  passes('Verilator -Wall on the divider', 'verilator', [...verilate, ...dividerSources(tree)]);
  passes('Verilator -Wall on our modules in the core', 'verilator', [
    ...[...verilate, '--top-module', 'donky_sim', ...defines('donky')],
    ...[...coreSources(tree), SIM_TOP],
  ]);

  const verilator = join(capture('verilator', ['--getenv', 'VERILATOR_ROOT']).trim(), 'include');
  const includes = [headers, verilator, join(verilator, 'vltstd'), softFloatFolder(tree)];
  const flags = [...CXX, `-I${ROOT}`, ...includes.map((folder) => `-isystem${folder}`)];
  const onHost = [join(HW, 'sim'), join(HW, 'test/divider')];
  for (const folder of [...onHost, join(HW, 'test/directed')]) {
    passes(`clang-tidy on ${relative(ROOT, folder)}`, 'clang-tidy', [
      ...['--quiet', `--header-filter=^${HW}/`, ...filesIn(folder, '.cc')],
      ...['--', ...flags, ...(onHost.includes(folder) ? [] : BARE)],
    ]);
  }

  await configureSystem();
  capture('ninja', ['-C', SYSTEM, PRECOMPILED], { env: llvmEnv() });
  const files = capture('git', ['ls-files', ...FOR_RISCV], { cwd: ROOT })
    .trim()
    .split('\n');
  passes('clang-tidy on the backend, the supervisor and their tests', 'clang-tidy', [
    ...['--quiet', '--header-filter=(^|/)(hw|riscv)/', '-p', SYSTEM, ...files],
  ]);
}
