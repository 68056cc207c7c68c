// A place where values live: the host, or one context of a guest. It turns them into parcels and back.
import { type AnyFunction, type Fallback, LocalTarget } from './local-target';
import { How } from './options';
import {
  type Box,
  type Copied,
  type ErrorText,
  type Mode,
  type Operation,
  type Outcome,
  type Parcel,
  type Primitive,
  type Target,
  boxOf,
  isPrimitive,
} from './parcel';

const NOT_AN_ERROR =
  'An object was thrown from supplied code within isolated-vm, but that object was not an instance of `Error`.';

const textOr = (value: unknown, otherwise: string): string =>
  typeof value === 'string' ? value : otherwise;

export abstract class Realm {
  protected abstract serialize(value: unknown): Copied;
  abstract deserialize(copied: Copied): unknown;
  protected abstract newError(text: ErrorText): unknown;
  protected abstract newFunction(run: (args: unknown[]) => unknown): object;
  protected abstract newPromise(
    start: (resolve: (value: unknown) => void, reject: (reason: unknown) => void) => void,
  ): Promise<unknown>;
  protected abstract newHandle(box: Box): object;
  /** Awaits `value`. */
  protected abstract observe(
    value: unknown,
    onValue: (value: unknown) => void,
    onThrown: (thrown: unknown) => void,
  ): void;
  /** What `derefInto` and `copyInto` return. */
  abstract newToken(box: () => Box): object;
  abstract apply(fn: AnyFunction, receiver: unknown, args: unknown[]): unknown;
  abstract isProxy(value: unknown): boolean;
  /** Runs `job` later, in order. */
  abstract defer(job: () => void): void;

  pack(value: unknown, how: number, fallback: Fallback = 'throw'): Parcel {
    if (how & How.promise) return this.#packPromise(value, how & ~How.promise);
    if (how === How.reference) return this.#packReference(value);
    if (how === How.externalCopy) return { kind: 'external', copied: this.copy(value) };
    if (isPrimitive(value)) return value;
    if (how === How.copy) return { kind: 'copy', copied: this.copy(value) };
    const box = boxOf(value);
    if (box) return box;
    if (typeof value === 'function') return this.packFunction(value as AnyFunction, 'sync');
    if (fallback === 'undefined') return undefined;
    if (fallback === 'throw') throw new TypeError('A non-transferable value was passed');
    return this.pack(value, How[fallback]);
  }

  packFunction(fn: AnyFunction, mode: Mode): Box {
    const { name, length }: { name: unknown; length: unknown } = fn;
    return {
      kind: 'callback',
      target: new LocalTarget(this, fn),
      mode,
      name: textOr(name, ''),
      length: typeof length === 'number' ? length : 0,
    };
  }

  packAll(values: readonly unknown[] | undefined, how: number): Parcel[] {
    if (values === undefined) return [];
    if (!Array.isArray(values)) throw new TypeError('The arguments must be an array');
    return Array.from({ length: values.length }, (_, i) => this.pack(values[i], how));
  }

  copy(value: unknown): Copied {
    if (typeof value === 'symbol') throw new TypeError('Unsupported type');
    try {
      return this.serialize(value);
    } catch (error) {
      if (!(error instanceof Error) || error.name !== 'DataCloneError') throw error;
      throw new TypeError(error.message);
    }
  }

  unpack(parcel: Parcel): unknown {
    if (isPrimitive(parcel)) return parcel;
    switch (parcel.kind) {
      case 'copy':
        return this.deserialize(parcel.copied);
      case 'dereference':
        return parcel.target.deref();
      case 'promise':
        return this.promiseOf(parcel.outcome, true);
      case 'callback':
        return Object.defineProperties(this.#unpackFunction(parcel.target, parcel.mode), {
          name: { value: parcel.name },
          length: { value: parcel.length },
        });
      default:
        return this.newHandle(parcel);
    }
  }

  /** Runs `action`, which may throw anything. */
  attempt(action: () => Parcel): Outcome {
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
      if (typeof message === 'string') {
        return { name: textOr(name, 'Error'), message, stack: textOr(stack, '') };
      }
    } catch {
      // A getter threw in its turn.
    }
    return { name: 'Error', message: NOT_AN_ERROR };
  }

  resultOf(outcome: Outcome): unknown {
    if ('value' in outcome) return this.unpack(outcome.value);
    throw isPrimitive(outcome.thrown) ? outcome.thrown : this.newError(outcome.thrown);
  }

  /** If `foreign`, the other side made it, and its rejection is never one that nobody handled. */
  promiseOf(outcome: Promise<Outcome>, foreign = false): Promise<unknown> {
    const promise = this.newPromise((resolve, reject) => {
      void outcome.then((settled) => {
        try {
          resolve(this.resultOf(settled));
        } catch (thrown) {
          reject(thrown);
        }
      });
    });
    if (foreign) this.markAsHandled(promise);
    return promise;
  }

  markAsHandled(promise: unknown): void {
    const ignore = (): void => undefined;
    this.observe(promise, ignore, ignore);
  }

  /** What `prepare` throws is thrown, rejected with or dropped, as the operation's own would be. */
  perform(mode: Mode, prepare: () => [Target, Operation]): unknown {
    if (mode === 'sync') {
      const [target, operation] = prepare();
      return this.resultOf(target.sync(operation));
    }
    try {
      const [target, operation] = prepare();
      const outcome = target.async(operation);
      return mode === 'async' ? this.promiseOf(outcome) : undefined;
    } catch (thrown) {
      if (mode === 'ignored') throw thrown;
      return this.rejected(thrown);
    }
  }

  protected rejected(thrown: unknown): Promise<unknown> {
    return this.newPromise((_, reject) => {
      reject(thrown);
    });
  }

  #packReference(value: unknown): Box {
    return { kind: 'reference', target: new LocalTarget(this, value) };
  }

  #packPromise(promise: unknown, how: number): Box {
    const outcome = new Promise<Outcome>((settle) => {
      this.observe(
        promise,
        (value) => {
          settle(this.attempt(() => this.pack(value, how)));
        },
        (thrown) => {
          settle({ thrown: this.describe(thrown) });
        },
      );
    });
    return { kind: 'promise', outcome };
  }

  #unpackFunction(target: Target, mode: Mode): object {
    return this.newFunction((args) =>
      this.perform(mode, () => [
        target,
        // One copy for all, so that what they share stays shared.
        args.every(isPrimitive)
          ? { name: 'call', args }
          : { name: 'spread', args: [{ kind: 'copy', copied: this.copy(args) }] },
      ]),
    );
  }
}
