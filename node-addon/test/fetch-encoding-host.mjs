// Run by fetch-client.test.mjs on each Node. A site relays encoded responses in several ways, and
// what its client gets must decode, by its own headers, to what the server meant.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { get } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from 'node:zlib';
import * as zlib from 'node:zlib';
import { listen, serve, site } from './serving.mjs';

const PLAIN = Buffer.from('stock list');
/** One frame, with one block that is not compressed. */
const ZSTD = Buffer.from([
  0x28,
  0xb5,
  0x2f,
  0xfd,
  0x20,
  PLAIN.length,
  1 + 8 * PLAIN.length,
  0,
  0,
  ...PLAIN,
]);
const hasZstd = 'createZstdDecompress' in zlib;
const sixTimes = Array(6).fill('gzip');

/** The coding, the bytes, whether the tenant gets them decoded, and the status. */
const CASES = [
  ['gzip', gzipSync(PLAIN), true],
  ['X-GZIP', gzipSync(PLAIN), true],
  ['deflate', deflateSync(PLAIN), true],
  ['deflate', deflateRawSync(PLAIN), true],
  ['br', brotliCompressSync(PLAIN), true],
  ['gzip, br', brotliCompressSync(gzipSync(PLAIN)), true],
  [['br', 'identity', 'gzip'], gzipSync(brotliCompressSync(PLAIN)), true],
  ['zstd', ZSTD, hasZstd],
  ['zstd, gzip', gzipSync(ZSTD), hasZstd],
  ['identity', PLAIN, false],
  ['unknown', PLAIN.toReversed(), false],
  ['unknown, gzip', gzipSync(PLAIN), false],
  [sixTimes.join(', '), sixTimes.reduce((bytes) => gzipSync(bytes), PLAIN), false],
  ['gzip', gzipSync(PLAIN).subarray(3, 12), false, 206],
];

const RELAY = site(`
  const { pathname, searchParams } = new URL(request.url);
  const upstream = await fetch(new Request(env.origin + pathname, request));
  const { status, headers } = upstream;
  switch (searchParams.get('how')) {
    case 'itself': return upstream;
    case 'clone': return upstream.clone();
    case 'copy': return new Response(upstream.body, upstream);
    case 'piped': return new Response(upstream.body.pipeThrough(new TransformStream()), upstream);
    case 'whole': return new Response(await upstream.blob(), { status, headers: [...headers] });
  }`);

const undo = [];
const context = { after: (action) => undo.push(action) };
const origin = await listen(context, ({ url, headers }, response) => {
  if (url === '/accepted') return response.end(headers['accept-encoding']);
  const [coding, bytes, , status] = CASES[url.slice(1)];
  const head = { 'content-encoding': coding, 'content-length': bytes.length };
  return response.writeHead(headers.status ?? status ?? 200, head).end(bytes);
});

for (const onRequest of [undefined, (request, next) => next(request)]) {
  const { url } = await serve(
    context,
    { 'a/index.js': RELAY, 'a/donky.json': { allowedOrigins: [origin], env: { origin } } },
    { isolation: process.argv[2], fetch: { onRequest } },
  );
  async function ask(path, options, how = 'itself') {
    const [response] = await once(get(`${url}/a/${path}?how=${how}`, options), 'response');
    const { 'content-encoding': coding, 'content-length': length } = response.headers;
    return { status: response.statusCode, coding, length, body: await buffer(response) };
  }

  for (const [i, [coding, bytes, decoded, status = 200]] of CASES.entries()) {
    const right = decoded
      ? { coding: undefined, body: PLAIN }
      : { coding, body: Buffer.from(bytes) };
    for (const how of i < 2 || !decoded
      ? ['itself', 'clone', 'copy', 'piped', 'whole']
      : ['copy']) {
      const { length, ...got } = await ask(i, {}, how);
      assert.deepEqual(got, { status, ...right }, `${coding} ${how}`);
      assert.equal(Number(length ?? got.body.length), got.body.length);
    }
    const head = await ask(i, { method: 'HEAD' });
    assert.deepEqual(
      [head.coding, head.length],
      [right.coding, decoded ? undefined : `${bytes.length}`],
    );
  }
  for (const status of [204, 304]) {
    const empty = { status, coding: undefined, length: undefined, body: Buffer.alloc(0) };
    assert.deepEqual(await ask(0, { headers: { status } }, 'copy'), empty);
  }
  const { body } = await ask('accepted', { headers: { 'accept-encoding': 'zstd;q=1, gzip, br' } });
  assert.equal(String(body), hasZstd ? 'zstd;q=1, gzip, br' : 'gzip, br');
}
for (const action of undo) action();
console.log(CASES.length);
