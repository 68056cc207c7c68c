// Many tenants, one after another and all at once.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { Tenant } from '../../dist/index.js';
import { memoryCgroup } from './cgroup.mjs';
import { mappingsOf, spacesOf, threadsOf } from './proc.mjs';
import {
  EMULATED,
  MB,
  PATIENT,
  SOAK,
  onEachBackend,
  runLimited,
  sized,
  until,
} from './support.mjs';
import { churn, leftovers } from './turnover.mjs';

const FEW = SOAK ? 100 : 20;

/** libc keeps some freed memory and threads' stacks. No other count may grow at all. */
const SLACK = { mappings: 60, heap: 2 * MB, external: MB, memory: 12 * MB };

onEachBackend(({ isolation }) => {
  const full = isolation === 'pages' ? 10_000 : 100_000;
  const turnover = Number(process.env.DONKY_TEST_TURNOVER ?? sized(EMULATED ? FEW : 300, full));

  it(`leaves nothing behind after ${turnover} tenants`, async (context) => {
    const isEmpty = (counts) => counts.processes + counts.timers + counts.sharedMemory === 0;
    // What is made on first use, and kept, is no leak.
    await churn(isolation, Math.ceil(turnover / 10));
    const before = await leftovers(isEmpty, false);
    assert.ok(isEmpty(before), JSON.stringify(before));
    const leaks = (counts) =>
      Object.keys(counts).filter((key) => counts[key] > before[key] + (SLACK[key] ?? 0));

    await churn(isolation, turnover);
    const after = await leftovers((counts) => leaks(counts).length === 0, true);
    context.diagnostic(JSON.stringify({ before, after }));
    assert.deepEqual(leaks(after), []);

    const kept = new Tenant({ isolation });
    const control = leaks(await leftovers(() => true, true));
    kept.dispose();
    const signs = isolation === 'spaces' ? ['processes', 'timers', 'descriptors'] : ['images'];
    for (const sign of [...signs, 'sharedMemory']) assert.ok(control.includes(sign), sign);
  });
});

function checkCrowd(context, isolation, { atLeast, limit, refusal, clones }) {
  const report = runLimited(context, limit, 'crowd.mjs', JSON.stringify({ isolation, clones }));
  assert.ok(report.tenants >= atLeast);
  assert.ok(report.fewestAnswers >= 4);
  // One for each 64 MiB that Node is told of would be 80 for 10,000 tenants.
  assert.ok(report.collections < 50);
  assert.equal(report.code, 'ERR_DONKY_LIMIT');
  assert.match(report.message, refusal);
  // The defaults of vm.max_map_count and kernel.pid_max, whatever this machine's are.
  assert.ok(report.mappings < 65530 / 2 && report.tasks < 32768 * 0.8);
  assert.equal(report.spaces, isolation === 'spaces' ? report.tenants : 0);
}

const ARENA_KB = 120 * 2 ** 20;

// No limit here is above the kernel's default. The lower ones make the refusal come sooner.
const byAddressSpace = (atLeast) => ({
  atLeast,
  limit: `ulimit -v ${Math.round((atLeast + 4.9) * ARENA_KB)}`,
  refusal: /ulimit -v/,
});
const CROWDS = {
  spaces: { atLeast: 185, limit: 'ulimit -n 256', refusal: /192 descriptors .* ulimit -n/ },
  pages: SOAK
    ? { atLeast: 500, limit: 'true', refusal: /no address space for another domain/ }
    : byAddressSpace(100),
  // The emulated machine has too little memory to fill the address space. Even the few are more
  // than there are keys.
  keys: byAddressSpace(EMULATED ? FEW : 100),
};

onEachBackend(({ isolation }) => {
  const crowd = CROWDS[isolation];
  it(`has ${crowd.atLeast} tenants answer in random order, and refuses one too many`, (context) => {
    checkCrowd(context, isolation, crowd);
  });
});

onEachBackend(
  ({ isolation }) => {
    const megabytes = sized(256, 4096);
    // Each tenant that compiles its own script has more pages of its own than a clone has.
    for (const [clones, atLeast] of [
      [true, sized(300, 10_000)],
      [false, sized(200, 8000)],
    ]) {
      const crowd = `${atLeast} ${clones ? 'clones' : 'tenants'}`;
      it(`has ${crowd} answer in ${megabytes} MiB, and refuses one too many`, (context) => {
        const group = memoryCgroup(context, megabytes * MB);
        if (!group) return context.skip('this user may not make a memory cgroup');
        const limit = `echo $$ > '${group}/cgroup.procs' && ulimit -n ${sized(4096, 20_000)}`;
        // Mappings run out a little after 10,000.
        const refusal = sized(/memory limit of 256 MiB/, /memory limit of 4096 MiB|max_map_count/);
        checkCrowd(context, isolation, { atLeast, limit, refusal, clones });
      });
    }

    it('gives back the task and the mapping of each background thread', async () => {
      const tenant = new Tenant({ isolation, timeoutMs: PATIENT, backgroundThreads: 2 });
      const [space] = spacesOf().spaces;
      const held = () => [
        threadsOf(space).length,
        mappingsOf().filter(({ name }) => name.includes('donky-bridge')).length,
      ];
      const idle = held();
      for (let round = 0; round < 2; round++) {
        // The thread is seen only if this one runs before it has ended.
        do
          tenant.evalSync(
            `{ const hot = (n) => n * ${Math.random()}; for (let i = 0; i < 1e6; i++) hot(i) }`,
          );
        while (held()[0] === idle[0]);
        await until(() => String(held()) === String(idle));
      }
      tenant.dispose();
    });

    const forget = (context, limit, job) => {
      const report = runLimited(context, limit, 'forgetful.mjs', JSON.stringify(job));
      assert.deepEqual([report.sum, report.name], [7 * job.count, 'kept']);
      return report.most;
    };

    it('frees the tenants that a loop forgets, long before any limit', (context) => {
      assert.ok(forget(context, 'true', { layer: 'Tenant', count: 1000, mb: 0 }) < 500);
    });

    for (const layer of ['Tenant', 'Isolate']) {
      it(`frees a forgotten ${layer} sooner if it has grown`, (context) => {
        assert.ok(forget(context, 'true', { layer, count: 60, mb: 80 }) < 20);
      });

      it(`frees each forgotten ${layer} before it refuses another`, (context) => {
        forget(context, 'ulimit -n 48', { layer, count: 100, mb: 0 });
      });
    }
  },
  ['spaces'],
);
