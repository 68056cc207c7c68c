// The global properties that are the constants of REPL inputs.
//
// A read-only property is as fast as a real constant, but sloppy code that assigns to one gets no
// error. An accessor can throw, but makes a tight loop several times slower. So a constant is a
// read-only property until there is code that may assign to it, and is *guarded* from then on.

/** The names that some input's code assigns to. */
const assigned = new Set<string>();
const unguarded = new Set<string>();
const getters = new WeakSet();

const isReadOnly = (property: PropertyDescriptor): boolean =>
  Object.hasOwn(property, 'value') && !property.writable;

export function isConstant(name: string, property: PropertyDescriptor): boolean {
  if (Object.hasOwn(property, 'get')) return getters.has((property as { get: object }).get);
  return unguarded.has(name) && isReadOnly(property);
}

export function guarded(get: () => unknown): PropertyDescriptor {
  getters.add(get);
  const set = (value: unknown): void => {
    // `globalThis.x = x` is how a script would make its constant last.
    if (!Object.is(value, get())) throw new TypeError('Assignment to constant variable.');
  };
  return { get, set, enumerable: true, configurable: true };
}

/** `old` is the property that it replaces, to which a plain script may have code that assigns. */
export function constant(
  name: string,
  value: unknown,
  old: PropertyDescriptor | undefined,
): PropertyDescriptor {
  if (assigned.has(name) || (old && !isConstant(name, old))) return guarded(() => value);
  unguarded.add(name);
  engine.beforeScript(guardAll);
  return { value, writable: false, enumerable: true, configurable: true };
}

function guard(name: string): void {
  const property = unguarded.has(name) && Reflect.getOwnPropertyDescriptor(globalThis, name);
  if (property && isReadOnly(property)) {
    const value: unknown = property.value;
    Reflect.defineProperty(
      globalThis,
      name,
      guarded(() => value),
    );
  }
  unguarded.delete(name);
}

/** For code that has not been read, and so may assign to any of them. */
export function guardAll(): void {
  for (const name of unguarded) guard(name);
}

export function noteAssigned(name: string): void {
  assigned.add(name);
  guard(name);
}
