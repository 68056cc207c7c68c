// Shared by the tests. They run on the backends in DONKY_TEST_BACKENDS, which build/test.mjs sets.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { DonkyError, Tenant } from '../../dist/index.js';
import { armedTenant } from '../../exploit-sim/index.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const IS_RISCV = process.arch === 'riscv64';
/** Where the programs for this CPU are built. */
export const OUT = join(ROOT, IS_RISCV ? 'out/riscv' : 'out');
export const MB = 2 ** 20;

assert.ok(process.env.DONKY_TEST_BACKENDS, 'set DONKY_TEST_BACKENDS, for example to pages,spaces');
export const BACKENDS = process.env.DONKY_TEST_BACKENDS.split(',');

/** Under emulation, long loops are shortened. */
export const EMULATED = process.env.DONKY_TEST_EMULATED === '1';

/** Under `npm run test:soak`, every test has its full size and runs on every backend. */
export const SOAK = process.env.DONKY_TEST_SOAK === '1';

/** The options of a test that is too slow for `npm test` at any size. */
export const SOAK_ONLY = { skip: !SOAK && 'npm run test:soak runs it' };

/** The options of a test that does not depend on the CPU, and takes minutes on the RISC-V model. */
export const NOT_ON_MODEL = { skip: IS_RISCV && 'it takes minutes on the model' };

/** A count: `full` in a soak on a real CPU, and otherwise `small`. */
export function sized(small, full) {
  return SOAK && !EMULATED ? full : small;
}

/** The backends for a test that does not depend on them: the default alone, except in a soak. */
export const ONE_BACKEND = SOAK ? BACKENDS : [BACKENDS.includes('spaces') ? 'spaces' : BACKENDS[0]];

/** So that no test depends on the speed of the machine. */
export const PATIENT = 300_000;

/** Calls `define` with factories for each backend. Their tenants are disposed after each test. */
export function onEachBackend(define, wanted = BACKENDS) {
  // On x86, each backend has a stage that runs its tests.
  if (IS_RISCV && !wanted.includes('riscv')) {
    it(`the tests for ${wanted.join(' and ')}`, { skip: 'RISC-V has no such backend' });
  }
  for (const isolation of BACKENDS.filter((name) => wanted.includes(name))) {
    describe(isolation, () => {
      const made = [];
      const factory = (make) => (options) => {
        made.push(make({ isolation, timeoutMs: PATIENT, graceMs: 30_000, ...options }));
        return made.at(-1);
      };
      afterEach(() => made.splice(0).forEach((tenant) => tenant.dispose()));
      define({
        isolation,
        create: factory((options) => new Tenant(options)),
        arm: factory(armedTenant),
      });
    });
  }
}

/** As onEachBackend(), for tests that do not depend on the backend. */
export function onOneBackend(define) {
  onEachBackend(define, ONE_BACKEND);
}

export function assertFails(action, code, fields = {}) {
  assert.throws(action, donkyErrorWith({ code, ...fields }));
}

export function assertRejects(promise, code, fields = {}) {
  return assert.rejects(promise, donkyErrorWith({ code, ...fields }));
}

/** A promise and its `resolve`. It keeps Node alive for a while, as a tenant's leftover work does not. */
export function deferred() {
  let resolve;
  const promise = new Promise((given) => (resolve = given));
  const alive = setTimeout(() => {}, PATIENT);
  return { promise: promise.finally(() => clearTimeout(alive)), resolve };
}

function donkyErrorWith(expected) {
  return (error) => {
    assert.ok(error instanceof DonkyError, error);
    assert.throws(() => {
      throw error;
    }, expected);
    return true;
  };
}

export async function until(holds) {
  while (!holds()) await sleep(10);
}

export function runNode(args, options = {}) {
  return spawnSync(process.execPath, args, {
    encoding: 'utf8',
    timeout: PATIENT,
    maxBuffer: Infinity,
    ...options,
  });
}

/** Runs a program of this folder after the shell's `limits`, and returns its report. */
export function runLimited(context, limits, program, argument) {
  const path = fileURLToPath(new URL(program, import.meta.url));
  const { status, stdout, stderr } = spawnSync(
    'sh',
    ['-c', `${limits} && exec "$@"`, 'sh', process.execPath, path, argument],
    { encoding: 'utf8', timeout: 2 * PATIENT },
  );
  assert.equal(status, 0, stderr);
  context.diagnostic(stdout.trim());
  return JSON.parse(stdout);
}

export function temporaryFolder(context) {
  const folder = mkdtempSync(join(tmpdir(), 'donky-'));
  context.after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
