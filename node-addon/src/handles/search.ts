// Looks through the top of one of the host's values, in bounded time.
import { types } from 'node:util';
import { isObjectPrototype } from '../values/globals';

const MAX_DEPTH = 4;
const MAX_VALUES = 4096;

/** A tenant makes no instance, so none of an instance's methods is a script's. */
export function isInstance(value: object): boolean {
  const prototype = Reflect.getPrototypeOf(value);
  return prototype !== null && !isObjectPrototype(prototype) && !Array.isArray(value);
}

function* valuesOf(object: object): Iterable<unknown> {
  if (types.isMap(object) || types.isSet(object)) yield* object.values();
  else if (Array.isArray(object)) yield* object as unknown[];
  else if (typeof object !== 'function' && !ArrayBuffer.isView(object)) {
    for (const key of Object.keys(object))
      yield Reflect.getOwnPropertyDescriptor(object, key)?.value;
  }
}

/** `root`, and the objects inside those that it `enters`. */
export function objectsIn(root: object, enters: (object: object) => boolean): object[] {
  const depths = new Map([[root, 0]]);
  let looks = 0;
  for (const [object, depth] of depths) {
    if (depth === MAX_DEPTH || !enters(object)) continue;
    for (const value of valuesOf(object)) {
      if (++looks > MAX_VALUES) return [...depths.keys()];
      if (Object(value) === value && !depths.has(value as object))
        depths.set(value as object, depth + 1);
    }
  }
  return [...depths.keys()];
}
