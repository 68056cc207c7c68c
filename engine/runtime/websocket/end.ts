// One end of a pair: its state, and the events that it fires. socket.ts shows it to the script.
import { CloseCode, type Closing } from '../../../protocol/websocket';
import type { Bytes } from '../http/bytes';
import { CloseEvent } from './close-event';
import { Queue } from './queue';

type Events = Parts['events'];

/** No script has a reference to the bytes. */
export type Message = string | Bytes;

/** Where an end sends: the other end, or else a client. */
export interface Peer {
  readonly bufferedAmount: number;
  post(frame: Message | Closing): void;
}

export const STATES = { CONNECTING: 0, OPEN: 1, CLOSING: 2, CLOSED: 3 };

const fire = engine.use('events', 'fire');
const newMessageEvent = engine.use('event-types', 'newMessageEvent');

export class End implements Peer {
  readonly bufferedAmount = 0;
  peer: Peer = this;
  binaryType = 'arraybuffer';
  readyState = STATES.OPEN;
  accepted = false;
  /** Whether a response has given it to a client. */
  returned = false;
  sentClose = false;
  onAccept: (() => void) | undefined = undefined;
  /** What its peer has sent, and it has yet to fire. */
  readonly inbox = new Queue<Message | Closing>();
  readonly #target: InstanceType<Events['EventTarget']>;
  #allowHalfOpen = false;
  /** Whether it has fired its last event. */
  #finished = false;

  constructor(target: InstanceType<Events['EventTarget']>) {
    this.#target = target;
  }

  accept(allowHalfOpen: boolean): void {
    if (this.accepted) return;
    this.accepted = true;
    this.#allowHalfOpen = allowHalfOpen;
    this.#schedule();
    this.onAccept?.();
  }

  close(closing: Closing): void {
    if (this.sentClose) return;
    this.sentClose = true;
    this.readyState = this.#finished ? STATES.CLOSED : STATES.CLOSING;
    this.peer.post(closing);
  }

  post(frame: Message | Closing): void {
    this.inbox.push(frame);
    this.#schedule();
  }

  /** Fires the event for a frame from its peer. */
  receive(frame: Message | Closing): void {
    if (this.#finished) return;
    if (Array.isArray(frame)) {
      this.#receiveClose(frame);
      return;
    }
    const failures: unknown[] = [];
    fire(this.#target, newMessageEvent(this.#dataOf(frame), []), failures);
    if (failures.length === 0) return;
    // As in workerd, an exception in a listener ends the connection.
    this.close([CloseCode.internalError, '']);
    this.fail(failures[0]);
  }

  /** Fires `error`, and then `close`, since many scripts clean up only there. */
  fail(error: unknown): void {
    if (this.#finished) return;
    this.readyState = STATES.CLOSED;
    const [message] = engine.describeThrown(error);
    fire(this.#target, new (engine.use('event-types', 'ErrorEvent'))('error', { error, message }));
    this.disconnect();
  }

  /** The connection has ended, with or without a Close frame. */
  disconnect(): void {
    this.readyState = STATES.CLOSED;
    if (this.#finished) return;
    this.#finished = true;
    const reason = 'WebSocket disconnected without sending Close frame.';
    fire(this.#target, new CloseEvent('close', { code: CloseCode.abnormal, reason }));
  }

  #receiveClose(closing: Closing): void {
    const [code, reason] = closing;
    const staysOpen = this.#allowHalfOpen && !this.sentClose;
    this.#finished = true;
    this.readyState = staysOpen ? STATES.CLOSING : STATES.CLOSED;
    fire(this.#target, new CloseEvent('close', { code, reason, wasClean: true }));
    // After the event, so that a listener can still send, and choose the reply's code.
    if (!staysOpen) this.close(closing);
  }

  #dataOf(message: Message): unknown {
    if (typeof message === 'string') return message;
    if (this.binaryType !== 'blob') return message.buffer;
    return new (engine.use('blob', 'Blob'))([message]);
  }

  /** Each event has a task of its own. If one is dropped with its call, a later one catches up. */
  #schedule(): void {
    if (!this.accepted || this.inbox.first === undefined) return;
    engine.setImmediate(() => {
      const frame = this.inbox.shift();
      this.#schedule();
      if (frame !== undefined) this.receive(frame);
    });
  }
}
