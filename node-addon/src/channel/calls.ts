// A tenant's open calls, and each way in which one ends. docs/api.md has the rules that users see.
import { AsyncResource } from 'node:async_hooks';
import { type Failure, Status, errorOf } from '../addon/binding';
import { now } from '../base/clock';
import { DonkyError } from '../base/errors';
import { Queue } from '../base/queue';
import { Flag } from '../protocol/schema';
import { MalformedMessage } from '../values/reader';
import { type Account, RECORD_BYTES } from './account';
import { Call, type CallConfig, type Result } from './call';
import type { Engine } from './engine';
import { LATE, SPENT, lossOf, tenantError, timeout } from './failures';
import type { Reply, Wire } from './wire';

export interface HostFunction {
  /** The arguments are hostile. */
  run(args: unknown[], call: Call): unknown;
  /** Whether it is known to return promises. */
  isAsync?: boolean;
  /** It does not wait for room in the account, because calling it is how a tenant makes room. */
  neverWaits?: boolean;
}

/** What a tenant's turns need of the host. */
export interface ChannelHost {
  readonly account: Account;
  /** While it is set, turns in the background wait for their answers. */
  readonly congested: boolean;
  functionAt(number: number): HostFunction;
  /** For what a script threw and nothing caught. */
  report(result: Result): void;
  /** For a failure that no caller was waiting for. It must not call the tenant at once. */
  reportFailure(error: DonkyError): void;
}

/** A call that the engine has yet to drop. With a `cause`, what that loses is reported. */
export interface Stop {
  id: number;
  posted: boolean;
  cause?: DonkyError | undefined;
  /** No clean-up turn follows. */
  final: boolean;
}

export class Calls {
  /** Those that the addon has a deadline for. A synchronous call is here only if it leaves work. */
  readonly open = new Map<number, Call>();
  readonly stops = new Queue<Stop>();
  /** Those that have been refused a host function, and wait for credit. */
  readonly refused = new Set<Call>();
  /** The innermost call whose turn waits for this thread's stack, and how many turns do. */
  serving: Call | undefined;
  depth = 0;
  /** How many callers wait for an asynchronous call. */
  awaited = 0;
  /** The engine wants a turn in which to reject the promises of dropped work. */
  orphans = false;
  /** That turn's call, which has no caller and reports nothing. */
  cleanUp: Call | undefined;
  /** Once the tenant has ended: what calls in progress fail with, and what later ones are told. */
  end: { code: DonkyError['code']; message: string; later: string } | undefined;
  lastId = 0;

  constructor(
    private readonly engine: Engine,
    private readonly wire: Wire,
    private readonly host: ChannelHost,
  ) {}

  create(config: CallConfig, time: number): Call {
    return new Call(++this.lastId, config, time + config.timeoutMs);
  }

  add(call: Call, timeoutMs: number): void {
    call.scope = new AsyncResource('DonkyCall');
    this.open.set(call.id, call);
    this.wire.open(call.id, timeoutMs);
    if (call.deliver) this.awaited++;
    else this.#keep(call);
  }

  /** Takes in what a turn has ended with. */
  conclude(call: Call, reply: Reply, result: Result | undefined): void {
    const done = (reply.flags & Flag.done) !== 0;
    if (call.awaited) call.result ??= result;
    const idle = done || (reply.flags & Flag.idle) !== 0;
    if (call.result && (idle || !call.config.untilIdle || 'error' in call.result)) {
      this.tell(call, call.result, done);
    } else if (result && !call.awaited && 'error' in result) {
      process.nextTick(() => {
        this.host.report(result);
      });
    }
    if (!done || call.ended) return;
    if (call.awaited) throw new MalformedMessage();
    if (call !== this.cleanUp) this.dropped(reply, lossOf(reply));
    this.#close(call, false);
    call.end();
  }

  /** For a reply that says that a call is done. */
  dropped(reply: Reply, loss: DonkyError | undefined, final = false): void {
    if (reply.flags & Flag.orphans && !final) this.orphans = true;
    if (loss) this.host.reportFailure(loss);
  }

  /** Unless it is `ending`, an asynchronous call stays as left-over work. */
  tell(call: Call, result: Result, ending = false): void {
    if (!call.awaited) return;
    call.awaited = false;
    call.unlisten?.();
    const { deliver } = call;
    call.deliver = undefined;
    call.result = deliver ? undefined : result;
    if (!deliver) return;
    this.awaited--;
    deliver(result);
    if (!ending) this.#keep(call);
  }

  /** If nobody waits for the call, what it loses is reported, unless the stop is `quiet`. */
  stop(call: Call, reason: unknown, { quiet = false, final = false } = {}): void {
    if (call.ended) return;
    const heard = quiet || call.awaited || call === this.cleanUp;
    const cause = !heard && reason instanceof DonkyError ? reason : undefined;
    const { id, posted } = call;
    if (!this.end) this.stops.push({ id, posted, cause, final: final || call === this.cleanUp });
    this.#close(call, true);
    this.tell(call, { error: reason }, true);
    call.end({ reason });
  }

  /** Unless that is `final`, a clean-up turn goes on, and another may follow. */
  stopAll(reason: () => DonkyError, final: boolean): void {
    for (const call of this.open.values()) {
      if (final || call !== this.cleanUp) this.stop(call, reason(), { final });
    }
  }

  /** For a dcall that has failed during a turn of `call`. */
  fail(call: Call | undefined, failure: Failure): void {
    const { alive, overBudget } = this.engine;
    let { message } = failure;
    if (failure.status === Status.timeout) {
      message = (overBudget ? SPENT : LATE) + (alive ? '' : ', and did not stop');
    }
    const error = errorOf({ ...failure, message }, 'The call could not be made');
    const leftOver = call && !call.ended && call !== this.cleanUp;
    if (!call?.awaited && (leftOver || !alive)) this.host.reportFailure(error);
    const earlier = `was ended earlier: ${message.trim()}`;
    if (!alive) this.end ??= { code: 'ERR_DONKY_DISPOSED', message: earlier, later: earlier };
    if (call) this.stop(call, error, { quiet: true });
    if (!alive) this.#stopAllAtEnd();
  }

  /** Ends the tenant. Every call fails with `code`, and later ones with ERR_DONKY_DISPOSED. */
  endWith(status: keyof typeof Status, code: DonkyError['code'], message: string): void {
    this.engine.end(status, message);
    if (this.end) return;
    const disposed = code === 'ERR_DONKY_DISPOSED';
    this.end = { code, message, later: disposed ? message : `was ended earlier: ${message}` };
    const unheard = [...this.open.values()].filter((call) => !call.awaited);
    if (disposed && unheard.some((call) => this.refused.has(call))) {
      const lost = `${message}, so calls to the host that were waiting for their turn were dropped`;
      this.host.reportFailure(tenantError(code, lost));
    } else if (!disposed && unheard.length > 0) {
      this.host.reportFailure(tenantError(code, message));
    }
    this.#stopAllAtEnd();
  }

  breach(): void {
    this.endWith('fault', 'ERR_DONKY_FAULT', 'sent a malformed message');
  }

  /** Ends the tenant for what the host holds on its behalf. */
  overflow(what: string): void {
    const limit = String(this.host.account.limit / 2 ** 20);
    const message = `reached its memory limit of ${limit} MiB, in ${what}`;
    this.endWith('memoryLimit', 'ERR_DONKY_MEMORY_LIMIT', message);
  }

  /** Stops `call` if its turn may not go on, and says whether it has ended. */
  mustStop(call: Call, time = now()): boolean {
    if (this.end) this.stop(call, tenantError(this.end.code, this.end.message));
    else if (time >= call.deadline) this.stop(call, timeout(false));
    else if (this.engine.overBudget) this.stop(call, timeout(true));
    return call.ended;
  }

  #stopAllAtEnd(): void {
    for (const call of this.open.values()) this.mustStop(call);
    this.wire.clear();
    this.engine.closeRings();
  }

  #keep(call: Call): void {
    const { account } = this.host;
    call.charged = true;
    account.charge(RECORD_BYTES);
    if ((this.open.size - this.awaited) * RECORD_BYTES > account.limit) {
      this.overflow('calls that have left work');
    }
  }

  #close(call: Call, interrupt: boolean): void {
    if (call.scope) this.open.delete(call.id);
    if (call.scope || interrupt) this.wire.close(call.id, interrupt);
    // The map's old tables keep the call until a full collection.
    call.scope = undefined;
    if (this.refused.size > 0) this.refused.delete(call);
    if (call.charged) this.host.account.release(RECORD_BYTES);
    if (call === this.cleanUp) this.cleanUp = undefined;
  }
}
