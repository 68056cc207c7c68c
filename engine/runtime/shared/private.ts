// The way into the private context, where libraries that only compute run beyond a script's reach.
// Any use of an object across the border can run code on its own side, which may throw an error or
// pass an array of the other's. So only `callPrivate` touches the private context's objects, and it
// passes in none of the script's but bytes.

type Plain = undefined | null | boolean | number | string | Uint8Array;
/** What stands for a private part's `T` in a sealed one. */
type Outside<T> = T extends Plain | unknown[] ? T : T extends object ? PrivateObject : T;
type AllOutside<A> = { [I in keyof A]: Outside<A[I]> };
type Args<F> = F extends (...args: infer A) => unknown ? AllOutside<A> & unknown[] : never;
type Result<F> = F extends (...args: never[]) => infer R ? Outside<R> : never;

const ERRORS = new Map([RangeError, SyntaxError, TypeError].map((type) => [type.name, type]));

/** Each export that has been used, by its name, which no two parts share. */
const exports = new Map<string, (...args: unknown[]) => unknown>();

const isPrimitive = (value: unknown): boolean =>
  value === null || (typeof value !== 'object' && typeof value !== 'function');

let passIn: (value: unknown) => unknown;

/** Stands for an object of the private context's. It is good only for passing back. */
class PrivateObject {
  readonly #object: unknown;

  static {
    passIn = (value) => {
      if (isPrimitive(value) || ArrayBuffer.isView(value)) return value;
      return (value as PrivateObject).#object;
    };
  }

  constructor(object: unknown) {
    this.#object = object;
  }
}
export type { PrivateObject };

function passOut(value: unknown): unknown {
  if (isPrimitive(value)) return value;
  if (Array.isArray(value)) return Array.prototype.map.call(value, passOut);
  return ArrayBuffer.isView(value) ? new Uint8Array(value as Uint8Array) : new PrivateObject(value);
}

/** Passes up to four arguments. Arrays, bytes and errors come back as copies. */
export function callPrivate<P extends keyof PrivateParts, N extends keyof PrivateParts[P] & string>(
  part: P,
  name: N,
  ...args: Args<PrivateParts[P][N]> & { length: 0 | 1 | 2 | 3 | 4 }
): Result<PrivateParts[P][N]>;
export function callPrivate(
  part: keyof PrivateParts,
  name: string,
  a?: unknown,
  b?: unknown,
  c?: unknown,
  d?: unknown,
): unknown {
  try {
    let action = exports.get(name);
    if (!action) exports.set(name, (action = engine.usePrivate(part, name)));
    return passOut(action(passIn(a), passIn(b), passIn(c), passIn(d)));
  } catch (thrown) {
    const error = thrown as Error;
    throw new (ERRORS.get(error.name) ?? Error)(error.message);
  }
}
