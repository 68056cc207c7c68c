// A timeout says where the script was.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { transformSync } from 'esbuild';
import { at, failureOf, framesOf } from './stacks-support.mjs';
import { deferred, onEachBackend } from './support.mjs';

/** (func (export "spin") (loop (br 0))) */
const SPIN = '0061736d0100000001040160000003020100070801047370696e00000a0901070003400c000b0b';

const never = () => new Promise(() => {});

onEachBackend(({ create }) => {
  /**
   * The script's frames. On a slow machine the deadline may come before the script has called
   * `ready`, and then it is given longer.
   */
  async function placeOf(source, { run = 'eval', filename = 'a.js', ...options } = {}) {
    for (let timeoutMs = 60; ; timeoutMs *= 4) {
      let readyAt = Infinity;
      const ready = () => void (readyAt = performance.now());
      const tenant = create({ ...options, globals: { ready, never, ...options.globals } });
      const start = performance.now();
      const error = await failureOf(() => tenant[run](source, { filename, timeoutMs }));
      assert.equal(error.code, 'ERR_DONKY_TIMEOUT');
      assert.equal(tenant.evalSync('1 + 1'), 2);
      if (readyAt - start > timeoutMs / 3) continue;
      return framesOf(error).filter((frame) => !/(?:^|[ (])(?:\/|file:|node:)/.test(frame));
    }
  }
  const lineOf = (frame) => frame?.replace(/:\d+(\)?)$/, '$1');

  const SPINS = {
    'a loop': 'for (;;);',
    'a loop that is optimised': 'for (let i = 0, o = {}; ; i = (i + 1) | 0) o = { i };',
    'a regular expression': '/^(a+)+$/.test("a".repeat(60) + "b");',
    'a BigInt': 'for (const n = 7n ** 1000000n; ; ) n * n;',
    "the runtime's code": 'for (;;) new URL("https://example.com/").searchParams.get("a");',
    'a host function': 'for (;;) slow();',
  };
  const slow = () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  for (const [name, spin] of Object.entries(SPINS)) {
    test(`in ${name}`, async () => {
      for (const run of ['eval', 'evalSync']) {
        const source = `function inner() { ${spin} }\nfunction outer() { inner(); }\nready(); outer();`;
        const frames = await placeOf(source, { run, globals: { slow } });
        assert.deepEqual(frames.slice(-3).map(lineOf), [
          'inner (a.js:1)',
          'outer (a.js:2)',
          'a.js:3',
        ]);
      }
    });
  }

  test('in WebAssembly', async () => {
    const frames =
      await placeOf(`const module = new WebAssembly.Module(Uint8Array.fromHex('${SPIN}'));
      const { spin } = new WebAssembly.Instance(module).exports; ready(); spin();`);
    assert.match(frames[0], /wasm-function\[0\]/);
    assert.equal(lineOf(frames[1]), 'a.js:2');
  });

  const TURNS = {
    'a promise job': 'Promise.resolve().then(spin)',
    'a timer': 'new Promise(() => setTimeout(spin))',
    'a getter of the result': 'Object.defineProperty({}, "a", { get: spin, enumerable: true })',
  };
  for (const [name, start] of Object.entries(TURNS)) {
    test(`in ${name}`, async () => {
      const [top] = await placeOf(`function spin() { ready(); for (;;); }\n${start}`);
      assert.match(top, /spin .*\(a\.js:1:\d+\)$/);
    });
  }

  const WAITS = {
    'a host promise': 'never()',
    'a timer': 'new Promise((resolve) => setTimeout(resolve, 1e8))',
    'a timer with a closure': 'new Promise((resolve) => setTimeout(() => resolve(1), 1e8))',
    "one of Node's timers": 'process.getBuiltinModule("timers/promises").setTimeout(1e8)',
    'a promise that nothing settles': '(globalThis.kept = new Promise(() => {}))',
  };
  for (const [name, wait] of Object.entries(WAITS)) {
    test(`waiting for ${name}`, async () => {
      const source = `async function inner() { const p = ${wait}; ready(); await p; }
        async function outer() { await inner(); }
        (async function aside() { await never(); })();
        outer();`;
      assert.deepEqual(await placeOf(source, { nodeCompat: true }), [
        `async inner (a.js:${at(source, 'await p')})`,
        `async outer (a.js:${at(source, 'await inner')})`,
      ]);
    });
  }

  test('in a loop over an async generator', async () => {
    const source = `async function* count() { for (;;) yield 1; }
      (async () => { ready(); for await (const item of count()); })()`;
    for (let i = 0; i < 4; i++) assert.match((await placeOf(source)).join(), /a\.js:[12]:/);
  });

  test('waiting for a timer in a synchronous call', async () => {
    const source = '(async () => { ready();\n await new Promise((r) => setTimeout(r, 1e8)); })()';
    assert.deepEqual(await placeOf(source, { run: 'evalSync' }), ['async a.js:2:2']);
  });

  test("waiting at a module's top level, and for a promise that is returned", async () => {
    const source = 'ready();\n await new Promise((resolve) => setTimeout(resolve, 1e8));';
    assert.deepEqual(await placeOf(source, { run: 'evalModule' }), ['async a.js:2:2']);
    assert.deepEqual(await placeOf('ready();\n never()'), ['a.js:2:2']);
  });

  test("the place follows a source map, and runs none of the script's hooks", async () => {
    const source = `Error.prepareStackTrace = () => { for (;;); };
      Error.stackTraceLimit = 0;
      function forever(): never { for (ready(); ; ); }
      forever();`;
    const options = { loader: 'ts', sourcefile: 'a.ts', sourcemap: 'inline', format: 'iife' };
    const { code } = transformSync(source, { ...options, minifyIdentifiers: true });
    assert.deepEqual((await placeOf(code)).slice(0, 2).map(lineOf), ['forever (a.ts:3)', 'a.ts:4']);
  });

  test('an interval that overruns its turn is logged with its place', async () => {
    const { promise, resolve } = deferred();
    const tenant = create({ background: true, turnLimitMs: 300, console: { error: resolve } });
    const source = 'function tick() { for (;;); }\nsetInterval(tick, 1); 0';
    await tenant.eval(source, { filename: 'a.js' });
    assert.deepEqual(framesOf(await promise).map(lineOf), ['tick (a.js:1)']);
  });

  test('a tenant that is nearly full outlives its timeout', async () => {
    const tenant = create({ memoryMb: 32 });
    tenant.evalSync(`const kept = []; function spin() { for (;;); }
      try { for (;;) kept.push(new Uint8Array(65536).fill(1)); } catch {} 0`);
    for (let i = 0; i < 3; i++) {
      const error = await failureOf(() => tenant.call('spin', [], { timeoutMs: 30 }));
      assert.equal(error.code, 'ERR_DONKY_TIMEOUT');
    }
    assert.equal(tenant.evalSync('1'), 1);
  });
});
