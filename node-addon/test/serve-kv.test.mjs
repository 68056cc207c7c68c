// The key-value binding in examples/bindings, on a real Redis.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { createClient } from 'redis';
import { kvNamespace } from '../../examples/bindings/kv.mjs';
import { Store } from '../../examples/bindings/store.mjs';
import { startRedis } from './redis.mjs';
import { eventually } from './serving.mjs';
import { MB, onOneBackend } from './support.mjs';

async function open(context) {
  let store;
  context.after(() => store.close());
  const redis = await startRedis(context);
  store = new Store(redis.url);
  await eventually(() => store.claim('ready', 1).catch(() => false));
  return { redis, store };
}

const namesOf = ({ keys }) => keys.map(({ name }) => name);

onOneBackend(({ create }) => {
  /** Runs `script` in a tenant that has a namespace as `KV`. */
  async function run(context, script, options) {
    const { store } = await open(context);
    const KV = kvNamespace(store, 'site', options);
    const tenant = create({ globals: { KV }, memoryMb: 512 });
    tenant.evalSync('var why = (promise) => promise.then(() => "no error", (e) => e.message)');
    return tenant.eval(`(${script})(KV, why)`);
  }

  it('stores each kind of value, and gives it back as each type', async (context) => {
    const result = await run(context, async (KV) => {
      const bytes = Uint8Array.of(0, 10, 255, 10, 128);
      await KV.put('text', '\ufeff\nnaïve 🫏\n');
      await KV.put('json', '{"a":[1]}', { metadata: { line: 'one\ntwo' } });
      await KV.put(7, 8);
      await KV.put('empty', '');
      await KV.put('buffer', bytes.buffer);
      await KV.put('view', new DataView(bytes.buffer, 1, 2));
      await KV.put('stream', new Blob([bytes, 'x'.repeat(300_000)]).stream());
      const stream = await KV.get('stream', { type: 'stream', cacheTtl: 60 });
      await KV.delete('stream');
      await KV.delete('never');
      return {
        texts: await Promise.all(['text', '7', 'empty', 'stream'].map((key) => KV.get(key))),
        json: await KV.getWithMetadata('json', 'json'),
        missing: await KV.getWithMetadata('missing'),
        buffer: [...new Uint8Array(await KV.get('buffer', 'arrayBuffer'))],
        view: [...new Uint8Array(await KV.get('view', { type: 'arrayBuffer' }))],
        streamed: (await new Response(stream).bytes()).length,
        emptyStream: await new Response(await KV.get('empty', 'stream')).text(),
        bulk: await KV.get(['json', 'missing', '7'], 'json'),
        bulkWithMetadata: await KV.getWithMetadata(['7', 'missing']),
      };
    });
    assert.deepEqual(result, {
      texts: ['\ufeff\nnaïve 🫏\n', '8', '', null],
      json: { value: { a: [1] }, metadata: { line: 'one\ntwo' }, cacheStatus: null },
      missing: { value: null, metadata: null, cacheStatus: null },
      buffer: [0, 10, 255, 10, 128],
      view: [10, 255],
      streamed: 300_005,
      emptyStream: '',
      bulk: new Map([['json', { a: [1] }]]).set('missing', null).set('7', 8),
      bulkWithMetadata: new Map([['7', { value: '8', metadata: null }]]).set('missing', null),
    });
  });

  it('takes what is at each limit, and says why it refuses the rest', async (context) => {
    const results = await run(context, async (KV, why) => {
      let doubling = [];
      for (let i = 0; i < 64; i++) doubling = [doubling, doubling];
      let cancelled = false;
      const endless = new ReadableStream({
        pull: (output) => output.enqueue(new Uint8Array(2 ** 20)),
        cancel: () => void (cancelled = true),
      });
      const largest = new Uint8Array(25 * 2 ** 20);
      return [
        [/no error/, await why(KV.put('é'.repeat(256), largest, { metadata: 'x'.repeat(1022) }))],
        [/^26214400$/, `${(await KV.get('é'.repeat(256), 'arrayBuffer')).byteLength}`],
        [/^1022$/, `${(await KV.list()).keys[0].metadata.length}`],
        [/25 MiB together/, await why(KV.get(['é'.repeat(256), 'é'.repeat(256)]))],
        [/512 bytes/, await why(KV.get(`${'é'.repeat(256)}x`))],
        [/empty/, await why(KV.put('', 'x'))],
        [/'\.\.'/, await why(KV.delete('..'))],
        [/surrogate/, await why(KV.put('\ud800', 'x'))],
        [/25 MiB/, await why(KV.put('a', new Uint8Array(largest.length + 1)))],
        [/25 MiB true/, `${await why(KV.put('a', endless))} ${cancelled}`],
        [/must be bytes/, await why(KV.put('a', ReadableStream.from(['text'])))],
        [/must be a string, an/, await why(KV.put('a', {}))],
        [/1024 bytes/, await why(KV.put('a', 'x', { metadata: 'x'.repeat(1023) }))],
        [/1024 bytes/, await why(KV.put('a', 'x', { metadata: doubling }))],
        [/expirationTtl .* 60/, await why(KV.put('a', 'x', { expirationTtl: 59 }))],
        [/expiration must/, await why(KV.put('a', 'x', { expiration: Date.now() / 1000 }))],
        [/expiration must/, await why(KV.put('a', 'x', { expiration: Date.now() }))],
        [/type must/, await why(KV.get('a', 'toString'))],
        [/type must/, await why(KV.get(['a'], 'stream'))],
        [/100 keys/, await why(KV.get(Array(101).fill('a')))],
        [/limit must/, await why(KV.list({ limit: 1001 }))],
        [/cursor must/, await why(KV.list({ cursor: '!' }))],
        [/^null$/, `${await KV.get('a')}`],
        [/no error/, await why(KV.put('a', `[${'{},'.repeat(300_000)}0]`))],
        [/as text/, await why(KV.get('a', 'json'))],
      ];
    });
    for (const [expected, message] of results) assert.match(message, expected);
  });
});

it('lists by prefix in the order of UTF-8, a page at a time', async (context) => {
  const KV = kvNamespace((await open(context)).store, 'site');
  const sorted = ['a', 'a*', 'a/1', 'a/10', 'a/2', 'a[', 'aé', 'a\uffff', 'a🫏'];
  for (const key of ['b', 'A', ...sorted.toReversed()]) await KV.put(key, '');
  const pages = [];
  for (let cursor; !pages.at(-1)?.list_complete; { cursor } = pages.at(-1)) {
    pages.push(await KV.list({ prefix: 'a', limit: 3, cursor }));
    await KV.delete(pages.at(-1).keys.at(-1).name);
  }
  assert.deepEqual(pages.map(namesOf), [sorted.slice(0, 3), sorted.slice(3, 6), sorted.slice(6)]);
  assert.deepEqual(namesOf(await KV.list({ prefix: 'a*' })), ['a*']);
  const expiration = Math.floor(Date.now() / 1000) + 3600;
  await KV.put('b', '', { expiration, metadata: [0] });
  assert.deepEqual(await KV.list({ prefix: 'b' }), {
    keys: [{ name: 'b', expiration, metadata: [0] }],
    list_complete: true,
    cacheStatus: null,
  });
  await KV.put('b', '');
  assert.deepEqual((await KV.list({ prefix: 'b' })).keys, [{ name: 'b' }]);
});

it('keeps namespaces apart, whatever they and their keys are called', async (context) => {
  const { store } = await open(context);
  const names = ['a', 'a:b', 'a}:key:b', 'a%3a;b', '*', '[a]', '\ud800', '\ud801', '\ufffd', ''];
  const keys = ['b:c', 'b}:key:c', 'c', 'sizes'];
  for (const [i, name] of names.entries()) {
    for (const key of keys) await kvNamespace(store, name).put(key, `${i} ${key}`);
  }
  for (const [i, name] of names.entries()) {
    // The control: a second binding of the same name does see the keys.
    const KV = kvNamespace(store, name);
    assert.deepEqual(await KV.get(keys), new Map(keys.map((key) => [key, `${i} ${key}`])));
    assert.deepEqual(namesOf(await KV.list()), keys);
  }
});

it('holds a namespace to its quota, which expiry and deletion give back', async (context) => {
  const { store, redis } = await open(context);
  const KV = kvNamespace(store, 'site', { quotaMb: 1, minTtl: 1 });
  const large = 'x'.repeat(0.6 * MB);
  await KV.put('first', large);
  await assert.rejects(KV.put('second', large), /store is full/);
  await kvNamespace(store, 'other', { quotaMb: 1 }).put('second', large);
  await KV.put('first', large, { expirationTtl: 1 });
  await eventually(async () => (await KV.get('first')) === null);
  await KV.put('second', large);
  assert.deepEqual(namesOf(await KV.list()), ['second']);
  await KV.delete('second');
  const puts = Array.from({ length: 2500 }, (_, i) => KV.put(`key ${i}`, ''));
  const stored = (await Promise.allSettled(puts)).filter(({ status }) => status === 'fulfilled');
  assert.ok(stored.length > 1500 && stored.length < 2048, `${stored.length} empty values fit`);

  const client = await createClient({ url: redis.url }).connect();
  await client.configSet('maxmemory', '1');
  client.destroy();
  context.mock.method(console, 'error', () => {});
  await assert.rejects(KV.put('key 0', 'x'), /unavailable/);
  assert.match(console.error.mock.calls[0].arguments[0], /OOM/);
  assert.equal(await KV.get('key 0'), '');
});

it('bounds what the host holds for unread streams and unfinished puts', async (context) => {
  const KV = kvNamespace((await open(context)).store, 'site');
  const value = Buffer.alloc(22 * MB, 'abcdefg');
  await KV.put('key', value);
  const streams = [];
  for (let i = 0; i < 4; i++) streams.push(await KV.get('key', 'stream'));
  const read = async (stream) => Buffer.from(await new Response(stream).arrayBuffer());
  assert.ok(value.equals(await read(streams[2])));
  await KV.put('key', 'changed');
  await assert.rejects(read(streams[3]), /has changed/);
  assert.ok(value.equals(await read(streams[0])));

  const stalled = () => new ReadableStream({ start: (output) => output.enqueue(value) });
  const puts = Array.from({ length: 6 }, () => KV.put('key', stalled()));
  await assert.rejects(Promise.race(puts), /128 MiB/);
});

it('fails while Redis is down or hangs, and then recovers', async (context) => {
  const { store, redis } = await open(context);
  context.mock.method(console, 'error', () => {});
  const KV = kvNamespace(store, 'site');
  const unavailable = { message: 'The store is unavailable' };
  const recovered = () => eventually(async () => (await KV.get('key').catch(String)) === 'kept');
  await KV.put('key', 'kept');
  await redis.stop();
  await assert.rejects(KV.get('key'), unavailable);
  await assert.rejects(KV.put('key', 'lost'), unavailable);
  const late = new Store(redis.url);
  context.after(() => late.close());
  await late.attempted();
  await redis.start();
  await recovered();
  await eventually(() => late.claim('late', 1).catch(() => false));
  redis.signal('SIGSTOP');
  const gets = Array.from({ length: 100 }, () => KV.get('key'));
  await Promise.all(gets.map((get) => assert.rejects(get, unavailable)));
  redis.signal('SIGCONT');
  await recovered();
});
