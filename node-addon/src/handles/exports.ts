// What the host keeps under the tickets that it has given to one tenant.
import { onAbort } from '../base/abort';
import { HandleTable } from '../base/handle-table';
import type { Call } from '../channel/call';
import type { HostFunction } from '../channel/host';
import { CANCEL, FIRST_METHOD, MAX_METHODS, READ } from '../protocol/handles';
import { type Chunk, type Reading, cancelSoon } from '../protocol/streams';
import { malformed } from '../values/reader';
import { type Budget, Bytes, gone } from './budget';
import { type Grant, Returned, isRevoked, methodOf, revoked } from './grants';

/** It has one of the three. */
export interface Contents {
  readonly grant?: Grant;
  readonly stream?: Reading;
  /** For a stand-in that is going back to the tenant. */
  readonly unpin?: () => void;
}

export interface Export extends Contents {
  ticket: number;
  readonly bytes: number;
  readonly methods: (HostFunction | undefined)[];
  /** The call that got the stream, or last read it. */
  reader?: Call;
  unfollow?: () => void;
}

/** What a checkpoint or a snapshot has. A stream can be read only once, so it has none. */
export interface SavedExports {
  readonly grants: ReadonlyMap<number, Grant>;
  /** Later tickets come after this one. */
  readonly last: number;
}

const STALE: HostFunction = {
  run() {
    throw gone('stream has been closed, by a reset or because the call that read it was stopped');
  },
};

export class Exports {
  /** By the host's own object. It crosses as a handle from now on, so its fields never do. */
  known: WeakMap<object, Grant> | undefined;
  readonly #table: HandleTable<Export>;
  readonly #saved = new Map<unknown, Export>();
  /** Those whose messages have arrived, or else never will. */
  readonly #doubtful = new Set<number>();

  /** `onDoubt` is told when a message may have been lost. */
  constructor(
    private readonly budget: Budget,
    saved: SavedExports,
    private readonly onDoubt: () => void,
  ) {
    this.#table = new HandleTable(saved.last);
    const copies = new Map([...saved.grants.values()].map((grant) => [grant, { ...grant }]));
    for (const [ticket, original] of saved.grants) {
      const grant = copies.get(original) ?? original;
      this.#saved.set(ticket, { ticket, grant, bytes: 0, methods: [] });
      if (grant.wrappers) (this.known ??= new WeakMap()).set(grant.value, grant);
    }
  }

  get last(): number {
    return this.#table.last;
  }

  save(): SavedExports {
    const grants = new Map<number, Grant>();
    const copies = new Map<Grant, Grant>();
    for (const { ticket, grant } of [...this.#saved.values(), ...this.#table.values()]) {
      if (!grant) continue;
      if (!copies.has(grant)) copies.set(grant, { ...grant });
      grants.set(ticket, copies.get(grant) ?? grant);
    }
    return { grants, last: this.last };
  }

  add(contents: Contents): Export {
    const { grant, stream } = contents;
    const methods = grant?.methods?.length ?? 0;
    const bytes = stream ? Bytes.stream : Bytes.function + Bytes.method * methods;
    this.budget.take(bytes);
    const entry: Export = { ...contents, ticket: 0, bytes, methods: [] };
    entry.ticket = this.#table.add(entry);
    if (grant) grant.identity ??= entry.ticket;
    if (grant?.wrappers) (this.known ??= new WeakMap()).set(grant.value, grant);
    return entry;
  }

  /** `ticket` is hostile. A stream is cancelled, unless it is to be left as it is. */
  remove(ticket: unknown, cancels = true): void {
    const reading = this.#take(ticket)?.stream;
    if (reading && cancels) cancelSoon(reading);
    else reading?.unlock();
  }

  /** For a ticket that the tenant has sent back. */
  wrapperOf(ticket: number): Returned {
    const { grant } = this.#find(ticket) ?? {};
    if (!grant || isRevoked(grant)) throw revoked();
    if (!this.known?.has(grant.value)) (this.known ??= new WeakMap()).set(grant.value, grant);
    return Returned.of(grant);
  }

  /** For one whose message is for `call`, or a stream that `call` reads. */
  follow(entry: Export, call: Call): void {
    if (entry.reader === call) return;
    entry.unfollow?.();
    entry.reader = call;
    const onEnd = (): void => {
      const { signal } = call;
      this.conclude(entry, signal.aborted);
      // A signal that a host function has taken is aborted only after this.
      if (!signal.aborted) entry.unfollow = onAbort(signal, this.conclude.bind(this, entry, true));
    };
    if (call.ended) this.conclude(entry, true);
    else entry.unfollow = call.onEnd(onEnd);
  }

  /** For when the call has ended. If it was `stopped`, no `finally` of the script's has run. */
  conclude(entry: Export, stopped: boolean, scriptGoesOn = false): void {
    if (!this.#find(entry.ticket)) return;
    if (entry.unpin ?? (entry.stream && stopped && !scriptGoesOn)) this.remove(entry.ticket);
    else this.#doubtful.add(entry.ticket);
    if (stopped) this.onDoubt();
  }

  takeDoubtful(): number[] {
    const tickets = [...this.#doubtful];
    this.#doubtful.clear();
    return tickets;
  }

  /** `number` is hostile. */
  functionAt(number: number): HostFunction {
    const ticket = Math.floor((number - FIRST_METHOD) / MAX_METHODS);
    const index = number % MAX_METHODS;
    const entry = this.#find(ticket);
    if (!entry) return ticket <= this.last ? STALE : malformed();
    entry.methods[index] ??= entry.grant
      ? methodOf(entry.grant, index)
      : this.#streamMethod(entry, index);
    return entry.methods[index] ?? malformed();
  }

  clear(): void {
    for (const { ticket } of this.#table.values()) this.remove(ticket);
    this.#saved.clear();
  }

  #find(ticket: unknown): Export | undefined {
    return this.#table.get(ticket) ?? this.#saved.get(ticket);
  }

  #take(ticket: unknown): Export | undefined {
    const entry = this.#find(ticket);
    if (!entry) return undefined;
    this.#table.delete(entry.ticket);
    this.#saved.delete(entry.ticket);
    this.#doubtful.delete(entry.ticket);
    this.budget.adjust(-entry.bytes);
    entry.unfollow?.();
    entry.unpin?.();
    return entry;
  }

  #streamMethod(entry: Export, index: number): HostFunction | undefined {
    const { ticket, stream } = entry;
    if (!stream) return undefined;
    const read = async (_: unknown[], call: Call): Promise<Chunk> => {
      this.follow(entry, call);
      let chunk: Chunk = [];
      try {
        return (chunk = await stream.read());
      } finally {
        if (chunk.length === 0) this.remove(ticket, false);
      }
    };
    if (index === READ) return { run: read, isAsync: true };
    if (index !== CANCEL) return undefined;
    return {
      run: ([reason]) => this.#take(ticket) && stream.cancel(reason),
      neverWaits: true,
    };
  }
}
