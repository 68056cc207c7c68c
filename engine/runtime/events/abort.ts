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
import { Event } from './event';
import { EventTarget, fire, getHandler, hasListeners, setHandler, watchListeners } from './target';

/** Orders the making of signals, and their aborting. */
let sequence = 0;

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
  readonly #madeAt = ++sequence;
  #actions: Set<() => void> | undefined;
  /** Whether its actions and listeners have had their turn. */
  #told = false;
  /** Only a dependant has it. */
  #sources: AbortSignal[] | undefined;

  // Only a source uses these.
  #reason: unknown;
  #abortedAt = Infinity;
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
      signal.#updateSources();
      return () => {
        if (actions.delete(action)) signal.#updateSources();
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
    const timer = engine.setTimeout(() => {
      signal.#abort(domError('TimeoutError', 'The operation was aborted due to timeout'));
    }, delay);
    engine.refTimer(timer, false);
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
      signal.#updateSources();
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

  /** If it has aborted: itself, or else the source that aborted first. */
  #cause(): AbortSignal | undefined {
    if (!this.#sources) return this.#abortedAt === Infinity ? undefined : this;
    let first: AbortSignal | undefined;
    for (const source of this.#sources) {
      if (source.#abortedAt < (first ? first.#abortedAt : Infinity)) first = source;
    }
    return first;
  }

  /** Makes those sources hold it that may still have to tell it something. */
  #updateSources(): void {
    if (!this.#sources) return;
    const cause = this.#cause();
    const waits = Boolean(this.#actions?.size) || hasListeners(this, 'abort');
    for (const source of this.#sources) {
      const needed = waits && (!cause || (cause === source && source.#toldUpTo < this.#madeAt));
      if (needed) (source.#dependants ??= new Set()).add(this);
      else source.#dependants?.delete(this);
    }
  }

  #abort(reason: unknown): void {
    if (this.#cause()) return;
    this.#reason =
      reason === undefined ? domError('AbortError', 'This operation was aborted') : reason;
    this.#abortedAt = ++sequence;
    this.#tell();
    // A listener may add the first listener to a dependant whose turn is still to come.
    for (let waiting; (waiting = this.#dependants);) {
      this.#dependants = undefined;
      for (const each of [...waiting].sort((a, b) => a.#madeAt - b.#madeAt)) {
        if (each.#cause() !== this || each.#told) continue;
        this.#toldUpTo = Math.max(this.#toldUpTo, each.#madeAt);
        each.#updateSources();
        each.#tell();
      }
    }
    this.#toldUpTo = Infinity;
  }

  #tell(): void {
    this.#told = true;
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
