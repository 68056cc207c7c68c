// One context. What its scripts see is made from its own built-ins, taken before any script ran.
import {
  BaseExternalCopy,
  type CallbackOptions,
  makeCallback,
} from '../../../protocol/isolated-vm/copies';
import {
  type Handle,
  type Serialized,
  type ErrorText,
  handleOf,
  makeTransferable,
} from '../../../protocol/isolated-vm/transferable';
import type { AnyFunction } from '../../../protocol/isolated-vm/local-target';
import { Realm } from '../../../protocol/isolated-vm/realm';
import { Received, BaseReference } from '../../../protocol/isolated-vm/reference';

type Global = typeof globalThis;
type Kind = 'Reference' | 'ExternalCopy' | 'Callback';
type Handler = (value: unknown) => void;
type Wrap = (
  run: (args: unknown[], receiver: unknown) => unknown,
  adopt: (thrown: unknown) => unknown,
  RangeError: unknown,
) => object;

/**
 * Makes the function that a script calls. It is compiled in the script's context, so that even a
 * stack overflow on the way in or out is an error of that context's.
 */
const WRAPPER = `'use strict';
  return function (...args) {
    try { return run(args, this); } catch (thrown) {
      try { thrown = adopt(thrown); } catch { throw new RangeError('Maximum call stack size exceeded'); }
      throw thrown;
    }
  }`;

const ERRORS = ['Error', 'RangeError', 'ReferenceError', 'SyntaxError', 'TypeError'] as const;
const CLASSES = { Reference: BaseReference, ExternalCopy: BaseExternalCopy, Callback: Object };

/** The object behind each handle that a script holds. */
const insides = new WeakMap<object, object>();

export class GuestRealm extends Realm {
  readonly #errors: Map<string, ErrorConstructor>;
  readonly #objectPrototype: object;
  readonly #Promise: PromiseConstructor;
  readonly #resolve: AnyFunction;
  readonly #apply: typeof Reflect.apply;
  readonly #natives = new Map<string, unknown>();
  #wrap: Wrap | undefined;
  #library: Record<Kind, { prototype: object }> | undefined;

  constructor(readonly global: Global) {
    super();
    this.#errors = new Map(ERRORS.map((name) => [name, global[name]]));
    this.#objectPrototype = global.Object.prototype;
    this.#Promise = global.Promise;
    // eslint-disable-next-line @typescript-eslint/unbound-method -- it is given its receiver
    this.#resolve = global.Promise.resolve;
    this.#apply = global.Reflect.apply;
  }

  /** One of the engine's functions, which makes its values and errors in this context. */
  native<N extends keyof typeof engine>(name: N): (typeof engine)[N] {
    if (!this.#natives.has(name)) this.#natives.set(name, engine.within(this.global, name));
    return this.#natives.get(name) as (typeof engine)[N];
  }

  deserialize({ bytes, nested }: Serialized): unknown {
    return this.native('deserialize')(
      bytes,
      nested.map((handle) => this.unpack(handle)),
    );
  }

  newToken(handle: () => Handle): object {
    const token = Object.create(this.#objectPrototype) as object;
    engine.markAsHandle(token);
    makeTransferable(token, handle);
    return token;
  }

  apply(fn: AnyFunction, receiver: unknown, args: unknown[]): unknown {
    return this.#apply(fn, receiver, args);
  }

  isProxy(value: unknown): boolean {
    return engine.isProxy(value);
  }

  defer(job: () => void): void {
    void Promise.resolve().then(job);
  }

  override rejected(thrown: unknown): Promise<unknown> {
    return super.rejected(this.#adopt(thrown));
  }

  protected serialize(value: unknown): Serialized {
    const wrappers: object[] = [];
    const bytes = engine.serialize(value, wrappers);
    return { bytes, nested: wrappers.flatMap((wrapper) => handleOf(wrapper) ?? []) };
  }

  protected newError({ name, message, code }: ErrorText): Error {
    const type = this.#errors.get(name);
    const error = new (type ?? this.#errors.get('Error') ?? Error)(message);
    const field = (value: string): PropertyDescriptor => ({ value, writable: true });
    if (!type) Object.defineProperty(error, 'name', field(name));
    if (code !== undefined) Object.defineProperty(error, 'code', field(code));
    return error;
  }

  protected newFunction(run: (args: unknown[], receiver: unknown) => unknown): object {
    this.#wrap ??= this.native('compileFunction')(
      'donky:isolate',
      WRAPPER,
      undefined,
      [0, 0],
      ['run', 'adopt', 'RangeError'],
    ) as Wrap;
    return this.#wrap(
      (given, receiver) => {
        // The methods of `given` are the script's to replace.
        const args = [];
        for (let i = 0; i < given.length; i++) args.push(given[i]);
        return run(args, receiver);
      },
      (thrown) => this.#adopt(thrown),
      this.#errors.get('RangeError'),
    );
  }

  protected newPromise(start: ConstructorParameters<typeof Promise>[0]): Promise<unknown> {
    return new this.#Promise((resolve, reject) => {
      start(resolve, (thrown) => {
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- a script throws anything
        reject(this.#adopt(thrown));
      });
    });
  }

  protected newWrapper(handle: Handle): object {
    if ('target' in handle) {
      return this.#present('Reference', new BaseReference(this, new Received(handle.target)));
    }
    if (!('serialized' in handle)) return this.#classes();
    return this.#present(
      'ExternalCopy',
      new BaseExternalCopy(this, new Received(handle.serialized)),
    );
  }

  protected observe(value: unknown, onValue: Handler, onThrown: Handler): void {
    const promise = engine.isPromise(value)
      ? value
      : this.apply(this.#resolve, this.#Promise, [value]);
    void engine.then(promise as Promise<unknown>, onValue, onThrown);
  }

  /** An error of the first context's becomes one of this context's. */
  #adopt(thrown: unknown): unknown {
    if (!(thrown instanceof Error)) return thrown;
    const { name, message, code } = thrown as Error & { code?: string };
    return this.newError({ name, message, code });
  }

  #present(kind: Kind, inside: object): object {
    const wrapper = this.newToken(() => handleOf(inside) ?? { kind: 'library' });
    insides.set(wrapper, inside);
    return Object.setPrototypeOf(wrapper, this.#classes()[kind].prototype) as object;
  }

  #construct(kind: Kind, value: unknown, options: unknown): object {
    if (kind === 'Reference') return new BaseReference(this, value, options as undefined);
    if (kind === 'ExternalCopy') return new BaseExternalCopy(this, value);
    const inside = {};
    makeCallback(this, inside, value, options as CallbackOptions);
    return inside;
  }

  #classOf(kind: Kind): object {
    const type = this.newFunction(([value, options]) =>
      this.#present(kind, this.#construct(kind, value, options)),
    ) as { prototype: object };
    const members = kind === 'Callback' ? {} : (CLASSES[kind].prototype as object);
    for (const [name, member] of Object.entries(Object.getOwnPropertyDescriptors(members))) {
      const { get, value: own } = member as { get?: AnyFunction; value: AnyFunction };
      const method = this.newFunction((args, wrapper) =>
        Reflect.apply(get ?? own, insides.get(wrapper as object), args),
      ) as () => unknown;
      const value = name === 'constructor' ? type : method;
      Object.defineProperty(type.prototype, name, get ? { get: method } : { value });
    }
    return Object.defineProperty(type, 'name', { value: kind });
  }

  #classes(): Record<Kind, { prototype: object }> {
    if (this.#library) return this.#library;
    const refuse = this.newFunction(() => {
      const message = 'Donky does not support isolates or native modules inside an isolate';
      throw Object.assign(new Error(message), { code: 'ERR_DONKY_UNSUPPORTED' });
    });
    const library = {
      ...Object.fromEntries(
        Object.keys(CLASSES).map((kind) => [kind, this.#classOf(kind as Kind)]),
      ),
      Isolate: refuse,
      NativeModule: refuse,
    };
    makeTransferable(library, () => ({ kind: 'library' }));
    return (this.#library = Object.setPrototypeOf(library, this.#objectPrototype) as Record<
      Kind,
      { prototype: object }
    >);
  }
}

/** For operations that belong to no context. */
export const FIRST = new GuestRealm(globalThis);
