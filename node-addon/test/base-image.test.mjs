// Tenants that start from one base image, alone and in bursts.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { spacesOf } from './proc.mjs';
import { MB, ROOT, assertFails, onEachBackend, until } from './support.mjs';

onEachBackend(({ create }) => {
  it('shows a tenant nothing that an earlier one did to the runtime', () => {
    const first = create();
    first.evalSync(`URL.prototype.toString = () => 'mine'; console.log = Headers.mark = 1;
      globalThis.left = 1; delete globalThis.Response`);
    const look = `[String(new URL('http://a/')), typeof console.log, Headers.mark, typeof left,
      typeof Response, typeof fetch]`;
    const expected = ['http://a/', 'function', undefined, 'undefined', 'function', 'undefined'];
    assert.deepEqual(create().evalSync(look), expected);
    first.dispose();
    assert.deepEqual(create().evalSync(look), expected);
  });

  it('repeats no random number in a burst of tenants', () => {
    const numbers = new Set();
    for (let i = 0; i < 30; i++) {
      const tenant = create();
      for (const number of tenant.evalSync('[Math.random(), crypto.randomUUID()]'))
        numbers.add(number);
      tenant.dispose();
    }
    assert.equal(numbers.size, 60);
  });

  it("counts performance.now() from the tenant's own start", async () => {
    create().evalSync('performance.now()');
    await sleep(50);
    const before = Date.now();
    // A tenant's clock is coarse.
    assert.ok(create().evalSync('performance.timeOrigin') >= before - 2);
  });
});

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

    const alone = availableParallelism() === 1 && 'there are no spares on one core';
    it('starts spares during a burst, and keeps none after it', { skip: alone }, async () => {
      // The host maps a page of orders for each space.
      do for (let i = 0; i < 20; i++) create().dispose();
      while (!readFileSync('/proc/self/maps', 'utf8').includes('donky-orders'));
      await nothingLeft();
    });

    it('leaves nothing when a worker is terminated in a burst', async () => {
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
      await nothingLeft();
    });
  },
  ['spaces'],
);
