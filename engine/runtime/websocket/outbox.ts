// What a script has sent to one client, on its way to the host in the frames of protocol/websocket.ts.
//
// `send()` cannot wait, so whatever the host has no room for stays here. Clients that do not read
// must not end the tenant, so when the outboxes together pass a limit, the fullest is given up.
import { Service } from '../../../protocol/schema';
import {
  ASK,
  CloseCode,
  type Closing,
  ENDED,
  MAX_PIECE,
  type Piece,
  WAIT,
} from '../../../protocol/websocket';
import type { Message, Peer } from './end';
import { Queue } from './queue';

const write = engine.hostFunction(Service.write) as {
  (handle: number, frame: Piece | Closing | typeof ASK): boolean | typeof ENDED;
  (handle: number, frame: typeof WAIT): boolean | Promise<boolean>;
};

/** For a place in a queue, and for a frame beyond its data. */
const PLACE_BYTES = 32;
const FRAME_BYTES = 128;

/** A broadcast's text is in memory once, however many outboxes hold it. */
interface Kept {
  readonly frame: Message | Closing;
  readonly memory: number;
  /** As `bufferedAmount` counts it. */
  readonly size: number;
  holders: number;
}

/** The outboxes that hold anything, and the memory that they take together. */
const behind = new Set<Outbox>();
let total = 0;
let limit = Infinity;
let lastKept: Kept | undefined;

export function limitOutboxes(bytes: number): void {
  limit = bytes;
}

function keep(frame: Message | Closing): Kept {
  if (lastKept?.frame !== frame) {
    const isText = typeof frame === 'string';
    const size = isText ? engine.utf8Length(frame) : Array.isArray(frame) ? 0 : frame.length;
    const memory = FRAME_BYTES + (isText && size > frame.length ? 2 * frame.length : size);
    lastKept = { frame, memory, size, holders: 0 };
  }
  total += PLACE_BYTES + (lastKept.holders++ === 0 ? lastKept.memory : 0);
  return lastKept;
}

function release(kept: Kept): void {
  total -= PLACE_BYTES + (--kept.holders === 0 ? kept.memory : 0);
  if (kept.holders === 0 && lastKept === kept) lastKept = undefined;
}

function pieceOf(message: Message, start: number): Piece {
  let end = start + MAX_PIECE;
  if (start === 0 && message.length <= end) return [message, true];
  if (typeof message === 'string' && (message.charCodeAt(end) & 0xfc00) === 0xdc00) end--;
  return [message.slice(start, end), end >= message.length];
}

export class Outbox implements Peer {
  bufferedAmount = 0;
  /** What it would take if it shared nothing. */
  memory = 0;
  /** Set if it has been given up. */
  failure: Closing | undefined = undefined;
  readonly #handle: number;
  readonly #queue = new Queue<Kept>();
  /** How much of the first message the host has. */
  #sent = 0;
  #hasRoom: boolean | typeof ENDED = true;
  #closed = false;
  /** Set while it writes. It stays set if the turn is stopped, perhaps with a piece sent or not. */
  #writing = false;

  constructor(handle: number) {
    this.#handle = handle;
  }

  post(frame: Message | Closing): void {
    if (this.#closed) return;
    this.#push(frame);
    this.flush();
    while (total > limit && behind.size > 0) {
      let fullest: Outbox | undefined;
      for (const each of behind) if (each.memory > (fullest?.memory ?? -1)) fullest = each;
      if (fullest) fullest.#giveUp(CloseCode.policy, 'The client is too far behind');
    }
  }

  flush(): void {
    if (this.#writing) {
      this.#writing = false;
      this.#giveUp(CloseCode.internalError, 'The script was stopped while it sent');
      return;
    }
    this.#writing = true;
    try {
      // The host takes a Close frame even when it has no room, and ignores a second.
      if (this.failure) write(this.#handle, this.failure);
      while (this.#queue.first && (this.#hasRoom ||= write(this.#handle, ASK))) {
        this.#writeFrom(this.#queue.first.frame);
      }
    } catch {
      // A turn that cleans up after a stopped call cannot reach the host. ROOM will follow.
    }
    this.#writing = false;
    if (this.#hasRoom === ENDED) this.close();
  }

  /** Gives false if the connection has ended. */
  async waitForRoom(): Promise<boolean> {
    return write(this.#handle, WAIT);
  }

  /** Drops what it holds, and all that is sent later. */
  close(): void {
    this.#closed = true;
    while (this.#queue.first) this.#shift();
    behind.delete(this);
  }

  #giveUp(code: number, reason: string): void {
    this.failure ??= [code, reason];
    this.close();
    this.flush();
  }

  #writeFrom(frame: Message | Closing): void {
    if (Array.isArray(frame)) {
      this.#hasRoom = write(this.#handle, frame);
    } else {
      const piece = pieceOf(frame, this.#sent);
      this.#hasRoom = write(this.#handle, piece);
      this.#sent += piece[0].length;
      if (!piece[1]) return;
    }
    this.#shift();
  }

  #push(frame: Message | Closing): void {
    const kept = keep(frame);
    behind.add(this);
    this.#queue.push(kept);
    this.memory += kept.memory;
    this.bufferedAmount += kept.size;
  }

  #shift(): void {
    const kept = this.#queue.shift();
    if (!kept) return;
    release(kept);
    this.#sent = 0;
    this.memory -= kept.memory;
    this.bufferedAmount -= kept.size;
    if (!this.#queue.first) behind.delete(this);
  }
}
