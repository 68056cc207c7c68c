// Stacks follow source maps.
import assert from 'node:assert/strict';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { TraceMap, encodedMappings, originalPositionFor } from '@jridgewell/trace-mapping';
import { CodeCache, npmResolver } from '../../dist/index.js';
import { assertSealed } from './sealed/support.mjs';
import {
  CODE,
  INLINE,
  MAP,
  SOURCE,
  beside,
  built,
  framesIn,
  isUnmapped,
  top,
} from './stacks-sample.mjs';
import { framesOf, thrownFrames, withMap } from './stacks-support.mjs';
import { ROOT, deferred, onEachBackend, runNode, temporaryFolder } from './support.mjs';

function folderWith(context, files) {
  const root = temporaryFolder(context);
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), typeof text === 'string' ? text : JSON.stringify(text));
  }
  return root;
}

onEachBackend(({ create, isolation }) => {
  test('an inline map gives files, places and names, however the code is run', async () => {
    const codeCache = new CodeCache();
    const modules = { load: () => INLINE };
    for (const run of [
      (tenant) => tenant.evalSync(INLINE),
      (tenant) => tenant.evalModule(INLINE),
      (tenant) => tenant.import('a.mjs'),
      (tenant) => tenant.import('a.cjs'),
      (tenant) => tenant.call('eval', [INLINE]),
      (tenant) => tenant.eval(`// a\n// b\n${INLINE}`, { lineOffset: -2 }),
      (tenant) => tenant.eval(INLINE, { lineOffset: 5 }),
      (tenant) =>
        tenant.eval(beside(`data:,${encodeURIComponent(built.map).replaceAll("'", '%27')}`)),
    ]) {
      for (let i = 0; i < 2; i++) {
        assert.deepEqual(await top(() => run(create({ modules, codeCache }))), framesIn('shop.ts'));
        await codeCache.flush();
      }
    }
    assert.ok(codeCache.stats().hits >= 7);
  });

  test('the script, the console and onUnhandledRejection see the same', async () => {
    const [lines, { promise, resolve }] = [[], deferred()];
    const console = { log: (line) => lines.push(line) };
    const tenant = create({ console, onUnhandledRejection: resolve });
    const own = await tenant.eval(`const run = () => eval(${JSON.stringify(INLINE)});
      let stack;
      try { run(); } catch (error) { console.log(error); stack = error.stack; }
      Promise.resolve().then(run);
      eval(${JSON.stringify(INLINE.replace('throw new RangeError', 'console.trace'))});
      stack`);
    for (const stack of [own, lines[0], await promise]) {
      assert.deepEqual(framesOf(stack).slice(0, 3), framesIn('shop.ts'));
    }
    assert.match(framesOf(lines[1])[0], /^checkOrder \(shop\.ts:3:/);
  });

  test('sources are relative to the map and its sourceRoot', async () => {
    for (const [fields, file] of [
      [{ sources: ['../src/é😀.ts'] }, 'src/é😀.ts'],
      [{ sourceRoot: '../src' }, 'src/shop.ts'],
      [{ sourceRoot: 'file:///my%20app/' }, '/my app/shop.ts'],
      [{ sources: ['webpack://shop/./src/a.ts'], sourceRoot: '' }, 'webpack://shop/src/a.ts'],
    ]) {
      const source = withMap(CODE, { ...MAP, ...fields });
      assert.deepEqual(
        await top(() => create().eval(source, { filename: 'dist/a.js' })),
        framesIn(file),
      );
    }
  });

  test('a map is read as any JSON is', async () => {
    const mappings = MAP.mappings.replaceAll('A', '\\u0041');
    const fields = { ...MAP, names: [...MAP.names, 'mappings', 'sourcesContent'], mappings: '@' };
    const text = JSON.stringify(fields, null, 2).replace('"@"', `"${mappings}"`);
    const source = withMap(CODE, `)]}'\n${text.replaceAll('\n', '\r\n')}`);
    assert.deepEqual(await top(() => create().eval(source)), framesIn('shop.ts'));
  });

  test('an index map', async () => {
    const other = { version: 3, sources: ['other.ts'], names: [], mappings: 'AAAA;AACA' };
    const sections = [
      { offset: { line: 0, column: 0 }, map: other },
      { offset: { line: 1, column: 3 }, map: MAP },
    ];
    const source = withMap(`0;\n1; ${CODE}`, { version: 3, sections });
    assert.deepEqual(await top(() => create().eval(source)), framesIn('shop.ts'));
  });

  test('a long map, read in pieces, agrees with one that is decoded whole', () => {
    let seed = 1;
    const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
    const CALL = 'f();';
    const mappings = Array.from({ length: 60 }, () =>
      Array.from({ length: random(3) * random(400) }, (_, i) =>
        [i * 5 + 1, random(3), random(9000), random(200), random(2)].slice(0, [1, 4, 5][random(3)]),
      ),
    );
    const sources = ['é'.repeat(500), 'b', 'c'];
    const whole = new TraceMap({ version: 3, sources, names: ['x', 'y'], mappings });
    const sourcesContent = ['😀é"]\\'.repeat(40_000), null, ''];
    const map = {
      version: 3,
      sourcesContent,
      sources,
      names: ['x', 'y'],
      mappings: encodedMappings(whole),
    };
    const counts = mappings.map((line) => Math.ceil((line.length * 5) / CALL.length / 7) + 1);
    const code = counts.map((count) => CALL.padEnd(28).repeat(count)).join('\n');
    const expected = counts.flatMap((count, line) =>
      Array.from({ length: count }, (_, i) => {
        const found = originalPositionFor(whole, { line: line + 1, column: i * 28 });
        if (found.source === null) return `a.js:${line + 1}:${i * 28 + 1}`;
        return `${found.source}:${found.line}:${found.column + 1}`;
      }),
    );
    const escaped = `data:application/json,${encodeURIComponent(JSON.stringify(map))}`;
    for (const source of [withMap(code, map), `${code}\n//# sourceMappingURL=${escaped}`]) {
      const tenant = create();
      tenant.evalSync('var seen = [], f = () => seen.push(new Error().stack.split("at ").pop())');
      tenant.evalSync(source, { filename: 'a.js' });
      assert.deepEqual(tenant.evalSync('seen'), expected);
    }
  });

  test('a syntax error follows the map', async () => {
    const map = { version: 3, sources: ['a.ts'], names: [], mappings: ';AASI' };
    assert.deepEqual(await thrownFrames(() => create().eval(withMap('\n)', map))), ['a.ts:10:5']);
  });

  test("tsc's map beside a module, in a tenant and in donky run", async (context) => {
    const { default: ts } = await import('typescript');
    const compilerOptions = { sourceMap: true, target: 'es2022', sourceRoot: '../src' };
    const { outputText, sourceMapText } = ts.transpileModule(SOURCE, {
      compilerOptions,
      fileName: 'a b.ts',
    });
    const root = folderWith(context, {
      'dist/a b.js': outputText,
      'dist/a b.js.map': `\ufeff${sourceMapText}`,
      'dist/main.cjs': 'require("./a b.js")',
    });
    const tenant = create({ modules: npmResolver(root) });
    assert.deepEqual(await top(() => tenant.import('./dist/main.cjs')), framesIn('src/a b.ts'));
    await assert.rejects(tenant.import('./dist/a b.js.map'), {
      code: 'ERR_UNKNOWN_FILE_EXTENSION',
    });
    const cli = [join(ROOT, 'dist/cli/main.js'), 'run', '--isolation', isolation, '--root', root];
    const { stderr } = runNode([...cli, '--timeout-ms', '300000', join(root, 'dist/a b.js')]);
    assert.deepEqual(framesOf(stderr).slice(0, 3), framesIn('src/a b.ts'));
  });

  test('a map outside the root is not read', async (context) => {
    const outer = folderWith(context, { 'a.map': MAP, 'root/a.map': MAP, 'root/a.txt': MAP });
    symlinkSync(join(outer, 'a.map'), join(outer, 'root/link.map'));
    const tenant = create({ modules: npmResolver(join(outer, 'root')) });
    const run = (url) => top(() => tenant.eval(beside(url), { filename: 'a.js' }));
    assert.deepEqual(await run('a.map'), framesIn('shop.ts'));
    const path = join(outer, 'a.map');
    for (const url of ['../a.map', 'link.map', path, `file://${path}`, 'a.txt', 'missing.map']) {
      isUnmapped(await run(url), 'a.js');
    }
  });

  test('a map is loaded when a stack is read, and only once', async () => {
    const asked = [];
    const code = beside('a.map')
      .replace('(()=>{', 'globalThis.run=(()=>{')
      .replace(/\)\(\);/, ');');
    const load = (name) => (asked.push(name), name === 'a.map' ? built.map : code);
    const tenant = create({ modules: { load } });
    await tenant.import('a.js');
    tenant.evalSync('var errors = [1, 2].map(() => { try { run(); } catch (e) { return e; } })');
    assert.deepEqual(asked, ['a.js']);
    for (const stack of tenant.evalSync('errors.map((e) => e.stack)'))
      assert.match(stack, /shop\.ts/);
    assert.deepEqual(asked, ['a.js', 'a.map']);
  });

  test('a resolver that is asynchronous, or fails', async () => {
    const files = { 'lib/a.js': beside('a.map'), 'lib/a.map': built.map, 'b.js': beside('b.map') };
    const load = (name) => files[name] ?? assert.fail('no such file');
    const tenant = create({ modules: { load: async (name) => load(name) } });
    isUnmapped(await top(() => tenant.eval(files['b.js'], { filename: 'b.js' })), 'b.js');
    assert.deepEqual(await top(() => tenant.import('lib/a.js')), framesIn('lib/shop.ts'));
    isUnmapped(await top(() => tenant.import('b.js')), 'b.js');
    isUnmapped(await top(() => create({ modules: { load } }).import('b.js')), 'b.js');
  });

  test('it works whatever a script has done to the built-ins', async () => {
    const use = () => {
      /* global evaluate */
      use.count = (use.count ?? 0) + 1;
      evaluate(`console.trace() //# sourceURL=a.js\n//# sourceMappingURL=a.map?${use.count}`);
      return '';
    };
    const map = JSON.stringify({ version: 3, sources: ['a.ts'], names: [], mappings: 'AACA' });
    const modules = { load: (name) => (name === 'a.map' ? map : undefined) };
    const frames = [];
    const console = {
      error: (line) => frames.push(framesOf(line).find((frame) => !frame.includes('donky:'))),
    };
    const withEval = (options) => {
      const tenant = create(options);
      tenant.evalSync('const evaluate = eval');
      return tenant;
    };
    await assertSealed(withEval, [], use, { modules, console });
    assert.deepEqual(frames, Array(3).fill('eval (a.ts:2:1)'));
  });
});
