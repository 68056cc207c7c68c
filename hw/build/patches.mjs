// Work on the patch stack, as commits in a tree of CVA6.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { say } from '../../build/lib/shell.mjs';
import { BASE_TAG, git } from '../../build/v8/source.mjs';
import { STACK, filesIn, unpack } from './cva6.mjs';

/** @param {string} tree */
export async function applyStack(tree) {
  if (existsSync(tree)) throw new Error(`${tree} exists already`);
  mkdirSync(tree, { recursive: true });
  await unpack(tree);
  git(tree, 'init', '--quiet');
  git(tree, 'add', '--all', '--force');
  git(tree, 'commit', '--quiet', '--message', 'Upstream');
  git(tree, 'tag', BASE_TAG);
  git(tree, 'am', '--keep', '--whitespace=nowarn', ...filesIn(STACK, '.patch'));
}

/** @param {string} tree */
export function exportStack(tree) {
  const range = `${BASE_TAG}..HEAD`;
  if (git(tree, 'rev-list', range) === '')
    throw new Error(`${tree} has no commits above ${BASE_TAG}`);
  for (const file of filesIn(STACK, '.patch')) rmSync(file);
  const flags = ['--keep-subject', '--zero-commit', '--full-index', '--no-signature', '--no-stat'];
  git(tree, 'format-patch', ...flags, '-o', STACK, range);
  const files = filesIn(STACK, '.patch');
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
