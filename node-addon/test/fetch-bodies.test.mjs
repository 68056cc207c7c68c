// Blob, File, FormData, the URLs that need no network, and streaming Wasm. The web-platform-tests
// cover the standards' details.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { assertSealed } from './sealed/support.mjs';
import { serve, site } from './serving.mjs';
import { onOneBackend } from './support.mjs';

const RUNS = { seed: 14, numRuns: 60 };
const NO_NETWORK = { fetch: { allowedOrigins: [] } };

/** These two run in the host and in a tenant. An entry is a name, and text or else a file. */
async function encode(entries) {
  const form = new FormData();
  for (const [name, value] of entries) {
    form.append(
      name,
      typeof value === 'string' ? value : new File([value.bytes], value.name, value),
    );
  }
  const response = new Response(form);
  return [response.headers.get('content-type'), new Uint8Array(await response.arrayBuffer())];
}

async function decode(type, body) {
  const entries = [];
  for (const [key, value] of await new Response(body, {
    headers: { 'content-type': type },
  }).formData()) {
    if (typeof value === 'string') entries.push([key, value]);
    else
      entries.push([
        key,
        { name: value.name, type: value.type, bytes: new Uint8Array(await value.arrayBuffer()) },
      ]);
  }
  return entries;
}

/** It names nothing outside itself, and no built-in that a script could replace. */
async function useEverything() {
  globalThis.web ??= { Blob, File, FormData, Headers, Request, Response, fetch };
  const { web } = globalThis;
  const file = new web.File(['a\r\n', new web.Blob(['é'])], 'n"', {
    __proto__: null,
    endings: 'native',
  });
  const form = new web.FormData();
  form.append('a', '1');
  form.set('file', file.slice(1), 'other');
  form.set('a', 'é');
  const request = new web.Request('https://a.test', {
    __proto__: null,
    method: 'PUT',
    body: form,
    cache: 'reload',
  });
  const copy = await request.clone().formData();
  let text = `${request.cache} ${await file.text()} ${await copy.get('file').text()}`;
  copy.forEach((value, name) => (text += ` ${name}`));
  text += ` ${new web.Headers({ __proto__: null, b: 1, a: 2 }).keys().next().value}`;
  const encoded = await web.fetch('data:application/x-www-form-urlencoded,a=%C3%A9+b');
  text += ` ${(await encoded.formData()).get('a')}`;
  const integrity = 'sha256-LXEWQrcmsEQBYnyp+6wy9chTD7GQPMTbAiWHF5IaSIE=';
  const checked = await web.fetch('data:A/b; c="d\\e";base64,eA==', { __proto__: null, integrity });
  text += ` ${(await checked.blob()).type}`;
  const referrer = 'https://b.test/page';
  const key = (web.key ??= Symbol.for('undici.globalDispatcher.1'));
  const dispatcher = { dispatch: (options, handler) => globalThis[key].dispatch(options, handler) };
  text += ` ${await (await web.fetch('https://a.test', { __proto__: null, referrer, dispatcher })).text()}`;
  const compiling = (web.instantiate ??= WebAssembly.instantiateStreaming);
  const { instance } = await compiling(web.fetch('data:application/wasm;base64,AGFzbQEAAAA='));
  return `${text} ${typeof instance}`;
}

onOneBackend(({ create, isolation }) => {
  function withCodecs() {
    const tenant = create();
    tenant.evalSync(`${encode}; ${decode}; 0`);
    return tenant;
  }

  it('cuts and joins blobs as their bytes would be', async () => {
    const tenant = create();
    tenant.evalSync(`async function cut(parts, start, end) {
      const blob = new Blob(parts.map((part, i) => (i % 2 ? new Blob([part]) : part))).slice(start, end);
      (await blob.bytes()).fill(0);
      for await (const chunk of blob.stream()) chunk.fill(0);
      for (const part of parts) part.fill?.(0);
      return [blob.size, await blob.bytes(), await new Response(blob.stream()).bytes()];
    }`);
    const long = fc.nat(255).map((n) => Uint8Array.from({ length: 40_000 }, (_, i) => i + n));
    const parts = fc.array(fc.oneof(fc.string({ unit: 'binary' }), fc.uint8Array(), long), {
      maxLength: 6,
    });
    const offset = fc.oneof(fc.integer({ min: -20, max: 20 }), fc.integer({ min: -1e5, max: 1e5 }));
    const check = async (given, start, end) => {
      const right = new Uint8Array(Buffer.concat(given.map((part) => Buffer.from(part)))).slice(
        start,
        end,
      );
      assert.deepEqual(await tenant.call('cut', [given, start, end]), [right.length, right, right]);
    };
    await fc.assert(fc.asyncProperty(parts, offset, offset, check), RUNS);
  });

  it("writes forms that it and Node's parser read, and reads those that Node writes", async () => {
    const tenant = withCodecs();
    const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), minLength: 1 });
    const plain = textOf('a', 'é', '😀', ' b', '-', '=', ';');
    const entriesOf = (name) => {
      const bytes = fc.uint8Array({ max: 47 });
      const file = fc.record(
        { name, type: fc.constantFrom('a/b', 'text/csv'), bytes },
        { noNullPrototype: true },
      );
      return fc.array(fc.tuple(name, fc.oneof(textOf('x', 'é', '\r\n', '--', '"'), file)), {
        minLength: 1,
      });
    };
    const withNode = async (entries) => {
      assert.deepEqual(await decode(...(await tenant.call('encode', [entries]))), entries);
      assert.deepEqual(await tenant.call('decode', await encode(entries)), entries);
    };
    await fc.assert(fc.asyncProperty(entriesOf(plain), withNode), RUNS);
    const alone = async (entries) =>
      assert.deepEqual(
        await tenant.call('decode', await tenant.call('encode', [entries])),
        entries,
      );
    await fc.assert(
      fc.asyncProperty(entriesOf(textOf('a', '"', '\r\n', '\\', '; name=')), alone),
      RUNS,
    );
  });

  it('reads the multipart of other clients, and says why it cannot', async () => {
    const tenant = withCodecs();
    const read = (...lines) =>
      tenant.call('decode', ['Multipart/Form-Data; boundary="B:"', lines.join('\r\n')]);
    const file = (name, type, text) => ({ name, type, bytes: new TextEncoder().encode(text) });
    const disposition = 'content-disposition: form-data;';
    const lines = [
      ...['a preamble', '--B: \t', `${disposition} name=token`, '', '\ufeffone', '--B:x'],
      ...['--B:', `${disposition} name="say \\"hi\\""`, ''],
      ...['--B:', disposition, ` filename=x; filename*=UTF-8''%C3%A9; NAME="f"`, '', ''],
      ...['--B:', `${disposition} name="none"; filename=""`, 'Content-Type: A/b', '', ''],
      ...['--B:', `${disposition} name="old"`, 'Content-Transfer-Encoding: BASE64', '', 'eH', 'k='],
      ...['--B:--', 'an epilogue'],
    ];
    assert.deepEqual(await read(...lines), [
      ['token', '\ufeffone\r\n--B:x'],
      ['say "hi"', ''],
      ['f', file('é', 'text/plain', '')],
      ['none', file('', 'a/b', '')],
      ['old', 'xy'],
    ]);
    assert.deepEqual(await read('--B:--'), []);
    for (const [message, ...bad] of [
      [/lacks a boundary/, ''],
      [/lacks a boundary/, '--B:', `${disposition} name=cut`, '', 'off'],
      [/do not end/, '--B:', `${disposition} name=a`, '--B:--'],
      [/no Content-Disposition/, '--B:', `${disposition} filename=a`, '', '', '--B:--'],
      [/has no name/, '--B:', 'nonsense', '', '', '--B:--'],
    ]) {
      await assert.rejects(read(...bad), { name: 'TypeError', message });
    }
    await assert.rejects(tenant.call('decode', ['multipart/form-data', '']), /has no boundary/);
    await assert.rejects(tenant.call('decode', ['text/plain', 'a=b']), /Content-Type must be/);
    assert.deepEqual(
      await tenant.call('decode', ['application/x-www-form-urlencoded', '?a=%C3%A9+b&c']),
      [
        ['?a', 'é b'],
        ['c', ''],
      ],
    );
  });

  it("reads a client's upload in a site, and answers with its file", async (context) => {
    const entry = site(`return new Response((await request.formData()).get('file'))`);
    const { get } = await serve(context, { 'a/index.js': entry }, { isolation });
    const bytes = '\r\n--é'.repeat(50_000);
    const [type, body] = await encode([['file', { name: 'n', type: 'a/b', bytes }]]);
    const { headers, ...answer } = await get('/a', {
      method: 'POST',
      headers: { 'content-type': type },
      body,
    });
    assert.deepEqual(
      [answer.body === bytes, headers['content-type'], headers['content-length']],
      [true, 'a/b', '300000'],
    );
  });

  it("leaves a script's chunks attached when a request takes another's body", async () => {
    const sizes = await create().eval(`(async () => {
      const chunk = new Uint8Array(3), body = ReadableStream.from([new Uint8Array(), chunk]);
      const { value } = await new Request(new Request('https://a.test', { method: 'PUT', body })).body.getReader().read();
      return [value.length, chunk.length, body.locked];
    })()`);
    assert.deepEqual(sizes, [3, 3, true]);
  });

  it('fetches data: and blob: URLs with no origin allowed', async () => {
    const tenant = create(NO_NETWORK);
    tenant.evalSync(`const url = URL.createObjectURL(new Blob(['abcdef'], { type: 'a/b' }))`);
    const read = (source) =>
      tenant.eval(
        `fetch(${source}).then(async (r) => [r.status, r.headers.get('content-type'), await r.text()])`,
      );
    assert.deepEqual(await read(`'data:,a%20%é#b'`), [200, 'text/plain;charset=US-ASCII', 'a %é']);
    assert.deepEqual(await read(`'data:A/b;base64,eA%3D='`), [200, 'a/b', 'x']);
    await assert.rejects(read(`'data:;base64,x'`), { name: 'TypeError' });
    assert.deepEqual(await read(`url + '#part'`), [200, 'a/b', 'abcdef']);
    for (const [range, right] of Object.entries({ '1-2': 'bc', '4-': 'ef', '-1': 'f' })) {
      assert.deepEqual(await read(`url, { headers: { range: 'bytes=${range}' } }`), [
        206,
        'a/b',
        right,
      ]);
    }
    await assert.rejects(read(`url, { headers: { range: 'bytes=6-' } }`), /has no range/);
    await assert.rejects(read('(URL.revokeObjectURL(url), url)'), /found no blob/);
  });

  it('compiles Wasm from a response', async () => {
    const tenant = create();
    // It exports `f`, which it imports as `a.b`.
    tenant.evalSync(`const bytes = Uint8Array.fromHex('0061736d010000000105016000017f0207010161016200000705010166' + '0000');
      const wasm = (body, init) => new Response(body, { headers: { 'content-type': 'application/wasm' }, ...init })`);
    const streamed = `WebAssembly.instantiateStreaming(
      Promise.resolve(wasm(ReadableStream.from([bytes.slice(0, 9), bytes.slice(9)]))), { a: { b: () => 7 } })
      .then(({ module, instance }) => [module instanceof WebAssembly.Module, instance.exports.f()])`;
    assert.deepEqual(await tenant.eval(streamed), [true, 7]);
    for (const [source, expected] of [
      ['bytes', /must be a Response/],
      ['new Response(bytes)', /must be application\/wasm/],
      ['wasm(bytes, { status: 404 })', /status 404/],
      ['wasm(bytes.slice(1))', { name: 'CompileError' }],
    ]) {
      await assert.rejects(tenant.eval(`WebAssembly.compileStreaming(${source})`), expected);
    }
  });

  it('uses nothing that a script has replaced', async () => {
    const parts =
      'blob dispatcher form-data http integrity local-urls mime referrer wasm-streaming'.split(' ');
    const onRequest = ({ headers }) => new Response(headers.get('referer'));
    const options = { fetch: { allowedOrigins: ['https://a.test'], onRequest } };
    assert.equal(
      await assertSealed(create, parts, useEverything, options),
      'reload a\né \né a file a é b a/b;c=de https://b.test/ object',
    );
  });
});
