// Promises that a script cannot get between. V8 looks up `then` on every object that resolves a
// promise, and `constructor` on every promise that is awaited or chained.
import { iterate } from './iteration';
import {
  type Method,
  call,
  define,
  getOwnPropertyDescriptor,
  getPrototypeOf,
  hasOwn,
  isObject,
  original,
  originalDescriptor,
} from './originals';
import { append, get } from './properties';

type Handler = (value: unknown) => unknown;
type Fields = Record<'get' | 'value', unknown>;
type Executor = (resolve: Handler, reject: Handler) => void;

const { prototype: promisePrototype } = Promise;
const SPECIES = original(Symbol, 'species');
const originalThen = original(promisePrototype, 'then');
const originalSpecies = (originalDescriptor(Promise, SPECIES) as Fields).get;
const isExtensible = original(Object, 'isExtensible');

function thenable(then: Executor): object {
  return { then };
}

function rethrow(reason: unknown): never {
  throw reason;
}

/** What to give V8, so that it resolves a promise with `value`. */
export function resolution(value: unknown): unknown {
  if (!isObject(value)) return value;
  let method: unknown;
  try {
    if (getPrototypeOf(value) === promisePrototype) method = then;
    else if ('then' in value) method = get(value, 'then');
    else return value;
  } catch (reason) {
    return thenable((_, reject) => reject(reason));
  }
  if (typeof method === 'function') {
    return thenable((resolve, reject) => {
      call(method as Method, value, (result: unknown) => resolve(resolution(result)), reject);
    });
  }
  if (hasOwn(value, 'then') || !isExtensible(value)) return value;
  // A script has put `then` on a shared prototype. It is hidden while V8 looks for it.
  return thenable((resolve) => {
    define(value, 'then', undefined);
    resolve(value);
    delete (value as { then?: unknown }).then;
  });
}

function holds(object: object, key: PropertyKey, field: keyof Fields, value: unknown): boolean {
  const found = getOwnPropertyDescriptor(object, key) as Fields | undefined;
  return found !== undefined && hasOwn(found, field) && found[field] === value;
}

/** Whether `value` is a promise whose `constructor` is still the original. */
function isPlainPromise(value: unknown): boolean {
  return (
    isObject(value) &&
    getPrototypeOf(value) === promisePrototype &&
    holds(promisePrototype, 'constructor', 'value', Promise)
  );
}

/** What to await, in place of `value`. */
export function awaitable(value: unknown): unknown {
  return isPlainPromise(value) ? value : resolution(value);
}

export function newPromise(executor: Executor): Promise<unknown> {
  return new Promise((resolve, reject) => {
    executor((value) => {
      resolve(resolution(value));
    }, reject);
  });
}

/** A handler whose result is safe to resolve a promise with. */
function resolving(handler: unknown, otherwise: Handler): Handler {
  if (typeof handler !== 'function') return otherwise;
  return (value) => resolution((handler as Handler)(value));
}

function then(this: Promise<unknown>, onValue?: unknown, onThrown?: unknown): Promise<unknown> {
  const fulfil = resolving(onValue, resolution);
  const reject = resolving(onThrown, rethrow);
  // The original is several times faster than the native.
  return isPlainPromise(this) && holds(Promise, SPECIES, 'get', originalSpecies)
    ? call(originalThen, this, fulfil, reject)
    : engine.then(this, fulfil, reject);
}

function resolve(value: unknown): Promise<unknown> {
  if (isObject(value) && getPrototypeOf(value) === promisePrototype) {
    return value as Promise<unknown>;
  }
  return new Promise((settle) => {
    settle(resolution(value));
  });
}

export const PROMISE_METHODS = {
  then,
  catch(this: Promise<unknown>, onThrown: unknown): unknown {
    return call(then, this, undefined, onThrown);
  },

  finally(this: Promise<unknown>, action: () => unknown): unknown {
    const after = (pass: Handler) => (outcome: unknown) =>
      call(then, resolve(action()), () => pass(outcome));
    return call(
      then,
      this,
      after((value) => value),
      after(rethrow),
    );
  },
};

export const PROMISE_STATICS = {
  resolve,

  withResolvers(): object {
    const resolvers = { promise: {}, resolve: {}, reject: {} };
    resolvers.promise = newPromise((onValue, onThrown) => {
      resolvers.resolve = onValue;
      resolvers.reject = onThrown;
    });
    return resolvers;
  },

  all: (items: Iterable<unknown>): Promise<unknown> =>
    newPromise((onValues, onThrown) => {
      const values: unknown[] = [];
      let settled = 0;
      for (const item of iterate(items)) {
        const index = values.length;
        append(values, undefined);
        const onValue = (value: unknown): void => {
          values[index] = value;
          if (++settled === values.length) onValues(values);
        };
        void call(then, resolve(item), onValue, onThrown);
      }
      if (values.length === 0) onValues(values);
    }),
};
