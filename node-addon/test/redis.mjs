// A Redis of the test's own, which listens only on a socket in a temporary folder.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { temporaryFolder } from './support.mjs';

/** Debian's redis-tools has the server's program under this name, and starts no service. */
const PROGRAM = process.env.DONKY_TEST_REDIS || '/usr/bin/redis-check-rdb';

export async function startRedis(context) {
  let child;
  context.after(() => child.kill('SIGKILL'));
  const folder = temporaryFolder(context);
  const socket = join(folder, 'redis.sock');
  const args = ['--port', '0', '--unixsocket', socket, '--dir', folder, '--appendonly', 'yes'];
  const start = () =>
    new Promise((resolve, reject) => {
      child = spawn(PROGRAM, args, { argv0: 'redis-server', stdio: ['ignore', 'pipe', 'inherit'] });
      child.on('error', reject).on('exit', (status) => reject(new Error(`Redis ended: ${status}`)));
      createInterface(child.stdout).on(
        'line',
        (line) => /ready to accept/i.test(line) && resolve(),
      );
    });
  await start();
  return {
    url: `unix://${socket}`,
    start,
    signal: (name) => child.kill(name),
    stop: () => child.kill('SIGTERM') && once(child, 'exit'),
  };
}
