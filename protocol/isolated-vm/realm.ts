// A place where values live: the host, or one context of a guest. It turns them into transferables and back.
import { bufferOf, isArrayBuffer } from './buffers';
import { type AnyFunction, type Fallback, LocalTarget } from './local-target';
import { Transfer } from './options';
import {
  type Handle,
  type Serialized,
  type ErrorText,
  type Mode,
  type Operation,
  type Completion,
  type Transferable,
  type Primitive,
  type Target,
  handleOf,
  isPrimitive,
} from './transferable';

const NOT_AN_ERROR =
  'An object was thrown from supplied code within isolated-vm, but that object was not an instance of `Error`.';

const NONE: ArrayBuffer[] = [];

const isBuffer = (value: unknown): boolean =>
  isArrayBuffer(ArrayBuffer.isView(value) ? bufferOf(value) : value);

const textOr = (value: unknown, otherwise: string): string =>
  typeof value === 'string' ? value : otherwise;

/** What isolated-vm throws, where the serialiser has thrown `error` for `value`. */
export function copyFailure(value: unknown, error: unknown): unknown {
  if (typeof value === 'symbol') return new TypeError('Unsupported type');
  const refused = error instanceof Error && error.name === 'DataCloneError';
  return refused ? new TypeError(error.message) : error;
}

export abstract class Realm {
  /** It detaches those that are `moved`. */
  protected abstract serialize(value: unknown, moved: ArrayBuffer[]): Serialized;
  /** With `take`, it may leave the copy without its buffers. */
  abstract deserialize(serialized: Serialized, take?: boolean): unknown;
  protected abstract newError(text: ErrorText, origin?: object): unknown;
  abstract newFunction(run: (args: unknown[], receiver?: unknown) => unknown): object;
  protected abstract newPromise(
    start: (resolve: (value: unknown) => void, reject: (reason: unknown) => void) => void,
  ): Promise<unknown>;
  protected abstract newWrapper(handle: Handle): object;
  /** Awaits `value`. */
  protected abstract observe(
    value: unknown,
    onValue: (value: unknown) => void,
    onThrown: (thrown: unknown) => void,
  ): void;
  /** What `derefInto` and `copyInto` return. */
  abstract newToken(handle: () => Handle): object;
  abstract apply(fn: AnyFunction, receiver: unknown, args: unknown[]): unknown;
  abstract isProxy(value: unknown): boolean;
  /** Runs `job` later, in order. */
  abstract defer(job: () => void): void;
  /** Whether `isolate` is the one that this realm is in. */
  abstract isOwn(isolate: Target): boolean;
  /** As an argument for compiling. */
  abstract packCache(cache: Serialized): Transferable;
  /** What the program holds in place of `inside`. */
  abstract wrapperOf(inside: object): object;
  abstract onCollected(object: object, callback: () => void): void;

  pack(
    value: unknown,
    transfer: number,
    fallback: Fallback = 'throw',
    copy = (): Serialized => this.copy(value),
  ): Transferable {
    if (transfer & Transfer.promise) return this.#packPromise(value, transfer & ~Transfer.promise);
    if (transfer === Transfer.reference) return this.#packReference(value);
    if (transfer === Transfer.externalCopy) return { kind: 'external', serialized: copy() };
    if (isPrimitive(value)) return value;
    if (transfer === Transfer.copy) return { kind: 'copy', serialized: copy() };
    const handle = handleOf(value);
    if (handle) return handle;
    if (typeof value === 'function') return this.packFunction(value as AnyFunction, 'sync');
    if (fallback === 'undefined') return undefined;
    if (fallback === 'throw') throw new TypeError('A non-transferable value was passed');
    if (fallback === 'inheriting') return this.#packReference(value, true);
    return this.pack(value, Transfer[fallback], fallback, copy);
  }

  packFunction(fn: AnyFunction, mode: Mode): Handle {
    const { name, length }: { name: unknown; length: unknown } = fn;
    return {
      kind: 'callback',
      target: new LocalTarget(this, fn),
      mode,
      name: textOr(name, ''),
      length: typeof length === 'number' ? length : 0,
    };
  }

  packAll(values: readonly unknown[] | undefined, transfer: number): Transferable[] {
    if (values === undefined) return [];
    if (!Array.isArray(values)) throw new TypeError('The arguments must be an array');
    return Array.from({ length: values.length }, (_, i) => this.pack(values[i], transfer));
  }

  copy(value: unknown, moved = NONE): Serialized {
    try {
      const serialized = this.serialize(value, moved);
      if (moved.length > 0) serialized.movable = true;
      else this.finishCopy(serialized, value);
      return serialized;
    } catch (error) {
      throw copyFailure(value, error);
    }
  }

  unpack(transferable: Transferable): unknown {
    if (isPrimitive(transferable)) return transferable;
    switch (transferable.kind) {
      case 'copy':
        return this.deserialize(transferable.serialized, transferable.serialized.once);
      case 'dereference':
        return transferable.target.deref();
      case 'promise':
        return this.promiseOf(transferable.completion, true);
      case 'callback':
        return Object.defineProperties(
          this.#unpackFunction(transferable.target, transferable.mode),
          {
            name: { value: transferable.name },
            length: { value: transferable.length },
          },
        );
      default:
        return this.newWrapper(transferable);
    }
  }

  /** Runs `action`, which may throw anything. */
  attempt(action: () => Transferable): Completion {
    try {
      return { value: action() };
    } catch (thrown) {
      return { thrown: this.describe(thrown) };
    }
  }

  describe(thrown: unknown): Primitive | ErrorText {
    if (isPrimitive(thrown)) return thrown;
    try {
      const { name, message, stack } = thrown as Record<string, unknown>;
      if (message !== undefined || stack !== undefined) {
        // eslint-disable-next-line @typescript-eslint/no-base-to-string -- as isolated-vm does
        const text = message === undefined ? '' : String(message);
        return { name: textOr(name, 'Error'), message: text, stack: textOr(stack, '') };
      }
    } catch {
      // A getter threw in its turn.
    }
    return { name: 'Error', message: NOT_AN_ERROR };
  }

  resultOf(completion: Completion, origin?: object): unknown {
    if ('value' in completion) return this.unpack(completion.value);
    const { thrown } = completion;
    throw isPrimitive(thrown) ? thrown : this.newError(thrown, origin);
  }

  /** If `foreign`, the other side made it, and its rejection is never one that nobody handled. */
  promiseOf(completion: Promise<Completion>, foreign = false, origin?: object): Promise<unknown> {
    const promise = this.newPromise((resolve, reject) => {
      void completion.then((settled) => {
        try {
          resolve(this.resultOf(settled, origin));
        } catch (thrown) {
          reject(thrown);
        }
      });
    });
    if (foreign) this.markAsHandled(promise);
    return promise;
  }

  /** For a promise of the library's own. */
  adoptPromise(promise: Promise<unknown>): Promise<unknown> {
    return this.newPromise((resolve, reject) => void promise.then(resolve, reject));
  }

  /** Awaits a value of the program's, which never sees the library's own promises. */
  async settled<T>(value: unknown, convert: (value: unknown) => T): Promise<T> {
    const [result] = await new Promise<[unknown]>((resolve, reject) => {
      this.observe(
        value,
        (given) => {
          resolve([given]);
        },
        reject,
      );
    });
    return convert(result);
  }

  markAsHandled(promise: unknown): void {
    const ignore = (): void => undefined;
    this.observe(promise, ignore, ignore);
  }

  /**
   * What `prepare` throws is thrown, rejected with or dropped, as the operation's own would be. If it is
   * `traced`, a rejection has the caller's frames, which take too long to note for a plain call.
   */
  perform(mode: Mode, prepare: () => [Target, Operation], traced = false): unknown {
    if (mode === 'sync') {
      const [target, operation] = prepare();
      return this.resultOf(this.route(target, operation).sync(operation));
    }
    try {
      const [target, operation] = prepare();
      const completion = this.route(target, operation).async(operation);
      if (mode === 'ignored') return undefined;
      return this.promiseOf(completion, false, traced ? this.trace() : undefined);
    } catch (thrown) {
      if (mode === 'ignored') throw thrown;
      return this.rejected(thrown);
    }
  }

  /** A buffer or a view by itself can be transferred in, and is copied at the size that it now has. */
  protected finishCopy(serialized: Serialized, value: unknown): void {
    if (!isBuffer(value)) return;
    serialized.movable = true;
    for (const handle of serialized.nested) if ('maxLength' in handle) handle.maxLength = undefined;
  }

  /** What should carry out `operation`. */
  protected abstract route(target: Target, operation: Operation): Pick<Target, 'sync' | 'async'>;

  /** The caller's frames, for `newError`. */
  protected trace(): object | undefined {
    return undefined;
  }

  protected rejected(thrown: unknown): Promise<unknown> {
    return this.newPromise((_, reject) => {
      reject(thrown);
    });
  }

  #packReference(value: unknown, inherit = false): Handle {
    return { kind: 'reference', target: new LocalTarget(this, value, inherit) };
  }

  #packPromise(promise: unknown, transfer: number): Handle {
    const completion = new Promise<Completion>((settle) => {
      this.observe(
        promise,
        (value) => {
          settle(this.attempt(() => this.pack(value, transfer)));
        },
        (thrown) => {
          settle({ thrown: this.describe(thrown) });
        },
      );
    });
    return { kind: 'promise', completion };
  }

  #unpackFunction(target: Target, mode: Mode): object {
    return this.newFunction((args) =>
      this.perform(mode, () => [
        target,
        // One copy for all, so that what they share stays shared.
        args.every(isPrimitive)
          ? { name: 'call', args }
          : { name: 'spread', args: [{ kind: 'copy', serialized: this.copy(args) }] },
      ]),
    );
  }
}
