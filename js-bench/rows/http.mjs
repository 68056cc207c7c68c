// Requests a second over loopback, from wrk, which shares the machine with the server.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { freePort } from '../free-port.mjs';
import { oneCoreCommand } from '../processes.mjs';
import { askOnceUp, sampler, serveCommand, stop } from '../wrk.mjs';
import { freshRows, workerRows } from './react.mjs';

/**
 * @typedef {import('../harness.mjs').Setting} Setting
 * @typedef {(folder: string, names: string[], port: number, load: Load) => string[]} Command
 *
 * @typedef {object} Load
 * @property {number} count of tenants
 * @property {(name: string) => string} source of the tenant with that name
 * @property {boolean} [byHost] whether the host name picks the tenant, and not the path
 * @property {string} [body] makes the request a POST
 * @property {boolean} [oneCore] whether the server may use only one core
 */

const ORDER = JSON.stringify({ name: 'you', items: [1, 2, 3], note: 'Leave it at the door.' });

/** @param {string} name */
const greeter = (name) => `export default { fetch(request) {
  const url = new URL(request.url);
  return Response.json({ from: '${name}', to: url.searchParams.get('name'), agent: request.headers.get('user-agent') });
} }`;

/** @param {string} name */
const receiver = (name) => `export default { async fetch(request) {
  const order = await request.json();
  return Response.json({ from: '${name}', to: order.name, agent: request.headers.get('user-agent') });
} }`;

/** @param {string} name */
function honoApp(name) {
  const contents = `import { Hono } from 'hono';
    export default new Hono()
      .get('/', (c) => c.text('Home'))
      .get('/users/:id', (c) => c.json({ id: c.req.param('id') }))
      .get('/greet', (c) => c.json({ from: '${name}', to: c.req.query('name'), agent: c.req.header('user-agent') }));`;
  const stdin = { contents, resolveDir: import.meta.dirname };
  return buildSync({ stdin, bundle: true, format: 'esm', write: false }).outputFiles[0]?.text ?? '';
}

/** @type {[string, Load][]} */
const LOADS = [
  ['1 tenant', { count: 1, source: greeter }],
  ['100 tenants', { count: 100, source: greeter }],
  ['a small POST by host name', { count: 1, source: receiver, byHost: true, body: ORDER }],
  ['a Hono app', { count: 1, source: honoApp, byHost: true }],
  ['1 tenant on one core', { count: 1, source: greeter, oneCore: true }],
];

/** @type {(isolation: string) => Command} */
const donky =
  (isolation) =>
  (folder, names, port, { source }) => {
    for (const name of names) {
      mkdirSync(join(folder, name));
      writeFileSync(join(folder, name, 'index.js'), source(name));
    }
    return serveCommand(folder, port, isolation);
  };

/**
 * Each tenant is a worker. With more than one, another routes by the path.
 * @type {(setting: Setting) => Command}
 */
const workerd = (setting) => (folder, names, port, load) => {
  /** @type {(name: string, source: string, more?: string) => string} */
  const service = (name, source, more = '') => {
    writeFileSync(join(folder, `${name}.js`), source);
    return `(name = "${name}", worker = (compatibilityDate = "2026-01-01", ${more}
      modules = [(name = "main", esModule = embed "${name}.js")]))`;
  };
  const router = service(
    'router',
    `export default { fetch: (request, env) => env[request.url.split('/')[3]].fetch(request) }`,
    `bindings = [${names.map((name) => `(name = "${name}", service = "${name}")`).join()}],`,
  );
  const config = `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      services = [${[router, ...names.map((name) => service(name, load.source(name)))].join()}],
      sockets = [(name = "http", address = "127.0.0.1:${port}", http = (),
        service = "${names.length > 1 ? 'router' : names[0]}")]);`;
  writeFileSync(join(folder, 'config.capnp'), config);
  const program = join(setting.packages, '@cloudflare/workerd-linux-64/bin/workerd');
  return [program, 'serve', join(folder, 'config.capnp')];
};

/**
 * It does the tenants' work with Node's own objects, and no isolation.
 * @type {Command}
 */
const plain = (_folder, _names, port, { byHost }) => [
  process.execPath,
  '-e',
  `require('node:http').createServer((request, response) => {
    const { host, 'user-agent': agent } = request.headers;
    const from = ${byHost ? "host.split('.')[0]" : "request.url.split('/')[1]"};
    const answer = (to) =>
      response.setHeader('content-type', 'application/json').end(JSON.stringify({ from, to, agent }));
    if (request.method === 'GET') return answer(new URL(request.url, 'http://' + host).searchParams.get('name'));
    let body = '';
    request.on('data', (chunk) => (body += chunk)).on('end', () => answer(JSON.parse(body).name));
  }).listen(${port}, '127.0.0.1')`,
];

/** @param {string} name @param {Load} load */
function requestTo(name, { byHost, body }) {
  return {
    method: body ? 'POST' : 'GET',
    path: `${byHost ? '' : `/${name}`}/greet?name=you`,
    headers: {
      Host: byHost ? `${name}.localhost` : 'localhost',
      'User-Agent': 'wrk',
      Accept: '*/*',
    },
    body,
  };
}

/**
 * @param {Command} command
 * @param {Load} load
 * @param {number} seconds
 * @returns {Promise<import('../harness.mjs').Contestant>}
 */
async function open(command, load, seconds) {
  const [folder, port] = [mkdtempSync(join(tmpdir(), 'donky-')), await freePort()];
  const names = Array.from({ length: load.count }, (_, i) => `t${i}`);
  const [program = '', ...args] = [
    ...(load.oneCore ? oneCoreCommand() : []),
    ...command(folder, names, port, load),
  ];
  const server = spawn(program, args, { stdio: 'ignore' });
  const origin = `http://127.0.0.1:${port}`;
  for (const from of names) {
    const answer = await askOnceUp(origin, requestTo(from, load), server);
    assert.equal(answer, JSON.stringify({ from, to: 'you', agent: 'wrk' }));
  }
  const sample = sampler(
    origin,
    folder,
    names.map((name) => requestTo(name, load)),
    seconds,
  );
  if (seconds > 1) await sample();
  return { sample, close: () => stop(server, folder) };
}

/**
 * @param {Setting} setting
 * @returns {import('../harness.mjs').Row[]}
 */
export function httpRows(setting) {
  const commands = {
    ...Object.fromEntries(setting.backends.map((each) => [each, donky(each)])),
    workerd: workerd(setting),
    'node:http': plain,
  };
  const rows = (setting.quick ? LOADS.slice(0, 1) : LOADS).map(([title, load]) => ({
    name: `HTTP, ${title}`,
    unit: 'requests/s',
    higherIsBetter: true,
    baselines: ['workerd', 'node:http'],
    rounds: setting.quick ? 1 : 6,
    contestants: Object.fromEntries(
      Object.entries(commands).map(([name, command]) => [
        name,
        () => open(command, load, setting.quick ? 1 : 2),
      ]),
    ),
  }));
  return [...rows, ...freshRows(setting), ...workerRows(setting)];
}
