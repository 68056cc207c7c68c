// A guest as the host sees it: the handles that each side has, and the guest's calls to the host.
import { SLICE_MS, now } from '../base/clock';
import { DonkyError } from '../base/errors';
import { HandleTable } from '../base/handle-table';
import { StepTable } from '../base/step-table';
import type { SnapshotHandle } from '../channel/binding';
import type { Call } from '../channel/call';
import { SharedBuffer } from '../domain/shared-buffer';
import { Ownership } from '../protocol/isolated-vm/copies';
import { LocalTarget } from '../protocol/isolated-vm/local-target';
import { Transfer } from '../protocol/isolated-vm/options';
import { Peer, type Wire, expect, listOf } from '../protocol/isolated-vm/peer';
import {
  type Completion,
  type Handle,
  type Operation,
  type Role,
  type Serialized,
  type Target,
  type Transferable,
  isPrimitive,
} from '../protocol/isolated-vm/transferable';
import { Executor, awaiting, sizeOfCompletion } from './executor';
import { GuestTarget, HeldNumbers } from './guest-target';
import { rewrite } from './host-copies';
import { HOST } from './host-realm';
import { IsolateTarget } from './isolate-target';
import { ENTRY_BYTES, Lease } from './lease';
import { type Job, Link, type LinkOptions, type Listener } from './link';
import { Pieces } from './pieces';
import { OPERATIONS, OWN_OPERATIONS, holding, limit, relayAsync, relaySync } from './relay';

/** For one of the guest's own values, of which the host has only a number. */
const NUMBER_BYTES = 64;
const MAKING: unknown[] = ['createIsolate', 'createSnapshot'];
const ABANDONED: Completion = { thrown: { name: 'Error', message: 'Promise was abandoned' } };

type RejectionHandler = ((reason: unknown) => void) | undefined;
type Answer = [done: boolean, resultOrHandle: Wire];

export interface GuestOptions extends LinkOptions {
  onUnhandledRejection?: RejectionHandler;
  /** For a snapshot's scripts. */
  timeout?: number;
}

export class Guest extends Peer implements Listener {
  /** Makes an isolate or a snapshot for a guest. That needs this file, so isolate.ts sets it. */
  static make: (maker: Guest, operation: Operation, deadline: number) => Handle;

  readonly isolate = new IsolateTarget(this);
  readonly link: Link;
  readonly held = new HeldNumbers();
  readonly #onRejection: RejectionHandler;
  readonly #executor: Executor;
  readonly #pieces: Pieces;
  /** The host's values that the guest has. */
  #targets = new HandleTable<{ target: Target; role: Role; release: () => void }>();
  readonly #unfinished = new StepTable<Promise<unknown> | undefined, Completion>();
  /** In promises that settled before they arrived. */
  #earlyBytes = 0;
  /** What `#check` last charged. */
  #recordBytes = 0;
  /** The least that the account has held since the guest was last asked to collect its handles. */
  #leastBytes = 0;
  protected override hasLibrary = false;

  constructor(memoryLimit: number, options: GuestOptions, snapshot?: SnapshotHandle) {
    super();
    this.#onRejection = options.onUnhandledRejection;
    this.link = new Link(memoryLimit, options, this, snapshot);
    this.#executor = new Executor(this.link.account, this.#check);
    this.#pieces = new Pieces(this.link.account);
    this.link.family.count();
    if (options.maker && !this.link.alive) {
      throw new DonkyError(
        'ERR_DONKY_MEMORY_LIMIT',
        "Another isolate would exceed this one's memory limit",
      );
    }
  }

  /** Without an `id`, the operation is the isolate's. */
  sync(operation: Operation, id = 0): Completion {
    return this.link.sync(this.#job(operation, id));
  }

  async async(operation: Operation, id = 0): Promise<Completion> {
    return this.#executor.deliver(await this.link.async(this.#job(operation, id)));
  }

  override toWire(transferable: Transferable): Wire {
    if (isPrimitive(transferable)) return transferable;
    const { kind } = transferable;
    if (kind === 'library' || kind === 'isolate') this.hasLibrary = true;
    if (kind !== 'memory') return super.toWire(transferable);
    // It may have come from a guest, with any facts.
    const memory = transferable.target.deref();
    const facts = memory instanceof SharedBuffer ? this.link.share(memory) : [];
    return super.toWire({ ...transferable, facts });
  }

  /** For an isolate that this guest has made: a handler that calls the guest's `target`. */
  rejectionHandler(target: Target): (reason: unknown) => void {
    expect(target.home === this);
    return (reason) => {
      const args = [HOST.pack(reason, Transfer.copy)];
      void relayAsync(this, target, { name: 'call', args }, Infinity);
      this.#check();
    };
  }

  serve([released, action, id, ...rest]: unknown[], call: Call): Wire {
    let answer: Answer;
    try {
      answer =
        action === 'step'
          ? this.link.timing.away(() => this.#step(id, call))
          : this.#begin(action, id, rest, call);
    } finally {
      // This very call may be the last use of one.
      this.#forget(released);
    }
    this.link.family.count();
    // The guest frees a handle only by collecting it, and cannot see what that costs the host.
    const { used, limit: most } = this.link.account;
    const crowded = used > (this.#leastBytes + most) / 2;
    if (crowded || used < this.#leastBytes) this.#leastBytes = used;
    return [...answer, crowded];
  }

  completionOf(reply: Wire): Completion {
    const [released, wire] = listOf(reply);
    const completion = this.completionFromWire(wire);
    if ('value' in completion) this.#executor.expect(completion.value);
    if (this.#earlyBytes > 0 && !this.link.serving) {
      // They would have arrived by the end of the turn.
      for (const [id, promise] of this.awaited) if (!promise.arrived) this.awaited.delete(id);
      this.#earlyBytes = 0;
    }
    this.#forget(released);
    return completion;
  }

  onRejection(reason: unknown): boolean {
    const handler = this.#onRejection;
    try {
      handler?.(reason);
    } catch {
      // As isolated-vm documents.
    }
    return handler !== undefined;
  }

  onIdle(): void {
    this.#pieces.clear();
  }

  onEnd(): void {
    for (const promise of this.awaited.values()) promise.settle(ABANDONED);
    this.awaited.clear();
    const entries = this.#targets.values();
    this.#targets = new HandleTable();
    for (const { target, role } of entries) if (role !== 'value') target.release();
  }

  /** A context is also a reference to its global object. */
  targetAt(id: unknown, role: Role = 'value'): Target {
    const entry = this.#targets.get(id);
    expect(entry && (entry.role === role || (entry.role === 'context' && role === 'value')));
    return entry.target;
  }

  protected addTarget(target: Target, role: Role): number {
    const lease = new Lease(this.link.account);
    lease.hold(this.#executor.leaseOf(target));
    return this.#targets.add({ target, role, release: lease.retain() });
  }

  protected newTarget(id: number, type: string, role: Role): Target {
    // Only the host has these.
    expect(role !== 'isolate' && role !== 'memory');
    return new GuestTarget(this, id, type);
  }

  protected idOf(target: Target): number | undefined {
    return target instanceof GuestTarget && target.home === this ? target.id : undefined;
  }

  protected bytesFor(serialized: Serialized): Serialized {
    return serialized.author && serialized.author !== this ? rewrite(serialized) : serialized;
  }

  protected sendPieces(bytes: Uint8Array): Wire {
    return [this.#pieces.offer(bytes), bytes.length];
  }

  protected takePieces(wire: Wire): Uint8Array {
    return this.#pieces.take(wire);
  }

  /** A guest cannot pass for one of Donky's own failures. */
  protected codeOf(): undefined {
    return undefined;
  }

  protected ownerToWire(owner: Target | undefined): Wire {
    return owner && this.toWire({ kind: 'reference', target: owner });
  }

  protected ownerFromWire(owner: Target): Target {
    expect(owner instanceof Ownership);
    return owner;
  }

  protected sendSettlement(id: number, completion: Promise<Completion>): void {
    const lease = new Lease(this.link.account);
    const send = (settled: Completion): Promise<unknown> => {
      const size = sizeOfCompletion(settled);
      const toWire = (): Wire[] => {
        // From here the channel counts it, or `#pieces` does.
        lease.add(-size);
        return [[], 'settle', 0, id, this.completionToWire(settled)];
      };
      lease.add(size);
      this.#check();
      return this.link.async({ timeout: undefined, toWire });
    };
    void completion.then(send).then(lease.retain());
  }

  #job({ name, args, timeout }: Operation, id: number): Job {
    const toWire = (last: boolean): Wire[] => [
      // An operation in the queue may still need what has been released.
      last ? this.held.takeReleased() : [],
      name,
      id,
      ...args.map((arg) => this.toWire(arg)),
    ];
    return { timeout, toWire };
  }

  #begin(action: unknown, id: unknown, rest: unknown[], call: Call): Answer {
    if (action === 'settle') {
      const completion = this.completionFromWire(rest[0]);
      if (!this.settle(id, completion)) this.#earlyBytes += sizeOfCompletion(completion);
      return [true, undefined];
    }
    if (action === 'open' || action === 'write' || action === 'read') {
      return [true, this.#pieces.serve(action, id, rest[0], rest[1])];
    }
    if (action === 'limit' || action === 'unlimit') return [true, limit(this, action, id, call)];
    const [name, given, ...wires] = rest;
    const target = this.#targetFor(id, name);
    const timeout = typeof given === 'number' && given > 0 ? given : undefined;
    const operation = {
      name: name as string,
      timeout,
      args: wires.map((wire) => this.fromWire(wire)),
    };
    if (action === 'wait' && (this.link.blocking || !(target instanceof LocalTarget))) {
      throw new Error('This function may not be called from the default thread');
    }
    if (!(target instanceof LocalTarget))
      return [true, this.#relay(action, target, operation, call.deadline)];
    const [work, lease] = this.#executor.prepare(target, operation);
    if (action === 'async') {
      const completion = this.#executor.enqueue(work, lease);
      void completion.then(holding(operation.args));
      return [true, this.toWire({ kind: 'promise', completion })];
    }
    const handle = this.#unfinished.open(
      action === 'wait' ? awaiting(work) : work,
      call,
      lease.retain(),
    );
    return this.link.timing.away(() => this.#step(handle, call));
  }

  /** `id` is a number in the table, 0 for the guest's isolate, or a handle to one of its own values. */
  #targetFor(id: unknown, name: unknown): Target {
    if (id === 0) {
      expect(MAKING.includes(name) ? this.hasLibrary : OPERATIONS.isolate.includes(name));
      return this.isolate;
    }
    if (typeof id === 'number') {
      const entry = this.#targets.get(id);
      expect(entry && OPERATIONS[entry.role].includes(name));
      return entry.target;
    }
    const handle = this.fromWire(id);
    expect(!isPrimitive(handle) && handle.kind === 'reference' && handle.target.home === this);
    expect(OWN_OPERATIONS.includes(name));
    return handle.target;
  }

  #relay(action: unknown, target: Target, operation: Operation, deadline: number): Wire {
    if (MAKING.includes(operation.name)) {
      return this.completionToWire(HOST.attempt(() => Guest.make(this, operation, deadline)));
    }
    if (action === 'async') {
      return this.toWire({
        kind: 'promise',
        completion: relayAsync(this, target, operation, deadline),
      });
    }
    return this.completionToWire(relaySync(this, target, operation, deadline));
  }

  #step(handle: unknown, call: Call): Answer {
    for (const until = now() + SLICE_MS; ;) {
      const { done, value } = this.#unfinished.step(handle);
      if (done) return [true, this.completionToWire(value)];
      if (value) this.link.park(call, value);
      if (value || now() >= until) return [false, handle];
    }
  }

  #forget(ids: Wire): void {
    for (const id of listOf(ids)) {
      const entry = this.#targets.get(id);
      entry?.release();
      // The host's collector frees the others, which copies and promises may hold uncounted.
      if (entry && entry.role !== 'value') entry.target.release();
      this.#targets.delete(id as number);
    }
    this.#check();
  }

  readonly #check = (): void => {
    const { account } = this.link;
    const numbers = this.held.count + this.held.released.size;
    const bytes = this.awaited.size * ENTRY_BYTES + numbers * NUMBER_BYTES + this.#earlyBytes;
    account.charge(bytes);
    account.release(this.#recordBytes);
    this.#recordBytes = bytes;
    if (!account.fits(0)) this.link.overflow();
  };
}
