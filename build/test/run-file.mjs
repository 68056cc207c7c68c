// Runs one file of Node tests in this process, and names each test before it begins. Node's own
// reporter cannot name a test that hangs, because it writes only when the event loop turns.
// Usage: run-file.mjs FILE
import { beforeEach } from 'node:test';
import { pathToFileURL } from 'node:url';
import { BEGINS } from './report.mjs';

const [file = ''] = process.argv.splice(2);

console.log(`${BEGINS}${file}`);
beforeEach((context) => {
  console.log(`${BEGINS}${file} > ${'fullName' in context ? context.fullName : context.name}`);
});
await import(pathToFileURL(file).href);
