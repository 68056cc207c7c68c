// Which files of tests run on the model, and why the others do not. A file's name is without its
// folder and its ending. DONKY_TEST_FILES, such as `stacks,url`, runs those files alone.
import { basename } from 'node:path';

/** @param {string} list */
const names = (list) => list.split(/\s+/);

const SHORT = names('addresses compilers keys tenant');
const ALL = names(`addresses async base-image compilers deadline doctor domain domain-buffers
  domain-filter dropped handles inspector-profiles keys locales loops memory modules node-zlib
  options pool pool-loan protocol reset snapshot spare-pages tenant threads values wasm-code web
  webcrypto`);

/** They run once more, with threads that compile and collect on another hart. */
const ON_TWO_HARTS = names('compilers threads');

/** One hart's clock counts instructions, so these need no longer limits than on a real CPU. */
const WITH_USUAL_LIMITS = names('deadline');

/** @type {[string, RegExp][]} */
const CANNOT_RUN = [
  [
    'they are for the backends of x86',
    /^(key-groups|old-kernel|scale|soak|spaces.*|spare-arenas|spares)$/,
  ],
  [
    'they need programs for x86, or packages that only `npm test` installs',
    /^(fetch-client|isolated-vm-(peers|types|upstream)|load-failure|node-loader|packages?|stacks-(maps|timeouts)|serve-(.*workerd|kv|upgrade))$/,
  ],
];
const TOO_SLOW = 'each takes up to several minutes on the model';

/** @typedef {{ file: string, harts: number, emulated: boolean }} Run */

/** @param {string} file */
const nameOf = (file) => basename(file, '.test.mjs');

/**
 * Returns the runs, and the names of the other files by the reason that they are left out.
 * @param {string[]} files
 * @param {boolean} short
 */
export function planOf(files, short) {
  const given = process.env.DONKY_TEST_FILES?.split(',');
  const wanted = given ?? (short ? SHORT : ALL);
  const missing = wanted.find((name) => !files.some((file) => nameOf(file) === name));
  if (missing !== undefined) throw new Error(`there is no file of tests named '${missing}'`);

  /** @type {Run[]} */
  const runs = [];
  /** @type {Map<string, string[]>} */
  const leftOut = new Map();
  for (const file of files) {
    const name = nameOf(file);
    if (wanted.includes(name)) {
      runs.push({ file, harts: 1, emulated: !WITH_USUAL_LIMITS.includes(name) });
      if (!short && ON_TWO_HARTS.includes(name)) runs.push({ file, harts: 2, emulated: true });
      continue;
    }
    const [reason = ALL.includes(name) ? 'they were not asked for' : TOO_SLOW] =
      CANNOT_RUN.find(([, pattern]) => pattern.test(name)) ?? [];
    leftOut.set(reason, [...(leftOut.get(reason) ?? []), name]);
  }
  return { runs, leftOut };
}
