// The numbers of the bridge protocol. engine/protocol.h explains them.

export const MAX_MESSAGE_SIZE = 128 * 1024 * 1024;
export const Request = { define: 1, eval: 2, call: 3 } as const;
export const HostCall = { function: 3, rejection: 4 } as const;
export const Outcome = { returned: 0, threw: 1, pending: 2, tooLarge: 3, uncopyable: 4 } as const;
export const CONSOLE_FUNCTION = 0;

/** Every message from the host has three values. */
export type Triple = readonly [unknown, unknown?, unknown?];
