// How a server starts, limits, replaces and retires its tenants.
import assert from 'node:assert/strict';
import fs, { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { createHandler } from '../../dist/index.js';
import { ARMED } from '../../exploit-sim/index.js';
import { ask, eventually, listen, saying, serve, site, writeFiles } from './serving.mjs';
import { PATIENT, onEachBackend, onOneBackend, temporaryFolder } from './support.mjs';

const COUNTER = `let count = 0; ${site('return new Response(String(++count))')}`;

onEachBackend(({ isolation }) => {
  const clones = isolation === 'spaces';
  const entry = (word, rest = '') => `console.log('loaded'); let count = 0; ${rest}
    ${site(`if (request.url.endsWith('die')) for (const all = []; ; ) all.push(new Array(1e5).fill(0.5));
      if (request.url.endsWith('meet')) await env.meet();
      return new Response('${word}' + ++count)`)}`;

  it("loads a fresh site's entry once for each version, where it can clone", async (context) => {
    const waiting = [];
    const meet = () =>
      new Promise((resolve) => {
        if (waiting.push(resolve) === 3) for (const go of waiting.splice(0)) go();
      });
    const { folder, body, status, logged } = await serve(
      context,
      { 'a/index.js': entry('one') },
      { isolation, defaults: { fresh: true, concurrency: 3, memoryMb: 32, env: { meet } } },
    );
    const three = () => Promise.all([1, 2, 3].map(() => body('/a/meet')));
    assert.deepEqual(await three(), ['one1', 'one1', 'one1']);
    assert.equal(await status('/a/die'), 502);
    assert.deepEqual(await three(), ['one1', 'one1', 'one1']);
    assert.deepEqual([logged('start').length, logged('console').length], [4, clones ? 1 : 4]);
    writeFiles(folder, { 'a/index.js': entry('two') });
    await eventually(async () => (await body('/a/')) === 'two1');
    assert.deepEqual(await three(), ['two1', 'two1', 'two1']);
    assert.equal(logged('console').length, clones ? 2 : 7);
  });

  it('replaces an instance that keeps dying by a clone, unless its entry leaves work', async (context) => {
    const { status, logged } = await serve(
      context,
      { 'a/index.js': entry(''), 'b/index.js': entry('', 'setInterval(() => {}, 1000)') },
      { isolation, defaults: { concurrency: 1, memoryMb: 32 } },
    );
    for (const [name, loads] of Object.entries({ a: clones ? 2 : 4, b: 4 })) {
      const statuses = await Promise.all([1, 2, 3, 4].map(() => status(`/${name}/die`)));
      const lines = logged('console').filter(({ tenant }) => tenant === name);
      assert.deepEqual([statuses, lines.length], [[502, 502, 502, 502], loads]);
    }
  });
});

onOneBackend(({ isolation }) => {
  const start = (context, files, options) => serve(context, files, { isolation, ...options });

  it('answers a failure with its status alone, logs the cause, and recovers', async (context) => {
    const failures = {
      throws: ['throw new Error("secret")', 500, /secret/],
      returns: ['return 7', 500, /must return a Response/],
      loops: ['for (;;);', 504, /time limit/],
      leaks: ['for (const all = []; ; ) all.push(new Array(1e5).fill(0.5))', 502, /memory limit/],
      crashes: ['read64(8n)', 502, /0x8/],
    };
    const files = { 'loops/donky.json': { timeoutMs: 2000 }, 'leaks/donky.json': { memoryMb: 32 } };
    for (const [name, [source]] of Object.entries(failures)) {
      files[`${name}/index.js`] = site(
        `if (request.url.endsWith('fail')) { ${source} } return new Response('well')`,
      );
    }
    const { get, body, logged } = await start(context, files, ARMED);
    for (const [name, [, status, cause]] of Object.entries(failures)) {
      const response = await get(`/${name}/fail`);
      assert.equal(response.status, status, name);
      assert.match(response.body, /^(Internal Server Error|Bad Gateway|Gateway Timeout)\n$/);
      assert.match(logged('error').find(({ tenant }) => tenant === name).message, cause);
      assert.equal(await body(`/${name}/`), 'well');
    }
  });

  it('names what is wrong with a tenant in the log, and not to the client', async (context) => {
    const broken = {
      syntax: [{ 'index.js': 'export default {' }, /SyntaxError[^]*index\.js:1/],
      shape: [{ 'index.js': 'export const a = 1' }, /export default \{ fetch/],
      json: [{ 'donky.json': '{' }, /donky\.json: .*JSON/],
      key: [{ 'donky.json': { memory: 1 } }, /donky\.json: Unknown option 'memory'/],
      value: [{ 'donky.json': { memoryMb: 1 } }, /memoryMb must be .* 16 to 4096, not 1/],
      escape: [{ 'index.js': 'import "../key/index.js"' }, /\.\.\/key\/index\.js/],
    };
    const { folder, get, logged } = await start(context, {});
    for (const [name, [files, cause]] of Object.entries(broken)) {
      writeFiles(join(folder, name), { 'index.js': saying(''), ...files });
      const { status, body } = await get(`/${name}/`);
      assert.deepEqual([status, body], [503, 'Service Unavailable\n']);
      assert.match(logged('error').find(({ tenant }) => tenant === name).message, cause);
    }
  });

  it('keeps state between requests, unless each is to start fresh', async (context) => {
    const files = { 'a/index.js': COUNTER, 'b/index.js': COUNTER, 'b/donky.json': { fresh: true } };
    const { body } = await start(context, files);
    const ten = (path) => Promise.all(Array.from({ length: 10 }, () => body(path)));
    assert.equal(new Set(await ten('/a/')).size, 10);
    assert.deepEqual(await ten('/b/'), Array(10).fill('1'));
  });

  it('queues up to its limit, and then refuses that tenant alone', async (context) => {
    const { get, body, handler } = await start(context, {
      'a/index.js': site(`if (request.url.endsWith('wait')) await new Promise(() => {});
        return new Response()`),
      'a/donky.json': { concurrency: 2, maxQueue: 3 },
      'b/index.js': saying('b'),
    });
    await get('/a/');
    const held = [];
    for (let i = 0; i < 5; i++) {
      held.push(get('/a/wait'));
      const counts = `active{tenant="a"} ${Math.min(i + 1, 2)}|queued{tenant="a"} ${Math.max(i - 1, 0)}`;
      await eventually(async () => {
        const metrics = await handler.metrics();
        return counts.split('|').every((line) => metrics.includes(line));
      });
    }
    assert.equal((await get('/a/')).status, 429);
    assert.equal(await body('/b/'), 'b');
    handler.close();
    assert.deepEqual(
      new Set((await Promise.all(held)).map(({ status }) => status)),
      new Set([503]),
    );
  });

  it('reloads on a change to any of its files, and drops no request', async (context) => {
    const { folder, get, body, logged } = await start(context, {
      'a/index.js': `import word from './word.js';
        ${site('await new Promise((go) => setTimeout(go, 20)); return new Response(word + (env.end ?? ""))')}`,
      'a/word.js': 'export default "one"',
    });
    const statuses = new Set();
    let loading = true;
    const clients = Array.from({ length: 4 }, async () => {
      while (loading) statuses.add((await get('/a/')).status);
    });
    context.after(() => (loading = false));
    assert.equal(await body('/a/'), 'one');
    writeFiles(folder, { 'a/word.js': 'export default {' });
    await eventually(() => logged('error').length > 0);
    assert.equal(await body('/a/'), 'one');
    writeFiles(folder, { 'a/word.js': 'export default "two"' });
    await eventually(async () => (await body('/a/')) === 'two');
    writeFiles(folder, { 'a/donky.json': { env: { end: '!' } } });
    await eventually(async () => (await body('/a/')) === 'two!');
    loading = false;
    await Promise.all(clients);
    assert.deepEqual([...statuses], [200]);
  });

  it('looks at no file to route a request, whatever name it asks for', async (context) => {
    const files = { 'a/index.js': saying('a'), 'b.example/index.js': saying('b') };
    const { folder, status } = await start(context, files);
    const at = (host, path = '/') => status(path, { headers: { host } });
    const known = () => Promise.all([at('a.localhost'), at('b.example'), at('c.example', '/a/')]);
    await known();
    const spies = ['lstatSync', 'statSync', 'existsSync', 'readdirSync'].map(
      (name) => context.mock.method(fs, name).mock,
    );
    const isRouting = ({ stack }) => stack.stack.includes('routeOf');
    const looks = () => spies.flatMap(({ calls }) => calls).filter(isRouting).length;
    for (let i = 0; i < 20; i++) {
      assert.deepEqual(await known(), [200, 200, 200]);
      assert.deepEqual([await at(`x${i}.localhost`), await at(`x${i}.example`, '/x')], [404, 404]);
    }
    assert.equal(looks(), 0);
    // The control: the first look for a new tenant is seen.
    writeFiles(folder, { 'new/index.js': saying('') });
    await eventually(async () => (await at('new.localhost')) === 200);
    assert.ok(looks() > 0);
  });

  it('finds new tenants with no notice from the kernel, as when a link moves', async (context) => {
    const folder = writeFiles(temporaryFolder(context), {
      'one/a/index.js': saying('a'),
      'two/b/index.js': saying('b'),
    });
    const link = join(folder, 'current');
    symlinkSync('one', link);
    const handler = createHandler(link, { isolation, log() {} });
    context.after(() => handler.close());
    const url = await listen(context, handler);
    assert.equal((await ask(url, '/b/')).status, 404);
    rmSync(link);
    symlinkSync('two', link);
    await eventually(async () => (await ask(url, '/b/')).body === 'b');
  });

  it('needs no queue for a request that waits only for a start or a reset', async (context) => {
    const { body } = await start(context, {
      'a/index.js': COUNTER,
      'a/donky.json': { fresh: true, concurrency: 3, maxQueue: 0 },
    });
    assert.deepEqual(await Promise.all([1, 2, 3].map(() => body('/a/'))), ['1', '1', '1']);
  });

  it('starts a tenant when it is asked for, and retires it when it is idle', async (context) => {
    const { body, logged } = await start(context, { 'a/index.js': COUNTER }, { idleMs: 50 });
    assert.deepEqual(logged('start'), []);
    assert.equal(await body('/a/'), '1');
    await eventually(() => logged('stop').length > 0);
    assert.equal(logged('stop')[0].reason, 'idle');
    assert.equal(await body('/a/'), '1');
  });

  it('retires the least recently used tenant to stay within the total', async (context) => {
    const large = `const kept = new Uint8Array(40 * 2 ** 20); ${site('return new Response(String(++kept[0]))')}`;
    const files = Object.fromEntries([...'abc'].map((name) => [`${name}/index.js`, large]));
    const { body, logged } = await start(context, files, { totalMemoryMb: 120 });
    for (const name of 'abac') await body(`/${name}/`);
    await eventually(() => logged('stop').length > 0);
    assert.deepEqual(
      logged('stop').map(({ tenant, reason }) => [tenant, reason]),
      [['b', 'memory']],
    );
    assert.equal(await body('/a/'), '3');
  });

  it('logs the work that is dropped at a deadline or a reset', async (context) => {
    const leaves = (ms) => site(`setTimeout(() => {}, ${ms}); return new Response()`);
    const { status, logged } = await start(context, {
      'late/index.js': leaves(2 * PATIENT),
      'fresh/index.js': leaves(PATIENT / 2),
      'fresh/donky.json': { fresh: true },
    });
    assert.deepEqual([await status('/late/'), await status('/fresh/')], [200, 200]);
    await eventually(() => logged('error').length === 2);
    const codes = logged('error').map(({ tenant, code }) => `${tenant} ${code}`);
    assert.deepEqual(codes.sort(), ['fresh ERR_DONKY_DISPOSED', 'late ERR_DONKY_TIMEOUT']);
    for (const { message } of logged('error')) assert.match(message, /dropped: 1 timer/);
  });

  it('counts what the host holds for a tenant in the total', async (context) => {
    // The tenant has one string of 1 MiB, and the host a copy of it for each call.
    const saves = (n) =>
      site(`const text = 'x'.repeat(2 ** 20);
        for (let i = 0; i < ${n}; i++) { env.save(text); await env.pause(); }
        return new Response()`);
    const files = { 'light/index.js': saves(1), 'heavy/index.js': saves(100) };
    const unfinished = [];
    const save = () => new Promise((resolve) => unfinished.push(resolve));
    const env = { save, pause: async () => {} };
    const options = { totalMemoryMb: 90, defaults: { memoryMb: 1024, env } };
    const { status, logged } = await start(context, files, options);
    await status('/heavy/');
    await eventually(() => logged('stop').length > 0);
    assert.equal(await status('/light/'), 200);
    assert.deepEqual(
      logged('stop').map(({ tenant, reason }) => [tenant, reason]),
      [['heavy', 'memory']],
    );
  });

  it("rations a tenant's log, and says how much it dropped", async (context) => {
    const { body, logged } = await start(context, {
      'a/index.js': site(`for (let i = 0; i < 200; i++) console.log('x'.repeat(2 ** 15));
        return new Response()`),
    });
    await body('/a/');
    const dropped = () => logged('dropped').reduce((sum, { lines }) => sum + lines, 0);
    await eventually(() => dropped() + logged('console').length === 200);
    assert.ok(dropped() > 0);
    assert.equal(logged('console')[0].message.length, 2 ** 14);
  });
});
