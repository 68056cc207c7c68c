import { setImmediate } from 'node:timers';
import { now } from './clock';

const WORK_MS = 1;

/** Runs `steps` from now on, and lets the event loop go on after each millisecond of them. */
export async function inSlices<T>(steps: Iterator<undefined, T>): Promise<T> {
  for (let until = now() + WORK_MS; ;) {
    const step = steps.next();
    if (step.done) return step.value;
    if (now() < until) continue;
    await new Promise(setImmediate);
    until = now() + WORK_MS;
  }
}
