// A request reaches only the tenant that a proxy would take it to be for. DONKY_TEST_NGINX is nginx's
// program.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { it } from 'node:test';
import express from 'express';
import fc from 'fast-check';
import { freePort } from '../../js-bench/free-port.mjs';
import { ask, eventually, handlerFor, listen, serve, site, writeFiles } from './serving.mjs';
import { onOneBackend, temporaryFolder } from './support.mjs';

const NAMES = ['public', 'admin', 'shop.example', 'café'];
const FILES = Object.fromEntries(
  NAMES.map((name) => [`${name}/index.js`, site(`return new Response('${name} ' + request.url)`)]),
);

/** Sends a request line and headers as they are. Gives the body of a 200, and otherwise the status. */
async function raw(origin, line, ...headers) {
  const socket = connect(new URL(origin).port, '127.0.0.1');
  await once(socket, 'connect');
  const whole = / HTTP\/1\.\d$/.test(line) ? line : `GET ${line} HTTP/1.1`;
  socket.write([whole, ...headers, 'Connection: close', '', ''].join('\r\n'));
  const [head, body] = (await text(socket)).split('\r\n\r\n');
  const status = Number(head.split(' ')[1]);
  return status === 200 ? body : status;
}

async function startNginx(context) {
  const address = `127.0.0.1:${await freePort()}`;
  const paths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
  const server = (name, body) => `server { listen ${address}; server_name ${name}; ${body} }`;
  const byPath = NAMES.map((name) => `location ~ ^/${name}(/|$) { return 200 ${name}; }`);
  const prefix = writeFiles(temporaryFolder(context), {
    'nginx.conf': `daemon off; master_process off; pid pid; events {}
      http {
        access_log off;
        ${paths.map((name) => `${name}_temp_path ${name};`).join(' ')}
        ${server('_', `${byPath.join(' ')} location / { return 404; }`)}
        ${server('public.localhost', 'return 200 public;')}
        ${server('admin.localhost', 'return 200 admin;')}
        ${server('shop.example', 'return 200 shop.example;')}
        ${server('*.localhost', 'return 404;')}
      }`,
  });
  const args = ['-p', prefix, '-e', 'log', '-c', 'nginx.conf'];
  const nginx = spawn(process.env.DONKY_TEST_NGINX, args);
  context.after(() => nginx.kill('SIGKILL'));
  await eventually(() => ask(`http://${address}`, '/').catch(() => false));
  return `http://${address}`;
}

onOneBackend(({ isolation }) => {
  async function assertAnswers(context, cases) {
    const { url } = await serve(context, FILES, { isolation });
    for (const [expected, ...request] of cases) {
      assert.equal(await raw(url, ...request), expected, request.join(' | '));
    }
  }

  it('takes every spelling of a host name for that name', (context) =>
    assertAnswers(context, [
      ['public http://public.localhost/admin/', '/admin/', 'Host: public.localhost.'],
      ['public http://public.localhost:81/admin/', '/admin/', 'host: PUBLIC.LocalHost.:81'],
      ['public http://public.localhost/admin/', '/admin/', 'Host: public.localhost:'],
      ['shop.example http://shop.example/admin/', '/admin/', 'Host: shop.example.'],
      ['public http://public.localhost/admin/', '/x/../admin/', 'Host: public.localhost'],
      ['public http://public.localhost//admin/', '//admin/', 'Host: public.localhost'],
      ['public http://public.localhost/?a', 'HTTP://Public.localhost.?a', 'Host: public.localhost'],
      ['public http://public.localhost/admin', 'GET http://public.localhost./admin HTTP/1.0'],
      [404, '/admin/', 'Host: none.localhost.'],
      ['admin http://localhost/', 'GET /admin/ HTTP/1.0'],
      ['admin http://[::1]:81/', '/admin/', 'Host: [::1]:81'],
    ]));

  it('answers 400 to a Host that is missing, repeated, malformed or not that of the target', (context) =>
    assertAnswers(context, [
      [400, '/admin/'],
      [400, '/', 'Host: admin.localhost', 'hOst: public.localhost'],
      [400, 'GET /admin/ HTTP/1.0', 'Host: h', 'Host: h'],
      [400, 'http://admin.localhost/', 'Host: public.localhost'],
      ...[
        ...['', '.', 'public.localhost..', 'public..localhost', '.public.localhost', ':80'],
        ...['a@admin.localhost', '%61dmin.localhost', 'admin.localhost/', 'admin.localhost\\'],
        ...['a b', 'a,b', 'h:x', 'h:1:2', 'h:65536', '[::1', '[1]', 'admin。localhost', 'h#'],
      ].map((host) => [400, '/admin/', `Host: ${host}`]),
    ]));

  it('answers 400 to a target that RFC 9112 does not allow', (context) =>
    assertAnswers(
      context,
      [
        ...['/public/..\\admin/', '/admin\\', '/admin/#', '/admin/?a#b', '/admin/%', '/admin/%zz'],
        ...[
          '/admin/é',
          '/admin/?é',
          '/admin/"',
          '/admin/{',
          '/admin/?<',
          '/ad\tmin/',
          '*',
          'admin/',
        ],
        ...['http://a@h/admin/', 'http://@h/admin/', 'http://%68/admin/', 'http://h\\admin/'],
        ...['http:///h/admin/', 'http:/h/admin/', 'http://h#/admin/', 'ftp://h/admin/', 'h:80'],
      ].map((target) => [400, target, 'Host: h']),
    ));

  it('finds no tenant for a path that proxies read in different ways', (context) =>
    assertAnswers(context, [
      ...[
        ...['/public/../admin/', '/public/%2e%2E/admin/', '/public/.%2e/admin', '/./admin/'],
        ...['//admin/', '/public//../admin/', '/public/..%2fadmin/', '/public/..%5Cadmin/'],
        ...['/public/a%2fb/../../admin/', '/public/a%5cb/..%2f..%2fadmin', '/public/..', '/%ff/'],
        ...['/admin%2f', '/%61dmin', '/admi%6E/', 'OPTIONS * HTTP/1.1'],
      ].map((target) => [404, target, 'Host: h']),
      ['public http://h/admin/', '/public/a/../admin/', 'Host: h'],
      ['public http://h//a%2f..%2fb/..c', '/public//a%2f..%2fb/..c', 'Host: h'],
      ['café http://h/', '/caf%C3%A9/', 'Host: h'],
      ['public http://h/?a[]={|}^`\\%&b=/../..', '/public?a[]={|}^`\\%&b=/../..', 'Host: h'],
    ]));

  it('answers 400 itself in Express, and passes on what is for no tenant', async (context) => {
    const app = express().use('/apps', handlerFor(context, FILES, { isolation }).handler);
    const url = await listen(
      context,
      app.use((_, response) => response.end('next')),
    );
    assert.equal(await raw(url, '/apps/admin/', 'Host: h'), 'admin http://h/');
    assert.equal(await raw(url, '/apps/admin/', 'Host: h', 'Host: i'), 400);
    assert.equal(await raw(url, '/apps/public/../admin/', 'Host: h'), 'next');
    assert.equal(await raw(url, '/apps/admin/../../admin/', 'Host: h'), 'next');
  });

  it('reaches no tenant but the one that nginx picks', async (context) => {
    const [{ url }, nginx] = [
      await serve(context, FILES, { isolation }),
      await startNginx(context),
    ];
    const pieces = (...choices) => fc.constantFrom(...choices);
    const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.flat().join(''));
    const host = joined(
      pieces('h', 'h', 'h', 'public.localhost', 'ADMIN.localhost', 'shop.example', 'x.localhost'),
      pieces('', '', '', '.', '.', ':80', '.:81', '..', '%2e', '@h'),
    );
    const step = joined(
      pieces('/', '/', '/', '/', '/', '//', '%2f', '%5c', '\\', '?', '#', ';'),
      pieces('public', 'admin', 'x', '..', '..', '.', '%2e%2e', '.%2E', '%252e%252e'),
    );
    const target = joined(
      fc.oneof({ arbitrary: pieces(''), weight: 5 }, joined(pieces('http://'), host)),
      pieces('/public', '/public', '/admin', '/%61dmin', '/caf%c3%a9', '/.', '/'),
      fc.array(step, { maxLength: 4 }),
    );
    const reached = new Set();
    const agrees = async (line, name) => {
      const answer = await raw(url, line, `Host: ${name}`);
      if (typeof answer === 'number') return assert.ok([400, 404].includes(answer));
      const [tenant] = answer.split(' ');
      reached.add(tenant);
      // nginx refuses a path that climbs above its root, even where the host name decides.
      const picked = await raw(nginx, line, `Host: ${name}`);
      const byName = name.toLowerCase().startsWith(tenant);
      if (!(byName && picked === 400)) assert.equal(tenant, picked);
    };
    await fc.assert(fc.asyncProperty(target, host, agrees), { seed: 1, numRuns: 1000 });
    assert.deepEqual([...reached].sort(), NAMES.toSorted());
  });
});
