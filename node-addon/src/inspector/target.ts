// What a client attaches to: a tenant, or a site of the server, whose tenant changes.
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { DonkyError } from '../base/errors';
import type { Debuggee } from './debuggee';
import type { Client } from './outbox';
import { Session } from './session';

const MAX_SESSIONS = 16;

export class Target {
  readonly id = randomUUID();
  /** Called when a client has attached. */
  onAttach: (() => void) | undefined;
  readonly #sessions = new Set<Session>();
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #debuggee: Debuggee | undefined;
  #closed = false;

  constructor(readonly title: string) {}

  get attached(): boolean {
    return this.#sessions.size > 0;
  }

  get full(): boolean {
    return this.#sessions.size >= MAX_SESSIONS;
  }

  get debuggee(): Debuggee | undefined {
    return this.#debuggee;
  }

  set debuggee(debuggee: Debuggee | undefined) {
    this.#debuggee = debuggee;
    for (const session of this.#sessions) session.moveTo(debuggee);
  }

  attach(client: Client): Session {
    const session = new Session(client);
    session.onReady = () => this.#changes.emit('change');
    this.#sessions.add(session);
    session.moveTo(this.#debuggee);
    this.onAttach?.();
    return session;
  }

  detach(session: Session): void {
    if (!this.#sessions.delete(session)) return;
    session.close();
    this.#changes.emit('change');
  }

  /** Settles when a client has set its breakpoints, and says that the script may run. */
  async waitForDebugger(breakOnStart: boolean, signal?: AbortSignal): Promise<void> {
    const ready = (): Session[] => [...this.#sessions].filter((session) => session.ready);
    await this.#until(() => this.#closed || ready().length > 0, signal);
    if (this.#closed) {
      throw new DonkyError('ERR_DONKY_DISPOSED', 'The inspector was closed before a debugger came');
    }
    if (breakOnStart) for (const session of ready()) session.breakOnStart();
  }

  /** Tells the clients that the program has ended, as Node does, and settles when they have left. */
  async waitForDetach(): Promise<void> {
    for (const session of this.#sessions) {
      session.notify('Runtime.executionContextDestroyed', { executionContextId: 1 });
    }
    await this.#until(() => !this.attached);
  }

  close(reason: string): void {
    this.#closed = true;
    for (const session of this.#sessions) {
      this.detach(session);
      session.client.close(reason);
    }
    this.#changes.emit('change');
  }

  async #until(done: () => boolean, signal?: AbortSignal): Promise<void> {
    try {
      signal?.throwIfAborted();
      while (!done()) await once(this.#changes, 'change', { signal });
    } catch (error) {
      throw signal?.reason ?? error;
    }
  }
}
