// Shared by the tests of the process that `donky serve` is, and of its workers.
import { once } from 'node:events';
import { readFileSync, readdirSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { isRunning, statusOf } from './proc.mjs';
import { ask, eventually, startServer, writeFiles } from './serving.mjs';
import { ROOT, temporaryFolder } from './support.mjs';

export const CLI = join(ROOT, 'dist/cli/main.js');

export function childrenOf(parent) {
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return pids.map(Number).filter((pid) => statusOf(pid).PPid === String(parent) && isRunning(pid));
}

export const descendantsOf = (parent) =>
  childrenOf(parent).flatMap((pid) => [pid, ...descendantsOf(pid)]);

/** The process of the worker that has this number, if it is alive. */
export function workerOf(primary, number) {
  return childrenOf(primary).find((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(`worker.js\0${number}\0`);
    } catch {
      // It has exited since it was listed.
      return false;
    }
  });
}

export async function freeze(context, pid) {
  process.kill(pid, 'SIGSTOP');
  context.after(() => statusOf(pid).State?.startsWith('T') && process.kill(pid, 'SIGKILL'));
  await eventually(() => statusOf(pid).State.startsWith('T'));
}

/** A connection that sends `text` and no more. */
export async function connectTo(context, url, text = '') {
  const socket = connect(new URL(url).port, '127.0.0.1').on('error', () => {});
  context.after(() => socket.destroy());
  await once(socket, 'connect');
  socket.write(text);
  return socket;
}

/** Serves `files`. `bindings` is the text of a bindings module. */
export async function runServer(context, files, args = [], bindings = undefined) {
  const folder = writeFiles(temporaryFolder(context), {
    ...files,
    '.bindings.mjs': bindings ?? '',
  });
  const given = bindings ? [`--bindings=${join(folder, '.bindings.mjs')}`] : [];
  const server = await startServer(context, ['--port=0', ...given, ...args, folder]);
  const records = () => server.lines.map((line) => JSON.parse(line));
  return {
    ...server,
    folder,
    logged: (event) => records().filter((record) => record.event === event),
    /** Each has a connection of its own. */
    get: (path, options) => ask(server.url, path, { agent: false, ...options }),
    readiness: async () => (await ask(server.adminUrl, '/readyz')).status,
    /** The sum of the samples that begin with `start`. */
    async metric(start) {
      const lines = (await ask(server.adminUrl, '/metrics')).body.split('\n');
      const values = lines.filter((line) => line.startsWith(start));
      return values.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
    },
  };
}
