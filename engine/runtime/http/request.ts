import type { AbortSignal } from '../events';
import { nameClass, toText } from '../idl';
import { Body, Content, contents } from './body';
import { Headers, TOKEN } from './headers';

export interface RequestInit {
  method?: unknown;
  headers?: unknown;
  body?: unknown;
  redirect?: unknown;
  signal?: AbortSignal | null;
}

function toMethod(given: unknown): string {
  const method = toText(given);
  if (!TOKEN.test(method) || /^(?:connect|trac[ek])$/i.test(method)) {
    throw new TypeError(`"${method}" is not a method that can be used.`);
  }
  return /^(?:delete|get|head|options|post|put)$/i.test(method) ? method.toUpperCase() : method;
}

/** From the host, so that a request need not load the parser. */
export class ParsedUrl {
  constructor(readonly href: string) {}
}

function toUrl(given: unknown): string {
  if (given instanceof ParsedUrl) return given.href;
  const { href, username, password } = new (engine.use('url', 'URL'))(toText(given));
  if (username || password) throw new TypeError("A request's URL cannot have credentials.");
  return href;
}

export class Request extends Body {
  readonly #url: string;
  readonly #method: string;
  readonly #headers: Headers;
  readonly #redirect: string;
  #signal: AbortSignal | null | undefined;

  constructor(input: unknown, init?: RequestInit | null) {
    super();
    const base = input instanceof Request ? input : undefined;
    this.#url = base?.url ?? toUrl(input);
    this.#method = toMethod(init?.method ?? base?.method ?? 'GET');
    this.#headers = new Headers(init?.headers ?? base?.headers);
    this.#redirect = toText(init?.redirect ?? base?.redirect ?? 'follow');
    if (!['follow', 'error', 'manual'].includes(this.#redirect)) {
      throw new TypeError("redirect must be 'follow', 'error' or 'manual'.");
    }
    this.#signal = init?.signal === undefined ? base && base.#signal : init.signal;
    const own = Content.from(init?.body, this.#headers);
    const inherited = base && contents.get(base);
    if ((own ?? inherited) && ['GET', 'HEAD'].includes(this.#method)) {
      throw new TypeError('A GET or HEAD request cannot have a body.');
    }
    contents.set(this, own ?? inherited?.take() ?? null);
  }

  get url(): string {
    return this.#url;
  }

  get method(): string {
    return this.#method;
  }

  get headers(): Headers {
    return this.#headers;
  }

  get redirect(): string {
    return this.#redirect;
  }

  get signal(): AbortSignal {
    return (this.#signal ??= new (engine.use('events', 'AbortController'))().signal);
  }

  clone(): Request {
    return new Request(this, { body: contents.get(this)?.clone() });
  }
}
nameClass(Request, 'Request');
