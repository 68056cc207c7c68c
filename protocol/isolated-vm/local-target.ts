// What a handle can do to a value of this isolate. In the host, a guest chooses every argument.
import { MAX_ARGUMENTS } from '../schema';
import { Transfer } from './options';
import type { Operation, Completion, Transferable, Target } from './transferable';

export type AnyFunction = (...args: never[]) => unknown;

/** What becomes of a value that is not transferable, when no option says. */
export type Fallback = 'throw' | 'undefined' | 'reference' | 'inheriting' | 'copy';

/** An operation's result, and how it should cross. */
export interface Unpacked {
  value: unknown;
  transfer: number;
  fallback?: Fallback;
}

/** What a target needs of the realm that its value is in. */
export interface Owner {
  pack(value: unknown, transfer: number, fallback?: Fallback): Transferable;
  unpack(transferable: Transferable): unknown;
  attempt(action: () => Transferable): Completion;
  apply(fn: AnyFunction, receiver: unknown, args: unknown[]): unknown;
  isProxy(value: unknown): boolean;
  defer(job: () => void): void;
}

const NOTHING: Unpacked = { value: undefined, transfer: Transfer.plain };

export function keyOf(key: unknown): string | number {
  if (typeof key === 'string' || typeof key === 'number') return key;
  throw new TypeError('Invalid `key`');
}

function typeOf(value: unknown): string {
  if (value === null) return 'null';
  return typeof value === 'symbol' || typeof value === 'bigint' ? 'object' : typeof value;
}

export class LocalTarget implements Target {
  readonly type: string;

  /** With `inherit`, `get` follows prototypes, which lead to `Function` and so to everything. */
  constructor(
    readonly realm: Owner,
    readonly value: unknown,
    readonly inherit = false,
  ) {
    this.type = typeOf(value);
  }

  sync(operation: Operation): Completion {
    return this.realm.attempt(() => {
      const { value, transfer, fallback } = this.run(operation);
      return this.realm.pack(value, transfer, fallback);
    });
  }

  async(operation: Operation): Promise<Completion> {
    return new Promise((settle) => {
      this.realm.defer(() => {
        settle(this.sync(operation));
      });
    });
  }

  deref(): unknown {
    return this.value;
  }

  retain(): void {
    // Its holders keep it alive.
  }

  release(): void {
    // As above.
  }

  /** It throws what the operation does. */
  run({ name, args }: Operation): Unpacked {
    const { realm } = this;
    const [first, second, third] = args;
    switch (name) {
      case 'copy':
        return { value: this.value, transfer: Transfer.copy };
      case 'get': {
        const value = this.#get(keyOf(first), third === true);
        return {
          value,
          transfer: Number(second),
          fallback: this.inherit ? 'inheriting' : 'reference',
        };
      }
      case 'set':
        this.#set(keyOf(first), realm.unpack(second));
        return NOTHING;
      case 'delete':
        if (Reflect.deleteProperty(this.#object(), keyOf(first))) return NOTHING;
        throw new TypeError('Delete failed');
      case 'apply': {
        const [receiver, ...list] = args.slice(1).map((arg) => realm.unpack(arg));
        const value = this.#apply(receiver, list);
        return { value, transfer: Number(first), fallback: 'reference' };
      }
      case 'call':
      case 'spread': {
        const list = name === 'call' ? args.map((arg) => realm.unpack(arg)) : realm.unpack(first);
        return { value: this.#apply(undefined, list), transfer: Transfer.plain, fallback: 'copy' };
      }
      default:
        throw new TypeError('A reference has no such operation');
    }
  }

  #object(): object {
    const { value } = this;
    if (typeof value !== 'object' || !value) throw new TypeError('Reference is not an object');
    for (let each: object | null = value; each; each = Reflect.getPrototypeOf(each)) {
      if (this.realm.isProxy(each)) throw new TypeError('Object is or has proxy');
    }
    return value;
  }

  #get(key: string | number, accessors: boolean): unknown {
    for (let holder: object | null = this.#object(); holder;) {
      const property: TypedPropertyDescriptor<unknown> | undefined =
        Object.getOwnPropertyDescriptor(holder, key);
      if (property && 'value' in property) return property.value;
      if (property) {
        if (!accessors) throw new TypeError('Property is getter');
        return property.get && this.realm.apply(property.get, this.value, []);
      }
      holder = this.inherit ? Reflect.getPrototypeOf(holder) : null;
    }
    return undefined;
  }

  /** No setter runs, not even that of `__proto__`. */
  #set(key: string | number, value: unknown): void {
    const object = this.#object();
    const old = Object.getOwnPropertyDescriptor(object, key);
    const flags = old?.writable ? {} : { writable: true, enumerable: true, configurable: true };
    if (!Reflect.defineProperty(object, key, { value, ...flags }))
      throw new TypeError('Set failed');
  }

  #apply(receiver: unknown, args: unknown): unknown {
    if (typeof this.value !== 'function') throw new TypeError('Reference is not a function');
    if (!Array.isArray(args) || args.length > MAX_ARGUMENTS) {
      throw new TypeError('A function takes at most 65535 arguments');
    }
    return this.realm.apply(this.value as AnyFunction, receiver, args);
  }
}
