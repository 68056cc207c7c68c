// HTTP/1.1 as bytes, for what no client library would send or show. Each character is a byte.
import { once } from 'node:events';
import { connect } from 'node:net';

/** A request for the site `a`. */
export function requestText(line = 'GET /', headers = [], body = '') {
  const start = line.includes(' HTTP/') ? line : `${line} HTTP/1.1`;
  return [start, 'Host: a.localhost', ...headers, '', body].join('\r\n');
}

/** `until` waits for what has been received to match, and `closed` gives all of it. */
export function openWire(context, url, options) {
  const { hostname: host, port } = new URL(url);
  const socket = connect({ host, port, noDelay: true, ...options }).setEncoding('latin1');
  context.after(() => socket.destroy());
  let received = '';
  socket.on('data', (text) => (received += text)).on('error', () => {});
  const closed = new Promise((resolve) => socket.on('close', () => resolve(received)));
  return {
    socket,
    closed,
    send: (text) => socket.write(text, 'latin1'),
    async until(pattern) {
      while (!pattern.test(received)) {
        if (socket.closed) throw new Error(`The connection closed after: ${received}`);
        await Promise.race([once(socket, 'data'), closed]);
      }
      return received;
    },
  };
}

/** Undefined if the last chunk is missing. */
function joinChunks(text) {
  let body = '';
  for (let line; (line = /^([\da-f]+)\r\n/i.exec(text));) {
    const size = parseInt(line[1], 16);
    if (size === 0) return body;
    body += text.slice(line[0].length, line[0].length + size);
    text = text.slice(line[0].length + size + 2);
  }
  return undefined;
}

/** `text` is all that a connection has received. The body is undefined if it was cut off. */
export function parseResponse(text, method = 'GET') {
  const end = text.indexOf('\r\n\r\n');
  const [start, ...lines] = text.slice(0, end).split('\r\n');
  const rest = text.slice(end + 4);
  if (/^\S+ 100 /.test(start)) return { continued: true, ...parseResponse(rest, method) };
  const headers = {};
  for (const line of lines) {
    const [, name, value] = /^([^:]*): ?(.*)$/s.exec(line);
    (headers[name.toLowerCase()] ??= []).push(value);
  }
  let body = rest;
  if (method !== 'HEAD' && headers['transfer-encoding']) body = joinChunks(rest);
  else if (method !== 'HEAD' && rest.length < headers['content-length']?.[0]) body = undefined;
  return { status: start.slice('HTTP/1.1 '.length), headers, body };
}
