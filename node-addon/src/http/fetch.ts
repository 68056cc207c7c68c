// The host's half of a tenant's `fetch`: one request, with no redirect. All that the tenant sends is
// hostile.
import { PassThrough } from 'node:stream';
import type { Semaphore } from '../base/semaphore';
import type { Account } from '../channel/account';
import { MAX_CHUNK, type ResponseHead } from '../protocol/http';
import { FetchError, type Outgoing } from './client';
import type { Chunks, Reserve } from './decode';
import { REQUEST_OWNED, parseHead, toFields } from './head';
import type { Reply } from './network';
import { HttpStream, takeBody } from './stream';

/** What Node and undici buffer for one connection. */
export const CONNECTION_BYTES = 2 * MAX_CHUNK;

/** It is made once, as taking a stack for each request would be slow. */
const ENDED = Object.assign(new Error('The request is over'), { name: 'AbortError' });

/** Where a request goes. */
export interface Transport {
  readonly connections: Semaphore;
  /** What to charge for the connection. */
  readonly bytes: number;
  /** It throws if the request may not be sent. It adds to `work` what may outlast the reply. */
  send(request: Outgoing, reserve: Reserve, work: Promise<unknown>[]): Promise<Reply>;
}

export class Fetch extends HttpStream {
  readonly #transport: Transport;
  readonly #aborter = new AbortController();
  /** What the hook and undici are doing for the request. None of it rejects. */
  readonly #work: Promise<unknown>[] = [];
  #upload: PassThrough | undefined;
  #reply: Promise<Reply> | undefined;
  #chunks: Chunks | undefined;

  constructor(transport: Transport, account: Account) {
    super();
    this.#transport = transport;
    this.account = account;
  }

  /** Settles when they have let go of the request. undici cannot abort one that is still connecting. */
  async released(): Promise<void> {
    for (const work of this.#work) await work;
  }

  /** The stream is over after its last frame, and after a failure. */
  override async read(): Promise<unknown> {
    const frame = await super.read().catch((error: unknown) => {
      this.cancel();
      throw error;
    });
    if (frame === null || !this.#chunks) this.#finish(false);
    return frame;
  }

  cancel(): void {
    this.#finish(true);
  }

  protected begin(frame: unknown): void {
    const { start: method, text, fields, headers, body } = parseHead(frame, REQUEST_OWNED);
    if (typeof method !== 'string' || !/^(?!connect$|trac[ek]$).{1,64}$/i.test(method)) {
      throw new TypeError('fetch cannot use that method');
    }
    const url = new URL(text);
    url.hash = '';
    let sent: Outgoing['body'];
    if (typeof body === 'number') {
      if (body !== Infinity) headers.push('content-length', String(body));
      this.expect(body, (sent = this.#upload = new PassThrough({ highWaterMark: 1 })));
    } else {
      sent = typeof body === 'string' ? Buffer.from(body) : body;
      this.charge(sent?.length ?? 0);
    }
    this.charge(this.#transport.bytes + text.length + 2 * fields.length);
    const [headersTimeout, bodyTimeout] = (frame as unknown[])
      .slice(4, 6)
      .map((ms) => (typeof ms === 'number' ? ms : undefined));
    const { signal } = this.#aborter;
    const request = { url, method, headers, body: sent, signal, headersTimeout, bodyTimeout };
    this.#reply = this.#transport.send(request, this.#reserve, this.#work);
    // The tenant hears of a failure when it reads.
    this.#work.push(this.#reply.catch(() => undefined));
  }

  protected async next(): Promise<ResponseHead | Buffer | null> {
    if (!this.#reply) throw new TypeError('The request has not been sent');
    if (this.#chunks) return ((await this.#chunks.next()).value as Buffer | undefined) ?? null;
    const { status, statusText, headers, body, size, raw } = await this.#reply;
    const first = body && (raw ? takeBody(raw, size) : size);
    if (body && typeof first === 'number') this.#chunks = body;
    return [status, statusText, toFields(headers, []), first];
  }

  readonly #reserve = (bytes: number): void => {
    if (!this.account?.fits(bytes)) {
      throw new FetchError('The tenant has no memory to decompress a response', 'ERR_DONKY_LIMIT');
    }
    this.charge(bytes);
  };

  #finish(early: boolean): void {
    if (this.over) return;
    // It does nothing to a connection whose response is whole.
    this.#aborter.abort(ENDED);
    // A hook may be waiting for the rest.
    if (!this.#upload?.writableEnded) this.#upload?.destroy();
    this.#chunks?.return?.().catch(() => undefined);
    this.close(early);
  }
}
