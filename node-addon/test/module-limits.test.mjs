// What loading modules costs the host and the engine: short steps, and nothing that stays.
import assert from 'node:assert/strict';
import fs, { appendFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { Account } from '../../dist/channel/account.js';
import { CodeCache, npmResolver } from '../../dist/index.js';
import { ModuleServer } from '../../dist/modules/server.js';
import { PIECE_LENGTH } from '../../dist/modules/source.js';
import { KeptVersions } from '../../dist/serve/kept-versions.js';
import { Version } from '../../dist/serve/version.js';
import { writeFiles } from './serving.mjs';
import { MB, ROOT, onOneBackend, runNode, sized, temporaryFolder } from './support.mjs';

const listOf = (length, item) => Array.from({ length }, (_, i) => item(i));

/** Its characters take one to four bytes, so that some straddle two pieces. */
const LONG = 'aé€😀'.repeat(PIECE_LENGTH / 2);
const SHORT_OF_STEPS = { code: 'ERR_DONKY_LIMIT', message: /on the way is too large$/ };

it('gives up on a search that a tenant has made long, after few system calls', (context) => {
  const manifests = {
    large: { description: 'a'.repeat(4 * MB) },
    crowded: { list: listOf(100_000, () => ({})) },
    starry: { exports: { './*': `./${'*'.repeat(10_000)}` } },
  };
  const files = Object.entries(manifests).map(([name, manifest]) => [
    `node_modules/${name}/package.json`,
    manifest,
  ]);
  const root = writeFiles(temporaryFolder(context), { 'd/a.js': '', ...Object.fromEntries(files) });
  for (let i = 0; i < 30; i++) {
    symlinkSync('d/../'.repeat(800) + (i < 29 ? `link${i + 1}` : 'd'), join(root, `link${i}`));
  }
  symlinkSync('loop', join(root, 'loop'));
  const resolver = npmResolver(root);
  const looks = context.mock.method(fs, 'lstatSync');
  for (const [specifier, referrer = ''] of [
    [`./${'a/'.repeat(2000)}`],
    [`./${'a/'.repeat(500)}b`],
    ['b', 'a/'.repeat(2000)],
    ['./link0/a.js'],
    ['large'],
    ['crowded'],
    ['starry/a'],
  ]) {
    looks.mock.resetCalls();
    assert.throws(() => resolver.resolve(specifier, referrer, 'import'), SHORT_OF_STEPS);
    assert.ok(looks.mock.callCount() <= 800);
  }
  assert.throws(() => resolver.resolve('./loop/a', '', 'import'), {
    message: /a link on the way is broken/,
  });
  looks.mock.resetCalls();
  assert.equal(resolver.resolve('./d/a', '', 'import'), 'd/a.js');
  assert.ok(looks.mock.callCount() > 0);
});

it("holds a site's package.json to the same budget", (context) => {
  const read = (list) =>
    new Version(
      writeFiles(temporaryFolder(context), { 'package.json': { main: 'a.js', list } }),
      new KeptVersions(Infinity),
    ).read();
  assert.equal(read([{}]).entry, './a.js');
  assert.throws(() => read(listOf(100_000, () => ({}))), /on the way is too large/);
});

it('keeps nothing of the names that it has resolved, or failed to', (context) => {
  const program = `
    const { npmResolver } = require('./dist'), { ModuleServer } = require('./dist/modules/server');
    const [files, any] = [npmResolver(process.argv[1]), { load() {} }].map((each) => new ModuleServer(each));
    function heapAfter(from, to) {
      for (let i = from; i < to; i++) {
        const folder = i + 'a'.repeat(240) + '/';
        any.resolve([folder.repeat(16), '']);
        try { files.resolve([folder.repeat(3) + 'b', folder.repeat(3)]) } catch {}
      }
      gc();
      return process.memoryUsage().heapUsed;
    }
    const before = heapAfter(0, 300);
    console.log(heapAfter(300, 1000) - before)`;
  const { stdout, stderr } = runNode(['--expose-gc', '-e', program, temporaryFolder(context)], {
    cwd: ROOT,
  });
  assert.ok(parseInt(stdout) < MB, stdout + stderr);
});

it('loads only names that the resolver has given to the same tenant', () => {
  const [mine, other] = [0, 1].map(() => new ModuleServer({ load: (name) => name }));
  const [name, proof] = mine.resolve(['a.js', '']);
  assert.equal(mine.load([name, proof]).source, 'a.js');
  assert.throws(() => other.load([name, proof]), /has not given that name/);
  assert.throws(() => mine.load(['b.js', proof]), /has not given that name/);
  assert.throws(() => mine.load([name]), /has not given that name/);
});

it('sends a long file in pieces, and charges it only while it is on its way', (context) => {
  const root = writeFiles(temporaryFolder(context), { 'a.js': LONG });
  const [server, account] = [new ModuleServer(npmResolver(root)), new Account(4 * MB)];
  const ends = new Set();
  const call = { ended: false, onEnd: (end) => (ends.add(end), () => ends.delete(end)) };
  const open = () => server.load(server.resolve(['./a.js', '']), account, call);
  const reads = context.mock.method(fs, 'readSync');

  let handle = open();
  assert.equal(account.used, 2 * Buffer.byteLength(LONG));
  assert.throws(open, /too large for this tenant/);
  const pieces = [];
  for (let piece; typeof (piece = server.read([handle])) === 'string';) {
    assert.equal(reads.mock.callCount(), pieces.push(piece));
  }
  assert.deepEqual([pieces.length, pieces.join('') === LONG], [5, true]);
  assert.deepEqual([account.used, ends.size], [0, 0]);

  handle = open();
  for (const end of ends) end();
  assert.equal(account.used, 0);
  assert.throws(() => server.read([handle]), /has ended/);

  handle = open();
  server.read([handle]);
  appendFileSync(join(root, 'a.js'), 'more');
  assert.throws(() => server.read([handle]), /changed while it was being read/);
  assert.equal(account.used, 0);
});

onOneBackend(({ create }) => {
  it('loads long modules through any resolver, with and without the code cache', async (context) => {
    const files = {
      'main.cjs': `exports.texts = [require('./a.ts').text, require('./b.json'), require('./c.cjs')]`,
      'a.ts': `export const text: string = '${LONG}'`,
      'b.json': JSON.stringify(`${LONG}b`),
      'c.cjs': `\ufeff#!/bin/sh\nmodule.exports = '${LONG}c'`,
    };
    const stock = npmResolver(writeFiles(temporaryFolder(context), files));
    const codeCache = new CodeCache();
    for (const options of [
      { modules: stock },
      { modules: { ...stock, load: (name) => ({ ...stock.load(name) }) } },
      { modules: stock, codeCache },
      { modules: { load: (name) => files[name] }, codeCache },
    ]) {
      const tenant = create(options);
      await tenant.import('./main.cjs', { as: 'main' });
      assert.ok(tenant.evalSync('main.texts.join()') === `${LONG},${LONG}b,${LONG}c`);
      await codeCache.flush();
    }
    // Four texts, with the script. Only a.ts misses twice, as `detect` and as `module`.
    assert.deepEqual([codeCache.stats().hits, codeCache.stats().misses], [3, 5]);
  });

  it("runs the text that a program's resolver puts in place of a long one", async (context) => {
    const stock = npmResolver(writeFiles(temporaryFolder(context), { 'a.mjs': `// ${LONG}` }));
    const load = async (name) => Object.assign(stock.load(name), { source: 'export default 7' });
    const tenant = create({ modules: { ...stock, load } });
    assert.equal(await tenant.eval('import("./a.mjs").then((a) => a.default)'), 7);
  });

  it('frees a module that nothing can import', () => {
    const tenant = create({ memoryMb: 32 });
    for (let i = 0; i < sized(100, 1000); i++) {
      tenant.evalModuleSync(`export const ballast = new Array(250_000).fill(${i})`, { as: 'last' });
      tenant.evalModuleSync(`exports.ballast = new Array(250_000).fill(${i})`, {
        format: 'commonjs',
      });
    }
    assert.equal(tenant.evalSync('last.ballast.length'), 250_000);
  });
});
