// The other sandboxes, from the folders that run.mjs has installed them in.
import { createRequire } from 'node:module';
import { join } from 'node:path';

/**
 * @typedef {import('./harness.mjs').Setting} Setting
 *
 * As much of quickjs-emscripten as is used here.
 * @typedef {{ alive: boolean, dispose(): void, consume<T>(use: (handle: Handle) => T): T }} Handle
 * @typedef {{ value: Handle, error?: undefined } | { error: Handle }} Outcome
 * @typedef {object} QuickJsRuntime
 * @property {(bytes: number) => void} setMemoryLimit
 * @property {(stop: () => boolean) => void} setInterruptHandler
 * @property {() => Outcome} executePendingJobs
 * @typedef {object} QuickJsContext
 * @property {QuickJsRuntime} runtime
 * @property {Handle} global
 * @property {Handle} undefined
 * @property {(source: string, filename?: string, options?: { type: 'global' }) => Outcome} evalCode
 * @property {(callee: Handle, receiver: Handle, ...args: Handle[]) => Outcome} callFunction
 * @property {(outcome: Outcome) => Handle} unwrapResult
 * @property {(handle: Handle) => { type: 'pending' } | Outcome & { type: 'fulfilled' | 'rejected' }} getPromiseState
 * @property {(handle: Handle) => unknown} dump
 * @property {(handle: Handle) => number} getNumber
 * @property {(value: number) => Handle} newNumber
 * @property {(value: string) => Handle} newString
 * @property {(name: string, body: (...args: Handle[]) => Handle | undefined) => Handle} newFunction
 * @property {(object: Handle, key: string) => Handle} getProp
 * @property {(object: Handle, key: string, value: Handle) => void} setProp
 * @property {() => void} dispose
 * @typedef {{ newContext(): QuickJsContext }} QuickJs each context has a runtime of its own
 */

export const QUICKJS = 'quickjs-emscripten';

const require = createRequire(import.meta.url);

/** @param {Pick<Setting, 'peers'>} setting */
export function isolatedVm({ peers }) {
  return /** @type {typeof import('../dist/isolated-vm/index.js')} */ (
    require(join(peers, 'isolated-vm'))
  );
}

/**
 * The one WebAssembly instance that all of a process's contexts share.
 * @param {Pick<Setting, 'packages'>} setting
 * @returns {Promise<QuickJs>}
 */
export function quickJs({ packages }) {
  return require(join(packages, QUICKJS)).getQuickJS();
}
