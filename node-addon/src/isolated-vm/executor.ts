// Runs a guest's operations on the host's values. The guest chooses how many there are and how large
// their copies, so the work is done in steps, and what each leaves in the host is under a lease.
import { setImmediate } from 'node:timers/promises';
import { types } from 'node:util';
import { SLICE_MS, now } from '../base/clock';
import type { Account } from '../channel/account';
import { SharedBuffer } from '../domain/shared-buffer';
import { LocalTarget, type Unpacked } from '../protocol/isolated-vm/local-target';
import { Transfer } from '../protocol/isolated-vm/options';
import {
  type Completion,
  type Operation,
  type Target,
  type Transferable,
  isPrimitive,
} from '../protocol/isolated-vm/transferable';
import type { Work } from './host-copies';
import { HOST } from './host-realm';
import { ENTRY_BYTES, Lease } from './lease';

/** A result below this size is decoded in one step. */
const SMALL_BYTES = 64 * 1024;

/** For the mappings of a resizable buffer. */
const RESIZABLE_BYTES = 64 * 1024;

/** A guest that has the memory can get a reference to its object, whose fields and methods are the host's. */
const isSharedBuffer = (value: unknown): boolean =>
  !types.isProxy(value) && value instanceof SharedBuffer;

function sizeOf(value: Transferable | Uint8Array): number {
  if (value instanceof Uint8Array) return value.buffer.byteLength;
  if (typeof value === 'string') return 2 * value.length;
  if (typeof value === 'bigint') return value.toString(16).length;
  if (isPrimitive(value)) return 8;
  if (value.kind === 'callback') return ENTRY_BYTES + sizeOf(value.name);
  if ('facts' in value) return ENTRY_BYTES + sizeOfAll(value.facts);
  if (value.kind === 'buffer') {
    return sizeOf(value.bytes) + (value.maxLength === undefined ? ENTRY_BYTES : RESIZABLE_BYTES);
  }
  if (!('serialized' in value)) return ENTRY_BYTES;
  return value.serialized.bytes.buffer.byteLength + sizeOfAll(value.serialized.nested);
}

export function sizeOfAll(values: (Transferable | Uint8Array)[]): number {
  return values.reduce<number>((sum, value) => sum + sizeOf(value), 0);
}

export function sizeOfCompletion(completion: Completion): number {
  if ('value' in completion) return sizeOf(completion.value);
  const { thrown } = completion;
  return sizeOfAll(isPrimitive(thrown) ? [thrown] : [thrown.name, thrown.message, thrown.stack]);
}

/** The host's values that `value` has handles to, at any depth. */
function targetsIn(value: Transferable): Target[] {
  if (isPrimitive(value)) return [];
  if ('serialized' in value) return value.serialized.nested.flatMap(targetsIn);
  return 'target' in value && value.target instanceof LocalTarget ? [value.target] : [];
}

export class Executor {
  readonly #account: Account;
  readonly #afterStep: () => void;
  /** The lease of each value that the guest has been given. */
  readonly #leases = new WeakMap<Target, Lease>();
  #last: Promise<unknown> = Promise.resolve();
  #queued = 0;
  #sliceEnd = 0;

  constructor(account: Account, afterStep: () => void) {
    this.#account = account;
    this.#afterStep = afterStep;
  }

  leaseOf(target: Target, otherwise?: Lease): Lease {
    const lease = this.#leases.get(target) ?? otherwise ?? new Lease(this.#account);
    this.#leases.set(target, lease);
    return lease;
  }

  /** The caller holds the lease until the work has ended. */
  prepare(target: LocalTarget, operation: Operation): [Work<Completion>, Lease] {
    const [copies, running] = [
      new Lease(this.#account, sizeOfAll(operation.args)),
      new Lease(this.#account),
    ];
    running.hold(copies);
    for (const arg of operation.args) this.#expectArgument(arg, copies);
    // Through a handle among the arguments, the host may keep what the guest has written there.
    const own = this.leaseOf(target);
    for (const lease of operation.args.flatMap(targetsIn).map((each) => this.leaseOf(each))) {
      if (lease !== own) running.hold(lease);
    }
    return [this.#run(target, operation, copies, running), running];
  }

  /** Does `work` after all that is queued, and lets the event loop in between slices. */
  enqueue<T>(work: Work<T>, lease: Lease): Promise<T> {
    const release = lease.retain();
    this.#queued++;
    const result = this.#last.then(async () => {
      for (let step; ;) {
        if (now() >= this.#sliceEnd) {
          await setImmediate();
          this.#sliceEnd = now() + SLICE_MS;
        }
        if ((step = work.next()).done) {
          this.#queued--;
          release();
        }
        this.#afterStep();
        if (step.done) return step.value;
      }
    });
    this.#last = result;
    return result;
  }

  /**
   * A guest's result reaches the host after the tasks that the guest queued first, and with its copy
   * decoded. That takes the copy's buffers, so one that is `relayed` to a guest is left as it is.
   */
  deliver(completion: Completion, relayed = false): Completion | Promise<Completion> {
    const size = sizeOfCompletion(completion);
    if (this.#queued === 0 && (relayed || size < SMALL_BYTES)) return completion;
    const work = HOST.decodeAhead('value' in completion && !relayed ? completion.value : undefined);
    return this.enqueue(work, new Lease(this.#account, relayed ? size : 0)).then(() => completion);
  }

  /** If `value` is a promise of the guest's, its result will come through `deliver`. */
  expect(value: Transferable, relayed?: boolean): void {
    if (isPrimitive(value) || value.kind !== 'promise') return;
    value.completion = value.completion.then((settled) => this.deliver(settled, relayed));
  }

  /** As `expect`, for an argument of a host function. The result is charged to `lease`. */
  #expectArgument(value: Transferable, lease: Lease): void {
    if (isPrimitive(value) || value.kind !== 'promise') return;
    value.completion = value.completion.then(async (settled) => {
      const size = sizeOfCompletion(settled);
      lease.add(size);
      const work = HOST.decodeAhead('value' in settled ? settled.value : undefined, lease);
      await this.enqueue(work, new Lease(this.#account, size));
      return settled;
    });
  }

  *#run(
    target: LocalTarget,
    operation: Operation,
    copies: Lease,
    running: Lease,
  ): Work<Completion> {
    const { name, args } = operation;
    for (const arg of args) yield* HOST.decodeAhead(arg, copies);
    let result: Unpacked;
    try {
      if (name !== 'copy' && isSharedBuffer(target.value)) {
        throw new TypeError('A reference to a SharedBuffer can only be copied');
      }
      result = target.run(operation);
      if (result.transfer & Transfer.promise) result.value = Promise.resolve(result.value);
    } catch (thrown) {
      return { thrown: HOST.describe(thrown) };
    }
    const [own, object] = [this.leaseOf(target), target.value as object];
    const key = isPrimitive(args[0]) ? String(args[0]) : '';
    if (name === 'set') own.write(object, key, running);
    if (name === 'delete') own.write(object, key);
    if (name !== 'get' && types.isPromise(result.value)) {
      const release = running.retain();
      result.value.then(release, release);
    }
    return yield* this.#pack(result, name === 'get' ? own.at(object, key) : copies);
  }

  /** The handles in the result hold `origin`. */
  *#pack(result: Unpacked, origin: Lease): Work<Completion> {
    const { value, transfer } = result;
    try {
      if (!(transfer & Transfer.promise)) {
        const packed = yield* HOST.packInSteps(result);
        for (const target of targetsIn(packed)) this.leaseOf(target, origin);
        return { value: packed };
      }
      const completion = Promise.resolve(value).then(
        (settled) =>
          this.enqueue(
            this.#pack({ value: settled, transfer: transfer & ~Transfer.promise }, origin),
            origin,
          ),
        (thrown: unknown) => ({ thrown: HOST.describe(thrown) }),
      );
      return { value: { kind: 'promise', completion } };
    } catch (thrown) {
      return { thrown: HOST.describe(thrown) };
    }
  }
}

/** For `applySyncPromise`: goes on until the promise that `work` gives has settled. */
export function* awaiting(work: Work<Completion>): Work<Completion> {
  const first = yield* work;
  if (!('value' in first) || isPrimitive(first.value) || first.value.kind !== 'promise')
    return first;
  let result = undefined as Completion | undefined;
  const settled = first.value.completion.then((completion) => (result = completion));
  while (!result) yield settled;
  return result;
}
