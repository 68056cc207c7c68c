// `npm run v8`: work on the patch stack, as commits in a tree of V8.
import { existsSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { installTools } from '../lib/apt.mjs';
import { main, say } from '../lib/shell.mjs';
import { BASE_TAG, STACK, applyStack, git, unpackDebianSource } from './source.mjs';

const USAGE = `usage: npm run v8 -- COMMAND

  apply TREE        Apply the stack to TREE as commits. If TREE does not exist, it is
                    first made from Debian's source.
  export TREE       Write the commits above the tag ${BASE_TAG} back to v8-patches/.
  rebase OLD TREE   The same as apply, once DEPS pins a newer V8. OLD has the stack on the
                    older one, which lets git merge what no longer applies.`;

/**
 * @param {string} tree
 * @param {string} [older]
 */
async function apply(tree, older) {
  if (!existsSync(tree)) {
    installTools(['build']);
    mkdirSync(tree, { recursive: true });
    await unpackDebianSource(tree);
  }
  applyStack(tree, older);
  say(`to build from this tree, set DONKY_V8_CHECKOUT=${tree}`);
}

/** @param {string} tree */
function exportStack(tree) {
  const range = `${BASE_TAG}..HEAD`;
  if (git(tree, 'rev-list', range) === '')
    throw new Error(`${tree} has no commits above ${BASE_TAG}`);
  for (const name of readdirSync(STACK)) {
    if (name.endsWith('.patch')) rmSync(join(STACK, name));
  }
  const flags = ['--keep-subject', '--zero-commit', '--full-index', '--no-signature', '--no-stat'];
  const files = git(tree, 'format-patch', ...flags, '-o', STACK, range)
    .trim()
    .split('\n');
  for (const file of files) {
    // Without who and when, a patch changes only with its content, and so does the cache's key.
    const text = readFileSync(file, 'utf8')
      .replace(/^From: .*(?:\n .*)*/m, 'From: Donky <donky@example.invalid>')
      .replace(/^Date: .*\n/m, '');
    writeFileSync(file, text);
  }
  writeFileSync(join(STACK, '.patches'), files.map((file) => `${basename(file)}\n`).join(''));
  say(`exported ${files.length} patches`);
}

await main(async () => {
  const [command, ...names] = process.argv.slice(2);
  const [first, second] = names.map((name) => resolve(process.env.INIT_CWD ?? '.', name));
  if (command === 'apply' && first && !second) await apply(first);
  else if (command === 'export' && first && !second) exportStack(first);
  else if (command === 'rebase' && first && second) await apply(second, first);
  else throw new Error(USAGE);
});
