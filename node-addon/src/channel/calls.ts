// A tenant's open calls, and each way in which one ends. docs/api.md has the rules that users see.
import { AsyncResource } from 'node:async_hooks';
import { type Failure, Status, errorOf } from '../addon/binding';
import { now } from '../base/clock';
import { DonkyError } from '../base/errors';
import { Queue } from '../base/queue';
import { Flag } from '../protocol/schema';
import { MalformedMessage } from '../values/reader';
import { RECORD_BYTES } from './account';
import { Call, type CallConfig, type Result } from './call';
import { Clocks } from './clocks';
import type { Engine } from './engine';
import { LATE, OVERRAN, OVERSPENT, SPENT, lossOf, overrun, tenantError, timeout } from './failures';
import type { ChannelHost } from './host';
import { WHERE, addPlace } from './place';
import type { Reply, Wire } from './wire';

/** A call that the engine has yet to drop. With a `cause`, what that loses is reported. */
export interface Stop {
  id: number;
  posted: boolean;
  cause?: DonkyError | undefined;
  /** No clean-up turn follows. */
  final: boolean;
  /** The call, if its work goes on. */
  lasting?: Call | undefined;
  /** A call that first asks where the script was. */
  where?: Call | undefined;
}

interface StopOptions {
  /** What it loses is not reported. */
  quiet?: boolean;
  /** No clean-up turn follows. */
  final?: boolean;
  /** A lasting call keeps its work. */
  spares?: boolean;
  where?: Call | undefined;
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
  /** How many lasting calls have timers that keep Node alive. */
  withTimers = 0;
  /** The engine wants a turn in which to reject the promises of dropped work. */
  orphans = false;
  /** That turn's call, which has no caller and reports nothing. */
  cleanUp: Call | undefined;
  /** Once the tenant has ended: what calls in progress fail with, and what later ones are told. */
  end: { code: DonkyError['code']; message: string; later: string } | undefined;
  lastId = 0;
  readonly clocks: Clocks;

  constructor(
    private readonly engine: Engine,
    private readonly wire: Wire,
    private readonly host: ChannelHost,
    /** For a call that ends when nothing has asked the channel for anything. */
    private readonly onChange: () => void,
  ) {
    this.clocks = new Clocks(wire);
  }

  throwIfEnded(): void {
    if (this.end) throw tenantError('ERR_DONKY_DISPOSED', this.end.later);
  }

  create(config: CallConfig, time: number): Call {
    return new Call(++this.lastId, config, time + config.timeoutMs);
  }

  add(call: Call, timeoutMs: number): void {
    call.scope = new AsyncResource('DonkyCall');
    this.open.set(call.id, call);
    this.clocks.set(call, timeoutMs, call.config.cpuLimitMs);
    if (call.deliver) this.awaited++;
    else this.#keep(call);
  }

  /** Takes in what a turn has ended with. */
  conclude(call: Call, reply: Reply, result: Result | undefined): void {
    const done = (reply.flags & Flag.done) !== 0;
    if (call.awaited) call.result ??= result;
    if (call.lasting && !call.ended) this.#setHasTimers(call, (reply.flags & Flag.timers) !== 0);
    const idle = done || (reply.flags & Flag.idle) !== 0;
    if (call.result && (idle || !call.config.untilIdle || 'error' in call.result)) {
      this.tell(call, call.result, done && !call.retained);
    } else if (result && !call.awaited && 'error' in result) {
      process.nextTick(() => {
        this.host.report(result);
      });
    }
    if (!done || call.ended) return;
    if (call.awaited) throw new MalformedMessage();
    if (call !== this.cleanUp) this.dropped(reply, lossOf(reply));
    if (call.retained) this.#finishLater(call);
    else this.#finish(call);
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
    if (call.lasting && !ending) {
      call.deadline = Infinity;
      call.turnLimitMs = call.config.lastingLimitMs ?? Infinity;
      this.clocks.set(call, Infinity);
    }
    if (!deliver) return;
    this.awaited--;
    deliver(result);
    if (!ending) this.#keep(call);
  }

  /** If nobody waits for the call, what it loses is reported. */
  stop(call: Call, reason: unknown, { quiet, final, spares, where }: StopOptions = {}): void {
    const { id, posted, awaited } = call;
    // One that is not in the ring yet has no work, and must not begin.
    const lasting = spares && call.lasting && !this.end && (posted || !call.deliver);
    if (lasting ? call.stopped : call.ended) return;
    const isCleanUp = call === this.cleanUp;
    const heard = !lasting && (awaited || isCleanUp || quiet);
    const cause = !heard && reason instanceof DonkyError ? reason : undefined;
    const stop: Stop = { id, posted, cause, final: isCleanUp || final === true, where };
    if (!this.end) this.stops.push(stop);
    // Even if nothing is lost, the script has asked for something.
    if (cause?.code === 'ERR_DONKY_EXIT') this.host.reportFailure(cause);
    if (lasting) {
      stop.lasting = call;
      call.halted = true;
      this.wire.close(id, true);
      this.tell(call, { error: reason });
      if (!call.scope && !call.ended) this.add(call, Infinity);
      if (awaited) call.abort(reason);
    } else {
      this.#close(call, true);
      this.tell(call, { error: reason }, true);
      call.end({ reason });
    }
  }

  /**
   * Stops a call that has run out of time. If it `locates`, the engine is free to say where the script
   * was, and `error` is held back for that. If it `reports`, so it does when no caller waits.
   */
  timeOut(call: Call, error: DonkyError, locates: boolean, reports = false): void {
    if (call.stopped) return;
    const { deliver, awaited } = call;
    const quiet = reports && !awaited && call !== this.cleanUp;
    let where: Call | undefined;
    if (locates && call.config !== WHERE && !this.end && (deliver ?? quiet)) {
      where = this.#askWhere(error, deliver);
      call.deliver &&= () => undefined;
    } else if (quiet) this.host.reportFailure(error);
    call.timeout = error;
    this.stop(call, error, { quiet, spares: !this.engine.overBudget, where });
  }

  /** Takes the engine's reply to a stop. */
  finishStop({ cause, final, lasting }: Stop, reply: Reply): void {
    this.dropped(reply, cause && lossOf(reply, cause), final);
    if (!lasting || lasting.ended) return;
    lasting.halted = false;
    this.clocks.set(lasting, Infinity);
    this.conclude(lasting, { ...reply, argument: 0, promise: 0 }, undefined);
  }

  /** Unless that is `final`, a clean-up turn goes on, and another may follow. */
  stopAll(reason: () => DonkyError, final: boolean): void {
    for (const call of this.open.values()) {
      if (final || call !== this.cleanUp) this.stop(call, reason(), { final });
    }
  }

  /** The addon ends a call before its deadline only for CPU time. */
  whyExpired(call: Call | undefined): string {
    if (this.engine.overBudget) return SPENT;
    return call?.config.cpuLimitMs !== undefined && now() < call.deadline ? OVERSPENT : LATE;
  }

  /** For a dcall that has failed during a turn of `call`. */
  fail(call: Call | undefined, failure: Failure): void {
    const { alive, overBudget } = this.engine;
    let { message } = failure;
    const late = failure.status === Status.timeout;
    if (late) {
      const overran = !overBudget && call && this.clocks.isOverTurnLimit(call);
      message = (overran ? OVERRAN : this.whyExpired(call)) + (alive ? '' : ', and did not stop');
    }
    const error = errorOf({ ...failure, message }, 'The call could not be made');
    if (call && late && alive) {
      this.timeOut(call, error, true, true);
      return;
    }
    const leftOver = call && !call.ended && call !== this.cleanUp;
    if (!call?.awaited && (leftOver || !alive)) this.host.reportFailure(error);
    const earlier = `was ended earlier: ${message.trim()}`;
    const ends = !alive && !this.end;
    if (ends) this.end = { code: 'ERR_DONKY_DISPOSED', message: earlier, later: earlier };
    if (call) this.stop(call, error, { quiet: true });
    if (ends) this.#stopAllAtEnd();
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
    else if (time >= call.deadline) this.timeOut(call, timeout(false), true);
    else if (this.engine.overBudget) this.timeOut(call, timeout(true), true);
    return call.stopped;
  }

  /** As `mustStop`, for a call whose turn has called the host. */
  mustStopTurn(call: Call, time = now()): boolean {
    if (!this.mustStop(call, time) && this.clocks.isOverTurnLimit(call)) {
      this.timeOut(call, overrun(), true, true);
    }
    return call.stopped;
  }

  /** However that call ends, `error` is then delivered, or else reported. */
  #askWhere(error: DonkyError, deliver: Call['deliver']): Call {
    const where = this.create(WHERE, now());
    const announce = (answer: Result | undefined): void => {
      addPlace(error, answer);
      if (deliver) deliver({ error });
      else this.host.reportFailure(error);
    };
    // It keeps Node alive, and the tenant busy, only for a caller that is waiting.
    if (deliver) where.deliver = announce;
    else
      where.onEnd(() => {
        announce(where.result);
      });
    this.add(where, WHERE.timeoutMs);
    return where;
  }

  #finish(call: Call): void {
    this.#close(call, false);
    call.end();
  }

  #finishLater(call: Call): void {
    call.onReleased = () => {
      if (call.ended) return;
      this.#finish(call);
      this.onChange();
    };
  }

  #setHasTimers(call: Call, hasTimers: boolean): void {
    this.withTimers += Number(hasTimers) - Number(call.hasTimers);
    call.hasTimers = hasTimers;
  }

  #stopAllAtEnd(): void {
    for (const call of this.open.values()) this.mustStop(call);
    this.wire.clear();
    this.engine.closeRings();
    this.host.onEnd?.(this.engine);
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
    call.scope = call.job = undefined;
    if (this.refused.size > 0) this.refused.delete(call);
    if (call.charged) this.host.account.release(RECORD_BYTES);
    if (call === this.cleanUp) this.cleanUp = undefined;
    if (call.hasTimers) this.#setHasTimers(call, false);
    this.clocks.forget(call);
  }
}
