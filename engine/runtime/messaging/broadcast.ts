// BroadcastChannel. A message reaches the other channels of the same name in this tenant alone.
import { defineInterface, domError, requireArguments, toText } from '../shared/idl';
import { Inbox } from './inbox';

const EventTarget = engine.use('events', 'EventTarget');
const getHandler = engine.use('events', 'getHandler');
const setHandler = engine.use('events', 'setHandler');
const structuredClone = engine.use('clone', 'structuredClone');
const newMessageEvent = engine.use('event-types', 'newMessageEvent');

/** Those of the open channels, by name, in the order in which they were made. */
const inboxes = new Map<string, Set<Inbox>>();

export class BroadcastChannel extends EventTarget {
  readonly #name: string;
  readonly #inbox = new Inbox();

  constructor(name: unknown) {
    requireArguments(arguments.length, 1);
    super();
    this.#name = toText(name);
    this.#inbox.deliverTo(this);
    inboxes.set(this.#name, (inboxes.get(this.#name) ?? new Set<Inbox>()).add(this.#inbox));
  }

  get name(): string {
    return this.#name;
  }

  postMessage(message: unknown): void {
    const all = inboxes.get(this.#name);
    requireArguments(arguments.length, 1);
    if (!all?.has(this.#inbox)) throw domError('InvalidStateError', 'The channel is closed.');
    const data = structuredClone(message);
    for (const inbox of all) {
      if (inbox !== this.#inbox) inbox.add(newMessageEvent(structuredClone(data), []));
    }
  }

  close(): void {
    this.#inbox.deliverTo(undefined);
    const all = inboxes.get(this.#name);
    if (all?.delete(this.#inbox) && all.size === 0) inboxes.delete(this.#name);
  }

  get onmessage(): object | null {
    return getHandler(this.#self, 'message');
  }

  set onmessage(handler: unknown) {
    setHandler(this.#self, 'message', handler);
  }

  get onmessageerror(): object | null {
    return getHandler(this.#self, 'messageerror');
  }

  set onmessageerror(handler: unknown) {
    setHandler(this.#self, 'messageerror', handler);
  }

  // Node's. An open channel never keeps a call waiting, so they have nothing to change.
  ref(): void {}
  unref(): void {}

  /** It throws for any other kind of target. */
  get #self(): this {
    return this;
  }
}
defineInterface(BroadcastChannel, 'BroadcastChannel');
