// clang-tidy, run only on the files that it has not already passed.
//
// A pass is an empty file in the cache. Its name is a hash of all that decides the result: the text
// of the source and of every header that it includes, the flags, the configuration and the tool's
// version. The checkout's path is left out, so every checkout on the machine shares the passes.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { CACHE, hashOf } from './cache.mjs';
import { checkWith } from './check.mjs';
import { ROOT } from './deps.mjs';
import { llvmEnv } from './llvm.mjs';
import { capture } from './shell.mjs';

/**
 * An entry of compile_commands.json.
 * @typedef {{ directory: string, file: string, command: string }} Command
 */

const DATABASE = 'compile_commands.json';
// How GN names a precompiled header, whose text the scanner needs in its place.
const PRECOMPILED = / -include \S+\/(\w+\.h)-cc\b/;

/**
 * The commands that GN wrote to `out` for some files. Each gets one, as clang-tidy would run all.
 * @param {string} out
 * @param {string[]} files as paths from the checkout's root
 */
export function commandsFor(out, files) {
  const all = /** @type {Command[]} */ (JSON.parse(readFileSync(join(out, DATABASE), 'utf8')));
  const byFile = new Map(all.map((each) => [resolve(each.directory, each.file), each]));
  return files.map((file) => {
    const command = byFile.get(join(ROOT, file));
    if (!command) throw new Error(`no target compiles ${file}, so clang-tidy cannot check it`);
    return command;
  });
}

/**
 * For each source, every file that the preprocessor reads for it.
 * @param {Command[]} commands
 * @param {string} folder
 */
function scanIncludes(commands, folder) {
  const database = join(folder, 'scan.json');
  const withText = commands.map((each) => ({
    ...each,
    command: each.command.replace(PRECOMPILED, ' -include build/gn/precompiled/$1'),
  }));
  writeFileSync(database, JSON.stringify(withText));
  const args = ['-format=experimental-full', `-compilation-database=${database}`];
  /** @type {{ 'translation-units': { commands: { 'file-deps': string[] }[] }[] }} */
  const scan = JSON.parse(capture('clang-scan-deps', args, { env: llvmEnv() }));
  const lists = scan['translation-units'].map((unit) =>
    (unit.commands[0]?.['file-deps'] ?? []).map((path) => resolve(path)),
  );
  return new Map(lists.map((list) => [list[0], list]));
}

/** @type {Map<string, string>} */
const digests = new Map();

/** @param {string} path */
function digestOf(path) {
  const version = `${statSync(path).ctimeMs} ${path}`;
  const digest =
    digests.get(version) ?? createHash('sha256').update(readFileSync(path)).digest('hex');
  digests.set(version, digest);
  return digest;
}

/**
 * The files that clang-tidy may take its configuration for `path` from.
 * @param {string} path
 * @returns {string[]}
 */
function configsFor(path) {
  const folder = dirname(path);
  if (folder === path) return [];
  return [join(folder, '.clang-tidy')].filter(existsSync).concat(configsFor(folder));
}

/**
 * Returns a check for each command that has no pass in the cache.
 * @param {Command[]} commands
 * @param {object} options
 * @param {string} options.folder for scratch files
 * @param {string[]} [options.args] for clang-tidy
 * @param {string} [options.root] the checkout
 * @param {string} [options.cache]
 * @returns {import('./check.mjs').Check[]}
 */
export function tidyChecks(commands, { folder, args = [], root = ROOT, cache = CACHE }) {
  const passes = join(cache, 'clang-tidy');
  for (const each of [folder, passes]) mkdirSync(each, { recursive: true });
  writeFileSync(join(folder, DATABASE), JSON.stringify(commands));
  const includes = scanIncludes(commands, folder);
  const version = capture('clang-tidy', ['--version'], { env: llvmEnv() });

  return commands.flatMap(({ directory, file, command }) => {
    const source = resolve(directory, file);
    const inputs = includes.get(source);
    if (!inputs) throw new Error(`clang-scan-deps said nothing of ${source}`);
    const passOf = () => {
      const texts = [...inputs, ...configsFor(source)].map((path) => [path, digestOf(path)]);
      const key = JSON.stringify([version, args, directory, command, texts]);
      return join(passes, hashOf(key.replaceAll(resolve(root), '')));
    };
    const pass = passOf();
    if (existsSync(pass)) return [];
    return async () => {
      const complaint = await checkWith('clang-tidy', '--quiet', ...args, '-p', folder, source)();
      // If a file was saved meanwhile, nobody knows which of its texts passed.
      if (complaint === undefined && passOf() === pass) writeFileSync(pass, '');
      return complaint;
    };
  });
}
