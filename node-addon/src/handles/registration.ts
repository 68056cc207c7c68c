// `(event, handler) => emitter.on(event, handler)` returns the emitter, though its author means to
// return nothing. A copy would have its fields, with every tenant's handlers, and an error would come
// after the handler had been added. So the script gets `undefined`.
import { types } from 'node:util';
import { isObjectPrototype } from '../values/globals';
import { targetOf } from './script-function';

interface Emitter {
  listenerCount(event: unknown): number;
}

const MAX_DEPTH = 4;
const MAX_VALUES = 4096;

/** Streams that have been used as emitters. */
const listenedTo = new WeakSet<object>();

/** A tenant makes no instance, so none of these methods is a script's. */
function isInstance(value: object): boolean {
  const prototype = Reflect.getPrototypeOf(value);
  return prototype !== null && !isObjectPrototype(prototype) && !Array.isArray(value);
}

function isEmitter(value: object): value is Emitter {
  const has = (name: string): boolean => typeof Reflect.get(value, name) === 'function';
  return has('listenerCount') && has('on') && has('emit') && isInstance(value);
}

/** Whether `result` is an emitter that has only returned itself. `args` are given if they had handles. */
export function isEmitterOf(result: object, args: unknown[] | undefined): boolean {
  if (!args || !isEmitter(result)) return false;
  if (!(Symbol.asyncIterator in result)) return true;
  // A stream is an emitter too, and one that has been made for the script must cross.
  const [event, listener] = args;
  if (typeof listener !== 'function' || typeof event !== 'string') return false;
  if (result.listenerCount(event) > 0) listenedTo.add(result);
  return listenedTo.has(result);
}

/** For a `result` that cannot be copied: whether it is where the host keeps scripts' functions. */
export function holdsCallbacks(result: object, args: unknown[] | undefined): boolean {
  if (isEmitter(result)) return !(Symbol.asyncIterator in result);
  if (!args || !isInstance(result)) return false;
  const depths = new Map([[result, 0]]);
  for (const [object, depth] of depths) {
    if (targetOf(object)) return true;
    if (depth === MAX_DEPTH || typeof object === 'function' || ArrayBuffer.isView(object)) continue;
    const isCollection = types.isMap(object) || types.isSet(object);
    for (const value of isCollection ? object.values() : Object.values(object)) {
      if (depths.size === MAX_VALUES) break;
      if (Object(value) === value && !depths.has(value as object)) {
        depths.set(value as object, depth + 1);
      }
    }
  }
  return false;
}
