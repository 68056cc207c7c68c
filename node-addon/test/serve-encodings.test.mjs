// What a site does as workerd does, beyond what serve-workerd.test.mjs can compare.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { it } from 'node:test';
import * as zlib from 'node:zlib';
import { assertSealed } from './sealed/support.mjs';
import { serve, site } from './serving.mjs';
import { onOneBackend } from './support.mjs';

const CODINGS = {
  gzip: [zlib.gzipSync, zlib.gunzipSync, zlib.createGunzip],
  br: [zlib.brotliCompressSync, zlib.brotliDecompressSync, zlib.createBrotliDecompress],
};
/** It returns the request's body, whole or as a stream, and says that it has the coding in the path. */
const ECHO = site(`const [, coding, form] = new URL(request.url).pathname.split('/');
  const body = form === 'whole' ? await request.bytes() : request.body.pipeThrough(new TransformStream());
  return new Response(body, { headers: { 'content-encoding': coding } })`);
const noise = (outputLength) => createHash('shake128', { outputLength }).digest();

onOneBackend(({ isolation, create }) => {
  it('compresses a body once, whether or not the site has', async (context) => {
    const { url } = await serve(context, { 'a/index.js': ECHO }, { isolation });
    const texts = [
      '',
      'hello, world',
      'how é '.repeat(20_000),
      '{"a":1}',
      '<p>',
      '\0asm\x01\0\0\0',
    ];
    for (const [coding, [encode, decode]] of Object.entries(CODINGS)) {
      for (const plain of [...texts.map((text) => Buffer.from(text)), noise(150_000)]) {
        for (const form of ['whole', 'stream']) {
          for (const sent of [plain, encode(plain)]) {
            const sending = request(`${url}/a/${coding}/${form}`, { method: 'PUT' }).end(sent);
            const got = await buffer((await once(sending, 'response'))[0]);
            const name = `${coding}, ${form}, ${sent.toString('hex', 0, 8)}`;
            assert.ok(decode(got).equals(plain), name);
            assert.ok(sent === plain || got.equals(sent), name);
          }
        }
      }
    }
  });

  it('holds back no chunk of a stream that it compresses', async (context) => {
    const { url } = await serve(context, { 'a/index.js': ECHO }, { isolation });
    for (const [coding, [, , createDecoder]] of Object.entries(CODINGS)) {
      const sending = request(`${url}/a/${coding}/stream`, { method: 'PUT' });
      sending.write('data: 1\n\n');
      const [response] = await once(sending, 'response');
      const chunks = response.pipe(createDecoder()).setEncoding('utf8')[Symbol.asyncIterator]();
      assert.equal((await chunks.next()).value, 'data: 1\n\n');
      sending.end('data: 2\n\n');
      assert.equal((await chunks.next()).value, 'data: 2\n\n');
      assert.ok((await chunks.next()).done);
    }
  });

  it("takes any text in a header while a site loads, and keeps a tenant's headers standard", async (context) => {
    const source = `const headers = new Headers({ x: '€' }); ${site('return new Response(null, { headers })')}`;
    const { get } = await serve(context, { 'a/index.js': source }, { isolation });
    assert.equal((await get('/a/')).headers.x, '\xe2\x82\xac');
    assert.throws(() => create().evalSync(`new Headers({ x: '€' })`), /not a header's value/);
  });

  it('has identity streams whatever a script has replaced', async () => {
    const use = async () => {
      let text = '';
      for (const length of [2, 3, 4]) {
        const { readable, writable } = new globalThis.FixedLengthStream(length);
        const writer = writable.getWriter();
        for (const chunk of ['é', new ArrayBuffer(1)]) writer.write(chunk).catch(() => {});
        writer.close().catch(() => {});
        text += await new Response(readable).bytes().then(
          (bytes) => `${bytes.length} `,
          (error) => `${error.name} `,
        );
      }
      return text;
    };
    assert.equal(await assertSealed(create, ['identity-streams'], use), 'TypeError 3 TypeError ');
  });
});
