// Converts between Node's headers and the heads of protocol/http.ts. A tenant's head is hostile.
import { type Fields, type HeadBody, MAX_CHUNK } from '../protocol/http';

export const MAX_HEAD_SIZE = 2 ** 16;
export const MAX_HEADERS = 1024;
const NOT_IN_LINE = /[^\t\x20-\x7e\x80-\xff]/;
const FIELDS = /^(?:\n[\da-z_!#$%&'*+.^`|~-]+:[\t\x20-\x7e\x80-\xff]*)*$/;
/** These would let a tenant confuse a connection that others share. */
const CONNECTION =
  /connection|content-length|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade/;

/** Matches the names of the connection's own headers, and the names that `others` matches. */
export const reserved = (others: RegExp) => RegExp(`^(?:${CONNECTION.source}|${others.source})$`);

/** These would let a script name another host, or stall a connection. */
export const REQUEST_OWNED = reserved(/host|expect/);

export interface Head {
  /** The method or the status, which is not checked yet. */
  start: unknown;
  /** The URL or the status's text. */
  text: string;
  fields: Fields;
  /** The names and values in turn, of the headers that the tenant may set. */
  headers: string[];
  body: HeadBody;
}

/** A small view would keep the whole of a large buffer. */
export function isChunk(value: unknown): value is Uint8Array {
  return value instanceof Uint8Array && value.buffer.byteLength <= MAX_CHUNK;
}

function isBody(value: unknown): value is HeadBody {
  if (typeof value === 'string') return value.length <= MAX_CHUNK;
  if (typeof value !== 'number') return value === null || isChunk(value);
  return value === Infinity || (Number.isSafeInteger(value) && value >= 0);
}

/** Leaves out the headers whose names match `owned`, which is from `reserved`. */
export function parseHead(frame: unknown, owned: RegExp): Head {
  const [start, text, fields, body] = (Array.isArray(frame) ? frame : []) as unknown[];
  if (typeof text !== 'string' || typeof fields !== 'string' || !isBody(body)) {
    throw new TypeError('That is not the head of an HTTP message');
  }
  if (text.length + fields.length > MAX_HEAD_SIZE) {
    throw new RangeError('The headers, with the URL or the status, take more than 64 KiB');
  }
  if ((text && NOT_IN_LINE.test(text)) || !FIELDS.test(fields)) {
    throw new TypeError('A header has a character that HTTP does not allow');
  }
  const headers: string[] = [];
  for (let at = 0, count = 0; at < fields.length;) {
    if (++count > MAX_HEADERS) throw new RangeError('There are more than 1,024 headers');
    const colon = fields.indexOf(':', at);
    const name = fields.slice(at + 1, colon);
    at = fields.indexOf('\n', colon);
    if (at < 0) at = fields.length;
    if (!owned.test(name)) headers.push(name, fields.slice(colon + 1, at));
  }
  return { start, text, fields, headers, body };
}

/** Here and below, `headers` has names and values in turn, and other names are in lower case. */
export function pairsOf(headers: readonly string[]): [string, string][] {
  return headers.flatMap((name, i) => (i % 2 ? [] : [[name, headers[i + 1] ?? '']]));
}

export function valuesOf(headers: readonly string[], name: string): string[] {
  return headers.filter((_, i) => i % 2 === 1 && headers[i - 1]?.toLowerCase() === name);
}

export function without(headers: readonly string[], names: readonly string[]): string[] {
  return headers.filter((_, i) => !names.includes(headers[i - (i % 2)]?.toLowerCase() ?? ''));
}

export function toFields(headers: readonly string[], omitted: RegExp | readonly string[]): Fields {
  let fields = '';
  for (let i = 0; i < headers.length; i += 2) {
    const name = headers[i]?.toLowerCase() ?? '';
    if (!(omitted instanceof RegExp ? omitted.test(name) : omitted.includes(name)))
      fields += `\n${name}:${headers[i + 1] ?? ''}`;
  }
  return fields;
}
