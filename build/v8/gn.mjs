// Builds the GN in Chromium's source. Debian's own is too old to read V8's build files.
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { llvmEnv } from '../lib/llvm.mjs';
import { ninja } from '../lib/ninja.mjs';
import { capture } from '../lib/shell.mjs';

// Nearly every file includes these. With them precompiled, and no optimisation, GN takes a fifth of
// the time of its own build.
const COMMON = ['commands', 'filesystem_utils', 'functions', 'scheduler', 'setup', 'target'];

/**
 * @param {string} source Chromium's `tools/gn`
 * @param {string} program where to put the result
 */
export async function buildGn(source, program) {
  const cwd = join(source, 'out');
  const env = { ...llvmEnv(), CXX: 'clang++' };
  capture('python3', ['build/gen.py', '--no-last-commit-position'], { cwd: source, env });
  cpSync(join(source, 'bootstrap/last_commit_position.h'), join(cwd, 'last_commit_position.h'));
  const commands = capture('ninja', ['-t', 'commands', 'gn'], { cwd });
  const steps = [...commands.matchAll(/ -c (\S+) -o (\S+)/g)];
  const includes = [...new Set(commands.match(/ -I\S+/g))].join('');
  const compile = `clang++ -stdlib=libc++ -std=c++23 -fno-exceptions -w${includes}`;
  const link = 'clang++ -stdlib=libc++ -static-libstdc++ -fuse-ld=lld';
  writeFileSync(join(cwd, 'common.h'), COMMON.map((name) => `#include "gn/${name}.h"\n`).join(''));
  const rules = [
    `rule precompile\n command = ${compile} -fpch-instantiate-templates -x c++-header $in -o $out`,
    `rule compile\n command = ${compile} -include-pch common.pch -c $in -o $out`,
    // As a library, so that the files which need Rust are left out.
    `rule link\n command = ${link} -Wl,--start-lib $in -Wl,--end-lib -o $out`,
    'build common.pch: precompile common.h',
    ...steps.map(([, file, object]) => `build ${object}: compile ${file} | common.pch`),
    `build gn: link ${steps.map(([, , object]) => object).join(' ')}`,
    'build build.ninja: phony',
  ];
  writeFileSync(join(cwd, 'build.ninja'), `${rules.join('\n')}\n`);
  await ninja('GN', cwd, ['gn'], env);
  mkdirSync(dirname(program), { recursive: true });
  cpSync(join(cwd, 'gn'), program);
}
