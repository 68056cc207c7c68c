// Runs a synchronous call, on this thread, with the host functions that it calls.
import type { Failure } from '../addon/binding';
import { now } from '../base/clock';
import { Flag, Outcome, ReplyKind } from '../protocol/schema';
import { readFlat } from '../values/flat';
import { MalformedMessage } from '../values/reader';
import { answerOf } from './answer';
import type { Background } from './background';
import { callBuffer } from './binding';
import { makeWay } from './blocking';
import { Call, type CallConfig, type Request } from './call';
import type { Calls } from './calls';
import type { ChannelHost } from './host';
import type { Engine } from './engine';
import { stillPending, suspended, timeout, tooDeep } from './failures';
import type { Invocations } from './invocations';
import { WHERE, addPlace, whereRequest } from './place';
import { contentsOf, resultOf } from './reading';
import type { Reply, Wire } from './wire';

const MAX_DEPTH = 512;

const flagsOf = ({ untilIdle, lastingLimitMs }: CallConfig): number =>
  (untilIdle ? Flag.untilIdle : 0) | (lastingLimitMs === undefined ? 0 : Flag.lasting);

/** Whether a reply has a call's result, and leaves nothing to report or to wait for. */
function isFinal(reply: Reply | Failure): reply is Reply {
  if ('status' in reply || reply.kind !== ReplyKind.return || reply.flags !== Flag.done)
    return false;
  return reply.argument === 0 && reply.promise === 0 && reply.delayMs === Infinity;
}

export class Foreground {
  /** How many calls on this thread's stack have gone beyond their first dcall. */
  #conversations = 0;

  constructor(
    private readonly engine: Engine,
    private readonly wire: Wire,
    private readonly calls: Calls,
    private readonly invocations: Invocations,
    private readonly host: ChannelHost,
    private readonly background: Background,
  ) {}

  /** Whether the host's code is running inside a synchronous call. */
  get active(): boolean {
    return this.#conversations > 0;
  }

  call(request: Request, config: CallConfig, allowPending: boolean): unknown {
    const { calls, wire } = this;
    const start = now();
    if (calls.serving || config.signal || !this.background.idle || this.engine.overBudget) {
      return this.#callSlowly(request, config, start, allowPending);
    }
    // Most calls settle at once, and need no record.
    const id = ++calls.lastId;
    const deadline = start + config.timeoutMs;
    const reply = wire.run(request, flagsOf(config), id, 0, deadline, start, config.turnLimitMs);
    const values = isFinal(reply) ? readFlat(reply.bytes, reply.size) : undefined;
    if (values?.[0] === Outcome.returned) return values[1];
    return this.#finish(new Call(id, config, deadline), reply, allowPending);
  }

  #callSlowly(request: Request, config: CallConfig, time: number, allowPending: boolean): unknown {
    const { calls, background } = this;
    if (background.suspended) throw suspended();
    const call = background.newCall(config, time);
    if (calls.serving) {
      call.deadline = Math.min(call.deadline, calls.serving.deadline);
      // It is part of the outer turn, so its own limit counts from here.
      const own =
        config.turnLimitMs === undefined ? Infinity : this.wire.turnCpuMs() + config.turnLimitMs;
      call.turnLimitMs = Math.min(own, calls.serving.turnLimitMs);
      if (calls.depth >= MAX_DEPTH) calls.stop(call, tooDeep(MAX_DEPTH));
    } else if (!background.idle) {
      request = { ...request, message: callBuffer().keep(request.message) };
      if (!makeWay(background, calls, call)) calls.stop(call, timeout(false));
      time = now();
    }
    const reply = calls.mustStop(call, time)
      ? undefined
      : this.#send(call, request, flagsOf(config), calls.depth, time);
    return this.#finish(call, reply, allowPending);
  }

  #send(call: Call, request: Request, flags: number, depth: number, time: number): Reply | Failure {
    return this.wire.run(request, flags, call.id, depth, call.deadline, time, call.turnLimitMs);
  }

  /** Goes on from the call's first reply, if it has begun, and gives its result. */
  #finish(call: Call, reply: Reply | Failure | undefined, allowPending: boolean): unknown {
    const { calls } = this;
    const { serving, depth } = calls;
    this.#conversations++;
    try {
      if (reply) this.#converse(call, reply, allowPending);
      if (reply && call.timeout && !calls.end) this.#locate(call, call.timeout);
    } catch (error) {
      calls.serving = serving;
      calls.depth = depth;
      // Anything else is that the stack is full. The engine abandons the turn.
      if (error instanceof MalformedMessage) calls.breach();
      else calls.stop(call, error, { spares: !call.halted });
      calls.mustStop(call);
    } finally {
      this.#conversations--;
    }
    const { result } = call;
    call.result = undefined;
    this.background.advance();
    if (result && 'error' in result) throw result.error;
    return result?.value;
  }

  #converse(call: Call, reply: Reply | Failure, allowPending: boolean): void {
    const { calls, invocations, host } = this;
    const { serving, depth } = calls;
    while (!('status' in reply) && reply.kind !== ReplyKind.return) {
      calls.serving = call;
      calls.depth = depth + 1;
      const result = invocations.refuses(reply, call)
        ? Flag.refused
        : invocations.serve(reply, contentsOf(reply, call, host), call);
      const answer = answerOf(result);
      calls.serving = serving;
      calls.depth = depth;
      const time = now();
      if (calls.mustStopTurn(call, time)) return;
      reply = this.#send(call, answer, typeof result === 'number' ? result : 0, depth + 1, time);
    }
    if ('status' in reply) {
      calls.fail(call, reply);
      return;
    }
    const result = reply.size === 0 ? undefined : resultOf(contentsOf(reply, call, host));
    calls.conclude(call, reply, result);
    if (call.awaited) {
      calls.tell(
        call,
        call.result ?? (allowPending ? { value: undefined } : { error: stillPending() }),
      );
    }
    if (!call.ended) calls.add(call, call.deadline - now());
    // Timers wait for the event loop, as they would in Node.
    this.background.wakeIn(reply.delayMs);
  }

  /** Adds to `error` where the script of `call` was. */
  #locate(call: Call, error: Error): void {
    const time = now();
    const where = this.calls.create(WHERE, time);
    const { cpuLimitMs } = this.engine;
    // It has a limit of its own, and the budget may be what stopped the script.
    this.engine.cpuLimitMs = Infinity;
    try {
      this.#converse(
        where,
        this.#send(where, whereRequest(call), 0, this.calls.depth, time),
        false,
      );
    } finally {
      this.engine.cpuLimitMs = cpuLimitMs;
    }
    addPlace(error, where.result);
  }
}
