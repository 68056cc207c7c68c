// Under `keys`, a tenant may start in the arena of one that has been disposed. The matrix has the
// attacks on that.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { SharedBuffer } from '../../dist/index.js';
import { hasSpareArenas, successorOf } from '../../exploit-sim/spare-arenas.mjs';
import { mappingsOf } from './proc.mjs';
import { onEachBackend, until } from './support.mjs';

const RANDOM = '[Math.random(), crypto.randomUUID()]';

onEachBackend(
  ({ arm, create }) => {
    for (const keyGroup of [undefined, 'a']) {
      it(`gives the next tenant nothing of the last, in ${keyGroup ? 'a' : 'no'} group`, () => {
        const buffer = new SharedBuffer(8);
        const options = {
          keyGroup,
          console: false,
          timeZone: 'Asia/Tokyo',
          globals: { secret: () => 7 },
        };
        for (const more of [
          () => {},
          (last) => last.share('shared', buffer),
          (last) => last.checkpoint(),
        ]) {
          let drawn;
          const next = successorOf(arm, options, (last) => {
            drawn = last.evalSync(RANDOM);
            last.evalSync(
              'var mine = secret(); Array.prototype.map = null; setTimeout(secret, 1e3); 0',
            );
            more(last);
          });
          const { calls, hostMemoryBytes } = next.stats();
          // One call has found out which arena it has.
          assert.deepEqual({ calls, hostMemoryBytes }, { calls: 1, hostMemoryBytes: 0 });
          const state = `[typeof mine, typeof secret, typeof shared, typeof [].map, new Date(0).getHours()]`;
          const fresh = ['undefined', 'undefined', 'undefined', 'function', 0];
          assert.deepEqual(next.evalSync(state), fresh);
          for (const [i, value] of next.evalSync(RANDOM).entries())
            assert.notEqual(value, drawn[i]);
          next.reset();
          assert.deepEqual(next.evalSync(state), fresh);
        }
        buffer.dispose();
      });
    }

    it("undoes a change to V8's read-only heap, and makes it read-only again", () => {
      const FIND = 'var page = heapAddressOf({}) & ~0xffffffffn, word = page + 0xff8n;';
      let before;
      const next = successorOf(
        (options) => arm({ ...options, backgroundThreads: 0 }),
        {},
        (last) => {
          before = last.evalSync(`${FIND} read64(word)`);
          const change =
            'systemCall(0n, 10n, page, 4096n, 3n); write64(word, read64(word) ^ 1n << 62n)';
          assert.notEqual(last.evalSync(`${change}; read64(word)`), before);
        },
      );
      assert.equal(next.evalSync(`${FIND} read64(word)`), before);
      assert.throws(() => next.evalSync('write64(word, 0n)'), { code: 'ERR_DONKY_FAULT' });
    });

    it('leaves no hole that the last tenant made in its heap', () => {
      // The heap has this page from the start, and a small script does not use it.
      const FIND = 'var page = (heapAddressOf({}) & ~0xffffffffn) + 0x11b0000n;';
      const next = successorOf(
        (options) => arm({ ...options, backgroundThreads: 0 }),
        {},
        (last) => {
          const results = last.evalSync(`${FIND} [
            systemCall(0n, 10n, page - 4096n, 3n * 4096n, 1n), systemCall(0n, 11n, page, 4096n)]`);
          assert.deepEqual(results, [0n, 0n]);
        },
      );
      assert.equal(next.evalSync(`${FIND} write64(page, 7n); read64(page)`), 7n);
    });

    it('gives a reused tenant its threads, its limits and its deadlines', async () => {
      const next = successorOf(arm, {}, () => {});
      const sum = 'let sum = 0; for (let i = 0; i < 1e6; i++) sum += [i].length; sum';
      assert.equal(await next.eval(sum), 1e6);
      await assert.rejects(next.eval('for (;;);', { timeoutMs: 20 }), {
        code: 'ERR_DONKY_TIMEOUT',
      });
      await assert.rejects(next.eval('for (const all = []; ; ) all.push(Array(1e5).fill(0))'), {
        code: 'ERR_DONKY_MEMORY_LIMIT',
      });
    });

    it('keeps a few arenas, and none for long', async () => {
      const arenas = () =>
        mappingsOf().filter(
          ({ name, permissions }) => name.endsWith('-engine') && permissions === 'r-xp',
        ).length;
      for (let round = 0; round < 2; round++) {
        for (const tenant of Array.from({ length: 20 }, () => create())) tenant.dispose();
      }
      assert.ok(arenas() <= 17);
      await until(() => !hasSpareArenas());
      assert.equal(arenas(), 0);
    });
  },
  ['keys'],
);
