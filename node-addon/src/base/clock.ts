import { performance } from 'node:perf_hooks';

/** The host's monotonic clock, in milliseconds. Fake timers that are installed later miss it. */
export const now = performance.now.bind(performance);

/** How long the host works for one tenant before the event loop and the others go first. */
export const SLICE_MS = 5;
