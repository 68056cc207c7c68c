// Serves a tenant's calls to the host.
import { types } from 'node:util';
import { LEVELS, type Level, MAX_LINE_LENGTH, describeThrown, lineWriter } from './console';
import type { TenantOptions } from './options';
import { failureOf, outcomeOf } from './outcome';
import { CONSOLE_FUNCTION, HostCall } from './protocol';
import { decode } from './values/decode';
import type { ExportFunction, HostFunction } from './values/encode';
import { MalformedMessage } from './values/reader';

const MAX_ARGUMENTS = 65535;

export class Host {
  readonly #functions: HostFunction[] = [];
  readonly #onRejection: (reason: unknown) => void;

  constructor(options: TenantOptions) {
    const write = lineWriter(options.console);
    this.#functions[CONSOLE_FUNCTION] = (level, line) => {
      if (!LEVELS.includes(level as Level) || typeof line !== 'string') {
        throw new TypeError('console was given something other than a line of text');
      }
      write(level as Level, line.slice(0, MAX_LINE_LENGTH));
    };
    this.#onRejection =
      options.onUnhandledRejection ??
      ((reason) => {
        write('error', `Uncaught (in promise) ${describeThrown(reason)}`);
      });
  }

  readonly export: ExportFunction = (fn, holder) =>
    this.#functions.push((...args) => {
      const result: unknown = Reflect.apply(fn, holder, args);
      if (!types.isPromise(result)) return result;
      // Nobody can wait for it, and its rejection must not end the host.
      result.catch(() => undefined);
      throw new TypeError(
        `The host function ${fn.name} returned a promise, but must be synchronous.`,
      );
    }) - 1;

  /** Throws MalformedMessage, what `onUnhandledRejection` throws, or a stack overflow. */
  serve(call: number, message: Buffer, timeoutMs: number): Buffer {
    let values: unknown[];
    try {
      values = decode(message, timeoutMs);
    } catch (error) {
      if (error instanceof MalformedMessage) throw error;
      if (call === HostCall.rejection) this.#onRejection(error);
      return outcomeOf(() => {
        throw error;
      });
    }
    if (call === HostCall.rejection) {
      this.#onRejection(failureOf(values));
      return outcomeOf(() => undefined);
    }
    const [number, args] = values;
    const fn = typeof number === 'number' ? this.#functions[number] : undefined;
    if (call !== HostCall.function || !fn || !Array.isArray(args)) throw new MalformedMessage();
    return outcomeOf(() => {
      if (args.length > MAX_ARGUMENTS)
        throw new RangeError('A host function takes at most 65535 arguments.');
      return fn(...(args as unknown[]));
    });
  }
}
