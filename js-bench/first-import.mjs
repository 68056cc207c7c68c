// Times the import of a package in a new process, for rows/modules.mjs. It prints a Sample.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { join } from 'node:path';

const [folder = '', name = ''] = process.argv.slice(2);
const ENTRY = 'node_modules/mathjs/lib/esm/index.js';

async function inTenant() {
  const { Tenant, npmResolver } = /** @type {typeof import('../dist/index.js')} */ (
    createRequire(import.meta.url)('../dist/index.js')
  );
  const isolation = /** @type {import('../dist/index.js').Isolation} */ (name);
  const tenant = new Tenant({ isolation, modules: npmResolver(folder), timeoutMs: Infinity });
  return async () => {
    await tenant.import(`./${ENTRY}`, { as: 'math' });
    return tenant.call('math.add', [1, 2]);
  };
}

const inNode = async () => (await import(join(folder, ENTRY))).add(1, 2);

const use = name === 'Node' ? inNode : await inTenant();
const start = performance.now();
assert.equal(await use(), 3);
console.log(JSON.stringify({ value: performance.now() - start }));
