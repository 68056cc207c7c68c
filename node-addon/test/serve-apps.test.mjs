// Apps as people write them for Cloudflare Workers, on libraries that are copied from node_modules.
import assert from 'node:assert/strict';
import { createHash, generateKeyPairSync, randomBytes, sign, verify } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { buffer, text } from 'node:stream/consumers';
import { it } from 'node:test';
import { gunzipSync, gzipSync, inflateSync } from 'node:zlib';
import { copyPackages, listen, serve } from './serving.mjs';
import { onOneBackend } from './support.mjs';

const REACT = ['react', 'react-dom', 'scheduler'];
const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

async function bytesAt(url, options) {
  const [response] = await once(request(url, options).end(options?.body), 'response');
  return { status: response.statusCode, headers: response.headers, body: await buffer(response) };
}

onOneBackend(({ isolation }) => {
  async function start(context, packages, files) {
    const named = Object.entries(files).map(([name, content]) => [`app/${name}`, content]);
    context.after(() => assert.deepEqual(server.logged('error'), []));
    const server = await serve(context, Object.fromEntries(named), { isolation });
    copyPackages(server.folder, 'app', packages);
    return { ...server, url: `${server.url}/app` };
  }
  const startHono = (context, routes, config = {}) =>
    start(context, ['hono'], {
      'index.ts': `import { Hono } from 'hono'; const app = new Hono(); ${routes}; export default app;`,
      'donky.json': config,
    });

  it('reads forms and their files with Hono', async (context) => {
    const { url } = await startHono(
      context,
      `import { bodyLimit } from 'hono/body-limit';
      import { sha256 } from 'hono/utils/crypto';
      const show = async (value) => Array.isArray(value) ? Promise.all(value.map(show))
        : value instanceof File ? [value.name, value.type, await sha256(await value.arrayBuffer())] : value;
      app.post('/', bodyLimit({ maxSize: 2 ** 20 }), async (c) =>
        c.json(await show(Object.entries(await c.req.parseBody({ all: true })))))`,
    );
    const post = (body, init) => fetch(url, { method: 'POST', body, ...init });
    const plain = await post(new URLSearchParams('town=Malmö C&tag=a&tag=b'));
    assert.deepEqual(await plain.json(), [
      ['town', 'Malmö C'],
      ['tag', ['a', 'b']],
    ]);
    for (const size of [0, 10, 300_000]) {
      const [form, bytes] = [new FormData(), randomBytes(size)];
      form.append('note', 'é😀');
      form.append('file', new File([bytes], 'résumé.bin', { type: 'application/x-test' }));
      const expected = [
        ['note', 'é😀'],
        ['file', ['résumé.bin', 'application/x-test', sha256(bytes)]],
      ];
      assert.deepEqual(await (await post(form)).json(), expected);
      const { body, headers } = new Response(form);
      assert.deepEqual(await (await post(body, { headers, duplex: 'half' })).json(), expected);
    }
  });

  it('compresses once with Hono', async (context) => {
    const { url } = await startHono(
      context,
      `import { compress } from 'hono/compress';
      import { etag } from 'hono/etag';
      app.use('/tagged/*', etag());
      app.use(compress());
      app.get('/*', (c) => c.text('é, '.repeat(Number(c.req.query('n')))))`,
    );
    const decoders = { gzip: gunzipSync, deflate: inflateSync, identity: (bytes) => bytes };
    for (const [coding, decode] of Object.entries(decoders)) {
      for (const path of ['/?n=0', '/?n=500', '/?n=100000', '/tagged/?n=500']) {
        const got = await bytesAt(url + path, { headers: { 'accept-encoding': coding } });
        assert.equal(got.headers['content-encoding'] ?? 'identity', coding);
        assert.equal(String(decode(got.body)), 'é, '.repeat(path.split('=')[1]));
      }
    }
  });

  it('signs and checks RS256 tokens with Hono', async (context) => {
    const encodings = {
      publicKeyEncoding: { type: 'spki', format: 'pem' },
      privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
    };
    const env = generateKeyPairSync('rsa', { modulusLength: 2048, ...encodings });
    const { url } = await startHono(
      context,
      `import { jwt, sign } from 'hono/jwt';
      app.get('/token', async (c) => c.text(await sign({ sub: 'zoë' }, c.env.privateKey, 'RS256')));
      app.use('/me', (c, next) => jwt({ secret: c.env.publicKey, alg: 'RS256' })(c, next));
      app.get('/me', (c) => c.json(c.get('jwtPayload')))`,
      { env },
    );
    const [head, claims, signature] = (await (await fetch(`${url}/token`)).text()).split('.');
    const signed = Buffer.from(`${head}.${claims}`);
    assert.ok(verify('sha256', signed, env.publicKey, Buffer.from(signature, 'base64url')));

    const me = (token) => fetch(`${url}/me`, { headers: { authorization: `Bearer ${token}` } });
    const other = `${head}.${Buffer.from('{"sub":"ann"}').toString('base64url')}`;
    const right = sign('sha256', Buffer.from(other), env.privateKey).toString('base64url');
    assert.deepEqual(await (await me(`${other}.${right}`)).json(), { sub: 'ann' });
    assert.equal((await me(`${other}.${signature}`)).status, 401);
  });

  it('answers other origins with Hono', async (context) => {
    const { url } = await startHono(
      context,
      `import { cors } from 'hono/cors';
      app.use(cors({ origin: 'https://a.example', credentials: true }));
      app.put('/', (c) => c.json({}))`,
    );
    const from = (origin, method) =>
      bytesAt(url, { method, headers: { origin, 'access-control-request-headers': 'x-key' } });
    const { status, headers } = await from('https://a.example', 'OPTIONS');
    assert.deepEqual([status, headers['access-control-allow-headers']], [204, 'x-key']);
    const allowed = async (origin) =>
      (await from(origin, 'PUT')).headers['access-control-allow-origin'];
    assert.equal(await allowed('https://a.example'), 'https://a.example');
    assert.equal(await allowed('https://b.example'), undefined);
  });

  it('proxies with Hono', async (context) => {
    const origin = await listen(context, async (incoming, response) => {
      const body = await buffer(incoming);
      if (incoming.url === '/login') {
        response.writeHead(303, { location: '/home', 'set-cookie': ['a=1', 'b=2'] }).end();
      } else {
        response.setHeader('content-encoding', 'gzip');
        response.end(gzipSync([incoming.method, incoming.headers.cookie, sha256(body)].join()));
      }
    });
    const { url } = await startHono(
      context,
      `import { proxy } from 'hono/proxy';
      app.all('/login', (c) => proxy(c.env.origin + '/login', { ...c.req, redirect: 'manual' }));
      app.all('/', (c) => proxy(c.env.origin, { ...c.req, headers: c.req.header() }))`,
      { allowedOrigins: [origin], env: { origin } },
    );
    for (const body of [Buffer.alloc(0), Buffer.from('short'), randomBytes(300_000)]) {
      const headers = { cookie: 'a=1', 'accept-encoding': 'gzip' };
      const got = await bytesAt(url, { method: 'PUT', headers, body });
      assert.equal(got.headers['content-encoding'], undefined);
      assert.equal(String(got.body), `PUT,a=1,${sha256(body)}`);
    }
    const { status, headers } = await bytesAt(`${url}/login`, { method: 'POST', body: 'a=b' });
    assert.deepEqual([status, headers['set-cookie']], [303, ['a=1', 'b=2']]);
  });

  it("renders Hono's JSX, as tsconfig.json asks", async (context) => {
    const { url } = await start(context, ['hono'], {
      'tsconfig.json':
        '{ "compilerOptions": { "jsx": "react-jsx", "jsxImportSource": "hono/jsx", } }',
      'index.tsx': `import { Hono } from 'hono';
        import type { FC } from 'hono/jsx';
        const Hello: FC<{ name?: string }> = async ({ name }) => <><b class="x">{name}</b></>;
        export default new Hono().get('/', (c) => c.html(<Hello name={c.req.query('name')} />));`,
    });
    assert.equal(await (await fetch(`${url}/?name=<é>`)).text(), '<b class="x">&lt;é&gt;</b>');
  });

  for (const fresh of [false, true]) {
    it(`renders React from index.tsx${fresh ? ' in a fresh site' : ''}`, async (context) => {
      const { url } = await start(context, REACT, {
        'donky.json': { fresh },
        'list.tsx': `import { useState } from 'react';
          export function List({ items }: { items: string[] }) {
            const [shown] = useState(items);
            return <ul>{shown.map((item) => <li key={item}>{item}</li>)}</ul>;
          }`,
        'index.tsx': `import { Suspense, use } from 'react';
          import { renderToReadableStream, renderToString } from 'react-dom/server';
          import { List } from './list';
          const Late = ({ words }: { words: Promise<string> }) => <p>{use(words)}</p>;
          export default {
            async fetch(request: Request): Promise<Response> {
              if (request.method === 'GET') return new Response(renderToString(<List items={['é', '<']} />));
              return new Response(await renderToReadableStream(
                <main><Suspense fallback={<i>waiting</i>}><Late words={request.text()} /></Suspense></main>));
            },
          };`,
      });
      for (let round = 0; round < 2; round++) {
        assert.equal(await (await fetch(url)).text(), '<ul><li>é</li><li>&lt;</li></ul>');
        // The page's shell arrives while the part that is suspended still waits for the body.
        const sending = request(url, { method: 'POST' });
        sending.write('at ');
        const [response] = await once(sending, 'response');
        await once(response, 'readable');
        assert.match(String(response.read()), /^<main>.*<i>waiting<\/i>/);
        sending.end('last');
        assert.match(await text(response), /<p>at last<\/p>/);
      }
    });
  }
});
