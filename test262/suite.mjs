// Mozilla's copy of test262, and the running of one test.
import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { download } from '../build/lib/apt.mjs';
import { cached, hashOf } from '../build/lib/cache.mjs';
import { pin } from '../build/lib/deps.mjs';
import { run } from '../build/lib/shell.mjs';

// In place of SpiderMonkey's. A tenant has one realm and one thread, so tests that need more fail.
const HOST = `
  var $262 = {
    global: globalThis,
    evalScript: (source) => (0, eval)(source),
    detachArrayBuffer: (buffer) => void (buffer.detached || buffer.transfer(0)),
  };
  var $outcome = 'unfinished';
  function $DONE(failure) { $outcome = failure || $outcome !== 'unfinished' ? 'failed' : 'done' }
  function reportCompare() {}`;

export function fetchSuite() {
  return cached(`test262-${hashOf(pin('test262_sha256'))}`, async (cwd) => {
    const [archive = ''] = await download('deb-src', 'test262', ['test262'], 'trixie');
    const only = ['--wildcards', '*/js/src/tests/test262/*', '--strip-components=5'];
    run('tar', ['--extract', '--file', archive, ...only], { cwd });
  });
}

/** @param {string} root */
export function listTests(root) {
  return readdirSync(root, { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith('.js') && !/(?:^|\/)(?:shell|browser)\.js$|_FIXTURE/.test(path))
    .sort();
}

/**
 * The helpers of a folder and of those above it.
 * @param {string} root
 * @param {string} folder
 * @returns {string}
 */
function harnessOf(root, folder) {
  const path = join(root, folder, 'shell.js');
  const own = existsSync(path) ? readFileSync(path, 'utf8') : '';
  if (folder === '.') return own.slice(0, own.indexOf('// file: test262-host.js')) + HOST;
  return `${harnessOf(root, dirname(folder))}\n${own}`;
}

/**
 * @param {Pick<import('../dist/index.js').Tenant, 'evalSync' | 'importSync'>} tenant
 * @param {string} root
 * @param {string} path
 */
export function passes(tenant, root, path) {
  const source = readFileSync(join(root, path), 'utf8');
  const flags = /^\/\/ \|reftest\|(.*?)(?: -- .*)?$/m.exec(source)?.[1]?.split(' ') ?? [];
  const negative = flags.find((flag) => flag.startsWith('error:'))?.slice('error:'.length);
  try {
    tenant.evalSync(harnessOf(root, dirname(path)), { discardResult: true });
    if (flags.includes('module')) tenant.importSync(path);
    else tenant.evalSync(`${source}\n;void 0`, { filename: path, discardResult: true });
    return !negative && (!flags.includes('async') || tenant.evalSync('$outcome') === 'done');
  } catch (error) {
    // A Test262Error is a plain object, and so arrives with no name.
    const name = /** @type {Error | undefined} */ (error)?.name ?? 'Test262Error';
    return name === negative;
  }
}
