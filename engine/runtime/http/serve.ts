// The tenant's half of `donky serve`. node-addon/src/serve/exchange.ts is the other.
import { type Fields, type HeadBody, type ResponseHead } from '../../../protocol/http';
import { takeData } from './body';
import { keepAliveIn } from './fetch';
import { HostSource, headBodyOf, toSend, write, writeChunks } from './frames';
import { type Request, newIncoming } from './request';
import { Response, headOf, isSendable } from './response';
import { type Source, type Whole, isWhole } from './source';

interface Handler {
  fetch(request: Request, env: unknown, context: object): unknown;
}

/** A short response, or else nothing once the response has been written and all work is done. */
type Answer = ResponseHead | Promise<ResponseHead | undefined>;

let handler: Handler;
let env: unknown;
/** Whether the tenant serves one request at a time, and is reset after each. */
let isFresh = false;

/** If `fresh`, it loads what requests would otherwise load again after each reset. */
export function install(exports: unknown, given: unknown, fresh: boolean): void {
  const found = (exports as { default?: Partial<Handler> }).default;
  if (typeof found?.fetch !== 'function') {
    throw new TypeError('The entry needs `export default { fetch(request, env) }`.');
  }
  handler = found as Handler;
  env = given;
  isFresh = fresh;
  if (!fresh) return;
  new Response('').body?.getReader();
  new (engine.use('url', 'URL'))('http://localhost/');
}

async function send(
  handle: number,
  response: Response,
  body: Whole | Source | null,
  pending: Promise<unknown>[],
): Promise<undefined> {
  const wanted = await write(handle, headOf(response, headBodyOf(body)));
  if (body !== null && !isWhole(body)) await writeChunks(handle, body, wanted);
  for (const work of pending) await work;
  return undefined;
}

function answer(handle: number, response: Response, pending: Promise<unknown>[]): Answer {
  const body = toSend(takeData(response));
  return pending.length === 0 && (body === null || isWhole(body))
    ? headOf(response, body)
    : send(handle, response, body, pending);
}

async function answerLater(handle: number, result: unknown, pending: Promise<unknown>[]) {
  const response = await result;
  if (!isSendable(response)) throw new TypeError('fetch() must return a Response.');
  return answer(handle, response, pending);
}

/** The arguments after `handle` are the request's head. */
export function respond(
  handle: number,
  method: string,
  url: string,
  fields: Fields,
  body: HeadBody,
): Answer {
  const data = typeof body === 'number' ? new HostSource(handle, body) : (body as Whole | null);
  const pending: Promise<unknown>[] = [];
  if (isFresh) keepAliveIn(pending);
  const waitUntil = (work: unknown): void => {
    pending.push(
      Promise.resolve(work).catch((error: unknown) => {
        engine.report(error);
      }),
    );
  };
  const result = handler.fetch(newIncoming({ handle, pending }, method, url, fields, data), env, {
    waitUntil,
  });
  return isSendable(result)
    ? answer(handle, result, pending)
    : answerLater(handle, result, pending);
}
