// Event. No target has a parent here, so an event is either at its target or not being dispatched.
import {
  defineConstant,
  defineInterface,
  isObject,
  requireArguments,
  toDictionary,
  toText,
} from '../shared/idl';
import { now } from './clock';

const PHASES = { NONE: 0, CAPTURING_PHASE: 1, AT_TARGET: 2, BUBBLING_PHASE: 3 };

export interface EventState {
  type: string;
  bubbles: boolean;
  cancelable: boolean;
  readonly composed: boolean;
  readonly timeStamp: number;
  target: object | null;
  trusted: boolean;
  dispatching: boolean;
  canceled: boolean;
  inPassiveListener: boolean;
  stopped: boolean;
  stoppedAtOnce: boolean;
}

/** It throws for anything but an event. */
export let stateOf: (event: unknown) => EventState;

export function cancel(state: EventState): void {
  if (state.cancelable && !state.inPassiveListener) state.canceled = true;
}

/** What `initEvent` and its relatives share. Returns false if it is too late for that. */
export function initialise(
  event: Event,
  type: unknown,
  bubbles: unknown,
  cancelable: unknown,
): boolean {
  const state = stateOf(event);
  const text = toText(type);
  if (state.dispatching) return false;
  state.type = text;
  state.bubbles = Boolean(bubbles);
  state.cancelable = Boolean(cancelable);
  state.target = null;
  state.trusted = state.canceled = state.stopped = state.stoppedAtOnce = false;
  return true;
}

/** Each event has this property of its own, so that a script cannot forge it. */
const IS_TRUSTED = Object.getOwnPropertyDescriptor(
  {
    get isTrusted(): boolean {
      return stateOf(this).trusted;
    },
  },
  'isTrusted',
) as PropertyDescriptor;
IS_TRUSTED.configurable = false;

export class Event {
  readonly #state: EventState;

  static {
    stateOf = (event) => {
      if (isObject(event) && #state in event) return event.#state;
      throw new TypeError('The event must be an Event.');
    };
  }

  constructor(type: unknown, init: unknown = undefined) {
    requireArguments(arguments.length, 1);
    const text = toText(type);
    const { bubbles, cancelable, composed } = toDictionary(init);
    this.#state = {
      type: text,
      bubbles: Boolean(bubbles),
      cancelable: Boolean(cancelable),
      composed: Boolean(composed),
      timeStamp: now(),
      target: null,
      trusted: false,
      dispatching: false,
      canceled: false,
      inPassiveListener: false,
      stopped: false,
      stoppedAtOnce: false,
    };
    Object.defineProperty(this, 'isTrusted', IS_TRUSTED);
  }

  get type(): string {
    return this.#state.type;
  }

  get target(): object | null {
    return this.#state.target;
  }

  get srcElement(): object | null {
    return this.#state.target;
  }

  get currentTarget(): object | null {
    return this.#state.dispatching ? this.#state.target : null;
  }

  composedPath(): unknown[] {
    return this.#state.dispatching ? [this.#state.target] : [];
  }

  get eventPhase(): number {
    return this.#state.dispatching ? PHASES.AT_TARGET : PHASES.NONE;
  }

  stopPropagation(): void {
    this.#state.stopped = true;
  }

  get cancelBubble(): boolean {
    return this.#state.stopped;
  }

  set cancelBubble(value: unknown) {
    this.#state.stopped ||= Boolean(value);
  }

  stopImmediatePropagation(): void {
    this.#state.stopped = this.#state.stoppedAtOnce = true;
  }

  get bubbles(): boolean {
    return this.#state.bubbles;
  }

  get cancelable(): boolean {
    return this.#state.cancelable;
  }

  get returnValue(): boolean {
    return !this.#state.canceled;
  }

  set returnValue(value: unknown) {
    const state = this.#state;
    if (!value) cancel(state);
  }

  preventDefault(): void {
    cancel(this.#state);
  }

  get defaultPrevented(): boolean {
    return this.#state.canceled;
  }

  get composed(): boolean {
    return this.#state.composed;
  }

  get timeStamp(): number {
    return this.#state.timeStamp;
  }

  initEvent(type: unknown, bubbles: unknown = false, cancelable: unknown = false): void {
    requireArguments(arguments.length, 1);
    initialise(this, type, bubbles, cancelable);
  }
}

defineInterface(Event, 'Event');
for (const [name, value] of Object.entries(PHASES)) defineConstant(Event, name, value);
