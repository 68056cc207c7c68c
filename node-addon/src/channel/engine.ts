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
  unusableImage,
} from '../addon/binding';
import { NO_MESSAGE } from '../protocol/schema';
import type { Turn } from './call';
import { Slot, desk } from './desk';
import { type Wishes, planOf } from './plan';

export interface EngineOptions extends Wishes {
  path: string;
  graceMs: number;
  cpuBudgetMs: number;
}

const NS_PER_MS = 1e6;
// About 30 years, which no sum in the monitor overflows.
const LONGEST_NS = 1e18;

/** For a turn that runs no script. */
const CHORE_NS = 60e9;

const images = new Map<string, ImageHandle>();

/** For each engine with a turn on another thread, what to do when that needs this thread. */
const started = new Map<number, () => void>();
let waker: WakerHandle | undefined;

/** Node runs up to a thousand wake-ups in a row, so a talkative tenant would starve its timers. */
const WAKES_IN_A_ROW = 4;
let wakes = 0;

function wake(id: number): void {
  if (++wakes <= WAKES_IN_A_ROW) {
    started.get(id)?.();
    return;
  }
  setImmediate(() => {
    wakes = 0;
    started.get(id)?.();
  });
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
  readonly #desk = desk();
  #relay: Serve<number> = () => NO_MESSAGE;

  constructor(options: EngineOptions) {
    const { path, isolation, memoryLimit } = options;
    const { codeKey, threads, argument } = planOf(options);
    const context = 'A tenant could not be created';
    const image =
      images.get(path) ?? orThrow(unusableImage(path) ?? binding().openImage(path), context);
    images.set(path, image);
    this.#runner = orThrow(
      binding().create(
        image,
        isolation,
        NATIVE_DIRECTORY,
        memoryLimit,
        Number(codeKey),
        threads,
        argument,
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

  /** The microseconds after which the latest reply's call wants another turn, or 0. */
  get delayUs(): number {
    return this.#desk.slots[Slot.delayUs] ?? 0;
  }

  /** `serve` gets the host calls of every turn. */
  connect(serve: Serve): void {
    const shared = this.#desk;
    this.#relay = (kind, message, a, b, c) =>
      shared.put(serve(kind, shared.take(message), a, b, c));
  }

  /** While a turn is started, only `serve` may call this. A chore has no `timeoutMs`. */
  send(turn: Turn, timeoutMs: number | undefined, nested: boolean): Reply {
    // A worker that is being terminated finds out only by trying to run a function.
    const message = this.#prepare(turn, timeoutMs, !isMainThread, nested);
    return this.#desk.take(binding().send(this.#runner, message, this.#relay));
  }

  /** `onReady` should call `wait`. */
  start(turn: Turn, timeoutMs: number | undefined, onReady: () => void): Failure | undefined {
    waker ??= binding().createWaker(wake);
    const message = this.#prepare(turn, timeoutMs, false, false);
    const failure = binding().start(this.#runner, message, waker, this.id);
    if (!failure) binding().hold(waker, started.set(this.id, onReady).size);
    return failure;
  }

  /** Serves the started turn, and returns its reply if it ends within `ms`. */
  wait(ms: number): Reply | undefined {
    const timeoutNs = Math.max(0, ms * NS_PER_MS);
    const reply = this.#desk.take(binding().wait(this.#runner, timeoutNs, this.#relay));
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

  #prepare(
    turn: Turn,
    timeoutMs: number | undefined,
    polled: boolean,
    nested: boolean,
  ): Uint8Array {
    const { slots } = this.#desk;
    const { graceMs, cpuBudgetMs } = this.#options;
    const chore = timeoutMs === undefined;
    slots[Slot.request] = turn.request;
    slots[Slot.call] = turn.call.id;
    slots[Slot.argument] = turn.argument;
    slots[Slot.timeoutNs] = chore ? CHORE_NS : nanoseconds(timeoutMs);
    slots[Slot.graceNs] = nanoseconds(graceMs);
    slots[Slot.cpuLimitNs] = chore ? 0 : nanoseconds(this.#cpuBaseMs + cpuBudgetMs);
    slots[Slot.polled] = Number(polled);
    slots[Slot.nested] = Number(nested);
    return this.#desk.put(turn.message);
  }
}
