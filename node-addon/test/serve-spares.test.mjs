// What is done ahead of a site's first request, and that no site can tell.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { Tenant } from '../../dist/index.js';
import { Engine } from '../../dist/channel/engine.js';
import { rehearse } from '../../dist/serve/rehearsal/run.js';
import { isRunning, spacesOf } from './proc.mjs';
import { eventually, saying, serve, site } from './serving.mjs';
import { onEachBackend } from './support.mjs';

const REPORT = site(`return Response.json({
  random: [Math.random(), crypto.randomUUID()],
  env: { ...process.env },
  given: env,
  hour: new Date(0).getHours(),
  fetch: typeof fetch,
  sample: await import('donky:sample').then(() => true, () => false),
  globals: Reflect.ownKeys(globalThis).map(String).sort(),
})`);

onEachBackend(({ isolation }) => {
  it('gives a new site a spare engine, with the settings of that site alone', async (context) => {
    const own = { env: { NODE_ENV: 'test', a: 'b' }, timeZone: 'Asia/Tokyo' };
    const { body, handler } = await serve(
      context,
      {
        'own/index.js': REPORT,
        'own/donky.json': { ...own, allowedOrigins: ['https://example.com'] },
        'plain/index.js': REPORT,
        // It has another kind of engine, from an image that has served no sample.
        'small/index.js': REPORT,
        'small/donky.json': { memoryMb: 32 },
      },
      { isolation },
    );
    await handler.ready;
    const { mock } = context.mock.method(Engine, 'start');
    const report = async (name) => JSON.parse(await body(`/${name}/`));
    const [first, plain, small] = [
      await report('own'),
      await report('plain'),
      await report('small'),
    ];
    assert.deepEqual(
      [first.env, first.given, first.hour, first.fetch],
      [own.env, own.env, 9, 'function'],
    );
    assert.deepEqual({ ...plain, random: 0 }, { ...small, random: 0 });
    assert.deepEqual([plain.env, plain.sample], [{ NODE_ENV: 'production' }, false]);
    assert.equal(new Set([first, plain, small].flatMap(({ random }) => random)).size, 6);
    // Only the small site has started an engine for itself. The others are spares of both kinds.
    const sizes = () => mock.calls.map(({ arguments: [{ memoryLimit }] }) => memoryLimit / 2 ** 20);
    await eventually(() => sizes().length >= 5);
    assert.deepEqual(sizes().sort(), [128, 128, 32, 32, 32]);
  });

  it('starts a burst of sites, whatever its spares are in the middle of', async (context) => {
    const names = Array.from({ length: 24 }, (_, i) => `t${i}`);
    const files = Object.fromEntries(names.map((name) => [`${name}/index.js`, saying(name)]));
    const { body } = await serve(context, files, { isolation });
    assert.deepEqual(await Promise.all(names.map((name) => body(`/${name}/`))), names);
  });

  it('rehearses a first request', async () => {
    assert.equal(await rehearse({ isolation }), true);
  });

  if (isolation !== 'spaces') return;

  it('does without spares that have been killed, and ends its spares when it closes', async (context) => {
    const alive = () => spacesOf().spaces.filter(isRunning);
    await eventually(() => alive().length === 0);
    const { body, handler, logged } = await serve(
      context,
      { 'a/index.js': saying('a') },
      { isolation },
    );
    await handler.ready;
    for (const pid of alive()) process.kill(pid, 'SIGKILL');
    await eventually(() => alive().length === 0);
    assert.deepEqual([await body('/a/'), logged('error')], ['a', []]);
    await eventually(() => alive().length > 1);
    await handler.close();
    await eventually(() => alive().length === 0);
  });

  it("keeps a site's globals from any other tenant", () => {
    const tenant = new Tenant({ isolation, nodeCompat: true });
    assert.deepEqual(tenant.evalSync('[typeof WebSocketPair, { ...process.env }]'), [
      'undefined',
      {},
    ]);
    tenant.dispose();
  });
});

onEachBackend(({ isolation }) => {
  it('tells a module from CommonJS that only quotes one', async (context) => {
    const line = 'export default 1';
    const quoting = [`\`\n${line}\n\``, `0; /*\n${line}\n*/`, `'\\\n${line}'`, `'\\\r\n${line}'`];
    const files = Object.fromEntries(
      quoting.map((text, i) => [`a/${i}.js`, `module.exports = 'commonjs'; ${text}`]),
    );
    files['a/4.js'] = 'const a = `/*`;\nexport default typeof module; `*/`';
    files['a/5.js'] = 'const a = 1;\r\nexport default typeof module';
    files['a/index.js'] = site(`const all = [0, 1, 2, 3, 4, 5].map((i) => import('./' + i + '.js'));
      return Response.json((await Promise.all(all)).map((each) => each.default))`);
    const { body } = await serve(context, files, { isolation });
    assert.deepEqual(JSON.parse(await body('/a/')), [
      ...Array(4).fill('commonjs'),
      'undefined',
      'undefined',
    ]);
  });
});
