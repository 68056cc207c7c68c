// Tenants that are made and disposed one after another, and what they could leave behind.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { Tenant } from '../../dist/index.js';
import { mappingsOf, spacesOf, statusOf, threadsOf } from './proc.mjs';
import { PATIENT } from './support.mjs';

const { freeKeys } = createRequire(import.meta.url)('../../out/late-addon.node');
setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');

const HOT = 'const hot = (n) => n * 3 + 1; for (let i = 0; i < 1e5; i++) hot(i); hot(1)';

/** What happens to a tenant before it is disposed: to one in so many, and to the rest the last. */
const LIVES = [
  [97, (tenant) => assert.throws(() => tenant.evalSync('for (;;);', { timeoutMs: 1 }))],
  // It starts a background thread, if it may.
  [89, (tenant) => assert.equal(tenant.evalSync(HOT), 4)],
  [
    83,
    (tenant) => {
      tenant.checkpoint();
      tenant.reset();
    },
  ],
  [13, (tenant) => void tenant.eval('new Promise((end) => setTimeout(end, 1e4))').catch(() => {})],
  [5, async (tenant, i) => assert.equal(await tenant.eval('echo(id)'), i)],
  [1, (tenant, i) => assert.equal(tenant.evalSync('id + 1'), i + 1)],
];

/** Under `spaces` a third are clones, and under `keys` a third are in key groups. */
export async function churn(isolation, count) {
  let snapshot;
  for (let i = 0; i < count; i++) {
    if (isolation === 'spaces' && i % 200 === 0) {
      const saved = new Tenant({ isolation, timeoutMs: PATIENT, globals: { id: 'saved' } });
      snapshot?.dispose();
      snapshot = saved.snapshot();
      saved.dispose();
    }
    const special = isolation === 'keys' ? { keyGroup: `group ${i}` } : { snapshot };
    const tenant = new Tenant({
      isolation,
      timeoutMs: PATIENT,
      globals: { id: i, echo: async (value) => value },
      ...(i % 3 === 0 && special),
    });
    await LIVES.find(([every]) => i % every === 0)[1](tenant, i);
    tenant.dispose();
  }
  snapshot?.dispose();
}

/** The host keeps these threads for some seconds after their last work. */
const isPooled = (thread) => statusOf(thread).Name === 'donky-tenant';

/** Node's heap is in aligned pages of 256 KiB, and keeps many that are empty. */
const isNodeHeap = ({ name, begin, end }) =>
  name === '' && begin % (1n << 18n) === 0n && end - begin < 1n << 25n;

function count(withPool) {
  gc();
  const { heapUsed, external } = process.memoryUsage();
  const mappings = mappingsOf().filter((mapping) => !isNodeHeap(mapping));
  const named = (pattern) => mappings.filter(({ name }) => pattern.test(name)).length;
  const { template, all } = spacesOf();
  return {
    // Zombies are among the processes. Shared memory is held by a descriptor or a mapping.
    processes: all.length,
    timers: readFileSync('/proc/self/timers', 'utf8').match(/^ID:/gm)?.length ?? 0,
    sharedMemory: named(/donky-(bridge|orders)/),
    descriptors: readdirSync('/proc/self/fd').length,
    templateDescriptors: template ? Number(statusOf(template).FDSize) : 0,
    threads: threadsOf(process.pid).filter((thread) => withPool || !isPooled(thread)).length,
    keysTaken: 16 - freeKeys(),
    images: named(/donky-(engine|snapshot)/),
    mappings: mappings.length,
    heap: heapUsed,
    external,
    memory: mappings.reduce((sum, mapping) => sum + mapping.anonymousBytes, 0),
  };
}

/** Much ends a little after its tenant, so this waits for a while until `isClean` holds. */
export async function leftovers(isClean, withPool) {
  for (const end = Date.now() + 60_000; ; await sleep(200)) {
    gc();
    await setImmediate();
    const counts = count(withPool);
    if (isClean(counts) || Date.now() > end) return counts;
  }
}
