// ExternalCopy and Callback: the handles whose values cross as copies.
import type { ReleaseOptions } from './options';
import { type Serialized, makeTransferable } from './transferable';
import type { AnyFunction } from './local-target';
import type { Realm } from './realm';
import { Received } from './reference';

type CopyOptions = ReleaseOptions & { transferIn?: boolean | undefined };

export interface CallbackOptions {
  async?: boolean | undefined;
  ignored?: boolean | undefined;
  sync?: boolean | undefined;
}

/** A value that is kept in serialised form. */
export class BaseExternalCopy<T = unknown> {
  readonly #realm: Realm;
  #held: Serialized | undefined;

  constructor(realm: Realm, value: T) {
    this.#realm = realm;
    this.#held = value instanceof Received ? (value.content as Serialized) : realm.copy(value);
    makeTransferable(this, () => ({ kind: 'external', serialized: this.#take() }));
  }

  copy(options?: CopyOptions): T {
    return this.#realm.deserialize(this.#take(options)) as T;
  }

  copyInto(options?: CopyOptions): object {
    const serialized = this.#take(options);
    return this.#realm.newToken(() => ({ kind: 'copy', serialized }));
  }

  release(): void {
    this.#take({ release: true });
  }

  #take(options?: CopyOptions): Serialized {
    const serialized = this.#held;
    if (!serialized) throw new Error('Copy has been released');
    if (options?.release) this.#held = undefined;
    return serialized;
  }
}

/** Makes `handle` arrive in another isolate as a plain function that calls `fn`. */
export function makeCallback(
  realm: Realm,
  wrapper: object,
  fn: unknown,
  options: CallbackOptions | undefined,
): void {
  if (typeof fn !== 'function') {
    throw new TypeError('`Callback` requires parameter 1 to be a function');
  }
  const mode = options?.async ? 'async' : options?.ignored ? 'ignored' : 'sync';
  const handle = realm.packFunction(fn as AnyFunction, mode);
  makeTransferable(wrapper, () => handle);
}
