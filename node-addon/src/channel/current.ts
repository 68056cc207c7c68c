// The call whose host function is running.

let current: { readonly signal: AbortSignal } | undefined;

/**
 * In a host function, before its first `await`: a signal that is aborted if the tenant's call is
 * stopped, by its deadline, its own signal, a reset or the tenant's end.
 */
export function currentSignal(): AbortSignal {
  if (!current) throw new TypeError('currentSignal() works only while a host function is running');
  return current.signal;
}

export function runFor<Call extends { readonly signal: AbortSignal }>(
  fn: { run(args: unknown[], call: Call): unknown },
  args: unknown[],
  call: Call,
): unknown {
  const outer = current;
  current = call;
  try {
    return fn.run(args, call);
  } finally {
    current = outer;
  }
}
