import { join } from 'node:path';
import {
  type DomainHandle,
  type ImageHandle,
  NATIVE_DIRECTORY,
  Status,
  binding,
  orThrow,
} from './binding';
import { DonkyError } from './errors';
import { Host } from './host';
import { type Isolation, resolveIsolation } from './isolation';
import {
  CALL_RULES,
  type CallOptions,
  EVAL_RULES,
  type EvalOptions,
  TENANT_RULES,
  type TenantOptions,
  check,
  checkOptions,
  defaultIsolation,
} from './options';
import { failureOf } from './outcome';
import { HostCall, Outcome, Request } from './protocol';
import type { TenantStats } from './stats';
import { decode } from './values/decode';
import { encode } from './values/encode';
import { MalformedMessage } from './values/reader';

/** The key of an option that names another engine, for the containment tests. Not public. */
export const ENGINE = Symbol('engine');

const MALFORMED = 'sent a malformed message';
const SOURCE = { type: 'string', expected: 'a string' };
const DOTTED_NAME = /^(?:[\p{ID_Start}$_][\p{ID_Continue}$]*(?:\.(?!$)|$))+$/u;
const NAME = {
  type: 'string',
  expected: "a function's name, such as 'add' or 'lib.add'",
  holds: (name: string) => DOTTED_NAME.test(name),
};

const images = new Map<string, ImageHandle>();

function createDomain(engine: string, isolation: Isolation, limit: number): DomainHandle {
  const context = 'A tenant could not be created';
  const image = images.get(engine) ?? orThrow(binding().openImage(engine), context);
  images.set(engine, image);
  return orThrow(binding().create(image, isolation, NATIVE_DIRECTORY, limit), context);
}

/**
 * A V8 Isolate in its own memory-protection domain.
 *
 * What the script throws is thrown as a copy, and the tenant lives on. A timeout, a fault or running
 * out of memory throws a {@link DonkyError} and ends the tenant.
 */
export class Tenant {
  /** The backend in use, with `auto` resolved. */
  readonly isolation: Isolation;
  readonly #domain: DomainHandle;
  readonly #host: Host;
  readonly #memoryLimit: number;
  readonly #timeoutMs: number;
  #calls = 0;

  constructor(options: TenantOptions = {}) {
    checkOptions(options, TENANT_RULES);
    this.isolation = resolveIsolation(options.isolation ?? defaultIsolation());
    this.#memoryLimit = (options.memoryMb ?? 128) * 2 ** 20;
    this.#timeoutMs = options.timeoutMs ?? 5000;
    this.#host = new Host(options);
    const globals =
      options.globals && encode([{ ...options.globals }], { exportFunction: this.#host.export });
    const engine =
      (options as { [ENGINE]?: string })[ENGINE] ?? join(NATIVE_DIRECTORY, 'donky-engine');
    this.#domain = createDomain(engine, this.isolation, this.#memoryLimit);
    try {
      // No script has run yet, so this takes only as long as the host's own data makes it.
      if (globals) this.#send(Request.define, globals, Infinity);
    } catch (error) {
      this.dispose();
      throw error;
    }
  }

  /** Whether the tenant has ended, by `dispose()` or by a failure. */
  get disposed(): boolean {
    return !binding().isAlive(this.#domain);
  }

  /**
   * Runs a script, then its promise jobs, and returns a copy of its last value. For a promise, that
   * is what it settled with.
   */
  evalSync(source: string, options?: EvalOptions): unknown {
    check('The source', source, SOURCE);
    checkOptions(options, EVAL_RULES);
    // V8 takes a byte-order mark for a space, and then refuses a shebang after it.
    const script = source.startsWith('\ufeff') ? source.slice(1) : source;
    const message = encode([script, options?.filename ?? '<eval>', options?.discardResult]);
    this.#calls++;
    return this.#send(Request.eval, message, options?.timeoutMs);
  }

  /** Calls one of the tenant's functions, such as `add` or `lib.add`, with copies of `args`. */
  callSync(name: string, args: readonly unknown[] = [], options?: CallOptions): unknown {
    check('The name', name, NAME);
    if (!Array.isArray(args)) throw new TypeError('The arguments must be an array');
    checkOptions(options, CALL_RULES);
    const message = encode([name, args]);
    this.#calls++;
    return this.#send(Request.call, message, options?.timeoutMs);
  }

  /** From the monitor's own count. It works after the tenant has ended, too. */
  stats(): TenantStats {
    return {
      ...binding().stats(this.#domain),
      memoryLimitBytes: this.#memoryLimit,
      calls: this.#calls,
    };
  }

  /** Ends the tenant and frees its memory at once. It is safe to call at any time, and again. */
  dispose(): void {
    binding().end(this.#domain, Status.disposed, 'has been disposed');
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #send(request: number, message: Buffer, timeoutMs = this.#timeoutMs): unknown {
    const timeoutNs = timeoutMs === Infinity ? 0 : Math.ceil(timeoutMs * 1e6);
    // What `onUnhandledRejection` throws waits until the tenant has finished its call.
    const deferred: unknown[] = [];
    const serve = (call: number, bytes: Buffer): Buffer => {
      try {
        return this.#host.serve(call, bytes, timeoutMs);
      } catch (error) {
        if (error instanceof MalformedMessage) this.#endForMalformed();
        else if (call === HostCall.rejection) deferred[0] ??= error;
        else throw error;
        return Buffer.alloc(0);
      }
    };
    const reply = orThrow(
      binding().send(this.#domain, request, message, timeoutNs, serve),
      'The call could not be made',
    );
    if (deferred.length > 0) throw deferred[0];
    try {
      const values = decode(reply, timeoutMs);
      if (values[0] === Outcome.returned) return values[1];
      throw failureOf(values);
    } catch (error) {
      if (!(error instanceof MalformedMessage)) throw error;
      this.#endForMalformed();
      throw new DonkyError('ERR_DONKY_FAULT', `The tenant ${MALFORMED}`);
    }
  }

  #endForMalformed(): void {
    binding().end(this.#domain, Status.fault, MALFORMED);
  }
}
