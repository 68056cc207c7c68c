import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { BACKENDS, ROOT, runNode, temporaryFolder } from './support.mjs';

function donky(args, options) {
  const { status, stdout, stderr } = runNode([join(ROOT, 'dist/cli/main.js'), ...args], options);
  return { status, stdout, stderr };
}

function run(context, source, ...flags) {
  const cwd = temporaryFolder(context);
  writeFileSync(join(cwd, 'a.js'), source);
  return donky(['run', ...flags, 'a.js'], { cwd });
}

const failure = (stderr, status = 1) => ({ status, stdout: '', stderr: `${stderr}\n` });

it('runs a file as people save it', (context) => {
  const source = 'console.log(`é\n1`);\nconsole.error("two");\n() => {}';
  for (const saved of [source, `\ufeff#!/usr/bin/env donky\n${source}`.replaceAll('\n', '\r\n')]) {
    assert.deepEqual(run(context, saved), { status: 0, stdout: 'é\n1\n', stderr: 'two\n' });
  }
});

it('runs TypeScript with its imports and timers, and caches its code', (context) => {
  const cwd = temporaryFolder(context);
  mkdirSync(join(cwd, 'src'));
  mkdirSync(join(cwd, 'node_modules'));
  writeFileSync(join(cwd, 'package.json'), '{}');
  writeFileSync(join(cwd, 'node_modules/twice.js'), 'module.exports = (n) => 2 * n');
  const source =
    'import twice from "twice"; const n: number = await 21; setTimeout(() => console.log(twice(n)), 20)';
  writeFileSync(join(cwd, 'src/a.ts'), source);
  for (let round = 0; round < 2; round++) {
    assert.deepEqual(donky(['run', '--cache-dir=cache', 'src/a.ts'], { cwd }), {
      status: 0,
      stdout: '42\n',
      stderr: '',
    });
    assert.equal(readdirSync(join(cwd, 'cache')).length, 2);
  }
  assert.match(
    donky(['run', '--root=src', 'src/a.ts'], { cwd }).stderr,
    /Cannot find module 'twice' from 'a.ts'/,
  );
});

it('has fetch only with --allow-origin', (context) => {
  const typeOfFetch = (...flags) => run(context, 'console.log(typeof fetch)', ...flags).stdout;
  assert.deepEqual(
    [typeOfFetch(), typeOfFetch('--allow-origin=https://a.example')],
    ['undefined\n', 'function\n'],
  );
});

it('gives a program its zone, its locale, and only the variables that are named', (context) => {
  const cwd = temporaryFolder(context);
  const source = 'console.log(JSON.stringify([process.env, new Date(0).toLocaleString()]))';
  writeFileSync(join(cwd, 'a.js'), source);
  const env = { ...process.env, SECRET: '1', PASSED: '2', TZ: 'Asia/Tokyo', LC_ALL: 'fr_FR' };
  const seen = (...flags) => JSON.parse(donky(['run', ...flags, 'a.js'], { cwd, env }).stdout);
  assert.deepEqual(seen('--locale=en-GB'), [{}, '01/01/1970, 00:00:00']);
  assert.deepEqual(
    seen('--env=PASSED', '--env=UNSET', '--env=A=b=c', '--time-zone=Europe/Berlin', '--locale=de'),
    [{ PASSED: '2', A: 'b=c' }, '1.1.1970, 01:00:00'],
  );
  assert.equal(
    run(context, 'console.log(typeof process)', '--no-node-compat').stdout,
    'undefined\n',
  );
});

it('prints more than a pipe holds', (context) => {
  const script = 'for (let i = 0; i < 40; i++) console.log("x".repeat(1e6 - 1))';
  assert.equal(run(context, script, '--timeout-ms=Infinity').stdout.length, 40e6);
});

it("keeps a script's text from steering the terminal", (context) => {
  assert.deepEqual(run(context, 'console.log("\\x1b[2J%s\\r\\u202e\\t"); throw "\\x07"'), {
    status: 1,
    stdout: '\\u001b[2J%s\\u000d\\u202e\t\n',
    stderr: 'Uncaught \\u0007\n',
  });
});

it('says where a script went wrong', (context) => {
  assert.deepEqual(
    run(context, '\nlet a = ;'),
    failure("Uncaught SyntaxError: Unexpected token ';'\n    at a.js:2:9"),
  );
  assert.deepEqual(
    run(context, 'Promise.reject(Error("late")); 0'),
    failure('Uncaught Error: late\n    at Object.<anonymous> (a.js:1:16)'),
  );
});

it('applies its limits', (context) => {
  const late = run(context, 'for (;;);', '--timeout-ms', '50');
  // The script has a place only if it had begun.
  assert.deepEqual(
    { ...late, stderr: late.stderr.replace('    at Object.<anonymous> (a.js:1:1)\n', '') },
    failure('donky: The tenant ran past its time limit (ERR_DONKY_TIMEOUT)'),
  );
  assert.deepEqual(
    run(
      context,
      'for (const a = []; ; ) a.push([])',
      '--memory-mb=16',
      '--isolation=pages',
      '--timeout-ms=Infinity',
    ),
    failure('donky: The tenant reached its memory limit of 16 MiB (ERR_DONKY_MEMORY_LIMIT)'),
  );
});

it('says so if it stops with work left', (context) => {
  const { status, stdout, stderr } = run(
    context,
    'setTimeout(console.log, 1e6)',
    '--timeout-ms=500',
  );
  assert.deepEqual([status, stdout], [1, '']);
  assert.match(stderr, /^donky: The tenant .* time limit.* \(ERR_DONKY_TIMEOUT\)\n$/);
});

it('names a file that it cannot read', () => {
  assert.deepEqual(
    donky(['run', 'missing.js']),
    failure('donky: Cannot read missing.js: no such file or directory'),
  );
});

it('names a mistake on the command line', () => {
  const mistake = (message) => failure(`donky: ${message} (see 'donky --help')`, 2);
  assert.deepEqual(donky(['walk']), mistake("Unknown command 'walk'"));
  assert.deepEqual(donky(['run']), mistake('run takes one file'));
  assert.deepEqual(
    donky(['run', '--memory-mb', '1G', 'a.js']),
    mistake("--memory-mb must be a whole number from 16 to 4096, not '1G'"),
  );
  assert.match(donky(['doctor', '--fast']).stderr, /^donky: Unknown option '--fast'.*\n$/);
  assert.match(donky(['--help']).stdout, /^Usage: donky run/);
});

it('says what the machine can enforce', () => {
  const report = JSON.parse(donky(['doctor', '--json'], { env: {} }).stdout);
  assert.equal(report.default, process.arch === 'riscv64' ? 'riscv' : 'spaces');
  const text = donky(['doctor']).stdout;
  for (const name of ['keys', 'pages', 'riscv', 'spaces']) {
    const { available, reason, doesNotProtect } = report.backends[name];
    assert.equal(available, BACKENDS.includes(name));
    assert.ok(text.includes(available ? doesNotProtect : reason));
  }
});

it('fails the doctor when the default cannot run', () => {
  const pretend = `data:text/javascript,Object.defineProperty(process, 'arch', { value: 'arm64' })`;
  const { status, stdout } = runNode([
    '--import',
    pretend,
    join(ROOT, 'dist/cli/main.js'),
    'doctor',
  ]);
  assert.equal(status, 1);
  assert.match(
    stdout,
    /spaces: not available\n {2}Donky needs Linux on x86-64 or riscv64, and this is linux on arm64/,
  );
});
