// The DOM's events and signals. The other exports are for the runtime's own targets.
// Globals: AbortController, AbortSignal, Event, EventTarget

// This comes first: it and events/target.ts import each other, and it extends the other's class.
export { AbortController, AbortSignal, isAbortSignal, whenAborted } from './events/abort';
export { now } from './events/clock';
export { Event, initialise } from './events/event';
export {
  EventTarget,
  fire,
  getHandler,
  hasListeners,
  isEventTarget,
  listenersOf,
  newGlobalTarget,
  setHandler,
  watchListeners,
} from './events/target';
