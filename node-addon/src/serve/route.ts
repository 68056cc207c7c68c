// Which tenants a request could be for, and its URL as each would see it.
import type { IncomingMessage } from 'node:http';
import { unescape } from 'node:querystring';
import type { TLSSocket } from 'node:tls';

export interface Route {
  name: string;
  url: string;
  prefix: string;
}

const HOST = /^(?:[\w.-]+|\[[\da-f:.]+\])(?::\d*)?$/i;

/** A folder's own name, and not a hidden one. */
function isName(name: string): boolean {
  return /^[^./\0][^/\0]*$/.test(name) && name !== 'node_modules';
}

/** In order of precedence. Undefined if the request has no valid URL. */
export function routesOf(request: IncomingMessage, domain: string): Route[] | undefined {
  const { url: target = '', headers, socket } = request;
  const host = headers.host ?? 'localhost';
  const scheme = (socket as Partial<TLSSocket>).encrypted ? 'https' : 'http';
  const text = target.startsWith('/') ? `${scheme}://${host}${target}` : target;
  if (!HOST.test(host) || !/^https?:/i.test(text) || !URL.canParse(text)) return undefined;
  const { origin, hostname, pathname, search } = new URL(text);

  const routes: Route[] = [];
  const whole = { url: origin + pathname + search, prefix: '' };
  if (/\.[a-z][\w-]*$/.test(hostname)) routes.push({ name: hostname, ...whole });
  if (hostname.endsWith(`.${domain}`)) {
    // No path on one tenant's host name leads to another.
    routes.push({ name: hostname.slice(0, -domain.length - 1), ...whole });
  } else {
    const [prefix = ''] = /^\/[^/]*/.exec(pathname) ?? [];
    const rest = pathname.slice(prefix.length) || '/';
    const mount = (request as { baseUrl?: string }).baseUrl ?? '';
    routes.push({
      name: unescape(prefix.slice(1)),
      url: origin + rest + search,
      prefix: mount + prefix,
    });
  }
  return routes.filter(({ name }) => isName(name));
}
