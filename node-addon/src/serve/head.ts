// The start of a tenant's response, which is hostile.
import { type ServerResponse, validateHeaderName, validateHeaderValue } from 'node:http';

export const MAX_CHUNK = 2 ** 16;
const MAX_HEAD_SIZE = 2 ** 16;
const MAX_HEADERS = 1024;
const BODILESS = [204, 205, 304];

// These would let a tenant confuse a connection that others share, or steer a proxy in front.
const SERVER_OWNED =
  /^(?:connection|content-length|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|x-accel-(?!buffering$).*|x-sendfile)$/i;

export interface Head {
  status: number;
  statusText: string;
  headers: [string, string][];
  /** The body, or else its size if that is known. */
  body: Uint8Array | number | null;
}

function isCount(value: unknown, least: number, most: number): value is number {
  return typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most;
}

export function isChunk(value: unknown): value is Uint8Array {
  return value instanceof Uint8Array && value.length <= MAX_CHUNK;
}

export function parseHead(value: unknown): Head {
  const [status, statusText, fields, body] = (Array.isArray(value) ? value : []) as unknown[];
  if (
    !isCount(status, 200, 599) ||
    typeof statusText !== 'string' ||
    !Array.isArray(fields) ||
    !(body === null || isChunk(body) || isCount(body, 0, Number.MAX_SAFE_INTEGER))
  ) {
    throw new TypeError('That is not a response');
  }
  const tooLarge = (): RangeError =>
    new RangeError('A response may have 1,024 headers, which take 64 KiB');
  let size = statusText.length;
  if (size > MAX_HEAD_SIZE || fields.length > 2 * MAX_HEADERS) throw tooLarge();
  validateHeaderValue('statusText', statusText);
  const headers: Head['headers'] = [];
  for (let i = 0; i < fields.length; i += 2) {
    const [name, text] = fields.slice(i, i + 2) as unknown[];
    if (typeof name !== 'string' || typeof text !== 'string') {
      throw new TypeError("A header's name and value must be text");
    }
    size += name.length + text.length;
    if (size > MAX_HEAD_SIZE) throw tooLarge();
    validateHeaderName(name);
    validateHeaderValue(name, text);
    if (!SERVER_OWNED.test(name)) headers.push([name, text]);
  }
  return { status, statusText, headers, body };
}

/** Returns how many bytes of body the client will expect. */
export function applyHead(response: ServerResponse, head: Head): number {
  const { status, statusText, headers, body } = head;
  response.statusCode = status;
  if (statusText) response.statusMessage = statusText;
  for (const [name, text] of headers) response.appendHeader(name, text);
  if (BODILESS.includes(status)) return 0;
  const size = body instanceof Uint8Array ? body.length : body;
  const isHead = response.req.method === 'HEAD';
  // A framework answers HEAD without the body that GET would have.
  if (size !== null && (size > 0 || !isHead)) response.setHeader('content-length', size);
  return isHead ? 0 : (size ?? Infinity);
}
