// Tenants that share a protection key. The matrix has the attacks on them.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { release } from 'node:os';
import { it } from 'node:test';
import { Tenant, TenantPool } from '../../dist/index.js';
import { mappingsOf } from './proc.mjs';
import { EMULATED, MB, PATIENT, onEachBackend } from './support.mjs';

/** The most tenants that can be entered on one key, by their own views of their bridges. */
function largestResidentGroup() {
  const bridges = mappingsOf().filter(
    ({ name, permissions }) => name.includes('donky-bridge') && permissions === 'rw-s',
  );
  const counts = Array.from(
    { length: 15 },
    (_, i) => bridges.filter(({ key }) => key === i + 1).length,
  );
  return Math.max(...counts);
}

it('refuses a name that could be taken for another', () => {
  for (const keyGroup of ['', 'a\0b', '\ud800', 'a'.repeat(257)]) {
    assert.throws(() => new Tenant({ keyGroup }), { name: 'RangeError', message: /keyGroup/ });
  }
  assert.throws(() => new Tenant({ keyGroup: 7 }), { name: 'TypeError', message: /keyGroup/ });
});

onEachBackend(({ create }) => {
  it('keeps the scripts of a group apart, and ends only the one that fails', async () => {
    const [first, second] = [1, 2].map((id) =>
      create({ keyGroup: '顧客 😀', memoryMb: 32, globals: { id } }),
    );
    assert.deepEqual(await Promise.all([first.eval('id'), second.eval('id')]), [1, 2]);
    assert.throws(() => first.evalSync('for (const all = []; ;) all.push(Array(1e5).fill(0))'), {
      code: 'ERR_DONKY_MEMORY_LIMIT',
    });
    assert.equal(second.evalSync('id'), 2);
  });
});

onEachBackend(
  ({ isolation, create }) => {
    it('shares a key only within a group, across resets and in a pool', async (context) => {
      const members = [create({ keyGroup: 'a' }), create({ keyGroup: 'a', protectCode: 'wasm' })];
      members[0].reset();
      members[1].checkpoint();
      members[1].reset();
      const pool = new TenantPool({ isolation, keyGroup: 'a', size: 1, timeoutMs: PATIENT });
      context.after(() => pool.dispose());
      await pool.run(() => {
        const size = largestResidentGroup();
        assert.ok(size === 3);
        [{ keyGroup: 'b' }, {}].forEach(create);
        assert.equal(largestResidentGroup(), size);
        create({ keyGroup: 'a' });
        assert.equal(largestResidentGroup(), size + 1);
      });
    });

    // The emulated machine has too little memory for more. Before 6.13, Linux has no guard pages.
    const count = EMULATED ? 20 : release().startsWith('6.12.') ? 500 : 900;

    it(`calls ${count} tenants of a group with no eviction, and leaves Node room`, () => {
      const tenants = Array.from({ length: count }, (_, id) =>
        create({ keyGroup: 'a', globals: { id } }),
      );
      for (let i = 0; i < count; i++) {
        const id = (i * 7) % count;
        assert.equal(tenants[id].evalSync('id'), id);
      }
      assert.equal(largestResidentGroup(), count);
      // Of the default vm.max_map_count, whatever this machine's is.
      assert.ok(readFileSync('/proc/self/maps', 'utf8').split('\n').length < (65530 * 3) / 4);
      assert.equal(spawnSync('true').status, 0);
      assert.equal(Buffer.alloc(64 * MB, 1).at(-1), 1);
    });
  },
  ['keys'],
);
