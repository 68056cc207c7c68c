// `donky serve --workers N`.
import assert from 'node:assert/strict';
import { fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, it } from 'node:test';
import { countCores, cpuQuota } from '../../dist/cli/serve/cores.js';
import { Link } from '../../dist/cli/workers/link.js';
import { WorkerProcess } from '../../dist/cli/workers/worker-process.js';
import { isRunning, statusOf } from './proc.mjs';
import {
  CLI,
  childrenOf,
  connectTo,
  descendantsOf,
  freeze,
  runServer,
  workerOf,
} from './processes.mjs';
import { ask, eventually, listen, saying, site, writeFiles } from './serving.mjs';
import { deferred, runNode, temporaryFolder } from './support.mjs';

const FILES = { 'a/index.js': saying('a') };
const TWO = ['--workers=2'];

describe('workers', { concurrency: 2 }, () => {
  it('are not started by default', async (context) => {
    const { child, get, workers } = await runServer(context, FILES);
    await get('/a/');
    const names = childrenOf(child.pid).map((pid) => statusOf(pid).Name);
    assert.deepEqual([workers, names.filter((name) => name !== 'donky-space')], [1, []]);
  });

  it('share the port, the log, the metrics and the code cache', async (context) => {
    const cache = temporaryFolder(context);
    const { child, exited, get, logged, metric } = await runServer(
      context,
      { 'a/index.js': site(`console.log('é'.repeat(16000)); return new Response('a')`) },
      ['--workers=3', `--cache-dir=${cache}`],
    );
    const responses = await Promise.all(Array.from({ length: 30 }, () => get('/a/')));
    assert.ok(responses.every(({ body }) => body === 'a'));
    await eventually(() => logged('request').length === 30);
    assert.equal(await metric('donky_requests_total{tenant="a",status="2xx"}'), 30);
    assert.equal(await metric('donky_request_duration_seconds_count{tenant="a"}'), 30);
    assert.equal(await metric('donky_tenant_instances{tenant="a"}'), 3);
    child.kill('SIGTERM');
    assert.equal(await exited, 0);
    assert.deepEqual(new Set(logged('request').map(({ worker }) => worker)), new Set([1, 2, 3]));
    assert.equal(logged('console').filter(({ message }) => /^é{16000}$/.test(message)).length, 30);
    assert.deepEqual(
      logged('listening').map(({ workers }) => workers),
      [3],
    );
    assert.match(readdirSync(cache).join(), /^[0-9a-f]{64}$/);
  });

  it('are replaced, and neither the port nor a count is lost', async (context) => {
    const { child, url, get, logged, metric, readiness } = await runServer(context, FILES, TWO);
    const cpu = () => metric('donky_tenant_cpu_seconds_total');
    for (let round = 1; round <= 2; round++) {
      for (let i = 0; i < 4; i++) await get('/a/');
      await eventually(async () => (await metric('donky_requests_total')) === 7 * round - 3);
      await eventually(() => childrenOf(child.pid).length === 2);
      const before = await cpu();
      // These connections are on their way to workers that die.
      const pids = childrenOf(child.pid);
      for (const pid of pids) await freeze(context, pid);
      const waiting = [];
      const request = 'GET /a/ HTTP/1.0\r\n\r\n';
      while (waiting.length < 3) waiting.push(text(await connectTo(context, url, request)));
      await readiness();
      for (const pid of pids) process.kill(pid, 'SIGKILL');
      for (const response of await Promise.all(waiting)) assert.match(response, /\r\n\r\na$/);
      assert.ok(before > 0 && (await cpu()) > before);
    }
    assert.equal(logged('error')[0].message.replace(/\d/, 'N'), 'Worker N was ended by SIGKILL');
  });

  it('report their counts without a scrape', async (context) => {
    const folder = writeFiles(temporaryFolder(context), FILES);
    const program = join(CLI, '../workers/worker.js');
    const worker = fork(program, ['1', '1', folder], { stdio: 'ignore', execArgv: [] });
    context.after(() => worker.kill('SIGKILL'));
    const [started, counts] = [deferred(), []];
    const link = new Link(worker, {
      started: started.resolve,
      counted: (tallies) => void counts.push(...tallies.map(([, tally]) => tally)),
      admit: () => true,
      accepted() {},
      measured() {},
    });
    await started.promise;
    const server = createServer({ pauseOnConnect: true }, (socket) => {
      link.pass('accept', socket);
      context.after(() => socket.destroy());
    });
    context.after(() => server.close());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    assert.equal((await ask(`http://127.0.0.1:${server.address().port}`, '/a/')).body, 'a');
    await eventually(() => counts.some(({ statuses }) => statuses[2] === 1));
    await eventually(() => counts.some(({ cpuSeconds }) => cpuSeconds > 0));
  });

  it('that cannot start again are tried ever later, and are not ready', async (context) => {
    const bindings = 'export default () => ({});';
    const server = await runServer(context, FILES, TWO, bindings);
    rmSync(join(server.folder, '.bindings.mjs'));
    for (const pid of childrenOf(server.child.pid)) process.kill(pid, 'SIGKILL');
    const errors = () => server.logged('error').filter(({ worker }) => worker === 1);
    await eventually(() => errors().length >= 3);
    assert.match(errors()[1].message, /There is no bindings module/);
    assert.ok(errors()[2].restartMs === 2 * errors()[1].restartMs);
    assert.equal(await server.readiness(), 503);
    writeFiles(server.folder, { '.bindings.mjs': bindings });
    assert.equal((await server.get('/a/')).body, 'a');
    assert.equal(await server.readiness(), 200);
  });

  it('that are stuck hold up neither a scrape nor the others', async (context) => {
    const { child, get, metric, readiness } = await runServer(context, FILES, TWO);
    for (let i = 0; i < 2; i++) await get('/a/');
    await eventually(async () => (await metric('donky_requests_total')) === 2);
    const pid = workerOf(child.pid, 2);
    await freeze(context, pid);
    assert.equal(await metric('donky_requests_total'), 2);
    let answered = 0;
    const all = Array.from({ length: 10 }, () => get('/a/').then(() => answered++));
    await eventually(() => answered >= 9);
    await eventually(async () => (await readiness()) === 200);
    process.kill(pid, 'SIGCONT');
    await Promise.all(all);
    await eventually(async () => (await metric('donky_requests_total')) === 12);
  });

  it('drain and are replaced one by one on a signal of their own', async (context) => {
    const { child, get, logged } = await runServer(context, FILES, TWO);
    const old = workerOf(child.pid, 1);
    process.kill(old, 'SIGTERM');
    await eventually(async () => {
      assert.equal((await get('/a/')).body, 'a');
      return (workerOf(child.pid, 1) ?? old) !== old;
    });
    assert.deepEqual([logged('error'), logged('draining')], [[], []]);
  });

  it('end with their tenants when the primary is killed, even if stuck', async (context) => {
    const bindings = `process.on('SIGUSR2', () => { console.log('{"event":"stuck"}'); for (;;); });
      export default () => ({});`;
    const { child, get, logged } = await runServer(context, FILES, TWO, bindings);
    for (let i = 0; i < 2; i++) await get('/a/');
    const stuck = workerOf(child.pid, 1);
    context.after(() => isRunning(stuck) && process.kill(stuck, 'SIGKILL'));
    process.kill(stuck, 'SIGUSR2');
    await eventually(() => logged('stuck').length > 0);
    const all = descendantsOf(child.pid);
    assert.ok(all.length >= 2);
    child.kill('SIGKILL');
    await eventually(() => !all.some(isRunning));
  });

  it('run each cron once, also after the first is replaced', async (context) => {
    const { child, logged } = await runServer(
      context,
      {
        'a/index.js': 'export default { fetch() {}, scheduled() {} }',
        'a/donky.json': { crons: ['* * * * * *'] },
      },
      TWO,
    );
    await eventually(() => logged('scheduled').length >= 1);
    process.kill(workerOf(child.pid, 1), 'SIGKILL');
    await eventually(() => logged('error').length > 0);
    const before = logged('scheduled').length;
    await eventually(() => logged('scheduled').length >= before + 2);
    const times = logged('scheduled').map(({ scheduledTime }) => scheduledTime);
    assert.equal(new Set(times).size, times.length);
    assert.ok(logged('scheduled').every(({ worker }) => worker === 1));
  });
});

it('kills a worker that is stuck as it starts', async (context) => {
  const folder = writeFiles(temporaryFolder(context), { 'stuck.mjs': 'for (;;);' });
  context.mock.timers.enable({ apis: ['setInterval'] });
  const ignore = () => {};
  const worker = new WorkerProcess(1, {
    args: ['1', folder, `--bindings=${join(folder, 'stuck.mjs')}`],
    balancer: { settle: ignore, remove: ignore },
    budget: { join: ignore, leave: ignore, update: ignore, admit: ignore },
  });
  context.after(() => worker.kill());
  for (let second = 0; second < 120; second++) context.mock.timers.tick(1000);
  assert.equal(
    await worker.ended,
    'Worker 1 was killed, because it did not answer for 120 seconds',
  );
});

it('replaces workers while more connections wait than it has descriptors', async (context) => {
  const folder = writeFiles(temporaryFolder(context), FILES);
  const args = ['--nofile=256', process.execPath, CLI, 'serve', '--port=0', ...TWO, folder];
  const child = spawn('prlimit', args, { stdio: ['ignore', 'pipe', 'inherit'] });
  context.after(() => child.kill('SIGKILL'));
  const { url } = JSON.parse((await once(child.stdout, 'data'))[0]);
  const pids = childrenOf(child.pid);
  for (const pid of pids) await freeze(context, pid);
  const waiting = [];
  while (waiting.length < 300) waiting.push(await connectTo(context, url));
  await eventually(() => waiting.at(-1).resume().closed);
  for (const pid of pids) process.kill(pid, 'SIGKILL');
  // These would take the descriptors that the dead workers have freed.
  await eventually(() => !pids.some((pid) => statusOf(pid).State));
  for (let i = 0; i < 20; i++) await connectTo(context, url);
  waiting[9].write('GET /a/ HTTP/1.0\r\n\r\n');
  assert.match(await text(waiting[9]), /\r\n\r\na$/);
});

it('runs no cron before every worker is up', async (context) => {
  const files = {
    'a/index.js': 'export default { fetch() {}, scheduled() {} }',
    'a/donky.json': { crons: ['* * * * * *'] },
  };
  const slow = `if (process.argv[2] === '2') await new Promise((go) => setTimeout(go, 2000));
    export default () => ({});`;
  const { event, logged } = await runServer(context, files, TWO, slow);
  assert.equal(event, 'listening');
  await eventually(() => logged('scheduled').length > 0);
});

it('gives one clear message when workers cannot start', async (context) => {
  const cwd = writeFiles(temporaryFolder(context), { 'bad.mjs': 'throw new Error("no store")' });
  const taken = new URL(await listen(context, () => {})).port;
  for (const [args, message, expected] of [
    [['--workers=0', '.'], /--workers must be 'auto' or a whole number from 1/, 2],
    [['--inspect', '.'], /--inspect cannot be used with --workers/, 2],
    [['missing'], /There is no folder missing/, 1],
    [['--bindings=bad.mjs', '.'], /bad.mjs cannot be used. Error: no store/, 1],
    [[`--port=${taken}`, '.'], /address already in use/, 1],
  ]) {
    const { status, stdout, stderr } = runNode([CLI, 'serve', '--port=0', ...TWO, ...args], {
      cwd,
    });
    assert.match(stderr, message);
    assert.deepEqual([status, stdout, stderr.split('\n').length], [expected, '', 2]);
  }
});

it('counts the cores that a container allows', (context) => {
  const quota = (cgroup, files) => {
    const paths = Object.entries(files).map(([name, value]) => [`sys/fs/cgroup/${name}`, value]);
    const all = { 'proc/self/cgroup': cgroup, ...Object.fromEntries(paths) };
    return cpuQuota(writeFiles(temporaryFolder(context), all));
  };
  assert.equal(quota('0::/\n', { 'cpu.max': 'max 100000\n' }), Infinity);
  assert.equal(quota('0::/\n', { 'cpu.max': '150000 100000\n' }), 1.5);
  assert.equal(quota('0::/a/b\n', { 'a/cpu.max': '2 1\n', 'a/b/cpu.max': '3 1\n' }), 2);
  const v1 = (us) => ({ 'cpu/cpu.cfs_quota_us': `${us}\n`, 'cpu/cpu.cfs_period_us': '100000\n' });
  assert.equal(quota('5:cpuset:/x\n4:cpu,cpuacct:/docker/1\n', v1(400000)), 4);
  assert.equal(quota('4:cpu,cpuacct:/\n', v1(-1)), Infinity);
  assert.ok(countCores() >= 1 && countCores() <= availableParallelism());
});
