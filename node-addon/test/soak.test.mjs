// Mixes every operation over 300 tenants, checks each result, and then that nothing has leaked.
// DONKY_TEST_SEED chooses other operations, and DONKY_TEST_STEPS how many each tenant gets.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { TenantPool } from '../../dist/index.js';
import { mappingsOf, spacesOf } from './proc.mjs';
import { serve, site } from './serving.mjs';
import { OPERATIONS } from './soak/operations.mjs';
import { LIBRARY, Subject } from './soak/subject.mjs';
import { MB, PATIENT, onEachBackend, sized } from './support.mjs';

setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');

const TENANTS = 300;
const IN_FLIGHT = 16;
const SEED = Number(process.env.DONKY_TEST_SEED ?? 1);
/** For each tenant. Under `pages` only one runs at a time, so every operation waits for all others. */
const STEPS = { spaces: sized(4, 60), keys: sized(2, 40), pages: sized(1, 8) };
const WEIGHTED = Object.entries(OPERATIONS).flatMap(([name, [weight]]) => Array(weight).fill(name));

const ECHO = `let count = 0; ${site(`return Response.json(
  [++count, new URL(request.url).searchParams.get('n'), await request.text()])`)}`;
const SITES = {
  'shared/index.js': ECHO,
  'fresh/index.js': ECHO,
  'fresh/donky.json': { fresh: true },
};

async function step(subject, name, shared) {
  const n = subject.below(1000);
  subject.history = [...subject.history.slice(-20), `${name}(${n})`];
  let timer;
  const hang = new Promise((_, reject) => {
    timer = setTimeout(reject, PATIENT / 2, new Error('The operation never ended'));
  });
  const operate = async () => {
    await OPERATIONS[name][1](subject, n, shared);
    assert.deepEqual(await subject.either('call', 'add', [0]), subject.added(0));
    assert.deepEqual([subject.lines, subject.reports], [[], []]);
  };
  try {
    await Promise.race([operate(), hang]);
  } catch (cause) {
    const { id, history } = subject;
    throw new Error(`Seed ${SEED}, tenant ${id}, after ${history.join(' ')}`, { cause });
  } finally {
    clearTimeout(timer);
  }
}

/** Gives each of `count` tenants `steps` operations, named by `choose`. Measures before they end. */
async function mix(context, isolation, count, steps, choose) {
  const { url, logged } = await serve(context, SITES, { isolation, logRequests: false });
  const pool = new TenantPool({
    isolation,
    timeoutMs: PATIENT,
    memoryMb: 24,
    globals: { id: 'pool', later: async (value) => value },
    setup: (tenant) => tenant.eval(LIBRARY),
  });
  const subjects = [];
  context.after(() => {
    pool.dispose();
    for (const { tenant } of subjects.splice(0)) tenant.dispose();
  });
  for (let id = 0; id < count; id++) subjects.push(new Subject(id, SEED, isolation));
  for (let round = 0; round < steps; round++) {
    const left = subjects.values();
    const work = async () => {
      for (const each of left) await step(each, choose(each), { pool, origin: url });
    };
    await Promise.all(Array.from({ length: IN_FLIGHT }, work));
  }
  assert.deepEqual(logged('error'), []);
  return measure();
}

function measure() {
  gc();
  const { heapUsed, external } = process.memoryUsage();
  return {
    descriptors: readdirSync('/proc/self/fd').length,
    threads: readdirSync('/proc/self/task').length,
    processes: spacesOf().all.length,
    mappings: mappingsOf().filter(({ name }) => name.includes('donky-')).length,
    heap: heapUsed + external,
  };
}

/** Threads and processes end a little after their tenants, so this waits until `isClean` holds. */
async function measureWhen(isClean) {
  for (const end = Date.now() + 30_000; ; await sleep(100)) {
    const counts = measure();
    if (isClean(counts) || Date.now() > end) return counts;
  }
}

onEachBackend(({ isolation }) => {
  const steps = Number(process.env.DONKY_TEST_STEPS ?? STEPS[isolation]);

  it(`gives ${TENANTS} tenants ${steps} random operations each, and leaks nothing`, async (context) => {
    process.env.DONKY_ISOLATION = isolation;
    const names = Object.keys(OPERATIONS);
    // What is made on first use, and kept, is no leak.
    await context.test('every operation', (inner) =>
      mix(inner, isolation, 2 * names.length, 1, ({ id }) => names[id % names.length]),
    );
    let before = {};
    await measureWhen((counts) => {
      const steady = ['descriptors', 'mappings'].every((key) => counts[key] === before[key]);
      before = counts;
      return steady && counts.processes === 0;
    });
    let during;
    await context.test('the mix', async (inner) => {
      during = await mix(inner, isolation, TENANTS, steps, (subject) => subject.pick(WEIGHTED));
    });
    const most = { ...before, heap: before.heap + 4 * MB };
    const leaks = (counts) => Object.keys(most).filter((key) => counts[key] > most[key]);
    const after = await measureWhen((counts) => leaks(counts).length === 0);
    context.diagnostic(JSON.stringify({ before, during, after }));
    assert.deepEqual(leaks(after), []);
    assert.ok(leaks(during).includes('mappings'), 'live tenants must count as leaks');
  });
});
