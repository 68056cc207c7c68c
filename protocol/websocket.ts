// How a WebSocket crosses between a tenant and the host. It goes on with its request's handle
// (http.ts), once the tenant has written a head whose status is 101.
//
//   write(handle, piece)    sends part of a message, and gives whether there is room for more, or ENDED
//   write(handle, closing)  sends a Close frame, and gives the same
//   write(handle, ASK)      gives the same, and sends nothing
//   write(handle, WAIT)     gives true once there is room, or false once nothing more will be sent
//   read(handle)            gives the next SocketEvent
//
// Only WAIT gives a promise, so the turn of any call can send, and leaves no work behind. What has no
// room waits in the tenant, until the socket's own call reads ROOM.

export const ASK = 'ask';
export const WAIT = 'wait';
export const ROOM = true;
/** Nothing more will be sent, so the tenant need not write again. */
export const ENDED = 0;

export const CloseCode = {
  goingAway: 1001,
  /** These two are never sent: a Close frame that has no code, and an end with no Close frame. */
  none: 1005,
  abnormal: 1006,
  policy: 1008,
  internalError: 1011,
  restart: 1012,
  tryLater: 1013,
} as const;

export const MAX_REASON_BYTES = 123;
/** The most bytes or UTF-16 code units in a piece. Text is never cut inside a character. */
export const MAX_PIECE = 2 ** 16;

export type Piece = [data: string | Uint8Array, isLast: boolean];
export type Closing = [code: number, reason: string];

export type SocketEvent =
  /** Always the first: how many bytes the tenant should keep for all its clients that are behind. */
  | number
  /** A whole message. */
  | string
  | ArrayBuffer
  /** No message follows either of these. */
  | Closing
  | { error: string }
  | typeof ROOM
  /** The connection has ended. */
  | null;

/** Whether a Close frame can have `code`, by RFC 6455 and IANA's registry. */
export function isCloseCode(code: number): boolean {
  return (
    (code >= 1000 && code <= 1003) ||
    (code >= 1007 && code <= 1014) ||
    (code >= 3000 && code <= 4999)
  );
}
