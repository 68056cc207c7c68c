// The promise of a call to a script's function. An emitter or a timer ignores what its listener
// returns, and a rejection that nothing handles would end the host's process.
import { setImmediate } from 'node:timers';

/** A copy, so that fake timers which are installed later miss it. */
const soon = setImmediate;

interface Outcome {
  readonly report: (error: unknown) => void;
  /** Set if the call has failed. */
  failure?: { error: unknown };
}

type Handler<From, To> = ((value: From) => To | PromiseLike<To>) | null | undefined;

/** `await` calls the `then` of a subclass, so it knows whether anything has taken its outcome. */
class CallPromise<T> extends Promise<T> {
  static override readonly [Symbol.species] = Promise;
  readonly #outcome: Outcome;
  #handled = false;

  constructor(source: Promise<T>, outcome: Outcome) {
    super((resolve, reject) => void source.then(resolve, reject));
    this.#outcome = outcome;
    void super.then(undefined, (error: unknown) => {
      if (!this.#handled) soon(this.#passOn.bind(this, error));
    });
  }

  /** What follows from it is watched too, as `then(onValue)` and `finally` pass the failure on. */
  override then<A = T, B = never>(
    onValue?: Handler<T, A>,
    onError?: Handler<unknown, B>,
  ): Promise<A | B> {
    this.#handled = true;
    return new CallPromise(super.then(onValue, onError), this.#outcome);
  }

  #passOn(error: unknown): void {
    if (this.#handled) return;
    const { report, failure } = this.#outcome;
    if (failure && Object.is(error, failure.error)) report(error);
    // The host's own handler has thrown it, so it is unhandled as any other would be.
    // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- it can be anything
    else void Promise.reject(error);
  }
}

/** As `call`, but a failure that nothing handles goes to `report`. */
export function watched<T>(call: Promise<T>, report: (error: unknown) => void): Promise<T> {
  const outcome: Outcome = { report };
  call.catch((error: unknown) => (outcome.failure = { error }));
  return new CallPromise(call, outcome);
}
