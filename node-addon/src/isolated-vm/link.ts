// One isolate's channel, with isolated-vm's rules for it. Each operation is a call of one turn.
//
// The channel owns every deadline, but counts it from when a call is made, and isolated-vm's `timeout`
// counts from when the operation starts to run. So an operation becomes a call only when it can run.
import { now } from '../base/clock';
import type { SnapshotHandle } from '../channel/binding';
import type { Call, Result } from '../channel/call';
import { Account } from '../channel/account';
import type { ChannelHost, HostFunction } from '../channel/calls';
import { Channel, STOP_WORKERS, UNTIMED } from '../channel/channel';
import { Engine } from '../channel/engine';
import { DonkyError } from '../base/errors';
import { resolveIsolation } from '../addon/isolation';
import { ENGINE, defaultIsolation, engineOf } from '../tenant/options';
import { ISOLATE_FUNCTION, RequestKind } from '../protocol/schema';
import { Semaphore } from '../base/semaphore';
import { encode } from '../values/encode';
import { MalformedMessage } from '../values/reader';
import type { ErrorText, Completion } from '../protocol/isolated-vm/transferable';
import type { Wire } from '../protocol/isolated-vm/peer';
import { HOST } from './host-realm';
import { hostLocaleRequest } from './locale';

export interface Job {
  timeout: number | undefined;
  /** Called when its turn has come. It is `last` if no other operation waits. */
  toWire(last: boolean): Wire[];
}

export interface Listener {
  /** For a guest's call, whose arguments are hostile. */
  serve(args: unknown[], call: Call): Wire;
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
  readonly #channel: Channel;
  readonly #listener: Listener;
  readonly #oneAtATime = new Semaphore(1);
  #waiting = 0;
  /** How many operations are in progress, and how many of those are synchronous. */
  #depth = 0;
  #syncDepth = 0;
  #stray: Completion | undefined;
  /** While an operation is in progress, this is less by the time at which that began. */
  #wallMs = 0;
  /** Set while the guest waits for the host, with what should run meanwhile. */
  #parked: { visitor?: (() => void) | undefined } | undefined;

  readonly #entry: HostFunction = {
    run: (args, call) => {
      const visitor = this.#parked?.visitor;
      if (this.#parked) this.#parked.visitor = undefined;
      visitor?.();
      return this.#listener.serve(args, call);
    },
  };

  constructor(memoryLimit: number, options: object, listener: Listener, snapshot?: SnapshotHandle) {
    const path = engineOf(options)[ENGINE];
    const isolation = resolveIsolation(defaultIsolation());
    const engine = new Engine({
      path,
      isolation,
      memoryLimit,
      graceMs: 1000,
      cpuBudgetMs: Infinity,
      snapshot,
    });
    engine.restartCpuCount();
    this.account = new Account(memoryLimit);
    this.#channel = new Channel(engine, this);
    this.#listener = listener;
    const request = hostLocaleRequest(snapshot !== undefined);
    if (request && this.#channel.callSync(request, UNTIMED) !== undefined) {
      this.#channel.dispose();
      throw new RangeError("Isolates do not have this process's time zone or locale");
    }
  }

  get alive(): boolean {
    return this.#channel.engine.alive;
  }

  /** Whether the guest runs on the host's thread. */
  get blocking(): boolean {
    return this.#syncDepth > 0;
  }

  /** Whether the guest is in the middle of a call to the host. */
  get serving(): boolean {
    return this.#channel.serving;
  }

  get cpuMs(): number {
    return this.#channel.engine.counts().cpuMs;
  }

  get wallMs(): number {
    return this.#wallMs + (this.#depth > 0 ? now() : 0);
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

  async async(job: Job): Promise<Completion> {
    this.#waiting++;
    return this.#oneAtATime.hold(async () => {
      // Its timeout must not start while a synchronous call has the isolate.
      if (this.blocking) await Promise.resolve();
      this.#waiting--;
      if (!this.alive) return { thrown: DISPOSED };
      try {
        return this.#conclude(await this.#channel.call(...this.#begin(job)), false);
      } catch (error) {
        return this.#fail(error);
      } finally {
        this.#parked = undefined;
        this.#end();
      }
    });
  }

  /** Holds back the answer to the guest's present call until `event`. */
  park(event: Promise<unknown>): void {
    const parked = (this.#parked = {});
    void event.then(() => {
      if (this.#parked !== parked) return;
      this.#parked = undefined;
      this.#channel.poll();
    });
  }

  /** For an isolate that has had only synchronous operations, and has been given no handle. */
  snapshot(): SnapshotHandle {
    // A collection would empty V8's cache of compiled scripts, which further contexts use.
    return this.#channel.snapshot(STOP_WORKERS).handle;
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

  report(result: Result): void {
    const reason = 'error' in result ? result.error : undefined;
    if (!this.#listener.onRejection(reason)) this.#stray ??= { thrown: HOST.describe(reason) };
  }

  reportFailure(): void {
    if (!this.alive) this.#listener.onEnd();
  }

  #runSync(job: Job): Completion {
    if (!this.alive) return { thrown: DISPOSED };
    const nested = this.serving;
    this.#syncDepth++;
    try {
      return this.#conclude(this.#channel.callSync(...this.#begin(job)), nested);
    } catch (error) {
      return this.#fail(error);
    } finally {
      this.#syncDepth--;
      this.#end();
    }
  }

  #begin(job: Job): Parameters<Channel['call']> {
    if (this.#depth++ === 0) this.#wallMs -= now();
    const message = encode('perform', job.toWire(this.#waiting === 0));
    return [
      { kind: RequestKind.isolate, argument: 0, message },
      { timeoutMs: job.timeout ?? Infinity },
    ];
  }

  #end(): void {
    if (--this.#depth === 0) this.#wallMs += now();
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
