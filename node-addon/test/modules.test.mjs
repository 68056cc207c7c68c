// Modules from the host's resolver, TypeScript, the stock resolver and the code cache.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { CodeCache, npmResolver } from '../../dist/index.js';
import { serve, site, writeFiles } from './serving.mjs';
import { assertRejects, deferred, onOneBackend, temporaryFolder } from './support.mjs';

const from = (files) => ({ load: (name) => files[name] });

const folderOf = (context, files) => writeFiles(temporaryFolder(context), files);

onOneBackend(({ create }) => {
  const GRAPH = {
    'app/main.js': `import { b } from './b.js'; import data from '../data.json' with { type: 'json' };
      export const a = 'a'; const { late } = await import('./late.js');
      export const all = () => [b(), data.n, late, import.meta.url];`,
    'app/b.js': `import { a } from './main.js'; globalThis.runs = (globalThis.runs ?? 0) + 1; export const b = () => a + 'b'`,
    'app/late.js':
      '\ufeff#!/bin/sh\r\nexport const late = await new Promise((r) => setTimeout(r, 1, 3))',
    'data.json': '\ufeff{ "n": 2 }',
  };
  const ALL = ['ab', 2, 3, 'file:///app/main.js'];

  it('imports cycles, JSON, import() and top-level await, each once', async () => {
    for (const modules of [from(GRAPH), { load: async (name) => GRAPH[name] }]) {
      const tenant = create({ modules });
      await Promise.all(['app', 'same'].map((as) => tenant.import('./app/main.js', { as })));
      assert.deepEqual(await tenant.call('app.all'), ALL);
      assert.deepEqual(
        await tenant.eval('import("app/main.js").then((m) => [m === app, m === same, runs])'),
        [true, true, 1],
      );
    }
    const tenant = create({ modules: from(GRAPH) });
    tenant.importSync('app/main.js');
    tenant.evalModuleSync('export { all } from "./main.js"', { filename: 'app/x.js', as: 'x' });
    assert.deepEqual(tenant.callSync('x.all'), ALL);
  });

  it('mixes CommonJS and ES modules', async () => {
    const files = {
      'a.cjs': `exports.early = 1; exports.seen = require('./b.cjs').seen; exports.esm = require('./c.js').c; exports.name = __filename`,
      'b.cjs': `module.exports = { seen: Object.keys(require('./a.cjs')) }`,
      'c.js': 'export const c = 3',
      'waits.js': 'await 0',
      'needs.cjs': 'require("./waits.js")',
    };
    const tenant = create({ modules: from(files) });
    await tenant.evalModule('import a, { esm } from "./a.cjs"; globalThis.out = [a, esm]');
    assert.deepEqual(tenant.evalSync('out'), [
      { early: 1, seen: ['early'], esm: 3, name: 'a.cjs' },
      3,
    ]);
    await assert.rejects(tenant.import('needs.cjs'), /top-level await needs import/);
    const slow = create({ modules: { load: async (name) => files[name] } });
    await assert.rejects(slow.import('a.cjs'), /require\(\) cannot wait/);
  });

  it('says what is wrong with an import, and can try again', async () => {
    const files = {
      'a.js': 'import "./b.js"',
      'bad.js': '\nlet = = 1',
      'throws.js': 'throw new RangeError("x")',
      'j.json': '{',
    };
    const tenant = create({ modules: from(files) });
    await assert.rejects(tenant.import('a.js'), {
      code: 'ERR_MODULE_NOT_FOUND',
      message: /'b\.js'/,
    });
    files['b.js'] = '';
    await tenant.import('a.js');
    await assert.rejects(tenant.import('bad.js'), { name: 'SyntaxError', stack: /bad\.js:2:/ });
    await assert.rejects(tenant.import('j.json'), { name: 'SyntaxError', message: /^j\.json: / });
    await assert.rejects(tenant.evalModule('import { none } from "a.js"'), /export named 'none'/);
    for (let i = 0; i < 2; i++) await assert.rejects(tenant.import('throws.js'), RangeError);
    await assert.rejects(create().eval('import("a.js")'), /has given this tenant no modules/);
  });

  it('does not hand out a module that was stopped halfway', async () => {
    const body = 'globalThis.began = true; while (!globalThis.go);';
    const tenant = create({
      modules: from({ 'a.cjs': `${body} exports.done = 1`, 'b.js': body, 'warm.js': '' }),
    });
    await tenant.import('warm.js');
    for (const name of ['a.cjs', 'b.js']) {
      await assertRejects(tenant.import(name, { timeoutMs: 1000 }), 'ERR_DONKY_TIMEOUT');
    }
    assert.equal(await tenant.eval('go = began; import("a.cjs").then((a) => a.done)'), 1);
    await assert.rejects(tenant.import('b.js'), /was stopped/);
  });

  it('runs a stopped CommonJS module again for the ES modules that import it', async () => {
    const files = {
      'a.js': 'import "sibling.js"; export { done } from "b.js"',
      'sibling.js': 'globalThis.runs = (globalThis.runs ?? 0) + 1',
      'b.js': 'export { done } from "c.cjs"',
      'c.cjs': 'if (!globalThis.go) for (began(); ; ); exports.done = runs',
    };
    const controller = new AbortController();
    const tenant = create({ modules: from(files), globals: { began: () => controller.abort() } });
    await assert.rejects(tenant.import('a.js', { signal: controller.signal }), /abort/);
    assert.equal(await tenant.eval('go = 1; import("a.js").then((a) => a.done)'), 1);
  });

  it("gives the exports that Node's lexer misses, as a bundler does, and keeps the order", async () => {
    const files = {
      'first.js': 'globalThis.order = ["first"]',
      'a.cjs': 'order.push("a"); for (const name of "xy") module.exports[name] = name',
      'b.cjs': 'order.push("b"); module.exports = Object.fromEntries([["z", 1]])',
      'c.cjs': 'order.push("c"); Object.assign(exports, { w: 2 })',
      'all.js': 'export * from "c.cjs"',
      'data.json': '{ "n": 3 }',
    };
    const tenant = create({ modules: from(files) });
    await tenant.evalModule(`import 'first.js'; import { x } from 'a.cjs'; import * as b from 'b.cjs';
      import { w } from 'all.js'; import { n } from 'data.json'; globalThis.out = [x, b.z, w, n, order]`);
    assert.deepEqual(tenant.evalSync('out'), ['x', 1, 2, 3, ['first', 'a', 'b', 'c']]);
    await assert.rejects(tenant.evalModule('import { q } from "a.cjs"'), /export named 'q'/);
  });

  it("gives a .wasm file's Module to an importer that wants nothing else", async (context) => {
    // It imports env.f, and exports it again as g. A long section makes it take several pieces.
    const head =
      '0061736d0100000001050160 00017f 0209 0103656e760166 0000 0705 0101670000 00e1a712 00';
    const bytes = Buffer.concat([
      Buffer.from(head.replaceAll(' ', ''), 'hex'),
      Buffer.alloc(300_000),
    ]);
    const root = folderOf(context, { 'a.wasm': bytes });
    for (const modules of [npmResolver(root), from({ 'a.wasm': bytes.toString('base64') })]) {
      const tenant = create({ modules });
      await tenant.evalModule(`import a from './a.wasm'; const late = await import('./a.wasm');
        globalThis.out = [new WebAssembly.Instance(a, { env: { f: () => 7 } }).exports.g(), late.default === a]`);
      assert.deepEqual(tenant.evalSync('out'), [7, true]);
      await assert.rejects(tenant.evalModule('import { g } from "./a.wasm"'), /find module 'env'/);
    }
  });

  it('runs JSX as its comments or its tsconfig.json say', async (context) => {
    const runtime = (name) => `exports.jsx = exports.jsxs = (tag) => '${name} ' + tag`;
    const page = 'export default <p>a</p>';
    const root = folderOf(context, {
      'node_modules/react/jsx-runtime.js': runtime('react'),
      'node_modules/other/jsx-runtime.js': runtime('other'),
      'plain.jsx': page,
      'common.jsx': 'module.exports = <p>a</p>',
      'classic.jsx': `const React = { createElement: (tag) => 'classic ' + tag }; ${page}`,
      'pragma.tsx': `/** @jsx h */ const h = (tag: string) => 'h ' + tag; ${page}`,
      'source.tsx': `/* @jsxImportSource other */ ${page}`,
      'base.json': '{ "compilerOptions": { "jsx": "react", "jsxImportSource": "other" } }',
      'app/tsconfig.json': `\ufeff{ // As tsc writes it.\r\n "extends": "../base", "compilerOptions": {
        /* "jsxImportSource": "none", */ "jsx": "react-jsx", }, }`,
      'app/src/page.tsx': page,
      'bad.tsx': '\n<p></q',
    });
    const expected = {
      './plain': 'react p',
      './common.jsx': 'react p',
      './classic.jsx': 'classic p',
      './pragma.js': 'h p',
      './source': 'other p',
      './app/src/page.tsx': 'other p',
    };
    const tenant = create({ modules: npmResolver(root), codeCache: new CodeCache() });
    for (const [name, text] of Object.entries(expected)) {
      assert.equal(await tenant.eval(`import('${name}').then((all) => all.default)`), text, name);
    }
    await assert.rejects(tenant.import('./bad.tsx'), { name: 'SyntaxError', stack: /bad\.tsx:2:/ });
  });

  it("takes a package's build for the web, unless its build for Node is asked for", async (context) => {
    const builds = (name, manifest) => ({
      [`node_modules/${name}/package.json`]: manifest,
      [`node_modules/${name}/node.js`]: 'module.exports = "node"',
      [`node_modules/${name}/web.js`]: 'module.exports = "web"',
      [`node_modules/${name}/index.js`]: 'module.exports = require("./node.js")',
      [`node_modules/${name}/es/index.js`]: 'export { default } from "./node.js"',
    });
    const root = folderOf(context, {
      ...builds('text', { main: 'node.js', browser: 'web.js' }),
      ...builds('map', { browser: { './node.js': './web.js' } }),
      ...builds('exports', { exports: { browser: './web.js', node: './node.js' } }),
      ...builds('es', {
        main: 'index.js',
        module: './es/index.js',
        browser: { './es/node.js': './web.js' },
      }),
      ...builds('joi', { main: 'node.js', browser: 'web.js' }),
    });
    const names = ['text', 'map', 'exports', 'es', 'joi'];
    const chosen = (options) =>
      create({ modules: npmResolver(root, options), globals: { names } }).eval(
        'Promise.all(names.map((name) => import(name).then((all) => all.default)))',
      );
    assert.deepEqual(await chosen(), ['web', 'web', 'web', 'web', 'node']);
    assert.deepEqual(await chosen({ nodeBuilds: names.slice(0, 4) }), [
      'node',
      'node',
      'node',
      'node',
      'web',
    ]);
    assert.throws(() => npmResolver(root, { nodeBuilds: 'joi' }), TypeError);
  });

  it('rejects the imports that wait for a module whose call was dropped', async () => {
    const files = {
      'gated.js':
        'began(); await new Promise((resolve) => (globalThis.go = resolve)); export default 1',
      'spins.js': 'await 0; began(); for (;;);',
      'sibling.js': 'export default 2',
      'root.js': 'import "sibling.js"; import "gated.js"',
      'other.js': 'export { default } from "gated.js"',
    };
    let began;
    const tenant = create({ modules: from(files), globals: { began: () => began.resolve() } });
    const defaultOf = (name) => tenant.eval(`import('${name}').then((all) => all.default)`);
    const begin = async (source) => {
      began = deferred();
      const controller = new AbortController();
      const stopped = assert.rejects(tenant.eval(source, { signal: controller.signal }), /abort/);
      await began.promise;
      return () => (controller.abort(), stopped);
    };

    const stop = await begin('import("root.js")');
    const waiting = assert.rejects(defaultOf('other.js'), /'gated.js' was stopped/);
    await tenant.eval('0');
    await stop();
    await waiting;
    await assert.rejects(defaultOf('gated.js'), /'gated.js' was stopped/);
    assert.equal(await defaultOf('sibling.js'), 2);
    await tenant.eval('go()');
    assert.equal(await defaultOf('other.js'), 1);

    await (
      await begin('globalThis.cached = import("spins.js")')
    )();
    await assert.rejects(tenant.eval('cached'), /'spins.js' was stopped/);
    await assert.rejects(defaultOf('spins.js'), /'spins.js' was stopped/);
  });

  it('loads afresh a module whose source had not come when its call was dropped', async () => {
    const asked = deferred();
    const answers = [new Promise(() => {}), 'export default 1'];
    const load = (name) =>
      name === 'a.js' ? 'export { default } from "b.js"' : (asked.resolve(), answers.shift());
    const tenant = create({ modules: { load } });
    const controller = new AbortController();
    const first = tenant.eval('globalThis.cached = import("a.js")', { signal: controller.signal });
    await asked.promise;
    controller.abort();
    await assert.rejects(first, { name: 'AbortError' });
    await assert.rejects(tenant.eval('cached'), { name: 'AbortError' });
    assert.equal(await tenant.eval('import("a.js").then((a) => a.default)'), 1);
  });

  it('runs TypeScript, with its line numbers', async () => {
    const files = {
      'a.ts': `import type { T } from './none'; import b from './b.cts'; enum E { X = 2 }
        class P { constructor(public n: number) {} }
        export const f = <U,>(n: number): number => { if (n < 0) throw new Error(); return new P(n).n * E.X + b.one }`,
      'b.cts': 'export const one: number = 1',
      'bad.ts': 'let a: = 1',
    };
    const tenant = create({ modules: from(files) });
    await tenant.import('a.ts', { as: 'a' });
    assert.equal(await tenant.call('a.f', [3]), 7);
    await assert.rejects(tenant.call('a.f', [-1]), { stack: /a\.ts:3:/ });
    await assert.rejects(tenant.import('bad.ts'), { name: 'SyntaxError', stack: /bad\.ts:1:/ });
    assert.equal(tenant.evalSync('const n: number = 4; n as unknown', { filename: 's.ts' }), 4);
    const typed = (source) => tenant.evalSync(source, { filename: 'n.ts' });
    const types =
      'namespace A.B { export type T = 1 } declare namespace C { namespace D { let d } }';
    assert.equal(typed(`${types} { const one = 1; one }`), 1);
    assert.throws(() => typed(`${types}\nnamespace E { export const e = 1 }`), {
      stack: /^SyntaxError: A namespace can hold only types.*\n.*n\.ts:2:22/,
    });
  });

  it('resolves packages as Node does', async (context) => {
    const root = folderOf(context, {
      'package.json': { type: 'module', imports: { '#own': './src/own.ts' } },
      'src/main.js': `import dual from 'dual'; import old from 'old'; import own from '#own'; import same from './own.js';
        import { typeless } from '@scope/typeless'; export const all = () => [dual, old, own, same, typeless]`,
      'src/own.ts': 'export default "own" as string',
      'node_modules/dual/package.json': { exports: { import: './i.mjs', require: './r.cjs' } },
      'node_modules/dual/i.mjs': 'export default "import"',
      'node_modules/dual/r.cjs': 'module.exports = "require"',
      'node_modules/old/package.json': { main: 'lib', browser: { fs: false } },
      'node_modules/old/lib/index.js':
        'module.exports = [require("dual"), require("./n"), require("fs")]',
      'node_modules/old/lib/n.json': '5',
      'store/typeless/package.json': {},
      'store/typeless/index.js': 'export const typeless = import.meta.url',
    });
    mkdirSync(join(root, 'node_modules/@scope'));
    symlinkSync('../../store/typeless', join(root, 'node_modules/@scope/typeless'));
    const tenant = create({ modules: npmResolver(root) });
    await tenant.import('./src/main.js', { as: 'main' });
    assert.deepEqual(await tenant.call('main.all'), [
      'import',
      ['require', 5, {}],
      'own',
      'own',
      'file:///store/typeless/index.js',
    ]);
    await assert.rejects(tenant.import('dual/r.cjs'), /is not exported/);
    const bare = create({ modules: npmResolver(root), nodeCompat: false });
    await assert.rejects(bare.import('node:fs'), /Node's modules need the option nodeCompat/);
  });

  it('turns nodeCompat on with npmResolver and in a site, unless it is turned off', async (context) => {
    const stock = npmResolver(temporaryFolder(context));
    const has = (options) => create(options).evalSync('typeof Buffer') === 'function';
    const options = [
      { modules: stock },
      { modules: { ...stock } },
      { modules: stock, nodeCompat: false },
    ];
    assert.deepEqual([...options, { modules: from({}) }].map(has), [true, true, false, false]);

    const seen = site(
      'return Response.json([globalThis.process?.env, new Date(0).toLocaleString()])',
    );
    const { body } = await serve(context, {
      'a/index.js': seen,
      'a/donky.json': {
        env: { text: 'a', list: [] },
        timeZone: 'Asia/Tokyo',
        locale: 'de',
        fresh: true,
      },
      'b/index.tsx': seen,
      'b/donky.json': { nodeCompat: false, locale: 'en-GB' },
    });
    for (let i = 0; i < 2; i++)
      assert.equal(
        await body('/a/'),
        '[{"NODE_ENV":"production","text":"a"},"1.1.1970, 09:00:00"]',
      );
    assert.equal(await body('/b/'), '[null,"01/01/1970, 00:00:00"]');
  });

  it('loads many imports in few steps, and still says which is missing or wrong', async (context) => {
    const names = Array.from({ length: 150 }, (_, i) => `m${i}.js`);
    const index = names.map((name) => `import './${name}';`).join('');
    const root = folderOf(context, {
      ...Object.fromEntries(names.map((name, i) => [name, `(globalThis.order ??= []).push(${i})`])),
      'm70.js': `order.push(70) // ${'long '.repeat(60_000)}`,
      'missing.js': `import './m0.js'; import './none.js'; import './m1.js'`,
      'wrong.js': `import './m2.js'; import './bad.js'`,
      'bad.js': 'let = = 1',
      'index.js': index,
    });
    const stock = npmResolver(root);
    for (const modules of [stock, { ...stock, load: async (name) => stock.load(name) }]) {
      const tenant = create({ modules });
      await assert.rejects(tenant.import('./missing.js'), /'\.\/none\.js' from 'missing\.js'/);
      await assert.rejects(tenant.import('./wrong.js'), { stack: /bad\.js:1/ });
      await tenant.import('./index.js');
      assert.deepEqual(tenant.evalSync('order'), [...names.keys()]);
    }
  });

  it("asks a clone's own resolver, whatever its snapshot's has answered", async (context) => {
    const base = create({
      modules: npmResolver(folderOf(context, { 'a.js': 'module.exports = 1' })),
    });
    const value = 'import("./a.js").then((a) => a.default)';
    assert.equal(await base.eval(value), 1);
    const modules = { resolve: () => 'b.js', load: () => 'export default 2' };
    if (base.isolation === 'spaces')
      assert.equal(await create({ snapshot: base.snapshot(), modules }).eval(value), 2);
  });

  it('confines the stock resolver to its folder', async (context) => {
    const outer = folderOf(context, {
      'secret.js': 'export default 1',
      'root-twin/a.js': 'export default 1',
      'node_modules/above/index.js': 'export default 1',
      'root/.env': 'export default 1',
      'root/node_modules/sly/package.json': { main: '../../../secret.js' },
    });
    symlinkSync('../secret.js', join(outer, 'root/link.js'));
    symlinkSync('../root-twin', join(outer, 'root/twin'));
    const tenant = create({ modules: npmResolver(join(outer, 'root')) });
    const absolute = join(outer, 'secret.js');
    for (const specifier of [
      '../secret.js',
      absolute,
      `file://${absolute}`,
      './link.js',
      './twin/a.js',
      'above',
      'sly',
    ]) {
      await assert.rejects(tenant.import(specifier), (error) => {
        assert.equal(error.code, 'ERR_MODULE_NOT_FOUND');
        return !error.message.replaceAll(specifier, '').includes(outer);
      });
    }
    await assert.rejects(tenant.import('./.env'), { code: 'ERR_UNKNOWN_FILE_EXTENSION' });
    await create({ modules: npmResolver(outer) }).import('./root/link.js');
  });

  it('shares compiled code, in memory and on disk, and rebuilds what is damaged', async (context) => {
    const directory = temporaryFolder(context);
    const files = {
      'a.ts': 'import b from "b.cjs"; export const f = (): string => b + new Error().stack',
      'b.cjs': 'module.exports = 1',
    };
    const use = async (codeCache) => {
      const tenant = create({ modules: from(files), codeCache });
      await tenant.import('a.ts', { as: 'a' });
      assert.match(
        tenant.evalSync('a.f()', { filename: 's.js' }),
        /^1Error\n.*a\.ts:1.*\n.*s\.js:1/,
      );
      await codeCache.flush();
      return [codeCache.stats().hits, codeCache.stats().misses];
    };
    const cache = new CodeCache({ directory });
    assert.deepEqual(
      [await use(cache), await use(cache)],
      [
        [0, 3],
        [3, 3],
      ],
    );
    assert.deepEqual(await use(new CodeCache({ directory })), [3, 0]);
    const file = join(directory, readdirSync(directory)[0]);
    writeFileSync(file, readFileSync(file).fill(1, 100, 110));
    assert.deepEqual(await use(new CodeCache({ directory })), [2, 1]);
    assert.deepEqual(await use(new CodeCache({ directory })), [3, 0]);
  });

  it('really runs the cached code', async (context) => {
    const directory = temporaryFolder(context);
    const run = async (source) => {
      const codeCache = new CodeCache({ directory });
      const before = readdirSync(directory);
      const value = create({ codeCache }).evalSync(source);
      await codeCache.flush();
      return { value, key: readdirSync(directory).find((name) => !before.includes(name)) };
    };
    const [one, two] = [await run('1'), await run('2')];
    const code = readFileSync(join(directory, one.key)).subarray(32);
    const digest = createHash('sha256').update(two.key).update(code).digest();
    writeFileSync(join(directory, two.key), Buffer.concat([digest, code]));
    assert.deepEqual([two.value, (await run('2')).value], [2, 1]);
  });
});
