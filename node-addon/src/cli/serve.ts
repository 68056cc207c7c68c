// `donky serve`: the handler on one port, the orchestrator's routes on another, and draining.
import { once } from 'node:events';
import { type Server, type ServerResponse, createServer } from 'node:http';
import { type AddressInfo, Server as NetServer } from 'node:net';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { HandlerOptions } from '../serve/config';
import { refuse } from '../serve/exchange';
import { type Handler, startHandler } from '../serve/handler';
import type * as Inspecting from '../serve/inspection';
import { logTo, printRecord } from '../serve/log';
import { printable } from '../tenant/console';

export interface ListenOptions {
  host: string;
  port: number;
  adminPort: number;
  drainDelayMs: number;
  drainTimeoutMs: number;
}

/** Longer than a balancer keeps an idle connection, so that it is the one to close it. */
const KEEP_ALIVE_MS = 75_000;
/** How long an idle connection stays open when draining, for a request that is on its way. */
const LINGER_MS = 500;
const BACKLOG = 4096;

async function listen(server: Server, host: string, port: number): Promise<string> {
  await once(server.listen({ host, port, backlog: BACKLOG }), 'listening');
  const bound = server.address() as AddressInfo;
  const address = bound.family === 'IPv6' ? `[${bound.address}]` : bound.address;
  return `http://${address}:${String(bound.port)}`;
}

async function answerAdmin(response: ServerResponse, handler: Handler, ready: boolean) {
  const path = response.req.url?.split('?', 1)[0];
  if (path === '/metrics') {
    response.setHeader('content-type', 'text/plain; version=0.0.4; charset=utf-8');
    response.end(await handler.metrics());
  } else if (path === '/readyz') refuse(response, ready ? 200 : 503);
  else refuse(response, path === '/healthz' ? 200 : 404);
}

/** Returns when the last connection has closed. */
async function drain(server: Server): Promise<void> {
  // Closing resets the connections that the kernel holds, so those are taken first.
  let accepted = 0;
  server.on('connection', () => accepted++);
  for (let before = -1; before !== accepted && accepted < BACKLOG;) {
    before = accepted;
    await nextTurn();
    await nextTurn();
  }
  // An HTTP server's own close() drops idle connections at once.
  const closed = once(NetServer.prototype.close.call(server), 'close');
  const timer = setInterval(() => {
    server.closeIdleConnections();
  }, LINGER_MS).unref();
  await closed;
  clearInterval(timer);
}

function listenForDebuggers(options: Inspecting.InspectionOptions): Promise<Inspecting.Inspection> {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- most servers need never load it
  const { Inspection } = require('../serve/inspection') as typeof Inspecting;
  // The address is a secret, so it stays out of the log.
  return Inspection.open(options, (name, url) => {
    console.error(printable(`Debugger listening on ${url} for ${name}`));
  });
}

/** Returns the exit status, after SIGTERM or SIGINT. */
export async function serve(
  directory: string,
  options: HandlerOptions,
  at: ListenOptions,
  inspect: Inspecting.InspectionOptions | undefined,
): Promise<number> {
  const log = logTo(printRecord);
  // The server outlives the reader of its log.
  process.stdout.on('error', () => undefined);
  const inspection = inspect && (await listenForDebuggers(inspect));
  const handler = startHandler(directory, options, inspection);
  inspection?.refresh();
  let ready = true;
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    if (!ready) response.setHeader('connection', 'close');
    handler(request, response);
  });
  const admin = createServer((_, response) => void answerAdmin(response, handler, ready));
  const signals = ['SIGTERM', 'SIGINT'].map((name) => once(process, name));
  try {
    const url = await listen(server, at.host, at.port);
    const adminUrl = await listen(admin, at.host, at.adminPort);
    // Such as having no descriptor for a connection.
    for (const each of [server, admin]) {
      each.on('error', ({ message }) => {
        log('error', 'error', { message });
      });
    }
    log('info', 'listening', { url, adminUrl, isolation: handler.isolation });
    await Promise.race(signals);

    ready = false;
    // A paused request would never finish.
    inspection?.close();
    log('info', 'draining', {});
    await sleep(at.drainDelayMs);
    const drained = await Promise.race([
      drain(server)
        .then(() => handler.idle())
        .then(() => true),
      sleep(at.drainTimeoutMs, false, { ref: false }),
    ]);
    if (!drained)
      log('error', 'error', { message: 'Requests were left when --drain-timeout-ms ran out' });
    await options.codeCache?.flush();
    return drained ? 0 : 1;
  } finally {
    inspection?.close();
    handler.close();
    for (const each of [server, admin]) each.close().closeAllConnections();
  }
}
