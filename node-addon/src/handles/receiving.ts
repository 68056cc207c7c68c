// Makes the stand-ins for the handles in one message from a tenant, and calls the tenant for them.
import type { Call, CallConfig } from '../channel/call';
import type { Importer } from '../channel/reading';
import { Kind } from '../protocol/handles';
import { RequestKind } from '../protocol/schema';
import { type Chunk, RemoteIterator, RemoteSource, streamArguments } from '../protocol/streams';
import { checkOptions } from '../base/check';
import { CALL_RULES, type CallOptions } from '../tenant/options';
import { cloneError } from '../values/format';
import { standInFor } from '../values/host-errors';
import { malformed } from '../values/reader';
import { Bytes, gone } from './budget';
import type { Handles } from './handles';
import type { Import } from './imports';
import { type CallRequest, requestOf, run, runSync } from './requests';
import { type Target, newScriptFunction } from './script-function';
import { type Holder, type Origin, streamOrigins } from './sending';

/** Calls that no host function makes are most likely the host's own doing, and get this much more room. */
const HOST_BURST = 4;

/** A function or a stream in the tenant. */
class Remote implements Target, Origin {
  /** It is set as soon as there is a stand-in. */
  record!: Import;

  constructor(readonly handles: Handles) {}

  get disposed(): boolean {
    return this.record.closed;
  }

  get report(): (error: unknown) => void {
    return this.handles.report;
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
    const config = owner.configOf(options);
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
      return await run(owner.channel, request, config);
    } finally {
      budget.adjust(-bytes);
      done();
    }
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

function newSource(remote: Remote, config: CallConfig): RemoteSource {
  const read = async (): Promise<Chunk> => {
    const chunk = await remote.send('read', [remote.record.ticket], config);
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

export class Receiving implements Importer {
  /** By ticket, as text. A large message is decoded from its start a second time. */
  readonly #made = new Map<string, object>();

  constructor(
    private readonly holder: Holder,
    private readonly call: Call,
    private readonly isResult: boolean,
  ) {}

  /** `description` is hostile. */
  receive(description: unknown): object {
    const [kind, ticket, identity] = Array.isArray(description) ? (description as unknown[]) : [];
    if (!Number.isSafeInteger(ticket) || !Number.isSafeInteger(identity)) malformed();
    const key = `#${String(ticket)}`;
    const made = this.#made.get(key) ?? this.#make(kind, ticket as number, identity as number);
    this.#made.set(key, made);
    return made;
  }

  #make(kind: unknown, ticket: number, identity: number): object {
    const { handles } = this.holder;
    const { imports, exports } = handles;
    if (kind === Kind.original) {
      imports.giveBack(ticket);
      return exports.original(identity);
    }
    const remote = new Remote(handles);
    if (kind === Kind.function) {
      if (this.isResult && !this.call.config.functions) malformed();
      const known = imports.find(identity);
      if (typeof known === 'function') {
        imports.giveBack(ticket);
        return known;
      }
      const fn = newScriptFunction(remote);
      remote.record = imports.add(ticket, identity, Bytes.function, fn);
      return fn;
    }
    if (kind !== Kind.stream && kind !== Kind.iterator) malformed();
    // Each read of a call's result is like that call.
    const config = this.isResult
      ? { ...this.call.config, untilIdle: false }
      : handles.owner.configOf();
    const source = newSource(remote, config);
    remote.record = imports.add(ticket, identity, Bytes.stream, source);
    const stream =
      kind === Kind.stream
        ? new ReadableStream(...streamArguments(source))
        : new RemoteIterator(source);
    streamOrigins.set(stream, { handles, record: remote.record, source });
    return stream;
  }
}
