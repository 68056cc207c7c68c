// The cost of a call, of a new tenant, and of an idle one.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';
import { Tenant } from '../../dist/index.js';
import { isolatedVm, onBackends } from '../engines.mjs';
import { family, onOneCore, timeEach, timeOverlapping } from '../harness.mjs';

/**
 * @typedef {import('../harness.mjs').Row} Row
 * @typedef {import('../harness.mjs').Setting} Setting
 * @typedef {object} Callee each method calls one of SCRIPT's functions
 * @property {(name: string, argument: unknown) => unknown} sync
 * @property {(name: string, argument: unknown) => Promise<unknown>} async
 * @property {() => unknown} close
 * @typedef {Record<string, () => Callee>} Callees
 */

const ECHO = fileURLToPath(new URL('../echo.mjs', import.meta.url));
const TIMEOUT_MS = 5000;
const IN_FLIGHT = 32;
const SCRIPT = `function echo(value) { return value }
  function ask(count) { let sum = 0; while (count--) sum = next(sum); return sum }`;
const next = (/** @type {number} */ n) => n + 1;

/** About 1 KB as JSON. */
const RECORD = {
  id: 7,
  items: Array.from({ length: 16 }, (_, i) => ({
    sku: `item-${i}-of-the-order`,
    price: i + 0.25,
    inStock: i % 2 === 0,
  })),
};

/** @type {(setting: Setting) => Callees} */
function sandboxes(setting) {
  return {
    ...onBackends(setting, (isolation) => () => {
      const tenant = new Tenant({ isolation, timeoutMs: TIMEOUT_MS, globals: { next } });
      tenant.evalSync(SCRIPT);
      /** @type {Callee} */
      const callee = {
        sync: (name, argument) => tenant.callSync(name, [argument]),
        async: (name, argument) => tenant.call(name, [argument]),
        close: () => tenant.dispose(),
      };
      return callee;
    }),
    'isolated-vm': () => {
      const isolate = new (isolatedVm(setting).Isolate)();
      const context = isolate.createContextSync();
      context.global.setSync('next', next);
      context.evalSync(SCRIPT);
      /** @type {Record<string, import('../../dist/isolated-vm/index.js').Reference>} */
      const functions = {};
      const find = (/** @type {string} */ name) =>
        (functions[name] ??= context.global.getSync(name, { reference: true }));
      const plain = { timeout: TIMEOUT_MS };
      const copying = { ...plain, arguments: { copy: true }, result: { copy: true } };
      const optionsFor = (/** @type {unknown} */ value) => (value === RECORD ? copying : plain);
      return {
        sync: (name, value) => find(name).applySync(undefined, [value], optionsFor(value)),
        async: (name, value) => find(name).apply(undefined, [value], optionsFor(value)),
        close: () => isolate.dispose(),
      };
    },
  };
}

/**
 * These only echo, and only asynchronously.
 * @type {Callees}
 */
const REMOTE = {
  worker_threads() {
    const worker = new Worker(ECHO, { execArgv: [] });
    return {
      sync: () => assert.fail(),
      async: async (_, value) => (worker.postMessage(value), (await once(worker, 'message'))[0]),
      close: () => worker.terminate(),
    };
  },
  'child process'() {
    const child = fork(ECHO, { execArgv: [], serialization: 'advanced' });
    return {
      sync: () => assert.fail(),
      async: async (_, value) => (child.send(Number(value)), (await once(child, 'message'))[0]),
      close: () => (child.kill(), once(child, 'exit')),
    };
  },
};

/**
 * @param {string} name
 * @param {Callees} callees
 * @param {(create: () => Callee) => ReturnType<Row['contestants'][string]>} open
 * @returns {Row}
 */
function rowOf(name, callees, open, unit = 'µs') {
  const entries = Object.entries(callees).map(([each, create]) => [each, () => open(create)]);
  return { name, unit, baselines: ['isolated-vm'], contestants: Object.fromEntries(entries) };
}

/** Anonymous and shared memory, and page tables, in KiB. */
function familyMemory() {
  /** @type {(pid: string, file: string, field: string) => number} */
  const read = (pid, file, field) =>
    Number(
      new RegExp(`^${field}:\\s*(\\d+)`, 'm').exec(
        readFileSync(`/proc/${pid}/${file}`, 'utf8'),
      )?.[1] ?? 0,
    );
  return family().reduce(
    (sum, pid) =>
      sum +
      read(pid, 'smaps_rollup', 'Pss_Anon') +
      read(pid, 'smaps_rollup', 'Pss_Shmem') +
      read(pid, 'status', 'VmPTE'),
    0,
  );
}

/** @param {Setting} setting */
export function callRows(setting) {
  const ms = setting.quick ? 40 : 250;
  const all = sandboxes(setting);

  /**
   * @param {string} name
   * @param {Callees} callees
   * @param {(callee: Callee) => unknown} step
   * @param {unknown} expected
   */
  const calling = (name, callees, step, expected, callsPerStep = 1) =>
    rowOf(name, callees, async (create) => {
      const callee = create();
      assert.deepEqual(await step(callee), expected);
      const sample = async () => {
        const { value, operations = 0 } = await timeEach(ms, () => step(callee));
        return { value: value / callsPerStep, operations: operations * callsPerStep };
      };
      await sample();
      return { sample, close: callee.close };
    });

  const starting = rowOf('New tenant and first result', { ...all, ...REMOTE }, (create) => ({
    async sample() {
      const remote = Object.values(REMOTE).includes(create);
      const { value } = await timeEach(ms, async () => {
        const callee = create();
        assert.equal(remote ? await callee.async('echo', 1) : callee.sync('echo', 1), 1);
        await callee.close();
      });
      return { value };
    },
  }));
  for (const isolation of setting.backends) {
    starting.contestants[`${isolation}, by reset`] = () => {
      const tenant = new Tenant({ isolation });
      tenant.evalSync(SCRIPT);
      tenant.callSync('echo', [1]);
      tenant.checkpoint();
      const step = () => (tenant.reset(), assert.equal(tenant.callSync('echo', [1]), 1));
      return { sample: () => timeEach(ms, step), close: () => tenant.dispose() };
    };
  }

  const idle = rowOf(
    'Private memory of an idle tenant',
    all,
    (create) => {
      // They are kept to the end, or later ones would use memory that earlier ones had freed.
      const kept = [create()];
      return {
        sample() {
          const before = familyMemory();
          for (let i = 0; i < 20; i++) kept[kept.push(create()) - 1]?.sync('echo', 1);
          return { value: (familyMemory() - before) / 20 };
        },
        close: () => kept.forEach((callee) => callee.close()),
      };
    },
    'KiB',
  );

  /**
   * @param {string} name
   * @param {number} count tenants
   * @param {(pick: () => Callee) => Promise<import('../harness.mjs').Sample>} measure
   */
  const crowded = (name, count, measure) => {
    // An arena takes 120 GiB of the process's addresses.
    const fitting = Object.entries(all).filter(([each]) => count < 400 || each !== 'keys');
    return rowOf(name, Object.fromEntries(fitting), async (create) => {
      const crowd = Array.from({ length: count }, create);
      for (const callee of crowd) assert.equal(callee.sync('echo', 1), 1);
      const sample = () => measure(() => crowd[Math.floor(Math.random() * count)] ?? assert.fail());
      await sample();
      return { sample, close: () => crowd.forEach((callee) => callee.close()) };
    });
  };

  const atRandom = (/** @type {number} */ count) =>
    crowded(`Call in random order over ${count} tenants`, count, (pick) =>
      timeEach(ms, () => pick().sync('echo', 1)),
    );

  const inFlight = (/** @type {number} */ count) =>
    crowded(`Asynchronous calls over ${count} tenants, ${IN_FLIGHT} in flight`, count, (pick) =>
      timeOverlapping(ms, IN_FLIGHT, async (n) => assert.equal(await pick().async('echo', n), n)),
    );

  const many = setting.quick ? 10 : 100;
  /** @type {Row[]} */
  const targeted = [
    {
      ...calling('Synchronous call', all, (callee) => callee.sync('echo', 1), 1),
      targets: { spaces: 0.5, keys: 0.3 },
    },
    {
      ...calling('Asynchronous call', { ...all, ...REMOTE }, (each) => each.async('echo', 1), 1),
      targets: { spaces: 0.6 },
    },
    {
      ...calling('Call with a 1 KB object', all, (callee) => callee.sync('echo', RECORD), RECORD),
      targets: { spaces: 0.75 },
    },
    {
      ...calling('Call to a host function', all, (callee) => callee.sync('ask', 200), 200, 200),
      targets: { spaces: 0.75 },
    },
    { ...atRandom(many), targets: setting.quick ? {} : { spaces: 4 } },
    { ...inFlight(many), targets: setting.quick ? {} : { spaces: 0.5 } },
  ];

  return [
    idle,
    ...targeted,
    ...(setting.quick ? targeted.slice(0, 1) : targeted).map(onOneCore),
    starting,
    ...(setting.quick ? [] : [10, 1000].map(atRandom)),
  ];
}
