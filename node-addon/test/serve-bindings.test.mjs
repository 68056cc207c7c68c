// The operator's bindings: what each site is given, and what it is not.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { it } from 'node:test';
import { createHandler, expose } from '../../dist/index.js';
import { bindingsOf, loadBindings } from '../../dist/serve/bindings.js';
import { envOfSite } from '../../dist/serve/site-env.js';
import { eventually, saying, serve, site, writeFiles } from './serving.mjs';
import { deferred, onEachBackend, temporaryFolder } from './support.mjs';

class Counter {
  password = 'hunter2';
  count = 0;
  add() {
    return ++this.count;
  }
}

onEachBackend(({ isolation }) => {
  for (const fresh of [false, true]) {
    it(`gives ${fresh ? 'a fresh' : 'an ordinary'} site its env, again after a change`, async (context) => {
      const loads = [];
      const bindings = async (name, { env }) => {
        loads.push([name, env]);
        return {
          TOKEN: `${name} ${env.TOKEN}`,
          deep: { list: [{ double: async (n) => 2 * n }] },
          counter: expose(new Counter()),
          shout: (body) =>
            body.pipeThrough(
              new TransformStream({
                transform: (bytes, output) => output.enqueue(bytes.map((byte) => byte - 32)),
              }),
            ),
        };
      };
      const files = {
        'a/donky.json': { fresh, concurrency: 3, env: { TOKEN: 'one', kept: 1 } },
        'a/index.js': site(`return Response.json([
          env.counter.add(), Object.keys(env.counter), env.TOKEN, process.env.TOKEN, env.kept,
          await env.deep.list[0].double(4), await new Response(env.shout(request.body)).text(),
        ])`),
      };
      const { body, folder } = await serve(context, files, { isolation, bindings });
      const ask = async () => JSON.parse(await body('/a/', { method: 'POST', body: 'abc' }));
      const answers = await Promise.all(Array.from({ length: 9 }, ask));
      assert.deepEqual(
        answers.sort(([a], [b]) => a - b),
        answers.map((_, i) => [i + 1, ['add'], 'a one', 'a one', 1, 8, 'ABC']),
      );
      writeFiles(folder, { 'a/donky.json': { fresh, env: { TOKEN: 'two' } } });
      await eventually(async () => (await ask())[2] === 'a two');
      assert.deepEqual(loads, [
        ['a', { TOKEN: 'one', kept: 1 }],
        ['a', { TOKEN: 'two' }],
      ]);
    });
  }

  it("shows no site another's bindings, or what it has done to shared ones", async (context) => {
    const kept = {};
    const shared = {
      settings: { theme: 'dark' },
      counter: expose(new Counter()),
      put: (key, value) => void (kept[key] = value),
      get: (key) => kept[key],
    };
    const secret = expose({ read: () => 'secret' });
    const entry = site(`
      const attempt = (use) => { try { return use() } catch (error) { return error.name } };
      if (request.method === 'POST') {
        env.settings.theme = env.counter.note = env.get.note = env.note = 'secret';
        env.put('handle', env.secret);
        env.put('function', () => 'secret');
        env.put('text', 'public');
      }
      return Response.json([
        env.settings.theme, env.counter.note, env.get.note, env.note, env.secret?.read(),
        attempt(() => env.get('handle').read()), attempt(() => env.get('function')()), env.get('text'),
      ])`);
    const bindings = (name) => (name === 'a' ? Object.assign({ secret }, shared) : shared);
    const files = { 'a/index.js': entry, 'b/index.js': entry };
    const { body } = await serve(context, files, { isolation, bindings });
    // The control: the same script finds all of it in the site that it belongs to.
    await body('/a/', { method: 'POST' });
    assert.deepEqual(JSON.parse(await body('/a/')), [...Array(7).fill('secret'), 'public']);
    assert.deepEqual(JSON.parse(await body('/b/')), [
      ...['dark', null, null, null, null],
      ...['DataCloneError', 'DataCloneError', 'public'],
    ]);
  });
});

it("keeps back the stack and the objects of a binding's error", async (context) => {
  const fail = async () => {
    throw Object.assign(new Error('no'), { code: 7, client: { password: 'hunter2' } });
  };
  const entry = site(`const error = await env.fail().catch((error) => error);
    return Response.json([error.message, { ...error }, /serve-bindings/.test(error.stack)])`);
  const { body } = await serve(context, { 'a/index.js': entry }, { bindings: () => ({ fail }) });
  assert.deepEqual(JSON.parse(await body('/a/')), ['no', { code: 7 }, false]);
});

it("holds a site's callbacks and streams to its limit for a turn, but not its loading", async (context) => {
  const bindings = () => ({ call: (fn) => fn(), read: (stream) => stream.getReader().read() });
  const entry = `for (const end = Date.now() + 300; Date.now() < end; );
    ${site(`const spin = () => { for (;;); };
      const calls = [() => env.call(spin), () => env.read(new ReadableStream({ pull: spin }, { highWaterMark: 0 }))];
      return new Response(await calls[request.url.at(-1)]().catch((error) => error.message))`)}`;
  const files = { 'a/index.js': entry, 'a/donky.json': { turnLimitMs: 100 } };
  const { body } = await serve(context, files, { bindings });
  for (const path of ['/a/0', '/a/1']) assert.match(await body(path), /limit for one turn/);
});

it('keeps the old version and its env if the bindings fail for a new one', async (context) => {
  const bindings = (_, { env }) => ({ word: env.word.toUpperCase() });
  const files = {
    'a/index.js': site('return new Response(env.word)'),
    'a/donky.json': { env: { word: 'old' } },
  };
  const { body, folder, logged } = await serve(context, files, { bindings });
  assert.equal(await body('/a/'), 'OLD');
  writeFiles(folder, { 'a/donky.json': {} });
  await eventually(
    async () => (assert.equal(await body('/a/'), 'OLD'), logged('error').length > 0),
  );
  assert.equal(await body('/a/'), 'OLD');
});

it('fails only the site whose bindings fail, and says why only in the log', async (context) => {
  const waiting = deferred();
  const cases = {
    throws: [() => assert.fail('hunter2'), /bindings failed.*hunter2/],
    instance: [() => ({ db: { pool: new Counter() } }), /env\.db\.pool is an instance of Counter/],
    map: [() => new Map(), /plain object/],
    text: [() => 'KV', /plain object/],
    promise: [() => ({ KV: Promise.resolve() }), /env\.KV/],
    service: [(service) => ({ AUTH: service() }), /site's name/],
  };
  const bindings = (name, { service }) =>
    name === 'slow' ? waiting.promise : cases[name]?.[0](service);
  const names = [...Object.keys(cases), 'slow', 'good'];
  const files = Object.fromEntries(names.map((name) => [`${name}/index.js`, saying(name)]));
  const { get, body, logged } = await serve(context, files, { bindings });
  const slow = body('/slow/');
  for (const [name, [, expected]] of Object.entries(cases)) {
    const answer = await get(`/${name}/`);
    assert.deepEqual([answer.status, answer.body], [503, 'Service Unavailable\n']);
    assert.match(logged('error').find(({ tenant }) => tenant === name).message, expected);
  }
  assert.equal(await body('/good/'), 'good');
  waiting.resolve({});
  assert.equal(await slow, 'slow');
});

it('gives up on bindings that hang', async (context) => {
  context.mock.timers.enable({ apis: ['setTimeout'] });
  const env = envOfSite('a', { env: {}, services: {} }, () => new Promise(() => {}));
  context.mock.timers.tick(10_000);
  await assert.rejects(env, /nothing in 10 seconds/);
});

it("calls the module's close once, when the handler closes", async (context) => {
  let closes = 0;
  const close = async () => assert.fail(`close ${++closes}`);
  const { handler, logged } = await serve(
    context,
    {},
    { bindings: { default: () => ({}), close } },
  );
  await Promise.all([handler.close(), handler.close()]);
  assert.equal(closes, 1);
  assert.match(logged('error')[0].message, /close 1/);
});

it('loads ES modules and CommonJS ones, and says what is wrong with others', async (context) => {
  const [envOf, claim] = ['(site) => ({ site })', '() => false'];
  const good = {
    'es.mjs': `\ufeffexport default ${envOf};\r\nexport const claimSchedule = ${claim};`,
    'function #1.cjs': `module.exports = Object.assign(${envOf}, { claimSchedule: ${claim} });`,
    'object.cjs': `module.exports = { default: ${envOf}, claimSchedule: ${claim} };`,
    'compiled.cjs': `exports.__esModule = true; exports.default = ${envOf}; exports.claimSchedule = ${claim};`,
  };
  const bad = {
    'syntax.mjs': ['export default {', /syntax\.mjs cannot be used\. SyntaxError/],
    'throws.cjs': ['throw new Error("no URL")', /no URL/],
    'env.mjs': ['export default { TOKEN: "hunter2" }', /^(?!.*hunter2).*must be a function/],
    'named.mjs': [`export const bindings = ${envOf}`, /must be a function/],
    'close.mjs': [`export default ${envOf}; export const close = 1`, /close must be a function/],
  };
  const folder = writeFiles(temporaryFolder(context), good);
  for (const name of Object.keys(good)) {
    const bindings = bindingsOf(await loadBindings(join(folder, name)));
    assert.deepEqual(
      [bindings.envOf('a'), await bindings.claimSchedule({})],
      [{ site: 'a' }, false],
    );
  }
  for (const [name, [source, expected]] of Object.entries(bad)) {
    await assert.rejects(
      loadBindings(join(writeFiles(folder, { [name]: source }), name)),
      expected,
    );
  }
  await assert.rejects(loadBindings(join(folder, 'none.mjs')), /no bindings module .*none\.mjs/);
  assert.throws(() => createHandler(folder, { bindings: { KV: {} } }), /must be a function/);
});
