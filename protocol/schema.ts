// The numbers of the bridge protocol. engine/protocol.h explains them.

export const MAX_MESSAGE_SIZE = 128 * 1024 * 1024;
export const MAX_ARGUMENTS = 65535;
export const Request = {
  define: 1,
  eval: 2,
  call: 3,
  load: 4,
  resume: 5,
  settle: 6,
  drop: 7,
  reseed: 8,
  share: 9,
  isolate: 10,
  rest: 11,
} as const;
export const HostCall = { function: 3, uncaught: 4, wake: 5, poll: 6 } as const;
export const Outcome = {
  returned: 0,
  threw: 1,
  pending: 2,
  tooLarge: 3,
  uncopyable: 4,
  stopped: 5,
  busy: 6,
} as const;

/** The host functions that engine/runtime/ calls. The user's follow them. */
export const Service = { console: 0, resolve: 1, load: 2, fetch: 3, abortFetch: 4 } as const;

export const NO_MESSAGE = new Uint8Array(0);

/** A call's first request. */
export interface Opening {
  request: number;
  argument: number;
  message: Uint8Array;
}
