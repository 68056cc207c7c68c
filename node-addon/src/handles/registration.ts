// `(event, handler) => emitter.on(event, handler)` returns the emitter, though its author means to
// return nothing. A copy would have its fields, with every tenant's handlers, and an error would come
// after the handler had been added. So the script gets `undefined`. The same goes for `setInterval`'s
// timer, which is linked to the host's other timers.
import { targetOf } from './script-function';
import { isInstance, objectsIn } from './search';

interface Emitter {
  listenerCount(event: unknown): number;
  readonly readableFlowing?: boolean | null;
}

/** Streams that have been used as emitters. */
const listenedTo = new WeakSet<object>();

function isEmitter(value: object): value is Emitter {
  const has = (name: string): boolean => typeof Reflect.get(value, name) === 'function';
  return has('listenerCount') && has('on') && has('emit') && isInstance(value);
}

const isTimer = (value: object): boolean =>
  ('_onTimeout' in value || '_onImmediate' in value) && isInstance(value);

/** Whether `result` is only what registering a callback returns. `args` are given if they had handles. */
export function isRegistration(result: object, args: unknown[] | undefined): boolean {
  if (!args) return false;
  if (!isEmitter(result)) return isTimer(result);
  if (!(Symbol.asyncIterator in result)) return true;
  // A stream is an emitter too, and one that has been made for the script must cross.
  const [event, listener] = args;
  // Its data is going to a listener already.
  if (result.readableFlowing && args.some((each) => typeof each === 'function')) return true;
  if (typeof listener !== 'function' || typeof event !== 'string') return false;
  if (result.listenerCount(event) > 0) listenedTo.add(result);
  return listenedTo.has(result);
}

/** For a `result` that cannot be copied: whether it is where the host keeps scripts' functions. */
export function holdsCallbacks(result: object, args: unknown[] | undefined): boolean {
  if (isEmitter(result)) return !(Symbol.asyncIterator in result);
  if (!args || !isInstance(result)) return false;
  return objectsIn(result, () => true).some(targetOf);
}
