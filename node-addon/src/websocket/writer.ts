// Sends frames to a client, and says when the client is behind. A tenant's frames are hostile.
import type { Duplex } from 'node:stream';
import type { Account } from '../channel/account';
import { CloseCode, MAX_PIECE, MAX_REASON_BYTES, isCloseCode } from '../protocol/websocket';
import { PART_BYTES, type Sender, newSender } from './framing';

/** There is room for another piece while less than this waits for the kernel. */
const ROOM_BYTES = 2 ** 16;

export function isPieceData(data: unknown): data is string | Uint8Array {
  if (typeof data === 'string') return data.length <= MAX_PIECE;
  // A small view would keep the whole of a large buffer.
  return data instanceof Uint8Array && data.buffer.byteLength <= MAX_PIECE;
}

export function isClosing(frame: unknown[]): frame is [code: number, reason: string] {
  const [code, reason] = frame;
  if (typeof code !== 'number' || typeof reason !== 'string') return false;
  if (code === CloseCode.none) return reason === '';
  const fits = reason.length <= MAX_REASON_BYTES && Buffer.byteLength(reason) <= MAX_REASON_BYTES;
  return fits && Number.isInteger(code) && isCloseCode(code);
}

export class Writer {
  /** Set once nothing more will be sent. */
  done = false;
  /** Set whenever a client that was behind has taken something. */
  progressed = false;
  readonly #sender: Sender;
  #unsentBytes = 0;
  /** Whether the tenant has been told that there is no room. */
  #owesRoom = false;
  /** Whether the message that the tenant has begun is binary. */
  #isBinary: boolean | undefined;
  /** The last ping for whose answer there was no room. RFC 6455 lets the others go. */
  #ping: Buffer | undefined;

  /** `onRoom` is called when there is room again, after `askForRoom` has given false. */
  constructor(
    private readonly socket: Duplex,
    private readonly account: Account,
    private readonly onRoom: () => void,
  ) {
    this.#sender = newSender(socket);
  }

  /** Whether the kernel has taken all that was written. */
  get idle(): boolean {
    return this.socket.writableLength === 0;
  }

  /** What comes after the last frame is dropped, so there is always room for that. */
  get hasRoom(): boolean {
    return this.done || this.#unsentBytes < ROOM_BYTES || this.idle;
  }

  askForRoom(): boolean {
    const { hasRoom } = this;
    this.#owesRoom ||= !hasRoom;
    return hasRoom;
  }

  send(data: string | Uint8Array, fin: boolean): void {
    if (this.#owesRoom && !this.hasRoom) throw new TypeError('The WebSocket has no room');
    const binary = typeof data !== 'string';
    if (binary !== (this.#isBinary ?? binary)) throw new TypeError('A message is text or bytes');
    this.#isBinary = fin ? undefined : binary;
    this.#write(binary ? data.buffer.byteLength : Buffer.byteLength(data), (done) => {
      this.#sender.send(data, { binary, fin }, done);
    });
  }

  close(code: number, reason: string): void {
    this.#write(reason.length, (done) => {
      this.#sender.close(code === CloseCode.none ? undefined : code, reason, false, done);
    });
    this.done = this.progressed = true;
  }

  ping(): void {
    if (!this.hasRoom) return;
    this.#write(0, (done) => {
      this.#sender.ping('', false, done);
    });
  }

  pong(ping: Buffer): void {
    // `ping` is a view of a whole packet.
    const data = Buffer.from(ping);
    this.#ping = this.hasRoom ? undefined : data;
    if (this.#ping) return;
    this.#write(data.length, (done) => {
      this.#sender.pong(data, false, done);
    });
  }

  #write(size: number, send: (done: () => void) => void): void {
    if (this.done) return;
    const { socket, account } = this;
    const bytes = size + PART_BYTES;
    this.#unsentBytes += bytes;
    account.hold(bytes);
    // Small frames that come together go out in one system call.
    if (!socket.writableCorked) {
      socket.cork();
      process.nextTick(socket.uncork.bind(socket));
    }
    send(this.#finish.bind(this, bytes));
    if (this.#unsentBytes >= ROOM_BYTES) socket.uncork();
  }

  #finish(bytes: number): void {
    this.#unsentBytes -= bytes;
    this.account.hold(-bytes);
    this.progressed ||= this.#owesRoom;
    if (!this.hasRoom) return;
    if (this.#owesRoom) {
      this.#owesRoom = false;
      this.onRoom();
    }
    if (this.#ping) this.pong(this.#ping);
  }
}
