// Creates tenants until one is refused, checks that they and the host still work, and prints a
// report. scale.test.mjs runs it in a process with limits of its own.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { Worker } from 'node:worker_threads';
import { Tenant } from '../../dist/index.js';
import { spacesOf, threadsOf } from './proc.mjs';
import { MB, PATIENT, SOAK } from './support.mjs';

const isolation = process.argv[2];
const tenants = [];
const create = (id) => new Tenant({ isolation, timeoutMs: PATIENT, globals: { id, calls: 0 } });

function fill() {
  try {
    for (;;) tenants.push(create(tenants.length));
  } catch (error) {
    return error;
  }
}

/** Returns how many answers there were. */
function askInRandomOrder() {
  const waiting = tenants.flatMap((_, id) => [id, id, id]);
  const calls = tenants.map(() => 0);
  for (let seed = 1; waiting.length > 0;) {
    seed = (seed * 48271) % 0x7fffffff;
    const [id] = waiting.splice(seed % waiting.length, 1);
    assert.deepEqual(tenants[id].evalSync('[id, ++calls]'), [id, ++calls[id]]);
  }
  return calls.reduce((sum, count) => sum + count, 0);
}

async function useTheHost() {
  assert.equal(spawnSync('true').status, 0);
  Array.from({ length: SOAK ? 500 : 60 }, () => openSync(process.execPath)).forEach((fd) =>
    closeSync(fd),
  );
  assert.equal(Buffer.alloc(64 * MB, 1).at(-1), 1);
  assert.deepEqual(await once(new Worker('process.exitCode = 7', { eval: true }), 'exit'), [7]);
}

const { code, message } = fill();
const answers = askInRandomOrder();
await useTheHost();

const { spaces } = spacesOf();
const report = {
  tenants: tenants.length,
  answers,
  code,
  message,
  spaces: spaces.length,
  tasks: [process.pid, ...spaces].flatMap(threadsOf).length,
  mappings: readFileSync('/proc/self/maps', 'utf8').split('\n').length - 1,
};

// The room of one that goes is enough for the next.
tenants.pop().dispose();
assert.equal(create(-1).evalSync('id'), -1);
console.log(JSON.stringify(report));
