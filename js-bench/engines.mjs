// The contestants that run scripts, behind one small interface.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { Tenant } from '../dist/index.js';
import { BareTenant } from '../test262/bare-tenant.mjs';

/**
 * @typedef {{ run(source: string): unknown, dispose(): void }} Engine
 * @typedef {import('./harness.mjs').Setting} Setting
 */

// The engine with no domain has this limit too, which sets the sizes of V8's heap.
const MEMORY_MB = 1024;

/** @param {Setting} setting */
export function isolatedVm({ peers }) {
  return /** @type {typeof import('../dist/isolated-vm/index.js')} */ (
    createRequire(import.meta.url)(join(peers, 'isolated-vm'))
  );
}

/**
 * @template T
 * @param {Setting} setting
 * @param {(isolation: import('../dist/index.js').Isolation) => T} make
 */
export function onBackends({ backends }, make) {
  return Object.fromEntries(backends.map((isolation) => [isolation, make(isolation)]));
}

/**
 * @param {Tenant | BareTenant} tenant
 * @returns {Engine}
 */
function engineOf(tenant) {
  return { run: (source) => tenant.evalSync(source), dispose: () => tenant.dispose() };
}

/** @param {import('../dist/index.js').TenantOptions} options */
export function tenantEngine(options) {
  return engineOf(new Tenant({ memoryMb: MEMORY_MB, timeoutMs: Infinity, ...options }));
}

/**
 * @param {Setting} setting
 * @returns {Record<string, () => Engine>}
 */
export function engines(setting) {
  return {
    ...onBackends(setting, (isolation) => () => tenantEngine({ isolation })),
    'no domain': () => engineOf(new BareTenant({})),
    'isolated-vm': () => {
      const isolate = new (isolatedVm(setting).Isolate)({ memoryLimit: MEMORY_MB });
      const context = isolate.createContextSync();
      return { run: (source) => context.evalSync(source), dispose: () => isolate.dispose() };
    },
  };
}
