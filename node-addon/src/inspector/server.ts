// The port that debuggers connect to. It lists its targets over HTTP, and relays text over WebSockets.
import { timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { type IncomingMessage, type ServerResponse, createServer } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import type * as Ws from 'ws';
import { isAllowed } from './access';
import type { Target } from './target';

/* eslint-disable @typescript-eslint/no-require-imports -- the build makes these */
const { WebSocketServer } = require('../vendor/ws.js') as typeof Ws;
const protocol = (): unknown => require('../vendor/devtools-protocol.json');
const version = (): string => (require('../../package.json') as { version: string }).version;
/* eslint-enable @typescript-eslint/no-require-imports */

const HOST = '127.0.0.1';
const MAX_REQUEST_BYTES = 32 * 2 ** 20;
const MAX_CONNECTIONS = 256;
/** For a client to answer that its connection is closing. */
const CLOSING_MS = 1000;
const GOING_AWAY = 1001;

/** By port. Tenants that ask for the same one share it. */
const servers = new Map<number, InspectorServer>();

function sameText(a: string, b: string): boolean {
  const [left, right] = [Buffer.from(a), Buffer.from(b)];
  return left.length === right.length && timingSafeEqual(left, right);
}

export class InspectorServer {
  /** Each with whether /json/list shows it. */
  readonly targets = new Map<Target, boolean>();
  /** Called before the targets are listed. */
  refresh: (() => void) | undefined;
  readonly #http = createServer({ requireHostHeader: false }, this.#answer.bind(this));
  readonly #sockets = new WebSocketServer({ noServer: true, maxPayload: MAX_REQUEST_BYTES });
  readonly #listening: Promise<unknown>;
  #port: number;
  #users = 0;
  #waits = 0;

  private constructor(port: number) {
    this.#port = port;
    this.#http.maxConnections = MAX_CONNECTIONS;
    this.#http.on('upgrade', this.#upgrade.bind(this));
    // Only a client that has attached keeps Node alive.
    this.#http.on('connection', (socket) => socket.unref());
    // Such as having no descriptor for a connection.
    this.#http.on('error', () => undefined);
    this.#listening = once(this.#http.listen(port, HOST), 'listening').then(() => {
      this.#port = (this.#http.unref().address() as AddressInfo).port;
      servers.set(this.#port, this);
    });
    if (port !== 0) servers.set(port, this);
  }

  /** Each call needs one of `release`. Port 0 is any that is free. */
  static async open(port: number): Promise<InspectorServer> {
    const server = servers.get(port) ?? new InspectorServer(port);
    server.#users++;
    try {
      await server.#listening;
    } catch (error) {
      server.release();
      throw error;
    }
    return server;
  }

  get port(): number {
    return this.#port;
  }

  urlOf({ id }: Target): string {
    return `ws://${HOST}:${String(this.#port)}/${id}`;
  }

  /** Keeps Node alive until `wait` has settled. */
  async holding(wait: Promise<void>): Promise<void> {
    if (this.#waits++ === 0) this.#http.ref();
    try {
      await wait;
    } finally {
      if (--this.#waits === 0) this.#http.unref();
    }
  }

  release(): void {
    if (--this.#users > 0) return;
    servers.delete(this.#port);
    this.#http.close().closeAllConnections();
  }

  #answer(request: IncomingMessage, response: ServerResponse): void {
    const allowed = isAllowed(request);
    const body = allowed ? this.#discover(request) : undefined;
    response.writeHead(body ? 200 : allowed ? 404 : 400, {
      'content-type': 'application/json; charset=UTF-8',
      'cache-control': 'no-cache',
      'x-content-type-options': 'nosniff',
      connection: 'close',
    });
    response.end(JSON.stringify(body, null, 2));
  }

  #discover({ url = '', headers }: IncomingMessage): unknown {
    const path = url.replace(/\/?(\?.*)?$/, '');
    if (path === '/json/protocol') return protocol();
    if (path === '/json/version')
      return { Browser: `donky/v${version()}`, 'Protocol-Version': '1.3' };
    if (path !== '/json' && path !== '/json/list') return undefined;
    this.refresh?.();
    // The port may have been forwarded. VS Code sends a Host with no port.
    const { host = '' } = headers;
    const authority = /:\d+$/.test(host) ? host : `${host || HOST}:${String(this.#port)}`;
    const listed = [...this.targets].filter(([, isListed]) => isListed);
    return listed.map(([{ id, title }]) => ({
      description: 'Donky tenant',
      devtoolsFrontendUrl: `devtools://devtools/bundled/js_app.html?experiments=true&v8only=true&ws=${authority}/${id}`,
      id,
      title,
      type: 'node',
      url: 'file://',
      webSocketDebuggerUrl: `ws://${authority}/${id}`,
    }));
  }

  #upgrade(request: IncomingMessage, socket: Socket, head: Buffer): void {
    const target = [...this.targets.keys()].find(({ id }) => sameText(`/${id}`, request.url ?? ''));
    if (isAllowed(request) && target && !target.full) {
      this.#sockets.handleUpgrade(request, socket, head, (ws) => {
        relay(ws, target);
        socket.ref();
      });
    } else {
      socket.on('error', () => undefined);
      socket.end('HTTP/1.1 400 Bad Request\r\nconnection: close\r\n\r\n', () => socket.destroy());
    }
  }
}

function relay(ws: Ws.WebSocket, target: Target): void {
  const session = target.attach({
    send: (text, done) => {
      ws.send(text, done);
    },
    close: (reason) => {
      target.detach(session);
      ws.close(GOING_AWAY, reason);
      setTimeout(ws.terminate.bind(ws), CLOSING_MS).unref();
    },
  });
  ws.on('message', (data: Buffer) => {
    session.dispatch(data.toString());
  });
  for (const event of ['error', 'close']) {
    ws.on(event, () => {
      target.detach(session);
    });
  }
}
