// Node compiles a function when it is first called, and a site's first request calls hundreds. So before
// the command listens, it has servers of its own start a sample site, and asks that over loopback.
import { once } from 'node:events';
import { type AddressInfo, connect } from 'node:net';
import { now } from '../../base/clock';
import type { HandlerOptions } from '../config';
import { startHandler } from '../handler';
import { createServerFor } from '../server';

/** V8 interprets a function for its first few dozen calls. */
const ROUNDS = 60;
/** No further round begins after the first of these, and none is waited for after the second. */
const LIMIT_MS = { soft: 450, hard: 5000 };
const REQUEST = 'GET /sample/?to=you HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n';

/** Gives whether every request was answered. If one is not, a real site will say what is wrong. */
export async function rehearse({ isolation, defaults }: HandlerOptions): Promise<boolean> {
  // With the same limit, it needs no base image of its own.
  const same = defaults?.memoryMb ? { memoryMb: defaults.memoryMb } : {};
  const options = { isolation, defaults: same, crons: false, log: JSON.stringify };
  const signal = AbortSignal.timeout(LIMIT_MS.hard);
  const end = now() + LIMIT_MS.soft;
  for (let round = 0; round < ROUNDS && now() < end; round++) {
    if (!(await askOnce(options, signal).catch(() => false))) return false;
  }
  return true;
}

async function askOnce(options: HandlerOptions, signal: AbortSignal): Promise<boolean> {
  const handler = startHandler(__dirname, options, undefined);
  const server = createServerFor(handler);
  try {
    // A cluster's worker would otherwise share the port with the others.
    await once(server.listen({ host: '127.0.0.1', port: 0, exclusive: true }), 'listening', {
      signal,
    });
    const socket = connect((server.address() as AddressInfo).port, '127.0.0.1');
    try {
      socket.write(REQUEST);
      return String(await once(socket, 'data', { signal })).startsWith('HTTP/1.1 200');
    } finally {
      socket.destroy();
    }
  } finally {
    server.close().closeAllConnections();
    await handler.close();
  }
}
