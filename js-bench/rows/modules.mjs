// The cost of importing a package of many modules.
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { capture } from '../../build/lib/shell.mjs';

const FIRST_IMPORT = fileURLToPath(new URL('../first-import.mjs', import.meta.url));

/**
 * @param {import('../harness.mjs').Setting} setting
 * @returns {import('../harness.mjs').Row[]}
 */
export function moduleRows({ backends, libraries, quick }) {
  const open = (/** @type {string} */ name) => () => ({
    sample: () => JSON.parse(capture(process.execPath, [FIRST_IMPORT, dirname(libraries), name])),
  });
  const contestants = Object.fromEntries([...backends, 'Node'].map((name) => [name, open(name)]));
  const row = { name: 'Importing mathjs', unit: 'ms', baselines: ['Node'], contestants };
  return quick ? [] : [{ ...row, targets: { spaces: 1 } }];
}
