// Runs the inputs of `eval` in REPL mode, and of `donky repl`.
import type { Unit } from './modules/fetch';
import type { Hooks } from './repl/hooks';
import { Input } from './repl/input';

export { complete } from './repl/completion';
export { guardAll } from './repl/constants';

export function evaluate(unit: Unit): unknown {
  return new Input(unit, false).run((value) => value);
}

let latest: Hooks | undefined;
/** What `_` was last set to, in an array that is empty until then. */
let shown: unknown[] = [];

/** `_` is the last value, until the script has its own use for that name. */
function remember(value: unknown): void {
  const old = Reflect.getOwnPropertyDescriptor(globalThis, '_');
  if (old && !(Object.hasOwn(old, 'value') && shown.includes(old.value))) return;
  shown = [value];
  Reflect.defineProperty(globalThis, '_', { value, writable: true, configurable: true });
}

/** Gives the last value as text. Unless the input `isWhole`, gives undefined if it lacks its end. */
export function show(unit: Unit, isWhole: boolean): unknown {
  const input = new Input(unit, true);
  if (!isWhole && input.isIncomplete) return undefined;
  latest = input.hooks;
  return input.run((value) => {
    if (input.hooks.stopped) return undefined;
    remember(value);
    return engine.use('inspect', 'inspect')(value, { showProxy: true });
  });
}

/** The timers of a stopped call go on, and with them would a loop that awaits those timers. */
export function stop(): void {
  if (latest) latest.stopped = true;
}
