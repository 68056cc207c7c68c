// What `donky serve` runs: the sites in its own process, or workers that each have them.
import type { Server } from 'node:net';
import type { HandlerOptions } from '../../serve/config';
import type { InspectFlags } from '../inspect-flags';

export interface ListenOptions {
  host: string;
  port: number;
  adminPort: number;
  drainDelayMs: number;
  drainTimeoutMs: number;
}

/** What the command line says. */
export interface ServeSettings extends ListenOptions {
  directory: string;
  options: HandlerOptions;
  bindingsFile: string | undefined;
  cacheDirectory: string | undefined;
  inspect: InspectFlags | undefined;
  workers: number;
  /** The command line itself, for workers to read again. */
  args: string[];
}

export interface Service {
  /** It takes the connections. The caller opens and closes its port. */
  readonly server: Server;
  readonly isolation: string;
  /** Whether a connection that came now would be served. */
  readonly ready: boolean;
  metrics(): Promise<string>;
  /** The ports are open. No cron runs before this, so a server that fails to start has run none. */
  open(): void;
  /** From now on, each response closes its connection. */
  beginDrain(): void;
  /** Gives the requests `timeoutMs` to finish, and then closes. Returns whether nothing was cut off. */
  drain(timeoutMs: number): Promise<boolean>;
  close(): Promise<void>;
}

/** How long the bindings module's `close` and the writing of the code cache may take. */
export const CLOSE_MS = 5000;
