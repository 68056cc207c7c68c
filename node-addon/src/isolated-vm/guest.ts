// A guest as the host sees it: the host's operations on it, and its calls to the host.
import { SLICE_MS, now } from '../base/clock';
import { DonkyError } from '../base/errors';
import { StepTable } from '../base/step-table';
import type { SnapshotHandle } from '../channel/binding';
import type { Call } from '../channel/call';
import { LocalTarget } from '../protocol/isolated-vm/local-target';
import { Transfer } from '../protocol/isolated-vm/options';
import { type Wire, expect } from '../protocol/isolated-vm/peer';
import {
  type Completion,
  type Handle,
  type Operation,
  type Target,
  isPrimitive,
} from '../protocol/isolated-vm/transferable';
import { Executor, awaiting } from './executor';
import { GuestPeer } from './guest-peer';
import { HOST } from './host-realm';
import { IsolateTarget } from './isolate-target';
import { type Job, Link, type LinkOptions, type Listener } from './link';
import { Pieces } from './pieces';
import { OPERATIONS, OWN_OPERATIONS, holding, limit, relayAsync, relaySync } from './relay';
import { withoutJobs } from './unread';

const MAKING: unknown[] = ['createIsolate', 'createSnapshot'];

type RejectionHandler = ((reason: unknown) => void) | undefined;
type Answer = [done: boolean, resultOrHandle: Wire];

export interface GuestOptions extends LinkOptions {
  onUnhandledRejection?: RejectionHandler;
  /** For a snapshot's scripts. */
  timeout?: number;
}

export class Guest extends GuestPeer implements Listener {
  /** Makes an isolate or a snapshot for a guest. That needs this file, so isolate.ts sets it. */
  static make: (maker: Guest, operation: Operation, deadline: number) => Handle;

  readonly isolate = new IsolateTarget(this);
  readonly link: Link;
  readonly #onRejection: RejectionHandler;
  protected readonly executor: Executor;
  protected readonly pieces: Pieces;
  readonly #unfinished = new StepTable<Promise<unknown> | undefined, Completion>();
  /** The least that the account has held since the guest was last asked to collect its handles. */
  #leastBytes = 0;

  constructor(memoryLimit: number, options: GuestOptions, snapshot?: SnapshotHandle) {
    super();
    this.#onRejection = options.onUnhandledRejection;
    this.link = new Link(memoryLimit, options, this, snapshot);
    this.executor = new Executor(this.link.account, this.check);
    this.pieces = new Pieces(this.link.account);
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
    const completion = withoutJobs(() => this.link.sync(this.#job(operation, id)));
    if ('value' in completion) this.executor.expect(completion.value, operation.relayed);
    return completion;
  }

  async async(operation: Operation, id = 0): Promise<Completion> {
    const completion = await this.link.async(this.#job(operation, id));
    if ('value' in completion) this.executor.expect(completion.value, operation.relayed);
    return this.executor.deliver(completion, operation.relayed);
  }

  /** For an isolate that this guest has made: a handler that calls the guest's `target`. */
  rejectionHandler(target: Target): (reason: unknown) => void {
    expect(target.home === this);
    // Or the first call would release it.
    target.retain();
    return (reason) => {
      const args = [HOST.pack(reason, Transfer.copy)];
      void relayAsync(this, target, { name: 'call', args, relayed: true }, Infinity);
      this.check();
    };
  }

  serve([released, action, id, ...rest]: unknown[], call: Call): Wire {
    // Before it can make another isolate grow too.
    this.link.family.count();
    if (!this.link.alive) return undefined;
    let answer: Answer;
    try {
      answer =
        action === 'step'
          ? this.link.timing.away(() => this.#step(id, call))
          : this.#begin(action, id, rest, call);
    } finally {
      // This very call may be the last use of one.
      this.forget(released);
    }
    this.link.family.count();
    // The guest frees a handle only by collecting it, and cannot see what that costs the host.
    const { used, limit: most } = this.link.account;
    const crowded = used > (this.#leastBytes + most) / 2;
    if (crowded || used < this.#leastBytes) this.#leastBytes = used;
    return [...answer, crowded];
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
      this.takeSettlement(id, rest[0]);
      return [true, undefined];
    }
    if (action === 'open' || action === 'write' || action === 'read') {
      return [true, this.pieces.serve(action, id, rest[0], rest[1])];
    }
    if (action === 'limit' || action === 'unlimit') return [true, limit(this, action, id, call)];
    const [name, given, ...wires] = rest;
    const target = this.#targetFor(id, name);
    const timeout = typeof given === 'number' && given > 0 ? given : undefined;
    const operation = {
      name: name as string,
      timeout,
      relayed: true,
      args: wires.map((wire) => this.fromWire(wire)),
    };
    if (action === 'wait' && (this.link.blocking || !(target instanceof LocalTarget))) {
      throw new Error('This function may not be called from the default thread');
    }
    if (!(target instanceof LocalTarget))
      return [true, this.#relay(action, target, operation, call.deadline)];
    const [work, lease] = this.executor.prepare(target, operation);
    if (action === 'async') {
      const completion = this.executor.enqueue(work, lease);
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
      const { target, role } = this.entryAt(id);
      expect(OPERATIONS[role].includes(name));
      return target;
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
}
