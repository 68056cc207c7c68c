// Runs one test in this process, and writes what happens to descriptor 3 as lines of JSON.
// Usage: node-child.mjs ROOT TEST_AS_JSON
import { writeSync } from 'node:fs';
import { runInThisContext } from 'node:vm';
import { readFixture, scriptsOf } from './suite.mjs';

const [root = '', test = ''] = process.argv.slice(2);
const { stringify } = JSON;
const send = (/** @type {unknown[]} */ ...event) => writeSync(3, `${stringify(event)}\n`);

/** @type {import('./scope.mjs').Host} */
const $host = {
  read: (pathname) => readFixture(root, pathname),
  result: (name, failure) => send('result', name, failure),
  done: () => process.exit(),
};
Object.assign(globalThis, { $host });
process.on('uncaughtException', (error) => send('error', error?.message ?? typeof error));
for (const { source, filename } of scriptsOf(root, JSON.parse(test))) {
  setImmediate(() => runInThisContext(source, { filename }));
}
