// What a script can make the host's resolver do, by naming a source map.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { failureOf } from './stacks-support.mjs';
import { onOneBackend } from './support.mjs';

const COMMENTS = '\n//# sourceURL=trusted/a.js\n//# sourceMappingURL=a.map';

onOneBackend(({ create }) => {
  for (const method of ['resolve', 'load']) {
    test(`an asynchronous ${method} has few promises that no stack waits for`, async () => {
      const rejects = [];
      const never = () => new Promise((_, reject) => rejects.push(reject));
      const tenant = create({ modules: { load: () => '', [method]: never } });
      const flood = `for (let i = 0; i < 50; i++) (0, eval)('new Error().stack //# sourceMappingURL=m' + Math.random())`;
      for (let round = 0; round < 2; round++) {
        await tenant.eval(flood);
        assert.equal(rejects.length, 16);
        assert.ok(tenant.stats().hostMemoryBytes > 0);
        // The test runner would report a rejection that is not handled.
        for (const reject of rejects.splice(0)) reject(new Error('No such map'));
        await nextTurn();
        assert.equal(tenant.stats().hostMemoryBytes, 0);
      }
    });
  }

  test('a sourceURL comment does not choose the referrer', async () => {
    const inEval = `(0, eval)(${JSON.stringify(`throw new Error()${COMMENTS}`)})`;
    const filename = 'user/a.js';
    for (const [method, source, referrer] of [
      ['eval', `throw new Error()${COMMENTS}`, filename],
      ['eval', inEval, ''],
      ['eval', `)${COMMENTS}`, filename],
      ['evalModule', `throw new Error()${COMMENTS}`, filename],
      ['evalModule', `)${COMMENTS}`, filename],
      ['evalModule', `import { missing } from 'empty.mjs'${COMMENTS}`, filename],
    ]) {
      const referrers = new Set();
      const resolve = (specifier, from, kind) => (kind === 'map' && referrers.add(from), specifier);
      const tenant = create({ modules: { resolve, load: () => '' } });
      const { stack } = await failureOf(() => tenant[method](source, { filename }));
      assert.deepEqual([...referrers], [referrer], `${source}\n${stack}`);
    }
  });
});
