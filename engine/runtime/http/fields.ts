// A list of headers is one string, in the form in which it crosses to the host (protocol/http.ts).
// It costs nothing to receive, copy or send, and only the header that a script asks for is cut out.
import type { Fields } from '../../../protocol/http';
import { toText } from '../shared/idl';
import { utf8 } from './bytes';
import { exec, indexOf, slice, toLowerCase } from './strings';
import { isSite } from './workers';

export const NOT_TOKEN = /^$|[^\w!#$%&'*+.^`|~-]/;
const NOT_VALUE = /^[\t ]|[\0\r\n\u0100-\uffff]|[\t ]$/;
const NOT_PLAIN_VALUE = /^[\t ]|[\0\r\n\x80-\uffff]|[\t ]$/;
const NOT_ASCII = /[\x80-\uffff]/;
const TRIMMED = /[^\t\n\r ](?:.*[^\t\n\r ])?/s;

export function toName(given: unknown): string {
  const name = toText(given);
  if (exec(NOT_TOKEN, name)) throw new TypeError(`"${name}" is not a header's name.`);
  return toLowerCase(name);
}

/** In a head, each character is a byte. So it is in a script's text, but a site's text is UTF-8. */
export function toHeadBytes(text: string): string {
  if (!isSite || !exec(NOT_ASCII, text)) return text;
  let bytes = '';
  for (const byte of utf8(text)) bytes += String.fromCharCode(byte);
  return bytes;
}

/** Bytes that are not UTF-8 are read as Latin-1, so that none is lost. */
export function fromHeadBytes(bytes: string): string {
  if (!isSite || !exec(NOT_ASCII, bytes)) return bytes;
  const array = new Uint8Array(bytes.length);
  for (let i = 0; i < array.length; i++) array[i] = bytes.charCodeAt(i);
  const text = engine.readUtf8(array);
  return indexOf(text, '\ufffd') < 0 || toHeadBytes(text) === bytes ? text : bytes;
}

export function toValue(given: unknown): string {
  const text = toText(given);
  if (!exec(NOT_PLAIN_VALUE, text)) return text;
  const value = exec(TRIMMED, text)?.[0] ?? '';
  const bytes = toHeadBytes(value);
  if (exec(NOT_VALUE, bytes)) throw new TypeError(`"${value}" is not a header's value.`);
  return bytes;
}

function lineEnd(fields: Fields, start: number): number {
  const end = indexOf(fields, '\n', start + 1);
  return end < 0 ? fields.length : end;
}

/** Here and below, `name` has been through `toName`. */
export function hasField(fields: Fields, name: string): boolean {
  return indexOf(fields, `\n${name}:`) >= 0;
}

/** Joins the values of the headers that have this name. */
export function getField(fields: Fields, name: string, separator: string): string | null {
  const mark = `\n${name}:`;
  let joined: string | null = null;
  for (let start, end = 0; (start = indexOf(fields, mark, end)) >= 0;) {
    end = lineEnd(fields, start);
    const value = slice(fields, start + mark.length, end);
    joined = joined === null ? value : joined + separator + value;
  }
  return joined;
}

export function withoutField(fields: Fields, name: string): Fields {
  const mark = `\n${name}:`;
  let kept = '';
  let end = 0;
  for (let start; (start = indexOf(fields, mark, end)) >= 0; end = lineEnd(fields, start)) {
    kept += slice(fields, end, start);
  }
  return end === 0 ? fields : kept + slice(fields, end);
}

/** Adds the header unless there is one of that name. */
export function withDefault(fields: Fields, name: string, value: string): Fields {
  return fields !== '' && hasField(fields, name) ? fields : `${fields}\n${name}:${value}`;
}

/** Sorted, and each only once. */
export function namesIn(fields: Fields): string[] {
  const names = new Set<string>();
  for (let start = 0; start < fields.length; start = lineEnd(fields, start)) {
    names.add(slice(fields, start + 1, indexOf(fields, ':', start)));
  }
  return [...names].sort();
}
