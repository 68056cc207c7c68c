// Opens a port, and closes it without resetting a connection.
import { once } from 'node:events';
import { type AddressInfo, Server } from 'node:net';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { native } from './binding';

const BACKLOG = 4096;
/** For a handshake that has begun, with a proxy nearby, to finish. */
const HANDSHAKE_MS = 25;

/** Returns its URL. */
export async function openPort(server: Server, host: string, port: number): Promise<string> {
  // closePort needs the addon, which may not load once descriptors have run out.
  native();
  await once(server.listen({ host, port, backlog: BACKLOG }), 'listening');
  const bound = server.address() as AddressInfo;
  const address = bound.family === 'IPv6' ? `[${bound.address}]` : bound.address;
  return `http://${address}:${String(bound.port)}`;
}

/**
 * Closing resets the connections that the kernel holds, and their clients cannot tell whether a
 * request ran. So the kernel is made to take no more, and those that it has are accepted first.
 */
export async function closePort(server: Server): Promise<void> {
  native().ignoreNewConnections((server as Server & { _handle: { fd: number } })._handle.fd);
  await sleep(HANDSHAKE_MS);
  let accepted = 0;
  server.on('connection', () => accepted++);
  for (let before = -1; before !== accepted && accepted <= BACKLOG;) {
    before = accepted;
    await nextTurn();
    await nextTurn();
  }
  // An HTTP server's own close() drops idle connections at once.
  Server.prototype.close.call(server);
}
