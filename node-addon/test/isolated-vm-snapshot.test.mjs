// The layer's snapshots on each backend. isolated-vm-peers.test.mjs compares them with the original's.
import assert from 'node:assert/strict';
import { afterEach, beforeEach, it } from 'node:test';
import ivm from '../../dist/isolated-vm/index.js';
import { onEachBackend } from './support.mjs';

onEachBackend(({ isolation }) => {
  const made = [];
  const create = (options) => made[made.push(new ivm.Isolate(options)) - 1];
  const evalIn = (options, code) => create(options).createContextSync().evalSync(code);
  beforeEach(() => (process.env.DONKY_ISOLATION = isolation));
  afterEach(() => made.splice(0).forEach((each) => each.isDisposed || each.dispose()));

  it('gives each context its own copy, under any memory limit', async () => {
    const snapshot = ivm.Isolate.createSnapshot(
      [{ code: 'let n = 0, next = () => ++n' }],
      'next()',
    );
    for (const memoryLimit of [undefined, 16, 17, 18, 19, undefined]) {
      const isolate = create({ snapshot, memoryLimit });
      const [a, b] = [await isolate.createContext(), isolate.createContextSync()];
      assert.deepEqual([a.evalSync('next()'), await a.eval('next()'), b.evalSync('n')], [1, 2, 0]);
    }
  });

  it('runs the scripts once where it can clone, and repeats no later random number', () => {
    const snapshot = ivm.Isolate.createSnapshot([{ code: 'const early = Math.random()' }]);
    const distinct = (code) => new Set([1, 2, 3].map(() => evalIn({ snapshot }, code))).size;
    assert.equal(distinct('early'), isolation === 'spaces' ? 1 : 3);
    assert.equal(distinct('Math.random()'), 3);
  });

  it('runs the warm-up script after the others', () => {
    const scripts = [{ code: 'function fail() { throw new RangeError("warm") }' }];
    assert.throws(() => ivm.Isolate.createSnapshot(scripts, 'fail()'), /^RangeError: warm/);
  });

  it('takes its own bytes back, and no others', () => {
    const bytes = ivm.Isolate.createSnapshot([{ code: 'var text = "é\ud800"' }]).copy();
    assert.equal(evalIn({ snapshot: new ivm.ExternalCopy(bytes) }, 'text'), 'é\ud800');
    for (const other of [bytes.slice(0, -1), bytes.slice(1), new ArrayBuffer(0)]) {
      assert.throws(() => create({ snapshot: new ivm.ExternalCopy(other) }), /is damaged, or/);
    }
  });

  it('says when the scripts do not fit the memory limit', () => {
    const code = 'var all = Array.from({ length: 200 }, () => new Array(1e5).fill(0.5))';
    const snapshot = ivm.Isolate.createSnapshot([{ code }]);
    assert.throws(() => create({ snapshot, memoryLimit: 16 }), { code: 'ERR_DONKY_MEMORY_LIMIT' });
    assert.equal(evalIn({ snapshot, memoryLimit: 4096 }, 'all.length'), 200);
  });
});
