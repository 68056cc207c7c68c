// What Node's stream module needs to know of a web stream, and the standard does not tell.

/** The fields in which the library keeps a ReadableStream's or a WritableStream's state. */
interface Internals {
  _state: 'readable' | 'writable' | 'erroring' | 'closed' | 'errored';
  _disturbed?: boolean;
  _storedError: unknown;
  _readableStreamController?: { error(reason: unknown): void };
  _writableStreamController?: { error(reason: unknown): void };
}

const endings = new WeakMap<Internals, Promise<void>>();

/** The library tells only a stream's reader or writer that it has ended, so its state is watched. */
function endingOf(stream: Internals): Promise<void> {
  const ending = new Promise<void>((resolve) => {
    let state: Internals['_state'];
    const set = (next: typeof state): void => {
      state = next;
      if (state === 'closed' || state === 'errored') resolve();
    };
    set(stream._state);
    Object.defineProperty(stream, '_state', { get: () => state, set });
  }).then(() => {
    if (stream._state === 'errored') throw stream._storedError;
  });
  ending.catch(() => undefined);
  endings.set(stream, ending);
  return ending;
}

/** It does not lock the stream. */
export function watchStream(given: object): {
  state: Internals['_state'];
  disturbed: boolean;
  closed: Promise<void>;
} {
  const stream = given as Internals;
  return {
    state: stream._state,
    disturbed: stream._disturbed === true,
    get closed() {
      return endings.get(stream) ?? endingOf(stream);
    },
  };
}

export function errorStream(given: object, reason: unknown): void {
  const stream = given as Internals;
  (stream._readableStreamController ?? stream._writableStreamController)?.error(reason);
}
