// The two halves of `ws` that read and write frames. Its WebSocket class is not used: it answers a
// Close frame before the script has seen the messages ahead of it, and does not say what it holds.
import type { Duplex, Writable } from 'node:stream';

type Done = (error?: Error | null) => void;

/** It emits 'message', 'ping', 'pong', 'conclude' and 'error'. */
export interface Receiver extends Writable {
  readonly _buffers: unknown[];
  readonly _bufferedBytes: number;
  readonly _fragments: unknown[];
  readonly _messageLength: number;
}

export interface Sender {
  send(data: string | Uint8Array, options: { binary: boolean; fin: boolean }, done: Done): void;
  close(code: number | undefined, reason: string, mask: false, done: Done): void;
  ping(data: string, mask: false, done: Done): void;
  pong(data: Uint8Array, mask: false, done: Done): void;
}

interface Ws {
  Receiver: new (options: object) => Receiver;
  Sender: new (socket: Duplex) => Sender;
  kStatusCode: symbol;
}

// eslint-disable-next-line @typescript-eslint/no-require-imports -- the build makes it
const ws = require('../vendor/ws.js') as Ws;

/** The most fragments in a message, and the most packets in a fragment. */
const MAX_PARTS = 2 ** 16;
/** Node's objects for a small buffer. */
export const PART_BYTES = 256;

export const newSender = (socket: Duplex): Sender => new ws.Sender(socket);

export function newReceiver(maxPayload: number): Receiver {
  const limits = { maxPayload, maxFragments: MAX_PARTS, maxBufferedChunks: MAX_PARTS };
  return new ws.Receiver({ isServer: true, binaryType: 'arraybuffer', ...limits });
}

/** The memory for the message that `receiver` has begun. */
export function heldBy(receiver: Receiver): number {
  const parts = receiver._buffers.length + receiver._fragments.length;
  return receiver._bufferedBytes + receiver._messageLength + parts * PART_BYTES;
}

/** The code with which to close after a receiver's error. */
export const closeCodeOf = (error: Error): number => Reflect.get(error, ws.kStatusCode) as number;
