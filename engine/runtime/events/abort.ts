// AbortController and AbortSignal.
//
// A signal that `any` has made is a *dependant* of its *sources*, none of which is itself a dependant.
// A source may live for ever and have millions of them, so it holds only those that have a listener
// or an action. The others find out from their sources, when asked, whether they have aborted.
// Weak references would not do: V8 keeps their targets alive until the promise jobs have run out.
import {
  KEY,
  defineInterface,
  domError,
  isObject,
  requireKey,
  toSequence,
  toUnsigned,
} from '../shared/idl';
import { Deadline } from './deadline';
import { Event } from './event';
import {
  EventTarget,
  fire,
  getHandler,
  hasListeners,
  setHandler,
  signals,
  watchListeners,
} from './target';

let signalsMade = 0;
let lastAbortedAt = 0;

const timeoutError = (): Error =>
  domError('TimeoutError', 'The operation was aborted due to timeout');

let abort: (signal: AbortSignal, reason: unknown) => void;
export let isAbortSignal: (value: unknown) => value is AbortSignal;
export let isAborted: (signal: AbortSignal) => boolean;

/**
 * Runs `action` before the signal's listeners, which cannot stop it. The signal must not have aborted
 * yet. Call the result when the action is no longer needed.
 */
export let whenAborted: (signal: AbortSignal, action: () => void) => () => void;

export function toSignal(value: unknown): AbortSignal {
  if (isAbortSignal(value)) return value;
  throw new TypeError('The signal must be an AbortSignal.');
}

export class AbortSignal extends EventTarget {
  readonly #madeAt = ++signalsMade;
  /** Once it has aborted: itself, or else the source that aborted first. */
  #knownCause: AbortSignal | undefined;
  #actions: Set<() => void> | undefined;
  /** Only a dependant has it. */
  #sources: AbortSignal[] | undefined;

  // Only a source uses these.
  #reason: unknown;
  #abortedAt = Infinity;
  #deadline: Deadline | undefined;
  #dependants: Set<AbortSignal> | undefined;
  /** The dependants that were made up to this point have had their turn to be told. */
  #toldUpTo = 0;

  static {
    isAbortSignal = (value) => isObject(value) && #madeAt in value;
    isAborted = (signal) => signal.#cause() !== undefined;
    abort = (signal, reason) => {
      signal.#abort(reason);
    };
    whenAborted = (signal, action) => {
      const actions = (signal.#actions ??= new Set());
      actions.add(action);
      signal.#update();
      return () => {
        if (actions.delete(action)) signal.#update();
      };
    };
  }

  constructor(key: unknown = undefined) {
    requireKey(key);
    super();
  }

  static abort(reason: unknown = undefined): AbortSignal {
    const signal = new AbortSignal(KEY);
    signal.#abort(reason);
    return signal;
  }

  static timeout(milliseconds: unknown): AbortSignal {
    const delay = toUnsigned(milliseconds, 'The delay');
    const signal = new AbortSignal(KEY);
    signal.#deadline = new Deadline(delay, () => {
      signal.#abort(timeoutError());
    });
    watchListeners(signal, () => {
      signal.#update();
    });
    return signal;
  }

  static any(signals: unknown): AbortSignal {
    const sources = new Set<AbortSignal>();
    for (const each of toSequence(signals, 'The signals', toSignal)) {
      const cause = each.#cause();
      if (cause) return AbortSignal.abort(cause.#reason);
      for (const source of each.#sources ?? [each]) sources.add(source);
    }
    const signal = new AbortSignal(KEY);
    signal.#sources = [...sources];
    watchListeners(signal, () => {
      signal.#update();
    });
    return signal;
  }

  get aborted(): boolean {
    return this.#cause() !== undefined;
  }

  get reason(): unknown {
    const cause = this.#cause();
    return cause && cause.#reason;
  }

  throwIfAborted(): void {
    const cause = this.#cause();
    if (cause) throw cause.#reason;
  }

  get onabort(): unknown {
    return getHandler(toSignal(this), 'abort');
  }

  set onabort(handler: unknown) {
    setHandler(toSignal(this), 'abort', handler);
  }

  /** Undefined if it has not aborted. */
  #cause(): AbortSignal | undefined {
    if (this.#knownCause) return this.#knownCause;
    if (this.#deadline?.hasPassed()) {
      this.#mark(timeoutError(), this.#deadline.time);
      this.#toldUpTo = Infinity;
    } else if (this.#sources) {
      let first: AbortSignal | undefined;
      for (const source of this.#sources) {
        if (source.#cause() && (!first || source.#abortedAt < first.#abortedAt)) first = source;
      }
      this.#knownCause = first;
    }
    return this.#knownCause;
  }

  /** Makes sure that it will be told of what it waits for, and that nothing else holds it. */
  #update(): void {
    if (!this.#sources && !this.#deadline) return;
    const cause = this.#cause();
    const waits =
      Boolean(this.#actions?.size) ||
      Boolean(this.#dependants?.size) ||
      hasListeners(this, 'abort');
    this.#deadline?.setAwaited(waits && !cause);
    for (const source of this.#sources ?? []) {
      const needed = waits && (!cause || (cause === source && source.#toldUpTo < this.#madeAt));
      if (needed) (source.#dependants ??= new Set()).add(this);
      else source.#dependants?.delete(this);
      source.#update();
    }
  }

  #mark(reason: unknown, time: number): void {
    this.#knownCause = this;
    this.#reason = reason;
    this.#abortedAt = time;
  }

  #abort(reason: unknown): void {
    if (this.#knownCause) return;
    // Two may abort within one step of the clock.
    lastAbortedAt = Math.max(engine.now(), lastAbortedAt + 1e-4);
    this.#mark(
      reason === undefined ? domError('AbortError', 'This operation was aborted') : reason,
      lastAbortedAt,
    );
    this.#tell();
    let waiting: AbortSignal[] = [];
    for (;;) {
      // A listener may add the first listener to a dependant whose turn is still to come.
      if (this.#dependants) {
        waiting = [...waiting, ...this.#dependants].sort((a, b) => b.#madeAt - a.#madeAt);
        this.#dependants = undefined;
      }
      const next = waiting.pop();
      if (!next) break;
      if (next.#cause() !== this || next.#madeAt <= this.#toldUpTo) continue;
      this.#toldUpTo = next.#madeAt;
      next.#update();
      next.#tell();
    }
    this.#toldUpTo = Infinity;
  }

  #tell(): void {
    for (const action of this.#actions ?? []) action();
    this.#actions = undefined;
    fire(this, new Event('abort'));
  }
}

export class AbortController {
  readonly #signal = new AbortSignal(KEY);

  get signal(): AbortSignal {
    return this.#signal;
  }

  abort(reason: unknown = undefined): void {
    abort(this.#signal, reason);
  }
}

defineInterface(AbortSignal, 'AbortSignal');
defineInterface(AbortController, 'AbortController');

Object.assign(signals, { isAborted, toSignal, whenAborted });
