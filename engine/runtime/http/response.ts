import type { Fields, HeadBody, ResponseHead } from '../../../protocol/http';
import { defineAccessor, defineInterface, toDictionary, toNumber, toText } from '../shared/idl';
import type { WebSocket } from '../websocket';
import { Body, cloneBody, fieldsOf, fill, fillFromInit, headersOf, includeBody } from './body';
import { readEncodeBody } from './content-encoding';
import { fromHeadBytes, toHeadBytes, withDefault } from './fields';
import { type Headers, toFields } from './headers';
import type { Data } from './source';
import { isSite } from './workers';

/** What only a response that the runtime has made can have. Its headers are immutable. */
interface Origin {
  type: string;
  url: string;
  redirected: boolean;
}

export const REDIRECTS = [301, 302, 303, 307, 308];

/** An `unsigned short`. */
const toStatus = (given: unknown): number => toNumber(given) & 0xffff;

const isBodiless = (status: number): boolean =>
  status === 101 || status === 204 || status === 205 || status === 304;

function requireBodyAllowed(status: number): void {
  if (isBodiless(status)) {
    throw new TypeError(`A response with the status ${String(status)} cannot have a body.`);
  }
}

/** Makes a response that the constructor cannot. */
export let newResponse: (
  status: number,
  statusText: string,
  fields: Fields,
  data: Data | null,
  origin: Origin | undefined,
) => Response;
export let isResponse: (value: unknown) => value is Response;
/** Whether `value` is a response that can be sent to a client. */
export let isSendable: (value: unknown) => value is Response;
export let statusOf: (response: Response) => number;
export let headOf: (response: Response, body: HeadBody) => ResponseHead;
export let socketOf: (response: Response) => WebSocket | null;

/** For a site. Elsewhere a response has just what the standard gives it. */
export function allowWebSockets(): void {
  defineAccessor(Response, 'webSocket', {
    get webSocket() {
      return socketOf(this);
    },
  });
}

function toSocket(given: unknown, status: number): WebSocket {
  if (!engine.use('websocket', 'isWebSocket')(given)) {
    throw new TypeError('webSocket must be one end of a WebSocketPair.');
  }
  if (status !== 101) throw new RangeError('A response with a WebSocket must have the status 101.');
  return given;
}

export class Response extends Body {
  #status = 200;
  #statusText = '';
  #origin: Origin | undefined;
  #socket: WebSocket | null = null;

  static {
    newResponse = (status, statusText, fields, data, origin) => {
      const response = new Response();
      response.#status = status;
      response.#statusText = statusText;
      response.#origin = origin;
      fill(response, fields, data);
      return response;
    };
    isResponse = (value): value is Response =>
      typeof value === 'object' && value !== null && #status in value;
    isSendable = (value): value is Response => isResponse(value) && value.#status !== 0;
    statusOf = (response) => response.#status;
    headOf = (response, body) => [response.#status, response.#statusText, fieldsOf(response), body];
    socketOf = (response) => response.#socket;
  }

  constructor(body: unknown = null, init: unknown = null) {
    super();
    if (init === null) {
      if (body !== null) fillFromInit(this, '', body);
      return;
    }
    const fields = this.#readInit(init);
    if (body === '' && isSite && isBodiless(this.#status)) body = null;
    if (body !== null) requireBodyAllowed(this.#status);
    fillFromInit(this, fields, body);
  }

  static error(): Response {
    return newResponse(0, '', '', null, { type: 'error', url: '', redirected: false });
  }

  static redirect(url: unknown, given: unknown = 302): Response {
    const fields = toFields({ location: new (engine.use('url', 'URL'))(toText(url)).href });
    const status = toStatus(given);
    if (!REDIRECTS.includes(status)) throw new RangeError('status is no redirect.');
    return newResponse(status, '', fields, null, { type: 'default', url: '', redirected: false });
  }

  static json(data: unknown, init: unknown = null): Response {
    const text = JSON.stringify(data) as string | undefined;
    if (text === undefined) throw new TypeError('The value has no JSON.');
    const response = new Response();
    const fields = init === null ? '' : response.#readInit(init);
    requireBodyAllowed(response.#status);
    fill(response, withDefault(fields, 'content-type', 'application/json'), text);
    return response;
  }

  get status(): number {
    return this.#status;
  }

  get statusText(): string {
    return fromHeadBytes(this.#statusText);
  }

  get ok(): boolean {
    return this.#status >= 200 && this.#status <= 299;
  }

  get type(): string {
    return this.#origin?.type ?? 'default';
  }

  get url(): string {
    return this.#origin?.url ?? '';
  }

  get redirected(): boolean {
    return this.#origin?.redirected ?? false;
  }

  get headers(): Headers {
    return headersOf(this, this.#origin !== undefined);
  }

  clone(): Response {
    if (this.#socket) throw new TypeError('A response with a WebSocket cannot be cloned.');
    const copy = newResponse(this.#status, this.#statusText, '', null, this.#origin);
    cloneBody(this, copy);
    readEncodeBody(copy, this);
    return copy;
  }

  /** Returns the headers. */
  #readInit(init: unknown): Fields {
    const given = toDictionary(init);
    const { headers, status = 200, statusText = '' } = given;
    const code = toStatus(status);
    // Sealed code does not see the getter that `allowWebSockets` adds.
    const socket = isSite ? (isResponse(init) ? init.#socket : given.webSocket) : null;
    if (socket !== null && socket !== undefined) this.#socket = toSocket(socket, code);
    else if (code < 200 || code > 599) throw new RangeError('status must be from 200 to 599.');
    const text = statusText === '' ? '' : toHeadBytes(toText(statusText));
    if (text !== '' && /[^\t\x20-\x7e\x80-\xff]/.test(text)) {
      throw new TypeError('statusText is not valid.');
    }
    this.#status = code;
    this.#statusText = text;
    readEncodeBody(this, init as object);
    return headers === undefined ? '' : toFields(headers);
  }
}
includeBody(Response);
defineInterface(Response, 'Response');
