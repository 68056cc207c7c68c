// The tenant's half of `fetch`. The host decides what it may reach (node-addon/src/http/fetch.ts).
// Each redirect is another request to the host, and so is checked as the first one was.
import type { Fields, ResponseHead, Timeouts } from '../../../protocol/http';
import { Service } from '../../../protocol/schema';
import type { AbortSignal } from '../events';
import { abortWith, fieldsOf, takeData } from './body';
import { getField, hasField, withDefault, withoutField } from './fields';
import { HostSource, cancel, headBodyOf, read, toSend, write, writeChunks } from './frames';
import { CLIENT, type Options } from './options';
import { Request, optionsOf, signalOf } from './request';
import { REDIRECTS, type Response, newResponse } from './response';
import { withDeclaredSize } from './sized';
import {
  PiecesSource,
  type Source,
  type Whole,
  bytesOf,
  isWhole,
  piecesIn,
  readAll,
} from './source';

const MAX_REDIRECTS = 20;
const CREDENTIALS = ['authorization', 'cookie'];
const BODY_HEADERS = ['encoding', 'language', 'length', 'location', 'type'].map(
  (name) => `content-${name}`,
);

interface Outgoing {
  method: string;
  url: string;
  fields: Fields;
  data: Whole | Source | null;
  options: Options;
  /** The site that it is for, in place of the network. */
  site: string | undefined;
}

export type Incoming = [status: number, statusText: string, fields: Fields, Whole | Source | null];

/** Waits for a connection. `limit` is the size of the largest body that may be read whole. */
const connect = engine.hostFunction(Service.fetch) as (
  site: string | undefined,
) => Promise<[handle: number, limit: number, lasting: boolean]>;

/** What a call must wait for, if a reset will drop all that it leaves. */
let pending: Promise<unknown>[] | undefined;

/** Has each request with `keepalive` add itself to `list`. */
export function keepAliveIn(list: Promise<unknown>[]): void {
  pending = list;
}

const withoutFragment = (url: string): string => url.split('#', 1)[0] ?? '';

/** Adds the headers that Node's own `fetch` sends. */
function withDefaults({ url, fields, options }: Outgoing): Fields {
  const { cache, mode, referrer } = options;
  if (referrer !== CLIENT && referrer !== '') fields = withDefault(fields, 'referer', referrer);
  if (cache === 'no-cache') fields = withDefault(fields, 'cache-control', 'max-age=0');
  if (cache === 'no-store' || cache === 'reload') {
    fields = withDefault(withDefault(fields, 'pragma', 'no-cache'), 'cache-control', 'no-cache');
  }
  const codings = `${url.startsWith('https:') ? 'br, ' : ''}gzip, deflate`;
  fields = withDefault(fields, 'accept', '*/*');
  fields = withDefault(fields, 'accept-language', '*');
  fields = withDefault(fields, 'sec-fetch-mode', mode);
  fields = withDefault(fields, 'user-agent', 'node');
  return withDefault(fields, 'accept-encoding', hasField(fields, 'range') ? 'identity' : codings);
}

/** Whether a connection has been given to lasting work. */
let lasts = false;

/** Sends one request, and settles with the head of its response. */
function exchange(request: Outgoing, signal: AbortSignal | undefined): Promise<Incoming> {
  signal?.throwIfAborted();
  const { promise, resolve, reject } = Promise.withResolvers<Incoming>();
  let handle = 0;
  let source: HostSource | undefined;
  let stopped = false;
  const stop = (reason: unknown): void => {
    stopped = true;
    unlisten();
    reject(reason);
    if (source) source.abort(reason);
    else cancel(handle);
  };
  const onAbort = (): void => {
    stop(signal?.reason);
  };
  const unlisten = signal ? engine.use('events', 'whenAborted')(signal, onAbort) : () => undefined;
  const run = async (): Promise<void> => {
    let body = toSend(request.data);
    if (body !== null && !isWhole(body) && body.byteCount === Infinity) {
      body = await withDeclaredSize(body, request.fields);
    }
    const connecting = connect(request.site);
    if (lasts) engine.use('connections', 'makeRoom')(connecting);
    const [given, limit, lasting] = await connecting;
    lasts ||= lasting;
    handle = given;
    if (stopped) throw signal?.reason;
    const url = withoutFragment(request.url);
    const { method, options } = request;
    const sent = request.site === undefined ? withDefaults(request) : request.fields;
    const timeouts: Timeouts =
      options.dispatcher === undefined
        ? []
        : engine.use('dispatcher', 'timeoutsOf')(options.dispatcher, method, url, sent);
    const wanted = await write(handle, [method, url, sent, headBodyOf(body), ...timeouts]);
    if (body !== null && !isWhole(body)) writeChunks(handle, body, wanted).catch(stop);
    const [status, statusText, fields, rest] = (await read(handle)) as ResponseHead;
    if (typeof rest === 'number') {
      source = new HostSource(handle, rest, limit);
      source.onDone = lasting ? engine.use('connections', 'keep')(source, unlisten) : unlisten;
    } else {
      unlisten();
    }
    resolve([status, statusText, fields, source ?? (rest as Whole | null)]);
  };
  run().catch(stop);
  return promise;
}

const percentEncode = (byte: string): string => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`;

/** Changes `request` as the Fetch standard does for a redirect. */
function follow(request: Outgoing, status: number, location: string): void {
  const URL = engine.use('url', 'URL');
  const url = new URL(location, request.url);
  const remove = (name: string): void => {
    request.fields = withoutField(request.fields, name);
  };
  if (status === 303 ? request.method !== 'HEAD' : status < 303 && request.method === 'POST') {
    request.method = 'GET';
    request.data = null;
    BODY_HEADERS.forEach(remove);
  }
  if (request.data !== null && !isWhole(request.data)) {
    const pieces = piecesIn(request.data);
    if (!pieces) throw new TypeError('fetch was redirected, and cannot send a stream again');
    request.data = new PiecesSource(pieces);
  }
  if (url.username || url.password) throw new TypeError('fetch was redirected to credentials');
  if (url.origin !== new URL(request.url).origin) {
    if (request.options.mode === 'same-origin') {
      throw new TypeError("fetch was redirected to another origin, and its mode is 'same-origin'");
    }
    CREDENTIALS.forEach(remove);
  }
  request.url = url.href;
}

/** Makes `request`, and changes it for each redirect. Also returns whether there was one. */
async function overNetwork(
  request: Outgoing,
  signal: AbortSignal | undefined,
): Promise<[Incoming, boolean]> {
  const { cache, redirect } = request.options;
  if (cache === 'only-if-cached') throw new TypeError("fetch has no cache for 'only-if-cached'");
  let previous: Fields = '';
  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    const { referrer } = request.options;
    if (referrer !== CLIENT && referrer !== '') {
      request.options = engine.use('referrer', 'narrow')(request.options, request.url, previous);
    }
    const incoming = await exchange(request, signal);
    const [status, , fields, data] = incoming;
    const location = getField(fields, 'location', ', ');
    if (!REDIRECTS.includes(status) || redirect === 'manual') return [incoming, hops > 0];
    if (location === null && redirect === 'follow') return [incoming, hops > 0];
    if (data instanceof HostSource) data.cancel();
    if (location === null || redirect === 'error') throw new TypeError('fetch was redirected');
    // Servers send UTF-8 in this header, and browsers read it so.
    follow(request, status, location.replace(/[\x80-\xff]/g, percentEncode));
    previous = fields;
  }
  throw new TypeError(`fetch was redirected more than ${String(MAX_REDIRECTS)} times`);
}

async function send(site: string | undefined, input: unknown, init: unknown): Promise<Response> {
  const given = new Request(input, init);
  const { method, url } = given;
  // The host would drop the header, and the peer would answer as if to another request.
  if (/^websocket$/i.test(getField(fieldsOf(given), 'upgrade', ', ') ?? '')) {
    throw new TypeError('fetch cannot open a WebSocket');
  }
  const options = optionsOf(given);
  const signal = signalOf(given);
  const request = { method, url, fields: fieldsOf(given), data: takeData(given), options, site };
  if (signal?.aborted) {
    const { data } = request;
    // The stream is told, and nothing waits for it.
    if (data !== null && !isWhole(data)) data.cancel(signal.reason)?.catch(() => undefined);
    throw signal.reason;
  }
  const verify =
    options.integrity === '' ? undefined : engine.use('integrity', 'verifierOf')(options.integrity);
  const answer = /^(?:blob|data):/.test(url)
    ? Promise.resolve([
        engine.use('local-urls', 'answer')(method, url, request.fields),
        false,
      ] as const)
    : overNetwork(request, signal);
  if (options.keepalive) pending?.push(answer.catch(() => undefined));
  const [incoming, redirected] = await answer;
  const [status, statusText, fields] = incoming;
  let data = incoming[3];
  if (verify) {
    if (data === null) throw new TypeError('The response has no body to check for integrity');
    await verify((data = isWhole(data) ? bytesOf(data) : await readAll(data)));
  }
  signal?.throwIfAborted();
  if (data instanceof HostSource) void data.readAhead();
  const origin = { type: 'basic', url: withoutFragment(request.url), redirected };
  const response = newResponse(status, statusText, fields, data, origin);
  abortWith(response, signal);
  return response;
}

export function fetch(input: unknown, init: unknown = null): Promise<Response> {
  return send(undefined, input, init);
}

/** Gives each object, which is somewhere in a site's `env`, a `fetch` that calls the site named with it. */
export function bindServices(services: [object, string][]): void {
  for (const service of services) {
    const fetch = (input: unknown, init: unknown = null) => send(service[1], input, init);
    (service[0] as { fetch: unknown }).fetch = fetch;
  }
}
