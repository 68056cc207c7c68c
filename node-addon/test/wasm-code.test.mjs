// What it costs to keep Wasm's code unwritable. exploit-sim/code.test.mjs shows that it is.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { onEachBackend } from './support.mjs';

/** Its function `i` adds `constant + i` to its argument, `additions` times. */
function bytesOf(functions, additions, constant) {
  const number = (n) => (n < 64 ? [n] : [(n & 127) | 128, ...number(n >> 7)]);
  const sized = (bytes) => [...number(bytes.length), ...bytes];
  const section = (id, items) => [id, ...sized([...number(items.length), ...items.flat()])];
  const each = (make) => Array.from({ length: functions }, (_, i) => make(i));
  const add = (n) => Array(additions).fill([0x41, ...number(n), 0x6a]);
  const bytes = [
    [0, 97, 115, 109, 1, 0, 0, 0],
    section(1, [[0x60, 1, 0x7f, 1, 0x7f]]),
    section(
      3,
      each(() => 0),
    ),
    section(
      7,
      each((i) => [...sized(new TextEncoder().encode(i)), 0, ...number(i)]),
    ),
    section(
      10,
      each((i) => sized([0, 0x20, 0, ...add(constant + i).flat(), 0x0b])),
    ),
  ];
  return new Uint8Array(bytes.flat());
}

const SCRIPT = `
  const instances = [];
  function load(modules) {
    for (const bytes of modules) instances.push(new WebAssembly.Instance(new WebAssembly.Module(bytes)));
  }
  const callAll = () => instances.splice(0).flatMap(({ exports }) => {
    const functions = Object.values(exports);
    // Each new function is written beside the last, which must still run.
    return functions.map((add, i) => add(0) + 0 * functions[Math.max(i - 1, 0)](0));
  });`;

// On RISC-V, V8 also has the kernel flush the instruction cache, for code and for its jump table.
const FLUSHES = process.arch === 'riscv64' ? 2 : 0;

const upTo = (count, make) => Array.from({ length: count }, (_, i) => make(i));

onEachBackend(({ create }) => {
  for (const protectCode of ['all', 'wasm']) {
    /** Returns the messages to the monitor that loading took, and that the first calls took. */
    function run(modules, sums) {
      const tenant = create({ protectCode, backgroundThreads: 0, memoryMb: 256 });
      tenant.evalSync(SCRIPT);
      const messages = () => tenant.stats().systemCalls;
      const start = messages();
      tenant.callSync('load', [modules]);
      const loaded = messages();
      assert.deepEqual(tenant.callSync('callAll'), sums);
      return { loading: loaded - start, calling: messages() - loaded };
    }

    it(`opens code once for a module and once for a function, with protectCode: ${protectCode}`, () => {
      const modules = upTo(100, (i) => bytesOf(1, 1, i));
      const { loading, calling } = run(
        modules,
        upTo(100, (i) => i),
      );
      assert.ok(
        loading < 100 * (5 + FLUSHES) && calling < 100 * (3 + FLUSHES),
        `${loading} and ${calling}`,
      );
    });

    it(`opens it twice for a function far from its table, with protectCode: ${protectCode}`, () => {
      const { calling } = run(
        [bytesOf(200, 1000, 1000)],
        upTo(200, (i) => 1000 * (1000 + i)),
      );
      assert.ok(calling < 200 * (5 + FLUSHES), String(calling));
    });
  }
});
