// The kinds of event that carry something.
// Globals: CustomEvent, ErrorEvent, MessageEvent, PromiseRejectionEvent
import {
  defineInterface,
  isObject,
  requireArguments,
  toDictionary,
  toNumber,
  toScalars,
  toSequence,
  toText,
} from './shared/idl';

const Event = engine.use('events', 'Event');
const initialise = engine.use('events', 'initialise');

/** A member of a dictionary, or `otherwise` if it is missing. */
function member<T>(value: unknown, convert: (value: unknown) => T, otherwise: T): T {
  return value === undefined ? otherwise : convert(value);
}

export class CustomEvent extends Event {
  #detail: unknown;

  constructor(type: unknown, init: unknown = undefined) {
    requireArguments(arguments.length, 1);
    super(type, init);
    this.#detail = toDictionary(init).detail ?? null;
  }

  get detail(): unknown {
    return this.#detail;
  }

  initCustomEvent(
    type: unknown,
    bubbles = false,
    cancelable = false,
    detail: unknown = null,
  ): void {
    if (!(#detail in this)) throw new TypeError('The event must be a CustomEvent.');
    requireArguments(arguments.length, 1);
    if (initialise(this, type, bubbles, cancelable)) this.#detail = detail;
  }
}

const toPosition = (value: unknown): number => toNumber(value) >>> 0;

export class ErrorEvent extends Event {
  readonly #colno: number;
  readonly #error: unknown;
  readonly #filename: string;
  readonly #lineno: number;
  readonly #message: string;

  constructor(type: unknown, init: unknown = undefined) {
    requireArguments(arguments.length, 1);
    super(type, init);
    const given = toDictionary(init);
    this.#colno = toPosition(given.colno);
    this.#error = given.error;
    this.#filename = member(given.filename, toScalars, '');
    this.#lineno = toPosition(given.lineno);
    this.#message = member(given.message, toText, '');
  }

  get message(): string {
    return this.#message;
  }

  get filename(): string {
    return this.#filename;
  }

  get lineno(): number {
    return this.#lineno;
  }

  get colno(): number {
    return this.#colno;
  }

  get error(): unknown {
    return this.#error;
  }
}

function toPort(value: unknown): object {
  if (engine.use('messaging', 'isPort')(value)) return value;
  throw new TypeError('A port must be a MessagePort.');
}

/** It converts the members in the order that Web IDL asks for. */
function toMessage(given: Record<string, unknown>) {
  return {
    data: given.data ?? null,
    lastEventId: member(given.lastEventId, toText, ''),
    origin: member(given.origin, toScalars, ''),
    ports: Object.freeze(member(given.ports, (all) => toSequence(all, 'The ports', toPort), [])),
    source: member(given.source ?? undefined, toPort, null),
  };
}

export let newMessageEvent: (data: unknown, ports: object[]) => MessageEvent;

export class MessageEvent extends Event {
  #message: Omit<ReturnType<typeof toMessage>, 'data'> & { data: unknown };

  static {
    // Unlike the constructor, it keeps `undefined` as the data.
    newMessageEvent = (data, ports) => {
      const event = new MessageEvent('message', { ports });
      event.#message.data = data;
      return event;
    };
  }

  constructor(type: unknown, init: unknown = undefined) {
    requireArguments(arguments.length, 1);
    super(type, init);
    this.#message = toMessage(toDictionary(init));
  }

  get data(): unknown {
    return this.#message.data;
  }

  get origin(): string {
    return this.#message.origin;
  }

  get lastEventId(): string {
    return this.#message.lastEventId;
  }

  get source(): object | null {
    return this.#message.source;
  }

  get ports(): readonly object[] {
    return this.#message.ports;
  }

  initMessageEvent(type: unknown, ...rest: unknown[]): void {
    if (!(#message in this)) throw new TypeError('The event must be a MessageEvent.');
    requireArguments(arguments.length, 1);
    const [bubbles, cancelable, data, origin, lastEventId, source, ports] = rest;
    const message = toMessage({ data, origin, lastEventId, source, ports });
    if (initialise(this, type, bubbles, cancelable)) this.#message = message;
  }
}

export class PromiseRejectionEvent extends Event {
  readonly #promise: object;
  readonly #reason: unknown;

  constructor(type: unknown, init: unknown) {
    super(type, init);
    const { promise, reason } = toDictionary(init);
    if (!isObject(promise)) throw new TypeError('The options must have a promise.');
    this.#promise = promise;
    this.#reason = reason;
  }

  get promise(): object {
    return this.#promise;
  }

  get reason(): unknown {
    return this.#reason;
  }
}

defineInterface(CustomEvent, 'CustomEvent');
defineInterface(ErrorEvent, 'ErrorEvent');
defineInterface(MessageEvent, 'MessageEvent');
defineInterface(PromiseRejectionEvent, 'PromiseRejectionEvent');
