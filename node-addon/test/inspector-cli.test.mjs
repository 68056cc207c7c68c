// `--inspect` and `--inspect-brk`, for `donky run` and `donky serve`.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import CDP from 'chrome-remote-interface';
import { LIMIT_MS, connect, pauseIn } from './inspector-support.mjs';
import { ask, writeFiles } from './serving.mjs';
import { ROOT, runNode, temporaryFolder, until } from './support.mjs';

const MAIN = join(ROOT, 'dist/cli/main.js');

function start(context, files, args) {
  const cwd = realpathSync(temporaryFolder(context));
  writeFiles(cwd, files);
  const child = spawn(process.execPath, [MAIN, ...args], { cwd });
  context.after(() => child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name in output) child[name].on('data', (data) => (output[name] += data));
  const printed = async (name, pattern) => {
    await until(() => pattern.test(output[name]));
    return pattern.exec(output[name])[1];
  };
  return { child, cwd, output, printed, base: pathToFileURL(cwd).href, exit: once(child, 'close') };
}

it('runs a program from its first statement, with no time lost', async (context) => {
  const files = { 'a.ts': '// A comment.\nconst n: number = 1;\nconsole.log(n, process.argv[2]);' };
  const flags = ['--inspect-brk=127.0.0.1:0', `--timeout-ms=${LIMIT_MS}`];
  const run = start(context, files, ['run', ...flags, 'a.ts', '--', '--inspect']);
  const client = await connect(
    context,
    await run.printed('stderr', /^Debugger listening on (.*)\n/),
  );
  const pause = await client.pausedBy(client.Runtime.runIfWaitingForDebugger);
  assert.equal(pause.at, `${run.base}/a.ts:2`);
  await sleep(LIMIT_MS);
  await Promise.all([client.Runtime.executionContextDestroyed(), client.Debugger.resume()]);
  assert.equal(await client.evaluate('1 + 1'), 2);
  await client.close();
  assert.deepEqual([await run.exit, run.output.stdout], [[0, null], '1 --inspect\n']);
});

it('runs at once with --inspect, and refuses bad flags', (context) => {
  const cwd = temporaryFolder(context);
  writeFileSync(join(cwd, 'a.js'), 'debugger; console.log(1)');
  const run = (flag) => runNode([MAIN, 'run', flag, 'a.js'], { cwd });
  const { status, stdout } = run('--inspect=0');
  assert.deepEqual([status, stdout], [0, '1\n']);
  const mistakes = {
    '--inspect=0.0.0.0:0': /only through 127/,
    '--inspect-brk=x': /must be a whole number/,
    '--no-discovery': /needs --inspect/,
  };
  for (const [flag, message] of Object.entries(mistakes)) {
    const { status, stderr } = run(flag);
    assert.equal(status, 2);
    assert.match(stderr, message);
  }
});

const counter = (name) => `let count = 0;
export default { fetch() {
  return new Response('${name}' + ++count);
} };`;

async function serve(context, flag, config) {
  const files = {
    'a/index.js': counter('a'),
    'a/donky.json': JSON.stringify(config),
    'b/index.js': counter('b'),
  };
  const server = start(context, files, ['serve', flag, '--port=0', '--idle-ms=1', '.']);
  const url = await server.printed('stdout', /"url":"(.*?)"/);
  const ws = await server.printed('stderr', /Debugger listening on (.*) for a\n/);
  return { ...server, ws, get: async (name) => (await ask(url, `/${name}/`)).body };
}

for (const fresh of [false, true]) {
  it(`keeps a paused site, and its breakpoints (fresh: ${fresh})`, async (context) => {
    const { ws, get, base, cwd, child, exit } = await serve(context, '--inspect=0', {
      fresh,
      timeoutMs: LIMIT_MS,
    });
    const listed = await CDP.List({ host: '127.0.0.1', port: new URL(ws).port });
    assert.deepEqual(listed.map(({ title }) => title).sort(), ['a', 'b']);
    const client = await connect(context, ws);
    const { Debugger } = client;
    await Debugger.setBreakpointByUrl({ url: `${base}/a/index.js`, lineNumber: 2 });
    const first = await pauseIn(client, () => get('a'));
    const second = get('a');
    assert.equal(await get('b'), 'b1');
    await sleep(LIMIT_MS + 300);
    assert.equal((await client.pausedBy(Debugger.resume)).at, `${base}/a/index.js:3`);
    await Debugger.resume();
    assert.deepEqual([await first.result, await second], ['a1', fresh ? 'a1' : 'a2']);

    writeFileSync(join(cwd, 'a/index.js'), counter('new'));
    const stop = Debugger.paused(() => void Debugger.resume());
    while ((await get('a')) !== 'new1') await sleep(50);
    stop();
    const last = await pauseIn(client, () => get('a'));
    child.kill('SIGTERM');
    assert.deepEqual([await last.result, await exit], [fresh ? 'new1' : 'new2', [0, null]]);
  });
}

it("waits for a debugger before it loads a site's entry", async (context) => {
  const { ws, get, base } = await serve(context, '--inspect-brk=0', {});
  const response = get('a');
  const client = await connect(context, ws);
  const pause = await client.pausedBy(client.Runtime.runIfWaitingForDebugger);
  assert.equal(pause.at, `${base}/a/index.js:1`);
  await client.Debugger.resume();
  assert.equal(await response, 'a1');
});
