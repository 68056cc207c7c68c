// The host's end of one open WebSocket, which a tenant reads and writes in the frames of
// protocol/websocket.ts. Those frames are hostile, and so is the client.
import type { Duplex } from 'node:stream';
import type { Account } from '../channel/account';
import { ASK, CloseCode, ENDED, ROOM, type SocketEvent, WAIT } from '../protocol/websocket';
import { Intake } from './intake';
import { Reader } from './reader';
import { Writer, isClosing, isPieceData } from './writer';

/** How often the client is pinged. It must show some life before the next. */
const PING_MS = 30_000;
/** How long a client has to leave. Cutting it off at once could lose the Close frame. */
const LINGER_MS = 1000;
/** How often a script that is busy is looked at again. */
const BUSY_MS = 20;

/** The script at the other end. */
export interface Script {
  /** Whether another message would only add to the work that is waiting in the tenant. */
  isBusy(): boolean;
  /** It is getting a message. */
  onMessage(): void;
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
  readonly #socket: Duplex;
  readonly #script: Script;
  readonly #siblings: Siblings;
  readonly #intake: Intake;
  readonly #reader: Reader;
  readonly #writer: Writer;
  /** An event of the host's own. These take turns with the client's. */
  #notice: SocketEvent | undefined;
  #lastWasNotice = false;
  #finishRead: ((event: SocketEvent) => void) | undefined;
  #finishWait: ((open: boolean) => void) | undefined;
  #wasAwaited = false;
  #linger: NodeJS.Timeout | undefined;
  #retry: NodeJS.Timeout | undefined;

  /** `socket` has finished its handshake. */
  constructor(socket: Duplex, account: Account, script: Script) {
    this.#socket = socket;
    this.#script = script;
    this.#siblings = (siblingsByAccount.get(account) ?? new Siblings()).add(this);
    siblingsByAccount.set(account, this.#siblings);
    this.#intake = Intake.of(account);
    this.#notice = Math.floor(account.limit / 3);
    const writer = (this.#writer = new Writer(socket, account, this.offerRoom.bind(this)));
    this.#reader = new Reader(socket, this.#intake, {
      onEvent: this.#deliver.bind(this),
      onPing: writer.pong.bind(writer),
      onError: this.close.bind(this),
      onEnd: (abrupt) => {
        writer.done ||= abrupt;
        this.#endIfDone();
      },
    });
    const heartbeat = setInterval(this.#checkPeer.bind(this), PING_MS).unref();
    socket.on('close', () => {
      clearInterval(heartbeat);
      clearTimeout(this.#linger);
      this.#siblings.delete(this);
      writer.done = true;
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

  write(frame: unknown): boolean | typeof ENDED | Promise<boolean> {
    if (frame === WAIT) return this.#wait();
    const parts = (Array.isArray(frame) ? frame : []) as unknown[];
    const [data, isLast] = parts;
    if (isPieceData(data) && typeof isLast === 'boolean') this.#writer.send(data, isLast);
    else if (isClosing(parts)) this.#sendClose(parts[0], parts[1]);
    else if (frame !== ASK) throw new TypeError('That is not a frame of a WebSocket');
    return this.#writer.done ? ENDED : this.#writer.askForRoom();
  }

  /** Closes it for the host's own reason, and does not wait long for the client. */
  close(code: number, reason: string): void {
    this.#sendClose(code, reason);
    this.#cutOffSoon();
  }

  /** The tenant's call has ended, so nothing more is kept for it. */
  abandon(hasFailed = false): void {
    this.#finishRead?.(null);
    this.#finishRead = undefined;
    this.close(CloseCode.internalError, '');
    this.#reader.discard();
    this.#endIfDone();
    if (hasFailed) this.#siblings.offerRoomSoon();
  }

  /** Has the tenant send what it has kept, if there is room. */
  offerRoom(): void {
    if (!this.#writer.askForRoom()) return;
    this.#notice ??= ROOM;
    this.#finishWait?.(!this.#writer.done);
    this.#finishWait = undefined;
    this.#deliver();
  }

  #wait(): boolean | Promise<boolean> {
    if (this.#finishWait) throw new TypeError('The WebSocket is being waited for already');
    if (this.#writer.askForRoom()) return !this.#writer.done;
    return new Promise((resolve) => (this.#finishWait = resolve));
  }

  #deliver(): void {
    const finish = this.#finishRead;
    if (!finish) return;
    // Taking an event may come back here.
    this.#finishRead = undefined;
    const notice = this.#notice;
    const event = notice !== undefined && !this.#lastWasNotice ? undefined : this.#take();
    this.#lastWasNotice = event === undefined;
    if (event !== undefined) {
      finish(event);
    } else if (this.#notice !== undefined) {
      finish(this.#notice);
      this.#notice = undefined;
    } else {
      this.#finishRead = finish;
    }
  }

  /** The client's next event, if there is one and the script is ready for it. */
  #take(): SocketEvent | undefined {
    const reader = this.#reader;
    reader.release();
    if (!reader.hasEvent) return reader.done && this.#socket.destroyed ? null : undefined;
    if (this.#script.isBusy()) {
      this.#retry = this.#retry?.refresh() ?? setTimeout(this.#deliver.bind(this), BUSY_MS);
      return undefined;
    }
    const event = reader.take();
    if (typeof event === 'string' || event instanceof ArrayBuffer) this.#script.onMessage();
    return event;
  }

  #sendClose(code: number, reason: string): void {
    if (this.#writer.done) return;
    this.#writer.close(code, reason);
    this.#endIfDone();
    this.offerRoom();
  }

  #endIfDone(): void {
    if (!this.#writer.done || !this.#reader.done || this.#socket.writableEnded) return;
    this.#socket.end(this.#cutOffSoon.bind(this));
  }

  #cutOffSoon(): void {
    if (this.#socket.destroyed) return;
    this.#linger ??= setTimeout(() => this.#socket.destroy(), LINGER_MS);
  }

  #checkPeer(): void {
    const [reader, writer] = [this.#reader, this.#writer];
    // The host cannot hear a client that it is not reading.
    const isExcused = reader.paused && writer.idle;
    const isLive = writer.progressed || (!writer.done && (reader.heard || isExcused));
    const isAwaited = this.#intake.isAwaited(reader);
    reader.heard = writer.progressed = false;
    if (isAwaited && this.#wasAwaited) {
      reader.refuse(CloseCode.tryLater, 'The message is too slow, and others are waiting');
    } else if (isLive) {
      writer.ping();
    } else {
      this.#socket.destroy();
    }
    this.#wasAwaited = isAwaited;
  }
}
