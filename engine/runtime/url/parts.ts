// Cuts the parts out of a URL that has been serialised:
//
//   scheme: [//[username[:password]@]hostname[:port]] path [?query] [#fragment]
//
// The serialiser escapes each of those marks in every part that comes before it, so the first one
// found is the right one.

/* eslint-disable @typescript-eslint/unbound-method -- they are given their receivers */

// A sealed part searches for a string's method at each call, which would take most of the time here.
const { call } = Function.prototype;
const indexOf = call.bind(String.prototype.indexOf) as (s: string, t: string, i?: number) => number;
const slice = call.bind(String.prototype.slice) as (s: string, from: number, to?: number) => string;

/** The index of the first `mark` from `start` and before `end`, or else `end`. */
function find(text: string, mark: string, start: number, end: number): number {
  const index = indexOf(text, mark, start);
  return index < 0 || index > end ? end : index;
}

const hashStart = (href: string): number => find(href, '#', 0, href.length);
const pathEnd = (href: string): number => find(href, '?', 0, hashStart(href));

function pathStart(href: string, end: number): number {
  const start = indexOf(href, ':') + 1;
  if (slice(href, start, start + 2) === '//') return find(href, '/', start + 2, end);
  // The serialiser puts `/.` before a path that would otherwise be read as a host.
  return slice(href, start, start + 4) === '/.//' ? start + 2 : start;
}

function authorityOf(href: string): string {
  return slice(href, indexOf(href, ':') + 3, pathStart(href, pathEnd(href)));
}

function credentialsOf(href: string): string[] {
  const authority = authorityOf(href);
  const at = indexOf(authority, '@');
  return at < 0 ? [] : slice(authority, 0, at).split(':');
}

/** An IPv6 address has colons of its own, inside brackets. */
const hostnameEnd = (host: string): number => find(host, ':', indexOf(host, ']'), host.length);

export const protocolOf = (href: string): string => slice(href, 0, indexOf(href, ':') + 1);
export const usernameOf = (href: string): string => credentialsOf(href)[0] ?? '';
export const passwordOf = (href: string): string => credentialsOf(href)[1] ?? '';

export function hostOf(href: string): string {
  const authority = authorityOf(href);
  return slice(authority, indexOf(authority, '@') + 1);
}

export function hostnameOf(href: string): string {
  const host = hostOf(href);
  return slice(host, 0, hostnameEnd(host));
}

export function portOf(href: string): string {
  const host = hostOf(href);
  return slice(host, hostnameEnd(host) + 1);
}

export function pathnameOf(href: string): string {
  const end = pathEnd(href);
  return slice(href, pathStart(href, end), end);
}

/** Without its `?`. */
export function queryOf(href: string): string {
  const end = hashStart(href);
  return slice(href, find(href, '?', 0, end) + 1, end);
}

export function searchOf(href: string): string {
  const query = queryOf(href);
  return query && `?${query}`;
}

export function hashOf(href: string): string {
  const hash = slice(href, hashStart(href));
  return hash === '#' ? '' : hash;
}

export function originOf(href: string): string {
  const protocol = protocolOf(href);
  if (protocol === 'blob:') {
    const inner = engine.parseUrl(pathnameOf(href)) ?? '';
    return /^https?:/.test(inner) ? originOf(inner) : 'null';
  }
  return /^(?:https?|wss?|ftp):/.test(protocol) ? `${protocol}//${hostOf(href)}` : 'null';
}

/** `query` must be escaped already. */
export function withQuery(href: string, query: string): string {
  return slice(href, 0, pathEnd(href)) + (query && `?${query}`) + slice(href, hashStart(href));
}
