// Requests a second over loopback, from wrk, which shares the machine with the server.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { onBackends } from '../engines.mjs';
import { freePort } from '../free-port.mjs';

/**
 * @typedef {import('../harness.mjs').Setting} Setting
 * @typedef {(folder: string, names: string[], port: number) => string[]} Command
 */

const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const CONNECTIONS = 32;

/** @param {string} name */
const tenantOf = (name) => `export default { fetch: () => new Response('Hello from ${name}') }`;

/** @type {(isolation: string) => Command} */
const donky = (isolation) => (folder, names, port) => {
  for (const name of names) {
    mkdirSync(join(folder, name));
    writeFileSync(join(folder, name, 'index.js'), tenantOf(name));
  }
  return [
    process.execPath,
    CLI,
    'serve',
    folder,
    `--port=${port}`,
    '--admin-port=0',
    '--quiet',
    `--isolation=${isolation}`,
  ];
};

/**
 * Each tenant is a worker. With more than one, another routes by the path.
 * @type {(setting: Setting) => Command}
 */
const workerd = (setting) => (folder, names, port) => {
  /** @type {(name: string, source: string, more?: string) => string} */
  const service = (name, source, more = '') =>
    `(name = "${name}", worker = (compatibilityDate = "2026-01-01", ${more}
      modules = [(name = "main", esModule = ${JSON.stringify(source)})]))`;
  const router = service(
    'router',
    `export default { fetch: (request, env) => env[request.url.split('/')[3]].fetch(request) }`,
    `bindings = [${names.map((name) => `(name = "${name}", service = "${name}")`).join()}],`,
  );
  const config = `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      services = [${[router, ...names.map((name) => service(name, tenantOf(name)))].join()}],
      sockets = [(name = "http", address = "127.0.0.1:${port}", http = (),
        service = "${names.length > 1 ? 'router' : names[0]}")]);`;
  writeFileSync(join(folder, 'config.capnp'), config);
  const program = join(setting.packages, '@cloudflare/workerd-linux-64/bin/workerd');
  return [program, 'serve', join(folder, 'config.capnp')];
};

/** @type {Command} */
const plain = (_folder, _names, port) => [
  process.execPath,
  '-e',
  `require('node:http').createServer((request, response) =>
    response.end('Hello from ' + request.url.split('/')[1])).listen(${port}, '127.0.0.1')`,
];

/**
 * @param {string} url
 * @param {import('node:child_process').ChildProcess} server
 */
async function askOnceUp(url, server) {
  for (; ; await sleep(20)) {
    assert.equal(server.exitCode, null, `${server.spawnfile} has ended`);
    try {
      return await text((await once(get(url, { agent: false }), 'response'))[0]);
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== 'ECONNREFUSED') throw error;
    }
  }
}

/**
 * @param {Command} command
 * @param {number} count
 * @param {number} seconds
 * @returns {Promise<import('../harness.mjs').Contestant>}
 */
async function open(command, count, seconds) {
  const [folder, port] = [mkdtempSync(join(tmpdir(), 'donky-')), await freePort()];
  const names = Array.from({ length: count }, (_, i) => `t${i}`);
  const [program = '', ...args] = command(folder, names, port);
  const server = spawn(program, args, { stdio: 'ignore' });
  const origin = `http://127.0.0.1:${port}`;
  for (const name of names) {
    assert.equal(await askOnceUp(`${origin}/${name}/`, server), `Hello from ${name}`);
  }
  const script = join(folder, '.load.lua');
  writeFileSync(
    script,
    `function request() return wrk.format(nil, "/t" .. math.random(0, ${count - 1}) .. "/") end
    function done(all, latency) print("\\n" .. all.requests, all.duration, latency:percentile(99),
      all.errors.status + all.errors.read + all.errors.write + all.errors.connect + all.errors.timeout) end`,
  );
  const sample = async () => {
    const flags = ['-t1', `-c${CONNECTIONS}`, `-d${seconds}`, '--timeout=30', '-s', script];
    const { stdout } = await promisify(execFile)('wrk', [...flags, origin]);
    const last = stdout.trim().split('\n').at(-1) ?? '';
    const [operations = 0, us = 0, p99 = 0, errors] = last.split('\t').map(Number);
    assert.equal(errors, 0, stdout);
    return {
      value: operations / (us / 1e6),
      operations,
      parts: { '99th percentile, ms': p99 / 1000 },
    };
  };
  if (seconds > 1) await sample();
  const close = async () => {
    server.kill('SIGKILL');
    await once(server, 'exit');
    rmSync(folder, { recursive: true });
  };
  return { sample, close };
}

/**
 * @param {Setting} setting
 * @returns {import('../harness.mjs').Row[]}
 */
export function httpRows(setting) {
  const commands = { ...onBackends(setting, donky), workerd: workerd(setting), 'node:http': plain };
  return (setting.quick ? [1] : [1, 100]).map((count) => ({
    name: `HTTP, ${count} ${count > 1 ? 'tenants' : 'tenant'}`,
    unit: 'requests/s',
    higherIsBetter: true,
    baselines: ['workerd', 'node:http'],
    rounds: setting.quick ? 1 : 6,
    contestants: Object.fromEntries(
      Object.entries(commands).map(([name, command]) => [
        name,
        () => open(command, count, setting.quick ? 1 : 2),
      ]),
    ),
  }));
}
