// The host's half of a tenant's `fetch`: one request, with no redirect. All that the tenant sends is
// hostile.
import { PassThrough, type Readable } from 'node:stream';
import { DonkyError } from '../base/errors';
import type { Account } from '../channel/account';
import { MAX_CHUNK, type ResponseHead } from '../protocol/http';
import { type Response, send } from './client';
import { type Chunks, codingsIn, decode } from './decode';
import { parseHead, reserved, toFields } from './head';
import { HttpStream, takeBody } from './stream';

/** These would let a script name another host, or stall a connection. */
const HOST_OWNED = reserved(/host|expect/);
const BODILESS = [204, 205, 304];
/** What Node and undici buffer for one connection. */
const CONNECTION_BYTES = 2 * MAX_CHUNK;

/** The origin, if `text` is an HTTP or HTTPS origin and no more. */
export function originOf(text: unknown): string | undefined {
  if (typeof text !== 'string' || !URL.canParse(text) || text.includes('*')) return undefined;
  const { href, origin, protocol } = new URL(text);
  return /^https?:$/.test(protocol) && href === `${origin}/` ? origin : undefined;
}

export class Fetch extends HttpStream {
  /** Settles when undici has let go of the request. It cannot abort one that is still connecting. */
  released: Promise<unknown> | undefined;
  readonly #origins: Set<string | undefined>;
  readonly #aborter = new AbortController();
  #isHead = false;
  #response: Promise<Response> | undefined;
  #chunks: Chunks | undefined;

  constructor(origins: Set<string | undefined>, account: Account) {
    super();
    this.#origins = origins;
    this.account = account;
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
    const { start: method, text, fields, headers, body } = parseHead(frame, HOST_OWNED);
    if (typeof method !== 'string' || !/^(?!connect$|trac[ek]$).{1,64}$/i.test(method)) {
      throw new TypeError('fetch cannot use that method');
    }
    const url = new URL(text);
    // A blob: URL has the origin of the URL inside it.
    if (!/^https?:$/.test(url.protocol) || !this.#origins.has(url.origin)) {
      throw new TypeError(`fetch may not reach ${url.protocol}//${url.host}`);
    }
    let sent: Uint8Array | Readable | null;
    if (typeof body === 'number') {
      if (body !== Infinity) headers.push('content-length', String(body));
      this.expect(body, (sent = new PassThrough({ highWaterMark: 1 })));
    } else {
      sent = typeof body === 'string' ? Buffer.from(body) : body;
      this.charge(sent?.length ?? 0);
    }
    this.charge(CONNECTION_BYTES + text.length + 2 * fields.length);
    this.#isHead = method === 'HEAD';
    this.#response = send(url, method, headers, sent, this.#aborter.signal);
    // The tenant hears of a failure when it reads.
    this.released = this.#response.catch(() => undefined);
  }

  protected async next(): Promise<ResponseHead | Buffer | null> {
    if (!this.#response) throw new TypeError('The request has not been sent');
    try {
      if (!this.#chunks) return this.#headOf(await this.#response);
      return ((await this.#chunks.next()).value as Buffer | undefined) ?? null;
    } catch (error) {
      // The error's own message has the host's addresses.
      const { code } = error as NodeJS.ErrnoException;
      const failure = this.#chunks ? "fetch could not read the response's body" : 'fetch failed';
      const message = error instanceof DonkyError ? error.message : failure;
      throw Object.assign(new TypeError(message), typeof code === 'string' && { code });
    }
  }

  #headOf({ statusCode, statusText, headers, body }: Response): ResponseHead {
    const valuesOf = (name: string): string[] =>
      headers.filter((_, i) => i % 2 === 1 && headers[i - 1]?.toLowerCase() === name);
    const codings = codingsIn(valuesOf('content-encoding').join());
    // The tenant gets the decoded body, of which those two headers would not be true.
    const fields = toFields(headers, codings[0] ? ['content-encoding', 'content-length'] : []);
    if (this.#isHead || BODILESS.includes(statusCode))
      return [statusCode, statusText, fields, null];
    const declared = codings[0] ? undefined : valuesOf('content-length')[0];
    const first = takeBody(body, declared === undefined ? Infinity : Number(declared));
    if (typeof first === 'number') {
      this.#chunks = codings.reduce<Chunks>(
        (chunks, coding) => decode(chunks, coding, this.#reserve),
        body[Symbol.asyncIterator](),
      );
    }
    return [statusCode, statusText, fields, first];
  }

  readonly #reserve = (bytes: number): void => {
    if (!this.account?.fits(bytes)) {
      throw new DonkyError('ERR_DONKY_LIMIT', 'The tenant has no memory to decompress a response');
    }
    this.charge(bytes);
  };

  #finish(early: boolean): void {
    if (this.over) return;
    // It does nothing to a connection whose response is whole.
    this.#aborter.abort(null);
    this.#chunks?.return?.().catch(() => undefined);
    this.close(early);
  }
}
