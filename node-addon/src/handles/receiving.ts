// Makes the stand-ins for the handles in one message from a tenant.
import type { Call } from '../channel/call';
import type { Importer } from '../channel/reading';
import { Kind } from '../protocol/handles';
import { RemoteIterator, streamArguments } from '../protocol/streams';
import { malformed } from '../values/reader';
import { Bytes } from './budget';
import { Remote, newSource } from './remote';
import { newScriptFunction, targetOf } from './script-function';
import { type Holder, streamOrigins } from './sending';

// Host loads this file when the first handle crosses, for both classes.
export { Handles } from './handles';

export class Receiving implements Importer {
  /** By ticket, as text. A large message is decoded from its start a second time. */
  readonly #made = new Map<string, object>();

  constructor(
    private readonly holder: Holder,
    private readonly call: Call,
    private readonly isResult: boolean,
    private readonly chain: object | undefined,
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
      return exports.wrapperOf(identity);
    }
    const remote = new Remote(handles);
    remote.chain = this.chain;
    if (kind === Kind.function) {
      if (this.isResult && !this.call.config.functions) malformed();
      const known = imports.find(identity);
      if (typeof known === 'function') {
        imports.giveBack(ticket);
        (targetOf(known) as Remote).chain = this.chain;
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
    this.call.feedsStream = true;
    const source = newSource(remote, this.call, this.isResult, { ...config, feedsStream: true });
    remote.record = imports.add(ticket, identity, Bytes.stream, source);
    const stream =
      kind === Kind.stream
        ? new ReadableStream(...streamArguments(source))
        : new RemoteIterator(source);
    streamOrigins.set(stream, { handles, record: remote.record, source });
    return stream;
  }
}
