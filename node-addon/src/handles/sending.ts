// Finds the handles in one message to a tenant, while it is encoded.
import { DonkyError } from '../base/errors';
import type { Exporter } from '../channel/answer';
import type { Call, CallConfig } from '../channel/call';
import { type Description, Kind } from '../protocol/handles';
import {
  LOCKED,
  type RemoteSource,
  cancelSoon,
  isIterable,
  isWebStream,
  readingOf,
} from '../protocol/streams';
import { gone } from './budget';
import { Exposed, contentsOf } from './expose';
import type { Contents, Export } from './exports';
import { type Grant, Returned, grantOf } from './grants';
import type { Handles } from './handles';
import type { Import } from './imports';
import { holdsCallbacks, isRegistration } from './registration';
import { type Target, targetOf } from './script-function';
import { isInstance, objectsIn } from './search';

/** A tenant's Host. Most tenants never have handles. */
export interface Holder {
  readonly handles: Handles;
  readonly handlesIfAny: Handles | undefined;
}

/** What one of the host's stand-ins stands for. */
export interface Origin {
  readonly handles: Handles;
  readonly record: Import;
}

export const streamOrigins = new WeakMap<object, Origin & { source: RemoteSource }>();

const NOT_EXPOSED =
  'What a script has sent back could not be cloned. Give its unwrap() to expose() to pass it on.';

export class Sending implements Exporter {
  #sent: { handles: Handles; entries: Export[] } | undefined;

  /** `call` and `args` are for a host function's result. It has `args` only if they held handles. */
  constructor(
    private readonly holder: Holder,
    private readonly call?: Call,
    private readonly args?: unknown[],
  ) {}

  /** Whether the message has any. */
  get hasHandles(): boolean {
    return this.#sent !== undefined;
  }

  describe(value: object): Description | string | undefined {
    const exposed = this.describeExposed(value);
    if (exposed) return exposed;
    if (typeof value === 'function') return this.#describeFunction(value);
    if (!isIterable(value)) return undefined;
    if (isWebStream(value) && value.locked) return LOCKED;
    const origin = streamOrigins.get(value);
    const isOwn = origin?.handles === this.holder.handles && !origin.source.used;
    if (isOwn) return this.#sendBack(origin);
    const stream = readingOf(value);
    try {
      const { ticket } = this.#add({ stream });
      return [isWebStream(value) ? Kind.stream : Kind.iterator, ticket, ticket];
    } catch (error) {
      stream.unlock();
      throw error;
    }
  }

  /** For what `expose` has wrapped, now or earlier. */
  describeExposed(value: object): Description | string | undefined {
    const known = this.holder.handlesIfAny?.exports.known;
    if (!(value instanceof Exposed)) {
      const grant = known?.get(value);
      return grant && this.describeGrant(grant);
    }
    if (value.disposed) throw gone('exposed function or object has been disposed');
    if (value instanceof Returned) {
      const grant = known?.get(value.unwrap());
      return grant ? this.describeGrant(grant) : NOT_EXPOSED;
    }
    const exposed = value as Exposed;
    return this.describeGrant(grantOf(exposed, known?.get(contentsOf(exposed).value)));
  }

  describeGrant(grant: Grant): Description {
    const { ticket } = this.#add({ grant });
    const { identity = ticket, methods } = grant;
    return methods ? [Kind.object, ticket, identity, methods] : [Kind.function, ticket, identity];
  }

  withholds(result: object, failed: boolean): boolean {
    if (this.holder.handlesIfAny?.exports.known?.has(result)) return false;
    return failed ? holdsCallbacks(result, this.args) : isRegistration(result, this.args);
  }

  /** For a message that could not be finished. Only a caller can still use its streams. */
  abandon(): void {
    const { handles, entries = [] } = this.#sent ?? {};
    for (const { ticket } of entries) handles?.exports.remove(ticket, this.call !== undefined);
    this.#sent = undefined;
  }

  /** It looks only where tools put their streams: in the result, and in plain objects and arrays. */
  discard(result: object): void {
    const known = this.holder.handlesIfAny?.exports.known;
    const isKept = (value: object): boolean =>
      streamOrigins.has(value) || known?.has(value) === true;
    const cancel = async (): Promise<void> => {
      if (this.withholds(result, false)) return;
      const found = objectsIn(result, (object) => !isInstance(object) && !isKept(object));
      const streams = found.filter(isIterable).filter((each) => !isKept(each));
      await Promise.allSettled(streams.map(async (each) => readingOf(each).cancel()));
    };
    cancelSoon({ cancel });
  }

  /** For a call's arguments, once the call has failed. */
  fail(error: unknown, { signal, lastingLimitMs }: CallConfig): void {
    const stopped = error instanceof DonkyError || signal?.aborted === true;
    this.conclude(stopped, lastingLimitMs !== undefined);
  }

  conclude(stopped = false, scriptGoesOn = false): void {
    if (!this.#sent) return;
    const { exports, owner } = this.#sent.handles;
    const hasEnded = stopped && !owner.channel.engine.alive;
    for (const entry of this.#sent.entries) {
      if (hasEnded) exports.remove(entry.ticket);
      else if (!entry.reader) exports.conclude(entry, stopped, scriptGoesOn);
    }
  }

  #describeFunction(fn: object): Description | string | undefined {
    const origin = targetOf(fn) as (Target & Origin) | undefined;
    if (!origin) return undefined;
    if (origin.disposed) throw gone("script's function has been disposed, or its tenant reset");
    if (origin.handles === this.holder.handles) return this.#sendBack(origin);
    return "Another tenant's function could not be cloned. Wrap it in expose() to let this one call it.";
  }

  #sendBack({ handles, record }: Origin): Description {
    const unpin = handles.imports.use(record);
    try {
      return [Kind.original, this.#add({ unpin }).ticket, record.ticket];
    } catch (error) {
      unpin();
      throw error;
    }
  }

  #add(contents: Contents): Export {
    const { handles, entries } = (this.#sent ??= { handles: this.holder.handles, entries: [] });
    const entry = handles.exports.add(contents);
    entries.push(entry);
    if (handles.end) handles.exports.remove(entry.ticket);
    else if (this.call) handles.exports.follow(entry, this.call);
    return entry;
  }
}
