// Moves messages of any size to and from an engine, as frames. All that comes back is hostile.
import { isMainThread } from 'node:worker_threads';
import type { Failure } from '../addon/binding';
import { now } from '../base/clock';
import { Queue } from '../base/queue';
import {
  ChannelEvent,
  DIRECT_PIECE_SIZE,
  Flag,
  MAX_MESSAGE_SIZE,
  RING_PIECE_SIZE,
  ReplyKind,
  RequestKind,
  Slot,
  Yield,
} from '../protocol/schema';
import { type Account, RECORD_BYTES } from './account';
import { type FrameBinding, type Message, callBuffer } from './binding';
import type { Call, Request } from './call';
import type { Engine } from './engine';

/** A frame from the engine, with its whole message. */
export interface Reply {
  /** A ReplyKind. */
  kind: number;
  flags: number;
  call: number;
  argument: number;
  promise: number;
  delayMs: number;
  /** It came in a dcall, so the engine is held. */
  direct: boolean;
  /** The message is the first `size`. They may be the call buffer's. */
  bytes: Buffer;
  size: number;
}

interface Posting {
  call: Call;
  request: Request & { message: Uint8Array };
  offset: number;
}

export class Wire {
  /** The call that has expired, or whose turn gave the latest reply or failure from `next`. */
  turn = 0;
  /** The size of the host functions' results that wait for room in the ring. */
  unreadBytes = 0;
  readonly #engine: Engine;
  readonly #account: Account;
  readonly #buffer = callBuffer();
  readonly #native: FrameBinding;
  readonly #outbox = new Queue<Posting>();
  /** The messages that are part of the way through their dcalls, and how far they have got. */
  #outgoing: Message = 0;
  #sent = 0;
  #incoming: Buffer | undefined;
  #received = 0;
  #cpuLimitMs = Infinity;

  constructor(engine: Engine, account: Account, native: FrameBinding = callBuffer().native) {
    this.#native = native;
    this.#engine = engine;
    this.#account = account;
  }

  /** The addon lets the call's turns run until `timeoutMs` has passed. For call 0 it is an alarm. */
  open(
    call: number,
    timeoutMs: number,
    turnLimitMs = Infinity,
    turnTimeoutMs = Infinity,
    cpuMs = Infinity,
  ): void {
    this.#native.open(this.#engine.handle, call, timeoutMs, turnLimitMs, turnTimeoutMs, cpuMs);
  }

  /** What the held engine's latest turn has used. It is above any limit once the turn has lasted too long. */
  turnCpuMs(): number {
    return this.#native.turnCpuNs(this.#engine.handle) / 1e6;
  }

  close(call: number, interrupt: boolean): void {
    this.#native.close(this.#engine.handle, call, Number(interrupt));
  }

  askToYield(): void {
    this.#native.askToYield(this.#engine.handle);
  }

  /** Lets go of all its messages, once every call has ended. */
  clear(): void {
    this.flush();
    this.#discard();
    this.#outgoing = 0;
  }

  /** Puts a request in the ring, or in line for it. */
  post(call: Call, request: Request): void {
    const { message } = request;
    const size = typeof message === 'number' ? message : message.length;
    if (this.#outbox.size === 0 && size <= RING_PIECE_SIZE && this.#post(call, request, 0) === 0) {
      return;
    }
    // A small message may be a view of a much larger buffer.
    const bytes = this.#buffer.keep(message);
    const kept = { ...request, message: size > RING_PIECE_SIZE ? bytes : new Uint8Array(bytes) };
    this.#outbox.push({ call, request: kept, offset: 0 });
    this.#count(kept, size + RECORD_BYTES);
  }

  /** Moves what waits into the ring, as far as there is room. Returns whether any was waiting. */
  flush(): boolean {
    const waiting = this.#outbox.size > 0;
    for (let posting; (posting = this.#outbox.first);) {
      const { call, request, offset } = posting;
      const next = call.ended ? 0 : this.#post(call, request, offset);
      if (next === undefined) return true;
      posting.offset = next;
      if (next !== 0) continue;
      this.#outbox.shift();
      this.#count(request, -request.message.length - RECORD_BYTES);
    }
    return waiting;
  }

  /** Runs the held engine on this thread, until `deadline`. `time` is the present. */
  run(
    request: Request,
    flags: number,
    call: number,
    depth: number,
    deadline: number,
    time: number,
    turnLimitMs = Infinity,
  ): Reply | Failure {
    const { slots } = this.#buffer;
    const { handle, cpuLimitMs } = this.#engine;
    this.#begin(request, flags, call, depth);
    slots[Slot.cpuLimitMs] = cpuLimitMs;
    slots[Slot.turnLimitMs] = turnLimitMs;
    slots[Slot.delayMs] = flags & (Flag.untilIdle | Flag.lasting) ? Infinity : deadline - time;
    for (; ; time = now()) {
      slots[Slot.timeoutMs] = deadline - time;
      const failure = isMainThread ? this.#native.run(handle) : this.#native.runInWorker(handle);
      const reply = failure ?? this.#piece();
      if (reply) return reply;
    }
  }

  /** Runs the held engine in the background. `wish` is a Yield. */
  start(request: Request, flags: number, call: number, cpuLimitMs: number, wish: number): void {
    this.#begin(request, flags, call, request.kind === RequestKind.answer ? 1 : 0);
    this.#cpuLimitMs = cpuLimitMs;
    this.#start(wish);
  }

  /** Undefined means that there is nothing for now, and 'piece' that there may be more. */
  next(): Reply | Failure | 'expiry' | 'piece' | undefined {
    const { piece } = this.#buffer;
    const event = this.#native.next(this.#engine.handle);
    if (event === ChannelEvent.none) return undefined;
    this.turn = this.#slot(Slot.turn);
    if (typeof event !== 'number') return event;
    if (event === ChannelEvent.expiry) return 'expiry';
    if (event === ChannelEvent.ringFrame) return this.#reply(false, piece, this.#slot(Slot.size));
    const reply = this.#piece();
    if (reply) return reply;
    this.#start(Yield.beforeNextTurn);
    return 'piece';
  }

  /** Forgets the message that was on its way in. */
  #discard(): void {
    if (this.#incoming) this.#account.release(this.#incoming.length);
    this.#incoming = undefined;
    this.#received = 0;
  }

  #slot(slot: number): number {
    return this.#buffer.slots[slot] ?? 0;
  }

  #count({ kind }: Request, bytes: number): void {
    if (kind < RequestKind.settle) return;
    this.unreadBytes += bytes;
    if (bytes > 0) this.#account.charge(bytes);
    else this.#account.release(-bytes);
  }

  #header(kind: number, flags: number, call: number, argument: number): void {
    const { slots } = this.#buffer;
    slots[Slot.kind] = kind;
    slots[Slot.flags] = flags;
    slots[Slot.call] = call;
    slots[Slot.argument] = argument;
    // What is there may be another tenant's.
    slots[Slot.depth] = slots[Slot.delayMs] = 0;
  }

  /** Returns where the next piece starts, which is 0 after the last; or undefined for no room. */
  #post(call: Call, { kind, argument, message }: Request, offset: number): number | undefined {
    const { slots } = this.#buffer;
    this.#header(offset === 0 ? kind : RequestKind.piece, 0, call.id, argument);
    slots[Slot.delayMs] = call.config.untilIdle || call.lasting ? Infinity : call.config.timeoutMs;
    const next = this.#buffer.put(message, offset, RING_PIECE_SIZE);
    if (!this.#native.post(this.#engine.handle)) return undefined;
    if (kind < RequestKind.settle) call.posted = true;
    return next;
  }

  #begin({ kind, argument, message }: Request, flags: number, call: number, depth: number): void {
    this.#header(kind, flags, call, argument);
    this.#buffer.slots[Slot.depth] = depth;
    this.#send(message, 0);
    this.#discard();
  }

  #send(message: Message, offset: number): void {
    this.#sent = this.#buffer.put(message, offset, DIRECT_PIECE_SIZE);
    this.#outgoing = this.#sent === 0 ? 0 : message;
  }

  #start(wish: number): void {
    const { slots } = this.#buffer;
    slots[Slot.cpuLimitMs] = this.#cpuLimitMs;
    slots[Slot.yield] = wish;
    this.#native.start(this.#engine.handle);
  }

  /** Takes a dcall's frame. If a message is unfinished, it leaves the next request in the buffer. */
  #piece(): Reply | undefined {
    const { slots, piece } = this.#buffer;
    const size = this.#slot(Slot.size);
    const total = this.#slot(Slot.total);
    if (slots[Slot.kind] === ReplyKind.more) {
      if (this.#sent === 0) return this.#nonsense();
      this.#send(this.#outgoing, this.#sent);
    } else if (size === total && !this.#incoming) {
      return this.#reply(true, piece, size);
    } else {
      const bytes = this.#incoming ?? this.#allocate(total);
      if (!bytes || size !== Math.min(bytes.length - this.#received, DIRECT_PIECE_SIZE)) {
        return this.#nonsense();
      }
      this.#received += piece.copy(bytes, this.#received, 0, size);
      if (this.#received === bytes.length) {
        const reply = this.#reply(true, bytes, bytes.length);
        this.#discard();
        return reply;
      }
      this.#send(0, 0);
    }
    this.#header(RequestKind.piece, 0, 0, 0);
    return undefined;
  }

  /** A reply of no kind, which its reader refuses. */
  #nonsense(): Reply {
    return { ...this.#reply(true, this.#buffer.piece, 0), kind: 0 };
  }

  #allocate(size: number): Buffer | undefined {
    // The engine had to hold the message too.
    if (size > Math.min(MAX_MESSAGE_SIZE, this.#engine.options.memoryLimit)) return undefined;
    this.#incoming = Buffer.allocUnsafeSlow(size);
    this.#account.charge(size);
    return this.#incoming;
  }

  #reply(direct: boolean, bytes: Buffer, size: number): Reply {
    return {
      kind: this.#slot(Slot.kind),
      flags: this.#slot(Slot.flags),
      call: this.#slot(Slot.call),
      argument: this.#slot(Slot.argument),
      promise: this.#slot(Slot.promise),
      delayMs: this.#slot(Slot.delayMs),
      direct,
      bytes,
      size,
    };
  }
}
