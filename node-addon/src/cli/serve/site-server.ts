// The HTTP server of one process: its handler, its connections, and their draining.
import type { Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../../base/clock';
import { CodeCache } from '../../modules/code-cache';
import { type BindingsModule, bindingsOf, loadBindings } from '../../serve/bindings';
import type { HandlerOptions } from '../../serve/config';
import { type Handler, startHandler } from '../../serve/handler';
import type * as Inspecting from '../../serve/inspection';
import { type Log, logTo, printRecord } from '../../serve/log';
import type { Metrics } from '../../serve/metrics';
import { createServerFor } from '../../serve/server';
import { rehearse } from '../../serve/rehearsal/run';
import { printable } from '../../tenant/console';
import { CLOSE_MS, type ServeSettings, type Service } from './service';
import { within } from './within';

/** How long a connection with no request stays open when draining, for one that is on its way. */
const LINGER_MS = 500;
/** How long a stream of events may go on, if the drain has twice that. */
const GRACE_MS = 5000;
const POLL_MS = 5;
const BINDINGS_LOAD_MS = 60_000;

/** Node's `closeIdleConnections` spares a connection that has sent nothing, or half a head. */
type Connection = Socket & { _httpMessage?: ServerResponse | null; parser?: object | null };

function listenForDebuggers(options: Inspecting.InspectionOptions): Promise<Inspecting.Inspection> {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- most servers need never load it
  const { Inspection } = require('../../serve/inspection') as typeof Inspecting;
  // The address is a secret, so it stays out of the log.
  return Inspection.open(options, (name, url) => {
    console.error(printable(`Debugger listening on ${url} for ${name}`));
  });
}

async function loadInTime(file: string): Promise<BindingsModule> {
  const module = await within(BINDINGS_LOAD_MS, loadBindings(file));
  if (!module) throw new Error(`The bindings module ${file} did not load within a minute`);
  return module;
}

/** The same bindings, but a scheduled event waits for `open`, and runs only if that gives true. */
function claimingAfter(open: Promise<boolean>, module: BindingsModule | undefined): BindingsModule {
  const given = bindingsOf(module);
  return { ...module, claimSchedule: async (claim) => (await open) && given.claimSchedule(claim) };
}

export class SiteServer implements Service {
  readonly server: Server;
  readonly ready = true;
  readonly #handler: Handler;
  readonly #log: Log;
  readonly #connections = new Set<Connection>();
  #setOpen: ((open: boolean) => void) | undefined;
  #draining = false;
  /** Whether the handler has been without work in the drain. */
  #wasIdle = false;
  #closed: Promise<void> | undefined;

  private constructor(
    directory: string,
    private readonly options: HandlerOptions,
    private readonly inspection: Inspecting.Inspection | undefined,
  ) {
    this.#log = logTo(options.log ?? printRecord);
    const open = new Promise<boolean>((resolve) => (this.#setOpen = resolve));
    const bindings = claimingAfter(open, options.bindings as BindingsModule | undefined);
    const handler = startHandler(directory, { ...options, bindings }, inspection);
    this.#handler = handler;
    inspection?.refresh();
    this.server = createServerFor((request, response) => {
      if (this.#draining) response.setHeader('connection', 'close');
      handler(request, response);
    });
    this.server.on('upgrade', handler.upgrade).on('connection', (socket) => {
      // The handler gives back a connection whose upgrade it has declined.
      if (this.#connections.has(socket)) return;
      this.#connections.add(socket.on('close', () => this.#connections.delete(socket)));
    });
  }

  static async start(settings: ServeSettings): Promise<SiteServer> {
    const { directory, options, bindingsFile, cacheDirectory, inspect } = settings;
    const codeCache =
      cacheDirectory === undefined ? undefined : new CodeCache({ directory: cacheDirectory });
    const bindings = bindingsFile === undefined ? undefined : await loadInTime(bindingsFile);
    const inspection = inspect && (await listenForDebuggers(inspect));
    const server = new SiteServer(directory, { ...options, codeCache, bindings }, inspection);
    await server.#handler.ready;
    await rehearse(options);
    return server;
  }

  get isolation(): string {
    return this.#handler.isolation;
  }

  get figures(): Metrics {
    return this.#handler.figures;
  }

  metrics(): Promise<string> {
    return this.#handler.metrics();
  }

  open(): void {
    this.#setOpen?.(true);
  }

  beginDrain(): void {
    this.#setOpen?.(false);
    this.#draining = true;
    for (const { _httpMessage: response } of this.#connections) {
      if (response && !response.headersSent) response.shouldKeepAlive = false;
    }
    // A paused request would never finish.
    this.inspection?.close();
  }

  async drain(timeoutMs: number): Promise<boolean> {
    this.beginDrain();
    this.#handler.drain(Math.min(GRACE_MS, Math.floor(timeoutMs / 2)));
    const lingerMs = Math.min(LINGER_MS, timeoutMs / 2);
    const quietSince = new WeakMap<Connection, number>();
    // What had arrived by the timer's time is read before the immediate runs, however late that is.
    const timer = setInterval(() => {
      setImmediate(this.#closeQuiet.bind(this, quietSince, now(), lingerMs));
    }, lingerMs / 10);
    const drained = (await within(Math.max(timeoutMs, 4 * POLL_MS), this.#finish())) ?? false;
    clearInterval(timer);
    if (!drained) this.#fail('Requests were left when --drain-timeout-ms ran out');
    await this.close();
    return drained;
  }

  close(): Promise<void> {
    return (this.#closed ??= this.#close());
  }

  async #finish(): Promise<true> {
    await this.#handler.idle();
    this.#wasIdle = true;
    while (this.#connections.size > 0) {
      await sleep(POLL_MS);
      await this.#handler.idle();
    }
    return true;
  }

  /** An upgraded connection has no parser. It is the handler's to end, while that has work left. */
  #closeQuiet(quietSince: WeakMap<Connection, number>, time: number, lingerMs: number): void {
    for (const connection of this.#connections) {
      const since = quietSince.get(connection);
      if (connection._httpMessage || !(connection.parser || this.#wasIdle)) {
        quietSince.delete(connection);
      } else if (since === undefined) quietSince.set(connection, now());
      else if (time >= since + lingerMs) this.#connections.delete(connection.destroy());
    }
  }

  async #close(): Promise<void> {
    this.inspection?.close();
    const cached = this.options.codeCache?.flush().catch((error: unknown) => {
      this.#fail(`The code cache could not be written: ${(error as Error).message}`);
    });
    const closed = this.#handler.close();
    // Their requests are logged when they have closed.
    const ends = [...this.#connections].map(
      (connection) => new Promise((resolve) => connection.once('close', resolve).destroy()),
    );
    if (!(await within(CLOSE_MS, Promise.all([cached, closed, ...ends])))) {
      this.#fail("The bindings module's close() or the code cache took too long to finish");
    }
  }

  #fail(message: string): void {
    this.#log('error', 'error', { message });
  }
}
