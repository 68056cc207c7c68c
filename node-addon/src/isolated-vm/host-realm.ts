// The host's own realm.
import { setImmediate } from 'node:timers';
import { types } from 'node:util';
import { DonkyError } from '../base/errors';
import { SharedBuffer } from '../domain/shared-buffer';
import { memoryToTake, newBuffer } from '../protocol/isolated-vm/buffers';
import { type AnyFunction, LocalTarget, type Unpacked } from '../protocol/isolated-vm/local-target';
import { Realm, copyFailure } from '../protocol/isolated-vm/realm';
import {
  type ErrorText,
  type Handle,
  type Primitive,
  type Serialized,
  type Target,
  type Transferable,
  isPrimitive,
  makeTransferable,
} from '../protocol/isolated-vm/transferable';
import { atOnce } from '../protocol/linker';
import { CompiledCode } from '../values/compiled-code';
import { ERROR_TYPES } from '../values/format';
import { messageOf, withoutFrames } from '../values/host-errors';
import { NO_BYTES, type Work, move, reading, writing } from './host-copies';
import type { Lease } from './lease';

type Handler = (given: unknown) => void;

const OWN_FRAME = /\n {4}at .*[\\/]dist[\\/](?:protocol[\\/])?isolated-vm[\\/].*/g;
const ERRORS = new Map([...ERROR_TYPES.values()].map((type) => [type.name, type]));

const collected = new FinalizationRegistry<() => void>((callback) => {
  callback();
});

/** For a copy of a view of part of a buffer. An isolate gets that part alone, and the host gets this. */
export const wholeViews = new WeakMap<Serialized, ArrayBufferView>();

/** For each copy that has been decoded ahead, what its one use returns or throws. */
const decoded = new WeakMap<Serialized, () => unknown>();

class HostRealm extends Realm {
  /** Gives one of the library's objects for a handle. The classes need this file, so api.ts sets it. */
  present!: (handle: Handle) => object;

  protected serialize(value: unknown, moved: ArrayBuffer[]): Serialized {
    return atOnce(writing(value, this.#packMemory, moved));
  }

  deserialize(serialized: Serialized, take = false): unknown {
    const ready = decoded.get(serialized);
    decoded.delete(serialized);
    if (ready) return ready();
    const whole = wholeViews.get(serialized);
    if (whole) return structuredClone(whole);
    return atOnce(this.#reading(serialized, take));
  }

  isOwn(): boolean {
    return false;
  }

  packCache(cache: Serialized): Transferable {
    const bytes = this.deserialize(cache);
    if (!types.isArrayBuffer(bytes)) {
      throw new TypeError('`cachedData` must be an ExternalCopy[ArrayBuffer]');
    }
    return { kind: 'code', code: new CompiledCode(new Uint8Array(bytes)) };
  }

  wrapperOf(inside: object): object {
    return inside;
  }

  onCollected(object: object, callback: () => void): void {
    collected.register(object, callback);
  }

  /** Makes the next `unpack` of `value` quick. */
  *decodeAhead(value: Transferable, lease?: Lease): Work<void> {
    if (isPrimitive(value) || value.kind !== 'copy') return;
    const { serialized } = value;
    for (const handle of serialized.nested) yield* this.decodeAhead(handle, lease);
    try {
      const result = yield* this.#reading(serialized, serialized.once, lease);
      decoded.set(serialized, () => result);
    } catch (error) {
      decoded.set(serialized, () => {
        throw error;
      });
    }
  }

  *packInSteps({ value, transfer, fallback }: Unpacked): Work<Transferable> {
    const copy: Serialized = { bytes: NO_BYTES, nested: [] };
    const packed = this.pack(value, transfer, fallback, () => copy);
    try {
      const copies = !isPrimitive(packed) && 'serialized' in packed && packed.serialized === copy;
      if (copies)
        this.finishCopy(Object.assign(copy, yield* writing(value, this.#packMemory)), value);
    } catch (error) {
      throw copyFailure(value, error);
    }
    return packed;
  }

  override describe(thrown: unknown): Primitive | ErrorText {
    const text = super.describe(thrown);
    if (isPrimitive(text)) return withoutFrames(text) as Primitive;
    try {
      const code = thrown instanceof DonkyError ? thrown.code : undefined;
      return 'stack' in text ? { ...text, message: messageOf(thrown as object), code } : text;
    } catch {
      // A getter threw in its turn.
      return { name: text.name, message: '' };
    }
  }

  protected newError(
    { name, message, stack, code }: ErrorText,
    origin?: { stack?: string },
  ): Error {
    const error = new (ERRORS.get(name) ?? Error)(message);
    if (error.name !== name)
      Object.defineProperty(error, 'name', { value: name, writable: true, configurable: true });
    const head = `${error.constructor.name}: ${message}`;
    // A program may have made stacks into something else.
    const own: unknown = (origin ?? error).stack;
    if (typeof own === 'string' && (stack || origin)) {
      const frames = own.slice(origin ? 'Error'.length : head.length).replace(OWN_FRAME, '');
      error.stack = stack ? `${stack}\n    at (<isolated-vm boundary>)${frames}` : head + frames;
    }
    return code === undefined ? error : Object.assign(error, { code });
  }

  protected override trace(): object {
    const origin = {};
    Error.captureStackTrace(origin);
    return origin;
  }

  protected route(target: Target): Target {
    return target;
  }

  newFunction(run: (args: unknown[]) => unknown): object {
    return (...args: unknown[]) => run(args);
  }

  protected newPromise(start: ConstructorParameters<typeof Promise>[0]): Promise<unknown> {
    return new Promise(start);
  }

  protected newWrapper(handle: Handle): object {
    if (handle.kind === 'buffer') return newBuffer(handle, globalThis);
    if (handle.kind !== 'memory') return this.present(handle);
    const memory = handle.target.deref() as object;
    return memory instanceof SharedBuffer ? memory : structuredClone(memory);
  }

  protected observe(value: unknown, onValue: Handler, onThrown: Handler): void {
    Promise.resolve(value).then(onValue, onThrown);
  }

  newToken(handle: () => Handle): object {
    const token = Object.create(null) as object;
    makeTransferable(token, handle);
    return token;
  }

  apply(fn: AnyFunction, receiver: unknown, args: unknown[]): unknown {
    const result: unknown = Reflect.apply(fn, receiver, args);
    // A guest could otherwise end the process, by not asking for a promise that is rejected.
    if (types.isPromise(result)) this.markAsHandled(result);
    return result;
  }

  isProxy(value: unknown): boolean {
    return types.isProxy(value);
  }

  defer(job: () => void): void {
    setImmediate(job);
  }

  #reading(serialized: Serialized, take = false, lease?: Lease): Work<unknown> {
    const unpack = (handle: Handle): unknown => {
      const memory = take ? memoryToTake(handle) : undefined;
      return memory ? move(memory) : this.unpack(handle);
    };
    return reading(serialized, unpack, lease);
  }

  readonly #packMemory = (memory: object): Handle => ({
    kind: 'memory',
    target: new LocalTarget(this, memory),
    facts: [],
  });
}

export const HOST = new HostRealm();
