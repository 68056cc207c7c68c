// One isolate's domain, and the order in which its operations run. Each is a call of one turn.
import { now } from '../base/clock';
import type { Result } from '../channel/call';
import { Account } from '../channel/account';
import type { ChannelHost } from '../channel/calls';
import { Channel } from '../channel/channel';
import { Engine } from '../channel/engine';
import type { HostFunction } from '../channel/calls';
import { DonkyError } from '../base/errors';
import { resolveIsolation } from '../addon/isolation';
import { defaultIsolation } from '../tenant/options';
import { ISOLATE_FUNCTION, RequestKind } from '../protocol/schema';
import { Queue } from '../base/queue';
import { ENGINE, engineOf } from '../tenant/tenant';
import { encode } from '../values/encode';
import { MalformedMessage } from '../values/reader';
import type { ErrorText, Completion } from '../protocol/isolated-vm/transferable';
import type { Wire } from '../protocol/isolated-vm/peer';
import { HOST } from './host-realm';

export interface Job {
  timeout: number | undefined;
  /** Called when its turn has come. */
  toWire(): Wire[];
}

export interface Listener {
  /** For a guest's call, whose arguments are hostile. */
  serve(args: unknown[]): Wire;
  completionOf(reply: Wire): Completion;
  /** Returns false if it should be thrown from the operation that is running. */
  onRejection(reason: unknown): boolean;
  onEnd(): void;
}

const DISPOSED = { name: 'Error', message: 'Isolate is disposed', code: 'ERR_DONKY_DISPOSED' };

/** In isolated-vm's words, which programs look for. None is a RangeError. */
function failureOf({ code, message }: DonkyError, alive: boolean): ErrorText {
  const during = 'Isolate was disposed during execution';
  if (code === 'ERR_DONKY_TIMEOUT') message = 'Script execution timed out.';
  else if (code === 'ERR_DONKY_MEMORY_LIMIT') message = `${during} due to memory limit`;
  else if (code === 'ERR_DONKY_DISPOSED') message = during;
  else if (!alive) message = `${during}: ${message}`;
  return { name: 'Error', message, code };
}

export class Link implements ChannelHost {
  readonly account: Account;
  readonly #engine: Engine;
  readonly #channel: Channel;
  readonly #listener: Listener;
  readonly #entry: HostFunction;
  readonly #queue = new Queue<[Job, (completion: Completion) => void]>();
  #running = false;
  #syncDepth = 0;
  #stray: Completion | undefined;
  #wallMs = 0;
  #runningSince = 0;
  /** Set while the guest waits for the host, with what should run meanwhile. */
  #parked: { visitor?: (() => void) | undefined } | undefined;
  /** Of the guest's call that is being served. */
  deadline = Infinity;

  constructor(memoryLimit: number, options: object, listener: Listener) {
    this.#engine = new Engine({
      path: engineOf(options)[ENGINE],
      isolation: resolveIsolation(defaultIsolation()),
      memoryLimit,
      graceMs: 1000,
      cpuBudgetMs: Infinity,
    });
    this.account = new Account(memoryLimit);
    this.#channel = new Channel(this.#engine, this);
    this.#listener = listener;
    this.#entry = {
      run: (args, call) => {
        this.deadline = call.deadline;
        const visitor = this.#parked?.visitor;
        if (this.#parked) this.#parked.visitor = undefined;
        visitor?.();
        return listener.serve(args);
      },
    };
  }

  get alive(): boolean {
    return this.#engine.alive;
  }

  /** Whether the guest runs on the host's thread. */
  get blocking(): boolean {
    return this.#syncDepth > 0;
  }

  /** Whether the guest is in the middle of a call to the host. */
  get serving(): boolean {
    return this.#channel.serving;
  }

  get idle(): boolean {
    return this.#queue.size === 0;
  }

  get cpuMs(): number {
    return this.#engine.counts().cpuMs;
  }

  get wallMs(): number {
    return this.#wallMs + (this.#running || this.blocking ? now() - this.#runningSince : 0);
  }

  get congested(): boolean {
    return this.#parked !== undefined;
  }

  sync(job: Job): Completion {
    let completion = undefined as Completion | undefined;
    const run = (): void => {
      completion = this.#runSync(job);
    };
    // Its timeout starts when it does. A guest that waits for the host lets it in.
    this.#channel.serveUntil(() => {
      if (this.#parked && !completion) this.#parked.visitor = run;
      return completion !== undefined;
    });
    if (this.#parked) this.#parked.visitor = undefined;
    if (completion) this.#channel.poll();
    return completion ?? this.#runSync(job);
  }

  async(job: Job): Promise<Completion> {
    return new Promise((settle) => {
      this.#queue.push([job, settle]);
      if (!this.#running) void this.#drain();
    });
  }

  /** Leaves the guest's next call unanswered until `event`. */
  park(event: Promise<unknown>): void {
    const parked = (this.#parked = {});
    void event.then(() => {
      if (this.#parked !== parked) return;
      this.#parked = undefined;
      this.#channel.poll();
    });
  }

  dispose(): void {
    this.#channel.dispose();
    this.#listener.onEnd();
  }

  overflow(): void {
    this.#channel.overflow('what the host holds for it');
    this.#listener.onEnd();
  }

  functionAt(number: number): HostFunction {
    if (number !== ISOLATE_FUNCTION) throw new MalformedMessage();
    return this.#entry;
  }

  report(result: Result | undefined): void {
    const reason = result && 'error' in result ? result.error : undefined;
    if (!this.#listener.onRejection(reason)) this.#stray ??= { thrown: HOST.describe(reason) };
  }

  reportFailure(): void {
    if (!this.alive) this.#listener.onEnd();
  }

  #runSync(job: Job): Completion {
    if (!this.alive) return { thrown: DISPOSED };
    const outermost = !this.#running && !this.blocking;
    if (outermost) this.#runningSince = now();
    const nested = this.serving;
    this.#syncDepth++;
    try {
      return this.#conclude(this.#channel.callSync(...this.#open(job)), nested);
    } catch (error) {
      return this.#fail(error);
    } finally {
      this.#syncDepth--;
      if (outermost) this.#wallMs += now() - this.#runningSince;
    }
  }

  async #drain(): Promise<void> {
    if (!this.blocking) this.#runningSince = now();
    this.#running = true;
    // Its timeout must not start while a synchronous call has the isolate.
    if (this.blocking) await Promise.resolve();
    for (let next; (next = this.#queue.shift());) {
      const [job, settle] = next;
      try {
        if (this.alive) settle(this.#conclude(await this.#channel.call(...this.#open(job)), false));
        else settle({ thrown: DISPOSED });
      } catch (error) {
        settle(this.#fail(error));
      }
      this.#parked = undefined;
    }
    this.#running = false;
    this.#wallMs += now() - this.#runningSince;
  }

  #open(job: Job): Parameters<Channel['call']> {
    return [
      { kind: RequestKind.isolate, argument: 0, message: encode('perform', job.toWire()) },
      { timeoutMs: job.timeout ?? Infinity },
    ];
  }

  #conclude(reply: Wire, nested: boolean): Completion {
    const completion = this.#listener.completionOf(reply);
    if (nested) return completion;
    const stray = this.#stray;
    this.#stray = undefined;
    return 'value' in completion ? (stray ?? completion) : completion;
  }

  #fail(error: unknown): Completion {
    this.#stray = undefined;
    this.reportFailure();
    const ours = error instanceof DonkyError;
    return { thrown: ours ? failureOf(error, this.alive) : HOST.describe(error) };
  }
}
