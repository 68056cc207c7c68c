import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { after, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { runInNewContext } from 'node:vm';
import { buildSync } from 'esbuild';
import { installPackages } from '../../build/lib/packages.mjs';
import { family } from '../processes.mjs';
import { race } from './race.mjs';
import { textOf } from './report.mjs';
import { readScript } from './source.mjs';

const pathOf = (name) => fileURLToPath(new URL(name, import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'donky-'));
after(() => rmSync(folder, { recursive: true }));

function save(text, name = 'script.js') {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

const GUEST = buildSync({ entryPoints: [pathOf('guest.mjs')], bundle: true, write: false });

/** The outcomes of the first run and of two warm ones. */
async function outcomesOf(path) {
  const { first, warm } = readScript(path);
  const context = {};
  const run = (source) => runInNewContext(source, context);
  run(GUEST.outputFiles[0].text);
  const outcomes = [];
  for (const source of [first, `${warm} $bench.again()`, '$bench.again()']) {
    await run(source);
    outcomes.push(JSON.parse(run('$bench.report()')));
  }
  return outcomes;
}

save('export const twice = (n) => 2 * n;', 'lib.js');

for (const [title, text, result, output = '', name] of [
  [
    'a BOM, a shebang and CRLF',
    '\ufeff#!/usr/bin/env node\r\nconst a = `é\r\n`;\r\na.length // end',
    '2',
  ],
  ['an empty file', '', 'undefined'],
  ['a function after its use', 'f(), 4; function f() {} class A {}', '4'],
  ['strict mode', '"use strict"; (function () { return this })()', 'undefined'],
  [
    'a result that cannot be copied',
    'let o = { f() {}, n: 1n }; o.o = o',
    '{ f: [Function: f], n: 1n, o: [Circular] }',
  ],
  ['a promise', 'async function main() { await 0; return [1] }\nmain()', '[ 1 ]'],
  ['await at the top level', 'const n = await (Promise.resolve(2)); n + 1', '3'],
  [
    'console',
    'console.time(); console.log("%s is", "it", { a: 1 })',
    'undefined',
    'it is { a: 1 }\n',
  ],
  ['a module', 'import { twice } from "./lib.js"; export const n = 2; twice(n)', '4', '', 'a.mjs'],
  ['TypeScript', 'const n: number = 3; console.log(n)', 'undefined', '3\n', 'a.ts'],
]) {
  it(`gives the same outcome on each run of ${title}`, async () => {
    assert.deepEqual(await outcomesOf(save(text, name)), Array(3).fill({ result, output }));
  });
}

it('says what is wrong with a file', () => {
  assert.throws(() => readScript(folder), /cannot read .*: illegal operation on a directory/);
  assert.throws(() => readScript(save(Buffer.from('"é"', 'latin1'))), /it is not UTF-8/);
  assert.throws(() => readScript(save('1;\nlet x = ;')), /script.js:2:9: Unexpected ";"/);
  assert.throws(() => readScript(save('import "node:fs"')), /Could not resolve "node:fs"/);
});

it('takes a path from where npm was started, and refuses a wrong command line', () => {
  const errorOf = (...args) => {
    const env = { ...process.env, INIT_CWD: folder };
    const command = [pathOf('../run.mjs'), '--no-build', ...args];
    const { status, stderr } = spawnSync(process.execPath, command, { env, encoding: 'utf8' });
    assert.equal(status, 1);
    return stderr;
  };
  const missing = `donky: cannot read ${folder}/none.js: no such file or directory\n`;
  assert.equal(errorOf('--script', 'none.js'), missing);
  assert.match(errorOf('--script', 'lib.js', '--only', 'x'), /--only does not go with --script/);
  assert.match(errorOf('--rounds', '0'), /--rounds takes a whole number/);
  assert.match(errorOf('lib.js'), /npm run bench -- --script FILE/);
});

const QUICKJS = 'quickjs-emscripten';

async function raced(text, names, timeout = 60) {
  // The tests' own peers have quickjs-emscripten too, and are a much smaller download.
  const packages = await installPackages('build/test/peers');
  const setting = { backends: ['spaces'], packages, rounds: 1, timeout };
  return race(readScript(save(text)), names, setting, () => {});
}

it('waits for timers, and goes on without a contestant that has none', async () => {
  const text = 'setTimeout(() => console.log("late\\x1b"), 30); "soon"';
  const result = await raced(text, ['spaces', 'no domain', QUICKJS]);
  assert.deepEqual([result.results.length, result.agree], [2, true]);
  for (const { first, warm } of result.results) assert.ok(Math.min(first.ms.low, warm.ms.low) > 25);
  assert.match(
    textOf(result),
    /^Result: 'soon'\nOutput:\n {2}late\\u001b\nquickjs-emscripten failed: ReferenceError: .*setTimeout/m,
  );
});

it('shows where the contestants differ', async () => {
  const text = 'console.log("same"); console.log(typeof URL); Promise.resolve(Math.random())';
  const result = await raced(text, ['spaces', QUICKJS]);
  assert.equal(result.agree, false);
  assert.match(
    textOf(result),
    /from line 2:\n {2}spaces: function\n {2}quickjs-emscripten: undefined\n/,
  );
  assert.match(textOf(result), /The result differs.*changes from round to round on spaces/s);
});

it('names the line that throws, and fails on a rejection that nothing handles', async () => {
  const names = ['spaces', QUICKJS];
  const { failures } = await raced(
    '#!/bin/node\r\nfunction f() { throw new RangeError("no") }\r\nf()',
    names,
  );
  assert.deepEqual(Object.values(failures), Array(2).fill('RangeError: no, at line 2'));
  const rejected = await raced('Promise.reject({ n: 1n }); 0', ['spaces']);
  assert.deepEqual(rejected.failures, { spaces: 'it threw { n: 1n }' });
});

/** It is empty once the process has ended. */
function commandOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
  } catch {
    return '';
  }
}

it('stops a script that never ends, and its engine with it', async () => {
  let engine;
  const isEngine = (pid) => commandOf(pid).endsWith('donky-bare-engine\0');
  const timer = setInterval(() => (engine ??= family().find(isEngine)), 50);
  const { results, failures } = await raced('for (;;);', ['no domain'], 1);
  clearInterval(timer);
  assert.deepEqual(results, []);
  assert.match(failures['no domain'], /did not finish within 1 s/);
  assert.ok(engine);
  for (let i = 0; i < 500 && isEngine(engine); i++) await sleep(20);
  assert.equal(isEngine(engine), false);
});
