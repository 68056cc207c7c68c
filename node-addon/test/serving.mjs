// Shared by the tests of `donky serve`. Every server here is on loopback, at a port of its own.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createHandler } from '../../dist/index.js';
import { createServerFor } from '../../dist/serve/server.js';
import { PATIENT, ROOT, temporaryFolder } from './support.mjs';

export const site = (body) => `export default { async fetch(request, env, context) { ${body} } }`;
export const saying = (words) => site(`return new Response(${JSON.stringify(words)})`);

/** An object is written as JSON. Each file appears whole. */
export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    const raw = typeof content === 'string' || content instanceof Uint8Array;
    writeFileSync(`${path}.new`, raw ? content : JSON.stringify(content));
    renameSync(`${path}.new`, path);
  }
  return folder;
}

/** Gives the site `name` its own copy of each of the project's `packages`. */
export function copyPackages(folder, name, packages) {
  const filter = (path) => !/\/hono\/dist\/(?:cjs|types)$/.test(path);
  for (const each of packages) {
    const path = join('node_modules', each);
    cpSync(join(ROOT, path), join(folder, name, path), {
      recursive: true,
      dereference: true,
      filter,
    });
  }
}

export async function eventually(condition) {
  for (const end = Date.now() + PATIENT; !(await condition()); await sleep(20)) {
    assert.ok(Date.now() < end, `${condition} never held`);
  }
}

export async function listen(context, listener, create = createServer) {
  const server = create(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  context.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Unlike fetch(), it sends the path and the headers as they are given. */
export async function ask(origin, path, { body, ...options } = {}) {
  const [response] = await once(request(origin, { path, ...options }).end(body), 'response');
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

export function handlerFor(context, files, options) {
  const folder = writeFiles(temporaryFolder(context), files);
  const records = [];
  const handler = createHandler(folder, {
    log: (record) => records.push(record),
    ...options,
    defaults: { timeoutMs: PATIENT, ...options?.defaults },
  });
  context.after(() => handler.close());
  const logged = (event) => records.filter((record) => record.event === event);
  return { folder, handler, logged };
}

export async function serve(context, files, options) {
  const made = handlerFor(context, files, options);
  const url = await listen(context, made.handler, createServerFor);
  const get = (path, given) => ask(url, path, given);
  const body = async (path, given) => (await get(path, given)).body;
  const status = async (path, given) => (await get(path, given)).status;
  return { ...made, url, get, body, status };
}

/** Runs the command, and returns when it listens. */
export async function startServer(context, args, env, node = process.execPath) {
  const child = spawn(node, [join(ROOT, 'dist/cli/main.js'), 'serve', ...args], {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  context.after(() => child.kill('SIGKILL'));
  const exited = once(child, 'close').then(([status]) => status);
  const lines = [];
  createInterface(child.stdout).on('line', (line) => lines.push(line));
  await eventually(() => lines.length > 0 || child.exitCode !== null);
  return { ...JSON.parse(lines[0]), child, exited, lines };
}

/** Runs `config.capnp` in `folder`, and gives the origin of its socket. */
export async function startWorkerd(context, folder) {
  assert.ok(process.env.DONKY_TEST_WORKERD, 'set DONKY_TEST_WORKERD to the program');
  const args = ['serve', join(folder, 'config.capnp'), '--control-fd=3'];
  const child = spawn(process.env.DONKY_TEST_WORKERD, args, {
    stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
  });
  context.after(() => child.kill('SIGKILL'));
  const [message] = await Promise.race([once(child.stdio[3], 'data'), once(child, 'exit')]);
  return `http://127.0.0.1:${JSON.parse(message).port}`;
}
