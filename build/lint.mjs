// `npm run lint`: the formatters, the linters and the type checker. With `-- --fix`, it formats.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from './lib/deps.mjs';
import { llvmEnv } from './lib/llvm.mjs';
import { OUT, build, npmTool, setUp } from './lib/project.mjs';
import { capture, main, say } from './lib/shell.mjs';

/**
 * Our own files. Upstream's code is never in the checkout.
 * @param {string[]} patterns
 */
function files(...patterns) {
  return capture('git', ['ls-files', '--cached', '--others', '--exclude-standard', ...patterns], {
    cwd: ROOT,
  })
    .split('\n')
    .filter((path) => path !== '' && existsSync(join(ROOT, path)));
}

/** Returns a folder with one compile command for each file, because clang-tidy runs them all. */
function tidyDatabase() {
  const name = 'compile_commands.json';
  const commands = /** @type {{ file: string }[]} */ (
    JSON.parse(readFileSync(join(OUT, name), 'utf8'))
  );
  const byFile = new Map(commands.map((command) => [command.file, command]));
  const folder = join(OUT, 'tidy');
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), JSON.stringify([...byFile.values()]));
  return folder;
}

/**
 * Runs them all, and returns how many failed.
 * @param {string[][]} commands
 */
async function runAll(commands) {
  const queue = commands.values();
  let failures = 0;
  const work = async () => {
    for (const [program = '', ...args] of queue) {
      try {
        await promisify(execFile)(program, args, {
          cwd: ROOT,
          env: llvmEnv(),
          maxBuffer: Infinity,
        });
      } catch (error) {
        const { stdout, stderr } = /** @type {{ stdout: string, stderr: string }} */ (error);
        console.error(`${program} failed:\n${stdout + stderr || String(error)}`);
        failures++;
      }
    }
  };
  await Promise.all(Array.from({ length: availableParallelism() }, work));
  return failures;
}

await main(async () => {
  setUp(['build', 'test', 'lint', 'hw']);
  const fix = process.argv.includes('--fix');
  const formatters = [
    ['clang-format', ...(fix ? ['-i'] : ['--dry-run', '--Werror']), ...files('*.cc', '*.h')],
    ['gn', 'format', ...(fix ? [] : ['--dry-run']), ...files('*.gn')],
    [npmTool('prettier'), fix ? '--write' : '--check', ...files('*.ts', '*.js', '*.mjs', '*.json')],
  ];
  // clang-tidy needs V8's headers and the generated files, and the scripts' types come from dist/.
  if (!fix) await build(true);
  const database = fix ? '' : tidyDatabase();
  const linters = [
    [npmTool('eslint'), '--max-warnings=0', '.'],
    ...['.', 'engine/runtime', 'node-addon'].map((project) => [
      npmTool('tsc'),
      '--noEmit',
      '-p',
      project,
    ]),
    ['shellcheck', '.ci/run'],
    // Verilator's lint, and clang-tidy with the compile commands of hw/.
    [process.execPath, 'hw/build/main.mjs', 'lint'],
    ...files('*.cc', ':!hw', ':!*riscv*').map((file) => [
      'clang-tidy',
      '--quiet',
      '-p',
      database,
      file,
    ]),
  ];
  const commands = fix ? formatters : [...formatters, ...linters];
  say(fix ? 'formatting' : `running ${commands.length} checks, which takes a few minutes`);
  const failures = await runAll(commands);
  if (failures > 0) throw new Error(`${failures} of ${commands.length} checks failed`);
});
