// ExternalCopy and Callback: the handles whose values cross as copies.
import { buffersToMove } from './buffers';
import { type AnyFunction, LocalTarget } from './local-target';
import type { ReleaseOptions } from './options';
import type { Realm } from './realm';
import { Received } from './reference';
import { type Serialized, makeTransferable } from './transferable';

type CopyOptions = ReleaseOptions & { transferIn?: boolean | undefined };

export interface ExternalCopyOptions {
  transferList?: unknown;
  transferOut?: unknown;
}

export interface CallbackOptions {
  async?: boolean | undefined;
  ignored?: boolean | undefined;
  sync?: boolean | undefined;
}

/** A copy's `owner`. */
export class Ownership extends LocalTarget {
  constructor(realm: Realm, size: Size) {
    let taken = false;
    super(realm, (take: unknown) => {
      if (taken) throw new Error('Array buffer is invalid');
      if ((taken = take === true)) size.free();
    });
  }
}

let totalSize = 0;

/** The bytes of this isolate's ExternalCopy objects that have been neither released nor collected. */
export const totalExternalSize = (): number => totalSize;

/** One copy's part of the total. */
class Size {
  #holders = 0;

  constructor(private bytes: number) {}

  count(change: 1 | -1): void {
    if ((this.#holders += change) === Math.max(change, 0)) totalSize += change * this.bytes;
  }

  readonly free = (): void => {
    if (this.#holders > 0) totalSize -= this.bytes;
    this.bytes = 0;
  };
}

const sizes = new WeakMap<Serialized, Size>();

function sizeOf(realm: Realm, serialized: Serialized): Size {
  let size = sizes.get(serialized);
  if (size) return size;
  let bytes = serialized.bytes.length;
  for (const handle of serialized.nested)
    if (handle.kind === 'buffer') bytes += handle.bytes.length;
  sizes.set(serialized, (size = new Size(bytes)));
  realm.onCollected(serialized, size.free);
  return size;
}

/** A value that is kept in serialised form. */
export class BaseExternalCopy {
  readonly #realm: Realm;
  readonly #size: Size;
  #held: Serialized | undefined;

  constructor(realm: Realm, value: unknown, options?: ExternalCopyOptions) {
    const serialized =
      (Received.contentOf(value) as Serialized | undefined) ??
      realm.copy(
        value,
        options ? buffersToMove(value, options.transferOut, options.transferList) : undefined,
      );
    this.#realm = realm;
    this.#held = serialized;
    this.#size = sizeOf(realm, serialized);
    this.#size.count(1);
    if (serialized.movable) serialized.owner ??= new Ownership(realm, this.#size);
    makeTransferable(this, () => ({ kind: 'external', serialized: this.#serialized }));
  }

  copy(options?: CopyOptions): unknown {
    const serialized = this.#serialized;
    const take = Boolean(options?.transferIn);
    claim(this.#realm, serialized, take);
    const value = this.#realm.deserialize(serialized, take);
    if (options?.release) this.release();
    return value;
  }

  copyInto(options?: CopyOptions): object {
    const realm = this.#realm;
    const take = Boolean(options?.transferIn);
    let held: Serialized | undefined = this.#serialized;
    if (options?.release) this.release();
    return realm.newToken(() => {
      const serialized = held;
      if (!serialized) throw new Error('The return value of `copyInto()` should only be used once');
      held = undefined;
      claim(realm, serialized, take);
      return { kind: 'copy', serialized };
    });
  }

  release(): void {
    if (!this.#held) throw new Error(RELEASED);
    this.#held = undefined;
    this.#size.count(-1);
  }

  get #serialized(): Serialized {
    if (!this.#held) throw new Error(RELEASED);
    return this.#held;
  }
}

const RELEASED = 'Copy has been released';

function claim(realm: Realm, { owner }: Serialized, take: boolean): void {
  if (owner) realm.resultOf(owner.sync({ name: 'call', args: [take] }));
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
