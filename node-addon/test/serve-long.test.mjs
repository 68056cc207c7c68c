// Requests that last: streams, the limits that take the place of a deadline, and CPU time as a metric.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { it } from 'node:test';
import { eventually, serve, site, writeFiles } from './serving.mjs';
import { onEachBackend } from './support.mjs';

const SLEEP = 'const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));';
const EVENTS = `{ headers: { 'content-type': 'text/event-stream' } }`;

/** A response whose head has arrived. `seen` is its body so far, and `ended` says if it was whole. */
async function open(url, options) {
  const [response] = await once(request(url, { agent: false, ...options }).end(), 'response');
  const opened = { response, status: response.statusCode, seen: '' };
  response.on('data', (chunk) => (opened.seen += chunk)).on('error', () => {});
  opened.ended = new Promise((resolve) => response.on('close', () => resolve(response.complete)));
  return opened;
}

/** GET /events subscribes, and a POST goes to every subscriber. */
const CHAT = `const all = new Set(), bytes = (text) => new TextEncoder().encode(text);
  ${site(`
    if (request.method === 'POST') {
      const text = await request.text();
      for (const each of all) each.enqueue(bytes(text));
    }
    if (!request.url.endsWith('/events')) return new Response(String(all.size));
    let own;
    const start = (controller) => void all.add((own = controller));
    return new Response(new ReadableStream({ start, cancel: () => void all.delete(own) }), ${EVENTS});`)}`;

const cpuOf = async (handler, name) =>
  Number(
    RegExp(`^donky_tenant_cpu_seconds_total{tenant="${name}"} (.*)$`, 'm').exec(
      await handler.metrics(),
    )?.[1] ?? 0,
  );

onEachBackend(({ isolation }) => {
  const start = (context, source, config) =>
    serve(context, { 'a/index.js': SLEEP + source, 'a/donky.json': config }, { isolation });

  for (const fresh of [false, true]) {
    it(`lets a stream outlast timeoutMs while it flows${fresh ? ', if fresh' : ''}`, async (context) => {
      const source = site(`let left = 40;
        return new Response(new ReadableStream({ async pull(controller) {
          await sleep(75);
          if (left-- > 0) controller.enqueue(new Uint8Array([46])); else controller.close();
        } }));`);
      const { body, logged } = await start(context, source, { timeoutMs: 2000, fresh });
      assert.equal(await body('/a/'), '.'.repeat(40));
      assert.deepEqual(logged('error'), []);
    });
  }

  it('cuts a silent stream and tells the script, but keeps a silent event stream', async (context) => {
    const source = site(`const cancel = () => console.log('cancelled');
      const options = request.url.endsWith('/events') ? ${EVENTS} : {};
      return new Response(new ReadableStream({ cancel }), options);`);
    const { url, logged } = await start(context, source, { timeoutMs: 1000 });
    const events = await open(`${url}/a/events`);
    for (let i = 0; i < 2; i++) assert.equal(await (await open(`${url}/a/`)).ended, false);
    await eventually(() => logged('console').length === 2);
    assert.equal(events.response.closed, false);
    assert.equal(logged('error')[0].code, 'ERR_DONKY_TIMEOUT');
    events.response.destroy();
    await eventually(() => logged('console').length === 3);
  });

  it('cuts off an event stream that its client does not read', async (context) => {
    const source = site(`return new Response(new ReadableStream({
      pull: (controller) => controller.enqueue(new Uint8Array(65536)),
      cancel: () => console.log('cancelled'),
    }), ${EVENTS})`);
    const { url, logged } = await start(context, source, { timeoutMs: 1000, cpuLimitMs: 60_000 });
    const [response] = await once(request(`${url}/a/`, { agent: false }).end(), 'response');
    response.on('error', () => {});
    await eventually(() => logged('console').length === 1);
    assert.equal(logged('request')[0].incomplete, true);
    response.destroy();
  });

  it('answers 408 to an upload that stops', async (context) => {
    const source = site('return new Response(await request.text())');
    const { url } = await start(context, source, { timeoutMs: 1000 });
    const upload = request(`${url}/a/`, { method: 'POST', agent: false }).on('error', () => {});
    upload.write('half');
    assert.equal((await once(upload, 'response'))[0].statusCode, 408);
  });

  it('keeps event streams out of concurrency, and refuses those past maxConnections', async (context) => {
    const config = { concurrency: 1, maxConnections: 100 };
    const { url, body, logged } = await start(context, CHAT, config);
    const streams = await Promise.all(Array.from({ length: 100 }, () => open(`${url}/a/events`)));
    assert.equal((await open(`${url}/a/events`)).status, 503);
    await eventually(async () => (await body('/a/')) === '100');
    for (const message of ['one', 'two']) await body('/a/', { method: 'POST', body: message });
    await eventually(() => streams.every(({ seen }) => seen === 'onetwo'));
    streams.pop().response.destroy();
    await eventually(async () => (await open(`${url}/a/events`)).status === 200);
    assert.deepEqual(logged('error'), []);
  });

  it('gives each long request of a fresh site an instance, and keeps no more than it needs', async (context) => {
    const { url, body, handler } = await start(context, CHAT, { fresh: true, concurrency: 1 });
    const streams = await Promise.all([1, 2, 3].map(() => open(`${url}/a/events`)));
    assert.equal(await body('/a/'), '0');
    for (const { response } of streams) response.destroy();
    await eventually(async () => /^donky_tenant_instances{.*} 1$/m.test(await handler.metrics()));
  });

  it('takes any other stream out of concurrency once it has lasted', async (context) => {
    const source = site(
      `return new Response(request.url.endsWith('/') ? 'short' : new ReadableStream())`,
    );
    const { url, body } = await start(context, source, { concurrency: 1 });
    const stream = await open(`${url}/a/stream`);
    assert.equal(await body('/a/'), 'short');
    assert.equal(stream.response.closed, false);
  });

  it('stops a turn that spins in an event stream, and no other request', async (context) => {
    const source =
      site(`const pull = async () => { await sleep(1); while (request.url.endsWith('/spin')); };
      return new Response(new ReadableStream({ pull }), ${EVENTS});`);
    const { url, logged } = await start(context, source, { turnLimitMs: 500 });
    const neighbour = await open(`${url}/a/`);
    assert.equal(await (await open(`${url}/a/spin`)).ended, false);
    await eventually(() => logged('error').length > 0);
    assert.match(logged('error')[0].message, /limit for one turn/);
    assert.equal(neighbour.response.closed, false);
    assert.deepEqual(logged('stop'), []);
  });

  it('stops a request whose short turns add up to cpuLimitMs, and not one that waits', async (context) => {
    const source = site(`const pull = async (controller) => {
        await sleep(request.url.endsWith('/busy') ? 0 : 100);
        if (request.url.endsWith('/busy')) for (const end = Date.now() + 3; Date.now() < end; );
        controller.enqueue(new Uint8Array([46]));
      };
      return new Response(new ReadableStream({ pull }), ${EVENTS});`);
    const { url, logged, handler } = await start(context, source, { cpuLimitMs: 400 });
    const [neighbour, busy] = [await open(`${url}/a/`), await open(`${url}/a/busy`)];
    assert.equal(await busy.ended, false);
    await eventually(() => logged('error').length > 0);
    assert.match(logged('error')[0].message, /CPU limit for one request/);
    await eventually(async () => (await cpuOf(handler, 'a')) >= 0.4);
    const { length } = neighbour.seen;
    await eventually(() => neighbour.seen.length > length);
  });

  it("ends an EventSource's stream in a drain, and lets the answer to a POST finish", async (context) => {
    const source = `let finish; ${site(`
      if (request.url.endsWith('/finish')) return new Response(finish() ?? '');
      const start = (controller) => { if (request.method === 'POST') finish = () => controller.close(); };
      return new Response(new ReadableStream({ start }), ${EVENTS});`)}`;
    const { url, handler, status } = await start(context, source, {});
    const [early, post] = [await open(`${url}/a/`), await open(`${url}/a/`, { method: 'POST' })];
    handler.drain(10);
    await Promise.all([early.ended, (await open(`${url}/a/`)).ended]);
    await status('/a/finish');
    assert.equal(await post.ended, true);
    await handler.idle();
  });

  it('does not let an event stream keep an old version for ever', async (context) => {
    const { url, folder, body, logged } = await start(context, CHAT, { timeoutMs: 1000 });
    const stream = await open(`${url}/a/events`);
    writeFiles(folder, { 'a/index.js': site(`return new Response('new')`) });
    await eventually(async () => (await body('/a/')) === 'new');
    await stream.ended;
    await eventually(() => logged('stop').some(({ reason }) => reason === 'reload'));
  });

  for (const fresh of [false, true]) {
    it(`counts each site's CPU time, also when it dies${fresh ? ', if fresh' : ''}`, async (context) => {
      const files = {
        'a/index.js': site('for (;;);'),
        'a/donky.json': { turnLimitMs: 300, fresh },
        'b/index.js': site('for (const all = []; ; ) all.push(new Array(1e5).fill(0));'),
        'b/donky.json': { memoryMb: 64, fresh },
      };
      const { status, handler } = await serve(context, files, { isolation });
      assert.equal(await status('/a/'), 504);
      await eventually(async () => (await cpuOf(handler, 'a')) >= 0.3);
      assert.equal(await status('/a/'), 504);
      await eventually(async () => (await cpuOf(handler, 'a')) >= 0.6);
      const twice = await cpuOf(handler, 'a');
      assert.equal(await cpuOf(handler, 'b'), 0);
      assert.equal(await status('/b/'), 502);
      await eventually(async () => (await cpuOf(handler, 'b')) > 0);
      assert.ok((await cpuOf(handler, 'a')) < twice + 0.25);
    });
  }

  it('lets an upload outlast timeoutMs while it flows', async (context) => {
    const source = site(`let size = 0;
      for await (const chunk of request.body) size += chunk.length;
      return new Response(String(size));`);
    const { url } = await start(context, source, { timeoutMs: 2000 });
    const upload = request(`${url}/a/`, { method: 'POST', agent: false });
    const answered = once(upload, 'response');
    for (let i = 0; i < 30; i++) {
      upload.write('.');
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
    upload.end();
    assert.equal(await text((await answered)[0]), '30');
  });
});
