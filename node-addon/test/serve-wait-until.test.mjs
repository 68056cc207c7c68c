// Work that a request gives to `waitUntil` finishes, however the request itself ends.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request } from 'node:http';
import { it } from 'node:test';
import { eventually, serve } from './serving.mjs';
import { PATIENT, onEachBackend } from './support.mjs';

const SOURCE = `const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  export default { fetch(request, env, context) {
    const name = new URL(request.url).pathname.slice(1);
    const work = () => context.waitUntil(sleep(30).then(() => console.log(name)));
    const stream = (source) => new Response(new ReadableStream(source));
    return {
      short: () => (work(), new Response('')),
      large: () => (work(), new Response(new Uint8Array(1e6))),
      empty: () => (work(), new Response(null, { status: 204 })),
      throws() { work(); throw new Error('thrown'); },
      async rejects() { work(); await sleep(1); throw new Error('rejected'); },
      invalid: () => (work(), 'no response'),
      refused: () => (work(), new Response('', { headers: { big: 'x'.repeat(70000) } })),
      nested: () => (context.waitUntil(sleep(10).then(work)), new Response('')),
      job: () => (Promise.resolve().then(work), new Response('')),
      sibling: () => (context.waitUntil(Promise.reject(new Error('other'))), work(), new Response('')),
      broken: () => (work(), stream({ pull: (controller) => controller.error(new Error('broken')) })),
      async upload() { work(); await request.arrayBuffer(); return new Response(''); },
      cancelled: () => stream({ cancel: work }),
      aborted: () => (request.signal.addEventListener('abort', work), stream({})),
      errored() {
        request.signal.addEventListener('abort', work);
        return stream({ pull: (controller) => controller.error(new Error('broken')) });
      },
      async polls() { for (;;) context.waitUntil(0), await sleep(20); },
      async hangs() {
        context.waitUntil(new Promise((resolve) => request.signal.addEventListener('abort', resolve)));
        context.waitUntil(sleep(env.longMs).then(() => console.log(name)));
        await new Promise(() => {});
      },
    }[name]();
  } }`;

const ENDINGS = [
  ['short', 200],
  ['large', 200],
  ['large', 200, { method: 'HEAD' }],
  ['empty', 204],
  ['throws', 500],
  ['rejects', 500],
  ['invalid', 500],
  ['refused', 500],
  ['nested', 200],
  ['job', 200],
  ['sibling', 200],
  ['broken', 'cut'],
  ['errored', 'cut'],
];

onEachBackend(({ isolation }) => {
  for (const fresh of [false, true]) {
    const kind = fresh ? 'a fresh site' : 'a site';
    const start = async (context, config) => {
      const files = { 'a/index.js': SOURCE, 'a/donky.json': { fresh, ...config } };
      const server = await serve(context, files, { isolation });
      return { ...server, last: () => server.logged('console').map(({ message }) => message) };
    };

    it(`finishes the work of ${kind} before it is idle, whatever the response`, async (context) => {
      const { status, handler, last, logged } = await start(context);
      for (const [index, [name, expected, options]] of ENDINGS.entries()) {
        assert.equal(await status(`/a/${name}`, options).catch(() => 'cut'), expected, name);
        await handler.idle();
        assert.deepEqual(last().slice(index), [name]);
      }
      assert.equal(await status('/a/short'), 200);
      assert.deepEqual(
        logged('error').filter(({ code }) => code),
        [],
      );
    });

    it(`finishes the work of ${kind} when the client leaves or sends too much`, async (context) => {
      const { url, last } = await start(context, { maxBodyMb: 0.1 });
      for (const name of ['cancelled', 'aborted']) {
        const [response] = await once(request(`${url}/a/${name}`).end(), 'response');
        response.destroy();
        await eventually(() => last().at(-1) === name);
      }
      const headers = { expect: '100-continue' };
      const upload = request(`${url}/a/upload`, { method: 'POST', headers }).on('error', () => {});
      await once(upload, 'continue');
      upload.end(Buffer.alloc(200_000));
      await eventually(() => last().at(-1) === 'upload');
    });

    it(`gives the work of ${kind} its time after a 504, and no more`, async (context) => {
      const config = { timeoutMs: 1500, env: { longMs: 1600 } };
      const { status, handler, last } = await start(context, config);
      assert.equal(await status('/a/hangs'), 504);
      await handler.idle();
      assert.deepEqual(last(), ['hangs']);
    });

    it(`does not take the work of ${kind} for progress`, async (context) => {
      const { status } = await start(context, { timeoutMs: 500, cpuLimitMs: 600_000 });
      assert.equal(await status('/a/polls', { signal: AbortSignal.timeout(PATIENT) }), 504);
    });
  }
});
