// What a tenant can reach of the host: its functions, and the handler for what it leaves uncaught.
import { types } from 'node:util';
import { Account } from '../channel/account';
import type { Result } from '../channel/call';
import type { ChannelHost, HostFunction } from '../channel/calls';
import { LEVELS, type Level, MAX_LINE_LENGTH, Printer, describeThrown } from './console';
import type { SharedBuffer } from '../domain/shared-buffer';
import type { DonkyError } from '../base/errors';
import { HandleTable } from '../base/handle-table';
import { httpServices } from '../http/services';
import type { HttpStream } from '../http/stream';
import type { ModuleServer } from '../modules/server';
import type { TenantOptions } from './options';
import { Service } from '../protocol/schema';
import type { ExportFunction } from '../values/encode';
import { MalformedMessage } from '../values/reader';

export class Host implements ChannelHost {
  readonly account: Account;
  readonly printer: Printer;
  /** The tenant's shared buffers, which must not be collected while it may run. */
  shares = new Map<SharedBuffer, 'read' | 'write'>();
  readonly streams = new HandleTable<HttpStream>();
  readonly #functions: HostFunction[] = [];
  readonly #onUncaught: ((reason: unknown) => void) | undefined;

  constructor(options: TenantOptions, modules: ModuleServer, memoryLimit: number) {
    this.account = new Account(memoryLimit);
    this.printer = new Printer(options.console);
    this.#onUncaught = options.onUnhandledRejection;
    const http = httpServices(this.streams, this.account, options.fetch?.allowedOrigins ?? []);
    const services: Record<keyof typeof Service, HostFunction['run']> = {
      console: ([level, line]) => {
        if (!LEVELS.includes(level as Level) || typeof line !== 'string') {
          throw new TypeError('console was given something other than a line of text');
        }
        this.printer.write(level as Level, line.slice(0, MAX_LINE_LENGTH));
      },
      resolve: (args) => modules.resolve(args),
      load: (args, call) => modules.load(args, this.account, call),
      readModule: (args) => modules.read(args),
      ...http,
    };
    for (const [name, run] of Object.entries(services)) {
      this.#functions[Service[name as keyof typeof Service]] = { run, neverWaits: name in http };
    }
  }

  readonly export: ExportFunction = (fn, holder) =>
    this.#functions.push({
      run: (args) => Reflect.apply(fn, holder, args),
      isAsync: types.isAsyncFunction(fn),
    }) - 1;

  get congested(): boolean {
    return this.printer.congested;
  }

  functionAt(number: number): HostFunction {
    const fn = this.#functions[number];
    if (!fn) throw new MalformedMessage();
    return fn;
  }

  /** Passes on what a script threw and nothing caught. */
  report(result: Result): void {
    const reason = 'error' in result ? result.error : undefined;
    try {
      if (this.#onUncaught) this.#onUncaught(reason);
      else this.printer.write('error', `Uncaught ${describeThrown(reason)}`);
    } catch (error) {
      // The console is full or broken, and the script that could be told has finished.
      if (!this.#onUncaught) return;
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
}
