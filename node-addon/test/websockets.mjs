// Shared by the tests of WebSockets. Every server here is on loopback, at a port of its own.
import { on, once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import WebSocket from 'ws';
import { ask, eventually, handlerFor, site } from './serving.mjs';

/** A site that accepts every socket. `setUp` has it as `socket`, and may return another response. */
export const accepting = (setUp, top = '') =>
  `${top};\n` +
  site(`const [client, socket] = Object.values(new WebSocketPair());
    const path = new URL(request.url).pathname;
    socket.accept();
    ${setUp};
    return new Response(null, { status: 101, webSocket: client })`);

export const ECHO = `socket.onmessage = ({ data }) => socket.send(data)`;

/** `next()` gives each message, text as a string, and `closed` gives the code and the reason. */
export async function openSocket(context, url, ...options) {
  const socket = new WebSocket(url, ...options);
  context.after(() => socket.terminate());
  const messages = on(socket, 'message', { close: ['close'] });
  socket.closed = new Promise((resolve) => {
    socket.on('close', (code, reason) => resolve([code, String(reason)]));
  });
  socket.on('upgrade', ({ headers }) => (socket.headers = headers));
  socket.next = async () => {
    const [data, isBinary] = (await messages.next()).value ?? [];
    return isBinary ? data : data?.toString();
  };
  socket.ask = (data) => (socket.send(data), socket.next());
  await once(socket, 'open');
  return socket;
}

/** On a busy machine, a handshake may miss a short `timeoutMs`. */
export async function retrying(open) {
  let socket;
  await eventually(async () => (socket = await open().catch(() => undefined)));
  return socket;
}

/** Serves `source` as the site `a`, from a server of the user's. */
export async function serveSockets(context, source, config, options) {
  const made = handlerFor(context, { 'a/index.js': source, 'a/donky.json': config ?? {} }, options);
  const server = createServer(made.handler).on('upgrade', made.handler.upgrade);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  context.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    ...made,
    server,
    url,
    open: (path = '/', ...rest) => openSocket(context, `${url}/a${path}`, ...rest),
    body: async (path) => (await ask(url, `/a${path}`)).body,
  };
}

/** A header whose value is null is left out. */
export function handshake(path, headers, method = 'GET') {
  const all = {
    Host: 'a.localhost',
    Upgrade: 'websocket',
    Connection: 'Upgrade',
    'Sec-WebSocket-Key': 'AAECAwQFBgcICQoLDA0ODw==',
    'Sec-WebSocket-Version': 13,
    ...headers,
  };
  const lines = Object.entries(all).filter(([, value]) => value !== null);
  return `${method} ${path} HTTP/1.1\r\n${lines.map((pair) => `${pair.join(': ')}\r\n`).join('')}\r\n`;
}

/** A client's frame, whose mask changes nothing. `first` has the FIN bit and the opcode. */
export function frame(first, data = '', length = data.length) {
  const head = Buffer.alloc(length < 126 ? 6 : 14);
  head[0] = first;
  head[1] = 0x80 | (length < 126 ? length : 127);
  if (length >= 126) head.writeBigUInt64BE(BigInt(length), 2);
  return Buffer.concat([head, Buffer.from(data, 'latin1')]);
}

/** A bare connection. `until(pattern)` gives all that has come, once that matches or nothing more can. */
export function openRaw(context, url, first) {
  const socket = connect(new URL(url).port, '127.0.0.1').on('error', () => {});
  context.after(() => socket.destroy());
  let text = '';
  socket.on('data', (chunk) => socket.emit('change', (text += chunk.toString('latin1'))));
  socket.on('close', () => socket.emit('change'));
  socket.until = async (pattern) => {
    while (!pattern?.test(text) && !socket.closed) {
      await new Promise((resolve) => socket.once('change', resolve));
    }
    return text;
  };
  socket.write(first, 'latin1');
  return socket;
}
