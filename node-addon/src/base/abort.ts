// One listener for each AbortSignal, because Node warns of a leak when it has more than ten.

const listeners = new WeakMap<AbortSignal, Set<() => void>>();

/** Returns a function that stops listening. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const all = listeners.get(signal) ?? new Set();
  if (!listeners.has(signal)) {
    listeners.set(signal, all);
    signal.addEventListener('abort', () => {
      for (const each of all) each();
    });
  }
  all.add(listener);
  return () => all.delete(listener);
}
