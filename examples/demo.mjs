// What `npm start` shows: tenants at work, three of them failing, and the rest going on.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { diagnose } from '../dist/cli/doctor.js';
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
function misbehave(who, tenant, script, code) {
  show(who, script);
  assert.throws(
    () => tenant.evalSync(script),
    (error) => {
      assert.ok(error instanceof DonkyError && error.code === code, String(error));
      show('', `${error.code}: ${error.message}`);
      return true;
    },
  );
}

/** @param {import('../dist/index.js').Isolation} isolation */
function demonstrate(isolation) {
  console.log(`\n  Three tenants in process ${process.pid} render Markdown with marked, from npm:`);
  const customers = ['alice', 'bob', 'carol'].map((name) => {
    // Carol is armed only so that she can tell Mallory where her secret is.
    const options = { isolation, globals: { name } };
    const tenant = name === 'carol' ? armedTenant(options) : new Tenant(options);
    tenant.evalSync(MARKED, { filename: 'marked.js', discardResult: true });
    tenant.evalSync(
      'let served = 0; const render = (text) => marked.parse(`**${name}** ${text} #${++served}`)',
    );
    show(name, tenant.callSync('render', ['says _hello_']));
    return { name, tenant };
  });

  console.log(
    '\n  Three more misbehave. Mallory can read any address, as a bug in V8 would let her:',
  );
  const carol = customers.at(-1)?.tenant;
  const address = /** @type {bigint} */ (
    carol?.evalSync('const secret = BigUint64Array.of(42n); addressOf(secret.buffer)')
  );
  const read = `read64(0x${address.toString(16)}n)`;
  show('carol', `${read} is her own secret: ${String(carol?.evalSync(read))}`);
  misbehave('mallory', armedTenant({ isolation }), read, 'ERR_DONKY_FAULT');
  const hoard = 'for (const all = []; ; ) all.push(Array(1e5).fill(0))';
  misbehave('glutton', new Tenant({ isolation, memoryMb: 32 }), hoard, 'ERR_DONKY_MEMORY_LIMIT');
  misbehave('spinner', new Tenant({ isolation, timeoutMs: 200 }), 'for (;;);', 'ERR_DONKY_TIMEOUT');

  console.log('\n  The first three go on:');
  for (const { name, tenant } of customers) {
    show(name, tenant.callSync('render', ['is `still` here']));
    tenant.dispose();
  }
}

const report = diagnose();
for (const [isolation, backend] of Object.entries(report.backends)) {
  if (backend.available) {
    console.log(`\n${isolation}: ${backend.mechanism}`);
    demonstrate(/** @type {import('../dist/index.js').Isolation} */ (isolation));
    console.log(`\n  ${isolation} does not protect ${backend.doesNotProtect}.`);
  } else {
    console.log(`\n${isolation}: not shown. ${backend.reason}.`);
  }
}
process.exitCode = report.default ? 0 : 1;
