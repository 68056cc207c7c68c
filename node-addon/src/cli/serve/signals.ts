// How a server is told to stop.
import { constants } from 'node:os';

export const STOP_SIGNALS = ['SIGTERM', 'SIGINT'] as const;
/** One Ctrl-C can arrive twice: from the terminal, and from a parent such as npm that passes it on. */
const ECHO_MS = 25;

/** Settles after the first signal. A second one ends the process at once. */
export function stopSignal(): Promise<undefined> {
  return new Promise((resolve) => {
    let first: string | undefined;
    let settled = false;
    const settle = (): void => {
      settled = true;
      resolve(undefined);
    };
    for (const name of STOP_SIGNALS) {
      process.on(name, () => {
        // Linux gives the first process of a container no default action to fall back on.
        if (settled || (first ?? name) !== name) process.exit(128 + constants.signals[name]);
        // An echo that arrived while the event loop was busy is read before the immediate runs.
        if (!first) setTimeout(() => setImmediate(settle), ECHO_MS);
        first = name;
      });
    }
  });
}
