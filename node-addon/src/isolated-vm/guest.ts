// A guest as the host sees it: its values, its calls, and the bound on what the host holds for it.
import { now } from '../base/clock';
import { LocalTarget } from '../protocol/isolated-vm/local-target';
import {
  type Serialized,
  type Operation,
  type Completion,
  type Transferable,
  type Target,
  isPrimitive,
} from '../protocol/isolated-vm/transferable';
import { Peer, type Wire, expect, listOf } from '../protocol/isolated-vm/peer';
import { HOST } from './host-realm';
import { type Job, Link, type Listener } from './link';

/** What a handle, a promise or a queued operation counts for against the memory limit. */
const ENTRY_BYTES = 1024;
/** The same for one of the guest's own values, of which the host has only a number. */
const NUMBER_BYTES = 64;

type RejectionHandler = ((reason: unknown) => void) | undefined;

const ABANDONED: Completion = { thrown: { name: 'Error', message: 'Promise was abandoned' } };

const collected = new FinalizationRegistry<[Ledger, number]>(([ledger, id]) => {
  ledger.release(id);
});

/** The guest's values that the host has. It leads to nothing else, so the guest can be collected. */
class Ledger {
  count = 0;
  readonly released = new Set<number>();

  add(id: number): void {
    this.count++;
    this.released.delete(id);
  }

  release(id: number): void {
    this.count--;
    this.released.add(id);
  }

  takeReleased(): number[] {
    const ids = [...this.released];
    if (ids.length > 0) this.released.clear();
    return ids;
  }
}

export class GuestTarget implements Target {
  #holders = 0;
  #freed = false;

  constructor(
    readonly guest: Guest,
    readonly id: number,
    readonly type: string,
  ) {
    this.#enter();
  }

  sync(operation: Operation): Completion {
    return this.guest.sync(operation, this);
  }

  async(operation: Operation): Promise<Completion> {
    return this.guest.async(operation, this);
  }

  deref(): never {
    throw new TypeError('Cannot dereference this from current isolate');
  }

  retain(): void {
    this.#holders++;
    if (this.#freed) this.#enter();
  }

  release(): void {
    if (--this.#holders > 0) return;
    this.#freed = collected.unregister(this);
    this.guest.ledger.release(this.id);
  }

  #enter(): void {
    this.#freed = false;
    this.guest.ledger.add(this.id);
    collected.register(this, [this.guest.ledger, this.id], this);
  }
}

function sizeOf(transferable: Transferable): number {
  if (typeof transferable === 'string') return 2 * transferable.length;
  if (typeof transferable === 'bigint') return transferable.toString(16).length;
  if (isPrimitive(transferable)) return 8;
  if (transferable.kind === 'callback') return ENTRY_BYTES + sizeOf(transferable.name);
  if (!('serialized' in transferable)) return ENTRY_BYTES;
  return (
    transferable.serialized.bytes.buffer.byteLength + sizeOfAll(transferable.serialized.nested)
  );
}

function sizeOfAll(transferables: Transferable[]): number {
  return transferables.reduce<number>(
    (sum, transferable) => sum + sizeOf(transferable),
    ENTRY_BYTES,
  );
}

function sizeOfCompletion(completion: Completion): number {
  if ('value' in completion) return sizeOfAll([completion.value]);
  const { thrown } = completion;
  return sizeOfAll(isPrimitive(thrown) ? [thrown] : [thrown.name, thrown.message, thrown.stack]);
}

export class Guest extends Peer implements Listener {
  readonly link: Link;
  readonly ledger = new Ledger();
  readonly #memoryLimit: number;
  readonly #onRejection: RejectionHandler;
  /** In operations that wait, either way; and in promises that settled before they arrived. */
  #queuedBytes = 0;
  #earlyBytes = 0;
  /** What the guest waits for in `applySyncPromise`. */
  #waited: { completion?: Completion } = {};

  constructor(memoryLimit: number, options: { onUnhandledRejection?: RejectionHandler }) {
    super();
    this.#memoryLimit = memoryLimit;
    this.#onRejection = options.onUnhandledRejection;
    this.link = new Link(memoryLimit, options, this);
  }

  /** Without a target, the operation is the isolate's. */
  sync(operation: Operation, target?: GuestTarget): Completion {
    return this.link.sync(this.#job(operation, target));
  }

  async(operation: Operation, target?: GuestTarget): Promise<Completion> {
    return this.link.async(this.#job(operation, target));
  }

  override completionToWire(completion: Completion): Wire[] {
    if ('value' in completion || isPrimitive(completion.thrown))
      return super.completionToWire(completion);
    // The host's stack stays the host's.
    const { name, message, code } = completion.thrown;
    return [false, [name, message, code]];
  }

  serve([released, action, ...rest]: unknown[]): Wire {
    try {
      return this.#answer(action, rest);
    } finally {
      // This very call may be the last use of one.
      this.forget(released);
      this.#check();
    }
  }

  completionOf(reply: Wire): Completion {
    const [released, wire] = listOf(reply);
    const completion = this.completionFromWire(wire);
    this.forget(released);
    if (this.#earlyBytes > 0 && !this.link.serving) this.#dropEarly();
    this.#check();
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

  onEnd(): void {
    for (const promise of this.awaited.values()) promise.settle(ABANDONED);
    this.awaited.clear();
    this.given.clear();
  }

  protected newTarget(id: number, type: string): Target {
    return new GuestTarget(this, id, type);
  }

  protected idOf(target: Target): number | undefined {
    return target instanceof GuestTarget && target.guest === this ? target.id : undefined;
  }

  protected bytesFor(serialized: Serialized): Serialized {
    return serialized.author && serialized.author !== this ? HOST.rewrite(serialized) : serialized;
  }

  protected sendSettlement(id: number, completion: Completion): void {
    const toWire = (): Wire[] => [[], 'settle', 0, id, this.completionToWire(completion)];
    void this.#hold(sizeOfCompletion(completion), this.link.async({ timeout: undefined, toWire }));
    this.#check();
  }

  #job({ name, args, timeout }: Operation, target: GuestTarget | undefined): Job {
    const toWire = (): Wire[] => [
      // An operation in the queue may still need what has been released.
      this.link.idle ? this.ledger.takeReleased() : [],
      name,
      target?.id ?? 0,
      ...args.map((transferable) => this.toWire(transferable)),
    ];
    return { timeout, toWire };
  }

  #answer(action: unknown, [id, ...rest]: unknown[]): Wire {
    if (action === 'poll')
      return this.#waited.completion && this.completionToWire(this.#waited.completion);
    if (action === 'settle') {
      const completion = this.completionFromWire(rest[0]);
      if (!this.settle(id, completion)) this.#earlyBytes += sizeOfCompletion(completion);
      return undefined;
    }
    const target = this.targetAt(id);
    const [name, timeout, ...wires] = rest;
    expect(typeof name === 'string' && name.length < 16);
    const operation: Operation = {
      name,
      args: wires.map((wire) => this.fromWire(wire)),
      timeout: typeof timeout === 'number' && timeout > 0 ? timeout : undefined,
    };
    // The other operations are for the host alone.
    expect(['copy', 'get', 'set', 'delete', 'apply', 'call', 'spread'].includes(name));
    if (action === 'sync') return this.completionToWire(this.#serveSync(target, operation));
    if (action === 'wait') {
      this.#serveWait(target, operation);
      return undefined;
    }
    const completion = this.#hold(sizeOfAll(operation.args), target.async(operation));
    return this.toWire({ kind: 'promise', completion });
  }

  #serveSync(target: Target, operation: Operation): Completion {
    if (target instanceof LocalTarget) return target.sync(operation);
    if (!this.link.blocking) {
      throw new Error('In an asynchronous call, an isolate cannot call another synchronously');
    }
    const timeout = Math.min(operation.timeout ?? Infinity, this.link.deadline - now());
    return target.sync({ ...operation, timeout });
  }

  #serveWait(target: Target, operation: Operation): void {
    if (this.link.blocking || !(target instanceof LocalTarget)) {
      throw new Error('This function may not be called from the default thread');
    }
    const first = target.sync(operation);
    const promised = 'value' in first && !isPrimitive(first.value) ? first.value : undefined;
    const completion = promised?.kind === 'promise' ? promised.completion : Promise.resolve(first);
    const waited: { completion?: Completion } = (this.#waited = {});
    this.link.park(completion.then((settled) => (waited.completion = settled)));
  }

  async #hold(bytes: number, completion: Promise<Completion>): Promise<Completion> {
    this.#queuedBytes += bytes;
    const settled = await completion;
    this.#queuedBytes -= bytes;
    return settled;
  }

  /** They would have arrived by the end of the turn. */
  #dropEarly(): void {
    for (const [id, promise] of this.awaited) if (!promise.arrived) this.awaited.delete(id);
    this.#earlyBytes = 0;
  }

  #check(): void {
    const bytes =
      (this.given.size + this.awaited.size) * ENTRY_BYTES +
      (this.ledger.count + this.ledger.released.size) * NUMBER_BYTES +
      this.#queuedBytes +
      this.#earlyBytes;
    if (bytes > this.#memoryLimit) this.link.overflow();
  }
}
