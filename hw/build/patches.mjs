// Work on a patch stack, as commits in a tree of its program.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { say } from '../../build/lib/shell.mjs';
import { BASE_TAG, git } from '../../build/v8/source.mjs';
import { patchesOf, stackFolder, unpack } from './stacks.mjs';

/**
 * @param {string} name
 * @param {string} tree
 */
export async function applyStack(name, tree) {
  if (existsSync(tree)) throw new Error(`${tree} exists already`);
  mkdirSync(tree, { recursive: true });
  await unpack(name, tree);
  git(tree, 'init', '--quiet');
  git(tree, 'add', '--all', '--force');
  git(tree, 'commit', '--quiet', '--message', 'Upstream');
  git(tree, 'tag', BASE_TAG);
  git(tree, 'am', '--keep', '--whitespace=nowarn', ...patchesOf(name));
}

/**
 * @param {string} name
 * @param {string} tree
 */
export function exportStack(name, tree) {
  const range = `${BASE_TAG}..HEAD`;
  if (git(tree, 'rev-list', range) === '')
    throw new Error(`${tree} has no commits above ${BASE_TAG}`);
  for (const file of patchesOf(name)) rmSync(file);
  const flags = ['--keep-subject', '--zero-commit', '--full-index', '--no-signature', '--no-stat'];
  git(tree, 'format-patch', ...flags, '-o', stackFolder(name), range);
  const files = patchesOf(name);
  for (const file of files) {
    // Without who and when, a patch changes only with its content, and so does the cache's key.
    const text = readFileSync(file, 'utf8').replace(
      /^From: .*?^(?=Subject: )/ms,
      'From: Donky <donky@example.invalid>\n',
    );
    writeFileSync(file, text);
  }
  say(`exported ${files.length} patches`);
}
