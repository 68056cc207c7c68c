import type { Fields } from '../../../protocol/http';
import type { AbortSignal } from '../events';
import { KEY, nameClass, toText } from '../shared/idl';
import {
  Body,
  cloneData,
  fieldsOf,
  fill,
  fillFromInit,
  hasData,
  headersOf,
  takeData,
} from './body';
import { NOT_TOKEN } from './fields';
import { watchPeer } from './frames';
import { type Headers, toFields } from './headers';
import type { Data } from './source';

export interface RequestInit {
  method?: unknown;
  headers?: unknown;
  body?: unknown;
  redirect?: unknown;
  signal?: unknown;
}

/** A request that is being served. Its call goes on until all that is `pending` has settled. */
export interface Client {
  handle: number;
  pending: Promise<unknown>[];
}

function toMethod(given: unknown): string {
  const method = toText(given);
  if (NOT_TOKEN.test(method) || /^(?:connect|trac[ek])$/i.test(method)) {
    throw new TypeError(`"${method}" is not a method that can be used.`);
  }
  return /^(?:delete|get|head|options|post|put)$/i.test(method) ? method.toUpperCase() : method;
}

function toUrl(given: unknown): string {
  const { href, username, password } = new (engine.use('url', 'URL'))(toText(given));
  if (username || password) throw new TypeError("A request's URL cannot have credentials.");
  return href;
}

function toRedirect(given: unknown): string {
  const mode = toText(given);
  if (mode === 'follow' || mode === 'error' || mode === 'manual') return mode;
  throw new TypeError("redirect must be 'follow', 'error' or 'manual'.");
}

function toSignal(given: unknown): AbortSignal | undefined {
  if (typeof given !== 'object') throw new TypeError('signal must be an AbortSignal.');
  return (given as AbortSignal | null) ?? undefined;
}

/** Makes a client's request, from what the host has checked already. */
export let newIncoming: (
  client: Client,
  method: string,
  url: string,
  fields: Fields,
  data: Data | null,
) => Request;
/** Undefined if nothing can abort the request. */
export let signalOf: (request: Request) => AbortSignal | undefined;

export class Request extends Body {
  #url = '';
  #method = 'GET';
  #redirect = 'follow';
  /** Until it is made, the client's leaving is what would abort it. */
  #signal: AbortSignal | undefined;
  #client: Client | undefined;

  static {
    newIncoming = (client, method, url, fields, data) => {
      const request = new Request(KEY);
      request.#url = url;
      request.#method = method;
      // A request that is passed on leaves its redirects to the client, as in workerd.
      request.#redirect = 'manual';
      request.#client = client;
      fill(request, fields, data);
      return request;
    };
    signalOf = (request) => (request.#client ? request.#makeSignal() : request.#signal);
  }

  constructor(input: unknown, init?: RequestInit | null) {
    super();
    if (input === KEY) return;
    const base = typeof input === 'object' && input !== null && #url in input ? input : undefined;
    if (base) this.#copy(base);
    else this.#url = toUrl(input);
    const { method, headers, body, redirect, signal } = init ?? {};
    this.#method = toMethod(method ?? this.#method);
    this.#redirect = toRedirect(redirect ?? this.#redirect);
    if (signal !== undefined) {
      this.#signal = toSignal(signal);
      this.#client = undefined;
    }
    const inherits = base && (headers ?? null) === null;
    fillFromInit(this, inherits ? fieldsOf(base) : toFields(headers ?? []), body);
    const owner = hasData(this) ? this : base;
    if (owner && hasData(owner) && (this.#method === 'GET' || this.#method === 'HEAD')) {
      throw new TypeError('A GET or HEAD request cannot have a body.');
    }
    if (base && owner === base) fill(this, fieldsOf(this), takeData(base));
  }

  get url(): string {
    return this.#url;
  }

  get method(): string {
    return this.#method;
  }

  get headers(): Headers {
    return headersOf(this, false);
  }

  get redirect(): string {
    return this.#redirect;
  }

  get signal(): AbortSignal {
    return this.#makeSignal();
  }

  clone(): Request {
    const copy = new Request(KEY);
    copy.#copy(this);
    fill(copy, fieldsOf(this), cloneData(this));
    return copy;
  }

  #copy(from: Request): void {
    this.#url = from.#url;
    this.#method = from.#method;
    this.#redirect = from.#redirect;
    this.#signal = from.#signal;
    this.#client = from.#client;
  }

  #makeSignal(): AbortSignal {
    if (this.#signal) return this.#signal;
    const controller = new (engine.use('events', 'AbortController'))();
    const abort = (reason: Error): void => {
      controller.abort(reason);
    };
    this.#client?.pending.push(watchPeer(this.#client.handle, abort));
    return (this.#signal = controller.signal);
  }
}
nameClass(Request, 'Request');
