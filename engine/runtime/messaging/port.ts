// MessageChannel and MessagePort.
import {
  KEY,
  defineInterface,
  domError,
  isObject,
  requireArguments,
  requireKey,
  toDictionary,
} from '../shared/idl';
import { addEmitterMethods } from './emitter';
import { Inbox } from './inbox';

const EventTarget = engine.use('events', 'EventTarget');
const getHandler = engine.use('events', 'getHandler');
const setHandler = engine.use('events', 'setHandler');
const cloneWithTransfer = engine.use('clone', 'cloneWithTransfer');
const toTransferList = engine.use('clone', 'toTransferList');
const newMessageEvent = engine.use('event-types', 'newMessageEvent');

/** One end of a channel. A transfer moves it to a new port. */
class End {
  readonly inbox = new Inbox();
  port: MessagePort | undefined;
  peer: End | undefined;
}

/** The second argument of postMessage is a list, or options that hold one. */
function listIn(given: unknown): object[] {
  const iterable =
    isObject(given) && (given as Partial<Iterable<unknown>>)[Symbol.iterator] != null;
  return toTransferList(iterable ? given : toDictionary(given).transfer);
}

export let isPort: (value: unknown) => value is MessagePort;
/** Whether it has been neither closed nor transferred. */
export let isOpenPort: (value: unknown) => boolean;
export let transferPort: (port: object) => MessagePort;

export class MessagePort extends EventTarget {
  /** Undefined once it has been transferred. */
  #end: End | undefined;
  #closed = false;

  static {
    isPort = (value) => isObject(value) && #end in value;
    isOpenPort = (value) => isPort(value) && value.#end !== undefined && !value.#closed;
    transferPort = (port) => {
      const end = (port as MessagePort).#end as End;
      (port as MessagePort).#end = undefined;
      end.inbox.deliverTo(undefined);
      return new MessagePort(KEY, end);
    };
  }

  constructor(key: unknown = undefined, end = new End()) {
    requireKey(key);
    super();
    this.#end = end;
    end.port = this;
  }

  postMessage(message: unknown, options: unknown = undefined): void {
    const peer = this.#end?.peer;
    requireArguments(arguments.length, 1);
    const list = listIn(options);
    if (list.includes(this)) throw domError('DataCloneError', 'A port cannot transfer itself.');
    // To send the other port through the channel loses both.
    const isDoomed = peer?.port !== undefined && list.includes(peer.port);
    const [data, moved] = cloneWithTransfer(message, list);
    if (!isDoomed) this.#end?.peer?.inbox.add(newMessageEvent(data, moved.filter(isPort)));
  }

  start(): void {
    this.#end?.inbox.deliverTo(this);
  }

  close(): void {
    this.#closed = true;
    const peer = this.#end?.peer;
    if (!this.#end || !peer?.port) return;
    this.#end.peer = peer.peer = undefined;
    // A task that no one wants would be reported as lost, if this call ended before it.
    if (engine.use('events', 'listenersOf')(peer.port, 'close').length === 0) return;
    const { port } = peer;
    engine.setImmediate(() => {
      engine.use('events', 'fire')(port, new (engine.use('events', 'Event'))('close'));
    });
  }

  get onmessage(): object | null {
    return getHandler(this.#self, 'message');
  }

  set onmessage(handler: unknown) {
    setHandler(this.#self, 'message', handler);
    this.#end?.inbox.deliverTo(this);
  }

  get onmessageerror(): object | null {
    return getHandler(this.#self, 'messageerror');
  }

  set onmessageerror(handler: unknown) {
    setHandler(this.#self, 'messageerror', handler);
  }

  get onclose(): object | null {
    return getHandler(this.#self, 'close');
  }

  set onclose(handler: unknown) {
    setHandler(this.#self, 'close', handler);
  }

  // Node's. An open port never keeps a call waiting, so they have nothing to change.
  ref(): void {}
  unref(): void {}

  /** It throws for any other kind of target. */
  get #self(): this {
    return this;
  }
}
defineInterface(MessagePort, 'MessagePort');
if (engine.processSettings()) addEmitterMethods(MessagePort.prototype);

export class MessageChannel {
  readonly #port1: MessagePort;
  readonly #port2: MessagePort;

  constructor() {
    const first = new End();
    const second = new End();
    first.peer = second;
    second.peer = first;
    this.#port1 = new MessagePort(KEY, first);
    this.#port2 = new MessagePort(KEY, second);
  }

  get port1(): MessagePort {
    return this.#port1;
  }

  get port2(): MessagePort {
    return this.#port2;
  }
}
defineInterface(MessageChannel, 'MessageChannel');
