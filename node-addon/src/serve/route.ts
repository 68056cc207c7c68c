// Which tenant a request is for, and its URL as that tenant sees it. A proxy in front may allow
// a request for one tenant and not for another, so one that proxies read in different ways is for none.
import type { IncomingMessage } from 'node:http';
import type { Client } from './forwarded';
import type { Site } from './site';
import type { Sites } from './sites';
import type { Target } from './target';

export interface Route {
  site: Site;
  url: string;
  prefix: string;
  client: Client;
  /** The site that has made the request, if one has. */
  caller?: string;
}

/** A name with a top-level domain, and not an address. */
const DOMAIN_NAME = /\.[a-z][\w-]*$/;
const TWO_DOTS = /(?:\.|%2e){2}/i;
/** A letter, a digit or one of `-._~`, escaped. Some proxies decode these before they match a path. */
const NEEDLESS_ESCAPE = /%(?:2[de]|3\d|[46][1-9a-f]|[57][\da]|5f|7e)/i;
/** What ends a segment: by RFC 3986, for nginx, and for proxies that decode a backslash too. */
const SEPARATORS = [/\//, /\/|%2f/i, /\/|%2f|%5c/i];

/** Whether `..` takes `path` above its start, for a proxy that merges slashes or one that does not. */
function climbsOut(path: string): boolean {
  if (!TWO_DOTS.test(path)) return false;
  const dotted = path.replace(/%2e/gi, '.');
  return SEPARATORS.some((separator) => {
    let depth = 0;
    for (const segment of dotted.split(separator)) {
      if (segment === '..') depth--;
      else if (segment !== '' && segment !== '.') depth++;
      if (depth < 0) return true;
    }
    return false;
  });
}

/** The first segment, decoded. It is empty if that is in doubt, or the path does not stay under it. */
function nameIn(path: string, prefix: string): string {
  if (climbsOut(path.slice(prefix.length))) return '';
  if (!prefix.includes('%')) return prefix.slice(1);
  try {
    return NEEDLESS_ESCAPE.test(prefix) ? '' : decodeURIComponent(prefix.slice(1));
  } catch {
    return '';
  }
}

/** Undefined if the request is for no tenant. `suffix` is the server's domain, after a dot. */
export function routeOf(
  request: IncomingMessage,
  { url, hostname, path, client }: Target,
  suffix: string,
  sites: Sites,
): Route | undefined {
  if (!path) return undefined;
  let site = DOMAIN_NAME.test(hostname) ? sites.find(hostname) : undefined;
  if (site ?? hostname.endsWith(suffix)) {
    // No path on one tenant's host name leads to another.
    site ??= sites.find(hostname.slice(0, -suffix.length));
    return site && { site, url: url.origin + url.pathname + url.search, prefix: '', client };
  }
  const end = path.indexOf('/', 1);
  const prefix = end < 0 ? path : path.slice(0, end);
  site = sites.find(nameIn(path, prefix));
  const rest = url.pathname.slice(prefix.length) || '/';
  const mount = (request as { baseUrl?: string }).baseUrl ?? '';
  return site && { site, url: url.origin + rest + url.search, prefix: mount + prefix, client };
}
