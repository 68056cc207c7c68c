// Verilator's lint of our RTL, clang-tidy on the C++ of hw/, and the form of the patch stacks.
import { readFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { cached, hashOf } from '../../build/lib/cache.mjs';
import { checkWith } from '../../build/lib/check.mjs';
import { DEBIAN } from '../../build/lib/debian.mjs';
import { ROOT } from '../../build/lib/deps.mjs';
import { ownFiles } from '../../build/lib/files.mjs';
import { LLVM, llvmEnv } from '../../build/lib/llvm.mjs';
import { capture } from '../../build/lib/shell.mjs';
import { commandsFor, tidyChecks } from '../../build/lib/tidy.mjs';
import { dividerSources } from '../test/divider/run.mjs';
import { RTL, coreSources, patchedTree } from './cva6.mjs';
import { HW, STACKS, contents, filesIn, patchesOf } from './stacks.mjs';
import { SIM_TOP, VERILATOR_FLAGS, defines } from './models.mjs';
import { BARE, CXX, OUT, softFloatFolder } from './programs.mjs';
import { RISCV_OUT, configureSystem } from './system.mjs';

const PRECOMPILED = 'obj/donky-core/backends/std.h-cc.gch';

/** What GN compiles for RISC-V alone. */
const FOR_RISCV = ['*riscv*.cc', 'hw/test/linux/*.cc', 'hw/test/system/*.cc'];

/**
 * Throws unless Verilator's lint passes the divider, and our modules in the core. Returns a folder
 * of the cache with the models' headers, which clang-tidy needs.
 * @param {string} tree
 */
function verilate(tree) {
  // Debian 13's Verilator has this warning, and gives it for upstream's code despite the waivers.
  const waived = DEBIAN?.name === 'trixie' ? ['-Wno-GENUNNAMED'] : [];
  const runs = [
    dividerSources(tree),
    ['--top-module', 'donky_sim', ...defines('donky'), ...coreSources(tree), SIM_TOP],
  ].map((args) => ['--cc', '-Wall', ...waived, ...VERILATOR_FLAGS, ...args]);
  const key = hashOf([
    capture('verilator', ['--version']),
    runs.flat().map((arg) => arg.replace(ROOT, '')),
    contents([...filesIn(RTL), ...filesIn(join(HW, 'sim'))]),
  ]);
  return cached(`hw-lint-${key}`, async (folder) => {
    for (const args of runs) {
      const complaint = await checkWith('verilator', '--Mdir', folder, ...args)();
      if (complaint !== undefined) throw new Error(complaint);
    }
    capture('find', [folder, '-type', 'f', '!', '-name', '*.h', '-delete']);
  });
}

/** @param {import('./report.mjs').Stage} stage */
export async function lint({ check }) {
  /**
   * @param {string} name
   * @param {import('../../build/lib/tidy.mjs').Command[]} commands
   * @param {string} headers
   */
  const tidy = async (name, commands, headers) => {
    const options = { folder: join(OUT, 'lint'), args: [`--header-filter=${headers}`] };
    const complaints = [];
    for (const run of tidyChecks(commands, options)) complaints.push((await run()) ?? '');
    check(`clang-tidy on ${name}`, complaints.join('') === '', complaints.join(''));
  };

  const bare = STACKS.flatMap(patchesOf).filter((file) => {
    const reason = /^Subject: .*?\n\n(.*?)^diff --git/ms.exec(readFileSync(file, 'utf8'))?.[1];
    return (reason ?? '').trim().length <= 40;
  });
  check('each patch gives its reason', bare.length === 0, bare.map((f) => basename(f)).join('\n'));

  const tree = await patchedTree();
  const headers = await verilate(tree).catch((/** @type {Error} */ error) => error);
  const passed = typeof headers === 'string';
  check('Verilator -Wall on the divider, and on our modules in the core', passed, String(headers));
  if (!passed) return;

  const verilator = join(capture('verilator', ['--getenv', 'VERILATOR_ROOT']).trim(), 'include');
  const includes = [headers, verilator, join(verilator, 'vltstd'), softFloatFolder(tree)];
  const flags = [...CXX, `-I${ROOT}`, ...includes.map((folder) => `-isystem${folder}`)];
  const onHost = [join(HW, 'sim'), join(HW, 'test/divider'), join(HW, 'test/card')];
  for (const folder of [...onHost, join(HW, 'test/directed'), join(HW, 'test/rtl')]) {
    const args = [join(LLVM, 'bin/clang++'), ...flags, ...(onHost.includes(folder) ? [] : BARE)];
    const commands = filesIn(folder, '.cc').map((file) => ({
      directory: ROOT,
      file,
      command: [...args, '-c', file].map((arg) => JSON.stringify(arg)).join(' '),
    }));
    await tidy(relative(ROOT, folder), commands, `^${HW}/`);
  }

  await configureSystem();
  capture('ninja', ['-C', RISCV_OUT, PRECOMPILED], { env: llvmEnv() });
  const commands = commandsFor(RISCV_OUT, ownFiles(...FOR_RISCV));
  await tidy('the backend and its tests', commands, '(^|/)(hw|riscv)/');
}
