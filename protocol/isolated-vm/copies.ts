// ExternalCopy and Callback: the handles whose values cross as copies.
import type { ReleaseOptions } from './options';
import { type Copied, makeTransferable } from './parcel';
import type { AnyFunction } from './local-target';
import type { Realm } from './realm';
import { Arrived } from './reference';

type CopyOptions = ReleaseOptions & { transferIn?: boolean | undefined };

export interface CallbackOptions {
  async?: boolean | undefined;
  ignored?: boolean | undefined;
  sync?: boolean | undefined;
}

/** A value that is kept in serialised form. */
export class BaseExternalCopy<T = unknown> {
  readonly #realm: Realm;
  #held: Copied | undefined;

  constructor(realm: Realm, value: T) {
    this.#realm = realm;
    this.#held = value instanceof Arrived ? (value.content as Copied) : realm.copy(value);
    makeTransferable(this, () => ({ kind: 'external', copied: this.#take() }));
  }

  copy(options?: CopyOptions): T {
    return this.#realm.deserialize(this.#take(options)) as T;
  }

  copyInto(options?: CopyOptions): object {
    const copied = this.#take(options);
    return this.#realm.newToken(() => ({ kind: 'copy', copied }));
  }

  release(): void {
    this.#take({ release: true });
  }

  #take(options?: CopyOptions): Copied {
    const copied = this.#held;
    if (!copied) throw new Error('Copy has been released');
    if (options?.release) this.#held = undefined;
    return copied;
  }
}

/** Makes `handle` arrive in another isolate as a plain function that calls `fn`. */
export function makeCallback(
  realm: Realm,
  handle: object,
  fn: unknown,
  options: CallbackOptions | undefined,
): void {
  if (typeof fn !== 'function') {
    throw new TypeError('`Callback` requires parameter 1 to be a function');
  }
  const mode = options?.async ? 'async' : options?.ignored ? 'ignored' : 'sync';
  const box = realm.packFunction(fn as AnyFunction, mode);
  makeTransferable(handle, () => box);
}
