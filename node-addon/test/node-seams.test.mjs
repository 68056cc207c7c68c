// Where Node's modules meet the web's APIs, the host and the deadline. The values are Node 24's.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { assertFails, onOneBackend } from './support.mjs';

onOneBackend(({ create }) => {
  function start() {
    const lines = [];
    const tenant = create({ nodeCompat: true, console: { log: (line) => lines.push(line) } });
    tenant.evalSync('const require = process.getBuiltinModule');
    return { tenant, lines, run: (program) => tenant.eval(`(${program})(require)`) };
  }

  it('refuses a result that would arrive empty, and says where it is', () => {
    const { tenant } = start();
    for (const source of [
      'require("crypto").createHash("md5")',
      'require("crypto").createHmac("md5", "a")',
      'require("crypto").createCipheriv("aes-128-ecb", Buffer.alloc(16), null)',
      'require("crypto").createECDH("prime256v1")',
      'new (require("util").MIMEType)("a/b")',
      'new (require("async_hooks").AsyncLocalStorage)',
      'new (require("stream").Writable)',
    ]) {
      const refusal = { name: 'DataCloneError', message: /^#<\w+> .* It is at result\.a/ };
      assert.throws(() => tenant.evalSync(`({ a: ${source} })`), refusal, source);
    }
  });

  it('never lowers the limit on stacks, which a stop would leave lowered', async () => {
    const limits = await start().run((require) => {
      const seen = [];
      const set = (limit) => seen.push(limit);
      Object.defineProperty(Error, 'stackTraceLimit', { get: () => 10, set });
      for (const fail of [() => Buffer.alloc(-1), () => require('assert').equal(1, 2)]) {
        try {
          fail();
        } catch (error) {
          seen.push(error.code);
        }
      }
      return seen;
    });
    assert.deepEqual(limits, ['ERR_OUT_OF_RANGE', 'ERR_ASSERTION']);
  });

  it("emits 'exit' again after a listener was stopped", () => {
    const { tenant, lines } = start();
    const hang = 'process.once("exit", () => { for (;;); }); process.exit()';
    tenant.evalSync('process.on("exit", () => console.log("exit")); 0');
    assertFails(() => tenant.evalSync(hang, { timeoutMs: 300 }), 'ERR_DONKY_TIMEOUT');
    assertFails(() => tenant.evalSync('process.exit()'), 'ERR_DONKY_EXIT');
    assert.deepEqual(lines, ['exit', 'exit']);
  });

  it("sends the console's lines through a write that a script has replaced", async () => {
    const { run, lines } = start();
    const taken = await run(() => {
      const [all, { write }] = [[], process.stdout];
      process.stdout.write = (text) => all.push(text);
      console.info('a', 1);
      new console.Console(process.stdout).log('b');
      process.stdout.write = write;
      console.log('c');
      return all;
    });
    assert.deepEqual([taken, lines], [['a 1\n', 'b\n'], ['c']]);
  });

  it('keeps stdout open after a pipeline', async () => {
    const { run, lines } = start();
    await run(async (require) => {
      await require('stream/promises').pipeline(['a\n'], process.stdout);
      await new Response('b\n').body.pipeTo(require('stream').Writable.toWeb(process.stdout));
      await require('stream/promises').pipeline(
        require('stream').Readable.from(['c\n']),
        process.stdout,
      );
    });
    assert.deepEqual(lines, ['a', 'b', 'c']);
  });

  it('compares what URLs and blobs hold', async () => {
    const results = await start().run((require) => {
      const equal = require('util').isDeepStrictEqual;
      const makers = [(x) => new URL(`http://${x}`), (x) => new Blob([x]), async (x) => x];
      const other = Object.create({});
      return [
        makers.map((make) => [equal(make('a'), make('a')), equal(make('a'), make('bb'))]).join(' '),
        [equal(new Date(NaN), new Date(NaN)), equal([other], [{}]), equal([other], [{}], true)],
      ];
    });
    assert.deepEqual(results, ['true,false true,false false,false', [true, false, true]]);
  });

  it("gives the web's errors Node's codes", () => {
    const fields = (source) => create().evalSync(`try { ${source} } catch (e) { ({ ...e }) }`);
    assert.deepEqual(fields('new URL("a", "b")'), {
      code: 'ERR_INVALID_URL',
      input: 'a',
      base: 'b',
    });
    assert.deepEqual(fields('new TextDecoder("a")'), { code: 'ERR_ENCODING_NOT_SUPPORTED' });
    const decode = 'new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(255))';
    assert.deepEqual(fields(decode), { code: 'ERR_ENCODING_INVALID_ENCODED_DATA' });
  });

  it('listens to a port as to an emitter', async () => {
    const heard = await start().run(async (require) => {
      const { port1, port2 } = new MessageChannel();
      const all = [];
      const listener = (data) => all.push(data);
      port1.on('message', listener);
      [1, 2].forEach((data) => port2.postMessage(data));
      await require('events').once(port1, 'message');
      return [all, await require('events').once(port1.off('message', listener), 'message')];
    });
    assert.deepEqual(heard, [[1], [2]]);
  });

  it('keeps a store for the callback of `finished`, and for a scope', async () => {
    const stores = await start().run(async (require) => {
      const storage = new (require('async_hooks').AsyncLocalStorage)();
      const stream = new (require('stream').PassThrough)();
      const scope = storage.withScope('a');
      const inside = new Promise((resolve) => {
        require('stream').finished(stream, () => resolve(storage.getStore()));
      });
      scope.dispose();
      stream.end().resume();
      return [storage.getStore(), await inside];
    });
    assert.deepEqual(stores, [undefined, 'a']);
  });

  it('follows the NODE_DEBUG that it was given', () => {
    const tenant = create({ nodeCompat: { env: { NODE_DEBUG: 'a*' } } });
    const source =
      '["ab", "b"].map((set) => process.getBuiltinModule("util").debuglog(set).enabled)';
    assert.deepEqual(tenant.evalSync(source), [true, false]);
  });

  it("has no module by the name of one of Object's properties", () => {
    const found = start().tenant.evalSync('["constructor", "__proto__"].map((id) => require(id))');
    assert.deepEqual(found, [undefined, undefined]);
  });

  it('refuses a key whose object identifier is too long', async () => {
    const message = await start().run((require) => {
      const element = (tag, ...body) => [tag, 0x82, body.length >> 8, body.length & 255, ...body];
      const algorithm = element(0x30, ...element(6, ...Array(2000).fill(0x81), 1), 0x30, 0);
      const key = Buffer.from(element(0x30, ...algorithm, 4, 0));
      try {
        require('crypto').createPrivateKey({ key, format: 'der', type: 'pkcs8', passphrase: 'a' });
      } catch (error) {
        return error.message;
      }
    });
    assert.match(message, /The DER is malformed/);
  });

  it('makes a byte stream of a Node stream', async () => {
    const reads = await start().run(async (require) => {
      const { Duplex, PassThrough, Readable } = require('stream');
      const all = [];
      for (const stream of [
        Readable.toWeb(Readable.from([Buffer.alloc(0), Buffer.from('ab')]), { type: 'bytes' }),
        Duplex.toWeb(new PassThrough().end('c'), { readableType: 'bytes' }).readable,
      ]) {
        const reader = stream.getReader({ mode: 'byob' });
        const read = () => reader.read(new Uint8Array(4));
        all.push([...(await read()).value], (await read()).done);
      }
      return all;
    });
    assert.deepEqual(reads, [[97, 98], true, [99], true]);
  });
});
