import { fileURLToPath } from 'node:url';
import { types } from 'node:util';
import {
  type DomainHandle,
  type Failure,
  NATIVE_DIRECTORY,
  Status,
  binding,
  errorOf,
  orThrow,
  unusableImage,
} from '../addon/binding';
import { type NativeDecide, domainBinding } from './binding';
import { DonkyError } from '../base/errors';
import { DENY, type Filter, PATH, compileFilter, refusePromise } from './filter';
import { type Isolation, resolveIsolation } from '../addon/isolation';
import { retrying } from '../addon/limits';
import { type Rule, check, checkOptions, wholeNumber } from '../base/check';
import { SHARE_RULES, type ShareOptions, TENANT_RULES, defaultIsolation } from '../tenant/options';
import type { TenantStats } from '../tenant/stats';
import { SharedBuffer, grant } from './shared-buffer';
import { WORD_COUNT, type Word, type Words, packWords, unpackWords } from './words';

/** Serves `donky_call_host()`. If it throws, the domain ends and `callSync` throws the same. */
// eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- it need not return anything
export type HostEntry = (args: Words, domain: Domain) => Word | readonly Word[] | void;

export interface DomainOptions {
  /** By default the environment variable DONKY_ISOLATION, or else `auto`. */
  isolation?: Isolation | 'auto' | undefined;
  /** For all that the domain can write, but the host's buffers. 1 to 65536; 128 by default. */
  memoryMb?: number | undefined;
  /** For each call; 5000 by default. `Infinity` is none. A domain that overruns it is ended. */
  timeoutMs?: number | undefined;
  /** How many threads it may start; none by default. */
  maxThreads?: number | undefined;
  /** How many domains, keys and regions it may create; none by default. */
  maxObjects?: number | undefined;
  /** What the domain can call during `callSync`, by entry number. */
  host?: Record<number, HostEntry> | undefined;
  /** Which files it may use; none by default. */
  filter?: Filter | null | undefined;
}

/** What `Domain.stats()` returns. */
export type DomainStats = Omit<TenantStats, 'hostMemoryBytes' | 'cpuMs'>;

const DOMAIN_RULES: Record<keyof DomainOptions, Rule> = {
  isolation: TENANT_RULES.isolation,
  memoryMb: wholeNumber(1, 65536),
  timeoutMs: TENANT_RULES.timeoutMs,
  maxThreads: wholeNumber(0, 1024),
  maxObjects: wholeNumber(0, 2 ** 20),
  host: {
    type: 'object',
    expected: 'an object of entry numbers and functions',
    holds: (host: object) =>
      Object.entries(host).every(
        ([entry, serve]) => /^\d{1,10}$/.test(entry) && typeof serve === 'function',
      ),
  },
  filter: {
    type: ['object', 'function', 'not a record'],
    expected: 'an object, an array or a function',
  },
};
const ENTRY = wholeNumber(0, 2 ** 32 - 2);
const BRIDGE_LENGTH = wholeNumber(0, 128 * 1024);
const CALL_RULES = { timeoutMs: DOMAIN_RULES.timeoutMs };
/** Some 146 years, which is as good as no limit and still fits the monitor's clock. */
const MAX_NANOSECONDS = 2 ** 62;

let domainCount = 0;

function nanoseconds(milliseconds: number): number {
  return Math.min(Math.ceil(milliseconds * 1e6), MAX_NANOSECONDS);
}

function must(result: true | Failure, context: string): void {
  orThrow(result, context, 'domain');
}

/**
 * A private instance of an image, which is a native program, in its own memory-protection domain.
 *
 * A timeout, a fault or running out of memory throws a {@link DonkyError} and ends the domain.
 */
export class Domain {
  /** The backend in use, with `auto` resolved. */
  readonly isolation: Isolation;
  /** Missing until the image has started. */
  readonly #handle: DomainHandle;
  readonly #number = ++domainCount;
  readonly #memoryLimit: number;
  readonly #timeoutMs: number;
  readonly #host: Record<number, HostEntry>;
  /** Keeps them from being collected. */
  readonly #buffers = new Set<SharedBuffer>();
  #sweepAt = 16;
  #filter: NativeDecide | undefined;
  #deciding = false;
  /** What a host entry or the filter threw, on its way to the caller. */
  #thrown: [unknown] | undefined;
  #started = false;
  #calls = 0;

  /** Runs `image`, a path, as far as `donky_serve()`. */
  constructor(image: string | URL, options: DomainOptions = {}) {
    const path = image instanceof URL ? fileURLToPath(image) : image;
    check('The image', path, PATH);
    checkOptions(options, DOMAIN_RULES);
    this.isolation = resolveIsolation(options.isolation ?? defaultIsolation());
    this.#memoryLimit = (options.memoryMb ?? 128) * 2 ** 20;
    this.#timeoutMs = options.timeoutMs ?? 5000;
    this.#host = { ...options.host };
    const { native, decide } = compileFilter(options.filter ?? null, this.#number);
    this.#filter = decide;
    const config = {
      isolation: this.isolation,
      helpers: NATIVE_DIRECTORY,
      memoryLimit: this.#memoryLimit,
      maxThreads: options.maxThreads ?? 0,
      maxObjects: options.maxObjects ?? 0,
      // A limit that suits a short call may not suit loading a program.
      timeoutNs: nanoseconds(Math.max(this.#timeoutMs, 5000)),
    };
    const created = retrying(() =>
      domainBinding().createDomain(path, config, native, this.#number, this.#decide),
    );
    if ('status' in created) {
      this.#rethrow();
      throw errorOf(unusableImage(path) ?? created, 'A domain could not be created', 'domain');
    }
    this.#handle = created;
    this.#started = true;
    if (this.#thrown) this.dispose();
    this.#rethrow();
  }

  /** Whether the domain has ended, by `dispose()` or by a failure. */
  get disposed(): boolean {
    return !binding().isAlive(this.#handle);
  }

  /** Calls an entry with up to six words, and returns its six. */
  callSync(
    entry: number,
    args: readonly Word[] = [],
    options?: { timeoutMs?: number | undefined },
  ): Words {
    check('The entry', entry, ENTRY);
    if (!Array.isArray(args)) throw new TypeError('The arguments must be an array');
    checkOptions(options, CALL_RULES);
    if (this.#deciding) {
      throw new DonkyError('ERR_DONKY_BUSY', 'A domain cannot be called from its own filter');
    }
    const words = new BigInt64Array(WORD_COUNT);
    packWords('An argument', args, words);
    const timeoutMs = options?.timeoutMs ?? this.#timeoutMs;
    const timeoutNs = timeoutMs === Infinity ? 0 : nanoseconds(timeoutMs);
    const serve = (called: number) => {
      this.#serve(called, words);
    };
    this.#calls++;
    const result = domainBinding().callDomain(
      this.#handle,
      entry,
      words,
      timeoutNs,
      serve,
      this.#number,
      this.#decide,
    );
    this.#rethrow();
    must(result, 'The call could not be made');
    return unpackWords(words);
  }

  /** Copies up to 128 KiB to the start of `donky_bridge_data()`. A string goes as UTF-8. Returns how many. */
  writeBridge(data: Uint8Array | string): number {
    const bytes = typeof data === 'string' ? Buffer.from(data) : data;
    if (!types.isUint8Array(bytes))
      throw new TypeError('The data must be a Uint8Array or a string');
    check("The data's length", bytes.length, BRIDGE_LENGTH);
    must(domainBinding().writeBridge(this.#handle, bytes), 'The bridge could not be written');
    return bytes.length;
  }

  /** Returns a copy of the start of `donky_bridge_data()`. */
  readBridge(length: number | bigint): Uint8Array {
    const size = typeof length === 'bigint' ? Number(length) : length;
    check('The length', size, BRIDGE_LENGTH);
    const bytes = new Uint8Array(size);
    must(domainBinding().readBridge(this.#handle, bytes), 'The bridge could not be read');
    return bytes;
  }

  /** Lets the domain attach `buffer`, read-only by default, or changes what it may do with it. */
  share(buffer: SharedBuffer, options?: ShareOptions): void {
    if (!(buffer instanceof SharedBuffer)) throw new TypeError('Only a SharedBuffer can be shared');
    checkOptions(options, SHARE_RULES);
    this.#assertAlive();
    grant(buffer, this.#handle, options?.writable ? 'write' : 'read');
    if (this.#buffers.add(buffer).size < this.#sweepAt) return;
    for (const held of this.#buffers) if (held.disposed) this.#buffers.delete(held);
    this.#sweepAt = 2 * this.#buffers.size + 16;
  }

  /** Takes `buffer` back. From then on the domain faults if it touches it. */
  unshare(buffer: SharedBuffer): void {
    if (!(buffer instanceof SharedBuffer)) throw new TypeError('Only a SharedBuffer can be shared');
    if (this.#buffers.delete(buffer) && !buffer.disposed && !this.disposed) {
      grant(buffer, this.#handle, 'none');
    }
  }

  /** Replaces the filter. `null` denies everything. */
  setFilter(filter: Filter | null): void {
    const { native, decide } = compileFilter(filter, this.#number);
    this.#assertAlive();
    must(domainBinding().setFilter(this.#handle, native), 'The filter could not be set');
    this.#filter = decide;
  }

  /** Saves the domain's own memory for `reset()`. It must have no `maxThreads` or `maxObjects`. */
  checkpoint(): void {
    must(domainBinding().checkpointDomain(this.#handle), 'No checkpoint could be made');
  }

  /** Returns the domain to its checkpoint, and closes its files. */
  reset(): void {
    must(domainBinding().resetDomain(this.#handle), 'The domain could not be reset');
  }

  /** From the monitor's own count. It works after the domain has ended, too. */
  stats(): DomainStats {
    const { memoryBytes, peakMemoryBytes, systemCalls, deniedSystemCalls } = binding().stats(
      this.#handle,
    );
    return {
      memoryBytes,
      peakMemoryBytes,
      memoryLimitBytes: this.#memoryLimit,
      calls: this.#calls,
      systemCalls,
      deniedSystemCalls,
    };
  }

  /** Ends the domain and frees its memory. It is safe to call at any time, and again. */
  dispose(): void {
    binding().end(this.#handle, Status.disposed, 'has been disposed');
    this.#buffers.clear();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #assertAlive(): void {
    if (this.disposed) throw new DonkyError('ERR_DONKY_DISPOSED', 'The domain has ended');
  }

  #serve(entry: number, words: BigInt64Array): void {
    const serve = this.#host[entry];
    if (!serve) {
      binding().end(
        this.#handle,
        Status.fault,
        `called entry ${String(entry)}, which the host does not have`,
      );
      return;
    }
    try {
      const result: unknown = serve(unpackWords(words), this) ?? [];
      refusePromise('A host entry', result);
      packWords(
        "A host entry's result",
        (Array.isArray(result) ? result : [result]) as Word[],
        words,
      );
    } catch (error) {
      this.#abandon(error, 'a host entry');
    }
  }

  readonly #decide: NativeDecide = (...request) => {
    if (!this.#filter || this.#thrown) return DENY;
    this.#deciding = true;
    try {
      return this.#filter(...request);
    } catch (error) {
      this.#abandon(error, 'its filter');
      return DENY;
    } finally {
      this.#deciding = false;
    }
  };

  /** Native code cannot be unwound, and must not go on with an answer that nobody gave. */
  #abandon(error: unknown, who: string): void {
    this.#thrown = [error];
    if (this.#started)
      binding().end(this.#handle, Status.disposed, `was ended, because ${who} threw`);
  }

  #rethrow(): void {
    const thrown = this.#thrown;
    this.#thrown = undefined;
    if (thrown) throw thrown[0];
  }
}
