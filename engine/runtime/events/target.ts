// EventTarget, and the handlers in attributes such as `onabort`.
import { defineInterface, domError, isObject, requireArguments, toText } from '../shared/idl';
import { type Event, type EventState, cancel, stateOf } from './event';

interface Listener {
  callback: object;
  readonly once: boolean;
  readonly passive: boolean;
  /** Once it has aborted, the listener counts as removed, though it may still be in its list. */
  readonly signal: object | undefined;
  unwatchSignal: (() => void) | undefined;
}

/** In the order in which they were added, by their callbacks. */
type List = Map<object, Listener>;

/** The key in a list of the handler attribute's listener. */
const HANDLER = {};

/** For the option `signal`. An AbortSignal is itself an EventTarget, so abort.ts fills this in. */
export const signals = {} as {
  toSignal(value: unknown): object;
  isAborted(signal: object): boolean;
  whenAborted(signal: object, action: () => void): () => void;
};

const nameOfList = (type: string, capture: boolean): string => (capture ? 'c' : 'b') + type;

const isLive = (listener: Listener): boolean =>
  !listener.signal || !signals.isAborted(listener.signal);

/** A target's listeners. */
class Listeners {
  /** What the events have as their `target`. */
  owner: object;
  onChange: (() => void) | undefined;
  readonly #lists = new Map<string, List>();

  constructor(owner: object) {
    this.owner = owner;
  }

  find(name: string, key: object): Listener | undefined {
    const listener = this.#lists.get(name)?.get(key);
    return listener && isLive(listener) ? listener : undefined;
  }

  add(name: string, key: object, listener: Listener): void {
    if (!isLive(listener) || this.find(name, key)) return;
    // A signal that held its listeners would keep their targets alive. So they are swept here,
    // whenever the list has doubled, unless the target must hear of a removal at once.
    const size = this.#lists.get(name)?.size ?? 0;
    if ((size & (size - 1)) === 0) this.#sweep(name);
    if (listener.signal && this.onChange) {
      listener.unwatchSignal = signals.whenAborted(listener.signal, () => {
        this.remove(name, key);
      });
    }
    const list = this.#lists.get(name) ?? new Map<object, Listener>();
    this.#lists.set(name, list);
    list.get(key)?.unwatchSignal?.();
    list.delete(key);
    list.set(key, listener);
    this.onChange?.();
  }

  remove(name: string, key: object): void {
    const list = this.#lists.get(name);
    const listener = list?.get(key);
    if (!list || !listener) return;
    list.delete(key);
    if (list.size === 0) this.#lists.delete(name);
    listener.unwatchSignal?.();
    this.onChange?.();
  }

  has(type: string): boolean {
    return this.#lists.has(nameOfList(type, true)) || this.#lists.has(nameOfList(type, false));
  }

  callbacks(name: string): object[] {
    this.#sweep(name);
    return Array.from(this.#lists.get(name)?.values() ?? [], ({ callback }) => callback);
  }

  dispatch(event: unknown, trusted: boolean, failures?: unknown[]): boolean {
    const state = stateOf(event);
    if (state.dispatching) {
      throw domError('InvalidStateError', 'The event is already being dispatched.');
    }
    state.trusted = trusted;
    state.target = this.owner;
    state.dispatching = true;
    try {
      this.#invoke(nameOfList(state.type, true), event, state, failures);
      this.#invoke(nameOfList(state.type, false), event, state, failures);
    } finally {
      state.dispatching = state.stopped = state.stoppedAtOnce = false;
    }
    return !state.canceled;
  }

  #sweep(name: string): void {
    this.#lists.get(name)?.forEach((listener, key) => {
      if (!isLive(listener)) this.remove(name, key);
    });
  }

  #invoke(name: string, event: unknown, state: EventState, failures?: unknown[]): void {
    const list = this.#lists.get(name);
    if (!list || state.stopped) return;
    for (const [key, listener] of [...list]) {
      if (list.get(key) !== listener) continue;
      const live = isLive(listener);
      if (listener.once || !live) this.remove(name, key);
      if (!live) continue;
      state.inPassiveListener = listener.passive;
      try {
        this.#call(listener.callback, key === HANDLER, event, state);
      } catch (thrown) {
        failures?.push(thrown);
        engine.report(thrown);
      }
      state.inPassiveListener = false;
      if (state.stoppedAtOnce) return;
    }
  }

  #call(callback: object, isHandler: boolean, event: unknown, state: EventState): void {
    if (typeof callback === 'function') {
      const result: unknown = Reflect.apply(callback, this.owner, [event]);
      if (isHandler && result === false) cancel(state);
    } else if (!isHandler) {
      (callback as { handleEvent(event: unknown): void }).handleEvent(event);
    }
  }
}

function toCallback(callback: unknown): object | undefined {
  if (isObject(callback)) return callback;
  if (callback === undefined || callback === null) return undefined;
  throw new TypeError('The listener must be a function or an object.');
}

/** Anything but an object stands for `capture`. */
function toOptions(options: unknown): Record<string, unknown> {
  return isObject(options) ? (options as Record<string, unknown>) : { capture: options };
}

let listenersIn: (target: EventTarget) => Listeners;
export let isEventTarget: (value: unknown) => value is EventTarget;

export class EventTarget {
  readonly #listeners = new Listeners(this);

  static {
    listenersIn = (target) => target.#listeners;
    isEventTarget = (value) => isObject(value) && #listeners in value;
  }

  addEventListener(type: unknown, listener: unknown, options: unknown = undefined): void {
    const listeners = this.#listeners;
    requireArguments(arguments.length, 2);
    const text = toText(type);
    const callback = toCallback(listener);
    const { capture, once, passive, signal: given } = toOptions(options);
    const signal = given === undefined ? undefined : signals.toSignal(given);
    if (!callback) return;
    listeners.add(nameOfList(text, Boolean(capture)), callback, {
      callback,
      once: Boolean(once),
      passive: Boolean(passive),
      signal,
      unwatchSignal: undefined,
    });
  }

  removeEventListener(type: unknown, listener: unknown, options: unknown = undefined): void {
    const listeners = this.#listeners;
    requireArguments(arguments.length, 2);
    const text = toText(type);
    const callback = toCallback(listener);
    const name = nameOfList(text, Boolean(toOptions(options).capture));
    if (callback) listeners.remove(name, callback);
  }

  dispatchEvent(event: unknown): boolean {
    return this.#listeners.dispatch(event, false);
  }
}
defineInterface(EventTarget, 'EventTarget');

/** A target whose listeners and events see the global object in its place. */
export function newGlobalTarget(): EventTarget {
  const target = new EventTarget();
  listenersIn(target).owner = globalThis;
  return target;
}

/** Dispatches a trusted event. Returns false if a listener cancelled it. `failures` gets what any threw. */
export function fire(target: EventTarget, event: Event, failures?: unknown[]): boolean {
  return listenersIn(target).dispatch(event, true, failures);
}

/** `onChange` is called whenever a listener or a handler has been added or removed. */
export function watchListeners(target: EventTarget, onChange: () => void): void {
  listenersIn(target).onChange = onChange;
}

/** It is exact for a target whose listeners are watched. */
export function hasListeners(target: EventTarget, type: string): boolean {
  return listenersIn(target).has(type);
}

export function listenersOf(target: EventTarget, type: string): object[] {
  return [true, false].flatMap((capture) =>
    listenersIn(target).callbacks(nameOfList(type, capture)),
  );
}

/** The value of the attribute whose name is `on` and then `type`. */
export function getHandler(target: EventTarget, type: string): object | null {
  return listenersIn(target).find(nameOfList(type, false), HANDLER)?.callback ?? null;
}

export function setHandler(target: EventTarget, type: string, callback: unknown): void {
  const listeners = listenersIn(target);
  const name = nameOfList(type, false);
  const listener = listeners.find(name, HANDLER);
  if (!isObject(callback)) {
    listeners.remove(name, HANDLER);
  } else if (listener) {
    // It keeps its place among the listeners.
    listener.callback = callback;
  } else {
    const flags = { once: false, passive: false, signal: undefined, unwatchSignal: undefined };
    listeners.add(name, HANDLER, { callback, ...flags });
  }
}
