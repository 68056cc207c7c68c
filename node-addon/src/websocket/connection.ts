// The host's end of one open WebSocket, which a tenant reads and writes in the frames of
// protocol/websocket.ts. Those frames are hostile, and so is the client.
import type { Duplex } from 'node:stream';
import type { Account } from '../channel/account';
import {
  ASK,
  CloseCode,
  MAX_PIECE,
  MAX_REASON_BYTES,
  ROOM,
  type SocketEvent,
  WAIT,
  isCloseCode,
} from '../protocol/websocket';
import { PART_BYTES, type Sender, newSender } from './framing';
import { Intake } from './intake';
import { Reader } from './reader';

/** There is room for another piece while less than this waits for the kernel. */
const ROOM_BYTES = 2 ** 16;
/** How often the client is pinged. It must show some life before the next. */
const PING_MS = 30_000;
/** How long a client has to leave. Cutting it off at once could lose the Close frame. */
const LINGER_MS = 1000;

function isPieceData(data: unknown): data is string | Uint8Array {
  if (typeof data === 'string') return data.length <= MAX_PIECE;
  // A small view would keep the whole of a large buffer.
  return data instanceof Uint8Array && data.buffer.byteLength <= MAX_PIECE;
}

function isReason(reason: unknown, code: number): reason is string {
  const limit = code === CloseCode.none ? 0 : MAX_REASON_BYTES;
  return typeof reason === 'string' && reason.length <= limit && Buffer.byteLength(reason) <= limit;
}

/** The open connections of one tenant. */
class Siblings extends Set<Connection> {
  #isDue = false;

  /** The script hears that a call was stopped in a turn that cannot write. What it sends then waits. */
  offerRoomSoon(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    setImmediate(() => {
      this.#isDue = false;
      for (const connection of this) connection.offerRoom();
    });
  }
}

const siblingsByAccount = new WeakMap<Account, Siblings>();

export class Connection {
  readonly #siblings: Siblings;
  readonly #socket: Duplex;
  readonly #account: Account;
  readonly #intake: Intake;
  readonly #reader: Reader;
  readonly #sender: Sender;
  /** The event that the tenant gets ahead of the client's. */
  #notice: SocketEvent | undefined;
  #finishRead: ((event: SocketEvent) => void) | undefined;
  #finishWait: ((open: boolean) => void) | undefined;
  #unsentBytes = 0;
  /** Whether the message that the tenant has begun is binary. */
  #isBinary: boolean | undefined;
  /** The last ping for whose answer there was no room. RFC 6455 lets the others go. */
  #ping: Buffer | undefined;
  /** Set once nothing more will be sent. */
  #closing = false;
  #hasProgressed = false;
  #wasAwaited = false;
  #linger: NodeJS.Timeout | undefined;

  /** `socket` has finished its handshake. `onMessage` is called as the tenant gets each message. */
  constructor(
    socket: Duplex,
    account: Account,
    private readonly onMessage: () => void,
  ) {
    this.#socket = socket;
    this.#account = account;
    this.#intake = Intake.of(account);
    this.#sender = newSender(socket);
    this.#siblings = (siblingsByAccount.get(account) ?? new Siblings()).add(this);
    siblingsByAccount.set(account, this.#siblings);
    this.#notice = Math.floor(account.limit / 3);
    this.#reader = new Reader(socket, this.#intake, {
      onEvent: this.#deliver.bind(this),
      onPing: this.#answer.bind(this),
      onError: this.close.bind(this),
      onEnd: (abrupt) => {
        this.#closing ||= abrupt;
        this.#endIfDone();
      },
    });
    const heartbeat = setInterval(this.#checkPeer.bind(this), PING_MS).unref();
    socket.on('close', () => {
      clearInterval(heartbeat);
      this.#siblings.delete(this);
      clearTimeout(this.#linger);
      this.#closing = true;
      this.offerRoom();
    });
  }

  read(): Promise<SocketEvent> {
    if (this.#finishRead) throw new TypeError('The WebSocket is being read already');
    return new Promise((resolve) => {
      this.#finishRead = resolve;
      this.#deliver();
    });
  }

  write(frame: unknown): boolean | Promise<boolean> {
    if (frame === WAIT) return this.#wait();
    if (frame === ASK) return this.#hasRoom;
    const [first, second] = (Array.isArray(frame) ? frame : []) as unknown[];
    const isCode =
      first === CloseCode.none || (Number.isInteger(first) && isCloseCode(first as number));
    if (isCode && isReason(second, first as number)) this.#sendClose(first as number, second);
    else if (isPieceData(first) && typeof second === 'boolean') this.#sendPiece(first, second);
    else throw new TypeError('That is not a frame of a WebSocket');
    return this.#hasRoom;
  }

  /** Closes it for the host's own reason, and does not wait long for the client. */
  close(code: number, reason: string): void {
    this.#sendClose(code, reason);
    this.#cutOffSoon();
  }

  /** The tenant's call has ended, so nothing more is kept for it. */
  abandon(hasFailed = false): void {
    this.close(CloseCode.internalError, '');
    this.#reader.discard();
    this.#endIfDone();
    if (hasFailed) this.#siblings.offerRoomSoon();
  }

  /** Has the tenant send what it has kept, if there is room. */
  offerRoom(): void {
    if (!this.#hasRoom) return;
    this.#notice ??= ROOM;
    this.#finishWait?.(!this.#closing);
    this.#finishWait = undefined;
    this.#deliver();
  }

  /** What is sent after a Close frame is dropped, so there is always room for it. */
  get #hasRoom(): boolean {
    return this.#closing || this.#unsentBytes < ROOM_BYTES;
  }

  #wait(): boolean | Promise<boolean> {
    if (this.#finishWait) throw new TypeError('The WebSocket is being waited for already');
    if (this.#hasRoom) return !this.#closing;
    return new Promise((resolve) => (this.#finishWait = resolve));
  }

  #deliver(): void {
    const finish = this.#finishRead;
    if (!finish) return;
    // Taking an event may come back here.
    this.#finishRead = undefined;
    const event = this.#notice ?? this.#reader.take();
    if (event === this.#notice) this.#notice = undefined;
    if (typeof event === 'string' || event instanceof ArrayBuffer) this.onMessage();
    if (event !== undefined) finish(event);
    else if (this.#reader.done && this.#socket.destroyed) finish(null);
    else this.#finishRead = finish;
  }

  #sendPiece(data: string | Uint8Array, fin: boolean): void {
    if (!this.#hasRoom) throw new TypeError('The WebSocket has no room for a message');
    const binary = typeof data !== 'string';
    if (binary !== (this.#isBinary ?? binary)) throw new TypeError('A message is text or bytes');
    this.#isBinary = fin ? undefined : binary;
    if (this.#closing) return;
    const size = binary ? data.buffer.byteLength : Buffer.byteLength(data);
    this.#sender.send(data, { binary, fin }, this.#count(size));
  }

  #sendClose(code: number, reason: string): void {
    if (this.#closing) return;
    const sent = code === CloseCode.none ? undefined : code;
    this.#sender.close(sent, reason, false, this.#count(reason.length));
    this.#closing = this.#hasProgressed = true;
    this.#endIfDone();
    this.offerRoom();
  }

  #answer(ping: Buffer): void {
    this.#ping = this.#hasRoom ? undefined : Buffer.from(ping);
    if (!this.#ping && !this.#closing)
      this.#sender.pong(Buffer.from(ping), false, this.#count(ping.length));
  }

  /** Counts a write until the function that it returns is called. */
  #count(size: number): () => void {
    const bytes = size + PART_BYTES;
    if (!this.#socket.writableCorked) {
      // What a turn sends goes out in one system call.
      this.#socket.cork();
      process.nextTick(() => {
        this.#socket.uncork();
      });
    }
    this.#unsentBytes += bytes;
    this.#account.hold(bytes);
    return () => {
      const wasFull = this.#unsentBytes >= ROOM_BYTES;
      this.#unsentBytes -= bytes;
      this.#account.hold(-bytes);
      if (!wasFull) return;
      this.#hasProgressed = true;
      this.offerRoom();
      if (this.#ping) this.#answer(this.#ping);
    };
  }

  #endIfDone(): void {
    if (!this.#closing || !this.#reader.done || this.#socket.writableEnded) return;
    this.#socket.end(this.#cutOffSoon.bind(this));
  }

  #cutOffSoon(): void {
    if (!this.#socket.destroyed)
      this.#linger ??= setTimeout(() => this.#socket.destroy(), LINGER_MS);
  }

  #checkPeer(): void {
    const reader = this.#reader;
    // The host cannot hear a client that it is not reading.
    const isExcused = reader.paused && this.#unsentBytes === 0;
    const isLive = this.#hasProgressed || (!this.#closing && (reader.heard || isExcused));
    const isAwaited = this.#intake.isAwaited(reader);
    if (isAwaited && this.#wasAwaited) {
      reader.refuse(CloseCode.tryLater, 'The message is too slow, and others are waiting');
    } else if (!isLive) {
      this.#socket.destroy();
    } else if (!this.#closing && this.#hasRoom) {
      this.#sender.ping('', false, this.#count(0));
    }
    reader.heard = this.#hasProgressed = false;
    this.#wasAwaited = isAwaited;
  }
}
