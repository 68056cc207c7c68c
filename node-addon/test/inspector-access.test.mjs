// Who may reach the inspector's port, and what a bad client gets from it.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer, get } from 'node:http';
import { it } from 'node:test';
import CDP from 'chrome-remote-interface';
import { WebSocket } from 'ws';
import { onOneBackend } from './support.mjs';

const UPGRADE = {
  connection: 'upgrade',
  upgrade: 'websocket',
  'sec-websocket-version': '13',
  'sec-websocket-key': 'AAAAAAAAAAAAAAAAAAAAAA==',
};

/** It always goes to the test's own port. Only the headers name other hosts. */
function statusOf(port, path, headers) {
  return new Promise((resolve, reject) => {
    const answered = ({ statusCode, socket }) => (socket.destroy(), resolve(statusCode));
    const request = get({ host: '127.0.0.1', port, path, headers, agent: false }, answered);
    request.on('upgrade', answered).on('error', reject);
  });
}

onOneBackend(({ create }) => {
  it('refuses what a web page could send', async () => {
    const { url, port } = await create().inspect();
    assert.match(url, /^ws:\/\/127\.0\.0\.1:\d+\/[\da-f-]{36}$/);
    const { pathname } = new URL(url);
    const both = (headers) =>
      Promise.all([
        statusOf(port, '/json', headers),
        statusOf(port, pathname, { ...UPGRADE, ...headers }),
      ]);
    for (const host of [
      'LocalHost',
      'localhost:1',
      '127.0.0.1:1',
      '[::1]',
      '[::1]:1',
      '192.0.2.1',
    ]) {
      assert.deepEqual(await both({ host }), [200, 101], host);
    }
    const names = [
      'example.test',
      'localhost.example.test',
      '127.0.0.1.example.test',
      'localhost6',
    ];
    const addresses = ['0.0.0.0', '0.1.2.3', '127.0.0.09', '0x7f.0.0.1', '1.2.3.256', '127.1'];
    for (const host of [...names, ...addresses, '[::]', '[::1%lo]', '[example.test]', '::1']) {
      assert.deepEqual(await both({ host }), [400, 400], host);
    }
    assert.deepEqual(await both({ origin: 'devtools://devtools' }), [200, 101]);
    for (const origin of ['https://example.test', 'http://localhost', 'null']) {
      assert.deepEqual(await both({ origin }), [400, 400], origin);
    }
    for (const path of ['/', pathname.slice(0, -1), `${pathname}0`]) {
      assert.equal(await statusOf(port, path, UPGRADE), 400, path);
    }
  });

  it('lists the tenants of a port, unless they ask not to be', async () => {
    const first = await create().inspect({ name: 'first' });
    const at = { host: '127.0.0.1', port: first.port };
    const second = await create().inspect({ port: at.port, name: 'second' });
    const hidden = await create().inspect({ port: at.port, discovery: false });
    const list = async () => (await CDP.List(at)).map((it) => [it.title, it.webSocketDebuggerUrl]);
    assert.deepEqual(await list(), [
      ['first', first.url],
      ['second', second.url],
    ]);
    assert.match((await CDP.Version(at)).Browser, /^donky\/v\d/);
    first[Symbol.dispose]();
    assert.deepEqual(await list(), [['second', second.url]]);
    assert.equal(await statusOf(at.port, new URL(hidden.url).pathname, UPGRADE), 101);
    assert.equal(await statusOf(at.port, new URL(first.url).pathname, UPGRADE), 400);
  });

  it('refuses bad options, and a port that is taken', async (context) => {
    const tenant = create();
    await assert.rejects(tenant.inspect({ host: '0.0.0.0' }), /Unknown option 'host'/);
    await assert.rejects(tenant.inspect({ port: -1 }), RangeError);
    const server = createServer().listen(0, '127.0.0.1');
    context.after(() => server.close());
    await once(server, 'listening');
    await assert.rejects(tenant.inspect({ port: server.address().port }), { code: 'EADDRINUSE' });
  });

  it('answers a message that is no request with an error', async (context) => {
    const ws = new WebSocket((await create().inspect()).url);
    context.after(() => ws.terminate());
    await once(ws, 'open');
    const codes = {
      '{': -32700,
      null: -32600,
      '{"id":1.5,"method":"Runtime.enable"}': -32600,
      '{"id":1}': -32600,
      '{"id":1,"method":"Page.enable"}': -32601,
      '{"id":1,"method":"Runtime.evaluate"}': -32602,
      [`{"id":1,"method":"Runtime.evaluate","params":{"a":${'['.repeat(400)}${']'.repeat(400)}}}`]:
        -32600,
      [`{"id":1,"method":"Runtime.evaluate","params":{"a":${'['.repeat(1e5)}${']'.repeat(1e5)}}}`]:
        -32600,
    };
    for (const [text, code] of Object.entries(codes)) {
      ws.send(text);
      const { id, error } = JSON.parse(await once(ws, 'message').then(([data]) => data));
      assert.equal(error.code, code, text.slice(0, 60));
      assert.equal(id, text.startsWith('{"id":1,') || text === '{"id":1}' ? 1 : undefined);
    }
  });
});
