// The running of one test, in a fresh tenant or a fresh process of Node's.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { CACHE, hashOf } from '../build/lib/cache.mjs';
import { capture } from '../build/lib/shell.mjs';
import { readFixture, scriptsOf } from './suite.mjs';

/**
 * @typedef {import('./suite.mjs').Test} Test
 *
 * @typedef {object} Outcome
 * @property {[name: string, failure: string | null][]} subtests those that finished
 * @property {string[]} errors what was thrown outside any subtest
 *
 * @typedef {(test: Test) => Promise<Outcome>} Runner
 */

const LIMIT_MS = 180_000;
const CHILD = fileURLToPath(new URL('node-child.mjs', import.meta.url));

/**
 * @param {string} root
 * @param {import('../dist/index.js').TenantOptions} [options]
 * @returns {Promise<Runner>}
 */
export async function tenantRunner(root, options) {
  const { Tenant } = await import('../dist/index.js');
  return async (test) => {
    /** @type {Outcome} */
    const outcome = { subtests: [], errors: [] };
    const finished = new AbortController();
    const onError = (/** @type {any} */ error) => {
      if (!finished.signal.aborted) outcome.errors.push(`${error?.message ?? typeof error}`);
    };
    /** @type {import('./scope.mjs').Host} */
    const $host = {
      read: (pathname) => readFixture(root, pathname),
      result: (name, failure) => void outcome.subtests.push([name, failure]),
      done: () => finished.abort(),
    };
    const tenant = new Tenant({
      memoryMb: 1024,
      timeoutMs: LIMIT_MS,
      console: false,
      fetch: { allowedOrigins: [] },
      onUnhandledRejection: onError,
      ...options,
      globals: { ...options?.globals, $host },
    });
    try {
      const calls = scriptsOf(root, test).map(({ source, filename }) =>
        tenant.eval(`${source}\n;void 0`, { filename, untilIdle: true }).catch(onError),
      );
      await Promise.race([once(finished.signal, 'abort'), Promise.all(calls)]);
    } finally {
      finished.abort();
      tenant.dispose();
    }
    return outcome;
  };
}

/**
 * @param {string} node
 * @param {string} root
 * @param {Test} test
 */
async function runInNode(node, root, test) {
  const child = spawn(node, [CHILD, root, JSON.stringify(test)], {
    stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
    timeout: LIMIT_MS,
    killSignal: 'SIGKILL',
  });
  const pipe = /** @type {import('node:stream').Readable} */ (child.stdio[3]);
  const [lines, [status, signal]] = await Promise.all([text(pipe), once(child, 'exit')]);
  /** @type {Outcome} */
  const outcome = { subtests: [], errors: [] };
  for (const line of lines.split('\n').slice(0, -1)) {
    const [kind, name, failure] = JSON.parse(line);
    if (kind === 'result') outcome.subtests.push([name, failure]);
    else outcome.errors.push(name);
  }
  if (status !== 0) outcome.errors.push(`Node ended with ${signal ?? status}`);
  return { outcome, wasKilled: signal === 'SIGKILL' || signal === 'SIGINT' };
}

/**
 * Node's outcomes are kept in the cache, by its version and the text of all that it runs.
 * @param {string} root
 * @param {string} node the program
 * @returns {{ version: string, run: Runner }}
 */
export function nodeRunner(root, node) {
  const version = capture(node, ['--version']).trim();
  const child = readFileSync(CHILD, 'utf8');
  /** @type {Runner} */
  const run = async (test) => {
    const file = join(CACHE, `wpt-node-${version}`, hashOf([root, child, scriptsOf(root, test)]));
    if (existsSync(file)) return JSON.parse(readFileSync(file, 'utf8'));
    const { outcome, wasKilled } = await runInNode(node, root, test);
    if (!wasKilled) {
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(`${file}.${process.pid}`, JSON.stringify(outcome));
      renameSync(`${file}.${process.pid}`, file);
    }
    return outcome;
  };
  return { version, run };
}
