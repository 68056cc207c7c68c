// A guest as the host sees it: the handles that each side has, and the guest's calls to the host.
import { SLICE_MS, now } from '../base/clock';
import { HandleTable } from '../base/handle-table';
import { StepTable } from '../base/step-table';
import type { SnapshotHandle } from '../channel/binding';
import type { Call } from '../channel/call';
import { LocalTarget } from '../protocol/isolated-vm/local-target';
import { Peer, type Wire, expect, listOf } from '../protocol/isolated-vm/peer';
import {
  type Completion,
  type Operation,
  type Serialized,
  type Target,
  isPrimitive,
} from '../protocol/isolated-vm/transferable';
import { Executor, sizeOfAll, sizeOfCompletion } from './executor';
import { GuestTarget, HeldNumbers } from './guest-target';
import { HOST, type Work } from './host-realm';
import { ENTRY_BYTES, Lease } from './lease';
import { type Job, Link, type Listener } from './link';

/** For one of the guest's own values, of which the host has only a number. */
const NUMBER_BYTES = 64;
/** The other operations are for the host alone. */
const OPERATIONS: unknown[] = ['copy', 'get', 'set', 'delete', 'apply', 'call', 'spread'];
const ABANDONED: Completion = { thrown: { name: 'Error', message: 'Promise was abandoned' } };

type RejectionHandler = ((reason: unknown) => void) | undefined;
type Answer = [done: boolean, resultOrHandle: Wire];

export class Guest extends Peer implements Listener {
  readonly link: Link;
  readonly held = new HeldNumbers();
  readonly #onRejection: RejectionHandler;
  readonly #executor: Executor;
  /** The host's values that the guest has. */
  #targets = new HandleTable<{ target: Target; release: () => void }>();
  readonly #unfinished = new StepTable<Promise<unknown> | undefined, Completion>();
  /** In promises that settled before they arrived. */
  #earlyBytes = 0;
  /** What `#check` last charged. */
  #recordBytes = 0;
  /** The least that the account has held since the guest was last asked to collect its handles. */
  #leastBytes = 0;

  constructor(
    memoryLimit: number,
    options: { onUnhandledRejection?: RejectionHandler },
    snapshot?: SnapshotHandle,
  ) {
    super();
    this.#onRejection = options.onUnhandledRejection;
    this.link = new Link(memoryLimit, options, this, snapshot);
    this.#executor = new Executor(this.link.account, this.#check);
  }

  /** Without an `id`, the operation is the isolate's. */
  sync(operation: Operation, id = 0): Completion {
    return this.link.sync(this.#job(operation, id));
  }

  async async(operation: Operation, id = 0): Promise<Completion> {
    return this.#executor.deliver(await this.link.async(this.#job(operation, id)));
  }

  override completionToWire(completion: Completion): Wire[] {
    if ('value' in completion || isPrimitive(completion.thrown)) {
      return super.completionToWire(completion);
    }
    // The host's stack stays the host's.
    const { name, message, code } = completion.thrown;
    return [false, [name, message, code]];
  }

  serve([released, action, id, ...rest]: unknown[], call: Call): Wire {
    let answer: Answer;
    try {
      answer = action === 'step' ? this.#step(id) : this.#begin(action, id, rest, call);
    } finally {
      // This very call may be the last use of one.
      this.#forget(released);
    }
    // The guest frees a handle only by collecting it, and cannot see what that costs the host.
    const { used, limit } = this.link.account;
    const crowded = used > (this.#leastBytes + limit) / 2;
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

  onEnd(): void {
    for (const promise of this.awaited.values()) promise.settle(ABANDONED);
    this.awaited.clear();
    this.#targets = new HandleTable();
  }

  targetAt(id: unknown): Target {
    const entry = this.#targets.get(id);
    expect(entry);
    return entry.target;
  }

  protected addTarget(target: Target): number {
    const lease = new Lease(this.link.account);
    lease.hold(this.#executor.leaseOf(target));
    return this.#targets.add({ target, release: lease.retain() });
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

  protected sendSettlement(id: number, completion: Promise<Completion>): void {
    const lease = new Lease(this.link.account);
    const send = (settled: Completion): Promise<unknown> => {
      const toWire = (): Wire[] => [[], 'settle', 0, id, this.completionToWire(settled)];
      lease.add(sizeOfCompletion(settled));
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
    const target = this.targetAt(id);
    const [name, given, ...wires] = rest;
    expect(typeof name === 'string' && OPERATIONS.includes(name));
    const timeout = typeof given === 'number' && given > 0 ? given : undefined;
    const operation = { name, timeout, args: wires.map((wire) => this.fromWire(wire)) };
    if (action === 'wait' && (this.link.blocking || !(target instanceof LocalTarget))) {
      throw new Error('This function may not be called from the default thread');
    }
    if (!(target instanceof LocalTarget))
      return [true, this.#relay(action, target, operation, call.deadline)];
    const [work, lease] = this.#executor.prepare(target, operation);
    if (action === 'async') {
      return [
        true,
        this.toWire({ kind: 'promise', completion: this.#executor.enqueue(work, lease) }),
      ];
    }
    return this.#step(
      this.#unfinished.open(action === 'wait' ? awaiting(work) : work, call, lease.retain()),
    );
  }

  /** For a value of another guest's. */
  #relay(action: unknown, target: Target, operation: Operation, deadline: number): Wire {
    if (action === 'async') {
      const completion = target.async(operation);
      void completion.then(new Lease(this.link.account, sizeOfAll(operation.args)).retain());
      return this.toWire({ kind: 'promise', completion });
    }
    if (!this.link.blocking) {
      throw new Error('In an asynchronous call, an isolate cannot call another synchronously');
    }
    const timeout = Math.min(operation.timeout ?? Infinity, deadline - now());
    return this.completionToWire(target.sync({ ...operation, timeout }));
  }

  #step(handle: unknown): Answer {
    for (const until = now() + SLICE_MS; ;) {
      const { done, value } = this.#unfinished.step(handle);
      if (done) return [true, this.completionToWire(value)];
      if (value) this.link.park(value);
      if (value || now() >= until) return [false, handle];
    }
  }

  #forget(ids: Wire): void {
    for (const id of listOf(ids)) {
      this.#targets.get(id)?.release();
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

/** For `applySyncPromise`: goes on until the promise that `work` gives has settled. */
function* awaiting(work: Work<Completion>): Work<Completion> {
  const first = yield* work;
  if (!('value' in first) || isPrimitive(first.value) || first.value.kind !== 'promise')
    return first;
  let result = undefined as Completion | undefined;
  const settled = first.value.completion.then((completion) => (result = completion));
  while (!result) yield settled;
  return result;
}
