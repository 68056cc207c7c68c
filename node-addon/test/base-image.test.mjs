// Tenants that start from one base image, alone and in bursts.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { onEachBackend } from './support.mjs';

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
