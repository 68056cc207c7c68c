// Iterators that a script cannot get between. V8 looks up `next` and `return` on what `iterate`
// returns, and finds them on a prototype that inherits nothing.
import { type Method, bare, call, isArray, isObject, original } from './originals';
import { get, invoke } from './properties';

const ITERATOR: typeof Symbol.iterator = original(Symbol, 'iterator');
const arrayValues = original(Array.prototype, 'values');

type Step = IteratorResult<unknown, unknown>;

class ArrayIterator {
  readonly #array: unknown[];
  #index = 0;

  constructor(array: unknown[]) {
    this.#array = array;
  }

  [ITERATOR](): this {
    return this;
  }

  next(): Step {
    return this.#index < this.#array.length
      ? { value: get(this.#array, this.#index++), done: false }
      : { value: undefined, done: true };
  }
}
bare(ArrayIterator.prototype);

function stepOf(result: unknown): Step {
  if (!isObject(result)) throw new TypeError("An iterator's result must be an object");
  return { done: Boolean(get(result, 'done')), value: get(result, 'value') };
}

class OtherIterator {
  readonly #iterator: unknown;
  readonly #next: Method;

  constructor(iterator: unknown) {
    this.#iterator = iterator;
    this.#next = get(iterator, 'next') as Method;
  }

  [ITERATOR](): this {
    return this;
  }

  next(value: unknown): Step {
    return stepOf(call(this.#next, this.#iterator, value));
  }

  return(value: unknown): Step {
    const method = get(this.#iterator, 'return') as Method | null | undefined;
    return method ? stepOf(call(method, this.#iterator, value)) : { value, done: true };
  }

  throw(reason: unknown): Step {
    return stepOf(invoke(this.#iterator, 'throw', reason));
  }
}
bare(OtherIterator.prototype);

export function iterate<T>(iterable: Iterable<T>): Iterable<T> {
  const method = get(iterable, ITERATOR);
  if (typeof method !== 'function') throw new TypeError('The value is not iterable');
  const iterator =
    method === arrayValues && isArray(iterable)
      ? new ArrayIterator(iterable)
      : new OtherIterator(call(method as Method, iterable));
  return iterator as Iterable<T>;
}
