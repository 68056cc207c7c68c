// One worker runs on workerd and here, and its WebSockets must behave alike.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { ask, eventually, startWorkerd, writeFiles } from './serving.mjs';
import { onOneBackend, temporaryFolder } from './support.mjs';
import { frame, handshake, openRaw, openSocket, serveSockets } from './websockets.mjs';
import { usePairs } from './workerd/pairs.mjs';

const WORKER = `const usePairs = ${usePairs};
  let log = [];
  const HEADERS = [['set-cookie', 'a=1'], ['set-cookie', 'b=2'], ['x-name', 'é'], ['sec-websocket-protocol', 'two'],
    ['sec-websocket-accept', 'x'], ['sec-websocket-extensions', 'x'], ['upgrade', 'x']];
  export default { async fetch(request) {
    const path = new URL(request.url).pathname;
    if (path === '/pairs') return new Response(await usePairs());
    if (path === '/log') return Response.json(log.splice(0));
    if (path === '/401') return new Response(request.headers.get('upgrade'), { status: 401 });
    if (path === '/body') return new Response(request.headers.get('upgrade') + await request.text());
    const [client, socket] = Object.values(new WebSocketPair());
    socket.accept({ allowHalfOpen: path === '/half' });
    if (path === '/early') { socket.send('one'); socket.send(Uint8Array.of(2)); socket.close(4001, 'three') }
    socket.onmessage = ({ data }) => {
      if (data === 'close') socket.close(4000, 'é');
      else if (data === 'bare') socket.close();
      else if (data === 'reject') return Promise.reject(new Error('rejected'));
      else socket.send(typeof data === 'string' ? data + socket.protocol : data.constructor.name + data.byteLength);
    };
    if (request.headers.has('x-log')) socket.onclose = ({ code, reason, wasClean }) => {
      log.push([code, reason, wasClean, wasClean && socket.readyState]);
      if (path === '/half') { socket.send('last'); socket.close(4002) }
    };
    const response = new Response(null, { status: 101, webSocket: client, headers: path === '/headers' ? HEADERS : [] });
    return new Response(response.body, response);
  } }`;

// Binary messages were ArrayBuffers until 2026, and are here.
const CONFIG = `using Workerd = import "/workerd/workerd.capnp";
  const config :Workerd.Config = (
    services = [(name = "a", worker = (compatibilityDate = "2026-12-01",
      compatibilityFlags = ["no_websocket_standard_binary_type"], modules = [(name = "main", esModule = embed "a.js")]))],
    sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "a")]);`;

const HOST = { host: 'a.localhost' };
const upload = { Upgrade: 'h2c', Connection: 'Upgrade, HTTP2-Settings', 'Content-Length': 2 };
const HANDSHAKES = {
  plain: [handshake('/'), 101],
  'in another case': [
    handshake('/', { Upgrade: 'WebSocket', Connection: 'keep-alive, upgrade' }),
    101,
  ],
  'with headers': [handshake('/headers', { 'Sec-WebSocket-Protocol': 'one, two' }), 101],
  'with no protocol chosen': [handshake('/', { 'Sec-WebSocket-Protocol': 'one' }), 101],
  'with an odd key': [handshake('/', { 'Sec-WebSocket-Key': 'x' }), 101],
  refused: [handshake('/401'), 401],
  'refused, with no key': [handshake('/401', { 'Sec-WebSocket-Key': null }), 401],
  'with no key': [handshake('/', { 'Sec-WebSocket-Key': null }), 400],
  'of an old version': [handshake('/', { 'Sec-WebSocket-Version': 8 }), 426],
  posted: [handshake('/', {}, 'POST'), 400],
  'not asked for': [handshake('/', { Upgrade: null, Connection: null }), 500],
  'for HTTP/2': [`${handshake('/body', upload, 'POST')}hi`, 200],
};

/** Each ends the socket. */
const TALKS = {
  echo: [
    '/',
    (s) =>
      ['', 'é😀', Buffer.alloc(70_000), 'reject', 'after', 'close'].forEach((data) => s.send(data)),
  ],
  fragments: ['/', (s) => (s.send('a', { fin: false }), s.ping('p'), s.send('b'), s.send('bare'))],
  'sent early': ['/early', () => {}],
  'closed by the client': ['/', (s) => s.close(3001, 'why')],
  'closed with no code': ['/', (s) => s.close()],
  'half open': ['/half', (s) => s.close(3001, 'why')],
  'cut off': ['/', (s) => s.once('message', s.terminate).send('x')],
};

async function observe(context, url) {
  const seen = { pairs: (await ask(url, '/pairs', { headers: HOST })).body.split('\n') };
  for (const [name, [text, status]] of Object.entries(HANDSHAKES)) {
    const raw = openRaw(context, url, text);
    const hasBody = status === 200 || status === 401;
    const [head, body] = (await raw.until(hasBody ? /\r\n\r\n./ : /\r\n\r\n/)).split('\r\n\r\n');
    const [start, ...lines] = head.split('\r\n');
    assert.equal(Number(start.split(' ')[1]), status, name);
    const wanted = status === 101 ? /^(?!date)/ : /^sec-/;
    const headers = lines.map((line) => line.replace(/^[^:]*/, (key) => key.toLowerCase()));
    seen[name] = [start, headers.filter((line) => wanted.test(line)).sort(), hasBody && body];
    raw.destroy();
  }
  for (const [name, [path, talk]] of Object.entries(TALKS)) {
    const headers = { ...HOST, ...(path !== '/early' && { 'x-log': 1 }) };
    const socket = await openSocket(context, url + path, { headers, perMessageDeflate: false });
    const heard = (seen[name] = []);
    socket.on('pong', (data) => (heard.pong = String(data)));
    talk(socket);
    for (let data; (data = await socket.next()) !== undefined;) heard.push(data);
    heard.push(await socket.closed);
    const logged = async () => JSON.parse((await ask(url, '/log', { headers: HOST })).body)[0];
    if (headers['x-log']) await eventually(async () => (heard.log = await logged()));
  }
  const broken = { opcode: frame(0x83), huge: frame(0x82, '', 2 ** 26) };
  for (const [name, bytes] of Object.entries(broken)) {
    const raw = openRaw(context, url, handshake('/'));
    await raw.until(/\r\n\r\n/);
    raw.write(bytes);
    const [, code] = /\r\n\r\n\x88.(..)/s.exec(await raw.until(/\r\n\r\n.{4}/s));
    seen[name] = Buffer.from(code, 'latin1').readUInt16BE();
  }
  return seen;
}

onOneBackend(({ isolation }) => {
  it('has WebSockets as workerd does', async (context) => {
    const folder = writeFiles(temporaryFolder(context), { 'a.js': WORKER, 'config.capnp': CONFIG });
    const right = await observe(context, await startWorkerd(context, folder));
    const { url } = await serveSockets(context, WORKER, {}, { isolation });
    assert.ok(right.pairs.length > 40);
    assert.deepEqual(await observe(context, url), right);
  });
});
