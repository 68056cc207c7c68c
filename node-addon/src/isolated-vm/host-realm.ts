// The host's own realm, and the handles that users make in it.
import { setImmediate } from 'node:timers';
import { types } from 'node:util';
import { decode } from '../values/decode';
import { encode } from '../values/encode';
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
  handleOf,
  isPrimitive,
  makeTransferable,
} from '../protocol/isolated-vm/transferable';
import type { AnyFunction } from '../protocol/isolated-vm/local-target';
import { Realm } from '../protocol/isolated-vm/realm';
import { Received, BaseReference } from '../protocol/isolated-vm/reference';

/* eslint-disable @typescript-eslint/no-explicit-any -- programs for isolated-vm expect `any` */

/** For reading one copy. It stops a value that is made to be slow. */
const DECODING_MS = 10_000;

type Handler = (given: unknown) => void;

const ERRORS = new Map([...ERROR_TYPES.values()].map((type) => [type.name, type]));

/** Reads a copy, with `convert`'s result in place of each handle. */
function read({ bytes, nested }: Serialized, convert: (handle: Handle) => unknown): unknown {
  const made = new Map<Handle, unknown>();
  try {
    return decode(
      Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length),
      performance.now() + DECODING_MS,
      (i) => {
        const handle = nested[i];
        // Many copies of one large value would take few bytes to ask for.
        if (!handle || made.has(handle)) throw new MalformedMessage();
        return made.set(handle, convert(handle)).get(handle);
      },
    )[1];
  } catch (error) {
    if (error instanceof MalformedMessage) throw new TypeError('The isolate sent a malformed copy');
    throw error;
  }
}

class HostRealm extends Realm {
  library: object = {};

  protected serialize(value: unknown, relayed = false): Serialized {
    const nested: Handle[] = [];
    const exportObject = (object: object): number | undefined => {
      const handle = handleOf(object);
      if (handle && 'target' in handle) handle.target.retain();
      return handle && nested.push(handle) - 1;
    };
    // Out of Node's pool, all of which it would keep alive.
    return { bytes: new Uint8Array(encode(0, value, { exportObject, relayed })), nested };
  }

  deserialize(serialized: Serialized): unknown {
    return read(serialized, (handle) => this.unpack(handle));
  }

  /** One guest's bytes never reach another's V8. */
  rewrite(serialized: Serialized): Serialized {
    const value = read(serialized, (handle) => this.newToken(() => handle));
    return this.serialize(value, true);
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
