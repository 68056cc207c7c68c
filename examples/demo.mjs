// What `npm start` shows: 100 tenants at work, three more failing, and the rest going on.
// Usage: demo.mjs [TENANTS]. DONKY_ISOLATION names another backend.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { DESCRIPTIONS } from '../dist/cli/doctor.js';
import { DonkyError, Tenant } from '../dist/index.js';
import { armedTenant } from '../exploit-sim/index.js';

const MARKED = readFileSync(
  new URL('../node_modules/marked/lib/marked.umd.js', import.meta.url),
  'utf8',
);

/**
 * @param {string} who
 * @param {unknown} what
 */
function show(who, what) {
  console.log(`  ${who.padEnd(8)} ${String(what).trim()}`);
}

/**
 * Runs a script that must end its tenant with `code`.
 * @param {string} who
 * @param {Tenant} tenant
 * @param {string} script
 * @param {import('../dist/index.js').DonkyErrorCode} code
 */
function misbehave(who, tenant, script, code, what = script) {
  show(who, what);
  assert.throws(
    () => tenant.evalSync(script),
    (error) => {
      assert.ok(error instanceof DonkyError && error.code === code, String(error));
      show('', `${error.code}: ${error.message}`);
      return true;
    },
  );
}

/** @param {number} i */
function newCustomer(i) {
  const options = { globals: { name: `customer ${i}` } };
  // The first is armed only so that it can tell the attacker where its secret is.
  const tenant = i === 1 ? armedTenant(options) : new Tenant(options);
  tenant.evalSync(MARKED, { filename: 'marked.js', discardResult: true });
  tenant.evalSync(
    'let served = 0; const render = (text) => marked.parse(`**${name}** ${text} #${++served}`)',
  );
  return tenant;
}

/**
 * Checks every customer's answer, and shows the first and the last.
 * @param {Tenant[]} customers
 * @param {number} round
 */
function renderAll(customers, round) {
  customers.forEach((tenant, i) => {
    const html = tenant.callSync('render', ['says _hello_']);
    assert.equal(html, `<p><strong>customer ${i + 1}</strong> says <em>hello</em> #${round}</p>\n`);
    if (i === 0 || i === customers.length - 1) show(String(i + 1), html);
  });
}

/**
 * Only the Donky CPU contains this within one process.
 * @param {bigint} secret the address of a neighbour's
 */
async function runAnyInstructions(secret) {
  const { LOADS, WAYS, running } = await import('../exploit-sim/instructions.mjs');
  const { keyAt } = await import('../exploit-sim/mappings.mjs');
  console.log(`\n  Eve runs machine code of her own, in the same process as her neighbours:`);
  const eve = armedTenant();
  const own = /** @type {bigint} */ (
    eve.evalSync('const own = BigUint64Array.of(7n); addressOf(own.buffer)')
  );
  show('eve', `her code reads her own word: ${String(eve.evalSync(running(LOADS, own)))}`);
  show(
    '',
    `process ${process.pid} has it on key ${keyAt(own)}, and the secret on key ${keyAt(secret)}`,
  );
  const key = BigInt(keyAt(secret) ?? 0);
  const attacks = {
    'read the secret': running(LOADS, secret),
    'set the monitor bit first': running(WAYS.setDkru, secret, 1n << 63n),
    "take the secret's key first": running(WAYS.setDkru, secret, key << 22n),
    "move the monitor's gate first": running(WAYS.moveGate, secret),
  };
  for (const [what, script] of Object.entries(attacks)) {
    misbehave('eve', armedTenant(), script, 'ERR_DONKY_FAULT', what);
  }
  eve.dispose();
}

const first = newCustomer(1);
const others = Array.from({ length: Number(process.argv[2] ?? 100) - 1 }, (_, i) =>
  newCustomer(i + 2),
);
const customers = [first, ...others];
const { isolation } = first;
console.log(`\n${isolation}: ${DESCRIPTIONS[isolation].mechanism}`);
console.log(
  `\n  ${customers.length} tenants each render Markdown with their own marked, from npm:`,
);
renderAll(customers, 1);

console.log(
  '\n  Three more misbehave. Mallory can read any address, as a bug in V8 would let her:',
);
const address = /** @type {bigint} */ (
  first.evalSync('const secret = BigUint64Array.of(42n); addressOf(secret.buffer)')
);
const read = `read64(0x${address.toString(16)}n)`;
show('1', `${read} is its own secret: ${String(first.evalSync(read))}`);
misbehave('mallory', armedTenant(), read, 'ERR_DONKY_FAULT');
const hoard = 'for (const all = []; ; ) all.push(Array(1e5).fill(0))';
misbehave('glutton', new Tenant({ memoryMb: 32 }), hoard, 'ERR_DONKY_MEMORY_LIMIT');
misbehave('spinner', new Tenant({ timeoutMs: 200 }), 'for (;;);', 'ERR_DONKY_TIMEOUT');

if (isolation === 'riscv') await runAnyInstructions(address);

console.log(`\n  All ${customers.length} go on:`);
renderAll(customers, 2);
for (const tenant of customers) tenant.dispose();
console.log(`\n  ${isolation} does not protect ${DESCRIPTIONS[isolation].doesNotProtect}.`);
