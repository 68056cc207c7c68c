// Who a request is from, and by which scheme it came. Sites read these from headers, which a client can
// send too. So the server drops every header that makes such a claim, and adds its own.
import type { IncomingMessage } from 'node:http';
import { type Socket, isIP } from 'node:net';
import type { TLSSocket } from 'node:tls';
import type ProxyAddr from 'proxy-addr';
import type { Fields } from '../protocol/http';
import type { HandlerOptions } from './config';

const anyOf = (names: string[]): RegExp =>
  // Servers that give headers to CGI take an underscore for a hyphen.
  RegExp(`^(?:${names.join('|').replaceAll('-', '[-_]')})$`);

/** A proxy passes on what it does not set itself, so these are dropped even if it is trusted. */
const ADDRESS_AND_SCHEME = [
  'forwarded(?:-for)?',
  'x-forwarded(?:-(?:for|prefix|proto|protocol|scheme|ssl))?',
  'x-original-forwarded-for',
  '(?:x-|x-cluster-|true-|fastly-|fly-)?client-ip',
  'x-(?:real-ip|scheme|url-scheme|envoy-external-address)',
  'cf-(?:connecting-ip|connecting-ipv6|pseudo-ipv4|visitor)',
  'cloudfront-(?:viewer-address|forwarded-proto)',
  'front-end-https',
  // HTTP/2's `:scheme` and its like, which are not headers.
  ':.*',
];
const FROM_PROXY = anyOf(ADDRESS_AND_SCHEME);
/** The names of the headers that a site can believe, because only the server or its proxy sets them. */
export const VOUCHED = anyOf([...ADDRESS_AND_SCHEME, 'x-forwarded-.*', 'cf-ip.*']);

export interface Client {
  secure: boolean;
  /** Matches the names of the request's headers that the site does not get. */
  dropped: RegExp;
  /** What it gets in their place. */
  fields: Fields;
}

/** Whether `address` is a proxy. The peer is hop 0. On a Unix socket, its address is empty. */
type Trust = (address: string, hop: number) => boolean;

function trustOf(given: HandlerOptions['trustProxy'] = false): Trust {
  if (typeof given === 'boolean' || typeof given === 'number') {
    const hops = Number(given);
    if (Number.isInteger(hops) && hops >= 0) return (_, hop) => hop < hops;
    throw new RangeError(`trustProxy must be a whole number of hops, not ${String(hops)}`);
  }
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- most servers need never load it
  const { compile } = require('../vendor/proxy-addr.js') as typeof ProxyAddr;
  try {
    const subnets = [given].flat().flatMap((list) => list.split(','));
    return compile(subnets.map((subnet) => subnet.trim()));
  } catch (error) {
    const { message } = error as Error;
    throw new TypeError(`trustProxy must be addresses or subnets: ${message}`, { cause: error });
  }
}

/** A server that listens on IPv6 sees an IPv4 peer in this form. */
const unmapped = (address: string): string => address.replace(/^::ffff:(?=\d+\.)/i, '');

/** An entry of `X-Forwarded-For`, to which some proxies add a port. It is empty if it is no address. */
function addressIn(entry: string): string {
  const address = entry.trim().replace(/^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$/, '$1$2');
  return isIP(address) ? unmapped(address) : '';
}

function clientAt(address: string, secure: boolean, dropped: RegExp): Client {
  const lines = ['', `x-forwarded-proto:${secure ? 'https' : 'http'}`];
  if (address) {
    lines.push(`cf-connecting-ip:${address}`, `x-forwarded-for:${address}`, `x-real-ip:${address}`);
  }
  return { secure, dropped, fields: lines.join('\n') };
}

const entriesOf = (header: string | string[] | undefined): string[] =>
  header === undefined ? [] : String(header).split(',');

interface Peer {
  address: string;
  secure: boolean;
  /** Undefined if the peer is a proxy. */
  client: Client | undefined;
}

export class Clients {
  readonly #trusts: Trust;
  readonly #peers = new WeakMap<Socket, Peer>();

  /** Throws if `trustProxy` is not valid. */
  constructor(trustProxy: HandlerOptions['trustProxy']) {
    this.#trusts = trustOf(trustProxy);
  }

  of(request: IncomingMessage): Client {
    const peer = this.#peers.get(request.socket) ?? this.#meet(request.socket);
    return peer.client ?? this.#behind(peer, request);
  }

  #meet(socket: Socket): Peer {
    const address = unmapped(socket.remoteAddress ?? '');
    const secure = (socket as Partial<TLSSocket>).encrypted === true;
    const client = this.#trusts(address, 0) ? undefined : clientAt(address, secure, VOUCHED);
    const peer = { address, secure, client };
    this.#peers.set(socket, peer);
    return peer;
  }

  /** Each proxy adds its own peer at the end of a list, so all that a client can write is further left. */
  #behind({ address, secure }: Peer, { headers }: IncomingMessage): Client {
    const entries = entriesOf(headers['x-forwarded-for']);
    let proxies = 1;
    for (let next; (next = addressIn(entries.pop() ?? '')); proxies++) {
      address = next;
      if (!this.#trusts(address, proxies)) break;
    }
    const schemes = entriesOf(headers['x-forwarded-proto']);
    const scheme = schemes[Math.max(schemes.length - proxies, 0)]?.trim();
    return clientAt(address, scheme ? /^(?:https|wss)$/i.test(scheme) : secure, FROM_PROXY);
  }
}
