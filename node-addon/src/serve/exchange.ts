// One request and its response. engine/runtime/http/serve.ts is the tenant's half, and whatever
// comes from there is hostile.
import { type IncomingMessage, STATUS_CODES, type ServerResponse } from 'node:http';
import { applyHead, isChunk, parseHead } from './head';

/** Answers with nothing but the status. If a response has begun, cuts it off, so that it shows. */
export function refuse(response: ServerResponse, status: number): void {
  if (response.writableEnded) return;
  if (response.headersSent) {
    response.destroy();
    return;
  }
  response.statusCode = status;
  response.setHeader('content-type', 'text/plain');
  if (status === 429 || status === 503) response.setHeader('retry-after', 1);
  if (status === 413) response.setHeader('connection', 'close');
  response.end(`${STATUS_CODES[status] ?? ''}\n`);
}

export class Exchange {
  /** Settles when it is over, with whether the client left early. */
  readonly closed: Promise<boolean>;
  over = false;
  readonly #request: IncomingMessage;
  readonly #response: ServerResponse;
  readonly #url: string;
  readonly #prefix: string;
  /** How many more bytes the tenant may read, and must write. */
  #readable = 0;
  #owed = 0;
  #wakeReader: (() => void) | undefined;
  #wakeWriter: (() => void) | undefined;

  /** `url` is as the tenant sees it, without `prefix`. */
  constructor(request: IncomingMessage, response: ServerResponse, url: string, prefix: string) {
    this.#request = request;
    this.#response = response;
    this.#url = url;
    this.#prefix = prefix;
    this.closed = new Promise((resolve) => {
      const { socket } = request;
      const close = (): void => {
        socket.off('close', close);
        if (this.over) return;
        this.over = true;
        this.#wakeReader?.();
        this.#wakeWriter?.();
        // The connection's next request is behind what the tenant has not read.
        request.removeAllListeners('readable').resume();
        resolve(!response.writableFinished);
      };
      response.once('close', close);
      // A response that waits behind another on its connection hears nothing itself.
      if (!response.socket) socket.setMaxListeners(0).once('close', close);
      if (socket.destroyed) close();
    });
  }

  /** What the tenant is told of the request, or undefined if it has been refused for its size. */
  describe(maxBodyBytes: number): unknown[] | undefined {
    const request = this.#request;
    const { method, headers, rawHeaders } = request;
    const declared = Number(headers['content-length'] ?? 0);
    if (Math.max(declared, request.readableLength) > maxBodyBytes) {
      this.fail(413);
      return undefined;
    }
    this.#readable = maxBodyBytes;
    const fields = rawHeaders.filter(
      (_, i) => !/^x-forwarded-prefix$/i.test(rawHeaders[i - (i % 2)] ?? ''),
    );
    if (this.#prefix) fields.push('x-forwarded-prefix', this.#prefix);
    let body: Uint8Array | boolean = false;
    if (method !== 'GET' && method !== 'HEAD' && (declared > 0 || headers['transfer-encoding'])) {
      if (request.readableDidRead) throw new Error('Another handler has read the body already');
      body = !request.complete || ((request.read() as Buffer | null) ?? new Uint8Array());
    }
    return [method, this.#url, fields, body];
  }

  async read(): Promise<Uint8Array | null> {
    if (this.#wakeReader) throw new TypeError('The body is being read already');
    while (!this.over) {
      const chunk = this.#request.read() as Buffer | null;
      if (chunk) {
        this.#readable -= chunk.length;
        if (this.#readable >= 0) return chunk;
        this.fail(413);
        throw new RangeError("The request's body is larger than maxBodyMb");
      }
      if (this.#request.complete) return null;
      await new Promise<void>((resolve) => {
        this.#request.once('readable', (this.#wakeReader = resolve));
      });
      this.#wakeReader = undefined;
    }
    throw new TypeError('The request is over');
  }

  /** Sends a whole response. */
  answer(given: unknown): void {
    if (!this.#wanted) return;
    const { body } = this.#begin(given);
    if (!(body instanceof Uint8Array)) throw new TypeError('The response has no body');
    this.#response.end(this.#owed > 0 ? body : undefined);
  }

  /** Returns whether a body is wanted. */
  open(given: unknown): boolean {
    if (!this.#wanted) return false;
    this.#begin(given);
    this.#response.flushHeaders();
    return this.#owed > 0;
  }

  /** Returns whether more is wanted, once the client is ready for it. */
  write(chunk: unknown): boolean | Promise<boolean> {
    if (!this.#wanted) return false;
    if (!isChunk(chunk) || chunk.length > this.#owed || this.#wakeWriter) {
      throw new TypeError('That cannot be written now');
    }
    this.#owed -= chunk.length;
    if (this.#response.write(chunk)) return true;
    return new Promise<void>((resolve) => {
      this.#response.once('drain', (this.#wakeWriter = resolve));
    }).then(() => {
      this.#wakeWriter = undefined;
      return this.#wanted;
    });
  }

  end(): void {
    if (!this.#wanted) return;
    if (!this.#response.headersSent || (this.#owed > 0 && this.#owed !== Infinity)) {
      throw new TypeError('The response is not whole');
    }
    this.#response.end();
  }

  fail(status: number): void {
    if (!this.over) refuse(this.#response, status);
  }

  /** For a client that does not take the last of its response. */
  cutOff(): void {
    this.#response.destroy();
  }

  get #wanted(): boolean {
    return !this.over && !this.#response.writableEnded && !this.#response.destroyed;
  }

  #begin(given: unknown): ReturnType<typeof parseHead> {
    if (this.#response.headersSent) throw new TypeError('The response has begun already');
    const head = parseHead(given);
    this.#owed = applyHead(this.#response, head);
    return head;
  }
}
