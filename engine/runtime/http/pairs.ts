// Web IDL's `iterable<name, value>`, for Headers and FormData.
import { defineInterface } from '../shared/idl';

export type Pair<Value> = readonly [name: string, value: Value];

/**
 * Gives `type` its methods of iteration. `pairsOf` gives an object's pairs as they are now, and
 * throws for an object of another class. A part exports the class that this returns, to seal it.
 */
export function definePairs<T extends object>(
  type: { prototype: T },
  name: string,
  pairsOf: (self: T) => readonly Pair<unknown>[],
): object {
  class PairIterator {
    readonly #self: T;
    readonly #take: (pair: Pair<unknown>) => unknown;
    #index = 0;

    constructor(self: T, take: (pair: Pair<unknown>) => unknown) {
      pairsOf(self);
      this.#self = self;
      this.#take = take;
    }

    next(): { value: unknown; done: boolean } {
      const pair = pairsOf(this.#self)[this.#index];
      if (!pair) return { value: undefined, done: true };
      this.#index++;
      const take = this.#take;
      return { value: take(pair), done: false };
    }
  }
  const iteratorPrototype = Object.getPrototypeOf(Object.getPrototypeOf([].values())) as object;
  Object.setPrototypeOf(PairIterator.prototype, iteratorPrototype);
  Reflect.deleteProperty(PairIterator.prototype, 'constructor');
  defineInterface(PairIterator, `${name} Iterator`);

  const methods = Object.getOwnPropertyDescriptors({
    keys(this: T) {
      return new PairIterator(this, (pair) => pair[0]);
    },
    values(this: T) {
      return new PairIterator(this, (pair) => pair[1]);
    },
    entries(this: T) {
      return new PairIterator(this, (pair) => [pair[0], pair[1]]);
    },
    forEach(this: T, visit: unknown, self: unknown = undefined) {
      if (typeof visit !== 'function') throw new TypeError('The callback must be a function.');
      for (let i = 0, pair; (pair = pairsOf(this)[i]); i++) {
        Reflect.apply(visit, self, [pair[1], pair[0], this]);
      }
    },
  });
  Object.defineProperties(type.prototype, methods);
  Object.defineProperty(type.prototype, Symbol.iterator, { ...methods.entries, enumerable: false });
  return PairIterator;
}
