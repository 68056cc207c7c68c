// Shared by the tests of Domain.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { afterEach, describe } from 'node:test';
import { Domain } from '../../dist/index.js';
import { BACKENDS, OUT, PATIENT, ROOT, runNode } from './support.mjs';

export const IMAGE = join(OUT, 'donky-domain-image');

/** As in native/domain-image.cc. */
export const Entry = Object.fromEntries(
  `echo callHost spin load store attach counter allocate uppercase
   readFile writeFile listFolder remove rename makeFolder userId onThread startUp`
    .split(/\s+/)
    .map((name, i) => [name, i + 1]),
);

/** Calls `define` with a factory for each backend. Its domains are disposed after each test. */
export function withDomains(define) {
  for (const isolation of BACKENDS) {
    describe(isolation, () => {
      const made = [];
      afterEach(() => made.splice(0).forEach((domain) => domain.dispose()));
      const create = (options) => {
        made.push(new Domain(IMAGE, { isolation, timeoutMs: PATIENT, ...options }));
        return made.at(-1);
      };
      define({ isolation, create });
    });
  }
}

/** Returns what `source` prints in a process of its own, which has `gc`, `IMAGE` and `Entry`. */
export function runAlone(isolation, source) {
  const prelude = `const { Domain, SharedBuffer } = require(${JSON.stringify(join(ROOT, 'dist'))});
    const IMAGE = ${JSON.stringify(IMAGE)}, Entry = ${JSON.stringify(Entry)};
    const collect = async () => { for (let i = 0; i < 3; i++) { gc(); await new Promise(setImmediate) } };`;
  const { status, stdout, stderr } = runNode(
    [
      '--expose-gc',
      '-e',
      `const PRELUDE = ${JSON.stringify(prelude)}; ${prelude} (async () => { ${source} })()`,
    ],
    { env: { ...process.env, DONKY_ISOLATION: isolation } },
  );
  assert.equal(status, 0, stderr);
  return stdout.trimEnd();
}
