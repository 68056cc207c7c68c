// Runs on the Donky CPU: counts what the tests of prepare.mjs take, in a domain and without.
//
//   node --single-threaded count.mjs FOLDER [--rounds N] [--pause] [NAME...]
//
// A name is that of a suite or of a test. Each round of each test is printed as a line of JSON.
// The counters see every thread, so the flag keeps Node's own helpers out of the other side's count.
// With --pause, it waits for a line before each count, and prints that count alone straight after.
import { readFileSync, readSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { setFlagsFromString } from 'node:v8';
import { BareTenant } from '../../../test262/bare-tenant.mjs';

/**
 * @typedef {{ instructions: number, cycles: number }} Count
 * @typedef {Count | { error: string }} Outcome
 * @typedef {{ suite: string, name: string, round: number, domain: Outcome, none: Outcome }} Line
 *
 * @typedef {object} Side
 * @property {(source: string) => unknown} run
 * @property {() => Count} spent so far
 * @property {() => void} end
 */

const require = createRequire(import.meta.url);
/** @type {typeof import('../../../dist/index.js')} */
const { Tenant } = require('../../../dist/index.js');
/** @type {() => [number, number]} */
const readCounters = require(join(import.meta.dirname, '../../../out/riscv/counters.node'));

/** The engine with no domain has this limit too, which sets the sizes of V8's heap. */
const MEMORY_MB = 1024;
/** See Image::CountUse() in the monitor. */
const FIRST_TENANTS = 8;

/**
 * Its count is taken in Node, and so has the host's part of the call too.
 * @returns {Side}
 */
function inDomain() {
  const tenant = new Tenant({ isolation: 'riscv', memoryMb: MEMORY_MB, timeoutMs: Infinity });
  return {
    run: (source) => tenant.evalSync(source),
    spent() {
      const [instructions, cycles] = readCounters();
      return { instructions, cycles };
    },
    end: () => tenant.dispose(),
  };
}

/**
 * The same engine as a plain process, which counts for itself.
 * @returns {Side}
 */
function inNoDomain() {
  const tenant = new BareTenant({}, { warm: true });
  return {
    run: (source) => tenant.evalSync(source),
    spent: () => tenant.spent,
    end: () => tenant.dispose(),
  };
}

/**
 * @param {() => Side} start
 * @param {import('./prepare.mjs').Scripts} scripts
 * @returns {Promise<Outcome>}
 */
async function count(start, { before, counted, after }) {
  const { run, spent, end } = start();
  try {
    // The empty script makes the first call.
    for (const source of ['', ...before]) run(source);
    // The other side's engine may still be ending.
    await sleep(2000);
    if (values.pause) {
      console.log('paused');
      readSync(0, Buffer.alloc(64));
    }
    const first = spent();
    run(counted);
    const last = spent();
    for (const source of after) run(source);
    const result = {
      instructions: last.instructions - first.instructions,
      cycles: last.cycles - first.cycles,
    };
    if (values.pause) console.log(JSON.stringify(result));
    return result;
  } catch (error) {
    return { error: String(error) };
  } finally {
    end();
  }
}

/**
 * Leaves out what a host pays only once: compiling its own side of a call, and the first few
 * tenants, after which the monitor keeps the engine's code in huge pages.
 */
function warmUp() {
  // Or else Node's optimiser would run in the middle of some count.
  setFlagsFromString('--max-optimized-bytecode-size=0');
  for (let i = 0; i < FIRST_TENANTS; i++) {
    const { run, end } = inDomain();
    for (let call = 0; call < 10; call++) run(`${' '.repeat(4 ** call)}0`);
    end();
  }
}

const { values, positionals } = parseArgs({
  options: { rounds: { type: 'string', default: '1' }, pause: { type: 'boolean' } },
  allowPositionals: true,
});
const [folder, ...names] = positionals;
const rounds = Number(values.rounds);
if (!folder || !(rounds >= 1))
  throw new Error('usage: count.mjs FOLDER [--rounds N] [--pause] [NAME...]');
const read = (/** @type {string} */ file) => JSON.parse(readFileSync(join(folder, file), 'utf8'));

/** @type {import('./prepare.mjs').Entry[]} */
const index = read('index.json');
const unknown = names.find((word) => !index.some((test) => [test.suite, test.name].includes(word)));
if (unknown) throw new Error(`${folder} has no suite or test '${unknown}'`);

warmUp();
for (const { suite, name, file } of index) {
  if (names.length > 0 && !names.includes(suite) && !names.includes(name)) continue;
  const scripts = read(file);
  for (let round = 1; round <= rounds; round++) {
    const [domain, none] = [await count(inDomain, scripts), await count(inNoDomain, scripts)];
    console.log(JSON.stringify({ suite, name, round, domain, none }));
  }
}
