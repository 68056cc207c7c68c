// Serves a folder of tenants, inside any of Node's HTTP servers.
import { statSync } from 'node:fs';
// eslint-disable-next-line @typescript-eslint/ban-ts-comment -- it is for the declarations
/** @ts-ignore A program that serves nothing need not have Node's types. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../base/clock';
import { type Isolation, resolveIsolation } from '../addon/isolation';
import { TEXT, check, checkOptions } from '../base/check';
import { defaultIsolation } from '../tenant/options';
import { engineOf } from '../tenant/tenant';
import { HANDLER_RULES, type HandlerOptions, defaultTotalMemory } from './config';
import { Exchange, refuse } from './exchange';
import { Fleet } from './fleet';
import { logTo, printRecord } from './log';
import { Metrics } from './metrics';
import { type Route, routesOf } from './route';
import { Site, type Surroundings } from './site';
import { isSite } from './version';

export interface Handler {
  /** A valid request that is for no tenant goes to `next`, or without that gets a 404. */
  (request: IncomingMessage, response: ServerResponse, next?: () => void): void;
  /** The backend in use, with `auto` resolved. */
  readonly isolation: Isolation;
  /** In Prometheus's text format. */
  metrics(): Promise<string>;
  /** Settles when no tenant has a request or a `waitUntil` left. */
  idle(): Promise<void>;
  /** Ends every tenant. Requests in progress, and later ones, get a 503. */
  close(): void;
}

const SWEEP_MS = 250;
/** As nginx logs a client that left before its response was whole. */
const CLIENT_GONE = 499;

/** Each subfolder of `directory` is a tenant, whose entry has `export default { fetch }`. */
export function createHandler(directory: string, options: HandlerOptions = {}): Handler {
  check('The directory', directory, TEXT);
  checkOptions(options, HANDLER_RULES);
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) {
    throw new Error(`There is no folder ${directory}`);
  }
  const root = resolve(directory);
  const { defaults, codeCache, totalMemoryMb, idleMs = 60_000, logRequests = true } = options;
  const domain = (options.domain ?? 'localhost').toLowerCase();
  const isolation = resolveIsolation(options.isolation ?? defaultIsolation());
  const sites = new Map<string, Site>();
  const loads = () => [...sites.values()].map(({ load }) => load);
  const log = logTo(options.log ?? printRecord);
  const metrics = new Metrics(loads);
  const fleet = new Fleet(totalMemoryMb ? totalMemoryMb * 2 ** 20 : defaultTotalMemory(), idleMs);
  const around: Surroundings = {
    tenantOptions: { isolation, codeCache, ...engineOf(options) },
    defaults,
    fleet,
    metrics,
    log,
  };
  let closed = false;

  const sweeper = setInterval(() => {
    fleet.sweep();
    for (const site of sites.values()) if (site.unused) sites.delete(site.name);
  }, SWEEP_MS).unref();

  function siteOf({ name }: Route): Site | undefined {
    if (!sites.has(name) && isSite(join(root, name))) {
      sites.set(name, new Site(name, join(root, name), around));
    }
    return sites.get(name);
  }

  function serve(
    site: Site,
    route: Route,
    request: IncomingMessage,
    response: ServerResponse,
  ): void {
    const began = now();
    const tenant = site.name;
    const exchange = new Exchange(request, response, route.url, route.prefix);
    void exchange.closed.then((gone) => {
      const ms = now() - began;
      const status = gone && !response.headersSent ? CLIENT_GONE : response.statusCode;
      metrics.requests.inc({ tenant, status: `${String(Math.floor(status / 100))}xx` });
      metrics.seconds.observe({ tenant }, ms / 1000);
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
        ...(gone && { incomplete: true }),
      });
    });
    if (closed) exchange.fail(503);
    else if (request.method === 'TRACE') exchange.fail(501);
    else site.accept(exchange);
  }

  function handle(request: IncomingMessage, response: ServerResponse, next?: () => void): void {
    const routes = routesOf(request, domain);
    if (!routes) {
      refuse(response, 400);
      return;
    }
    for (const route of routes) {
      const site = siteOf(route);
      if (!site) continue;
      serve(site, route, request, response);
      return;
    }
    if (next) next();
    else refuse(response, 404);
  }

  return Object.assign(handle, {
    isolation,
    metrics: () => metrics.registry.metrics(),
    async idle() {
      while (loads().some(({ active, queued }) => active + queued > 0)) await sleep(20);
    },
    close() {
      closed = true;
      clearInterval(sweeper);
      for (const site of sites.values()) site.close();
    },
  });
}
