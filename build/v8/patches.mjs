// `npm run v8`: work on the patch stack, as commits in a tree of V8.
import { existsSync, mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { installTools } from '../lib/apt.mjs';
import { main, say } from '../lib/shell.mjs';
import { exportStack } from './export.mjs';
import { BASE_TAG, applyStack, unpackDebianSource } from './source.mjs';
import { updateV8 } from './update.mjs';

const USAGE = `usage: npm run v8 -- COMMAND

  update            Move DEPS and the patches to the newest V8 that Debian serves. After a
                    conflict has been resolved, the same command goes on.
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

await main(async () => {
  const [command, ...names] = process.argv.slice(2);
  const [first, second] = names.map((name) => resolve(process.env.INIT_CWD ?? '.', name));
  if (command === 'update' && !first) await updateV8();
  else if (command === 'apply' && first && !second) await apply(first);
  else if (command === 'export' && first && !second) exportStack(first);
  else if (command === 'rebase' && first && second) await apply(second, first);
  else throw new Error(USAGE);
});
