// One client's session. It outlives the engine's own, which ends with each checkpoint and reset, and it
// can move to another tenant. V8 answers most requests, and this answers those that need the host.
import type { CommandKind } from '../protocol/inspector';
import type { Debuggee, Peer } from './debuggee';
import { Kept } from './kept';
import type { Priority } from './mailbox';
import { type Client, Outbox } from './outbox';
import {
  type ClientRequest,
  OWN_ID,
  REFUSED,
  errorOf,
  idOf,
  parseRequest,
  priorityOf,
  textOf,
} from './requests';

/** Microseconds between a profile's samples. */
const SAMPLING = { least: 100, usual: 1000 };
const PASSED_OVER =
  'Donky did not pause here: a synchronous call holds up the host. Use an asynchronous one.';

export class Session implements Peer {
  readonly outbox: Outbox;
  /** Whether the client has said that it is ready for the script to run. */
  ready = false;
  onReady: (() => void) | undefined;
  #debuggee: Debuggee | undefined;
  #connected = false;
  readonly #kept = new Kept();
  #paused = false;
  #warned = false;
  #samplingUs = SAMPLING.usual;
  #profile: 'recording' | 'lost' | undefined;

  constructor(readonly client: Client) {
    this.outbox = new Outbox(client);
  }

  get pauses(): boolean {
    return this.#kept.has('Debugger.enable');
  }

  /** Without a debuggee, requests wait. */
  moveTo(debuggee: Debuggee | undefined): void {
    this.#debuggee?.remove(this);
    this.onDisconnect();
    this.#debuggee = debuggee;
    this.outbox.chargeTo(debuggee?.account);
    this.#kept.chargeTo(debuggee?.account);
    debuggee?.add(this);
  }

  close(): void {
    this.outbox.close();
    this.moveTo(undefined);
  }

  /** For a message from the client. */
  dispatch(text: string): void {
    const request = parseRequest(text);
    if (typeof request === 'string') {
      this.outbox.write(request);
      return;
    }
    const refusal = this.#kept.add(request);
    if (refusal) this.outbox.write(errorOf(request.id, refusal));
    else {
      if (this.#connected) this.#perform(request);
      if (request.method !== 'Runtime.runIfWaitingForDebugger') return;
      this.ready = true;
      this.onReady?.();
    }
  }

  breakOnStart(): void {
    this.#debuggee?.send(this, 'breakOnStart', '', { priority: 'overtake' });
  }

  notify(method: string, params: object = {}): void {
    this.outbox.write(JSON.stringify({ method, params }));
  }

  onConnect(): void {
    this.#connected = true;
    if (!this.#kept.canReplay) {
      this.outbox.drop("This client's settings do not fit in the tenant's memory limit");
      return;
    }
    for (const request of this.#kept.settings) {
      this.#debuggee?.send(this, 'dispatch', textOf(request, OWN_ID), { priority: 'overtake' });
    }
    for (const request of this.#kept.pending) this.#perform(request);
  }

  onDisconnect(): void {
    if (!this.#connected) return;
    this.#connected = false;
    this.outbox.takePieces();
    this.#profile &&= 'lost';
    // The rest can be done again.
    for (const request of this.#kept.pending) {
      if (priorityOf(request.method) !== 'turn') continue;
      this.#answer(request, 'The tenant was saved, reset or ended');
    }
    if (this.#paused) this.notify('Debugger.resumed');
    this.#paused = false;
    if (this.#kept.has('Runtime.enable')) this.notify('Runtime.executionContextsCleared');
  }

  receive(text: string): void {
    const id = idOf(text);
    if (id !== undefined) {
      const request = this.#kept.find(id);
      if (!request) return;
      const succeeded = text.startsWith(`{"id":${String(id)},"result"`);
      this.#kept.settle(request, succeeded ? text : undefined);
    } else if (text.startsWith('{"method":"Debugger.paused"')) this.#paused = true;
    else if (text.startsWith('{"method":"Debugger.resumed"')) this.#paused = false;
    this.outbox.write(text);
  }

  onPassedOver(): void {
    if (this.#warned || !this.#kept.has('Runtime.enable')) return;
    this.#warned = true;
    this.notify('Runtime.consoleAPICalled', {
      type: 'warning',
      args: [{ type: 'string', value: PASSED_OVER }],
      executionContextId: 1,
      timestamp: Date.now(),
    });
  }

  #perform(request: ClientRequest): void {
    const { id, method, params } = request;
    const resumesDead = method === 'Debugger.resume' && params.terminateOnResume && this.#paused;
    if (REFUSED.has(method)) this.#answer(request, `Donky does not support ${method}`);
    else if (method === 'Runtime.terminateExecution' || resumesDead) {
      // V8's own way would leave the call half done.
      this.#answer(request);
      this.#debuggee?.terminate(method === 'Debugger.resume');
    } else if (method === 'HeapProfiler.takeHeapSnapshot') {
      this.#send(request, 'takeHeapSnapshot', String(id), 'turn');
    } else if (/^Profiler\.(start|stop|setSamplingInterval)$/.test(method)) {
      this.#performForProfiler(request);
    } else {
      if (method === 'Profiler.disable') this.#dropProfile();
      const priority = priorityOf(method);
      const text = textOf(request, id);
      this.#send(request, priority === 'turn' ? 'evaluate' : 'dispatch', text, priority);
    }
  }

  #performForProfiler(request: ClientRequest): void {
    const { id, method, params } = request;
    const profile = this.#profile;
    if (method === 'Profiler.stop') {
      this.#profile = undefined;
      this.#debuggee?.sample(this, undefined);
      if (profile === 'lost')
        this.#answer(request, 'The profile was lost in a checkpoint or a reset');
      else this.#send(request, 'stopProfile', String(id), 'interrupt');
    } else if (method === 'Profiler.setSamplingInterval') {
      const { interval } = params;
      const valid =
        typeof interval === 'number' && interval >= SAMPLING.least && interval < 2 ** 31;
      if (valid && profile !== 'recording') this.#samplingUs = Math.round(interval);
      const limits = `The interval must be ${String(SAMPLING.least)} or more, and set before the start`;
      this.#answer(request, valid && profile !== 'recording' ? undefined : limits);
    } else if (!this.#kept.has('Profiler.enable')) this.#answer(request, 'Profiler is not enabled');
    // This is answered at once, so nothing else bounds the commands that it sends.
    else if (profile === 'recording') this.#answer(request);
    else {
      this.#profile = 'recording';
      const interval = String(this.#samplingUs);
      this.#debuggee?.send(this, 'startProfile', interval, { priority: 'interrupt' });
      this.#debuggee?.sample(this, this.#samplingUs);
      this.#answer(request);
    }
  }

  #dropProfile(): void {
    if (!this.#profile) return;
    this.#profile = undefined;
    this.#debuggee?.sample(this, undefined);
    this.#debuggee?.send(this, 'stopProfile', String(OWN_ID), { priority: 'interrupt' });
  }

  #send(request: ClientRequest, kind: CommandKind, text: string, priority: Priority): void {
    const timeoutMs = request.params.timeout;
    const onFailure = this.#answer.bind(this, request);
    this.#debuggee?.send(this, kind, text, { priority, timeoutMs, onFailure });
  }

  /** Unless it has been answered already. */
  #answer(request: ClientRequest, error?: string): void {
    const { id } = request;
    if (this.#kept.find(id) !== request) return;
    this.#kept.settle(request);
    this.outbox.write(
      error === undefined ? JSON.stringify({ id, result: {} }) : errorOf(id, error),
    );
  }
}
