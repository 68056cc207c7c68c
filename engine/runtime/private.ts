// The way into the private context, where libraries that only compute run beyond a script's reach.
// They are given primitives, bytes and their own objects. An object that they return is of their own
// realm, and must never be handed on to a script.

type Export = (...args: never[]) => unknown;
type Args<F> = F extends (...args: infer A) => unknown ? A : never;
type Result<F> = F extends Export ? ReturnType<F> : never;

const ERRORS = new Map([RangeError, SyntaxError, TypeError].map((type) => [type.name, type]));

/** Each export that has been used, by its name, which no two parts share. */
const exports = new Map<string, (...args: unknown[]) => unknown>();

export function callPrivate<P extends keyof PrivateParts, N extends keyof PrivateParts[P] & string>(
  part: P,
  name: N,
  ...args: Args<PrivateParts[P][N]>
): Result<PrivateParts[P][N]> {
  try {
    let action = exports.get(name);
    if (!action) exports.set(name, (action = engine.usePrivate(part, name)));
    return Reflect.apply(action, undefined, args) as Result<PrivateParts[P][N]>;
  } catch (thrown) {
    const error = thrown as Error;
    throw new (ERRORS.get(error.name) ?? Error)(error.message);
  }
}
