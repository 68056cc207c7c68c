// The contestants of the rows about calls and tenants: each a new sandbox with the same small script.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';
import { QUICKJS, isolatedVm, quickJs } from './peers.mjs';

/**
 * @typedef {import('./harness.mjs').Setting} Setting
 * @typedef {import('./harness.mjs').Row} Row
 * @typedef {object} Callee each method calls one of SCRIPT's functions
 * @property {(name: string, argument: unknown) => unknown} sync
 * @property {(name: string, argument: unknown) => Promise<unknown>} async
 * @property {() => unknown} close
 * @typedef {() => Callee} Create
 * @typedef {() => Create | Promise<Create>} Load loads a contestant's package
 * @typedef {Record<string, Load>} Callees
 */

const ECHO = fileURLToPath(new URL('echo.mjs', import.meta.url));
const MEMORY_MB = 128;
export const TIMEOUT_MS = 5000;
export const SCRIPT = `function echo(value) { return value }
  function ask(count) { let sum = 0; while (count--) sum = next(sum); return sum }`;
const next = (/** @type {number} */ n) => n + 1;

/** @returns {typeof import('../dist/index.js')} */
export const donky = () => createRequire(import.meta.url)('../dist/index.js');

/** The next tenant then starts from its image, and no thread starts one ahead. */
export function endSpares() {
  /** @type {typeof import('../dist/addon/binding.js')} */
  const { binding } = createRequire(import.meta.url)('../dist/addon/binding.js');
  binding().endSpares();
}

/**
 * @param {import('../dist/index.js').Tenant} tenant
 * @returns {Callee}
 */
export function calleeOfTenant(tenant) {
  return {
    sync: (name, argument) => tenant.callSync(name, [argument]),
    async: (name, argument) => tenant.call(name, [argument]),
    close: () => tenant.dispose(),
  };
}

/**
 * @param {import('../dist/isolated-vm/index.js').Isolate} isolate
 * @param {import('../dist/isolated-vm/index.js').Context} context
 * @returns {Callee}
 */
export function calleeOfIsolate(isolate, context) {
  /** @type {Record<string, import('../dist/isolated-vm/index.js').Reference>} */
  const functions = {};
  const find = (/** @type {string} */ name) =>
    (functions[name] ??= context.global.getSync(name, { reference: true }));
  const plain = { timeout: TIMEOUT_MS };
  const copying = { ...plain, arguments: { copy: true }, result: { copy: true } };
  const optionsFor = (/** @type {unknown} */ value) =>
    typeof value === 'object' ? copying : plain;
  return {
    sync: (name, value) => find(name).applySync(undefined, [value], optionsFor(value)),
    async: (name, value) => find(name).apply(undefined, [value], optionsFor(value)),
    close: () => isolate.dispose(),
  };
}

/**
 * @param {() => import('../dist/index.js').TenantOptions} options for each new tenant
 * @returns {Load}
 */
export function tenants(options) {
  return () => {
    const { Tenant } = donky();
    return () => {
      const tenant = new Tenant({ timeoutMs: TIMEOUT_MS, globals: { next }, ...options() });
      tenant.evalSync(SCRIPT);
      return calleeOfTenant(tenant);
    };
  };
}

/** @type {(setting: Setting) => Load} */
export const isolates = (setting) => () => {
  const { Isolate } = isolatedVm(setting);
  return () => {
    const isolate = new Isolate({ memoryLimit: MEMORY_MB });
    const context = isolate.createContextSync();
    context.global.setSync('next', next);
    context.evalSync(SCRIPT);
    return calleeOfIsolate(isolate, context);
  };
};

/**
 * It has only synchronous calls, and copies an object as JSON.
 * @param {import('./peers.mjs').QuickJs} module
 * @returns {Callee}
 */
function calleeOfQuickJs(module) {
  const context = module.newContext();
  let deadline = Infinity;
  context.runtime.setMemoryLimit(MEMORY_MB * 2 ** 20);
  context.runtime.setInterruptHandler(() => Date.now() > deadline);
  context
    .newFunction('next', (n) => context.newNumber(next(context.getNumber(n))))
    .consume((handle) => context.setProp(context.global, 'next', handle));
  context.unwrapResult(context.evalCode(SCRIPT)).dispose();

  /** @type {Record<string, import('./peers.mjs').Handle>} */
  const functions = {};
  /** @type {(name: string, argument: import('./peers.mjs').Handle) => import('./peers.mjs').Handle} */
  const call = (name, argument) => {
    const callee = (functions[name] ??= name.includes('.')
      ? context.unwrapResult(context.evalCode(name))
      : context.getProp(context.global, name));
    return argument.consume((handle) =>
      context.unwrapResult(context.callFunction(callee, context.undefined, handle)),
    );
  };
  return {
    sync(name, value) {
      deadline = Date.now() + TIMEOUT_MS;
      if (typeof value === 'number') {
        return call(name, context.newNumber(value)).consume((result) => context.getNumber(result));
      }
      const copy = call('JSON.parse', context.newString(JSON.stringify(value)));
      return call(name, copy).consume((result) => context.dump(result));
    },
    async: () => assert.fail(),
    close() {
      for (const handle of Object.values(functions)) handle.dispose();
      context.dispose();
    },
  };
}

/** @type {(setting: Setting) => Callees} */
export function asynchronousSandboxes(setting) {
  const backends = setting.backends.map((isolation) => [isolation, tenants(() => ({ isolation }))]);
  return { ...Object.fromEntries(backends), 'isolated-vm': isolates(setting) };
}

/** @type {(setting: Setting) => Callees} */
export function sandboxes(setting) {
  return {
    ...asynchronousSandboxes(setting),
    async [QUICKJS]() {
      const module = await quickJs(setting);
      return () => calleeOfQuickJs(module);
    },
  };
}

/**
 * These only echo, and only asynchronously.
 * @type {Callees}
 */
export const REMOTE = {
  worker_threads: () => () => {
    const worker = new Worker(ECHO, { execArgv: [] });
    return {
      sync: () => assert.fail(),
      async: async (_, value) => (worker.postMessage(value), (await once(worker, 'message'))[0]),
      close: () => worker.terminate(),
    };
  },
  'child process': () => () => {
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
 * @param {(create: Create, contestant: string) => ReturnType<Row['contestants'][string]>} open
 * @returns {Row}
 */
export function rowOf(name, callees, open) {
  const entries = Object.entries(callees).map(([each, load]) => [
    each,
    async () => open(await load(), each),
  ]);
  return { name, unit: 'µs', baselines: ['isolated-vm'], contestants: Object.fromEntries(entries) };
}
