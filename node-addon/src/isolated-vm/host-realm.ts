// The host's own realm, and the handles that users make in it.
import { setImmediate } from 'node:timers';
import { types } from 'node:util';
import { SLICE_MS, now } from '../base/clock';
import { Decoder } from '../values/decode';
import { Encoder } from '../values/encode';
import { ERROR_TYPES } from '../values/format';
import { messageOf, withoutFrames } from '../values/host-errors';
import { MalformedMessage } from '../values/reader';
import {
  BaseExternalCopy,
  type CallbackOptions,
  makeCallback,
} from '../protocol/isolated-vm/copies';
import {
  type Handle,
  type Serialized,
  type ErrorText,
  type Primitive,
  type Transferable,
  handleOf,
  isPrimitive,
  makeTransferable,
} from '../protocol/isolated-vm/transferable';
import type { AnyFunction, Unpacked } from '../protocol/isolated-vm/local-target';
import { Realm, copyFailure } from '../protocol/isolated-vm/realm';
import { Received, BaseReference } from '../protocol/isolated-vm/reference';
import { atOnce } from '../protocol/linker';
import type { Lease } from './lease';

/* eslint-disable @typescript-eslint/no-explicit-any -- programs for isolated-vm expect `any` */

/** It yields after each step, and perhaps a promise that its next step waits for. */
export type Work<T> = Generator<Promise<unknown> | undefined, T>;

type Handler = (given: unknown) => void;

const NO_BYTES = new Uint8Array(0);
const ERRORS = new Map([...ERROR_TYPES.values()].map((type) => [type.name, type]));

/** Reads a copy, with `convert`'s result in place of each handle. It charges what it makes to `lease`. */
function* reading(
  { bytes, nested }: Serialized,
  convert: (handle: Handle) => unknown,
  lease?: Lease,
): Work<unknown> {
  const used = new Set<Handle>();
  const importObject = (index: number): unknown => {
    const handle = nested[index];
    // Many copies of one large value would take few bytes to ask for.
    if (!handle || used.has(handle)) throw new MalformedMessage();
    used.add(handle);
    return convert(handle);
  };
  const message = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const limit = lease?.account.limit ?? Infinity;
  const decoder = new Decoder(message, 0, message.length, { importObject, limit });
  try {
    for (let done = false; !done; yield) {
      const { cost } = decoder;
      done = decoder.step(now() + SLICE_MS);
      lease?.add(decoder.cost - cost);
    }
  } catch (error) {
    if (error instanceof MalformedMessage) throw new TypeError('The isolate sent a malformed copy');
    throw error;
  }
  return decoder.values[1];
}

function* writing(value: unknown, relayed = false): Work<Serialized> {
  const nested: Handle[] = [];
  const exportObject = (object: object): number | undefined => {
    const handle = handleOf(object);
    if (handle && 'target' in handle) handle.target.retain();
    return handle && nested.push(handle) - 1;
  };
  const encoder = new Encoder(0, value, { exportObject, relayed, isolatedVm: true });
  while (!encoder.step(now() + SLICE_MS)) yield;
  const { message } = encoder;
  // Out of Node's pool, all of which it would keep alive.
  return { bytes: message.length < Buffer.poolSize ? new Uint8Array(message) : message, nested };
}

/** For each copy that has been decoded ahead, what its one use returns or throws. */
const decoded = new WeakMap<Serialized, () => unknown>();

class HostRealm extends Realm {
  library: object = {};

  protected serialize(value: unknown): Serialized {
    return atOnce(writing(value));
  }

  deserialize(serialized: Serialized): unknown {
    const ready = decoded.get(serialized);
    decoded.delete(serialized);
    return ready ? ready() : atOnce(reading(serialized, (handle) => this.unpack(handle)));
  }

  /** Makes the next `unpack` of `value` quick. */
  *decodeAhead(value: Transferable, lease?: Lease): Work<void> {
    if (isPrimitive(value) || value.kind !== 'copy') return;
    const { serialized } = value;
    for (const handle of serialized.nested) yield* this.decodeAhead(handle, lease);
    try {
      const result = yield* reading(serialized, (handle) => this.unpack(handle), lease);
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
      if (copies) Object.assign(copy, yield* writing(value));
    } catch (error) {
      throw copyFailure(value, error);
    }
    return packed;
  }

  /** One guest's bytes never reach another's V8. */
  rewrite(serialized: Serialized): Serialized {
    const value = atOnce(reading(serialized, (handle) => this.newToken(() => handle)));
    return atOnce(writing(value, true));
  }

  override describe(thrown: unknown): Primitive | ErrorText {
    const text = super.describe(thrown);
    if (isPrimitive(text)) return withoutFrames(text) as Primitive;
    try {
      return 'stack' in text ? { ...text, message: messageOf(thrown as object) } : text;
    } catch {
      // A getter threw in its turn.
      return { name: text.name, message: '' };
    }
  }

  protected newError({ name, message, stack, code }: ErrorText): Error {
    const error = new (ERRORS.get(name) ?? Error)(message);
    if (error.name !== name) error.name = name;
    const frames = error.stack?.slice(`${error.constructor.name}: ${message}`.length) ?? '';
    if (stack) error.stack = `${stack}\n    at (<isolated-vm boundary>)${frames}`;
    return code === undefined ? error : Object.assign(error, { code });
  }

  protected newFunction(run: (args: unknown[]) => unknown): object {
    return (...args: unknown[]) => run(args);
  }

  protected newPromise(start: ConstructorParameters<typeof Promise>[0]): Promise<unknown> {
    return new Promise(start);
  }

  protected newWrapper(handle: Handle): object {
    if ('target' in handle) return new Reference(new Received(handle.target));
    return 'serialized' in handle
      ? new ExternalCopy(new Received(handle.serialized))
      : this.library;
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
}

export const HOST = new HostRealm();

/** A pointer to a value in the host or in an isolate. */
export class Reference<T = any> extends BaseReference<T> {
  constructor(value: T, options?: { unsafeInherit?: boolean }) {
    super(HOST, value, options);
  }
}

export interface ExternalCopyOptions {
  transferList?: readonly unknown[] | undefined;
  transferOut?: boolean | undefined;
}

let externalSize = 0;
const externals = new FinalizationRegistry<number>((size) => (externalSize -= size));

/** A value that is kept outside every isolate. */
export class ExternalCopy<T = any> extends BaseExternalCopy<T> {
  /** The bytes in all that have not been collected. */
  static get totalExternalSize(): number {
    return externalSize;
  }

  constructor(value: T, options?: ExternalCopyOptions) {
    super(HOST, value);
    const { serialized } = handleOf(this) as { serialized: Serialized };
    externalSize += serialized.bytes.length;
    externals.register(serialized, serialized.bytes.length);
    const own = ArrayBuffer.isView(value) ? value.buffer : value;
    const moved = [...(options?.transferList ?? []), ...(options?.transferOut ? [own] : [])];
    const transfer = [...new Set(moved)].filter((each) => types.isArrayBuffer(each));
    if (transfer.length > 0) structuredClone(undefined, { transfer });
  }
}

/** Arrives in an isolate as a plain function, whose arguments and result are copied. */
// eslint-disable-next-line @typescript-eslint/no-extraneous-class -- isolated-vm's has no methods
export class Callback<T extends AnyFunction = AnyFunction> {
  constructor(fn: T, options?: CallbackOptions) {
    makeCallback(HOST, this, fn, options);
  }
}
