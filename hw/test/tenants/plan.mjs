// Which files of tests run on the model, and why the others do not.
import { basename } from 'node:path';

/**
 * The first rule that matches a file's name leaves it out.
 * @type {[string, RegExp][]}
 */
const LEFT_OUT = [
  [
    'they are for the backends of x86',
    /^(key-groups|old-kernel|scale|spaces.*|spare-arenas|spares)$/,
  ],
  [
    "they need programs for x86: esbuild, npm's packages, other servers or other versions of Node",
    /^(load-failure|package|packages|node-loader|isolated-vm-(peers|types|upstream))$/,
  ],
];

const SHORT = /^(addresses|compilers|keys|tenant)$/;

/** @param {string} file */
const nameOf = (file) => basename(file).replace(/[-.]test\.mjs$/, '');

/**
 * @param {string[]} files
 * @param {boolean} short
 */
export function planOf(files, short) {
  /** @type {Map<string, string[]>} */
  const leftOut = new Map();
  const chosen = files.filter((file) => {
    const name = nameOf(file);
    const [reason = short && !SHORT.test(name) ? 'this is a short run' : ''] =
      LEFT_OUT.find(([, names]) => names.test(name)) ?? [];
    if (reason) leftOut.set(reason, [...(leftOut.get(reason) ?? []), name]);
    return !reason;
  });
  return { chosen, leftOut };
}
