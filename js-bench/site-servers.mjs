// Starts `donky serve` or workerd on many small sites, for rows/sites.mjs.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  rmdirSync,
  writeFileSync,
} from 'node:fs';
import { Agent, get } from 'node:http';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { freePort } from './free-port.mjs';

/** @typedef {(folder: string, sources: string[], port: number) => string[]} Command */

const CLI = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));

/** @param {string} name */
export const greeter = (name) => `export default { fetch(request) {
  const { searchParams } = new URL(request.url);
  return new Response('${name} greets ' + searchParams.get('name'));
} }`;

/** @type {string | undefined} */
let honoBundle;

/** @param {string} name */
export function honoApp(name) {
  const contents = `import { Hono } from 'hono';
    export default new Hono()
      .get('/users/:id', (c) => c.json({ id: c.req.param('id') }))
      .get('*', (c) => c.text('SITE_NAME greets ' + c.req.query('name')));`;
  const stdin = { contents, resolveDir: import.meta.dirname };
  honoBundle ??= buildSync({ stdin, bundle: true, format: 'esm', write: false }).outputFiles[0]
    ?.text;
  return honoBundle?.replace('SITE_NAME', name) ?? '';
}

/** Its options are the defaults. @type {(isolation: string) => Command} */
export const donky = (isolation) => (folder, sources, port) => {
  for (const [i, source] of sources.entries()) {
    mkdirSync(join(folder, `t${i}`));
    writeFileSync(join(folder, `t${i}/index.js`), source);
  }
  const flags = [`--port=${port}`, '--admin-port=0', `--isolation=${isolation}`];
  return [process.execPath, CLI, 'serve', folder, ...flags];
};

/**
 * One worker routes by the path. On demand it has the others' text, and gives that to a worker loader.
 * @type {(setting: import('./harness.mjs').Setting, loads: 'on demand' | 'at its start') => Command}
 */
export const workerd = (setting, loads) => (folder, sources, port) => {
  const date = '2026-01-01';
  /** @type {(name: string, source: string, bindings?: string) => string} */
  const service = (name, source, bindings = '') => {
    writeFileSync(join(folder, `${name}.js`), source);
    return `(name = "${name}", worker = (compatibilityDate = "${date}", bindings = [${bindings}],
      modules = [(name = "main", esModule = embed "${name}.js")]))`;
  };
  /** @param {string} worker */
  const router = (worker) => `export default { fetch(request, env) {
    const name = request.url.split('/')[3];
    return ${worker}.fetch(request);
  } }`;
  const loaded = `env.loader.get(name, () => ({ compatibilityDate: '${date}', mainModule: 'main.js',
    modules: { 'main.js': sources[name.slice(1)] } })).getEntrypoint()`;
  const bindings = sources.map((_, i) => `(name = "t${i}", service = "t${i}")`).join();
  const services =
    loads === 'on demand'
      ? [
          service(
            'router',
            `const sources = ${JSON.stringify(sources)}; ${router(loaded)}`,
            '(name = "loader", workerLoader = ())',
          ),
        ]
      : [
          service('router', router('env[name]'), bindings),
          ...sources.map((each, i) => service(`t${i}`, each)),
        ];
  const config = `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (services = [${services.join()}],
      sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "router")]);`;
  writeFileSync(join(folder, 'config.capnp'), config);
  const program = join(setting.packages, '@cloudflare/workerd-linux-64/bin/workerd');
  // It writes a line to that descriptor when it listens.
  return [program, 'serve', '--experimental', '--control-fd=1', join(folder, 'config.capnp')];
};

/** A memory cgroup inside this process's own, if it has the right to make one. @param {number} bytes */
function newCgroup(bytes) {
  const groups = readFileSync('/proc/self/cgroup', 'utf8');
  const version1 = /^\d+:memory:(.*)/m.exec(groups);
  const parent = version1 ? `memory${version1[1]}` : /^0::(.*)/m.exec(groups)?.[1];
  const path = `/sys/fs/cgroup/${parent}/donky-bench-${process.pid}`;
  const [limit, usage] = version1 ? ['limit_in_bytes', 'usage_in_bytes'] : ['max', 'current'];
  try {
    mkdirSync(path);
  } catch {
    return undefined;
  }
  const remove = async () => {
    while (readFileSync(`${path}/cgroup.procs`, 'utf8') !== '') await sleep(50);
    rmdirSync(path);
  };
  if (!existsSync(`${path}/memory.${limit}`)) {
    rmdirSync(path);
    return undefined;
  }
  writeFileSync(`${path}/memory.${limit}`, String(bytes));
  return {
    enter: ['sh', '-c', 'echo $$ > "$0" && exec "$@"', `${path}/cgroup.procs`],
    usage: () => Number(readFileSync(`${path}/memory.${usage}`, 'utf8')),
    remove,
  };
}

/**
 * The milliseconds from connecting to the end of the body. Node's HTTP client would add its own time.
 * @type {(port: number, path: string, body: string) => Promise<number>}
 */
async function timeRequest(port, path, body) {
  const start = performance.now();
  const socket = connect(port, '127.0.0.1');
  socket.write(`GET ${path} HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n`);
  for (let received = ''; !received.includes(body);) {
    received += (await once(socket, 'data'))[0];
    assert.match(received, /^HTTP\/1.1 200/);
  }
  const ms = performance.now() - start;
  socket.destroy();
  return ms;
}

/** So that the times are the server's, and not those of compiling this client. */
export async function warmUpClient() {
  const server = createServer((socket) => socket.on('data', () => socket.end('HTTP/1.1 200')));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  for (let i = 0; i < 300; i++) await timeRequest(port, '/', '200');
  server.close();
}

/**
 * Returns when it listens, and before it has had any request.
 * @param {Command} command
 * @param {number} count of sites
 * @param {(name: string) => string} source
 * @param {number} containerBytes the limit of its cgroup, or else Donky's own; 0 for none
 */
export async function startServer(command, count, source, containerBytes = 0) {
  const group = containerBytes > 0 ? newCgroup(containerBytes) : undefined;
  const [folder, port] = [mkdtempSync(join(tmpdir(), 'donky-')), await freePort()];
  const sources = Array.from({ length: count }, (_, i) => source(`t${i}`));
  const [program = '', ...args] = [...(group?.enter ?? []), ...command(folder, sources, port)];
  if (containerBytes > 0 && !group) args.push(`--total-memory-mb=${containerBytes / 2 ** 20}`);
  const server = spawn(program, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(server, 'exit');
  const agent = new Agent({ keepAlive: true });
  let stops = 0;
  const log = createInterface(server.stdout).on('line', (line) => {
    if (line.includes('"event":"stop"')) stops++;
  });
  await Promise.race([once(log, 'line'), exited.then(() => assert.fail(`${program} has ended`))]);
  const pathOf = (/** @type {number} */ site) => `/t${site}/greet?name=you`;
  return {
    pid: server.pid,
    stops: () => stops,
    usage: () => group?.usage() ?? NaN,
    /** @param {number} site */
    async ask(site) {
      const sent = get({ host: '127.0.0.1', port, path: pathOf(site), agent });
      assert.equal(await text((await once(sent, 'response'))[0]), `t${site} greets you`);
    },
    time: (/** @type {number} */ site) => timeRequest(port, pathOf(site), `t${site} greets you`),
    async close() {
      agent.destroy();
      server.kill('SIGKILL');
      await exited;
      await group?.remove();
      rmSync(folder, { recursive: true });
    },
  };
}
