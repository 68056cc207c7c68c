// How the host says that a function or an object may be used by a tenant, and not copied.
import { MAX_METHODS } from '../protocol/handles';
import { isObjectPrototype } from '../values/globals';

/** `await` would call the first, and `JSON.stringify` the second, which often gives all the fields. */
const WITHHELD = ['then', 'toJSON', 'constructor', '__proto__'];

function methodsOf(object: object): string[] {
  const seen = new Set(WITHHELD);
  const methods: string[] = [];
  for (let link: object | null = object; link && !isObjectPrototype(link);) {
    for (const name of Object.getOwnPropertyNames(link)) {
      if (seen.has(name)) continue;
      seen.add(name);
      const value: unknown = Reflect.getOwnPropertyDescriptor(link, name)?.value;
      if (typeof value === 'function') methods.push(name);
    }
    link = Reflect.getPrototypeOf(link);
  }
  if (methods.length <= MAX_METHODS) return methods;
  throw new RangeError(`An exposed object has at most ${String(MAX_METHODS)} methods`);
}

/** @internal A function has no `methods`. */
export let contentsOf: (exposed: Exposed) => { value: object; methods: string[] | undefined };

/** What {@link expose} returns. */
export class Exposed<T extends object = object> {
  readonly #value: T;
  readonly #methods: string[] | undefined;
  #disposed = false;

  static {
    contentsOf = (exposed) => ({ value: exposed.#value, methods: exposed.#methods });
  }

  /** @internal */
  constructor(value: T) {
    this.#value = value;
    this.#methods = typeof value === 'function' ? undefined : methodsOf(value);
  }

  get disposed(): boolean {
    return this.#disposed;
  }

  /** What was wrapped. A script that sends an exposed object back gives the host its wrapper. */
  unwrap(): T {
    return this.#value;
  }

  /** Takes it back from every tenant that has it. Their calls then throw. */
  dispose(): void {
    this.#disposed = true;
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

/**
 * Lets a function or an object cross to a tenant, in arguments, in a host function's result or in
 * `globals`. It stays in the host. The script gets a function that calls it, or an object with its
 * methods and none of its fields.
 */
export function expose<T extends object>(value: T | Exposed<T>): Exposed<T> {
  if (value instanceof Exposed) return value;
  if (Object(value) !== value) throw new TypeError('Only a function or an object can be exposed');
  return new Exposed(value);
}
