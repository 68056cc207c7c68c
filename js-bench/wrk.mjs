// Loads a server on loopback with wrk, which shares the machine with it.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/**
 * @typedef {import('node:child_process').ChildProcess} ChildProcess
 * @typedef {{ method: string, path: string, headers: Record<string, string>, body?: string | undefined }} Request
 */

const CLI = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const CONNECTIONS = 32;

/** @param {string} folder @param {number} port @param {string} isolation */
export function serveCommand(folder, port, isolation) {
  const options = [`--port=${port}`, '--admin-port=0', '--quiet', `--isolation=${isolation}`];
  return [process.execPath, CLI, 'serve', folder, ...options];
}

/** @param {string} origin @param {Request} given @param {ChildProcess} server */
export async function askOnceUp(origin, { body, ...options }, server) {
  for (; ; await sleep(20)) {
    assert.equal(server.exitCode, null, `${server.spawnfile} has ended`);
    try {
      const sent = request(origin, { ...options, agent: false }).end(body);
      return await text((await once(sent, 'response'))[0]);
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== 'ECONNREFUSED') throw error;
    }
  }
}

/** A script for wrk, which sends one of the requests at random. @param {Request[]} requests */
function scriptFor(requests) {
  const formats = requests.map(({ method, path, headers, body }) => {
    const table = Object.entries(headers).map(([name, value]) => `["${name}"] = "${value}"`);
    return `wrk.format("${method}", "${path}", { ${table.join()} }, ${JSON.stringify(body) ?? 'nil'})`;
  });
  return `local all = { ${formats.join()} }
    function request() return all[math.random(#all)] end
    function done(all, latency) print("\\n" .. all.requests, all.duration, latency:percentile(99),
      all.errors.status + all.errors.read + all.errors.write + all.errors.connect + all.errors.timeout) end`;
}

/**
 * Gives a function that measures requests a second. Its script goes in `folder`.
 * @param {string} origin
 * @param {string} folder
 * @param {Request[]} requests
 * @param {number} seconds
 */
export function sampler(origin, folder, requests, seconds) {
  const script = join(folder, '.load.lua');
  writeFileSync(script, scriptFor(requests));
  return async () => {
    const flags = ['-t1', `-c${CONNECTIONS}`, `-d${seconds}`, '--timeout=30', '-s', script];
    const { stdout } = await promisify(execFile)('wrk', [...flags, origin]);
    const last = stdout.trim().split('\n').at(-1) ?? '';
    const [operations = 0, us = 0, p99 = 0, errors] = last.split('\t').map(Number);
    assert.equal(errors, 0, stdout);
    return {
      value: operations / (us / 1e6),
      operations,
      columns: { '99th percentile, ms': p99 / 1000 },
    };
  };
}

/** @param {ChildProcess} server @param {string} folder */
export async function stop(server, folder) {
  server.kill('SIGKILL');
  await once(server, 'exit');
  rmSync(folder, { recursive: true });
}
