// structuredClone, and the channels that are built on it.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { assertSealed } from './sealed/support.mjs';
import { assertRejects, onOneBackend } from './support.mjs';

onOneBackend(({ create }) => {
  const run = (use, tenant = create()) => tenant.eval(`(${use})()`);

  it('copies the web objects that can be serialized, and keeps what they share', async () => {
    const copies = await run(async () => {
      const hmac = { name: 'HMAC', hash: 'SHA-256' };
      const key = await crypto.subtle.importKey('raw', Uint8Array.of(1, 2), hmac, true, ['sign']);
      const file = new (class extends File {})(['text'], 'a.txt', { type: 'a/b', lastModified: 5 });
      const value = [file, new Set([file]), key, new DOMException('m', 'AbortError')];
      const [copy, set, keyCopy, error] = structuredClone(value);
      return [
        [copy !== file, copy.constructor === File, set.has(copy), keyCopy !== key],
        [copy.name, copy.type, copy.lastModified, await copy.text()],
        [...new Uint8Array(await crypto.subtle.exportKey('raw', keyCopy))],
        [error instanceof DOMException, error.name, error.message, error.stack === value[3].stack],
      ];
    });
    assert.deepEqual(copies, [
      [true, true, true, true],
      ['a.txt', 'a/b', 5, 'text'],
      [1, 2],
      [true, 'AbortError', 'm', true],
    ]);
  });

  it("copies a QuotaExceededError's numbers", () => {
    const source = `const copy = structuredClone(new QuotaExceededError('m', { quota: 1 }));
      [copy instanceof QuotaExceededError, copy.quota, copy.requested]`;
    assert.deepEqual(create().evalSync(source), [true, 1, null]);
  });

  it('shares a SharedArrayBuffer and a Wasm module with their copies', async () => {
    const result = await run(() => {
      const module = new WebAssembly.Module(Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0));
      const bytes = new Uint8Array(new SharedArrayBuffer(1));
      const copy = structuredClone({ module, bytes });
      bytes[0] = 7;
      return [copy.bytes[0], new WebAssembly.Instance(copy.module).exports];
    });
    assert.deepEqual(result, [7, {}]);
  });

  it('transfers buffers and streams', async () => {
    const result = await run(async () => {
      const view = new Uint8Array(new ArrayBuffer(2, { maxByteLength: 4 })).fill(9);
      const { readable, writable } = new TransformStream();
      const transfer = [view.buffer, readable, writable];
      const copy = structuredClone({ view, readable, writable }, { transfer });
      copy.view.buffer.resize(3);
      const chunk = { a: 1 };
      void copy.writable.getWriter().write(chunk);
      const { value } = await copy.readable.getReader().read();
      return [view.buffer.detached, [...copy.view], readable.locked, value, value === chunk];
    });
    assert.deepEqual(result, [true, [9, 9, 0], true, { a: 1 }, false]);
  });

  it('transfers nothing unless it can transfer everything', () => {
    const tenant = create();
    tenant.evalSync('var good = new ArrayBuffer(1), other');
    for (const [value, bad, message] of [
      ['0', 'good', /twice/],
      ['0', '{}', /#<Object> could not be transferred/],
      ['0', 'new Uint8Array(1)', /#<Uint8Array>/],
      ['0', 'new SharedArrayBuffer(1)', /#<SharedArrayBuffer>/],
      ['0', 'new Blob([])', /#<Blob>/],
      ['0', 'new WebAssembly.Memory({ initial: 1 }).buffer', /WebAssembly/],
      ['0', '((b) => (b.transfer(), b))(new ArrayBuffer(1))', /detached/],
      ['0', '((s) => (s.getReader(), s))(new ReadableStream())', /locked/],
      ['0', '((p) => (p.close(), p))(new MessageChannel().port1)', /detached/],
      ['{ get a() { other.transfer() } }', 'other = new ArrayBuffer(1)', /detached/],
      ['0', '...((t) => [t, t.readable])(new TransformStream())', /locked/],
      ['[new ReadableStream()]', '', /not in the transfer list. It is at value\[0]/],
      ['Symbol()', '', /Symbol\(\) could not be cloned/],
    ]) {
      const source = `structuredClone(${value}, { transfer: [good, ${bad}] })`;
      assert.throws(() => tenant.evalSync(source), { name: 'DataCloneError', message }, source);
      assert.equal(tenant.evalSync('good.detached'), false);
    }
    assert.throws(() => tenant.evalSync('structuredClone()'), TypeError);
    assert.throws(() => tenant.evalSync('structuredClone(0, { transfer: [1] })'), TypeError);
  });

  it('delivers messages in order, each in a task of its own, once a port has started', async () => {
    const order = await run(async () => {
      const seen = [];
      const { port1, port2 } = new MessageChannel();
      const sent = { n: 1 };
      port1.postMessage(sent);
      sent.n = 2;
      port1.postMessage(sent);
      port2.addEventListener('message', ({ data }) => {
        seen.push(data.n);
        queueMicrotask(() => seen.push('job'));
      });
      await new Promise((resolve) => setTimeout(resolve));
      seen.push('start');
      port2.start();
      port1.close();
      port2.postMessage('to a closed port');
      port1.postMessage({ n: 'from a closed port' });
      await new Promise((resolve) => setTimeout(resolve, 5));
      return seen;
    });
    assert.deepEqual(order, ['start', 1, 'job', 2, 'job']);
  });

  it('moves a port with the messages that wait for it', async () => {
    const result = await run(async () => {
      const [outer, inner] = [new MessageChannel(), new MessageChannel()];
      const next = (port) => new Promise((resolve) => (port.onmessage = resolve));
      inner.port2.onmessage = () => assert.fail();
      inner.port1.postMessage('waiting');
      outer.port1.postMessage({ port: inner.port2 }, [inner.port2]);
      const { data, ports } = await next(outer.port2);
      const closed = new Promise((resolve) => (ports[0].onclose = resolve));
      inner.port1.close();
      return [data.port === ports[0], (await next(ports[0])).data, (await closed).type];
    });
    assert.deepEqual(result, [true, 'waiting', 'close']);
  });

  it('is not kept waiting by an open port, and loses no message when a call is stopped', async () => {
    const tenant = create({ onUnhandledRejection() {} });
    await tenant.evalModule(
      `const { port1, port2 } = new MessageChannel();
      const tasks = [];
      port2.onmessage = () => tasks.shift()();
      globalThis.channel = new BroadcastChannel('open');
      globalThis.later = (task) => (tasks.push(task), port1.postMessage(0));
      globalThis.seen = []`,
      { untilIdle: true },
    );
    for (const source of [
      'later(() => seen.push("queued")); for (;;);',
      'new Promise(() => later(() => { for (;;); }))',
    ]) {
      await assertRejects(tenant.eval(source, { timeoutMs: 200 }), 'ERR_DONKY_TIMEOUT');
    }
    assert.deepEqual(await tenant.eval('new Promise((done) => later(() => done(seen)))'), [
      'queued',
    ]);
  });

  it('broadcasts to the other channels of one name, in one tenant', async () => {
    const other = create();
    other.evalSync('var heard = 0; new BroadcastChannel("a").onmessage = () => heard++; 0');
    const seen = await run(async () => {
      const seen = [];
      const channels = ['a', 'a', 'b', 'a', 'a'].map((name) => new BroadcastChannel(name));
      channels.forEach((each, i) => (each.onmessage = ({ data }) => seen.push([i, data.n++])));
      channels[0].postMessage({ n: 1 });
      channels[3].close();
      await new Promise((resolve) => setTimeout(resolve, 5));
      return seen;
    });
    assert.deepEqual(seen, [
      [1, 1],
      [4, 1],
    ]);
    assert.equal(other.evalSync('heard'), 0);
  });

  it('does the same whatever a script has done to the built-ins', async () => {
    const use = `((structuredClone, Blob, URL, MessageChannel, Promise, ArrayBuffer, get) => () => {
      let text = '';
      try {
        structuredClone({ a: [new Blob(), new URL('http://a/')] });
      } catch (error) {
        text += get.message(error);
      }
      const channel = new MessageChannel(), buffer = new ArrayBuffer(1);
      const options = { __proto__: null, transfer: [buffer] };
      get.post(get.port1(channel), [buffer, 'sent'], options);
      return new Promise((done) => get.listen(get.port2(channel), (event) => done(text + get.data(event)[1])));
    })(structuredClone, Blob, URL, MessageChannel, Promise, ArrayBuffer, ((of) => ({
      message: of(DOMException, 'message'), port1: of(MessageChannel, 'port1'), port2: of(MessageChannel, 'port2'),
      post: of(MessagePort, 'postMessage', 'value'), listen: of(MessagePort, 'onmessage', 'set'), data: of(MessageEvent, 'data'),
    }))((type, key, kind = 'get') => Function.prototype.call.bind(Object.getOwnPropertyDescriptor(type.prototype, key)[kind])))`;
    const text = await assertSealed(create, ['clone', 'messaging'], use);
    assert.match(text, /It is at value\.a\[1]sent$/);
  });
});
