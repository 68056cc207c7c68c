import type { Fields } from '../../../protocol/http';
import type { AbortSignal } from '../events';
import { KEY, defineInterface, isObject, toDictionary, toText } from '../shared/idl';
import {
  Body,
  cloneBody,
  dataOf,
  fieldsOf,
  fill,
  fillFromInit,
  headersOf,
  includeBody,
  takeData,
} from './body';
import { NOT_TOKEN } from './fields';
import { watchPeer } from './frames';
import { type Headers, toFields } from './headers';
import { DEFAULTS, type Options, readOptions } from './options';
import { type Data, isWhole, piecesIn } from './source';

/** A request that is passed on leaves its redirects to the client, as in workerd. */
const INCOMING: Options = { ...DEFAULTS, redirect: 'manual' };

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

/** Node also takes the signals of libraries that make their own. */
function toSignal(given: unknown): AbortSignal | undefined {
  if (given === null) return undefined;
  if (engine.use('events', 'isAbortSignal')(given)) return given;
  const signal = (isObject(given) ? given : {}) as Partial<AbortSignal>;
  if (typeof signal.aborted !== 'boolean' || typeof signal.addEventListener !== 'function') {
    throw new TypeError('signal must be an AbortSignal.');
  }
  const controller = new (engine.use('events', 'AbortController'))();
  const abort = (): void => {
    controller.abort(signal.reason);
  };
  if (signal.aborted) abort();
  else signal.addEventListener('abort', abort);
  return controller.signal;
}

/** `data` is a request's own body, and not one that it takes from the request it is made from. */
function checkUse(method: string, { mode, keepalive }: Options, data: Data | null): void {
  if (mode === 'no-cors' && !/^(?:GET|HEAD|POST)$/.test(method)) {
    throw new TypeError(`A request whose mode is 'no-cors' cannot use ${method}.`);
  }
  if (data !== null && !isWhole(data) && !piecesIn(data) && (keepalive || mode === 'no-cors')) {
    throw new TypeError("A body cannot be a stream with keepalive, or if mode is 'no-cors'.");
  }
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

export let optionsOf: (request: Request) => Options;

export class Request extends Body {
  #url = '';
  #method = 'GET';
  #options = DEFAULTS;
  /** What aborts the request. If there is a `#client`, it is yet to be made from that. */
  #followed: AbortSignal | undefined;
  #client: Client | undefined;
  #signal: AbortSignal | undefined;

  static {
    newIncoming = (client, method, url, fields, data) => {
      const request = new Request(KEY);
      request.#url = url;
      request.#method = method;
      request.#options = INCOMING;
      request.#client = client;
      fill(request, fields, data);
      return request;
    };
    signalOf = (request) => (request.#client ? request.#makeSignal() : request.#followed);
    optionsOf = (request) => request.#options;
  }

  constructor(input: unknown, given: unknown = null) {
    super();
    if (input === KEY) return;
    const base = isObject(input) && #url in input ? input : undefined;
    if (base) this.#copy(base);
    else this.#url = toUrl(input);
    const init = toDictionary(given);
    const { body, headers, method, signal } = init;
    const changed = [body, headers, method, signal].some((each) => each !== undefined);
    if (given !== null) this.#options = readOptions(init, this.#options, changed);
    if (method !== undefined) this.#method = toMethod(method);
    if (signal !== undefined) {
      this.#followed = toSignal(signal);
      this.#client = undefined;
    }
    const inherits = base && (headers ?? null) === null;
    fillFromInit(this, inherits ? fieldsOf(base) : toFields(headers ?? []), body);
    const data = dataOf(this);
    checkUse(this.#method, this.#options, data);
    if (
      (this.#method === 'GET' || this.#method === 'HEAD') &&
      (data ?? (base ? dataOf(base) : null)) !== null
    ) {
      // A client may send one, and its request can be passed on.
      const from = data === null ? base : #url in init ? init : undefined;
      if (!from || from.#method !== this.#method) {
        throw new TypeError('A GET or HEAD request cannot have a body.');
      }
    }
    if (base && data === null) fill(this, fieldsOf(this), takeData(base));
  }

  get method(): string {
    return this.#method;
  }

  get url(): string {
    return this.#url;
  }

  get headers(): Headers {
    return headersOf(this, false);
  }

  get signal(): AbortSignal {
    return this.#makeSignal();
  }

  clone(): Request {
    const copy = new Request(KEY);
    copy.#copy(this);
    cloneBody(this, copy);
    return copy;
  }

  #copy(from: Request): void {
    this.#url = from.#url;
    this.#method = from.#method;
    this.#options = from.#options;
    this.#followed = from.#followed;
    this.#client = from.#client;
  }

  #makeSignal(): AbortSignal {
    if (this.#signal) return this.#signal;
    if (this.#followed) {
      return (this.#signal = engine.use('events', 'AbortSignal').any([this.#followed]));
    }
    const controller = new (engine.use('events', 'AbortController'))();
    const abort = (reason: Error): void => {
      controller.abort(reason);
    };
    if (this.#client) {
      this.#client.pending.push(watchPeer(this.#client.handle, abort));
      this.#client = undefined;
      this.#followed = controller.signal;
    }
    return (this.#signal = controller.signal);
  }
}

/** The attributes that are the same for every request outside a browser. */
const FIXED = {
  destination: '',
  isReloadNavigation: false,
  isHistoryNavigation: false,
  duplex: 'half',
};

for (const [name, fixed] of Object.entries({ ...DEFAULTS, ...FIXED })) {
  const isOption = Object.hasOwn(DEFAULTS, name);
  // A getter in a literal has the name that Web IDL gives it.
  const holder = {
    get [name]() {
      const options = optionsOf(this as unknown as Request);
      return isOption ? options[name as keyof Options] : fixed;
    },
  };
  Object.defineProperties(Request.prototype, Object.getOwnPropertyDescriptors(holder));
}
includeBody(Request);
defineInterface(Request, 'Request');
