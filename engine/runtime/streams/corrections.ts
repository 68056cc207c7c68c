// Where web-streams-polyfill differs from Node and the browsers.
import { ReadableStream } from 'web-streams-polyfill';

/* eslint-disable @typescript-eslint/unbound-method -- they are given their receivers */

const { prototype } = ReadableStream;
const original = { from: ReadableStream.from, values: prototype.values };

const generatorPrototype = (Object.getPrototypeOf(async function* () {}) as { prototype: object })
  .prototype;
const asyncIteratorPrototype = Object.getPrototypeOf(generatorPrototype) as object;
let hasAdoptedIterators = false;

const corrected = {
  /** A string is iterable too. */
  from(iterable: unknown): unknown {
    return original.from((typeof iterable === 'string' ? Array.from(iterable) : iterable) as []);
  },

  /** The iterators' prototype is out of reach until there is one. */
  values(...options: unknown[]): object {
    const iterator = Reflect.apply(original.values, this, options) as object;
    if (!hasAdoptedIterators) {
      hasAdoptedIterators = true;
      Object.setPrototypeOf(Object.getPrototypeOf(iterator), asyncIteratorPrototype);
    }
    return iterator;
  },
};

Object.defineProperty(ReadableStream, 'from', { value: corrected.from });
Object.defineProperty(prototype, 'values', { value: corrected.values });
Object.defineProperty(prototype, Symbol.asyncIterator, { value: corrected.values });
