// An operation that is written once, and either blocks this thread or lets the event loop go on.

/** With `later`, it yields promises. */
export type Steps<T = void> = Generator<unknown, T, unknown>;

export function runNow<T>(steps: Steps<T>): T {
  let step = steps.next();
  while (!step.done) step = steps.next(step.value);
  return step.value;
}

export async function runLater<T>(steps: Steps<T>): Promise<T> {
  let step = steps.next();
  while (!step.done) {
    step = await Promise.resolve(step.value).then(steps.next.bind(steps), steps.throw.bind(steps));
  }
  return step.value;
}
