// Creates tenants until one is refused, checks that they and the host still work, and prints a
// report. scale.test.mjs runs it in a process with limits of its own.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { PerformanceObserver, constants } from 'node:perf_hooks';
import { Worker } from 'node:worker_threads';
import { Tenant } from '../../dist/index.js';
import { spacesOf, threadsOf } from './proc.mjs';
import { MB, PATIENT } from './support.mjs';

const { isolation, clones } = JSON.parse(process.argv[2]);
const tenants = [];
const calls = [];

let collections = 0;
new PerformanceObserver((list) => {
  const isFull = ({ detail }) => detail.kind === constants.NODE_PERFORMANCE_GC_MAJOR;
  collections += list.getEntries().filter(isFull).length;
}).observe({ type: 'gc' });

const SCRIPT = `let calls = 0;
  function answer({ items }) { return { id, calls: ++calls, sum: items.reduce((a, b) => a + b) } }`;

function load(id) {
  const tenant = new Tenant({ isolation, timeoutMs: PATIENT, globals: { id } });
  tenant.evalSync(SCRIPT);
  return tenant;
}

/** Of a tenant that has compiled and run what its clones will. */
async function warmSnapshot() {
  const saved = load(0);
  for (let i = 0; i < 20; i++) await saved.call('answer', [{ items: [i, 1] }]);
  saved.evalSync('calls = 0');
  const snapshot = saved.snapshot();
  saved.dispose();
  return snapshot;
}

const snapshot = clones && (await warmSnapshot());
const create = clones ? (id) => new Tenant({ snapshot, globals: { id } }) : load;

async function ask(id, method) {
  const answer = await tenants[id][method]('answer', [{ items: [id, 1] }]);
  assert.deepEqual(answer, { id, calls: ++calls[id], sum: id + 1 });
}

/** Each has done some work before the next is made. Returns the refusal. */
async function fill() {
  for (let id = 0; ; id++) {
    try {
      tenants[id] = create(id);
    } catch (error) {
      return error;
    }
    calls[id] = 0;
    await ask(id, 'callSync');
    await ask(id, 'call');
  }
}

async function askInRandomOrder(method) {
  const waiting = [...tenants.keys()];
  for (let seed = method.length; waiting.length > 0;) {
    seed = (seed * 48271) % 0x7fffffff;
    await ask(waiting.splice(seed % waiting.length, 1)[0], method);
  }
}

async function useTheHost() {
  assert.equal(spawnSync('true').status, 0);
  Array.from({ length: 25 }, () => openSync(process.execPath)).forEach((fd) => closeSync(fd));
  assert.equal(Buffer.alloc(8 * MB, 1).at(-1), 1);
  assert.deepEqual(await once(new Worker('process.exitCode = 7', { eval: true }), 'exit'), [7]);
}

const { code, message } = await fill();
await askInRandomOrder('callSync');
await askInRandomOrder('call');
if (isolation === 'spaces') await Promise.all(tenants.map((_, id) => ask(id, 'call')));
await useTheHost();

const { spaces } = spacesOf();
const report = {
  tenants: tenants.length,
  fewestAnswers: Math.min(...calls),
  collections,
  code,
  message,
  spaces: spaces.length,
  tasks: [process.pid, ...spaces].flatMap(threadsOf).length,
  mappings: readFileSync('/proc/self/maps', 'utf8').split('\n').length - 1,
};

// The room of one that goes is enough for the next, but for memory, which the host has used since.
const leaving = tenants.slice(/memory/.test(message) ? -tenants.length / 2 : -1);
for (const tenant of leaving) tenant.dispose();
assert.equal(create(-1).evalSync('id'), -1);
assert.ok(leaving.every((tenant) => tenant.disposed));
console.log(JSON.stringify(report));
