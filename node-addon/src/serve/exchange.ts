// A client's request and the tenant's response. engine/runtime/http/serve.ts is the tenant's half, and
// whatever comes from there is hostile.
import { type IncomingMessage, STATUS_CODES, type ServerResponse } from 'node:http';
import type { Account } from '../channel/account';
import type { Call } from '../channel/call';
import { parseHead, reserved, toFields } from '../http/head';
import { HttpStream, takeBody } from '../http/stream';
import { type Fields, type HeadBody, MAX_CHUNK, type RequestHead } from '../protocol/http';
import type { Client } from './forwarded';
import { asksForSocket, faultOf, whyNoSocket } from './handshake';
import { cutOff, lengthOf, refuse, sinkOf, writeHead } from './reply';
import { awaitShortBody, dropBody, inviteBody, lingerAfter, sizeOf } from './request-body';

/** These would let a tenant steer a proxy in front. */
export const PROXY_OWNED = reserved(/x-accel-(?!buffering$).*|x-sendfile/);
/** Node's objects for one request, without its headers and body. */
const REQUEST_BYTES = 4096;
const KEEP_ALIVE_PROBE_MS = 60_000;
const EVENT_STREAM = /\ncontent-type:text\/event-stream\b/i;

/** It decides how long the request lasts. */
export interface ExchangeListener {
  onProgress(): void;
  /** Returns false if the site has no room for another long request. */
  makeLong(): boolean;
  /** A WebSocket has a message, which gets CPU time of its own. */
  onMessage(): void;
  /** Any of the tenant's calls may send on a WebSocket. */
  onSend(sender: Call): void;
  /** `step` is a Work, or anything that a tenant has sent. */
  onWork(step: number, owner: Call): Promise<boolean> | false;
}

export class Exchange extends HttpStream {
  listener: ExchangeListener | undefined;
  /** Its response may be silent for as long as the client stays. */
  endless = false;
  /** The request's headers, as the tenant was given them. */
  fields: Fields = '';
  /** The status with which the server has answered in the tenant's place. */
  failure: number | undefined;
  /** Set once an endless response must end, to how long it may still last. */
  #graceMs: number | undefined;
  #watchesEnd = false;
  readonly #request: IncomingMessage;
  readonly #response: ServerResponse;
  readonly #url: string;
  readonly #prefix: string;
  readonly #client: Client;
  /** Of the request's body. It is Infinity if the client has not said. */
  readonly #size: number;
  /** How many more bytes the tenant may read. */
  #readable = 0;
  /** The most that Node holds of the body, while the tenant is not waiting for more. */
  #buffered = 0;
  #chunks: AsyncIterator<Buffer, undefined> | undefined;

  /** `url` is as the tenant sees it, without `prefix`. `report` is told if the client left early. */
  constructor(
    request: IncomingMessage,
    response: ServerResponse,
    { url, prefix, client }: { url: string; prefix: string; client: Client },
    report: (early: boolean) => void,
  ) {
    super();
    this.#request = request;
    this.#response = response;
    this.#url = url;
    this.#prefix = prefix;
    this.#client = client;
    this.#size = sizeOf(request);
    const close = (): void => {
      if (this.over) return;
      // The connection's next request is behind what the tenant has not read.
      if (request.readableLength > 0 || !this.arrived) dropBody(request);
      const early = !response.writableFinished;
      report(early);
      this.close(early);
    };
    response.on('close', close);
    if (request.socket.destroyed) close();
  }

  /** Whether the host has the whole request. */
  get arrived(): boolean {
    return this.#size === 0 || this.#request.complete;
  }

  /** Whether the client has yet to send what the tenant is reading, or to take what it has written. */
  get waitsForClient(): boolean {
    // Since Node 24, `writableFinished` is false for a tick even if all has been sent.
    const { writableEnded, writableLength } = this.#response;
    const unsent = this.#ended && (!writableEnded || writableLength > 0);
    return !this.over && (this.waitsForPeer || unsent);
  }

  /** Whether the response has been given in full. Middleware may put off Node's own `end`. */
  get #ended(): boolean {
    return this.#response.writableEnded || (this.#response.headersSent && !this.streaming);
  }

  /** Gives a short body the time to arrive, so that it can go in the head. Then it calls `go`. */
  awaitBody(go: () => void): void {
    awaitShortBody(this.#response, this.#size, go);
  }

  /** The request's head, or undefined if the request is over or has been refused for its size. */
  describe(account: Account, maxBodyBytes: number): RequestHead | undefined {
    if (this.over) return undefined;
    const request = this.#request;
    const { method = '' } = request;
    let body: HeadBody = null;
    this.account = account;
    if (this.#size > 0) {
      if (request.readableDidRead) throw new Error('Another handler has read the body already');
      const size = request.complete ? request.readableLength : this.#size;
      if ((size === Infinity ? request.readableLength : size) > maxBodyBytes) {
        this.fail(413);
        return undefined;
      }
      this.#readable = maxBodyBytes;
      this.#buffered = Math.min(size, 2 * MAX_CHUNK);
      this.charge(this.#buffered);
      body = takeBody(request, size);
      // The client has not waited, but Node keeps the connection only if it has been invited.
      if (typeof body !== 'number') inviteBody(this.#response);
    } else if (method !== 'GET' && method !== 'HEAD' && 'content-length' in request.headers) {
      body = '';
    }
    let fields = toFields(request.rawHeaders, this.#client.dropped) + this.#client.fields;
    if (this.#prefix) fields += `\nx-forwarded-prefix:${this.#prefix}`;
    this.fields = fields;
    this.charge(REQUEST_BYTES + 2 * (this.#url.length + fields.length));
    return [method, this.#url, fields, body];
  }

  /** Takes the result of the tenant's call, which is a whole response unless one has been written. */
  conclude(result: unknown): void {
    if (result !== undefined) void this.write(result);
    if (this.over || this.#ended || this.#response.destroyed) return;
    throw new TypeError('The response is not whole');
  }

  cancel(): void {
    // Node drops the rest of the body after the response.
  }

  fail(status: number): void {
    if (this.over) return;
    if (!this.#response.headersSent) this.failure = status;
    refuse(this.#response, status);
    this.#watchEnd();
  }

  /** Ends the request of a client that has stalled. */
  abandon(): void {
    if (this.#response.headersSent) cutOff(this.#response);
    else this.fail(408);
  }

  /**
   * For when the instance must stop. If the response is endless, or turns out to be, it ends after
   * `graceMs`. An EventSource then connects again. It sends only GET, so others are left to finish.
   */
  goAway(graceMs: number): void {
    this.#graceMs = graceMs;
    if (!this.endless || this.#request.method !== 'GET') return;
    const timer = setTimeout(() => this.#response.destroy(), graceMs);
    void this.closed().then(() => {
      clearTimeout(timer);
    });
  }

  override write(frame: unknown, call?: Call): boolean | number | Promise<boolean> {
    if (typeof frame === 'number' && call) return this.listener?.onWork(frame, call) ?? false;
    const wanted = super.write(frame);
    if (wanted === false) this.#watchEnd();
    return wanted;
  }

  /** The end of a response may not fit in the connection, and then the client has its time to take it. */
  #watchEnd(): void {
    if (this.#watchesEnd || !this.listener || !this.#ended) return;
    this.#watchesEnd = true;
    if (this.waitsForClient) this.onProgress();
  }

  protected override onProgress(): void {
    this.listener?.onProgress();
  }

  /** Returns false if the site has no room for that, and the request has been refused. */
  protected makeEndless(): boolean {
    if (this.listener?.makeLong() === false) {
      this.fail(503);
      return false;
    }
    this.endless = true;
    // Nothing else would notice a client that has lost its network.
    this.#request.socket.setKeepAlive(true, KEEP_ALIVE_PROBE_MS);
    if (this.#graceMs !== undefined) this.goAway(this.#graceMs);
    return true;
  }

  protected async next(): Promise<Buffer | null> {
    if (!this.#chunks) inviteBody(this.#response);
    this.#chunks ??= this.#request.iterator({ destroyOnReturn: false });
    // So a client that stalls takes nothing from the site's other users.
    this.release(this.#buffered);
    const { value = null } = await this.#chunks.next();
    if (!value) this.#buffered = 0;
    this.charge(this.#buffered);
    this.#readable -= value?.length ?? 0;
    if (this.#readable >= 0) return value;
    this.fail(413);
    throw new RangeError("The request's body is larger than maxBodyMb");
  }

  protected begin(frame: unknown): void {
    const response = this.#response;
    if (response.writableEnded || response.destroyed) return;
    const { start: status, text, fields, headers, body } = parseHead(frame, PROXY_OWNED);
    if (status === 101) {
      if (asksForSocket(this.#request)) this.fail(faultOf(this.#request) ?? 500);
      throw new TypeError(whyNoSocket(this.#request));
    }
    if (typeof status !== 'number' || !Number.isInteger(status) || status < 200 || status > 599) {
      throw new TypeError('That is not the status of a response');
    }
    let data = status === 205 ? '' : (body ?? '');
    // Node sends text in one write with the head, and in one encoding, which must be the head's.
    if (typeof data === 'string' && Buffer.byteLength(data) > data.length) data = Buffer.from(data);
    const size = typeof data === 'number' ? data : data.length;
    const isHead = this.#request.method === 'HEAD';
    const bodiless = status === 204 || status === 304;
    const length = lengthOf(isHead, status, fields, size);
    if (length) headers.push('content-length', length);
    const isEventStream = size === Infinity && !isHead && !bodiless && EVENT_STREAM.test(fields);
    if (isEventStream && !this.makeEndless()) return;
    this.charge(2 * fields.length);
    if (!this.arrived) {
      // The tenant may yet read the body, and after the head it is too late to invite that.
      if (typeof data === 'number' && !isHead) inviteBody(response);
      lingerAfter(response);
    }
    writeHead(response, status, text || (STATUS_CODES[status] ?? 'unknown'), headers);
    if (isHead || bodiless) {
      response.end();
    } else if (typeof data === 'number') {
      // flushHeaders() would send the head as UTF-8.
      response.write('', 'latin1');
      this.expect(size, sinkOf(response));
    } else {
      this.charge(size);
      response.end(data, 'latin1');
    }
  }
}
