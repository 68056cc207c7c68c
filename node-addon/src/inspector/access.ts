// Keeps web pages out. A page can make its browser send requests to a port of this machine, and can have
// its own name resolve to 127.0.0.1. But it cannot choose the Host or the Origin that the browser sends.
import type { IncomingMessage } from 'node:http';
import { isIPv4, isIPv6 } from 'node:net';

/** As in Node: `localhost`, or an address that is routable and that no resolver could take for a name. */
export function isAllowedHost(header: string): boolean {
  const host = header.replace(/:\d*$/, '');
  const inBrackets = /^\[([^%]*)\]$/.exec(host)?.[1];
  if (inBrackets !== undefined) return isIPv6(inBrackets) && /[^0:.]/.test(inBrackets);
  return (
    header === '' || host.toLowerCase() === 'localhost' || (isIPv4(host) && !host.startsWith('0.'))
  );
}

export function isAllowed({
  method,
  headersDistinct: { host = [], origin = [] },
}: IncomingMessage): boolean {
  return (
    method === 'GET' &&
    host.length <= 1 &&
    host.every(isAllowedHost) &&
    origin.every((each) => /^(chrome-)?devtools:\/\//.test(each))
  );
}
