// Blocks this thread until the engine is at rest, and meanwhile serves the turn that it is taking.
import { now } from '../base/clock';
import type { Background } from './background';
import type { Call } from './call';
import type { Calls } from './calls';
import { awaitRing } from './doorbell';

/** The most that a synchronous call waits for left-over work, or for a stop, at no cost to its own limit. */
const FREE_WAIT_MS = 2000;
/** A worker cannot be terminated during a wait in the addon. */
const LONGEST_WAIT_MS = 100;

/** The engine starts no turn of its own until `action` has returned. */
export function holdingBack<T>(background: Background, action: () => T): T {
  background.blockers++;
  try {
    return action();
  } finally {
    background.blockers--;
  }
}

export function serveUntil(
  background: Background,
  calls: Calls,
  done: () => boolean,
  deadline = (): number => Infinity,
): void {
  const mustWait = (): boolean => !calls.serving && !background.atRest && !background.suspended;
  holdingBack(background, () => {
    while (mustWait() && !done() && now() < deadline()) {
      if (background.serveBlocked()) awaitRing(Math.min(deadline() - now(), LONGEST_WAIT_MS));
    }
  });
}

/** Returns whether the engine has come to rest before the deadline of `call`. */
export function makeWay(background: Background, calls: Calls, call: Call): boolean {
  const catchingUp = background.atRest;
  const latest = call.deadline + FREE_WAIT_MS;
  let last = now();
  if (catchingUp) {
    holdingBack(background, () => {
      background.catchUp(last);
    });
  }
  const deadline = (): number => {
    const time = now();
    if (catchingUp || background.tidying) {
      call.deadline = Math.min(call.deadline + time - last, latest);
    }
    last = time;
    return call.deadline;
  };
  serveUntil(background, calls, () => call.ended, deadline);
  return background.atRest;
}
