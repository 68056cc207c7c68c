// A tenant's domain: its making, its counts, its checkpoint and its end.
import {
  type Counts,
  type DomainHandle,
  type Failure,
  type ImageHandle,
  NATIVE_DIRECTORY,
  Status,
  binding,
  errorOf,
  orThrow,
  unusableImage,
} from '../addon/binding';
import { retrying, retryingLater } from '../addon/limits';
import { Semaphore } from '../base/semaphore';
import { type ChannelHandle, type SnapshotHandle, callBuffer } from './binding';
import { type EngineOptions, configOf } from './config';
import { listen } from './doorbell';

const NS_PER_MS = 1e6;
const NOT_CREATED = 'A tenant could not be created';
const NOT_CHANGED = {
  checkpoint: 'A checkpoint could not be taken',
  reset: 'The tenant could not be reset',
};

const images = new Map<string, ImageHandle>();
/** Files and DNS need the rest of libuv's pool. */
const poolThreads = new Semaphore(2);

function argumentsOf(options: EngineOptions) {
  const { path, isolation, memoryLimit, graceMs, snapshot, keyGroup = '' } = options;
  const config = configOf(options);
  const image =
    images.get(path) ?? orThrow(unusableImage(path) ?? binding().openImage(path), NOT_CREATED);
  images.set(path, image);
  listen();
  const numbers = { memoryLimit, codeKey: Number(config.codeKey), graceNs: graceMs * NS_PER_MS };
  return [
    image,
    { ...config, ...numbers, isolation, snapshot, keyGroup, helpers: NATIVE_DIRECTORY },
  ] as const;
}

/** Its clones go on, and so does a start that has begun. */
export function freeSnapshot(snapshot: SnapshotHandle): void {
  callBuffer().native.freeSnapshot(snapshot);
}

export class Engine {
  readonly handle: ChannelHandle;
  readonly domain: DomainHandle;
  readonly id: number;
  /** The domain's CPU time at which turns are stopped. */
  cpuLimitMs = Infinity;
  /** The domain's CPU time at its last reset. */
  #cpuBaseMs = 0;
  #ending = false;
  #excusesWaits = false;

  constructor(
    readonly options: EngineOptions,
    created = retrying(() => callBuffer().native.create(...argumentsOf(options), 0)),
  ) {
    this.handle = orThrow(created, NOT_CREATED);
    this.domain = callBuffer().native.domainOf(this.handle);
    this.id = binding().id(this.domain);
  }

  /** As the constructor, but the event loop goes on meanwhile. */
  static async start(options: EngineOptions): Promise<Engine> {
    const create = () => callBuffer().native.create(...argumentsOf(options), 1);
    return new Engine(options, await poolThreads.hold(() => retryingLater(create)));
  }

  get alive(): boolean {
    return !this.#ending && binding().isAlive(this.domain);
  }

  get overBudget(): boolean {
    return this.cpuLimitMs !== Infinity && this.cpuMs >= this.cpuLimitMs;
  }

  /** The domain's total. */
  get cpuMs(): number {
    return binding().stats(this.domain).cpuNs / NS_PER_MS;
  }

  counts(): Omit<Counts, 'cpuNs'> & { cpuMs: number } {
    const { cpuNs, ...counts } = binding().stats(this.domain);
    return { ...counts, cpuMs: cpuNs / NS_PER_MS - this.#cpuBaseMs };
  }

  /** From now on, the time in which a reply waits for the event loop counts against no deadline. */
  excuseWaits(): void {
    if (!this.#excusesWaits) callBuffer().native.excuseWaits(this.handle);
    this.#excusesWaits = true;
  }

  /** How much later that has made the addon's deadlines, since this was last asked. */
  takeExcusedMs(): number {
    return this.#excusesWaits ? callBuffer().native.takeExcusedNs(this.handle) / NS_PER_MS : 0;
  }

  /** Starts the CPU budget, and leaves all the time so far out of the count. */
  restartCpuCount(): void {
    this.#cpuBaseMs = this.cpuMs;
    this.cpuLimitMs = this.#cpuBaseMs + this.options.cpuBudgetMs;
  }

  /** The CPU time that the domain takes during `action` is neither limited nor counted. */
  uncounted<T>(action: () => T): T {
    const { cpuLimitMs, cpuMs } = this;
    this.cpuLimitMs = Infinity;
    try {
      return action();
    } finally {
      const spent = this.cpuMs - cpuMs;
      this.#cpuBaseMs += spent;
      this.cpuLimitMs = cpuLimitMs + spent;
    }
  }

  /** With `later`, the event loop goes on meanwhile. */
  change(change: keyof typeof NOT_CHANGED, later: boolean): Promise<void> | undefined {
    const { native } = callBuffer();
    const check = (failure: Failure | 0): undefined => {
      if (failure) throw errorOf(failure, NOT_CHANGED[change]);
    };
    // A reset that fails has ended the domain.
    const retries = change === 'checkpoint';
    if (!later) {
      const now = () => native[change](this.handle, 0);
      check(retries ? retrying(now) : now());
      return;
    }
    const soon = () => native[change](this.handle, 1);
    return poolThreads.hold(() => (retries ? retryingLater(soon) : soon())).then(check);
  }

  /** As for a checkpoint, the engine must be at rest, with no thread of its own. */
  snapshot(later: boolean): SnapshotHandle | Promise<SnapshotHandle> {
    const { native } = callBuffer();
    const check = (taken: SnapshotHandle | Failure) =>
      orThrow(taken, 'A snapshot could not be taken');
    if (!later) return check(retrying(() => native.snapshot(this.handle, 0)));
    return poolThreads.hold(() => retryingLater(() => native.snapshot(this.handle, 1))).then(check);
  }

  end(status: keyof typeof Status, message: string): void {
    if (!this.#ending) binding().end(this.domain, Status[status], message);
  }

  /** For an engine that has ended, once its calls have too. */
  closeRings(): void {
    callBuffer().native.closeRings(this.handle);
  }

  /** Freeing a large tenant takes tens of milliseconds, so this leaves it to another thread. */
  disposeLater(): void {
    if (!this.alive) return;
    this.#ending = true;
    void poolThreads.hold(() => callBuffer().native.dispose(this.handle, 1));
  }
}
