// One context. What its scripts see is made from its own built-ins, taken before any script ran.
import {
  type Constructors,
  VIEW_TYPES,
  bufferOf,
  isArrayBuffer,
  maxLengthOf,
  memoryToTake,
  newBuffer,
  packBuffer,
  packView,
  unpacker,
} from '../../../protocol/isolated-vm/buffers';
import { type AnyFunction, LocalTarget } from '../../../protocol/isolated-vm/local-target';
import { Realm } from '../../../protocol/isolated-vm/realm';
import {
  type Completion,
  type ErrorText,
  type Handle,
  type Operation,
  type Primitive,
  type ResourceHandle,
  type Serialized,
  type Target,
  type Transferable,
  handleOf,
  isPrimitive,
  makeTransferable,
} from '../../../protocol/isolated-vm/transferable';
import { host } from './host';
import { Library } from './library';
import { OwnTarget } from './own-target';

type Global = typeof globalThis;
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
const BUFFER_TYPES = ['ArrayBuffer', ...VIEW_TYPES];

/** For each buffer that the host has shared. */
const memories = new WeakMap<object, ResourceHandle>();

export class GuestRealm extends Realm {
  /** It is operations.ts's, which needs this file. */
  static operate: (target: Target, operation: Operation) => Completion;

  readonly objectPrototype: object;
  readonly #types: Constructors;
  readonly #errors: Map<string, ErrorConstructor>;
  readonly #Promise: PromiseConstructor;
  readonly #resolve: AnyFunction;
  readonly #apply: typeof Reflect.apply;
  readonly #transfer: AnyFunction;
  readonly #natives = new Map<string, unknown>();
  #wrap: Wrap | undefined;
  readonly #library = new Library(this);

  constructor(readonly global: Global) {
    super();
    this.#errors = new Map(ERRORS.map((name) => [name, global[name]]));
    this.objectPrototype = global.Object.prototype;
    this.#types = {};
    for (const name of BUFFER_TYPES) this.#types[name] = (global as Constructors)[name];
    this.#Promise = global.Promise;
    // eslint-disable-next-line @typescript-eslint/unbound-method -- it is given its receiver
    this.#resolve = global.Promise.resolve;
    this.#apply = global.Reflect.apply;
    // eslint-disable-next-line @typescript-eslint/unbound-method -- it is given its receiver
    this.#transfer = global.ArrayBuffer.prototype.transfer;
  }

  /** One of the engine's functions, which makes its values and errors in this context. */
  native<N extends keyof typeof engine>(name: N): (typeof engine)[N] {
    if (!this.#natives.has(name)) this.#natives.set(name, engine.within(this.global, name));
    return this.#natives.get(name) as (typeof engine)[N];
  }

  deserialize({ bytes, nested }: Serialized, take?: boolean): unknown {
    const unpack = (handle: Handle): unknown => {
      const memory = take ? memoryToTake(handle) : undefined;
      return memory ? this.apply(this.#transfer, memory, []) : this.unpack(handle);
    };
    const valueAt = unpacker(nested, unpack, this.#types);
    return this.native('deserialize')(
      bytes,
      nested.map((_, i) => valueAt(i)),
    );
  }

  newToken(handle: () => Handle): object {
    const token = Object.create(this.objectPrototype) as object;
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

  isOwn(isolate: Target): boolean {
    return isolate === host.isolate;
  }

  packCache(): Transferable {
    return true;
  }

  wrapperOf(inside: object): object {
    return this.#library.wrapperOf(inside);
  }

  onCollected(object: object, callback: () => void): void {
    host.watch(object, callback);
  }

  override describe(thrown: unknown): Primitive | ErrorText {
    const text = super.describe(thrown);
    if (isPrimitive(text)) return text;
    return { ...text, fromGuest: true };
  }

  override rejected(thrown: unknown): Promise<unknown> {
    return super.rejected(this.#adopt(thrown));
  }

  protected route(target: Target, operation: Operation): Target | OwnTarget {
    return OwnTarget.for(target, operation, GuestRealm.operate);
  }

  protected serialize(value: unknown, moved: ArrayBuffer[]): Serialized {
    const objects: object[] = [];
    const bytes = engine.serialize(value, objects);
    const nested: Handle[] = [];
    let places: Map<object, number> | undefined;
    // A view adds its buffer to `objects`.
    for (const object of objects) {
      if (ArrayBuffer.isView(object)) {
        const buffer = bufferOf(object);
        places ??= new Map(objects.map((each, i) => [each, i]));
        if (!places.has(buffer)) places.set(buffer, objects.push(buffer) - 1);
        nested.push(packView(object, places.get(buffer) ?? 0));
      } else {
        const handle = handleOf(object) ?? this.#packBuffer(object, moved);
        if ('target' in handle) handle.target.retain();
        nested.push(handle);
      }
    }
    try {
      for (const buffer of moved) {
        const handle = nested[objects.indexOf(buffer)];
        const memory = ArrayBuffer.prototype.transfer.call(buffer, handle ? undefined : 0);
        if (handle?.kind === 'buffer') handle.bytes = new Uint8Array(memory);
      }
    } catch {
      throw new Error('Array buffer is invalid');
    }
    return { bytes, nested };
  }

  protected newError({ name, message, stack, code }: ErrorText): Error {
    const type = this.#errors.get(name);
    const error = new (type ?? this.#errors.get('Error') ?? Error)(message);
    const field = (value: string): PropertyDescriptor => ({ value, writable: true });
    if (!type) Object.defineProperty(error, 'name', field(name));
    if (code !== undefined) Object.defineProperty(error, 'code', field(code));
    if (stack) {
      const chained = `${stack}\n    at (<isolated-vm boundary>)${engine.frames()}`;
      Object.defineProperty(error, 'stack', { ...field(chained), configurable: true });
    }
    return error;
  }

  newFunction(run: (args: unknown[], receiver: unknown) => unknown): object {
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
    if (handle.kind === 'buffer') return newBuffer(handle, this.#types);
    return handle.kind === 'memory' ? this.#unpackMemory(handle) : this.#library.present(handle);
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

  /** One that is `moved` gets its bytes once nothing else can fail. */
  #packBuffer(buffer: object, moved: object[]): Handle {
    if (moved.includes(buffer))
      return { kind: 'buffer', bytes: new Uint8Array(0), maxLength: maxLengthOf(buffer) };
    if (isArrayBuffer(buffer)) return packBuffer(buffer);
    return (
      memories.get(buffer) ?? { kind: 'memory', target: new LocalTarget(this, buffer), facts: [] }
    );
  }

  /** Another SharedArrayBuffer, of this context's, for the same memory. */
  #unpackMemory(handle: ResourceHandle): object {
    if (handle.target instanceof LocalTarget) {
      const refuse = (reason: string): Error => new TypeError(reason);
      return this.native('clone')(
        handle.target.value,
        [],
        () => 0,
        () => [],
        refuse,
      ) as object;
    }
    const buffer = this.native('attachRegion')(...(handle.facts as [number, number, number]));
    memories.set(buffer, handle);
    return buffer;
  }
}

/** For operations that belong to no context. */
export const FIRST = new GuestRealm(globalThis);
