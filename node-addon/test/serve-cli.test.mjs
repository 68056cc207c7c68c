// The command, and the handler in other people's servers. DONKY_TEST_NGINX is nginx's program.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import express from 'express';
import fastify from 'fastify';
import { freePort } from '../../js-bench/free-port.mjs';
import { statusOf } from './proc.mjs';
import {
  ask,
  eventually,
  handlerFor,
  listen,
  saying,
  site,
  startServer,
  writeFiles,
} from './serving.mjs';
import { ROOT, runNode, temporaryFolder } from './support.mjs';

const POST = { method: 'POST', body: '[1]', headers: { 'content-type': 'application/json' } };
const ECHO = {
  'a/index.js': site(
    `return new Response(request.headers.get('x-forwarded-prefix') + await request.text())`,
  ),
};

it('mounts in Express', async (context) => {
  const app = express().use('/apps', handlerFor(context, ECHO).handler).use(express.json());
  app.post('/apps/own', (request, response) => response.json(request.body));
  const url = await listen(context, app);
  assert.equal((await ask(url, '/apps/a/', POST)).body, '/apps/a[1]');
  assert.equal((await ask(url, '/apps/own', POST)).body, '[1]');
});

it('mounts in Fastify', async (context) => {
  const { handler } = handlerFor(context, ECHO);
  const app = fastify({ forceCloseConnections: true });
  context.after(() => app.close());
  app.addHook('onRequest', (request, reply, done) => handler(request.raw, reply.raw, done));
  app.post('/own', (request) => request.body);
  const url = await app.listen({ host: '127.0.0.1', port: 0 });
  assert.equal((await ask(url, '/a/', POST)).body, '/a[1]');
  assert.equal((await ask(url, '/own', POST)).body, '[1]');
});

it('serves the example', async (context) => {
  const { url } = await startServer(context, ['--port=0', join(ROOT, 'examples/sites')]);
  assert.equal((await ask(url, '/hello/?name=you')).body, 'Good day, you\n');
  assert.equal((await ask(url, '/shout/', { method: 'POST', body: 'café' })).body, 'CAFÉ');
});

it('listens on loopback at PORT, with its own routes elsewhere, and logs JSON', async (context) => {
  const name = 'a"b\n';
  const forged = '"}\n{"event":"forged"}\u001b[2J\u2028';
  const folder = writeFiles(temporaryFolder(context), {
    [`${name}/index.js`]: site(`console.warn(${JSON.stringify(forged)}); return new Response()`),
  });
  const PORT = await freePort();
  const { url, adminUrl, lines } = await startServer(context, ['--admin-port=0', folder], { PORT });
  assert.equal(url, `http://127.0.0.1:${PORT}`);
  assert.equal((await ask(url, `/${encodeURIComponent(name)}/x?token=secret`)).status, 200);
  for (const path of ['/healthz', '/readyz', '/metrics']) {
    assert.deepEqual(
      [(await ask(adminUrl, path)).status, (await ask(url, path)).status],
      [200, 404],
    );
  }
  const { body } = await ask(adminUrl, '/metrics');
  assert.ok(body.includes('donky_requests_total{tenant="a\\"b\\n",status="2xx"} 1\n'), body);

  await eventually(() => lines.length === 4);
  const records = lines.map((line) => JSON.parse(line));
  assert.deepEqual(
    records.map(({ event }) => event),
    ['listening', 'start', 'console', 'request'],
  );
  assert.deepEqual(
    [records[2].tenant, records[2].level, records[2].message],
    [name, 'warn', forged],
  );
  assert.ok(!lines.join().includes('\u001b') && !lines.join().includes('secret'));
});

it('goes on serving when the reader of its log has gone', async (context) => {
  const folder = writeFiles(temporaryFolder(context), { 'a/index.js': saying('a') });
  const { url, child } = await startServer(context, ['--port=0', folder]);
  await once(child.stdout.destroy(), 'close');
  for (let i = 0; i < 3; i++) assert.equal((await ask(url, '/a/')).body, 'a');
});

it('finishes its requests on SIGTERM, and is not ready meanwhile', async (context) => {
  const folder = writeFiles(temporaryFolder(context), {
    'a/index.js': site(`console.log('begun'); return new Response(await request.text())`),
  });
  const { url, adminUrl, lines, child, exited } = await startServer(context, ['--port=0', folder]);
  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter();
  void writer.write(Buffer.from('be'));
  const response = fetch(`${url}/a/`, { method: 'POST', body: readable, duplex: 'half' });
  await eventually(() => lines.join().includes('begun'));
  child.kill('SIGTERM');
  await eventually(async () => (await ask(adminUrl, '/readyz')).status === 503);
  assert.equal((await ask(adminUrl, '/healthz')).status, 200);
  await writer.write(Buffer.from('gun'));
  await writer.close();
  assert.equal(await (await response).text(), 'begun');
  assert.equal(await exited, 0);
});

it('gives one clear message for a mistake', async (context) => {
  const cwd = temporaryFolder(context);
  const taken = new URL(await listen(context, () => {})).port;
  for (const [args, message, expected, env] of [
    [[], /serve takes one folder/, 2],
    [['--port=http', '.'], /--port must be a whole number from 0 to 65535/, 2],
    [['.'], /PORT must be a whole number/, 2, { PORT: 'http' }],
    [['--port=0', 'missing'], /There is no folder missing/, 1],
    [[`--port=${taken}`, '.'], /address already in use/, 1],
  ]) {
    const { status, stderr } = runNode([join(ROOT, 'dist/cli/main.js'), 'serve', ...args], {
      cwd,
      env: { ...process.env, ...env },
    });
    assert.match(stderr, message);
    assert.doesNotMatch(stderr, /\n +at /);
    assert.equal(status, expected);
  }
});

/** The open connections to a local port that hold bytes which its server has not read. */
function countUnread(port) {
  const hex = Number(port).toString(16).toUpperCase().padStart(4, '0');
  const unread = new RegExp(`^ *\\d+: \\w+:${hex} \\S+ 01 \\w+:(?!0{8})`, 'gm');
  return readFileSync('/proc/net/tcp', 'utf8').match(unread)?.length ?? 0;
}

it('loses no request behind nginx when one of two replicas is sent SIGTERM', async (context) => {
  const folder = writeFiles(temporaryFolder(context), {
    'a/index.js': site(`await new Promise((go) => setTimeout(go, 5));
      return new Response(await request.text())`),
    'b/index.js': saying('b'),
  });
  const replicas = [];
  for (let i = 0; i < 2; i++) replicas.push(await startServer(context, ['--port=0', folder]));
  const address = `127.0.0.1:${await freePort()}`;
  const paths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
  const prefix = writeFiles(temporaryFolder(context), {
    // nginx does not repeat a POST that it has sent, so a request that a replica drops is seen.
    'nginx.conf': `daemon off; master_process off; pid pid; events {}
      http {
        access_log off;
        ${paths.map((name) => `${name}_temp_path ${name};`).join(' ')}
        upstream replicas { ${replicas.map(({ url }) => `server ${new URL(url).host};`).join(' ')} keepalive 16; }
        server {
          listen ${address};
          location / { proxy_pass http://replicas; proxy_http_version 1.1; proxy_set_header Connection ""; }
        }
      }`,
  });
  const nginx = spawn(process.env.DONKY_TEST_NGINX, [
    '-p',
    prefix,
    '-e',
    'log',
    '-c',
    'nginx.conf',
  ]);
  context.after(() => nginx.kill('SIGKILL'));
  const url = `http://${address}`;
  await eventually(() => ask(url, '/b/').catch(() => false));

  let answered = 0;
  const send = (count) =>
    Promise.all(
      Array.from({ length: count }, async (_, i) => {
        const { status, body } = await ask(url, '/a/', { method: 'POST', body: String(i) });
        assert.deepEqual([status, body], [200, String(i)]);
        answered++;
      }),
    );
  await send(32);

  // Its requests then wait in the kernel: some on idle connections, and the rest on new ones.
  const { child, exited, url: stopped } = replicas[0];
  child.kill('SIGSTOP');
  context.after(() => child.kill('SIGKILL'));
  await eventually(() => statusOf(child.pid).State.startsWith('T'));
  answered = 0;
  const during = send(80);
  await eventually(() => answered + countUnread(new URL(stopped).port) === 80);
  assert.ok(answered <= 50);
  child.kill('SIGTERM');
  child.kill('SIGCONT');
  await during;
  assert.equal(await exited, 0);
  await send(32);
});
