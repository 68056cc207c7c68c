// The HTTP client behind tenants' `fetch`. A host wraps its own clients to add trace headers, tokens,
// client certificates and proxies, none of which is for a tenant. So this one is a private copy of
// undici, which shares nothing with the others in the process (build/lib/vendor.mjs).
import type * as Dns from 'node:dns';
import type { LookupFunction, Socket } from 'node:net';
import type { Readable } from 'node:stream';
import type * as Tls from 'node:tls';
import type * as Undici from 'undici';
import { isPublic } from './addresses';

/** The addresses that a request may go to. */
export type Reach = 'any' | 'public';

export interface Outgoing {
  url: URL;
  method: string;
  /** Names and values in turn. */
  headers: string[];
  body: Uint8Array | Readable | null;
  signal: AbortSignal;
  /** In milliseconds. undici checks them, and has 300 seconds for each by default. */
  headersTimeout: number | undefined;
  bodyTimeout: number | undefined;
}

export interface Incoming {
  statusCode: number;
  statusText: string;
  headers: string[];
  body: Readable;
}

type Library = Pick<typeof Undici, 'Agent' | 'Client' | 'Pool' | 'buildConnector'> & {
  request: (this: Undici.Dispatcher, options: object) => Promise<Incoming>;
  badPorts: Set<string>;
};
type Connector = Undici.buildConnector.connector;

/** Past this many open connections to the origins of wildcards, none is kept for reuse. */
const MAX_KEPT = 256;

/* eslint-disable @typescript-eslint/no-require-imports -- most hosts need never load these */
let loaded: Library | undefined;
/** @internal Loading takes longer than a turn of the event loop should, so call it in advance. */
export const undici = (): Library => (loaded ??= require('../vendor/undici.js') as Library);
const tls = (): typeof Tls => require('node:tls') as typeof Tls;
const dns = (): typeof Dns => require('node:dns') as typeof Dns;
/* eslint-enable @typescript-eslint/no-require-imports */

/** A failure whose message has nothing of the host's, so that a tenant may see it. */
export class FetchError extends TypeError {
  declare code?: string;

  constructor(message: string, code?: unknown) {
    super(message);
    if (typeof code === 'string') this.code = code;
  }
}

export const denied = (message: string) => new FetchError(message, 'ERR_DONKY_DENIED');
const notPublic = () => denied('fetch may not reach that host, which has no public address');

/** Node connects to what this gives, so a second answer from DNS cannot differ from the checked one. */
const lookUpPublic: LookupFunction = (hostname, options, done) => {
  dns().lookup(hostname, { ...options, all: true }, (error, found) => {
    const allowed = error ? [] : found.filter(({ address }) => isPublic(address));
    if (!allowed[0]) done(error ?? notPublic(), '');
    else if (options.all) done(null, allowed);
    else done(null, allowed[0].address, allowed[0].family);
  });
};

/** The host's code may have wrapped `net.connect` or `tls.connect`, and changed their options. */
function faultOf(socket: Socket | Tls.TLSSocket, reach: Reach): Error | undefined {
  if (reach === 'public' && !isPublic(socket.remoteAddress ?? '')) return notPublic();
  const certified = 'encrypted' in socket && Object.keys(socket.getCertificate() ?? {}).length > 0;
  return certified ? denied('fetch failed') : undefined;
}

/**
 * undici forgets an origin only when a connection fails or closes. A request that it refuses makes
 * none, so that is reported as a failure too, or a tenant could fill the heap with origins.
 */
function clientFor(origin: string | URL, options: object): Undici.Pool {
  const client = new (undici().Pool)(origin, options);
  queueMicrotask(() => {
    if (client.stats.size === 0)
      client.emit('connectionError', new URL(origin), [], new Error() as never);
  });
  return client;
}

/** Each reach has a pool of its own, so that no connection passes from one to the other. */
class Pool {
  open = 0;
  readonly agent: Undici.Agent;

  constructor(reach: Reach) {
    const { Agent, buildConnector } = undici();
    // An address in a URL needs no lookup. origins.ts has checked it.
    const common = reach === 'public' ? { lookup: lookUpPublic } : {};
    const plain = buildConnector(common);
    let secure: Connector | undefined;
    const connect: Connector = (options, done) => {
      const connector =
        options.protocol === 'https:'
          ? // Given a context, Node ignores any certificate that a wrapper of tls.connect() adds.
            (secure ??= buildConnector({ ...common, secureContext: tls().createSecureContext() }))
          : plain;
      connector(options, (error, socket) => {
        const fault = error ?? faultOf(socket, reach);
        if (fault) {
          socket?.destroy();
          done(fault, null);
        } else if (socket) {
          this.open++;
          done(
            null,
            socket.once('close', () => this.open--),
          );
        }
      });
    };
    this.agent = new Agent({ connect, factory: clientFor });
  }
}

const pools: Partial<Record<Reach, Pool>> = {};

export function send(reach: Reach, { url, ...request }: Outgoing): Promise<Incoming> {
  const { agent, open } = (pools[reach] ??= new Pool(reach));
  return undici().request.call(agent, {
    ...request,
    origin: url.origin,
    path: url.pathname + url.search,
    responseHeaders: 'raw',
    // A tenant can invent origins without end, and each idle connection takes a file descriptor.
    ...(reach === 'public' && open >= MAX_KEPT && { reset: true }),
  });
}
