// What a tenant can reach of the host: its functions, and the handler for what it leaves uncaught.
import { types } from 'node:util';
import { Account } from '../channel/account';
import type { Result } from '../channel/call';
import type { ChannelHost, HostFunction } from '../channel/calls';
import {
  LEVELS,
  type Level,
  MAX_LINE_LENGTH,
  Printer,
  type TenantConsole,
  describeThrown,
} from './console';
import type { SharedBuffer } from '../domain/shared-buffer';
import type { DonkyError } from '../base/errors';
import { HandleTable } from '../base/handle-table';
import type { FetchOptions } from '../http/options';
import { httpServices } from '../http/services';
import type { HttpStream } from '../http/stream';
import { undici } from '../http/client';
import type { Prepare } from '../modules/code-cache';
import { ModuleServer } from '../modules/server';
import type { ModuleResolver } from '../modules/source';
import { Service } from '../protocol/schema';
import type { HostFunction as UserFunction } from '../values/encode';
import { MalformedMessage } from '../values/reader';

export interface HostSettings {
  readonly console: TenantConsole | false | undefined;
  readonly onUnhandledRejection: ((reason: unknown) => void) | undefined;
  readonly modules: ModuleResolver | undefined;
  readonly prepare: Prepare | undefined;
  /** Without it, the tenant has no `fetch`. */
  readonly fetch: FetchOptions | undefined;
}

/** A function of the user's, and its `this`. */
type Export = readonly [UserFunction, holder: unknown];

/** What the numbers in a snapshot stand for. A clone's own numbers come after them. */
export interface SavedHost {
  readonly exports: readonly Export[];
  readonly lastStream: number;
}

export type Shares = ReadonlyMap<SharedBuffer, 'read' | 'write'>;

const SERVICES = Object.keys(Service).length;
const NO_SHARES: Shares = new Map();
const NOTHING_SAVED: SavedHost = { exports: [], lastStream: 0 };

/** A host may have thousands of idle tenants, so each part is made when it is first used. */
export class Host implements ChannelHost {
  readonly account: Account;
  readonly printer: Printer;
  /** The tenant's shared buffers, which must not be collected while it may run. */
  shares = NO_SHARES;
  readonly #settings: HostSettings;
  readonly #saved: SavedHost;
  readonly #exports: Export[] = [];
  /** By number, those that the tenant has asked for. */
  readonly #functions: (HostFunction | undefined)[] = [];
  #streams: HandleTable<HttpStream> | undefined;

  constructor(settings: HostSettings, memoryLimit: number, saved = NOTHING_SAVED) {
    this.account = new Account(memoryLimit);
    this.printer = new Printer(settings.console);
    this.#settings = settings;
    this.#saved = saved;
    // Loading it would take a good part of the first request's time limit.
    if (settings.fetch?.allowedOrigins.length) undici();
  }

  get streams(): HandleTable<HttpStream> {
    return (this.#streams ??= new HandleTable(this.#saved.lastStream));
  }

  /** Returns the number by which the tenant calls `fn`. */
  export(fn: UserFunction, holder: unknown): number {
    return SERVICES + this.#saved.exports.length + this.#exports.push([fn, holder]) - 1;
  }

  save(): SavedHost {
    const { exports, lastStream } = this.#saved;
    return {
      exports: [...exports, ...this.#exports],
      lastStream: this.#streams?.last ?? lastStream,
    };
  }

  get congested(): boolean {
    return this.printer.congested;
  }

  functionAt(number: number): HostFunction {
    const fn = this.#functions[number] ?? this.#make(number);
    if (!fn) throw new MalformedMessage();
    return fn;
  }

  /** Passes on what a script threw and nothing caught. */
  report(result: Result): void {
    const reason = 'error' in result ? result.error : undefined;
    const handler = this.#settings.onUnhandledRejection;
    try {
      if (handler) handler(reason);
      else this.printer.write('error', `Uncaught ${describeThrown(reason)}`);
    } catch (error) {
      // The console is full or broken, and the script that could be told has finished.
      if (!handler) return;
      // What the handler throws is the host's own uncaught exception, and no call's.
      process.nextTick(() => {
        throw error;
      });
    }
  }

  reportFailure(error: DonkyError): void {
    // The channel is in the middle of a step, and the handler may call the tenant.
    process.nextTick(() => {
      this.report({ error });
    });
  }

  /** `number` is hostile. */
  #make(number: number): HostFunction | undefined {
    const inherited = this.#saved.exports;
    const index = number - SERVICES;
    const found = inherited[index] ?? this.#exports[index - inherited.length];
    if (found) {
      const [fn, holder] = found;
      const run = (args: unknown[]): unknown => Reflect.apply(fn, holder, args);
      this.#functions[number] = { run, isAsync: types.isAsyncFunction(fn) };
    } else if (index < 0 && !this.#functions[Service.console]) {
      this.#makeServices();
    }
    return this.#functions[number];
  }

  #makeServices(): void {
    const { modules: resolver, prepare, fetch } = this.#settings;
    const modules = new ModuleServer(resolver, prepare);
    const http = httpServices(this.streams, this.account, fetch);
    const services: Record<
      Exclude<keyof typeof Service, 'exit' | 'handle' | 'inspect' | 'loadMap' | 'timeLeft'>,
      HostFunction['run']
    > = {
      console: ([level, line, unfinished]) => {
        if (!LEVELS.includes(level as Level) || typeof line !== 'string') {
          throw new TypeError('console was given something other than a line of text');
        }
        this.printer.write(level as Level, line.slice(0, MAX_LINE_LENGTH), unfinished === true);
      },
      resolve: (args) => modules.resolve(args),
      loadMany: (args, call) => modules.loadMany(args, this.account, call),
      load: (args, call) => modules.load(args, this.account, call),
      readModule: (args) => modules.read(args),
      ...http,
    };
    for (const [name, run] of Object.entries(services)) {
      this.#functions[Service[name as keyof typeof Service]] = { run, neverWaits: name in http };
    }
  }
}
