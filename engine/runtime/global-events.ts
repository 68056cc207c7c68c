// The global object as a target of events, and the events that tell of what nothing has caught.
// engine/globals.cc defines the attributes, such as `onerror`.
// Globals: addEventListener, dispatchEvent, removeEventListener
import { isObject, requireArguments } from './shared/idl';

const events = {
  fire: engine.use('events', 'fire'),
  getHandler: engine.use('events', 'getHandler'),
  hasListeners: engine.use('events', 'hasListeners'),
  setHandler: engine.use('events', 'setHandler'),
};
const target = engine.use('events', 'newGlobalTarget')();

export function addEventListener(
  type: unknown,
  listener: unknown,
  options: unknown = undefined,
): void {
  requireArguments(arguments.length, 2);
  target.addEventListener(type, listener, options);
}

export function removeEventListener(
  type: unknown,
  listener: unknown,
  options: unknown = undefined,
): void {
  requireArguments(arguments.length, 2);
  target.removeEventListener(type, listener, options);
}

export function dispatchEvent(event: unknown): boolean {
  return target.dispatchEvent(event);
}

let onerror: object | null = null;

/** Unlike any other handler, `onerror` gets the event's fields, and cancels it by returning true. */
function callOnError(event: unknown): unknown {
  if (typeof onerror !== 'function') return undefined;
  if (!(event instanceof engine.use('event-types', 'ErrorEvent'))) {
    return Reflect.apply(onerror, globalThis, [event]);
  }
  const { message, filename, lineno, colno, error } = event;
  return Reflect.apply(onerror, globalThis, [message, filename, lineno, colno, error]) !== true;
}

export function getHandler(attribute: string): object | null {
  return attribute === 'onerror' ? onerror : events.getHandler(target, attribute.slice(2));
}

export function setHandler(attribute: string, handler: unknown): void {
  if (attribute === 'onerror') {
    onerror = isObject(handler) ? handler : null;
    events.setHandler(target, 'error', onerror && callOnError);
  } else {
    events.setHandler(target, attribute.slice(2), handler);
  }
}

const TYPES = { error: 'error', rejection: 'unhandledrejection', handled: 'rejectionhandled' };

engine.onUncaught((kind, value, promise) => {
  const type = TYPES[kind];
  if (!events.hasListeners(target, type)) return false;
  if (kind !== 'error') {
    const init = { cancelable: kind === 'rejection', promise, reason: value };
    return !events.fire(
      target,
      new (engine.use('event-types', 'PromiseRejectionEvent'))(type, init),
    );
  }
  const [message, filename, lineno, colno] = engine.describeThrown(value);
  const init = { cancelable: true, message, filename, lineno, colno, error: value };
  return !events.fire(target, new (engine.use('event-types', 'ErrorEvent'))(type, init));
});
