// isolated-vm's own tests, from the last version whose npm package has them. Each is a program that
// prints "pass". As a program, this runs them all, or those named, on the library in a folder:
//
//   DONKY_TEST_PEERS=... node upstream.mjs FOLDER [NAME...]
import { execFile } from 'node:child_process';
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  readdirSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

const SOURCE = join(process.env.DONKY_TEST_PEERS, 'isolated-vm-tests/tests');

export const NAMES = readdirSync(SOURCE).flatMap((file) => /^(.*)\.js$/.exec(file)?.[1] ?? []);

/** Returns a folder, in which `require('isolated-vm')` gives the package in `library`. */
export function install(library) {
  const folder = mkdtempSync(join(tmpdir(), 'donky-upstream-'));
  cpSync(SOURCE, folder, { recursive: true });
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(resolve(library), join(folder, 'node_modules/isolated-vm'));
  return folder;
}

/** Gives 'pass\n', or else what went wrong. */
export function run(
  folder,
  name,
  { node = process.execPath, env = process.env, timeout = 120_000 } = {},
) {
  const path = join(folder, `${name}.js`);
  const wantsGc = readFileSync(path, 'utf8').includes('--expose-gc');
  const args = ['--no-node-snapshot', ...(wantsGc ? ['--expose-gc'] : []), path];
  return new Promise((settle) => {
    execFile(node, args, { env, timeout }, (error, stdout, stderr) => {
      settle(stdout + stderr + (error ? `ended with ${error.signal ?? error.code}` : ''));
    });
  });
}

if (import.meta.filename === process.argv[1]) {
  const [library, ...chosen] = process.argv.slice(2);
  const [folder, names] = [install(library), chosen.length > 0 ? chosen : NAMES];
  let passed = 0;
  for (const name of names) {
    const start = performance.now();
    const output = await run(folder, name);
    passed += Number(output === 'pass\n');
    console.log(`${name} (${((performance.now() - start) / 1000).toFixed(1)} s): ${output.trim()}`);
  }
  rmSync(folder, { recursive: true });
  console.log(`${passed} of ${names.length} pass`);
}
