// Makes tenants and forgets them, with no turn of the event loop, and prints the most that were alive
// at once. scale.test.mjs runs it in a process of its own.
import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { Tenant } from '../../dist/index.js';
import { PATIENT } from './support.mjs';

const { Isolate } = createRequire(import.meta.url)('../../dist/isolated-vm/index.js');
const { layer, count, mb } = JSON.parse(process.argv[2]);

const script = `globalThis.kept = new Uint8Array(${mb} * 2 ** 20), 7`;
const LAYERS = {
  Tenant: () => new Tenant({ timeoutMs: PATIENT }).evalSync(script),
  Isolate: () => new Isolate().createContextSync().evalSync(script),
};

// Each space has one.
const descriptors = () => readdirSync('/proc/self/fd').length;
const kept = new Tenant({ timeoutMs: PATIENT, globals: { name: 'kept' } });
const before = descriptors();
let most = 0;
let sum = 0;
for (let i = 0; i < count; i++) {
  sum += LAYERS[layer]();
  if (i % (mb ? 1 : 20) === 0) most = Math.max(most, descriptors() - before);
}
console.log(JSON.stringify({ most, sum, name: kept.evalSync('name') }));
