// The variables of REPL inputs. Each is a property of the global object, which every script can see
// and a later input can replace.
import { constant, guarded, isConstant } from './constants';

export type Kind = 'const' | 'let' | 'var';

/** Sets the top-level `let` of a script, which hides any property of that name. */
function assignLexical(name: string, value: unknown): void {
  const assign = engine.runScript('donky:repl', `${name}$=>{${name}=${name}$}`, undefined);
  try {
    (assign as (value: unknown) => void)(value);
  } catch {
    throw new SyntaxError(`Identifier '${name}' has already been declared, outside REPL mode`);
  }
}

function defineProperty(name: string, kind: Kind, value: unknown, read?: () => unknown): boolean {
  const old = Reflect.getOwnPropertyDescriptor(globalThis, name);
  // As in a script, `const URL` leaves `globalThis.URL` as it was.
  if (old?.configurable && !old.enumerable && kind !== 'var') return false;
  let property: PropertyDescriptor = {
    value,
    writable: true,
    enumerable: true,
    configurable: true,
  };
  if (kind === 'const') property = read ? guarded(read) : constant(name, value, old);
  if (Reflect.defineProperty(globalThis, name, property)) return true;
  // A script's `var` or function keeps its attributes.
  return old !== undefined && Reflect.defineProperty(globalThis, name, { value });
}

/** A constant that follows something else, as an import does, gives what `read` gives. */
export function declare(name: string, kind: Kind, value: unknown, read?: () => unknown): void {
  if (!engine.lexicalNames().includes(name)) {
    if (defineProperty(name, kind, value, read)) return;
    engine.runScript('donky:repl', `let ${name}`, undefined);
  }
  assignLexical(name, value);
}

/** For a `var`, which keeps any value that the name has. */
export function hoist(name: string): void {
  if (engine.lexicalNames().includes(name)) return;
  const old = Reflect.getOwnPropertyDescriptor(globalThis, name);
  if (!old) declare(name, 'var', undefined);
  else if (isConstant(name, old)) {
    declare(name, 'var', Object.hasOwn(old, 'get') ? old.get?.() : old.value);
  }
}

export function isDeclared(name: string): boolean {
  return Object.hasOwn(globalThis, name) || engine.lexicalNames().includes(name);
}
