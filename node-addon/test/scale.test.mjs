// Many tenants, one after another and all at once.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { it } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { Tenant } from '../../dist/index.js';
import { mappingsOf, spacesOf } from './proc.mjs';
import { EMULATED, MB, PATIENT, assertFails, onEachBackend } from './support.mjs';

const { freeKeys } = createRequire(import.meta.url)('../../out/late-addon.node');
setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');

const TURNOVER = Number(process.env.DONKY_TEST_TURNOVER ?? (EMULATED ? 100 : 10_000));

async function measure() {
  gc();
  await setImmediate();
  gc();
  const mappings = mappingsOf();
  return {
    exact: {
      descriptors: readdirSync('/proc/self/fd').length,
      threads: readdirSync('/proc/self/task').length,
      keys: freeKeys(),
      spaces: spacesOf().spaces.length,
      ours: mappings.filter(({ name }) => /donky-(bridge|engine)/.test(name)).length,
    },
    // Node's own heap comes and goes in these.
    mappings: mappings.length,
    memory: mappings.reduce((sum, mapping) => sum + mapping.anonymousBytes, 0),
  };
}

onEachBackend(({ isolation, create }) => {
  it(`leaves nothing behind after ${TURNOVER} tenants`, async (context) => {
    const churn = async (count) => {
      for (let i = 0; i < count; i++) {
        const tenant = new Tenant({ isolation, timeoutMs: PATIENT });
        assert.equal(tenant.evalSync(`${i} + 1`), i + 1);
        tenant.dispose();
        // Node frees the handles of collected objects between turns.
        if (i % 100 === 0) await setImmediate();
      }
      return measure();
    };
    await measure();
    const before = await churn(TURNOVER / 10);
    const after = await churn(TURNOVER);
    context.diagnostic(JSON.stringify({ before, after }));
    assert.deepEqual(after.exact, before.exact);
    assert.ok(after.mappings - before.mappings < 60);
    assert.ok(after.memory - before.memory < 12 * MB);
  });

  it('has more tenants alive than there are keys, and they answer in any order', () => {
    const tenants = Array.from({ length: 31 }, (_, id) => create({ globals: { id } }));
    for (let step = 0; step < 93; step++) {
      const id = (step * 17) % 31;
      assert.deepEqual(
        tenants[id].evalSync('[id, globalThis.calls = (globalThis.calls ?? 0) + 1]'),
        [id, Math.floor(step / 31) + 1],
      );
    }
  });
});

// The limit is that of arenas, which is the same for every backend. `pages` has the most mappings.
onEachBackend(
  ({ create }) => {
    it('refuses one tenant too many, and leaves the host room to work', (context) => {
      const tenants = [];
      assertFails(
        () => {
          for (;;) tenants.push(create());
        },
        'ERR_DONKY_LIMIT',
        { message: /no address space for another domain/ },
      );
      const mappings = mappingsOf().length;
      context.diagnostic(`${tenants.length} tenants, ${mappings} mappings`);
      assert.ok(tenants.length > 400 && mappings < 65530 / 4);
      assert.equal(spawnSync('true').status, 0);
      tenants.pop().dispose();
      assert.equal(create().evalSync('1') + tenants[0].evalSync('1'), 2);
    });
  },
  ['pages'],
);
