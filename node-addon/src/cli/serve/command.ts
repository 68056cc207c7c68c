// `donky serve`: the sites on one port, the orchestrator's routes on another, and draining.
import { type ServerResponse, createServer } from 'node:http';
import type { Server } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../../base/clock';
import { refuse } from '../../serve/reply';
import { logTo, printRecord } from '../../serve/log';
import { describeFailure } from '../output';
import type * as Primary from '../workers/primary';
import { closePort, openPort } from './port';
import type { ServeSettings, Service } from './service';
import { stopSignal } from './signals';
import { SiteServer } from './site-server';
import { STALL_MS, exit, guardStdio } from './stdio';

const log = logTo(printRecord);

async function listen(server: Server, host: string, port: number): Promise<string> {
  const url = await openPort(server, host, port);
  // Such as having no descriptor for a connection.
  server.on('error', ({ message }) => {
    log('error', 'error', { message });
  });
  return url;
}

async function answerAdmin(response: ServerResponse, service: Service, draining: boolean) {
  const path = response.req.url?.split('?', 1)[0];
  if (path === '/metrics') {
    response.setHeader('content-type', 'text/plain; version=0.0.4; charset=utf-8');
    response.end(await service.metrics());
  } else if (path === '/readyz') refuse(response, service.ready && !draining ? 200 : 503);
  else refuse(response, path === '/healthz' ? 200 : 404);
}

function start(settings: ServeSettings): Promise<Service> {
  if (settings.workers === 1) return SiteServer.start(settings);
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- one process has no use for it
  return (require('../workers/primary') as typeof Primary).Workers.start(settings);
}

/** Ends the process, after SIGTERM or SIGINT or a failure to start. */
export async function serve(settings: ServeSettings): Promise<never> {
  guardStdio();
  const { host, workers, drainDelayMs, drainTimeoutMs } = settings;
  const stopped = stopSignal();
  let draining = false;
  let service: Service | undefined;
  try {
    const started = (service = await Promise.race([start(settings), stopped]));
    if (!started) return await exit(0);
    const admin = createServer((_, response) => void answerAdmin(response, started, draining));
    const url = await listen(started.server, host, settings.port);
    const adminUrl = await listen(admin, host, settings.adminPort);
    log('info', 'listening', { url, adminUrl, isolation: started.isolation, workers });
    started.open();
    await stopped;

    draining = true;
    started.beginDrain();
    log('info', 'draining', {});
    await sleep(drainDelayMs);
    const end = now() + drainTimeoutMs;
    await closePort(started.server);
    const drained = await started.drain(drainTimeoutMs);
    return await exit(drained ? 0 : 1, Math.max(end - now(), STALL_MS));
  } catch (error) {
    console.error(describeFailure(error));
    await service?.close();
    return exit(1);
  }
}
