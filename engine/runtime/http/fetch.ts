// The tenant's half of `fetch`. The host decides what it may reach (node-addon/src/http/fetch.ts).
// Each redirect is another request to the host, and so is checked as the first one was.
import type { Fields, ResponseHead } from '../../../protocol/http';
import { Service } from '../../../protocol/schema';
import type { AbortSignal } from '../events';
import { fieldsOf, takeData } from './body';
import { getField, hasField, withDefault, withoutField } from './fields';
import { HostSource, cancel, headBodyOf, read, toSend, write, writeChunks } from './frames';
import { Request, type RequestInit, signalOf } from './request';
import { type Response, newResponse } from './response';
import { type Data, type Whole, isWhole } from './source';

const MAX_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];
const CREDENTIALS = ['authorization', 'cookie'];
const BODY_HEADERS = ['content-encoding', 'content-language', 'content-location', 'content-type'];

interface Outgoing {
  method: string;
  url: string;
  fields: Fields;
  data: Data | null;
}

type Incoming = [status: number, statusText: string, fields: Fields, Whole | HostSource | null];

/** Waits for a connection. `limit` is the size of the largest body that may be read whole. */
const connect = engine.hostFunction(Service.fetch) as () => Promise<
  [handle: number, limit: number]
>;

/** Adds the headers that Node's own `fetch` sends. */
function withDefaults({ url, fields }: Outgoing): Fields {
  const codings = `${url.startsWith('https:') ? 'br, ' : ''}gzip, deflate`;
  fields = withDefault(fields, 'accept', '*/*');
  fields = withDefault(fields, 'accept-language', '*');
  fields = withDefault(fields, 'sec-fetch-mode', 'cors');
  fields = withDefault(fields, 'user-agent', 'node');
  return withDefault(fields, 'accept-encoding', hasField(fields, 'range') ? 'identity' : codings);
}

/** Sends one request, and settles with the head of its response. */
function exchange(request: Outgoing, signal: AbortSignal | undefined): Promise<Incoming> {
  signal?.throwIfAborted();
  const { promise, resolve, reject } = Promise.withResolvers<Incoming>();
  let handle = 0;
  let source: HostSource | undefined;
  let stopped = false;
  const unlisten = (): void => signal?.removeEventListener('abort', onAbort);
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
  const run = async (): Promise<void> => {
    const [given, limit] = await connect();
    handle = given;
    if (stopped) throw signal?.reason;
    const body = toSend(request.data);
    const { method, url } = request;
    const wanted = await write(handle, [method, url, withDefaults(request), headBodyOf(body)]);
    if (body !== null && !isWhole(body)) writeChunks(handle, body, wanted).catch(stop);
    const [status, statusText, fields, rest] = (await read(handle)) as ResponseHead;
    if (typeof rest === 'number') {
      source = new HostSource(handle, rest, limit);
      source.onDone = unlisten;
    } else {
      unlisten();
    }
    resolve([status, statusText, fields, source ?? (rest as Whole | null)]);
  };
  signal?.addEventListener('abort', onAbort);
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
    throw new TypeError('fetch was redirected, and cannot send a stream again');
  }
  if (url.username || url.password) throw new TypeError('fetch was redirected to credentials');
  if (url.origin !== new URL(request.url).origin) CREDENTIALS.forEach(remove);
  request.url = url.href;
}

export async function fetch(input: unknown, init?: RequestInit): Promise<Response> {
  const given = new Request(input, init);
  const { method, url, redirect } = given;
  const request = { method, url, fields: fieldsOf(given), data: takeData(given) };
  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    const [status, statusText, fields, data] = await exchange(request, signalOf(given));
    const source = data === null || isWhole(data) ? undefined : data;
    const location = getField(fields, 'location', ', ');
    if (location === null || !REDIRECTS.includes(status) || redirect === 'manual') {
      void source?.readAhead();
      const last = request.url.split('#', 1)[0] ?? '';
      const origin = { type: 'basic', url: last, redirected: hops > 0 };
      return newResponse(status, statusText, fields, data, origin);
    }
    source?.cancel();
    if (redirect === 'error') throw new TypeError('fetch was redirected');
    // Servers send UTF-8 in this header, and browsers read it so.
    follow(request, status, location.replace(/[\x80-\xff]/g, percentEncode));
  }
  throw new TypeError(`fetch was redirected more than ${String(MAX_REDIRECTS)} times`);
}
