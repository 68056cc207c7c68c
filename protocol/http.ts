// How HTTP crosses between a tenant and the host. `serve` and `fetch` use the same frames, both ways.
//
// The host gives each request, with its response, one handle. A message in either direction is a
// head, and then, unless the head holds the whole body, chunks of bytes and a null:
//
//   read(handle)          gives the next frame from the peer
//   write(handle, frame)  gives whether the peer wants more, once the frame has left the host
//   cancel(handle)        says that the tenant will read no more
//   closed(handle)        settles when the request is over, with whether the peer left early
//
// A handle allows one read and one write at a time, so the slower side holds the faster back.
// When `serve` calls a tenant, the request's head is the call's arguments, and a short response's
// head is the call's result. Such a request uses none of the four.

/** The most bytes in a chunk, and the greatest length of a body in a head. */
export const MAX_CHUNK = 2 ** 16;

/** Each header is a line feed, its name in lower case, a colon and its value. */
export type Fields = string;

/**
 * A whole body, in which text stands for its UTF-8; or null if there is none; or the number of bytes
 * that chunks will bring, which is Infinity if the sender does not know.
 */
export type HeadBody = string | Uint8Array | null | number;

/** How many milliseconds a `fetch` waits for a response's head, and for each chunk. 0 is no limit. */
export type Timeouts = [head?: number | undefined, chunk?: number | undefined];

export type RequestHead = [
  method: string,
  url: string,
  fields: Fields,
  body: HeadBody,
  ...Timeouts,
];
export type ResponseHead = [status: number, statusText: string, fields: Fields, body: HeadBody];

/** In place of a frame for `write`, these tell of a request's work for `waitUntil`. */
export const Work = {
  /** The write's promise keeps the call open, after its result too. It settles at `done`. */
  begun: 0,
  done: 1,
  /** That promise has arrived, so a reset would drop nothing. */
  ended: 2,
} as const;

/** For one tenant's `fetch`. Further requests wait. */
export const MAX_CONNECTIONS = 32;
