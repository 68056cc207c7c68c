// Many tenants, one after another and all at once.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { it } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { Tenant } from '../../dist/index.js';
import { mappingsOf, spacesOf } from './proc.mjs';
import { EMULATED, MB, PATIENT, SOAK, onEachBackend, sized } from './support.mjs';

const { freeKeys } = createRequire(import.meta.url)('../../out/late-addon.node');
setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');

const FEW = SOAK ? 100 : 20;
const TURNOVER = Number(process.env.DONKY_TEST_TURNOVER ?? sized(EMULATED ? FEW : 300, 10_000));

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
      ours: mappings.filter(({ name }) => /donky-(bridge|engine|orders)/.test(name)).length,
    },
    // Node's own heap comes and goes in these.
    mappings: mappings.length,
    memory: mappings.reduce((sum, mapping) => sum + mapping.anonymousBytes, 0),
  };
}

onEachBackend(({ isolation }) => {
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
});

const CROWD = fileURLToPath(new URL('crowd.mjs', import.meta.url));
const ARENA_KB = 120 * 2 ** 20;

// No limit here is above the kernel's default. The lower ones make the refusal come sooner.
const byAddressSpace = (atLeast) => ({
  atLeast,
  limit: `ulimit -v ${Math.round((atLeast + 4.9) * ARENA_KB)}`,
  refusal: /ulimit -v/,
});
const CROWDS = {
  // The kernel's hard limit is 4,096, and Node raises its own to that.
  spaces: SOAK
    ? { atLeast: 1000, limit: 'ulimit -n 2048', refusal: /1024 .* half of ulimit -n/ }
    : { atLeast: 100, limit: 'ulimit -n 256', refusal: /128 .* half of ulimit -n/ },
  pages: SOAK
    ? { atLeast: 500, limit: 'true', refusal: /no address space for another domain/ }
    : byAddressSpace(100),
  // The emulated machine has too little memory to fill the address space. Even the few are more
  // than there are keys.
  keys: byAddressSpace(EMULATED ? FEW : 100),
};

onEachBackend(({ isolation }) => {
  const { atLeast, limit, refusal } = CROWDS[isolation];

  it(`has ${atLeast} tenants answer in random order, and refuses one too many`, (context) => {
    const { status, stdout, stderr } = spawnSync(
      'sh',
      ['-c', `${limit} && exec "$@"`, 'sh', process.execPath, CROWD, isolation],
      { encoding: 'utf8', timeout: 2 * PATIENT },
    );
    assert.equal(status, 0, stderr);
    context.diagnostic(stdout.trim());
    const report = JSON.parse(stdout);
    assert.ok(report.tenants >= atLeast);
    assert.equal(report.answers, 3 * report.tenants);
    assert.equal(report.spaces, isolation === 'spaces' ? report.tenants : 0);
    assert.equal(report.code, 'ERR_DONKY_LIMIT');
    assert.match(report.message, refusal);
    // The defaults of vm.max_map_count and kernel.pid_max, whatever this machine's are.
    assert.ok(report.mappings < 65530 / 2 && report.tasks < 32768 / 2);
  });
});
