// The contestants of the suites and of --script, behind one small interface.
import { llvmEnv } from '../build/lib/llvm.mjs';
import { ninja } from '../build/lib/ninja.mjs';
import { capture } from '../build/lib/shell.mjs';
import { OUT } from '../build/lib/ship.mjs';
import { BareTenant } from '../test262/bare-tenant.mjs';
import { donky, endSpares } from './callees.mjs';
import { QUICKJS, isolatedVm, quickJs } from './peers.mjs';

/**
 * @typedef {object} RunOptions
 * @property {boolean} [untilIdle] whether to wait for the script's promise and its timers
 * @property {string} [filename]
 *
 * @typedef {object} Engine
 * @property {(source: string, options?: RunOptions) => unknown} run gives a primitive, or its promise
 * @property {() => number} now the clock that its scripts are timed by, in milliseconds
 * @property {() => void} dispose
 * @typedef {() => Engine | Promise<Engine>} NewEngine
 * @typedef {import('./harness.mjs').Setting} Setting
 */

// The engine with no domain has this limit too, which sets the sizes of V8's heap.
const MEMORY_MB = 1024;

const now = () => performance.now();

export const NEVER_SETTLES = 'its promise was still pending when it had nothing left to run';

/**
 * Throws what a script leaves unhandled, as isolated-vm does.
 * @template {Pick<import('../dist/index.js').Tenant, 'evalSync'>} T
 * @param {(options: import('../dist/index.js').TenantOptions) => T} create
 */
function failingIfUnhandled(create) {
  const unhandled = /** @type {unknown[]} */ ([]);
  const tenant = create({ onUnhandledRejection: (reason) => unhandled.push(reason) });
  /** @type {Engine['run']} */
  const run = (source, options) => {
    const value = tenant.evalSync(source, options);
    if (unhandled.length > 0) throw unhandled.splice(0)[0];
    return value;
  };
  return { tenant, run };
}

/**
 * @param {import('../dist/index.js').TenantOptions} options
 * @returns {NewEngine}
 */
export const tenantEngines = (options) => () => {
  const { tenant, run } = failingIfUnhandled(
    (more) =>
      new (donky().Tenant)({ memoryMb: MEMORY_MB, timeoutMs: Infinity, ...more, ...options }),
  );
  // The next would be started while some contestant was being timed.
  endSpares();
  return { run, now, dispose: () => tenant.dispose() };
};

/**
 * It must come from the same sources as the product's engine, so --no-build does not apply to it.
 * @param {string[]} contestants that will run
 */
export async function buildBareEngine(contestants) {
  if (!contestants.some((name) => name.startsWith('no domain'))) return;
  if (
    !capture('ninja', ['-C', OUT, '-n', 'donky-engine'], { env: llvmEnv() }).includes('no work')
  ) {
    throw new Error("'no domain' would be a newer engine than the product's: run npm run build");
  }
  await ninja('the engine with no domain', OUT, ['no_domain'], llvmEnv());
}

/**
 * The engine as a plain process. It times itself, because the pipes that lead to it are no part of
 * running with no domain. A cold one is a fork, and has as few pages mapped as a new space has.
 * @param {'warm' | 'cold'} state
 * @returns {NewEngine}
 */
export function bareEngines(state) {
  /** @type {Engine | undefined} */
  let engine;
  const start = () => {
    const { tenant, run } = failingIfUnhandled(
      (more) => new BareTenant(more, state === 'warm' ? { warm: true } : { preload: true }),
    );
    // A reset puts a new process at the other end of the same pipes.
    return { run, now: () => tenant.spent.ms, dispose: () => tenant.reset() };
  };
  return () => (engine ??= start());
}

/** @type {(setting: Setting) => NewEngine} */
const isolateEngines = (setting) => () => {
  const isolate = new (isolatedVm(setting).Isolate)({ memoryLimit: MEMORY_MB });
  const context = isolate.createContextSync();
  return {
    run(source, { untilIdle = false, filename = 'script' } = {}) {
      if (!untilIdle) return context.evalSync(source, { filename });
      const value = context.evalSync(source, { filename, reference: true });
      // Only an asynchronous call runs V8's own tasks, such as those of WebAssembly.compile().
      const result =
        value.typeof === 'object'
          ? context.evalClosure('return $0', [value.derefInto()], { result: { promise: true } })
          : value.copySync();
      value.release();
      return result;
    },
    now,
    dispose: () => isolate.dispose(),
  };
};

/** @type {(setting: Setting) => NewEngine} */
export const quickJsEngines = (setting) => async () => {
  const context = (await quickJs(setting)).newContext();
  context.runtime.setMemoryLimit(MEMORY_MB * 2 ** 20);
  return {
    run(source, { filename = 'script' } = {}) {
      const value = context.unwrapResult(context.evalCode(source, filename, { type: 'global' }));
      context.unwrapResult(context.runtime.executePendingJobs());
      const state = context.getPromiseState(value);
      // It has no timers, so nothing else could run.
      if (state.type === 'pending') throw new Error(NEVER_SETTLES);
      const result = context.unwrapResult(state).consume((handle) => context.dump(handle));
      if (value.alive) value.dispose();
      return result;
    },
    now,
    dispose: () => context.dispose(),
  };
};

/**
 * Those that are built on V8.
 * @param {Setting} setting
 * @returns {Record<string, NewEngine>}
 */
export function v8Engines(setting) {
  const backends = setting.backends.map((isolation) => [isolation, tenantEngines({ isolation })]);
  return {
    ...Object.fromEntries(backends),
    'no domain': bareEngines('warm'),
    'isolated-vm': isolateEngines(setting),
  };
}

/** @type {(setting: Setting) => Record<string, NewEngine>} */
export const scriptEngines = (setting) => ({
  ...v8Engines(setting),
  [QUICKJS]: quickJsEngines(setting),
});
