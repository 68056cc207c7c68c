// A request for a WebSocket. It is an ordinary exchange, unless its site answers with 101.
import { type IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Call } from '../channel/call';
import { parseHead } from '../http/head';
import { CloseCode, ENDED } from '../protocol/websocket';
import type * as Lazy from '../websocket/connection';
import { Exchange, PROXY_OWNED } from './exchange';
import { refuse } from './reply';
import { VERSION, acceptingHeaders, faultOf } from './handshake';

// eslint-disable-next-line @typescript-eslint/no-require-imports -- most servers need never load it
const lazy = () => require('../websocket/connection') as typeof Lazy;

/** A little under what the channel allows a call, after which its calls to the host wait in the tenant. */
const BUSY_PROMISES = 1000;

/** The WebSockets of one handler, which it closes when it stops. */
export class OpenSockets extends Set<Lazy.Connection> {
  draining = false;

  drain(): void {
    this.draining = true;
    for (const connection of this) connection.close(CloseCode.goingAway, 'The server is stopping');
  }
}

/** The only response on a connection that Node's server has given up, for an upgrade. */
export class LastResponse extends ServerResponse {
  constructor(
    request: IncomingMessage,
    readonly sockets: OpenSockets | undefined,
  ) {
    super(request);
    const { socket } = request;
    this.shouldKeepAlive = false;
    this.assignSocket(socket);
    socket.on('end', () => {
      // Node's server, too, takes this to mean that the client has left.
      if (this.statusCode !== 101) socket.destroy();
    });
    this.on('finish', () => {
      if (this.statusCode !== 101) socket.destroySoon();
    });
  }
}

export class SocketExchange extends Exchange {
  readonly #request: IncomingMessage;
  readonly #response: ServerResponse;
  #connection: Lazy.Connection | undefined;
  /** Whether the site has answered with 101. */
  #switching = false;
  /** The call that gave the answer, and so runs the socket's listeners. */
  #call: Call | undefined;

  constructor(...args: ConstructorParameters<typeof Exchange>) {
    super(...args);
    this.#request = args[0];
    this.#response = args[1];
  }

  /** A connection finds a client that has stalled by itself. */
  override get waitsForClient(): boolean {
    return !this.#connection && super.waitsForClient;
  }

  /** Messages that came before the client left can still be read. */
  override read(): Promise<unknown> {
    return this.#connection?.read() ?? super.read();
  }

  override write(frame: unknown, call?: Call): boolean | number | Promise<boolean> {
    if (this.#connection && typeof frame !== 'number') {
      const room = this.#connection.write(frame);
      if (call && room !== ENDED) this.listener?.onSend(call);
      return room;
    }
    if (typeof frame !== 'number') this.#call = call;
    const hadConnection = this.#connection !== undefined;
    const result = super.write(frame, call);
    return !hadConnection && this.#connection !== undefined ? true : result;
  }

  override conclude(result: unknown): void {
    if (!this.#connection) super.conclude(result);
    this.#connection?.abandon();
  }

  override fail(status: number): void {
    if (this.#connection) this.#connection.abandon(true);
    else super.fail(status);
  }

  /** For a new version of the site. A server that drains closes its sockets at once. */
  override goAway(graceMs: number): void {
    if (!this.#switching) {
      super.goAway(graceMs);
      return;
    }
    const timer = setTimeout(() => {
      this.#connection?.close(CloseCode.restart, 'The site has a new version');
    }, graceMs);
    void this.closed().then(() => {
      clearTimeout(timer);
    });
  }

  protected override begin(frame: unknown): void {
    const [request, response] = [this.#request, this.#response];
    if (!Array.isArray(frame) || frame[0] !== 101 || response.writableEnded) {
      super.begin(frame);
      return;
    }
    const { text, headers } = parseHead(frame, PROXY_OWNED);
    const fault = faultOf(request);
    this.#switching = true;
    if (fault === 426) response.setHeader('sec-websocket-version', VERSION);
    if (fault) refuse(response, fault);
    if (fault ?? !this.makeEndless()) return;
    response.writeHead(101, text || 'Switching Protocols', acceptingHeaders(request, headers));
    response.end('', 'latin1');
    this.#open(request.socket);
  }

  #open(socket: Socket): void {
    const sockets = this.#response instanceof LastResponse ? this.#response.sockets : undefined;
    const { account } = this;
    if (!account) throw new Error('The request has no tenant');
    const connection = new (lazy().Connection)(socket, account, {
      isBusy: () => account.full || (this.#call?.promises ?? 0) >= BUSY_PROMISES,
      onMessage: () => this.listener?.onMessage(),
    });
    this.#connection = connection;
    this.onProgress();
    socket.setNoDelay().on('close', () => sockets?.delete(connection));
    sockets?.add(connection);
    if (sockets?.draining) sockets.drain();
  }
}
