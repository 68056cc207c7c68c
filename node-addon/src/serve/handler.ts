// Serves a folder of tenants, inside any of Node's HTTP servers.
import { statSync } from 'node:fs';
// eslint-disable-next-line @typescript-eslint/ban-ts-comment -- it is for the declarations
/** @ts-ignore A program that serves nothing need not have Node's types. */
import type { IncomingMessage, ServerResponse } from 'node:http';
// eslint-disable-next-line @typescript-eslint/ban-ts-comment -- likewise
/** @ts-ignore */
import type { Duplex } from 'node:stream';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../base/clock';
import { type Isolation, resolveIsolation } from '../addon/isolation';
import { TEXT, check, checkOptions, wholeNumber } from '../base/check';
import { undici } from '../http/client';
import { MAX_HEADERS } from '../http/head';
import { defaultIsolation } from '../tenant/options';
import { binderOf } from './binder';
import { bindingsOf } from './bindings';
import { HANDLER_RULES, type HandlerOptions } from './config';
import { Exchange } from './exchange';
import { refuse } from './reply';
import { Clients } from './forwarded';
import type { Inspection } from './inspection';
import { logTo, printRecord } from './log';
import { Metrics } from './metrics';
import { awaitTurn } from './pipelining';
import { inviteBody } from './request-body';
import { type Route, routeOf } from './route';
import { Scheduler } from './scheduler';
import { Sites } from './sites';
import { LastResponse, OpenSockets, SocketExchange } from './socket-exchange';
import { targetOf } from './target';
import { takeUpgrade } from './upgrade';

export interface Handler {
  /** A valid request that is for no tenant goes to `next`, or without that gets a 404. */
  (request: IncomingMessage, response: ServerResponse, next?: () => void): void;
  /** For the server's 'upgrade' event, which WebSockets need. `next` is as above. */
  upgrade: (request: IncomingMessage, socket: Duplex, head: Uint8Array, next?: () => void) => void;
  /** The backend in use, with `auto` resolved. */
  readonly isolation: Isolation;
  /** In Prometheus's text format. */
  metrics(): Promise<string>;
  /** @internal */
  readonly figures: Metrics;
  /** @internal Settles when the spare engines have started. */
  readonly ready: Promise<void>;
  /**
   * For a server that is stopping. No further cron runs, WebSockets are closed, and event streams end
   * after `graceMs`, which is 5,000 by default. Other requests go on.
   */
  drain(graceMs?: number): void;
  /** Settles when no tenant has a request or a `waitUntil` left. */
  idle(): Promise<void>;
  /**
   * Ends every tenant at once. Requests in progress, and later ones, get a 503. It settles when the
   * `close()` of the bindings has, and never rejects.
   */
  close(): Promise<void>;
}

/** As nginx logs a client that left before its response was whole. */
const CLIENT_GONE = 499;

/** Each subfolder of `directory` is a tenant, whose entry has `export default { fetch }`. */
export function createHandler(directory: string, options: HandlerOptions = {}): Handler {
  return startHandler(directory, options, undefined);
}

/** @internal */
export function startHandler(
  directory: string,
  options: HandlerOptions,
  inspection: Inspection | undefined,
): Handler {
  check('The directory', directory, TEXT);
  checkOptions(options, HANDLER_RULES);
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) {
    throw new Error(`There is no folder ${directory}`);
  }
  const clients = new Clients(options.trustProxy);
  const bindings = bindingsOf(options.bindings);
  const root = resolve(directory);
  const { logRequests = true } = options;
  const suffix = `.${(options.domain ?? 'localhost').toLowerCase()}`;
  const isolation = resolveIsolation(options.isolation ?? defaultIsolation());
  const log = logTo(options.log ?? printRecord);
  const metrics = new Metrics(() => sites.loads(), root);
  const sites: Sites = new Sites(root, options, {
    isolation,
    metrics,
    log,
    inspection,
    bind: binderOf(bindings.envOf, { find: (name) => sites.find(name), serve }),
  });
  const scheduler =
    options.crons === false
      ? undefined
      : new Scheduler(root, options.defaults, { sites, bindings, metrics, log });
  const sockets = new OpenSockets();
  let closed: Promise<void> | undefined;
  undici();

  function serve(route: Route, request: IncomingMessage, response: ServerResponse): Exchange {
    const began = now();
    const tenant = route.site.name;
    const Kind = response instanceof LastResponse && response.sockets ? SocketExchange : Exchange;
    const exchange = new Kind(request, response, route, (gone) => {
      const ms = now() - began;
      const status = gone && !response.headersSent ? CLIENT_GONE : response.statusCode;
      metrics.countRequest(tenant, status, ms / 1000);
      if (!logRequests) return;
      // A query often holds secrets.
      const path = request.url?.split('?', 1)[0];
      const { method } = request;
      log('info', 'request', {
        tenant,
        method,
        path,
        status,
        ms: Math.round(ms * 10) / 10,
        ...(route.caller !== undefined && { caller: route.caller }),
        ...(gone && { incomplete: true }),
      });
    });
    if (closed) exchange.fail(503);
    else if (request.method === 'TRACE') exchange.fail(501);
    else route.site.accept(exchange);
    return exchange;
  }

  function handle(request: IncomingMessage, response: ServerResponse, next?: () => void): void {
    if (!response.socket) {
      awaitTurn(request.socket, response, handle.bind(undefined, request, response, next));
      return;
    }
    if (request.rawHeaders.length > 2 * MAX_HEADERS) {
      refuse(response, 431);
      return;
    }
    const target = targetOf(request, clients.of(request));
    const route = target && routeOf(request, target, suffix, sites);
    if (route) {
      serve(route, request, response);
    } else if (target && next) {
      inviteBody(response);
      next();
    } else {
      refuse(response, target ? 404 : 400);
    }
  }

  return Object.assign(handle, {
    upgrade(request: IncomingMessage, socket: Duplex, head: Uint8Array, next?: () => void) {
      const target = next && targetOf(request, clients.of(request));
      if (target && !routeOf(request, target, suffix, sites)) next();
      else takeUpgrade([request, socket, head], sockets, handle);
    },
    isolation,
    metrics: () => metrics.text(),
    figures: metrics,
    ready: sites.ready,
    drain(graceMs = 5000) {
      check('graceMs', graceMs, wholeNumber(0, 86_400_000));
      scheduler?.stop();
      sockets.drain();
      sites.drain(graceMs);
    },
    async idle() {
      const busy = (): boolean => sites.loads().some(({ active, queued }) => active + queued > 0);
      while (busy() || scheduler?.claiming) await sleep(20);
    },
    close() {
      scheduler?.stop();
      sockets.drain();
      sites.close();
      return (closed ??= bindings.close(log));
    },
  });
}
