// The spaces that other threads start ahead, while tenants keep coming.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { countSpaces, isRunning, spacesOf, statusOf } from './proc.mjs';
import { MB, PATIENT, ROOT, assertFails, onEachBackend, runLimited, until } from './support.mjs';

onEachBackend(
  ({ create }) => {
    const nothingLeft = () => until(() => spacesOf().all.length === 0);

    it('gives a tenant its own options in the middle of a burst of others', async () => {
      const source = create({ globals: { kind: 'clone' } });
      const snapshot = source.snapshot();
      for (let i = 0; i < 40; i++) {
        const options = i < 20 ? { snapshot } : { globals: { kind: i } };
        assert.equal(create(options).evalSync('kind'), i < 20 ? 'clone' : i);
        if (i % 20 !== 15) continue;
        const small = create({ memoryMb: 16 });
        assertFails(() => small.evalSync('Array(4e6).fill(1.5)'), 'ERR_DONKY_MEMORY_LIMIT');
        assert.equal(create().evalSync('typeof kind'), 'undefined');
        assert.equal(create().evalSync(`new Uint8Array(${32 * MB}).length`), 32 * MB);
      }
      snapshot.dispose();
    });

    const needsCores = {
      skip: availableParallelism() === 1 && 'there are no spares on one core',
      timeout: PATIENT,
    };

    /** Makes a tenant with each of `kinds` now and then, until each kind has its two spares. */
    async function startSpares({ signal }, kinds) {
      await nothingLeft();
      while (countSpaces() < 2 * kinds.length) {
        for (const options of kinds) create(options).dispose();
        await sleep(100, undefined, { signal });
      }
    }

    it('starts no spare for two tenants', async () => {
      await nothingLeft();
      create().dispose();
      create().dispose();
      await sleep(100);
      assert.equal(countSpaces(), 0);
    });

    it(
      'keeps spares while tenants of two kinds come, and none after',
      needsCores,
      async (context) => {
        await startSpares(context, [{}, { memoryMb: 64 }]);
        await until(() => countSpaces() === 0);
      },
    );

    it("ends a snapshot's spares with it", needsCores, async (context) => {
      const source = create();
      const snapshot = source.snapshot();
      source.dispose();
      await startSpares(context, [{ snapshot }]);
      snapshot.dispose();
      assert.equal(countSpaces(), 0);
    });

    it('gives no tenant a spare that has been killed', needsCores, async (context) => {
      create().dispose();
      const { template } = spacesOf();
      const children = () => readFileSync(`/proc/${template}/task/${template}/children`, 'utf8');
      // One that has started has an agent and a context.
      const hasStarted = (pid) => isRunning(pid) && statusOf(pid).Threads === '2';
      let spares = [];
      while (spares.length < 2) {
        await startSpares(context, [{}]);
        spares = children().split(' ').filter(hasStarted);
      }
      process.kill(template, 'SIGKILL');
      const isDead = (pid) => !isRunning(pid) && Number(statusOf(pid).Threads ?? 1) === 1;
      await until(() => spares.every(isDead));
      for (let i = 0; i < 3; i++) assert.equal(create().evalSync('1 + 1'), 2);
    });

    it('makes spares give way to a buffer or a snapshot at a limit', needsCores, (context) => {
      const report = runLimited(context, 'ulimit -n 128', 'spares-at-limit.mjs', '');
      const three = { alone: 3, afterSpares: 3 };
      assert.deepEqual(report, { buffers: three, snapshots: three });
    });

    it('shows a tenant nothing of what its spare ran', needsCores, async (context) => {
      const script = `[Reflect.ownKeys(globalThis).map(String), new Error().stack]`;
      await nothingLeft();
      const plain = create();
      const expected = plain.evalSync(script);
      plain.dispose();
      await startSpares(context, [{}]);
      const before = Date.now();
      const tenant = create();
      assert.deepEqual(tenant.evalSync(script), expected);
      assert.ok(tenant.evalSync('performance.timeOrigin') >= before - 2);
    });

    it('leaves nothing when a worker is terminated in a burst', async () => {
      await nothingLeft();
      const worker = new Worker(
        `const { Tenant } = require(${JSON.stringify(ROOT)});
        for (let i = 0; ; i++) {
          new Tenant({ isolation: 'spaces' }).dispose();
          if (i === 30) require('node:worker_threads').parentPort.postMessage(0);
        }`,
        { eval: true },
      );
      await once(worker, 'message');
      await worker.terminate();
      assert.equal(countSpaces(), 0);
      await nothingLeft();
    });
  },
  ['spaces'],
);
