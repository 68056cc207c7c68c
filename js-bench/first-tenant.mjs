// Times the first tenant of a new process, for rows/tenants.mjs. It prints a Sample.
import assert from 'node:assert/strict';
import { sandboxes } from './callees.mjs';

const [setting = '', name = ''] = process.argv.slice(2);
const load = sandboxes(JSON.parse(setting))[name] ?? assert.fail(name);
const start = performance.now();
const create = await load();
const loaded = performance.now();
const callee = create();
assert.equal(callee.sync('echo', 1), 1);
const value = performance.now() - start;
await callee.close();
console.log(JSON.stringify({ value, columns: { 'of which loading the package': loaded - start } }));
