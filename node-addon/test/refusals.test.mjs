// What cannot be copied is refused, with the path to it, and is never emptied.
import assert from 'node:assert/strict';
import { createHash, createSecretKey } from 'node:crypto';
import { it } from 'node:test';
import { MIMEType } from 'node:util';
import fc from 'fast-check';
import ivm from '../../dist/isolated-vm/index.js';
import { onOneBackend } from './support.mjs';

/** Each runs in the host and in a tenant. */
const HIDDEN = `new URL('http://a/'); new URLSearchParams('a'); new URLSearchParams('a').keys()
  new Headers(); new Headers().entries(); new Request('http://a/'); new Response('a'); new FormData()
  new Blob([]); new File([], 'a'); new AbortController(); AbortSignal.abort(); new Event('a')
  new CustomEvent('a'); new EventTarget(); new TextEncoder(); new TextDecoder(); crypto; crypto.subtle
  performance; new ReadableStream().getReader(); new WritableStream()
  new TransformStream(); new CompressionStream('gzip'); new TextEncoderStream()
  new (class extends URL { own = 1 })('http://a/'); new (class extends EventTarget {})()
  new (class extends Headers { get [Symbol.toStringTag]() { return 'Mine' } })()
  new Intl.Collator(); new Intl.Locale('de'); new Intl.Segmenter().segment('a'); new WeakRef({})
  new FinalizationRegistry(() => {}); [].values(); new Map().keys(); 'a'.matchAll(/a/g)
  (function* () {})(); new WebAssembly.Memory({ initial: 0 })`.split(/;\s*|\n\s*/);

/** Each puts `inner` in a container, and gives the step to it. */
const CONTAINERS = [
  ['({ a: 1, key: inner })', '.key'],
  ['({ get lazy() { return inner } })', '.lazy'],
  ['({ 7: inner })', '[7]'],
  ['({ "é b": inner })', '["é b"]'],
  ['new (class { field = inner })()', '.field'],
  ['[1, "a", , inner]', '[3]'],
  ['Object.assign([], { 5000: inner })', '[5000]'],
  ['Object.assign([1], { note: inner })', '.note'],
  ['new Map([[0, {}], ["k", inner]])', '.get("k")'],
  ['new Map([[0, 0], [{}, inner]])', '.values()[1]'],
  ['new Map([[0, 0], [inner, 0]])', '.keys()[1]'],
  ['new Set([0, {}, inner])', '.values()[2]'],
];

function messageOf(action) {
  try {
    action();
  } catch (error) {
    assert.deepEqual([error.name, error.code], ['DataCloneError', 25], String(error));
    return error.message;
  }
  assert.fail('It was copied');
}

onOneBackend(({ create }) => {
  it("refuses a tenant's objects that a copy would empty", () => {
    const tenant = create({ globals: { take() {} } });
    for (const source of [...HIDDEN, 'new MessageChannel().port1']) {
      assert.match(
        messageOf(() => tenant.evalSync(`({ a: ${source} })`)),
        /at result\.a$/,
        source,
      );
      assert.match(
        messageOf(() => tenant.evalSync(`take(0, ${source})`)),
        /at arguments\[1]$/,
      );
    }
    assert.equal(
      messageOf(() => tenant.evalSync('({ items: [{ link: new URL("http://a/") }] })')),
      '#<URL> could not be cloned. Use its href instead. It is at result.items[0].link',
    );
  });

  it("refuses an instance of each of the runtime's global classes", () => {
    const tenant = create();
    const names = tenant.evalSync(`Object.getOwnPropertyNames(globalThis).filter((name) =>
      /^[A-Z]/.test(name) && !/native code/.test(Function.prototype.toString.call(
        typeof globalThis[name] === 'function' ? globalThis[name] : Object)))`);
    assert.ok(names.length > 30 && names.includes('Headers'));
    for (const name of names) {
      assert.match(
        messageOf(() => tenant.evalSync(`Object.create(${name}.prototype)`)),
        RegExp(name),
      );
    }
  });

  it("refuses Node's keys, and copies its environment and its Buffers", async () => {
    const tenant = create({ nodeCompat: { env: { A: '1' } } });
    const key = `import('node:crypto').then(({ createSecretKey }) => [createSecretKey('a')])`;
    await assert.rejects(tenant.eval(key), { name: 'DataCloneError', message: /KeyObject/ });
    const [env, copy, bytes] = tenant.evalSync(
      '[process.env, structuredClone(process.env), Buffer.from("ab")]',
    );
    assert.deepEqual([env, copy, bytes.buffer.byteLength], [{ A: '1' }, { A: '1' }, 2]);
  });

  it("refuses the host's objects that a copy would empty", async () => {
    let given;
    const tenant = create({ globals: { get: () => ({ a: given }) } });
    const key = createSecretKey(Buffer.alloc(16));
    const webKey = await crypto.subtle.generateKey({ name: 'AES-GCM', length: 128 }, true, [
      'encrypt',
    ]);
    const { port1 } = new MessageChannel();
    const nodes = [key, webKey, port1, createHash('sha1'), new MIMEType('a/b')];
    for (given of [...HIDDEN.map((source) => (0, eval)(source)), ...nodes]) {
      assert.match(
        messageOf(() => tenant.callSync('String', [0, given])),
        /at arguments\[1]$/,
      );
      assert.match(
        messageOf(() => tenant.evalSync('get()')),
        /at result\.a$/,
      );
    }
    port1.close();
    assert.match(
      messageOf(() => create({ globals: { a: [new URL('http://a/')] } })),
      /globals\.a\[0]$/,
    );
  });

  it("copies the fields of a program's own classes, whatever they are called", () => {
    const tenant = create();
    const source = `[new (class Event { a = 1 })(), new (class Hash { a = 1; #b })(),
      new (class { a = 1; get [Symbol.toStringTag]() { return 'Decimal' } })(), { __proto__: {}, a: 1 }]`;
    assert.deepEqual(tenant.evalSync(source), Array(4).fill({ a: 1 }));
    assert.equal(
      tenant.callSync('JSON.stringify', [(0, eval)(source)]),
      JSON.stringify(Array(4).fill({ a: 1 })),
    );
  });

  it('gives the path to a refused value, wherever it is and whoever refuses it', () => {
    const tenant = create();
    const leaf = fc.constantFrom('new URL("http://a/")', 'Symbol()', '() => {}', 'new WeakMap()');
    fc.assert(
      fc.property(
        fc.array(fc.constantFrom(...CONTAINERS), { minLength: 1, maxLength: 5 }),
        leaf,
        (path, inner) => {
          const source = path.reduceRight(
            (text, [outer]) => `((inner) => ${outer})(${text})`,
            inner,
          );
          const steps = path.map(([, step]) => step).join('');
          const pathIn = (action) => messageOf(action).split(' It is at ')[1];
          assert.equal(
            pathIn(() => tenant.evalSync(source)),
            `result${steps}`,
          );
          assert.equal(
            pathIn(() => tenant.callSync('String', [(0, eval)(source)])),
            `arguments[0]${steps}`,
          );
          // It runs no getter a second time to find the path.
          const inClone = steps.includes('.lazy') ? undefined : `value${steps}`;
          assert.equal(
            pathIn(() => tenant.evalSync(`structuredClone(${source})`)),
            inClone,
          );
        },
      ),
      { seed: 1, numRuns: 200 },
    );
  });

  it('gives the path in a value that takes many slices, or whose rows share a shape', async () => {
    const source =
      'Array.from({ length: 2e5 }, (_, i) => ({ id: i, link: i < 199_999 ? {} : Symbol() }))';
    const tenant = create({ globals: { rows: async () => (0, eval)(source) } });
    for (const code of [source, 'rows()']) {
      await assert.rejects(tenant.eval(code), { message: / at result\[199999]\.link$/ });
    }
  });

  it("keeps the message short, and a tenant's key as text", () => {
    const tenant = create();
    const message = messageOf(() =>
      tenant.evalSync('({ "\\x1b[2J\\n\\u202e\\x9b\\"": Symbol() })'),
    );
    assert.ok(message.endsWith(String.raw`result["\u001b[2J\n\u202e\u009b\""]`), message);
    const deep =
      'Array(300).fill("\\0".repeat(1e5)).reduce((inner, key) => ({ [key]: inner }), Symbol("s".repeat(1e6)))';
    assert.ok(messageOf(() => tenant.evalSync(deep)).length < 5200);
  });

  it("keeps a DOMException's name, message and code, in both directions", () => {
    const fields = ({ name, message, code }) => [name, message, code];
    const tenant = create({ globals: { abort: () => AbortSignal.abort().throwIfAborted() } });
    const source = 'new DOMException("late", "TimeoutError")';
    const right = ['TimeoutError', 'late', 23];
    assert.throws(() => tenant.evalSync(`throw ${source}`), {
      name: right[0],
      message: right[1],
      code: 23,
    });
    const [nested, outer] = tenant.evalSync(
      `[${source}, new Error('a', { cause: new (class extends DOMException {})('late', 'TimeoutError') })]`,
    );
    assert.deepEqual([fields(nested), fields(outer.cause)], [right, right]);
    tenant.evalSync(`var fields = ${fields}`, { discardResult: true });
    assert.deepEqual(tenant.callSync('fields', [(0, eval)(source)]), right);
    assert.deepEqual(tenant.evalSync('try { abort() } catch (e) { [e.name, e.code] }'), [
      'AbortError',
      20,
    ]);
  });

  it("sends only the own bytes of a tenant's Buffer, and all the buffer of any other view", () => {
    const [pooled, plain] = create().evalSync(`const pool = Uint8Array.of(1, 2, 3, 4).buffer;
      [new (class Buffer extends Uint8Array {})(pool, 1, 2), new Uint8Array(pool, 1, 2)]`);
    assert.deepEqual([...new Uint8Array(pooled.buffer)], [2, 3]);
    assert.deepEqual([plain.byteOffset, plain.buffer.byteLength], [1, 4]);
  });

  it("leaves isolated-vm's errors as they are", (context) => {
    const isolate = new ivm.Isolate();
    context.after(() => isolate.dispose());
    const copy = () => isolate.createContextSync().evalSync('({ a: [() => 1] })', { copy: true });
    assert.throws(copy, { name: 'TypeError', message: '() => 1 could not be cloned.' });
    assert.deepEqual(new ivm.ExternalCopy({ a: new AbortController() }).copy(), { a: {} });
  });
});
