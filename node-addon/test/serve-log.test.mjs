// Whatever becomes of the log, the server serves, and stops when it is told to.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, constants, openSync, readFileSync, truncateSync } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { describe, it } from 'node:test';
import { freePort } from '../../js-bench/free-port.mjs';
import { isRunning } from './proc.mjs';
import { CLI, childrenOf } from './processes.mjs';
import { ask, eventually, saying, serve, site, writeFiles } from './serving.mjs';
import { ROOT, temporaryFolder } from './support.mjs';

const FILES = {
  'a/index.js': saying('a'),
  // Each request writes 320 KB, more than a pipe or a terminal holds.
  'loud/index.js': site(`for (let i = 0; i < 20; i++) console.log('x'.repeat(16000));
    return new Response('loud')`),
  '.bindings.mjs': `export default () => { console.error('e'.repeat(300_000)); return {}; };`,
  '.own.cjs': `const { createHandler } = require(${JSON.stringify(ROOT)});
    require('node:http').createServer(createHandler(__dirname)).listen(process.env.PORT, '127.0.0.1');`,
};

const PROGRAMS = {
  command: `"$NODE" "$CLI" serve --admin-port=0 .`,
  workers: `"$NODE" "$CLI" serve --admin-port=0 --workers=2 .`,
  createHandler: `"$NODE" .own.cjs`,
};

/** Runs a line of the shell, and returns when the server that it starts answers. */
async function launch(context, line, stdout = 'ignore') {
  const cwd = writeFiles(temporaryFolder(context), FILES);
  const PORT = await freePort();
  const env = { ...process.env, PORT, CLI, NODE: process.execPath, SHELL: '/bin/sh' };
  const child = spawn('sh', ['-c', line], { cwd, env, stdio: ['pipe', stdout, stdout] });
  context.after(() => child.kill('SIGKILL'));
  const exited = once(child, 'exit').then(([status]) => status);
  const body = async (path) => (await ask(`http://127.0.0.1:${PORT}`, path)).body;
  await eventually(() => {
    assert.equal(child.exitCode, null);
    return body('/').catch(() => false);
  });
  return { cwd, child, exited, body };
}

/** A named pipe, whose descriptors block as a shell's do. Nothing reads it until `read` is called. */
function pipe(context) {
  const path = join(temporaryFolder(context), 'pipe');
  execFileSync('mkfifo', [path]);
  const reader = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  const writer = openSync(path, 'w');
  const lines = [];
  const read = () => {
    const input = createInterface(new Socket({ fd: reader, writable: false }));
    closeSync(writer);
    return once(
      input.on('line', (line) => lines.push(line)),
      'close',
    );
  };
  return { reader, writer, lines, read };
}

async function assertServes({ body }) {
  for (const name of ['loud', 'loud', 'a', 'a']) assert.equal(await body(`/${name}/`), name);
}

describe('a log that does not work', { concurrency: 3 }, () => {
  for (const [name, program] of Object.entries(PROGRAMS)) {
    const isCommand = name !== 'createHandler';
    const noisy = isCommand ? `${program} --bindings=.bindings.mjs` : program;
    const assertStops = async ({ child, exited }) => {
      child.kill('SIGTERM');
      assert.equal(await exited, isCommand ? 0 : null);
    };

    it(`${name}: its reader has gone`, async (context) => {
      const { reader, writer } = pipe(context);
      const server = await launch(context, `exec ${noisy}`, writer);
      closeSync(reader);
      await assertServes(server);
      await assertStops(server);
    });

    it(`${name}: its disk is full`, async (context) => {
      const server = await launch(context, `exec ${noisy} >/dev/full 2>&1`);
      await assertServes(server);
      await assertStops(server);
    });

    it(`${name}: it is a stalled pipe`, async (context) => {
      const { writer } = pipe(context);
      const server = await launch(context, `exec ${noisy}`, writer);
      // A child that inherits the pipe makes it block again, for all who share it.
      await once(spawn('true', { stdio: ['ignore', writer, writer] }), 'exit');
      await assertServes(server);
      await assertStops(server);
    });

    it(`${name}: it is a stalled terminal`, async (context) => {
      const line = `exec script -qec 'exec ${noisy}' /dev/null`;
      const server = await launch(context, line, pipe(context).writer);
      const [pid] = childrenOf(server.child.pid);
      await assertServes(server);
      process.kill(pid, 'SIGTERM');
      await eventually(() => !isRunning(pid));
    });
  }
});

it('finishes a line that a full file cut short, and says how many were lost', async (context) => {
  // The limit on the size of files is set after the tenant has started, which makes files too.
  const server = await launch(context, `exec ${PROGRAMS.command} >>log`);
  await server.body('/a/');
  const log = join(server.cwd, 'log');
  const limit = (size) =>
    execFileSync('prlimit', [`--pid=${server.child.pid}`, `--fsize=${size}:`]);
  const records = () => readFileSync(log, 'utf8').split('\n').slice(0, -1).map(JSON.parse);
  const count = () =>
    records().reduce((sum, { event, lines }) => sum + (lines ?? Number(event === 'request')), 0);
  for (const [makeRoom, total] of [
    [() => limit('unlimited'), 21],
    [() => truncateSync(log), undefined],
  ]) {
    await eventually(() => count() > 0);
    limit(readFileSync(log).length + 200);
    for (let i = 0; i < 20; i++) assert.equal(await server.body('/a/'), 'a');
    // This is not logged, so the others have been by now.
    await server.body('/');
    const expected = total ?? 41 - count();
    assert.ok(!readFileSync(log, 'utf8').endsWith('\n'));
    makeRoom();
    await eventually(() => count() === expected);
    assert.equal(records().at(-1).event, 'dropped');
  }
});

it('bounds what waits for a stalled reader, and loses none of it at the exit', async (context) => {
  const { writer, lines, read } = pipe(context);
  const folder = writeFiles(temporaryFolder(context), {
    'flood.mjs': `for (let i = 0; i < 2000; i++) console.log(JSON.stringify({ text: 'x'.repeat(16000) }));
      export default () => ({});`,
  });
  const line = `exec ${PROGRAMS.command} --bindings=${folder}/flood.mjs`;
  const { child, exited } = await launch(context, line, writer);
  const closed = read();
  child.kill('SIGTERM');
  assert.equal(await exited, 0);
  await closed;
  const records = lines.map((text) => JSON.parse(text));
  const dropped = records.filter(({ event }) => event === 'dropped');
  const lost = dropped.reduce((sum, record) => sum + record.lines, 0);
  assert.ok(lines.join('').length < 17 * 2 ** 20);
  // With `listening` and `draining`.
  assert.equal(records.length - dropped.length + lost, 2002);
});

for (const [how, fail] of Object.entries({
  throws: (error) => {
    throw error;
  },
  rejects: (error) => Promise.reject(error),
})) {
  it(`goes on when the log function ${how}, and tells it what it lost`, async (context) => {
    const records = [];
    let [broken, calls] = [true, 0];
    const log = (record) => (broken && ++calls ? fail(new Error('full')) : records.push(record));
    const { body } = await serve(context, FILES, { log });
    for (let i = 0; i < 3; i++) assert.equal(await body('/a/'), 'a');
    await eventually(() => calls === 4);
    broken = false;
    await body('/a/');
    await eventually(() => records.length === 2);
    assert.deepEqual([records[1].event, records[1].lines], ['dropped', 4]);
  });
}
