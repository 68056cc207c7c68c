// The host's half of a tenant's `fetch`. Everything that the tenant sends is hostile.
import { onAbort } from '../base/abort';
import { type Headers, type Response, newHeaders, send } from './client';
import { Semaphore } from '../base/semaphore';

const MAX_CONNECTIONS = 32;
const MAX_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];
// These would let a script name another host, or confuse a connection that others share.
const HOST_OWNED =
  /^(?:host|connection|content-length|expect|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade)$/;
const CREDENTIALS = ['authorization', 'cookie'];
const BODY_HEADERS = ['content-encoding', 'content-language', 'content-location', 'content-type'];

interface Outgoing {
  url: URL;
  method: string;
  headers: Headers;
  body: Uint8Array | null;
  redirect: unknown;
}

/** engine/runtime/http/fetch.ts reads this. */
interface Incoming {
  url: string;
  redirected: boolean;
  status: number;
  statusText: string;
  headers: [string, string][];
  body: Uint8Array;
}

/** The origin, if `text` is an HTTP or HTTPS origin and no more. */
export function originOf(text: unknown): string | undefined {
  if (typeof text !== 'string' || !URL.canParse(text) || text.includes('*')) return undefined;
  const { href, origin, protocol } = new URL(text);
  return /^https?:$/.test(protocol) && href === `${origin}/` ? origin : undefined;
}

function parse([, url, method, fields, body, redirect]: unknown[]): Outgoing {
  if (
    typeof url !== 'string' ||
    typeof method !== 'string' ||
    typeof fields !== 'string' ||
    !(body === null || body instanceof Uint8Array)
  ) {
    throw new TypeError('fetch was given something other than a request');
  }
  if (url.length + fields.length > 2 ** 16) {
    throw new TypeError("A request's URL and headers take more than 64 KiB");
  }
  const headers = newHeaders();
  for (const [, name = '', value = ''] of fields.matchAll(/^([^:\n]+):(.*)$/gm)) {
    if (!HOST_OWNED.test(name.toLowerCase())) headers.append(name, value);
  }
  return { url: new URL(url), method, headers, body, redirect };
}

/** Changes `request` as the Fetch standard does for a redirect. */
function follow(request: Outgoing, status: number, location: string): void {
  const url = new URL(location, request.url);
  const method = request.method.toUpperCase();
  const remove = (name: string): void => {
    request.headers.delete(name);
  };
  if (status === 303 ? method !== 'HEAD' : status < 303 && method === 'POST') {
    request.method = 'GET';
    request.body = null;
    BODY_HEADERS.forEach(remove);
  }
  if (url.origin !== request.url.origin) CREDENTIALS.forEach(remove);
  request.url = url;
}

export class Fetcher {
  readonly #origins: Set<string | undefined>;
  readonly #maxBytes: number;
  readonly #controllers = new Map<unknown, AbortController>();
  readonly #connections = new Semaphore(MAX_CONNECTIONS);
  /** Of all the bodies that are being read. */
  #bytes = 0;

  constructor(allowedOrigins: readonly string[], memoryLimit: number) {
    this.#origins = new Set(allowedOrigins.map(originOf));
    this.#maxBytes = memoryLimit / 4;
  }

  /** The first argument is the tenant's number for the request. */
  async fetch(args: unknown[], ended: AbortSignal): Promise<Incoming> {
    const request = parse(args);
    const id = Number(args[0]);
    const controller = new AbortController();
    this.#controllers.set(id, controller);
    const unlisten = onAbort(ended, () => {
      controller.abort();
    });
    try {
      return await this.#connections.hold(() => {
        ended.throwIfAborted();
        return this.#exchange(request, controller.signal);
      });
    } finally {
      unlisten();
      // After a reset, the tenant uses the same numbers again.
      if (this.#controllers.get(id) === controller) this.#controllers.delete(id);
    }
  }

  abort(id: unknown): void {
    this.#controllers.get(id)?.abort();
  }

  async #exchange(request: Outgoing, signal: AbortSignal): Promise<Incoming> {
    for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
      const { url, method, headers, body, redirect } = request;
      // A blob: URL has the origin of the URL inside it.
      if (!/^https?:$/.test(url.protocol) || !this.#origins.has(url.origin)) {
        throw new TypeError(`fetch may not reach ${url.protocol}//${url.host}`);
      }
      const response = await send(url, {
        method,
        headers,
        body,
        signal,
        redirect: 'manual',
      }).catch((error: unknown) => {
        // Its cause has the host's addresses.
        const { message, cause } = error as Error;
        const code = (cause as NodeJS.ErrnoException | undefined)?.code;
        throw Object.assign(new TypeError(message), code && { code });
      });
      const { status, statusText } = response;
      const location = response.headers.get('location');
      if (location === null || !REDIRECTS.includes(status) || redirect === 'manual') {
        return {
          url: response.url,
          redirected: hops > 0,
          status,
          statusText,
          headers: [...response.headers],
          body: await this.#read(response),
        };
      }
      await response.body?.cancel();
      if (redirect === 'error') throw new TypeError('fetch was redirected');
      follow(request, status, location);
    }
    throw new TypeError(`fetch was redirected more than ${String(MAX_REDIRECTS)} times`);
  }

  async #read({ body }: Response): Promise<Uint8Array> {
    const chunks: Uint8Array[] = [];
    let size = 0;
    try {
      for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
        size += chunk.length;
        this.#bytes += chunk.length;
        if (this.#bytes > this.#maxBytes) break;
        chunks.push(chunk);
      }
    } catch {
      throw new TypeError('fetch lost its connection');
    } finally {
      this.#bytes -= size;
    }
    if (this.#bytes + size > this.#maxBytes) {
      throw new TypeError("Responses take more than a quarter of the tenant's memory limit");
    }
    return Buffer.concat(chunks);
  }
}
