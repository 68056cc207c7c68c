// A timeout stops an ordinary loop and keeps the tenant, whichever of V8's tiers is running it.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { assertFails, onEachBackend } from './support.mjs';

// V8 tiers up by how much code has run. A slow body, in a large function, takes ages to run enough.
const PADDING = 'if (n < 0) s += n * n;'.repeat(300);
const LOOPS = {
  'a sum': 'for (let i = 0; i < n; i++) s += i',
  'a slow built-in': 'for (let i = 0; i < n; i++) s += data.indexOf(1)',
  'a slow built-in, in a large function': `${PADDING} for (let i = 0; i < n; i++) s += data.indexOf(1)`,
  'a nest of short loops': `if (n > 27) for (let i = 0; i < 4000; i++) for (let j = 0; j < 4000; j++)
    for (let k = 0; k < 4000; k++) s ^= i + j + k`,
};

// (func (param i32) (loop (memory.fill 0 0 (local.get 0)) (br 0))), with 16 MiB of memory.
const FILL =
  '0061736d0100000001050160017f000302010005040100800207050101660000' +
  '0a120110000340410041002000fc0b000c000b0b';

onEachBackend(
  ({ create }) => {
    // The grace is in CPU time, so a slow machine does not use it up.
    const options = { graceMs: 250 };

    for (const [name, loop] of Object.entries(LOOPS)) {
      it(`stops ${name}`, () => {
        // So many calls bring it to the interpreter, Sparkplug, Maglev and Turbofan.
        for (const calls of [0, 10, 600, 30_000]) {
          const tenant = create(options);
          tenant.evalSync(`var data = new Uint8Array(1);
            function run(n) { let s = 0; ${loop}; return s }
            for (let i = 0; i < ${calls}; i++) run(27);
            data = new Uint8Array(1 << 22)`);
          for (let i = 0; i < 4; i++) {
            assertFails(
              () => tenant.callSync('run', [1e15], { timeoutMs: 15 }),
              'ERR_DONKY_TIMEOUT',
            );
            assert.equal(tenant.disposed, false, `after ${calls} calls`);
          }
          tenant.dispose();
        }
      });
    }

    it('stops a loop of slow instructions in Wasm', () => {
      const tenant = create(options);
      tenant.evalSync(
        `var { f } = new WebAssembly.Instance(new WebAssembly.Module(Uint8Array.fromHex('${FILL}'))).exports`,
      );
      assertFails(() => tenant.callSync('f', [1 << 22], { timeoutMs: 15 }), 'ERR_DONKY_TIMEOUT');
      assert.equal(tenant.evalSync('1 + 1'), 2);
    });
  },
  ['spaces', 'riscv'],
);
