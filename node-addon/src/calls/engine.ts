// A tenant's domain, and the running of one turn in it: on this thread, or on another.
import { setImmediate } from 'node:timers';
import { isMainThread } from 'node:worker_threads';
import {
  type Counts,
  type DomainHandle,
  type Failure,
  type ImageHandle,
  NATIVE_DIRECTORY,
  type Reply,
  type RunnerHandle,
  type Serve,
  Status,
  type WakerHandle,
  binding,
  errorOf,
  orThrow,
} from '../binding';
import type { Isolation } from '../isolation';
import type { TenantOptions } from '../options';
import { type Turn, now } from './call';

export interface EngineOptions {
  path: string;
  isolation: Isolation;
  memoryLimit: number;
  graceMs: number;
  cpuBudgetMs: number;
  /** Besides the one that runs scripts. */
  threads?: number | undefined;
  protectCode?: TenantOptions['protectCode'];
}

const NS_PER_MS = 1e6;
// About 30 years, which no sum in the monitor overflows.
const LONGEST_NS = 1e18;

/** For a turn that runs no script. */
const CHORE_NS = 60e9;

const images = new Map<string, ImageHandle>();
const desk = Buffer.allocUnsafeSlow(16 * 1024);
const settings = new Float64Array(desk.buffer, 0, 8);

/** A message on the desk must be read before the next turn or host call. */
function offDesk<T>(message: T | number): T | Buffer {
  if (typeof message !== 'number') return message;
  return desk.subarray(settings.byteLength, settings.byteLength + message);
}

function relayTo(serve: Serve): Serve<number> {
  return (kind, message, a, b, c) => serve(kind, offDesk(message), a, b, c);
}

/** For each engine with a turn on another thread, what to do when that needs this thread. */
const started = new Map<number, () => void>();
let waker: WakerHandle | undefined;

function wake(id: number): void {
  // Node runs up to a thousand wake-ups in a row, so a talkative tenant would starve its timers.
  setImmediate(() => started.get(id)?.());
}

/** 0 is none, so a finite time is at least 1. */
function nanoseconds(ms: number): number {
  return ms === Infinity ? 0 : Math.min(Math.max(1, Math.ceil(ms * NS_PER_MS)), LONGEST_NS);
}

export class Engine {
  /** The domain's. */
  readonly id: number;
  readonly domain: DomainHandle;
  readonly #runner: RunnerHandle;
  readonly #options: EngineOptions;
  /** The domain's CPU time at its last reset. */
  #cpuBaseMs = 0;

  constructor(options: EngineOptions) {
    const { path, isolation, memoryLimit, protectCode = 'all', threads = 0 } = options;
    const context = 'A tenant could not be created';
    const image = images.get(path) ?? orThrow(binding().openImage(path), context);
    images.set(path, image);
    this.#runner = orThrow(
      binding().create(
        image,
        isolation,
        NATIVE_DIRECTORY,
        memoryLimit,
        Number(protectCode === 'all'),
        threads,
      ),
      context,
    );
    this.domain = binding().domainOf(this.#runner);
    this.id = binding().id(this.domain);
    this.#options = options;
  }

  get alive(): boolean {
    return binding().isAlive(this.domain);
  }

  get overBudget(): boolean {
    const { cpuBudgetMs } = this.#options;
    return cpuBudgetMs !== Infinity && this.counts().cpuMs >= cpuBudgetMs;
  }

  counts(): Omit<Counts, 'cpuNs'> & { cpuMs: number } {
    const { cpuNs, ...counts } = binding().stats(this.domain);
    return { ...counts, cpuMs: cpuNs / NS_PER_MS - this.#cpuBaseMs };
  }

  /** Leaves all the CPU time so far out of the count and the budget. */
  restartCpuCount(): void {
    this.#cpuBaseMs += this.counts().cpuMs;
  }

  /** While a turn is started, only `serve` may call this. */
  send(turn: Turn, nested: boolean, serve: Serve, metered = true): Reply {
    // A worker that is being terminated finds out only by trying to run a function.
    this.#prepare(turn, !isMainThread, nested, metered);
    return offDesk(binding().send(this.#runner, desk, turn.message, relayTo(serve)));
  }

  /** `onReady` should call `wait`. */
  start(turn: Turn, onReady: () => void, metered: boolean): Failure | undefined {
    waker ??= binding().createWaker(wake);
    this.#prepare(turn, false, false, metered);
    const failure = binding().start(this.#runner, desk, turn.message, waker, this.id);
    if (!failure) binding().hold(waker, started.set(this.id, onReady).size);
    return failure;
  }

  /** Serves the started turn, and returns its reply if it ends within `ms`. */
  wait(ms: number, serve: Serve): Reply | undefined {
    const reply = offDesk(
      binding().wait(this.#runner, desk, Math.max(0, ms * NS_PER_MS), relayTo(serve)),
    );
    if (reply && waker) {
      started.delete(this.id);
      binding().hold(waker, started.size);
    }
    return reply;
  }

  cancel(): void {
    binding().cancel(this.#runner);
  }

  checkpoint(): void {
    const failure = binding().checkpoint(this.domain);
    if (failure) throw errorOf(failure, 'A checkpoint could not be taken');
  }

  reset(): void {
    const failure = binding().reset(this.domain);
    if (failure) throw errorOf(failure, 'The tenant could not be reset');
  }

  end(status: keyof typeof Status, message: string): void {
    binding().end(this.domain, Status[status], message);
  }

  #prepare(turn: Turn, polled: boolean, nested: boolean, metered: boolean): void {
    settings[0] = turn.request;
    settings[1] = turn.call.id;
    settings[2] = turn.argument;
    settings[3] = metered ? nanoseconds(turn.call.deadline - now()) : CHORE_NS;
    settings[4] = nanoseconds(this.#options.graceMs);
    settings[5] = metered ? nanoseconds(this.#cpuBaseMs + this.#options.cpuBudgetMs) : 0;
    settings[6] = Number(polled);
    settings[7] = Number(nested);
  }
}
