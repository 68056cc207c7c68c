// Calls a function, or reads a stream, that is in a tenant.
import { checkOptions } from '../base/check';
import { DonkyError } from '../base/errors';
import type { Call, CallConfig } from '../channel/call';
import { RequestKind } from '../protocol/schema';
import { type Chunk, RemoteSource } from '../protocol/streams';
import { CALL_RULES, type CallOptions } from '../tenant/options';
import { cloneError } from '../values/format';
import { standInFor } from '../values/host-errors';
import { resultFailures } from '../values/outcome';
import { Bytes, gone } from './budget';
import type { Handles } from './handles';
import type { Import } from './imports';
import { type CallRequest, requestOf, run, runSync } from './requests';
import type { Target } from './script-function';
import type { Origin } from './sending';

/** Calls that no host function makes are most likely the host's own doing, and get this much more room. */
const HOST_BURST = 4;
const MAX_FEEDERS = 16;

/** A function or a stream in the tenant. */
export class Remote implements Target, Origin {
  /** It is set as soon as there is a stand-in. */
  record!: Import;
  /** See `CallConfig.chain`. */
  chain: object | undefined;
  #saidGone = false;

  constructor(readonly handles: Handles) {}

  get disposed(): boolean {
    return this.record.closed;
  }

  report(error: unknown): void {
    // Nobody wanted the result.
    if (resultFailures.has(error as object)) return;
    if (this.disposed && error instanceof DonkyError && error.code === 'ERR_DONKY_DISPOSED') {
      // A listener that has been left behind would say so at every event.
      if (this.#saidGone) return;
      this.#saidGone = true;
    }
    this.handles.report(error);
  }

  check(options: CallOptions): void {
    checkOptions(options, CALL_RULES);
  }

  async call(args: unknown[], options: CallOptions | undefined): Promise<unknown> {
    const { owner } = this.handles;
    owner.calls++;
    return this.send('call', [...args, this.record.ticket], owner.configOf(options));
  }

  callSync(args: unknown[], options: CallOptions | undefined): unknown {
    const { owner, imports } = this.handles;
    owner.calls++;
    const config = this.#chained(owner.configOf(options));
    const done = imports.use(this.record);
    try {
      return runSync(owner.channel, this.#request('call', [...args, this.record.ticket]), config);
    } finally {
      done();
    }
  }

  dispose(): void {
    this.handles.imports.close(this.record);
  }

  /** A script can have the host call it without end, as by emitting its own event, so each call counts. */
  async send(name: string, args: unknown[], config: CallConfig): Promise<unknown> {
    const { owner, imports, calls: budget } = this.handles;
    let bytes: number = Bytes.call;
    if (name === 'call') budget.take(bytes, owner.channel.serving ? 1 : HOST_BURST);
    else budget.adjust(bytes);
    const done = imports.use(this.record);
    try {
      const request = this.#request(name, args);
      const size = typeof request.message === 'number' ? request.message : request.message.length;
      budget.adjust(size);
      bytes += size;
      return await run(owner.channel, request, this.#chained(config));
    } finally {
      budget.adjust(-bytes);
      done();
    }
  }

  #chained(config: CallConfig): CallConfig {
    return this.chain ? { ...config, chain: this.chain } : config;
  }

  #request(name: string, args: unknown[]): CallRequest {
    const { handles } = this;
    const holder = { handles, handlesIfAny: handles };
    const request = this.disposed
      ? undefined
      : requestOf(RequestKind.useHandle, name, args, holder);
    // A getter in the arguments may have reset the tenant, whose tickets then mean other things.
    if (request && !handles.end) return request;
    request?.sending?.abandon();
    throw gone(handles.end ? `tenant ${handles.end}` : "script's function has been disposed");
  }
}

/**
 * A pipe or an interval that feeds the stream is the work of `sender`, or of an earlier read, so each
 * read renews their deadlines. But a script chooses to put a stream in a host function's arguments, and
 * must gain no time by that. There its call keeps its deadline, and the stream fails if that is stopped.
 */
export function newSource(
  remote: Remote,
  sender: Call,
  isResult: boolean,
  config: CallConfig,
): RemoteSource {
  const { timeoutMs } = config;
  let feeders = isResult ? [sender.id] : [];
  const owner = isResult ? undefined : sender;
  const read = async (): Promise<Chunk> => {
    owner?.throwIfStopped();
    const { channel } = remote.handles.owner;
    feeders = feeders.filter((call) => !remote.disposed && channel.renew(call, timeoutMs));
    const result = remote.send('read', [remote.record.ticket, timeoutMs, ...feeders], config);
    if (feeders.length < MAX_FEEDERS) feeders.push(channel.lastCall);
    const chunk = await result;
    if (!Array.isArray(chunk)) throw cloneError("A stream's chunk could not be read.");
    return chunk as Chunk;
  };
  const cancel = async (reason: unknown): Promise<void> => {
    if (remote.disposed) return;
    const args = [remote.record.ticket, standInFor(reason)];
    await remote.send('cancel', args, { ...config, signal: undefined }).catch((error: unknown) => {
      if (!remote.handles.end) throw error;
    });
  };
  return new RemoteSource({ read, cancel }, () => {
    remote.dispose();
  });
}
