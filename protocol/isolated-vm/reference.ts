import { LocalTarget, keyOf } from './local-target';
import {
  type CallOptions,
  Transfer,
  type ReleaseOptions,
  type TransferOptions,
  transferOf,
  timeoutOf,
} from './options';
import { type Mode, type Operation, type Target, makeTransferable } from './transferable';
import type { Realm } from './realm';

type Key = string | number;
type GetOptions = TransferOptions & { accessors?: boolean | undefined };

/** In place of a constructor's value, for a handle to what has arrived. */
export class Received {
  readonly #content: unknown;

  constructor(content: unknown) {
    this.#content = content;
  }

  /** Undefined for any other value. Unlike `instanceof`, it runs no trap of a proxy's. */
  static contentOf(value: unknown): unknown {
    return typeof value === 'object' && value && #content in value ? value.#content : undefined;
  }
}

/** A pointer to a value in any isolate. */
export class BaseReference {
  readonly #realm: Realm;
  #held: Target | undefined;

  constructor(realm: Realm, value: unknown, options?: { unsafeInherit?: boolean }) {
    this.#realm = realm;
    this.#held =
      (Received.contentOf(value) as Target | undefined) ??
      new LocalTarget(realm, value, options?.unsafeInherit === true);
    this.#held.retain();
    makeTransferable(this, () => ({ kind: 'reference', target: this.#target }));
  }

  get typeof(): string {
    return this.#target.type;
  }

  deref(options?: ReleaseOptions): unknown {
    const value = this.#target.deref();
    if (options?.release) this.release();
    return value;
  }

  derefInto(options?: ReleaseOptions): object {
    let target: Target | undefined = this.#target;
    target.retain();
    if (options?.release) this.release();
    return this.#realm.newToken(() => {
      if (!target) throw new Error('The return value of `derefInto()` should only be used once');
      const handle = { kind: 'dereference', target } as const;
      target.release();
      target = undefined;
      return handle;
    });
  }

  release(): void {
    this.#target.release();
    this.#held = undefined;
  }

  copy(): unknown {
    return this.#perform('async', () => ({ name: 'copy', args: [] }));
  }

  copySync(): unknown {
    return this.#perform('sync', () => ({ name: 'copy', args: [] }));
  }

  get(key: Key, options?: GetOptions): unknown {
    return this.#get('async', key, options);
  }

  getSync(key: Key, options?: GetOptions): unknown {
    return this.#get('sync', key, options);
  }

  set(key: Key, value: unknown, options?: TransferOptions): unknown {
    return this.#set('async', key, value, options);
  }

  setIgnored(key: Key, value: unknown, options?: TransferOptions): void {
    this.#set('ignored', key, value, options);
  }

  setSync(key: Key, value: unknown, options?: TransferOptions): void {
    this.#set('sync', key, value, options);
  }

  delete(key: Key): unknown {
    return this.#delete('async', key);
  }

  deleteIgnored(key: Key): void {
    this.#delete('ignored', key);
  }

  deleteSync(key: Key): void {
    this.#delete('sync', key);
  }

  apply(receiver?: unknown, args?: readonly unknown[], options?: CallOptions): unknown {
    return this.#perform('async', () => this.#application(receiver, args, options));
  }

  applyIgnored(receiver?: unknown, args?: readonly unknown[], options?: CallOptions): void {
    this.#perform('ignored', () => this.#application(receiver, args, options));
  }

  applySync(receiver?: unknown, args?: readonly unknown[], options?: CallOptions): unknown {
    return this.#perform('sync', () => this.#application(receiver, args, options));
  }

  /** For a guest in an asynchronous call. It blocks the guest until the host's promise settles. */
  applySyncPromise(receiver?: unknown, args?: readonly unknown[], options?: CallOptions): unknown {
    const target = this.#target;
    if (!target.wait) throw new Error('This function may not be called from the default thread');
    const operation = this.#application(receiver, args, options, Transfer.promise);
    return this.#realm.resultOf(target.wait(operation));
  }

  get #target(): Target {
    if (!this.#held) throw new Error('Reference has been released');
    return this.#held;
  }

  #perform(mode: Mode, prepare: () => Operation): unknown {
    return this.#realm.perform(mode, () => [this.#target, prepare()]);
  }

  #get(mode: Mode, key: Key, options: GetOptions | undefined): unknown {
    return this.#perform(mode, () => ({
      name: 'get',
      args: [keyOf(key), transferOf(options), options?.accessors === true],
    }));
  }

  #set(mode: Mode, key: Key, value: unknown, options: TransferOptions | undefined): unknown {
    return this.#perform(mode, () => ({
      name: 'set',
      args: [keyOf(key), this.#realm.pack(value, transferOf(options))],
    }));
  }

  #delete(mode: Mode, key: Key): unknown {
    return this.#perform(mode, () => ({ name: 'delete', args: [keyOf(key)] }));
  }

  #application(
    receiver: unknown,
    args: readonly unknown[] | undefined,
    options: CallOptions | undefined,
    transfer: number = Transfer.plain,
  ): Operation {
    return {
      name: 'apply',
      args: [
        transferOf(options?.result) | transfer,
        this.#realm.pack(receiver, Transfer.plain),
        ...this.#realm.packAll(args, transferOf(options?.arguments)),
      ],
      timeout: timeoutOf(options),
    };
  }
}
