// Turns the commits in a tree of V8 back into the files of v8-patches/.
import { mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { say } from '../lib/shell.mjs';
import { BASE_TAG, STACK, git } from './source.mjs';

/**
 * Returns each patch's name and text, in order.
 * @param {string} tree
 * @returns {[string, string][]}
 */
function formatStack(tree) {
  const range = `${BASE_TAG}..HEAD`;
  if (git(tree, 'rev-list', range) === '')
    throw new Error(`${tree} has no commits above ${BASE_TAG}`);
  const flags = ['--keep-subject', '--zero-commit', '--full-index', '--no-signature', '--no-stat'];
  const folder = mkdtempSync(join(tmpdir(), 'donky-patches-'));
  try {
    return git(tree, 'format-patch', ...flags, '-o', folder, range)
      .trim()
      .split('\n')
      .map((file) => [
        basename(file),
        // Without who and when, a patch changes only with its content, and so does the cache's key.
        readFileSync(file, 'utf8')
          .replace(/^From: .*(?:\n .*)*/m, 'From: Donky <donky@example.invalid>')
          .replace(/^Date: .*\n/m, ''),
      ]);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** @param {string} tree */
export function exportStack(tree) {
  const patches = formatStack(tree);
  for (const name of readdirSync(STACK)) {
    if (name.endsWith('.patch')) rmSync(join(STACK, name));
  }
  for (const [name, text] of patches) writeFileSync(join(STACK, name), text);
  writeFileSync(join(STACK, '.patches'), patches.map(([name]) => `${name}\n`).join(''));
  say(`exported ${patches.length} patches`);
}
