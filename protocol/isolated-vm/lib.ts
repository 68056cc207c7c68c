// `ivm.lib`.

const NS = 1_000_000_000n;

/** As Node's `process.hrtime`, where `time` is the present in nanoseconds. */
export function hrtime(time: bigint, since: unknown): [number, number] {
  if (since !== undefined && since !== null) {
    if (!Array.isArray(since) || since.length !== 2) {
      throw new TypeError('hrtime diff must be 2-length array');
    }
    time -= BigInt(since[0] >>> 0) * NS + BigInt(since[1] >>> 0);
  }
  return [Number(time / NS), Number(time % NS)];
}
