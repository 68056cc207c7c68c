// Which tenants a request could be for, and its URL as each would see it. A proxy in front may allow
// a request for one tenant and not for another, so one that proxies read in different ways is for none.
import type { IncomingMessage } from 'node:http';
import { targetOf } from './target';

export interface Route {
  name: string;
  url: string;
  prefix: string;
}

const TWO_DOTS = /(?:\.|%2e){2}/i;
/** A letter, a digit or one of `-._~`, escaped. Some proxies decode these before they match a path. */
const NEEDLESS_ESCAPE = /%(?:2[de]|3\d|[46][1-9a-f]|[57][\da]|5f|7e)/i;
/** What ends a segment: by RFC 3986, for nginx, and for proxies that decode a backslash too. */
const SEPARATORS = [/\//, /\/|%2f/i, /\/|%2f|%5c/i];

/** A folder's own name, and not a hidden one. */
function isName(name: string): boolean {
  return /^[^./\\\0][^/\\\0]*$/.test(name) && name !== 'node_modules';
}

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
  if (NEEDLESS_ESCAPE.test(prefix)) return '';
  try {
    return climbsOut(path.slice(prefix.length)) ? '' : decodeURIComponent(prefix.slice(1));
  } catch {
    return '';
  }
}

/** In order of precedence. Undefined if the request is not valid. */
export function routesOf(request: IncomingMessage, domain: string): Route[] | undefined {
  const target = targetOf(request);
  if (!target?.path) return target && [];
  const { url, hostname, path } = target;
  const { origin, pathname, search } = url;

  const routes: Route[] = [];
  const whole = { url: origin + pathname + search, prefix: '' };
  if (/\.[a-z][\w-]*$/.test(hostname)) routes.push({ name: hostname, ...whole });
  if (hostname.endsWith(`.${domain}`)) {
    // No path on one tenant's host name leads to another.
    routes.push({ name: hostname.slice(0, -domain.length - 1), ...whole });
  } else {
    const [prefix = ''] = /^\/[^/]*/.exec(path) ?? [];
    const rest = pathname.slice(prefix.length) || '/';
    const mount = (request as { baseUrl?: string }).baseUrl ?? '';
    routes.push({
      name: nameIn(path, prefix),
      url: origin + rest + search,
      prefix: mount + prefix,
    });
  }
  return routes.filter(({ name }) => isName(name));
}
