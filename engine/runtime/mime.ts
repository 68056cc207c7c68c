// MIME types, as the MIME Sniffing standard parses and writes them.
import { NOT_TOKEN } from './http/fields';

export interface MimeType {
  /** Such as `text/plain`. */
  essence: string;
  parameters: Map<string, string>;
}

const ESSENCE = /^[\t\n\r ]*([^/;]*)\/([^;]*)/;
/** A name, and then a quoted value with whatever follows it, or a plain value, or none. */
const PARAMETER = /;[\t\n\r ]*([^;=]*)(?:="((?:[^"\\]|\\.?)*)[^;]*|=([^;]*))?/gs;
const NOT_VALUE = /[^\t -~\x80-\xff]/;

const trimEnd = (text: string): string => /^.*[^\t\n\r ]/s.exec(text)?.[0] ?? '';

export function parseMimeType(text: string): MimeType | undefined {
  const [, type = '', rest = ''] = ESSENCE.exec(text) ?? [];
  const subtype = trimEnd(rest);
  if (NOT_TOKEN.test(type) || NOT_TOKEN.test(subtype)) return undefined;
  const parameters = new Map<string, string>();
  for (const [, name = '', quoted, plain = ''] of trimEnd(text).matchAll(PARAMETER)) {
    const value = quoted?.replace(/\\(.)/gs, '$1') ?? trimEnd(plain);
    if (NOT_TOKEN.test(name) || NOT_VALUE.test(value)) continue;
    if (quoted === undefined && value === '') continue;
    if (!parameters.has(name.toLowerCase())) parameters.set(name.toLowerCase(), value);
  }
  return { essence: `${type}/${subtype}`.toLowerCase(), parameters };
}

export function writeMimeType({ essence, parameters }: MimeType): string {
  let text = essence;
  for (const [name, value] of parameters) {
    text += `;${name}=${NOT_TOKEN.test(value) ? `"${value.replace(/["\\]/g, '\\$&')}"` : value}`;
  }
  return text;
}

/** The Fetch standard's "extract a MIME type", from a `Content-Type` that may have several. */
export function extractMimeType(header: string): MimeType | undefined {
  let last: MimeType | undefined;
  let charset: string | undefined;
  for (const value of header.match(/(?:[^",]|"(?:[^"\\]|\\.?)*"?)+/g) ?? []) {
    const type = parseMimeType(value);
    if (!type || type.essence === '*/*') continue;
    const own = type.parameters.get('charset');
    if (type.essence !== last?.essence) charset = own;
    else if (own === undefined && charset !== undefined) type.parameters.set('charset', charset);
    last = type;
  }
  return last;
}
