// What a tenant can reach of the host: its functions, and the handler for what it leaves uncaught.
import { Account } from '../channel/account';
import type { Call, Result } from '../channel/call';
import type { ChannelHost, HostFunction } from '../channel/host';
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
import type { Engine } from '../channel/engine';
import type { SavedExports } from '../handles/exports';
import { returnsPromises } from '../handles/grants';
import type { Handles, Owner } from '../handles/handles';
import type * as Lazy from '../handles/receiving';
import { Sending } from '../handles/sending';
import { FIRST_METHOD } from '../protocol/handles';
import type { FetchOptions } from '../http/options';
import { type Peers, httpServices } from '../http/services';
import type { HttpStream } from '../http/stream';
import { undici } from '../http/client';
import type { Debuggee } from '../inspector/debuggee';
import type { Prepare } from '../modules/code-cache';
import { ModuleServer } from '../modules/server';
import type { ModuleResolver } from '../modules/source';
import { Service } from '../protocol/schema';
import type { HostFunction as UserFunction } from '../values/encode';
import { cloneError } from '../values/format';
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
  readonly handles: SavedExports;
}

export type Shares = ReadonlyMap<SharedBuffer, 'read' | 'write'>;

// eslint-disable-next-line @typescript-eslint/no-require-imports -- most hosts need never load it
const load = () => require('../handles/receiving') as typeof Lazy;
let loaded: typeof Lazy | undefined;
const lazy = () => (loaded ??= load());

const SERVICES = Object.keys(Service).length;
const NO_SHARES: Shares = new Map();
const NOTHING_SAVED: SavedHost = {
  exports: [],
  lastStream: 0,
  handles: { grants: new Map(), last: 0 },
};

/** A host may have thousands of idle tenants, so each part is made when it is first used. */
export class Host implements ChannelHost {
  readonly account: Account;
  readonly printer: Printer;
  /** The tenant's shared buffers, which must not be collected while it may run. */
  shares = NO_SHARES;
  /** Set once the tenant has had an inspector. */
  debuggee: Debuggee | undefined;
  /** Set for a site that may call others. */
  peers: Peers | undefined;
  readonly #settings: HostSettings;
  readonly #saved: SavedHost;
  readonly #exports: Export[] = [];
  /** By number, those that the tenant has asked for. */
  readonly #functions: (HostFunction | undefined)[] = [];
  #streams: HandleTable<HttpStream> | undefined;
  #handles: Handles | undefined;
  /** What the tenant has of the host's after a reset. */
  #firstHandles: SavedExports;
  readonly #owner: Owner | undefined;

  /** Without an `owner`, no function or stream can cross. */
  constructor(settings: HostSettings, memoryLimit: number, saved = NOTHING_SAVED, owner?: Owner) {
    this.account = new Account(memoryLimit);
    this.printer = new Printer(settings.console);
    this.#settings = settings;
    this.#saved = saved;
    this.#firstHandles = saved.handles;
    this.#owner = owner;
    // Loading it would take a good part of the first request's time limit.
    if (settings.fetch?.allowedOrigins.length) undici();
  }

  get streams(): HandleTable<HttpStream> {
    return (this.#streams ??= new HandleTable(this.#saved.lastStream));
  }

  get handles(): Handles {
    if (!this.#owner) throw cloneError('No function or stream can cross here.');
    return (this.#handles ??= new (lazy().Handles)(this.#owner, this, this.#firstHandles));
  }

  get handlesIfAny(): Handles | undefined {
    return this.#owner && this.#firstHandles.grants.size > 0 ? this.handles : this.#handles;
  }

  newImporter(call: Call, isResult: boolean): Lazy.Receiving {
    return new (lazy().Receiving)(this, call, isResult, this.peers?.chainOf(call));
  }

  newExporter(call: Call, args: unknown[] | undefined): Sending {
    return new Sending(this, call, args);
  }

  /** What the host has exposed so far will outlive a reset. */
  keepHandles(): void {
    if (this.#handles) this.#firstHandles = this.#handles.exports.save();
  }

  /** `end` says what has happened to the tenant. No later ticket is one of theirs. */
  closeHandles(end: string): void {
    const handles = this.#handles;
    if (!handles) return;
    this.#handles = undefined;
    this.#firstHandles = { ...this.#firstHandles, last: handles.exports.last };
    handles.close(end);
  }

  onEnd(engine: Engine): void {
    this.debuggee?.onEnd();
    // A reset may have replaced it, and a start that fails has no channel.
    const channel = this.#owner?.channel;
    if (channel?.engine === engine) this.closeHandles('has ended');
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
      handles: this.#handles?.exports.save() ?? this.#firstHandles,
    };
  }

  get congested(): boolean {
    return this.printer.congested;
  }

  functionAt(number: number): HostFunction {
    if (number >= FIRST_METHOD) return this.handles.exports.functionAt(number);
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
      this.#functions[number] = { run, isAsync: returnsPromises(fn) };
    } else if (index < 0 && !this.#functions[Service.console]) {
      this.#makeServices();
    }
    return this.#functions[number];
  }

  #makeServices(): void {
    const { modules: resolver, prepare, fetch } = this.#settings;
    const modules = new ModuleServer(resolver, prepare);
    const http = httpServices(this, fetch);
    const services: Record<Exclude<keyof typeof Service, 'exit'>, HostFunction['run']> = {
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
      handle: (args) => this.handles.exchange(args),
      inspect: (args, call) => this.debuggee?.serve(args, call),
      loadMap: (args, call) => modules.loadMap(args, this.account, call),
      timeLeft: (_, call) => call.timeLeftMs,
      ...http,
    };
    for (const [name, run] of Object.entries(services)) {
      this.#functions[Service[name as keyof typeof Service]] = { run, neverWaits: name in http };
    }
  }
}
