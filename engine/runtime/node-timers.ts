// Node's timers: objects in front of the engine's own, which are numbers.
// Node globals: clearImmediate, clearInterval, clearTimeout, setImmediate, setInterval, setTimeout
import { DISPOSE, type Method, defineLazily, lib, requireFunction } from './node/lib';

/** The timers whose number a script has, and which `refresh` has since given another. */
const renumbered = new Map<number, Timeout>();
let sweepAt = 0;

/** Nothing says when a timer has fired, so those that have are dropped whenever the map has doubled. */
function renumber(number: number, timer: Timeout): void {
  renumbered.set(number, timer);
  if (renumbered.size < sweepAt) return;
  for (const [key, each] of renumbered) if (each._destroyed) renumbered.delete(key);
  sweepAt = 2 * renumbered.size + 16;
}

// The engine gets a bound function and no wrapper, so that it can find what a dropped timer settles.
const bind = (callback: Method, timer: object, args: unknown[] = []): (() => void) =>
  callback.bind(timer, ...args);

class Timeout {
  _idleTimeout: number;
  readonly _repeat: number | null;
  readonly #run: () => void;
  readonly #context = engine.asyncContext();
  #id = 0;
  #number: number | undefined;
  #ref: boolean;

  constructor(callback: Method, after: unknown, args?: unknown[], repeats = false, ref = true) {
    const delay = (after as number) * 1;
    this._idleTimeout = delay >= 1 && delay < 2 ** 31 ? delay : 1;
    if (delay >= 2 ** 31) {
      const warning = `${String(delay)} does not fit into a 32-bit signed integer.`;
      engine
        .use('node-process', 'process')
        .emitWarning(`${warning}\nTimeout duration was set to 1.`, 'TimeoutOverflowWarning');
    }
    this._repeat = repeats ? this._idleTimeout : null;
    this.#run = bind(callback, this, args);
    this.#ref = ref;
    this.#start();
  }

  #start(): void {
    this.#id =
      this._repeat === null
        ? engine.setScriptTimeout(this.#run, this._idleTimeout)
        : engine.setInterval(this.#run, this._repeat);
    if (!this.#ref) engine.refTimer(this.#id, false);
  }

  get _destroyed(): boolean {
    return !engine.refTimer(this.#id, this.#ref);
  }

  refresh(): this {
    if (this._idleTimeout < 0) return this;
    engine.clearTimer(this.#id);
    const context = engine.asyncContext();
    engine.setAsyncContext(this.#context);
    this.#start();
    engine.setAsyncContext(context);
    if (this.#number !== undefined) renumber(this.#number, this);
    return this;
  }

  ref(): this {
    engine.refTimer(this.#id, (this.#ref = true));
    return this;
  }

  unref(): this {
    engine.refTimer(this.#id, (this.#ref = false));
    return this;
  }

  hasRef(): boolean {
    return this.#ref;
  }

  close(): this {
    Timeout.clear(this);
    return this;
  }

  [DISPOSE](): void {
    Timeout.clear(this);
  }

  [Symbol.toPrimitive](): number {
    return (this.#number ??= this.#id);
  }

  static clear(timer: unknown): void {
    if (typeof timer === 'number' || typeof timer === 'string') {
      Timeout.clear(renumbered.get(Number(timer)));
      engine.clearTimer(Number(timer));
    } else if (typeof timer === 'object' && timer !== null && #id in timer) {
      engine.clearTimer(timer.#id);
      timer._idleTimeout = -1;
      if (timer.#number !== undefined) renumbered.delete(timer.#number);
    }
  }
}

class Immediate {
  readonly #id: number;
  #ref = true;

  constructor(callback: Method, args?: unknown[]) {
    this.#id = engine.setImmediate(bind(callback, this, args));
  }

  get _destroyed(): boolean {
    return !engine.refTimer(this.#id, this.#ref);
  }

  ref(): this {
    engine.refTimer(this.#id, (this.#ref = true));
    return this;
  }

  unref(): this {
    engine.refTimer(this.#id, (this.#ref = false));
    return this;
  }

  hasRef(): boolean {
    return this.#ref && !this._destroyed;
  }

  [DISPOSE](): void {
    Immediate.clear(this);
  }

  static clear(timer: unknown): void {
    if (typeof timer === 'object' && timer !== null && #id in timer) engine.clearTimer(timer.#id);
  }
}

// The bundler renames a class that refers to itself.
Object.defineProperty(Timeout, 'name', { value: 'Timeout' });
Object.defineProperty(Immediate, 'name', { value: 'Immediate' });

export function setTimeout(callback: unknown, after: unknown, ...args: unknown[]): Timeout {
  requireFunction(callback, 'callback');
  return new Timeout(callback, after, args);
}

export function setInterval(callback: unknown, every: unknown, ...args: unknown[]): Timeout {
  requireFunction(callback, 'callback');
  return new Timeout(callback, every, args, true);
}

export function setImmediate(callback: unknown, ...args: unknown[]): Immediate {
  requireFunction(callback, 'callback');
  return new Immediate(callback, args);
}

export function clearTimeout(timer: unknown): void {
  Timeout.clear(timer);
}

export function clearInterval(timer: unknown): void {
  Timeout.clear(timer);
}

export function clearImmediate(immediate: unknown): void {
  Immediate.clear(immediate);
}

for (const start of [setTimeout, setImmediate]) {
  const name = start.name as 'setTimeout' | 'setImmediate';
  Object.defineProperty(start, Symbol.for('nodejs.util.promisify.custom'), {
    get: () => lib('timers/promises')[name],
    enumerable: true,
  });
}

export const timers = {
  setTimeout,
  clearTimeout,
  setImmediate,
  clearImmediate,
  setInterval,
  clearInterval,
};
defineLazily(timers, 'promises', () => lib('timers/promises'));

/** For Node's timers/promises. A Timeout starts as it is made, so `insert` has nothing to do. */
export const internalTimers = { Timeout, Immediate, insert: (): void => undefined };
