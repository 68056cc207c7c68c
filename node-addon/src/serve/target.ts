// Reads a request's target and Host by RFC 9112, section 3.2. The URL standard's parser is for what
// people type, and repairs much that a proxy reads in another way, so it sees only what passes here.
import type { IncomingMessage } from 'node:http';
import type { Client } from './forwarded';

export interface Target {
  /** With the host name below, and with the dot segments of its path resolved. */
  url: Pick<URL, 'origin' | 'pathname' | 'search'>;
  /** In lower case, with no port and no dot at its end. */
  hostname: string;
  /** As it was sent. It is empty for `OPTIONS *`. */
  path: string;
  client: Client;
}

/** A name or an IPv6 address, and perhaps a port. No name in the DNS needs RFC 3986's other marks. */
const AUTHORITY = /^(?:([\w-]+(?:\.[\w-]+)*)\.?|(\[[\da-f:.]+\]))(:\d*)?$/i;
const TARGET = /^(?:https?:\/\/([^/?]*)|(?=\/))([^?]*)(\?.*)?$/is;
const NOT_IN_PATH = /[^\w.~!$&'()*+,;=:@/%-]|%(?![\da-f]{2})/i;
/** Browsers leave `[ ] { } | \ ^`, a backtick and a lone `%` unescaped in a query, so those pass. */
const NOT_IN_QUERY = /[^!-~]|["#<>]/;
/** A valid target in which the URL standard changes nothing: no dot segment, and no `'` in a query. */
const NORMAL = /^(?:\/(?!\.)[\w.~!$&'()*+,;=:@-]*)+(?:\?[!$-&(-;=?-~]+)?$/;
const MAX_KNOWN = 1024;

interface Authority {
  hostname: string;
  http: string;
  https: string;
}

/** Clients use few spellings of few names, and parsing one takes longer than the rest of routing. */
const known = new Map<string, Authority>();

function parseAuthority(text: unknown): Authority | undefined {
  if (typeof text !== 'string') return undefined;
  let authority = known.get(text);
  if (authority) return authority;
  const [, name, address, port = ''] = AUTHORITY.exec(text) ?? [];
  const hostname = (name ?? address)?.toLowerCase();
  if (!hostname || !URL.canParse(`http://${hostname}${port}`)) return undefined;
  const originOf = (scheme: string): string => new URL(`${scheme}://${hostname}${port}`).origin;
  authority = { hostname, http: originOf('http'), https: originOf('https') };
  if (known.size === MAX_KNOWN) known.clear();
  if (text.length < 256) known.set(text, authority);
  return authority;
}

function countHosts(rawHeaders: string[]): number {
  let count = 0;
  for (let i = 0; i < rawHeaders.length; i += 2) {
    if (rawHeaders[i]?.length === 4 && rawHeaders[i]?.toLowerCase() === 'host') count++;
  }
  return count;
}

/** Undefined if the request is not valid. */
export function targetOf(request: IncomingMessage, client: Client): Target | undefined {
  const { url: text = '', method, headers, httpVersion, rawHeaders } = request;
  if (countHosts(rawHeaders) > 1) return undefined;
  const normal = NORMAL.test(text);
  const parts = normal || (text === '*' && method === 'OPTIONS') ? [] : TARGET.exec(text);
  if (!parts) return undefined;
  const mark = normal ? text.indexOf('?') : -1;
  const path = normal ? (mark < 0 ? text : text.slice(0, mark)) : (parts[2] ?? '');
  const query = mark < 0 ? (parts[3] ?? '') : text.slice(mark);
  if (!normal && (NOT_IN_PATH.test(path) || NOT_IN_QUERY.test(query))) return undefined;

  const absolute = parts[1] ?? headers[':authority'];
  const implied = httpVersion === '1.1' ? undefined : (absolute ?? 'localhost');
  const host = parseAuthority(headers.host ?? implied);
  const authority = absolute === undefined ? host : parseAuthority(absolute);
  // Some proxies go by the target and some by Host, so the two must agree.
  if (!authority || authority.hostname !== host?.hostname) return undefined;

  const origin = client.secure ? authority.https : authority.http;
  const url = normal ? { origin, pathname: path, search: query } : new URL(origin + path + query);
  return { url, hostname: authority.hostname, path: text === '*' ? '' : path || '/', client };
}
