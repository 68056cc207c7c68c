// Each tenant keeps a key for its data and one for its code. The kernel is the witness.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { mappingsOf } from '../../../node-addon/test/proc.mjs';
import { assertFails, onEachBackend } from '../../../node-addon/test/support.mjs';
import { WASM } from '../../../node-addon/test/wasm.mjs';

const HOST_KEY = 1;
const CROWD = 100;

const HOT_JAVASCRIPT = `var sum = (n) => { let total = 0; for (let i = 0; i < n; i++) total += i; return total };
  for (let i = 0; i < 1000; i++) sum(100); 0`;
const HOT_WASM = `var { divide } = new WebAssembly.Instance(new WebAssembly.Module(WASM)).exports;
  divide(6, 3)`;

/** @param {string} permissions */
const ofTenants = (permissions) =>
  mappingsOf().filter((each) => each.key > HOST_KEY && each.permissions.startsWith(permissions));

onEachBackend(({ create, arm }) => {
  it(`has ${CROWD} tenants alive, each with keys that it never gives up`, () => {
    const tenants = Array.from({ length: CROWD }, (_, id) => {
      const tenant = create({ globals: { id } });
      tenant.evalSync('var calls = 0, answer = () => [id, ++calls]');
      return tenant;
    });
    const stacks = () =>
      ofTenants('rw-')
        .filter(({ begin, end }) => end - begin === 1280n * 1024n)
        .map(({ begin, key }) => [begin, key]);
    const before = stacks();
    assert.equal(new Set(before.map(([, key]) => key)).size, CROWD);
    for (let round = 1; round <= 3; round++) {
      tenants.forEach((tenant, id) => assert.deepEqual(tenant.callSync('answer'), [id, round]));
      assert.deepEqual(stacks(), before);
    }
  });

  for (const [kind, script] of Object.entries({ JavaScript: HOT_JAVASCRIPT, Wasm: HOT_WASM })) {
    /** A tenant, and the first word of a page that has become code by the script. */
    function compiled(protectCode) {
      const tenant = arm({ protectCode, backgroundThreads: 0, globals: { WASM } });
      const before = new Set(ofTenants('rwx').map(({ begin }) => begin));
      tenant.evalSync(script);
      const code = ofTenants('rwx').find(({ begin }) => !before.has(begin));
      assert.ok(code, 'the script made no code');
      const data = tenant.evalSync('addressOf(globalThis.landmark = new ArrayBuffer(8))');
      const { key } = ofTenants('rw-').find(({ begin, end }) => begin <= data && data < end);
      return { tenant, address: code.begin, hasOwnKey: code.key !== key };
    }
    const rewrite = (address) => `write64(${address}n, read64(${address}n)), true`;

    it(`keeps ${kind}'s code read-only by a key, though its pages are writable`, () => {
      const { tenant, address, hasOwnKey } = compiled(undefined);
      assert.ok(hasOwnKey);
      assert.equal(typeof tenant.evalSync(`read64(${address}n)`), 'bigint');
      assertFails(() => tenant.evalSync(rewrite(address)), 'ERR_DONKY_FAULT', { address });
    });

    it(`lets the same write to ${kind}'s code through with protectCode: false`, () => {
      const { tenant, address, hasOwnKey } = compiled(false);
      assert.ok(!hasOwnKey);
      assert.equal(tenant.evalSync(rewrite(address)), true);
    });
  }
});
