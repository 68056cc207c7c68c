// A site goes on serving through a deploy that is stuck, broken or half done.
import assert from 'node:assert/strict';
import { renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually, saying, serve, site, writeFiles } from './serving.mjs';
import { onEachBackend, onOneBackend } from './support.mjs';

const DIE = `if (request.url.endsWith('die')) for (const all = []; ; ) all.push(new Array(1e5).fill(0.5));`;
const STUCK = {
  spins: 'for (;;);',
  waits: 'await new Promise((resolve) => setTimeout(resolve, 1e6));',
  'never settles': 'await new Promise(() => {});',
};
/** Longer than a site goes without a look at its files, and far shorter than its grace. */
const SEEN_MS = 600;

/** A site of several kinds of file, which says `word` and what its settings add. */
const app = (word, settings) => ({
  'donky.json': { env: { end: '!' }, memoryMb: 64, ...settings },
  'index.js': `import word from './word.ts'; import { space } from 'space';
    ${site(`${DIE} if (request.url.endsWith('lazy')) return new Response((await import('./lazy.js')).default);
      return new Response(word + space + env.end)`)}`,
  'word.ts': `export default '${word}' as string`,
  'lazy.js': `export { default } from './deeper.js'`,
  // It is long enough to be sent in pieces.
  'deeper.js': `export default 'lazy ${word}'; //${'x'.repeat(300_000)}`,
  'node_modules/space/index.js': 'exports.space = " "',
});

async function start(context, files, options) {
  const inFolder = Object.entries(files).map(([name, text]) => [`a/${name}`, text]);
  const server = await serve(context, Object.fromEntries(inFolder), options);
  const path = join(server.folder, 'a');
  return {
    ...server,
    path,
    says: (words) => eventually(async () => (await server.body('/a/')) === words),
    stopped: (reason) => server.logged('stop').filter((stop) => stop.reason === reason).length,
    /** Asks at least once after the files have been looked at. */
    async keepsSaying(words) {
      for (const end = Date.now() + SEEN_MS; ; await sleep(50)) {
        const isLast = Date.now() > end;
        assert.equal(await server.body('/a/'), words);
        if (isLast) return;
      }
    },
  };
}

onEachBackend(({ isolation }) => {
  describe('the last good version', { concurrency: true }, () => {
    for (const fresh of [false, true]) {
      const kind = fresh ? 'a fresh site' : 'a site';
      const broken = async (context, options) => {
        const server = await start(context, app('old', { fresh }), { isolation, ...options });
        assert.equal(await server.body('/a/'), 'old !');
        // The modules that it may import later are read meanwhile.
        await server.keepsSaying('old !');
        rmSync(server.path, { recursive: true });
        writeFiles(server.path, { 'index.js': 'export default {', 'donky.json': {} });
        await server.keepsSaying('old !');
        await eventually(() => server.logged('error').length > 0);
        return server;
      };

      it(`of ${kind} comes back after an idle spell, with its later imports`, async (context) => {
        const { body, stopped, path, says } = await broken(context, { idleMs: 200 });
        const before = stopped('idle');
        await eventually(() => stopped('idle') > before);
        assert.deepEqual([await body('/a/'), await body('/a/lazy')], ['old !', 'lazy old']);
        writeFiles(path, app('new', { fresh }));
        await says('new !');
        assert.equal(await body('/a/lazy'), 'lazy new');
      });

      it(`of ${kind} comes back after each crash`, async (context) => {
        const { body, status } = await broken(context);
        for (let i = 0; i < 3; i++) {
          assert.deepEqual([await status('/a/die'), await body('/a/')], [502, 'old !']);
        }
      });

      it(`of ${kind} comes back after it has given way to another`, async (context) => {
        const { folder, body, status, logged } = await broken(context, { totalMemoryMb: 80 });
        const large = `globalThis.kept = new Uint8Array(90 * 2 ** 20).fill(1); ${saying('')}`;
        writeFiles(folder, { 'b/index.js': large });
        const count = (event, name) => logged(event).filter(({ tenant }) => tenant === name).length;
        // The other is too large to stay, and one of this site's may be busy at the time.
        await eventually(async () => {
          await status('/b/');
          return count('stop', 'a') === count('start', 'a');
        });
        await eventually(() => count('stop', 'b') >= Math.max(count('start', 'b'), 1));
        assert.equal(await body('/a/'), 'old !');
      });
    }
  });

  for (const [how, source] of Object.entries(STUCK)) {
    it(`serves the old version while the new one ${how}, and then a fix`, async (context) => {
      // No limit would end the stuck one during the test.
      const options = { isolation, idleMs: 300, defaults: { timeoutMs: 86_400_000 } };
      const { path, body, says, logged, stopped } = await start(context, app('old'), options);
      assert.equal(await body('/a/'), 'old !');
      writeFiles(path, { 'index.js': `console.log('loading'); ${source} ${saying('stuck')}` });
      await eventually(async () => {
        assert.equal(await body('/a/'), 'old !');
        return logged('console').length > 0;
      });
      const before = stopped('idle');
      await eventually(() => stopped('idle') > before);
      assert.equal(await body('/a/'), 'old !');
      writeFiles(path, { 'index.js': saying('fixed') });
      await says('fixed');
      assert.deepEqual(logged('error'), []);
    });
  }
});

onOneBackend(({ isolation }) => {
  describe('a deploy', { concurrency: true }, () => {
    const started = async (context, options) => {
      const server = await start(context, app('old'), { isolation, ...options });
      assert.equal(await server.body('/a/'), 'old !');
      return server;
    };

    for (const [when, idleMs] of Object.entries({ running: 60_000, retired: 1 })) {
      it(`may remove the folder of a site that is ${when}, and then copy`, async (context) => {
        const { path, keepsSaying, says } = await started(context, { idleMs });
        const { 'donky.json': settings, 'word.ts': word, ...rest } = app('new');
        rmSync(path, { recursive: true });
        await keepsSaying('old !');
        // It would load, but without its settings.
        writeFiles(path, { ...rest, 'word.ts': word });
        await keepsSaying('old !');
        rmSync(join(path, 'word.ts'));
        writeFiles(path, { 'donky.json': settings });
        await keepsSaying('old !');
        writeFiles(path, { 'word.ts': word });
        await says('new !');
      });
    }

    it('may leave the entry or the settings half written', async (context) => {
      const { path, keepsSaying, says } = await started(context);
      const files = app('new');
      for (const text of ['', files['index.js'].slice(0, 100)]) {
        writeFileSync(join(path, 'index.js'), text);
        await keepsSaying('old !');
      }
      writeFileSync(join(path, 'donky.json'), '{ "env');
      writeFiles(path, { 'index.js': files['index.js'] });
      await keepsSaying('old !');
      writeFiles(path, files);
      await says('new !');
    });

    it('may swap the folder by renaming, and by a link', async (context) => {
      const { folder, path, keepsSaying, says } = await started(context);
      for (const word of ['one', 'two']) writeFiles(join(folder, `.${word}`), app(word));
      renameSync(path, join(folder, '.old'));
      await keepsSaying('old !');
      renameSync(join(folder, '.one'), path);
      await says('one !');
      rmSync(path, { recursive: true });
      for (const word of ['two', 'old']) {
        symlinkSync(`.${word}`, join(folder, '.link'));
        renameSync(join(folder, '.link'), path);
        await says(`${word} !`);
      }
    });

    it('is found with no request', async (context) => {
      const { path, body, stopped } = await started(context);
      writeFiles(path, app('new'));
      await eventually(() => stopped('reload') > 0);
      assert.equal(await body('/a/'), 'new !');
    });

    it('that removes the settings takes effect in the end', async (context) => {
      const { path, says } = await started(context);
      rmSync(join(path, 'donky.json'));
      await says('old undefined');
    });

    it('that removes the site ends it, and nothing of it comes back', async (context) => {
      const { path, status } = await started(context);
      rmSync(path, { recursive: true });
      await eventually(async () => (await status('/a/')) === 404);
      writeFiles(path, { 'index.js': 'export default {' });
      await eventually(async () => {
        const got = await status('/a/');
        assert.notEqual(got, 200);
        return got === 503;
      });
    });

    it('that changes only a package.json is found after an idle spell', async (context) => {
      const { path, stopped, says } = await started(context, { idleMs: 1 });
      writeFiles(path, {
        'node_modules/space/other.js': 'exports.space = "_"',
        'node_modules/space/package.json': { main: 'other.js' },
      });
      await eventually(() => stopped('idle') > 0);
      await says('old_!');
    });

    it('of a site that was idle serves its next request, though it is slow to load', async (context) => {
      // The wait grows with the time that the old one took.
      const slow = 'await new Promise((resolve) => setTimeout(resolve, 700));';
      const env = site('return new Response(env.secret)');
      const files = { 'index.js': `console.log(process.env.secret); ${slow} ${env}` };
      const settings = (secret) => ({ 'donky.json': { env: { secret } } });
      const options = { isolation, idleMs: 1 };
      const server = await start(context, { ...files, ...settings('old') }, options);
      assert.equal(await server.body('/a/'), 'old');
      await eventually(() => server.stopped('idle') > 0);
      writeFiles(server.path, settings('new'));
      await sleep(SEEN_MS);
      assert.equal(await server.body('/a/'), 'new');
      assert.equal(server.logged('console').length, 2, 'the old one was started again');
    });

    it('has no old version to go back to if that was too large to keep', async (context) => {
      const padded = (word, mb) => `${saying(word)} //${'x'.repeat(mb * 2 ** 20)}`;
      const files = { 'small/index.js': padded('small', 1), 'large/index.js': padded('large', 16) };
      const options = { isolation, totalMemoryMb: 64, idleMs: 1, defaults: { memoryMb: 256 } };
      const { folder, get, logged } = await serve(context, files, options);
      const stops = (name) => logged('stop').filter(({ tenant }) => tenant === name).length;
      assert.equal((await get('/small/')).body, 'small');
      await get('/large/');
      await eventually(() => logged('start').length + logged('error').length > 1);
      await eventually(() => logged('start').every(({ tenant }) => stops(tenant) > 0));
      writeFiles(folder, { 'small/index.js': '{', 'large/index.js': '{' });
      assert.deepEqual(
        [(await get('/small/')).body, (await get('/large/')).status],
        ['small', 503],
      );
    });

    it('has no old version to go back to if its settings were too large to keep', async (context) => {
      const env = { long: 'x'.repeat(3 * 2 ** 20) };
      const files = { 'index.js': saying('old'), 'donky.json': { env, nodeCompat: false } };
      const server = await start(context, files, { isolation, totalMemoryMb: 40, idleMs: 1 });
      assert.equal(await server.body('/a/'), 'old');
      await eventually(() => server.logged('stop').length > 0);
      writeFiles(server.path, { 'index.js': '{' });
      assert.equal(await server.status('/a/'), 503);
    });
  });

  it('ends an old version in time if a broken deploy takes something from it', async (context) => {
    const settings = { env: { a: '1' }, allowedOrigins: ['https://a.test'], services: { B: 'b' } };
    const changes = {
      env: { env: {} },
      origin: { allowedOrigins: [] },
      service: { services: { B: 'c' } },
      entry: {},
      nothing: { env: { a: '2', b: '3' } },
    };
    const names = Object.keys(changes);
    const { folder, status, logged } = await serve(context, {}, { isolation });
    const statuses = async () => (await Promise.all(names.map((n) => status(`/${n}/`)))).join();
    for (const name of names) {
      const files = { 'index.js': saying('old'), 'donky.json': settings, 'package.json': {} };
      writeFiles(join(folder, name), files);
    }
    await eventually(async () => (await statuses()) === '200,200,200,200,200');
    for (const [name, change] of Object.entries(changes)) {
      const files = { 'index.js': 'throw 1', 'donky.json': { ...settings, ...change } };
      writeFiles(join(folder, name), files);
    }
    rmSync(join(folder, 'entry/index.js'));
    const failures = (name) => logged('error').filter(({ tenant }) => tenant === name).length;
    await eventually(() => names.every((name) => failures(name) > 1));
    assert.equal(await statuses(), '200,200,200,200,200');
    const { now } = Date;
    context.mock.method(Date, 'now', () => now() + 601_000);
    await eventually(async () => (await statuses()) === '503,503,503,503,200');
  });
});
