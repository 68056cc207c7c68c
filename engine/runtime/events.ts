// Events, from event-target-shim, and the AbortController that is built on them.
// Globals: AbortController, AbortSignal, Event, EventTarget
import {
  Event,
  EventTarget,
  getEventAttributeValue,
  setErrorHandler,
  setEventAttributeValue,
  setWarningHandler,
} from 'event-target-shim';
import { KEY, domError, nameClass, requireKey } from './shared/idl';

setErrorHandler((error) => {
  engine.report(error);
});
setWarningHandler(() => undefined);

export { Event, EventTarget };

let abort: (signal: AbortSignal, reason: unknown) => void;

export class AbortSignal extends EventTarget {
  #reason: unknown;
  /** The signals that `any` has made from this one. */
  #followers: AbortSignal[] = [];

  static {
    abort = (signal, reason = domError('AbortError', 'This operation was aborted')) => {
      const aborted: AbortSignal[] = [];
      const mark = (each: AbortSignal): void => {
        if (each.aborted) return;
        each.#reason = reason;
        aborted.push(each);
        each.#followers.splice(0).forEach(mark);
      };
      mark(signal);
      for (const each of aborted) each.dispatchEvent(new Event('abort'));
    };
  }

  constructor(key?: unknown) {
    requireKey(key);
    super();
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal(KEY);
    abort(signal, reason);
    return signal;
  }

  static timeout(ms: number): AbortSignal {
    const signal = new AbortSignal(KEY);
    engine.setTimeout(() => {
      abort(signal, domError('TimeoutError', 'The operation was aborted due to timeout'));
    }, ms);
    return signal;
  }

  static any(signals: Iterable<AbortSignal>): AbortSignal {
    const sources = [...signals];
    const first = sources.find((source) => source.aborted);
    if (first) return AbortSignal.abort(first.reason);
    const signal = new AbortSignal(KEY);
    for (const source of sources) source.#followers.push(signal);
    return signal;
  }

  get aborted(): boolean {
    return this.#reason !== undefined;
  }

  get reason(): unknown {
    return this.#reason;
  }

  get onabort(): unknown {
    return getEventAttributeValue(this, 'abort');
  }

  set onabort(listener: unknown) {
    setEventAttributeValue(this, 'abort', listener as null);
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.#reason;
  }
}

export class AbortController {
  readonly #signal = new AbortSignal(KEY);

  get signal(): AbortSignal {
    return this.#signal;
  }

  abort(reason?: unknown): void {
    abort(this.#signal, reason);
  }
}

for (const [name, type] of Object.entries({ Event, EventTarget, AbortSignal, AbortController })) {
  nameClass(type, name);
}
