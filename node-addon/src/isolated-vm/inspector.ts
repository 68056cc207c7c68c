// `createInspectorSession`. The program relays the messages itself, so there is no port.
import type { Account } from '../channel/account';
import type { Channel } from '../channel/channel';
import { Debuggee } from '../inspector/debuggee';
import { idOf } from '../inspector/requests';
import { Session } from '../inspector/session';

export { startProfile, stopProfile } from './profiler';

export function newDebuggee(channel: Channel, account: Account): Debuggee {
  const debuggee = new Debuggee(() => channel, account, { timeoutMs: Infinity });
  debuggee.send(undefined, 'hideContext', '', { priority: 'overtake' });
  return debuggee;
}

function checkListener(listener: unknown): void {
  if (typeof listener !== 'function') throw new TypeError('The listener must be a function');
}

export class InspectorSession {
  #session: Session | undefined;
  #onNotification: ((message: string) => void) | undefined;
  #onResponse: ((id: number, message: string) => void) | undefined;
  readonly #close: () => void;

  constructor(debuggee: Debuggee) {
    this.#close = () => {
      debuggee.endListeners.delete(this.#close);
      this.#session?.close();
      this.#session = undefined;
    };
    this.#session = new Session({
      // The listeners may call the isolate, which is in the middle of a call to the host.
      send: (text, done) => {
        setImmediate(() => {
          done();
          this.#deliver(text);
        });
      },
      close: this.#close,
    });
    debuggee.endListeners.add(this.#close);
    this.#session.moveTo(debuggee);
  }

  get onNotification(): ((message: string) => void) | undefined {
    this.#open();
    return this.#onNotification;
  }

  set onNotification(listener: ((message: string) => void) | undefined) {
    this.#open();
    checkListener(listener);
    this.#onNotification = listener;
  }

  get onResponse(): ((id: number, message: string) => void) | undefined {
    this.#open();
    return this.#onResponse;
  }

  set onResponse(listener: ((id: number, message: string) => void) | undefined) {
    this.#open();
    checkListener(listener);
    this.#onResponse = listener;
  }

  dispatchProtocolMessage(message: string): void {
    const session = this.#open();
    if (typeof message !== 'string') throw new TypeError('The message must be a string');
    session.dispatch(message);
  }

  dispose(): void {
    this.#open();
    this.#close();
  }

  #open(): Session {
    if (!this.#session) throw new Error('Session is dead');
    return this.#session;
  }

  #deliver(text: string): void {
    const id = idOf(text);
    if (id === undefined) this.#onNotification?.call(undefined, text);
    else this.#onResponse?.call(undefined, id, text);
  }
}
