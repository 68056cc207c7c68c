import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { PATIENT, ROOT, runNode, temporaryFolder, until } from './support.mjs';

const COMMAND = [join(ROOT, 'dist/cli/main.js'), 'repl', `--timeout-ms=${PATIENT}`];

function pipe(lines, flags = [], cwd = undefined) {
  const input = lines.join('\n');
  const { status, stdout, stderr } = runNode([...COMMAND, ...flags], { input, cwd });
  return { status, stdout: stdout.split('\n').slice(0, -1), stderr };
}

/** `say` types something, and waits until what it causes to be printed matches `pattern`. */
function converse(context, command, args, options) {
  const child = spawn(command, args, { timeout: PATIENT, ...options });
  context.after(() => child.kill());
  let [output, hasEnded] = ['', false];
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  const ended = once(child, 'close').finally(() => (hasEnded = true));
  const say = async (text, pattern) => {
    child.stdin.write(text);
    await until(() => hasEnded || pattern.test(output));
    assert.match(output, pattern);
    output = output.slice(pattern.exec(output).index + 1);
  };
  return { child, say, ended };
}

it('prints each value as Node does', () => {
  const rows = [
    ['\ufeffconst a: number = await 2\r', 'undefined'],
    ['a * 3', '6'],
    ['_ + 1', '7'],
    ['"\\x1b[2J"', "'\\x1B[2J'"],
    ['Symbol("\\u202e")', 'Symbol(\\u202e)'],
    ['{ f() {}, K: class {} }', '{ f: [Function: f], K: [class K] }'],
    ['new URLSearchParams("a=1")', "URLSearchParams { 'a' => '1' }"],
    ['new Promise(() => {})', 'Promise { <pending> }'],
    ['await 0; Promise.resolve(1)', 'Promise { 1 }'],
    ['const _ = "mine"', 'undefined'],
    ['1', '1'],
    ['_', "'mine'"],
  ];
  assert.deepEqual(pipe(rows.map(([line]) => line)), {
    status: 0,
    stdout: rows.map(([, shown]) => shown),
    stderr: '',
  });
});

it('reads on while an input lacks its end', () => {
  const inputs = [
    'interface P {\n  x: number;\n\n}',
    'function f(\n  p: P,\n): number {\n  return p.x\n}',
    'f({ x: 1 }) +\n// more\n2',
    '{ a: 1,\n b: 2 as\n number,\n c: 3 }',
    '`a\n.help`',
    'const s: string = `\n${1}\n` /*\n*/',
    '"a\\\nb"',
    'try { 4 }\ncatch {}',
    'type T =\n 1',
    '[\n.break',
    '5',
  ];
  assert.deepEqual(pipe(inputs), {
    status: 0,
    stdout: ['undefined', 'undefined', '3', '{ a: 1, b: 2, c: 3 }', "'a\\n.help'"].concat([
      'undefined',
      "'ab'",
      '4',
      'undefined',
      '5',
    ]),
    stderr: '',
  });
});

it('prints errors, and goes on', () => {
  const lines = ['null.a', '"open', 'let a: 1 = )', 'void Promise.reject(7)', '.what', '1', 'f('];
  const { status, stdout, stderr } = pipe(lines);
  assert.deepEqual([status, stdout], [0, ['undefined', '1']]);
  assert.deepEqual(stderr.match(/^\S.*/gm), [
    "Uncaught TypeError: Cannot read properties of null (reading 'a')",
    'Uncaught SyntaxError: Unterminated string constant',
    "Uncaught SyntaxError: Unexpected token ')'",
    'Uncaught 7',
    'donky: There is no command .what. Try .help.',
    'Uncaught SyntaxError: Unexpected end of input',
  ]);
});

it('keeps timers from line to line, but not past the end', () => {
  const lines = [
    'let n = 0; const third = new Promise((r) => setInterval(() => ++n === 3 && r(n), 1))',
    'await third',
  ];
  assert.deepEqual(pipe(lines), { status: 0, stdout: ['undefined', '3'], stderr: '' });
});

it('ends at .exit, at process.exit(), and with its tenant', () => {
  const ended = (status, stdout = []) => ({ status, stdout, stderr: '' });
  assert.deepEqual(pipe(['.exit', '1']), ended(0));
  assert.deepEqual(pipe(['process.exit(3)', '1']), ended(3));
  assert.deepEqual(pipe(['process.exitCode = 4']), ended(4, ['4']));
  const late = [
    'void setTimeout(() => process.exit(5), 1)',
    'await new Promise((r) => setTimeout(r, 20_000))',
  ];
  assert.equal(pipe(late).status, 5);
  const hog = 'const a = []; for (;;) a.push(Array(1e5).fill(0))';
  const { status, stdout, stderr } = pipe([hog, '1'], ['--memory-mb=32']);
  assert.deepEqual([status, stdout], [1, []]);
  assert.match(stderr, /^donky: .*ERR_DONKY_MEMORY_LIMIT\)\ndonky: The tenant has ended.*\n$/);
});

it('takes the options of run', (context) => {
  const cwd = temporaryFolder(context);
  writeFileSync(join(cwd, 'a.ts'), 'export const a: number = 1');
  const lines = ['import { a } from "./a.ts"; [a, process.env.A, typeof fetch]'];
  const flags = ['--root=.', '--env=A=b', '--allow-origin=https://a.example'];
  assert.deepEqual(pipe(lines, flags, cwd).stdout, ["[ 1, 'b', 'function' ]"]);
  assert.match(pipe(lines, [], cwd).stderr, /Cannot find module[^]*unless --root/);
  assert.match(pipe(['for (;;);'], ['--timeout-ms=100']).stderr, /ERR_DONKY_TIMEOUT/);
  assert.equal(pipe([], ['a.ts']).status, 2);
});

it('stops what is running at SIGINT', async (context) => {
  const { child, say, ended } = converse(context, process.execPath, COMMAND, { detached: true });
  await say('let n = 0; const nap = () => new Promise((r) => setTimeout(r, 1))\n', /undefined/);
  for (const work of ['for (;;);', 'await new Promise(() => {})', 'for (;;) n++, await nap()']) {
    await say(`console.log("started"); ${work}\n`, /started/);
    process.kill(-child.pid, 'SIGINT');
    await say('', /Interrupted/);
  }
  await say('const before = n; await nap(); await nap(); `grew by ${n - before}`\n', /grew by 0/);
  child.stdin.end();
  assert.deepEqual(await ended, [0, null]);
});

it('prompts, completes and takes Ctrl-C and Ctrl-D at a terminal', async (context) => {
  const cwd = temporaryFolder(context);
  writeFileSync(join(cwd, 'a.json'), '"near"');
  const line = [process.execPath, ...COMMAND].map((word) => `'${word}'`).join(' ');
  const env = { ...process.env, TERM: 'xterm' };
  const { say, ended } = converse(context, 'script', ['-qec', line, '/dev/null'], { cwd, env });
  await say('', /> /);
  await say('const thing = {\r', /\.\.\. /);
  await say('colour: require("./a.json") }\r', /undefined[^]*> /);
  await say('thing.col', /col/);
  await say('\t', /our/);
  await say('\r', /'near'[^]*> /);
  await say('console.log(6 * 7); for (;;);\r', /42/);
  await say('\x03', /Interrupted[^]*> /);
  await say('[\r', /\.\.\. /);
  await say('dropped\x03', /> /);
  await say('thing\r', /\{ colour: 'near' \}[^]*> /);
  await say('\x04', /\n/);
  assert.deepEqual(await ended, [0, null]);
});
