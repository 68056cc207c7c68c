// `npm run lint`: the formatters, the linters and the type checker. With `-- --fix`, it formats.
import { join } from 'node:path';
import { checkWith } from './lib/check.mjs';
import { ownFiles } from './lib/files.mjs';
import { inParallel } from './lib/parallel.mjs';
import { OUT, build, npmTool, setUp } from './lib/project.mjs';
import { main, say } from './lib/shell.mjs';
import { commandsFor, tidyChecks } from './lib/tidy.mjs';

const SCRATCH = join(OUT, 'lint');

/** @param {boolean} fix */
function formatters(fix) {
  return [
    checkWith(
      npmTool('prettier'),
      fix ? '--write' : '--check',
      ...['--cache', '--cache-strategy=content', `--cache-location=${SCRATCH}/prettier.json`],
      ...ownFiles('*.ts', '*.js', '*.mjs', '*.json'),
    ),
    checkWith(
      'clang-format',
      ...(fix ? ['-i'] : ['--dry-run', '--Werror']),
      ...ownFiles('*.cc', '*.h'),
    ),
    checkWith('gn', 'format', ...(fix ? [] : ['--dry-run']), ...ownFiles('*.gn')),
  ];
}

/** The slowest come first. */
function linters() {
  const sources = ownFiles('*.cc', ':!hw', ':!*riscv*');
  return [
    // Verilator's lint, and clang-tidy with the compile commands of hw/.
    checkWith(process.execPath, 'hw/build/main.mjs', 'lint'),
    checkWith(npmTool('eslint'), '--max-warnings=0', '.'),
    // The rules are in .dependency-cruiser.mjs.
    checkWith(npmTool('depcruise'), 'node-addon/src', 'protocol', 'engine/runtime'),
    // The build has checked the types of node-addon/.
    ...['.', 'engine/runtime'].map((project, i) =>
      checkWith(
        npmTool('tsc'),
        ...['--noEmit', '--project', project],
        ...['--incremental', '--tsBuildInfoFile', `${SCRATCH}/tsc-${i}.json`],
      ),
    ),
    ...tidyChecks(commandsFor(OUT, sources), { folder: SCRATCH }),
    checkWith('shellcheck', '.ci/run', ...ownFiles('*.sh')),
  ];
}

await main(async () => {
  setUp(['build', 'test', 'lint', 'hw']);
  const fix = process.argv.includes('--fix');
  // clang-tidy needs V8's headers and the generated files, and the scripts' types come from dist/.
  if (!fix) await build(true);
  const checks = [...(fix ? [] : linters()), ...formatters(fix)];
  say(fix ? 'formatting' : `running ${checks.length} checks`);
  let failures = 0;
  await inParallel(checks, async (check) => {
    const complaint = await check();
    if (complaint === undefined) return;
    console.error(complaint);
    failures++;
  });
  if (failures > 0) throw new Error(`${failures} of ${checks.length} checks failed`);
});
