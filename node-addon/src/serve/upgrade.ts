// Once one of Node's servers has a listener for 'upgrade', it gives that every request with an Upgrade
// header, and the connection with it. Only some are for WebSockets. The others, such as the offers of
// HTTP/2 that Java's client and `curl --http2` make, go back to the server as ordinary requests.
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { refuse } from './reply';
import { asksForSocket } from './handshake';
import { LastResponse, type OpenSockets } from './socket-exchange';

/** What Node's server keeps on a socket. */
type ServerSocket = Socket & {
  server: Server;
  encrypted?: true;
  _httpMessage?: ServerResponse | null;
};

/** Earlier versions leave the body of such a request on the socket. */
const NODE_READS_BODY = parseInt(process.versions.node, 10) >= 26;
/** When `maxHeadersCount` is not set. */
const NODE_MAX_HEADERS = 1000;

const hasBody = ({ headers }: IncomingMessage): boolean =>
  headers['transfer-encoding'] !== undefined || Number(headers['content-length']) > 0;

/** The request's head as it came, but that it asks for no upgrade. Its Upgrade header stays. */
function ordinaryHead({ method = '', url = '', httpVersion, rawHeaders }: IncomingMessage): Buffer {
  let head = `${method} ${url} HTTP/${httpVersion}\r\n`;
  for (let i = 0; i < rawHeaders.length; i += 2) {
    const [name = '', value = ''] = rawHeaders.slice(i, i + 2);
    const isConnection = /^(?:proxy-)?connection$/i.test(name);
    const kept = isConnection ? value.split(',').filter((word) => !/upgrade/i.test(word)) : [value];
    if (kept.length > 0) head += `${name}:${kept.join()}\r\n`;
  }
  return Buffer.from(`${head}\r\n`, 'latin1');
}

function giveBack(request: IncomingMessage, socket: ServerSocket, head: Uint8Array): void {
  const { server } = socket;
  if (NODE_READS_BODY && hasBody(request)) {
    const response = new LastResponse(request, undefined);
    const expects = /\b100-continue\b/i.test(request.headers.expect ?? '');
    socket.resume();
    if (expects && server.emit('checkContinue', request, response)) return;
    if (expects) response.writeContinue();
    server.emit('request', request, response);
  } else {
    socket.unshift(Buffer.concat([ordinaryHead(request), head]));
    server.emit(socket.encrypted ? 'secureConnection' : 'connection', socket);
  }
}

/** Node drops further headers in silence, and one of those may say where the request ends. */
function hasTooManyHeaders({ rawHeaders }: IncomingMessage, server: Server): boolean {
  const most = server.maxHeadersCount ?? NODE_MAX_HEADERS;
  return most > 0 && rawHeaders.length >= 2 * most;
}

const ignore = (): undefined => undefined;

/** Takes the arguments of the 'upgrade' event. `handle` gets a request for a WebSocket. */
export function takeUpgrade(
  [request, stream, head]: [IncomingMessage, Duplex, Uint8Array],
  sockets: OpenSockets,
  handle: (request: IncomingMessage, response: ServerResponse) => void,
): void {
  const socket = request.socket as ServerSocket;
  const leave = (): void => void socket.destroy();
  const start = (): void => {
    socket.off('end', leave);
    // The responses to earlier requests go first.
    if (socket._httpMessage) {
      socket.once('end', leave);
      socket._httpMessage.once('finish', () => setImmediate(start));
    } else if (!socket.writable || !socket.readable) {
      socket.destroy();
    } else if (hasTooManyHeaders(request, socket.server)) {
      refuse(new LastResponse(request, undefined), 431);
    } else if (asksForSocket(request) && !hasBody(request)) {
      if (head.length > 0) socket.unshift(head);
      socket.setTimeout(0);
      handle(request, new LastResponse(request, sockets));
    } else {
      socket.setTimeout(0);
      giveBack(request, socket, head);
    }
  };
  // An error closes it too, and that is what is heard. A connection may come here many times.
  stream.off('error', ignore).on('error', ignore);
  start();
}
