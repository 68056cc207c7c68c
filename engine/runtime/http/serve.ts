// The tenant's half of `donky serve`. node-addon/src/serve/exchange.ts is the other.
import type { ReadableStream } from 'web-streams-polyfill';
import type { AbortSignal } from '../events';
import { Content, contents } from './body';
import { ParsedUrl, Request, type RequestInit } from './request';
import { Response } from './response';

/** The status, its text, the headers' names and values in turn, and the body or its size. */
type Head = [number, string, string[], Uint8Array | number | null];

/** Each takes the number of a request. */
export interface ServingHost {
  read: (id: number) => Promise<Uint8Array | null>;
  open: (id: number, head: Head) => boolean;
  write: (id: number, chunk: Uint8Array) => boolean | Promise<boolean>;
  end: (id: number) => void;
  /** Settles when the request is over, with whether the client left early. */
  closed: (id: number) => Promise<boolean>;
}

interface Handler {
  fetch(request: Request, env: unknown, context: object): unknown;
}

const MAX_CHUNK = 2 ** 16;

let handler: Handler;
let env: unknown;
let host: ServingHost;

function onClientGone(id: number, action: (reason: Error) => unknown): void {
  void host.closed(id).then((gone) => {
    if (!gone) return;
    return action(new (engine.use('base', 'DOMException'))('The client has gone.', 'AbortError'));
  });
}

export class IncomingRequest extends Request {
  readonly #id: number;
  #signal: AbortSignal | undefined;

  constructor(id: number, url: string, init: RequestInit) {
    super(new ParsedUrl(url), init);
    this.#id = id;
  }

  override get signal(): AbortSignal {
    if (this.#signal) return this.#signal;
    const controller = new (engine.use('events', 'AbortController'))();
    onClientGone(this.#id, (reason) => {
      controller.abort(reason);
    });
    return (this.#signal = controller.signal);
  }
}

function bodyOf(id: number): ReadableStream<Uint8Array> {
  return new (engine.use('streams', 'ReadableStream'))<Uint8Array>(
    {
      async pull(controller) {
        const chunk = await host.read(id);
        if (chunk) controller.enqueue(chunk);
        else controller.close();
      },
    },
    { highWaterMark: 0 },
  );
}

/** Returns whether the client wants more. */
async function write(id: number, bytes: unknown): Promise<boolean> {
  if (!(bytes instanceof Uint8Array)) throw new TypeError("A body's chunks must be bytes.");
  for (let at = 0; at < bytes.length; at += MAX_CHUNK) {
    if (!(await host.write(id, bytes.slice(at, at + MAX_CHUNK)))) return false;
  }
  return true;
}

async function send(id: number, head: Head, data: Content['data'] | undefined): Promise<void> {
  let wanted = host.open(id, head);
  if (data instanceof Uint8Array) {
    if (wanted) await write(id, data);
  } else if (data) {
    const reader = data.getReader();
    onClientGone(id, (reason) => reader.cancel(reason));
    for (let next; wanted && !(next = await reader.read()).done;) {
      wanted = await write(id, next.value);
    }
    if (!wanted) await reader.cancel();
  }
  host.end(id);
}

/** With `warm`, it loads what requests would otherwise load again after each reset. */
export function install(exports: unknown, given: unknown, to: ServingHost, warm: boolean): void {
  const found = (exports as { default?: Partial<Handler> }).default;
  if (typeof found?.fetch !== 'function') {
    throw new TypeError('The entry needs `export default { fetch(request, env) }`.');
  }
  handler = found as Handler;
  env = given;
  host = to;
  if (!warm) return;
  new Response('').body?.getReader();
  new (engine.use('url', 'URL'))('http://localhost/');
}

/** `body` is true if it is still on its way. A short response is the result, and a long one is sent. */
export async function respond(
  id: number,
  method: string,
  url: string,
  fields: string[],
  body: Uint8Array<ArrayBuffer> | boolean,
): Promise<Head | undefined> {
  const request = new IncomingRequest(id, url, {
    method,
    body: body ? new Content(body === true ? bodyOf(id) : body) : null,
  });
  for (let i = 0; i < fields.length; i += 2) request.headers.append(fields[i], fields[i + 1]);

  const pending: Promise<unknown>[] = [];
  const waitUntil = (work: unknown): void => {
    pending.push(
      Promise.resolve(work).catch((error: unknown) => {
        engine.report(error);
      }),
    );
  };
  const response = await handler.fetch(request, env, { waitUntil });
  if (!(response instanceof Response) || response.type === 'error') {
    throw new TypeError('fetch() must return a Response.');
  }
  const data = contents.get(response)?.take().data;
  const size = data instanceof Uint8Array ? data.length : data ? null : 0;
  // The host has decoded a body that came from the network.
  const headers = [...response.headers].filter(
    ([name]) => name !== 'content-encoding' || response.type !== 'basic',
  );
  const head: Head = [response.status, response.statusText, headers.flat(), size];
  if (size !== null && size <= MAX_CHUNK && pending.length === 0) {
    head[3] = (data as Uint8Array | undefined) ?? new Uint8Array();
    return head;
  }
  await send(id, head, data);
  for (const work of pending) await work;
  return undefined;
}
