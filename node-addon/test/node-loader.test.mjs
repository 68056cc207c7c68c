// Each program prints the same under `donky run` as under Node 24, and exits with the same status.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { it } from 'node:test';
import { writeFiles } from './serving.mjs';
import { PATIENT, ROOT, runNode, temporaryFolder } from './support.mjs';

assert.ok(process.env.DONKY_TEST_NODES, 'set DONKY_TEST_NODES; `npm test` does');
const NODE = join(process.env.DONKY_TEST_NODES, 'node24/bin/node');

const says = (name, rest = '') => `console.log('${name}'); ${rest}`;
const CODE_OF = `const codeOf = async (load) => {
  try { await load(); console.log('loaded') } catch (error) { console.log(error.name, error.code) } };`;

/** Imports `twice` from ./host.mjs, and exports `run`, which gives twice(21). */
const WASM = Buffer.from(
  '0061736d01000000010a0260017f017f6000017f0214010a2e2f686f73742e6d6a7305747769636500000302010107070103' +
    '72756e00010a08010600411510000b',
  'hex',
);

/** The first file of each is the program. */
const PROGRAMS = {
  'runs CommonJS and ES modules in the order of their imports': {
    'main.mjs': `import './a.mjs'; import { b } from './b.cjs'; import './c.mjs'; import * as d from './d.cjs';
      import './cycle-1.mjs'; import './waits.mjs'; import './last.cjs'; console.log('main', b, d.d)`,
    'a.mjs': says('a', 'globalThis.ready = 1'),
    'b.cjs': says('b', 'exports.b = ready'),
    'c.mjs': says('c', `import './e.cjs'; import './c2.mjs'`),
    'c2.mjs': says('c2', `import './c.mjs'`),
    'd.cjs': says('d', 'exports.d = 4'),
    'e.cjs': says('e'),
    'cycle-1.mjs': says('cycle 1', `import './cycle-2.mjs'; import './f.cjs'`),
    'cycle-2.mjs': says('cycle 2', `import './cycle-1.mjs'`),
    'f.cjs': says('f'),
    'waits.mjs': says('begins', `await 0; console.log('ends')`),
    'last.cjs': says('last'),
  },
  'runs nothing of a graph that cannot be linked': {
    'main.mjs': `${CODE_OF} await codeOf(() => import('./a.mjs')); await codeOf(() => import('./b.mjs'))`,
    'a.mjs': `import './effect.cjs'; import { none } from './empty.mjs'`,
    'b.mjs': `import './effect.cjs'; import './none.mjs'`,
    'effect.cjs': says('effect'),
    'empty.mjs': '',
  },
  "finds a CommonJS module's export names": {
    'main.mjs': `import { a, never, hidden, __esModule } from './front.cjs'; import * as all from './plain.cjs';
      import * as data from './data.json' with { type: 'json' }; export * from './plain.cjs';
      console.log(a, never, hidden, __esModule, Object.keys(all), Object.keys(data));
      ${CODE_OF} await codeOf(() => import('./wrong.mjs'))`,
    'front.cjs': `module.exports = require('./back.cjs')`,
    'back.cjs': `Object.defineProperty(exports, '__esModule', { value: true }); exports.a = 1;
      if (exports.a > 1) exports.never = 2; Object.defineProperty(exports, 'hidden', { value: 3 })`,
    'plain.cjs': 'exports.x = 1; exports.default = 2',
    'data.json': '{ "key": 1 }',
    'wrong.mjs': `import { none } from './plain.cjs'`,
  },
  'requires ES modules': {
    'main.cjs': `const a = require('./a.mjs'); console.log(a.default, a.__esModule, a === require('./a.mjs'));
      a.bump(); console.log(a.n, Object.keys(require('./named.mjs')), require('./whole.mjs'));
      ${CODE_OF} codeOf(() => require('./waits.mjs')).then(() => codeOf(() => import('./cycle.mjs')))`,
    'a.mjs': 'export default 1; export let n = 0; export const bump = () => n++',
    'named.mjs': 'export const b = 2',
    'whole.mjs': 'const f = 3; export { f as "module.exports" }',
    'waits.mjs': 'await 0',
    'cycle.mjs': `import './cycle.cjs'`,
    'cycle.cjs': `require('./cycle.mjs')`,
  },
  'gives `module` and `require` their members': {
    'main.js': `const path = require('path'), name = require.resolve('./lib/a');
      console.log(require.main === module, module.id, module.parent, module.loaded, this === exports);
      const a = require(path.join(__dirname, 'lib', 'a.js'));
      console.log(a, module.children.length, require.cache[name].exports === a, path.isAbsolute(name));
      delete require.cache[name]; console.log(require('./lib/a') === a);
      require.cache[name] = { exports: 'mock', loaded: true }; console.log(require('./lib/a'));
      console.log(require('./data.json') === require('./data'), require.resolve('fs'), require('node:os') === require('os'));
      console.log(path.basename(require.resolve('p', { paths: [path.join(__dirname, 'lib')] })))`,
    'lib/a.js': `module.exports = [require.main === module, module.parent === require.main, module.filename === __filename]`,
    'lib/node_modules/p.js': '',
    'data.json': '{}',
  },
  "has Node's error codes": {
    'main.mjs':
      `import { createRequire } from 'node:module'; const require = createRequire(import.meta.url); ${CODE_OF}
      for (const name of ['./none.js', 'none', 'p/inner.js', 'broken', 'sly', 'node:none', '']) {
        await codeOf(() => require(name));
        if (name) await codeOf(() => import(name));
      }
      await codeOf(() => require(1));
      await codeOf(() => import('./a.txt'));
      await codeOf(() => import('#none'));
      await codeOf(() => import('./a.mjs', { with: { type: 'json' } }));
      await codeOf(() => import('./a.mjs', { with: { type: 'css' } }));
      await codeOf(() => import('./other-key.mjs'));`.replaceAll('error.name, ', ''),
    'package.json': { imports: {} },
    'a.txt': '',
    'a.mjs': '',
    'other-key.mjs': `import './a.mjs' with { mode: 'x' }`,
    'node_modules/p/package.json': { exports: './index.js' },
    'node_modules/p/inner.js': '',
    'node_modules/broken/package.json': '{',
    'node_modules/sly/package.json': { exports: 'index.js' },
  },
  'has `import.meta`, and takes specifiers as URLs': {
    'main.mjs': `import { fileURLToPath } from 'node:url'; import { meta } from './a b/c%23.mjs';
      const here = new URL('.', import.meta.url).href, near = (url) => url.replace(here, '');
      console.log(import.meta.main, meta.main, near(meta.url), meta.filename === fileURLToPath(meta.url));
      console.log(meta.dirname + '/c#.mjs' === meta.filename, Object.keys(meta));
      console.log(['./none.js', 'p', 'fs', 'node:os', 'https://a.example/b'].map((each) => near(import.meta.resolve(each))));
      console.log((await import(meta.url)).meta === meta, (await import(new URL('./a%20b/c%23.mjs', here))).meta === meta);
      console.log(near((await import('./a b/c%23.mjs?v=1')).meta.url), (await import('./odd.cjs')).default)`,
    'a b/c#.mjs': 'export const meta = import.meta',
    'odd.cjs': `module.exports = require('./what?.js')`,
    'what?.js': 'module.exports = "found"',
    'node_modules/p/index.js': '',
  },
  "tries extensions and conditions in Node's order": {
    'main.cjs': `console.log(['./a', './b', './c', 'for-node', 'sync', 'fs'].map((name) => require(name).is))`,
    ...{ 'a.js': 'exports.is = "js"', 'a.json': { is: 'json' } },
    ...{ 'b.json': { is: 'json' }, 'b.mjs': 'export const is = "mjs"', 'b.ts': '' },
    ...{ 'c.json': { is: 'file' }, 'c/index.js': 'exports.is = "folder"' },
    'node_modules/for-node/package.json': { exports: { node: './a.js' } },
    'node_modules/for-node/a.js': 'exports.is = "node"',
    'node_modules/sync/package.json': { exports: { 'module-sync': './a.mjs', default: './no.js' } },
    'node_modules/sync/a.mjs': 'export const is = "module-sync"',
    'node_modules/fs/index.js': 'exports.is = "squatter"',
  },
  'takes a dot for a folder, and loads each thing once': {
    'main.mjs': `import { createRequire } from 'node:module'; const require = createRequire(import.meta.url); ${CODE_OF}
      console.log(require('./sub/a.js'), (await import('./sub.js?a')).default === require('./sub.js'));
      for (let i = 0; i < 2; i++) await codeOf(() => import('./throws.cjs'));
      await codeOf(() => require.resolve('node:none')); console.log(require.resolve.paths('fs'));
      const text = 'import { sep } from "node:path"; export default "é" + sep';
      for (const rest of [',' + encodeURIComponent(text), ';charset=utf-8;base64,' + Buffer.from(text).toString('base64')]) {
        console.log((await import('data:text/javascript' + rest)).default);
      }`,
    'sub.js': 'module.exports = ["file"]',
    'sub/index.js': 'module.exports = "folder"',
    'sub/a.js': 'module.exports = [require("."), require("./b/.."), require("../sub")]',
    'throws.cjs': says('runs', 'throw new RangeError()'),
  },
  'imports WebAssembly that imports JavaScript': {
    'main.mjs': `import { run } from './a.wasm'; console.log(run(), (await import('./a.wasm')).run === run)`,
    'host.mjs': `import './a.wasm'; export function twice(n) { return 2 * n }`,
    'a.wasm': WASM,
  },
  'decodes files that are not quite UTF-8': {
    'main.cjs': Buffer.from(
      `// caf\xe9\nconsole.log('\xe9', require('./a.js'), require('p'))`,
      'latin1',
    ),
    'a.js': Buffer.from(`module.exports = '\xa9'`, 'latin1'),
    'node_modules/p/package.json': '\ufeff{ "main": "m.json" }',
    'node_modules/p/m.json': '\ufeff1',
  },
  "runs a CommonJS program's ticks first": {
    'main.cjs': `Promise.resolve().then(() => console.log('job')); process.nextTick(() => console.log('tick'))`,
  },
  "runs an ES program's promise jobs first": {
    'main.mjs': `Promise.resolve().then(() => console.log('job')); process.nextTick(() => console.log('tick'))`,
  },
  'exits with process.exitCode, and waits for no timer without ref': {
    'main.cjs': `process.on('exit', (code) => console.log('exit', code)); setInterval(() => {}, 5).unref();
      setTimeout(() => { process.exitCode = 3; console.log(process.argv.slice(2)) }, 20)`,
  },
  'tells its listeners of what the program throws, and of its end': {
    'main.cjs': `process.on('uncaughtException', (error) => process.stdout.write(error.message));
      process.once('beforeExit', () => setTimeout(console.log, 1, 'more')).on('exit', () => console.log('exit'));
      throw new Error('thrown')`,
  },
  "gives a listener for rejections the rejecting code's store": {
    'main.cjs': `const storage = new (require('async_hooks').AsyncLocalStorage)();
      process.on('unhandledRejection', (reason) => console.log(reason, storage.getStore()));
      storage.run('store', () => void Promise.reject(1)); Promise.reject(2)`,
  },
  'ends at process.exit()': {
    'main.mjs': `setTimeout(console.log, 1000, 'late'); new Promise((r) => setTimeout(r, 1000)).catch(console.log);
      await new Promise((r) => setTimeout(r, 1)); try { process.exit(4) } finally { console.log('finally') }`,
  },
};

for (const [title, files] of Object.entries(PROGRAMS)) {
  it(title, (context) => {
    const cwd = writeFiles(temporaryFolder(context), files);
    const [main] = Object.keys(files);
    const node = spawnSync(NODE, ['--no-warnings', main, 'x', '-y'], { cwd, encoding: 'utf8' });
    assert.equal(node.stderr, '');
    const flags = ['run', `--timeout-ms=${PATIENT}`, main, '--', 'x', '-y'];
    const { stdout, stderr, status } = runNode([join(ROOT, 'dist/cli/main.js'), ...flags], { cwd });
    assert.deepEqual([stderr, stdout, status], ['', node.stdout, node.status]);
  });
}
