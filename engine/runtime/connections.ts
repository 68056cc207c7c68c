// With `background`, no deadline closes the connection of a response that the script has abandoned.
// A tenant has few connections, so one that nothing is reading gives way to a request that waits.
import { MAX_CONNECTIONS } from '../../protocol/http';
import type { HostSource } from './http/frames';

/** How long a response must have been silent, or else have lasted. */
const SILENT_MS = 2000;
const OLD_MS = 60_000;
const RETRY_MS = 250;

/** The responses that are still on their way, oldest first, and when each began. */
const open = new Map<HostSource, number>();

/** Returns the response's `onDone`. */
export function keep(source: HostSource, onDone: () => void): () => void {
  open.set(source, engine.now());
  return () => {
    open.delete(source);
    onDone();
  };
}

function closeAbandoned(): void {
  if (open.size < MAX_CONNECTIONS) return;
  const now = engine.now();
  for (const entry of open) {
    const source = entry[0];
    const silent = now - Math.max(entry[1], source.lastChunkTime) >= SILENT_MS;
    if (source.readers > 0 || !(silent || now - entry[1] >= OLD_MS)) continue;
    source.abort(
      new TypeError('The response was not being read, and another request needed its connection'),
    );
    return;
  }
}

/** Until `connecting` has settled. */
export function makeRoom(connecting: Promise<unknown>): void {
  let timer = 0;
  const retry = (): void => {
    closeAbandoned();
    timer = engine.setTimeout(retry, RETRY_MS);
    engine.refTimer(timer, false);
  };
  const stop = (): void => {
    engine.clearTimer(timer);
  };
  retry();
  void engine.then(connecting, stop, stop);
}
