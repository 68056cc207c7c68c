// `node:async_hooks`. The engine carries one value through promise jobs, timers and ticks. Here that
// is a list of stores, which is never changed, only replaced.
import { DISPOSE, type Method, lib, nodeError, requireFunction, withCode } from './node/lib';

type Frame = { storage: object; store: unknown; rest: Frame } | undefined;

const current = (): Frame => engine.asyncContext() as Frame;

function without(frame: Frame, key: object): Frame {
  if (!frame) return undefined;
  if (frame.storage === key) return frame.rest;
  const rest = without(frame.rest, key);
  return rest === frame.rest ? frame : { storage: frame.storage, store: frame.store, rest };
}

function runIn(frame: Frame, callback: Method, receiver: unknown, args: unknown[]): unknown {
  const before = current();
  engine.setAsyncContext(frame);
  try {
    return Reflect.apply(callback, receiver, args);
  } finally {
    engine.setAsyncContext(before);
  }
}

export class AsyncLocalStorage {
  /** What frames know it by. `disable` takes a new one, and so leaves all its stores behind. */
  #key = {};
  readonly #name: string;
  readonly #defaultValue: unknown;

  constructor(options: { name?: { toString(): string }; defaultValue?: unknown } = {}) {
    if (typeof options !== 'object' || !(options as unknown)) {
      throw nodeError('ERR_INVALID_ARG_TYPE', 'options', 'Object', options);
    }
    this.#name = String(options.name ?? '');
    this.#defaultValue = options.defaultValue;
  }

  static bind(callback: unknown): Method {
    return new AsyncResource('bound').bind(callback);
  }

  static snapshot(): Method {
    const frame = current();
    return (callback, ...args) => runIn(frame, callback as Method, undefined, args);
  }

  get name(): string {
    return this.#name;
  }

  #find(): Frame {
    let frame = current();
    while (frame && frame.storage !== this.#key) frame = frame.rest;
    return frame;
  }

  #enter(store: unknown): void {
    engine.setAsyncContext({ storage: this.#key, store, rest: without(current(), this.#key) });
  }

  getStore(): unknown {
    const frame = this.#find();
    return frame ? frame.store : this.#defaultValue;
  }

  enterWith(store: unknown): void {
    this.#enter(store);
  }

  run(store: unknown, callback: Method, ...args: unknown[]): unknown {
    const before = this.#find();
    this.#enter(store);
    try {
      return Reflect.apply(callback, null, args);
    } finally {
      // What the callback did to other storages stays.
      if (before?.storage === this.#key) this.#enter(before.store);
      else engine.setAsyncContext(without(current(), this.#key));
    }
  }

  withScope(store: unknown): object {
    const before = this.getStore();
    let open = true;
    const dispose = (): void => {
      if (open) this.#enter(before);
      open = false;
    };
    this.#enter(store);
    return { dispose, [DISPOSE]: dispose };
  }

  exit(callback: Method, ...args: unknown[]): unknown {
    return this.run(undefined, callback, ...args);
  }

  disable(): void {
    engine.setAsyncContext(without(current(), this.#key));
    this.#key = {};
  }
}

const TOP_LEVEL_ID = 1;
let lastId = TOP_LEVEL_ID;

export class AsyncResource {
  readonly #frame = current();
  readonly #id = ++lastId;
  readonly #trigger: number;

  constructor(type: unknown, options: number | { triggerAsyncId?: number } = {}) {
    if (typeof type !== 'string') lib('internal/validators').validateString(type, 'type');
    const trigger = typeof options === 'number' ? options : options.triggerAsyncId;
    if (trigger !== undefined && (!Number.isSafeInteger(trigger) || trigger < -1)) {
      throw nodeError('ERR_INVALID_ASYNC_ID', 'triggerAsyncId', trigger);
    }
    this.#trigger = trigger ?? TOP_LEVEL_ID;
  }

  static bind(callback: unknown, type?: string, receiver?: unknown): Method {
    return new AsyncResource(type ?? 'bound').bind(callback, receiver);
  }

  runInAsyncScope(callback: Method, receiver?: unknown, ...args: unknown[]): unknown {
    return runIn(this.#frame, callback, receiver, args);
  }

  bind(callback: unknown, receiver?: unknown): Method {
    requireFunction(callback, 'fn');
    const run = (self: unknown, args: unknown[]): unknown =>
      this.runInAsyncScope(callback, receiver === undefined ? self : receiver, ...args);
    function bound(this: unknown, ...args: unknown[]): unknown {
      return run(this, args);
    }
    return Object.defineProperty(bound, 'length', { value: callback.length });
  }

  emitDestroy(): this {
    return this;
  }

  asyncId(): number {
    return this.#id;
  }

  triggerAsyncId(): number {
    return this.#trigger;
  }
}

// The bundler renames a class that refers to itself.
Object.defineProperty(AsyncResource, 'name', { value: 'AsyncResource' });

// With a tag, an exported class's instances are refused in a result, where they would arrive empty.
for (const { name, prototype } of [AsyncLocalStorage, AsyncResource]) {
  Object.defineProperty(prototype, Symbol.toStringTag, {
    value: name,
    writable: true,
    configurable: true,
  });
}

const topLevelResource = {};

export const asyncHooks = {
  AsyncLocalStorage,
  AsyncResource,
  // Packages make a hook as they load, and enable it only if it is wanted.
  createHook: () => ({
    enable(): never {
      const error = new Error('Donky has no async hooks. Use AsyncLocalStorage.');
      throw withCode(error, 'ERR_FEATURE_UNAVAILABLE_ON_PLATFORM');
    },
    disable(): unknown {
      return this;
    },
  }),
  executionAsyncId: () => TOP_LEVEL_ID,
  triggerAsyncId: () => 0,
  executionAsyncResource: () => topLevelResource,
  asyncWrapProviders: Object.freeze({ __proto__: null }),
};
