/** The host functions that the runtime calls. node-addon/src/protocol.ts has the same numbers. */
export const Service = { console: 0, resolve: 1, load: 2, fetch: 3, abortFetch: 4 } as const;
