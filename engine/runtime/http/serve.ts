// The tenant's half of `donky serve`. node-addon/src/serve/exchange.ts is the other.
import { type Fields, type HeadBody, type ResponseHead, Work } from '../../../protocol/http';
import { takeEncoded } from './content-encoding';
import { keepAliveIn } from './fetch';
import { HostSource, headBodyOf, toSend, write, writeChunks } from './frames';
import { type Request, newIncoming } from './request';
import { Response, headOf, isSendable, socketOf, statusOf } from './response';
import { type Source, type Whole, isWhole } from './source';

interface Handler {
  fetch?(request: Request, env: unknown, context: object): unknown;
  scheduled?(controller: object, env: unknown, context: object): unknown;
}

/** A short response, or else nothing once the response has been written and all work is done. */
type Answer = ResponseHead | Promise<ResponseHead | undefined>;

const ignore = (): undefined => undefined;

/** There is no origin server to pass a request through to. */
const contextOf = (waitUntil: (work: unknown) => void): object => ({
  waitUntil,
  passThroughOnException: ignore,
  props: {},
});

/** A request's work for `waitUntil`. The host keeps the request while there is any, whatever its result. */
class WorkList {
  #count = 0;
  #holding = false;
  readonly #handle: number;

  constructor(handle: number) {
    this.#handle = handle;
  }

  add(work: unknown): void {
    this.#count++;
    if (!this.#holding) void this.#hold();
    void this.#await(work);
  }

  /** What the request would have waited for goes on. */
  fail(error: unknown, pending: Promise<unknown>[]): never {
    for (const work of pending) this.add(work);
    throw error;
  }

  async #hold(): Promise<void> {
    this.#holding = true;
    try {
      while ((await write(this.#handle, Work.begun)) && this.#count > 0);
      void write(this.#handle, Work.ended);
    } catch {
      // The call has been stopped, and the host has said so.
    }
    this.#holding = false;
  }

  async #await(work: unknown): Promise<void> {
    try {
      await work;
    } catch (error) {
      engine.report(error);
    } finally {
      if (--this.#count === 0) void write(this.#handle, Work.done);
    }
  }
}

let handler: Handler;
let env: unknown;
/** Whether the tenant serves one request at a time, and is reset after each. */
let isFresh = false;

/** If `fresh`, it loads what requests would otherwise load again after each reset. */
export function install(exports: unknown, given: unknown, fresh: boolean): void {
  const found = (exports as { default?: Handler }).default;
  if (typeof found?.fetch !== 'function' && typeof found?.scheduled !== 'function') {
    throw new TypeError('The entry needs `export default { fetch(request, env) }`.');
  }
  handler = found;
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
  const socket = socketOf(response);
  if (socket)
    return engine.use('websocket', 'connect')(handle, socket, headOf(response, null), pending);
  const body = toSend(takeEncoded(response, statusOf(response)));
  return pending.length === 0 && (body === null || isWhole(body))
    ? headOf(response, body)
    : send(handle, response, body, pending);
}

async function answerLater(
  handle: number,
  result: unknown,
  pending: Promise<unknown>[],
  work: WorkList,
) {
  try {
    const response = await result;
    if (!isSendable(response)) throw new TypeError('fetch() must return a Response.');
    return await answer(handle, response, pending);
  } catch (error) {
    return work.fail(error, pending);
  }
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
  const work = new WorkList(handle);
  if (!handler.fetch) throw new TypeError('The entry has `scheduled`, but no `fetch`.');
  try {
    const request = newIncoming({ handle, pending }, method, url, fields, data);
    const result = handler.fetch(request, env, contextOf(work.add.bind(work)));
    if (!isSendable(result)) return answerLater(handle, result, pending, work);
    const answered = answer(handle, result, pending);
    if (Array.isArray(answered)) return answered;
    return answered.catch((error: unknown) => work.fail(error, pending));
  } catch (error) {
    return work.fail(error, pending);
  }
}

/** Settles when all its work is done. It fails if the handler does, or any of that work. */
export async function scheduled(cron: string, scheduledTime: number): Promise<void> {
  if (!handler.scheduled) throw new TypeError('There are crons, but the entry has no `scheduled`.');
  const pending: Promise<unknown>[] = [];
  if (isFresh) keepAliveIn(pending);
  const errors: unknown[] = [];
  const waitUntil = (work: unknown): void => {
    pending.push(Promise.resolve(work).catch((error: unknown) => errors.push(error)));
  };
  try {
    await handler.scheduled({ cron, scheduledTime, noRetry: ignore }, env, contextOf(waitUntil));
  } catch (error) {
    errors.unshift(error);
  }
  for (const work of pending) await work;
  for (const error of errors.slice(1)) engine.report(error);
  if (errors.length > 0) throw errors[0];
}
