// The opening handshake of a WebSocket, by RFC 6455, section 4.2. As in workerd, a request is checked
// only once its site has accepted it, so a site can give any request an ordinary response.
import { createHash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

const GUID = '258EAFA5-E914-47DA-95CA-C5AB0DC85B11';
export const VERSION = '13';
/** These would promise the client something that the host does not do. */
const HOST_OWNED = /^sec-websocket-(?:accept|extensions|version)$/;

export const asksForSocket = ({ headers }: IncomingMessage): boolean =>
  headers.upgrade?.toLowerCase() === 'websocket';

/** The status with which to refuse a request that asks for a WebSocket, if it is not a valid one. */
export function faultOf({ method, headers }: IncomingMessage): number | undefined {
  if (method !== 'GET' || !/\bupgrade\b/i.test(headers.connection ?? '')) return 400;
  if (headers['sec-websocket-version'] !== VERSION) return 426;
  return headers['sec-websocket-key'] ? undefined : 400;
}

/** For a 101. `given` has the names and values of the site's headers in turn, and so has the result. */
export function acceptingHeaders({ headers }: IncomingMessage, given: string[]): string[] {
  const key = headers['sec-websocket-key'] ?? '';
  const proof = createHash('sha1')
    .update(key + GUID, 'latin1')
    .digest('base64');
  const own = given.filter((_, i) => !HOST_OWNED.test(given[i - (i % 2)] ?? ''));
  return ['Connection', 'Upgrade', 'Upgrade', 'websocket', 'Sec-WebSocket-Accept', proof, ...own];
}

/** For a site that answers an ordinary request with a WebSocket. */
export function whyNoSocket(request: IncomingMessage): string {
  if (!asksForSocket(request))
    return 'The response has a WebSocket, but the request asked for none';
  return /\bupgrade\b/i.test(request.headers.connection ?? '')
    ? "A request for a WebSocket must have no body, and come to handler.upgrade() from the server's 'upgrade' event"
    : 'A request for a WebSocket must have "Connection: Upgrade", which a proxy may have dropped';
}
