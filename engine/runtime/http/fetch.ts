// The tenant's half of `fetch`. The host decides what it may reach (node-addon/src/http/fetch.ts).
import { Service } from '../../../protocol/schema';
import { Content, contents } from './body';
import { Request, type RequestInit } from './request';
import { BODILESS, type Response, forge } from './response';

interface Incoming {
  url: string;
  redirected: boolean;
  status: number;
  statusText: string;
  headers: [string, string][];
  body: Uint8Array<ArrayBuffer>;
}

const send = engine.hostFunction(Service.fetch);
const abort = engine.hostFunction(Service.abortFetch);
let lastId = 0;

export async function fetch(input: unknown, init?: RequestInit): Promise<Response> {
  const request = new Request(input, init);
  const { url, method, redirect, signal } = request;
  const sent = (await contents.get(request)?.read()) ?? null;
  signal.throwIfAborted();
  const id = ++lastId;
  const fields = [...request.headers].map((pair) => pair.join(':')).join('\n');
  const { promise, resolve, reject } = Promise.withResolvers<Incoming>();
  const onAbort = (): void => {
    reject(signal.reason);
    abort(id);
  };
  signal.addEventListener('abort', onAbort);
  try {
    (send(id, url, method, fields, sent, redirect) as Promise<Incoming>).then(resolve, reject);
    const { headers, body, status, statusText, url: last, redirected } = await promise;
    const empty = method === 'HEAD' || BODILESS.includes(status);
    const state = { status, statusText, url: last, redirected, type: 'basic' };
    return forge(state, headers, empty ? null : new Content(body));
  } finally {
    signal.removeEventListener('abort', onAbort);
  }
}
