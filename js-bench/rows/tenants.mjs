// The cost of a new tenant, and of an idle one.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { capture } from '../../build/lib/shell.mjs';
import {
  REMOTE,
  SCRIPT,
  asynchronousSandboxes,
  calleeOfIsolate,
  calleeOfTenant,
  donky,
  endSpares,
  rowOf,
  sandboxes,
} from '../callees.mjs';
import { timeEach } from '../harness.mjs';
import { isolatedVm } from '../peers.mjs';
import { familyMemory, kernelMemory, machineSeconds, settle } from '../processes.mjs';

/**
 * @typedef {import('../harness.mjs').Row} Row
 * @typedef {import('../harness.mjs').Setting} Setting
 * @typedef {import('../callees.mjs').Callee} Callee
 * @typedef {import('../callees.mjs').Callees} Callees
 * @typedef {(callee: Callee) => void} Use gets a tenant's first result, and checks it
 */

const FIRST_TENANT = fileURLToPath(new URL('../first-tenant.mjs', import.meta.url));
/** In each round. With MOST_ROUNDS, all the tenants of a row fit in one process under `keys`. */
const BATCH = 20;
const MOST_ROUNDS = 40;

/** @type {Use} */
const echo = (callee) => assert.equal(callee.sync('echo', 1), 1);
/** @type {Use} */
const useLodash = (callee) => assert.equal(callee.sync('sumOfEven', 10), 20);

/**
 * Each starts from its own kind of snapshot, taken after one call has compiled what the call needs.
 * @type {(setting: Setting) => Callees}
 */
function withLodash(setting) {
  const source = () =>
    `${readFileSync(createRequire(import.meta.url).resolve('lodash'), 'utf8')}
    function sumOfEven(n) { return _.sum(_.groupBy(_.range(n), (i) => i % 2)[0]) }`;
  const warmUp = 'sumOfEven(10)';
  return {
    spaces() {
      const { Tenant } = donky();
      const base = new Tenant({ isolation: 'spaces' });
      base.evalSync(source(), { discardResult: true });
      base.evalSync(warmUp);
      const snapshot = base.snapshot();
      base.dispose();
      return () => calleeOfTenant(new Tenant({ snapshot }));
    },
    'isolated-vm'() {
      const { Isolate } = isolatedVm(setting);
      const snapshot = Isolate.createSnapshot([{ code: source() }], warmUp);
      return () => {
        const isolate = new Isolate({ snapshot });
        return calleeOfIsolate(isolate, isolate.createContextSync());
      };
    },
  };
}

/**
 * `keys` starts a tenant in the arena of a disposed one if it has any, so the name says which.
 * @type {(callees: Callees, arena: string) => Callees}
 */
function naming(callees, arena) {
  const entries = Object.entries(callees);
  return Object.fromEntries(
    entries.map(([name, load]) => [name === 'keys' ? `keys, ${arena} arena` : name, load]),
  );
}

/**
 * No tenant is disposed before the row's end, so none uses memory that another has freed.
 * @param {string} name
 * @param {Callees} callees
 * @param {Use} use
 * @param {(addBatch: () => void) => Promise<import('../harness.mjs').Sample>} measure
 * @returns {Row}
 */
function keptAlive(name, callees, use, measure) {
  const row = rowOf(name, callees, (create) => {
    const kept = /** @type {Callee[]} */ ([]);
    const add = () => use(kept[kept.push(create()) - 1] ?? assert.fail());
    add();
    return {
      sample: () => measure(() => Array.from({ length: BATCH }, add)),
      close: () => kept.forEach((callee) => callee.close()),
    };
  });
  return { ...row, mostRounds: MOST_ROUNDS };
}

/** @type {(name: string, callees: Callees, use: Use) => Row} */
const starting = (name, callees, use) =>
  keptAlive(name, callees, use, async (addBatch) => {
    await settle();
    const start = performance.now();
    addBatch();
    return { value: (1000 * (performance.now() - start)) / BATCH };
  });

/** @type {(name: string, callees: Callees, use: Use) => Row} */
function idle(name, callees, use) {
  const memory = async () => {
    endSpares();
    (globalThis.gc ?? assert.fail('Node needs --expose-gc'))();
    await settle();
    return { own: familyMemory(), kernel: kernelMemory() };
  };
  const row = keptAlive(name, callees, use, async (addBatch) => {
    const before = await memory();
    addBatch();
    const after = await memory();
    return {
      value: (after.own - before.own) / BATCH,
      columns: { "more in the kernel's records": (after.kernel - before.kernel) / BATCH },
    };
  });
  return { ...row, unit: 'KiB' };
}

/**
 * Each is disposed, and all its teardown waited for, with the clock stopped.
 * @param {string} name
 * @param {Callees} callees
 * @param {() => void} [prepare] runs before each start, with the clock stopped
 */
function oneAtATime(name, callees, prepare) {
  return rowOf(name, callees, async (create) => {
    const time = async () => {
      prepare?.();
      await settle();
      const start = performance.now();
      const callee = create();
      echo(callee);
      const ms = performance.now() - start;
      callee.close();
      return ms;
    };
    await time();
    return {
      async sample() {
        let ms = 0;
        for (let i = 0; i < BATCH / 2; i++) ms += await time();
        return { value: (1000 * ms) / (BATCH / 2) };
      },
    };
  });
}

/** As in a host whose tenants come more than a second apart. */
function withoutSpares(/** @type {Setting} */ setting) {
  const callees = asynchronousSandboxes({ ...setting, backends: ['spaces'] });
  return oneAtATime('New tenant and first result, with no spare', callees, endSpares);
}

/**
 * Repeats `step` for about `ms`, with a turn of the event loop after each, as in a server. The clock
 * stops only when the teardown that is left has ended too.
 * @param {number} ms
 * @param {() => unknown} step
 * @returns {Promise<import('../harness.mjs').Contestant>}
 */
async function inALoop(ms, step) {
  await step();
  return {
    async sample() {
      await settle();
      const [start, cpu] = [performance.now(), machineSeconds()];
      const { operations = 0 } = await timeEach(ms, async () => (await step(), nextTurn()));
      await settle();
      return {
        value: (1000 * (performance.now() - start)) / operations,
        columns: { 'CPU of the whole machine, µs': (1e6 * (machineSeconds() - cpu)) / operations },
      };
    },
  };
}

/** @type {(setting: Setting, callees: Callees) => Row} */
function withDisposal(setting, callees) {
  const ms = setting.quick ? 40 : 500;
  const name = 'New tenant, first result and disposal, in a loop';
  return rowOf(name, callees, (create) =>
    inALoop(ms, () => {
      const callee = create();
      echo(callee);
      callee.close();
    }),
  );
}

/** @type {(setting: Setting) => Row} */
function otherWays(setting) {
  const ms = setting.quick ? 40 : 250;
  const isolates = sandboxes(setting)['isolated-vm'] ?? assert.fail();
  const name = 'A reset, a worker or a process in place of a new tenant';
  const row = rowOf(name, { 'isolated-vm': isolates, ...REMOTE }, (create, contestant) =>
    inALoop(ms, async () => {
      const callee = create();
      assert.equal(
        contestant in REMOTE ? await callee.async('echo', 1) : callee.sync('echo', 1),
        1,
      );
      await callee.close();
    }),
  );
  for (const isolation of setting.backends) {
    row.contestants[`${isolation}, by reset`] = async () => {
      const tenant = new (donky().Tenant)({ isolation });
      const callee = calleeOfTenant(tenant);
      tenant.evalSync(SCRIPT);
      echo(callee);
      tenant.checkpoint();
      return { ...(await inALoop(ms, () => (tenant.reset(), echo(callee)))), close: callee.close };
    };
  }
  return row;
}

/** @type {(setting: Setting) => Row} */
function firstOfAProcess(setting) {
  const contestants = Object.keys(sandboxes(setting)).map((name) => {
    const args = [...process.execArgv, FIRST_TENANT, JSON.stringify(setting), name];
    return [name, () => ({ sample: () => JSON.parse(capture(process.execPath, args)) })];
  });
  return {
    name: 'First tenant of a process, and first result',
    unit: 'ms',
    baselines: ['isolated-vm'],
    contestants: Object.fromEntries(contestants),
  };
}

/**
 * @param {Setting} setting
 * @returns {Row[]}
 */
export function tenantRows(setting) {
  const all = sandboxes(setting);
  const [fresh, reused] = [naming(all, 'fresh'), naming(all, 'reused')];
  const rounds = setting.quick ? 1 : 16;
  return [
    {
      ...starting('New tenant and first result, all kept alive', fresh, echo),
      rounds,
      targets: { spaces: 0.4 },
    },
    {
      ...oneAtATime('New tenant and first result, one at a time', reused),
      rounds,
      targets: { spaces: 0.4, 'keys, reused arena': 0.25 },
    },
    { ...withoutSpares(setting), rounds },
    {
      ...withDisposal(setting, reused),
      rounds,
      targets: { spaces: 0.6, 'keys, reused arena': 0.25 },
    },
    { ...idle('Private memory of an idle tenant', all, echo), targets: { spaces: 0.3 } },
    {
      ...starting('New tenant with lodash, from a snapshot', withLodash(setting), useLodash),
      rounds,
      targets: { spaces: 0.25 },
    },
    idle('Private memory of a tenant with lodash, from a snapshot', withLodash(setting), useLodash),
    firstOfAProcess(setting),
    otherWays(setting),
  ];
}
