// The clock of `performance.now()` and of events' time stamps.

/** Time starts one step before the first reading, which no base image has made. */
let origin: number | undefined;

/** In milliseconds. */
export function now(): number {
  const time = engine.now();
  origin ??= time - 0.1;
  return Math.round((time - origin) * 10) / 10;
}
