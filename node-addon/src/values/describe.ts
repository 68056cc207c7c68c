// A tenant's value as text, as Node would print it. The value may be vast, so `inspect` is given a
// small copy of the part that is shown.
import { inspect, types } from 'node:util';
import { withMessage } from '../protocol/stack';
import { withManyKeys } from './format';

const [MAX_VALUES, MAX_ITEMS, MAX_DEPTH, MAX_TEXT] = [1000, 100, 5, 4096];
const OPTIONS = { depth: null, maxArrayLength: MAX_ITEMS + 1, maxStringLength: MAX_TEXT };

/** The lines of a stack that are in Donky's own part of the tenant. */
const RUNTIME_FRAMES =
  /\n {4}at (?:[^\n(]{0,99} \(|async )?donky:.*|\n {4}at [\w.]{1,99} \(<anonymous>\)/g;

const literal = (text: string): object => ({ [inspect.custom]: () => text });

class Pruner {
  #left = MAX_VALUES;
  readonly #parents: object[] = [];

  copy(value: unknown, maxText = MAX_TEXT): unknown {
    this.#left--;
    // Their digits take long to find.
    if (typeof value === 'bigint' && BigInt.asIntN(4096, value) !== value)
      return literal('a BigInt');
    if (typeof value !== 'object' || value === null || types.isDate(value)) return value;
    if (types.isBoxedPrimitive(value)) return this.copy(value.valueOf());
    if (types.isRegExp(value)) return literal(String(value).slice(0, MAX_TEXT));
    if (types.isArrayBuffer(value) || ArrayBuffer.isView(value)) {
      return literal(inspect(value, { maxArrayLength: Math.max(Math.min(this.#left, 50), 0) }));
    }
    if (this.#parents.includes(value)) return literal('[Circular]');
    if (this.#parents.length > MAX_DEPTH) return literal('[Object]');
    this.#parents.push(value);
    const copy = this.#inside(value, maxText);
    this.#parents.pop();
    return copy;
  }

  /** The first items, and then a note of how many are left. */
  #some<T>(items: Iterable<T>, size: number, copy: (item: T) => T, note: (text: string) => T): T[] {
    const some: T[] = [];
    for (const item of items) {
      if (some.length === MAX_ITEMS || this.#left <= 0) break;
      some.push(copy(item));
    }
    if (some.length < size) some.push(note(`... ${String(size - some.length)} more items`));
    return some;
  }

  #inside(value: object, maxText: number): unknown {
    const copy = (item: unknown): unknown => this.copy(item);
    if (Array.isArray(value)) return this.#some(value, value.length, copy, literal);
    if (types.isSet(value)) return new Set(this.#some(value, value.size, copy, literal));
    if (types.isMap(value)) {
      const pair = ([key, item]: unknown[]): [unknown, unknown] => [copy(key), copy(item)];
      return new Map(
        this.#some(value, value.size, pair, (text) => [literal(text), literal('...')]),
      );
    }
    const note = (text: string): [string, unknown] => ['...', literal(text.replace('... ', ''))];
    const field = ([key, item]: [string, unknown]): [string, unknown] => [
      key.slice(0, MAX_TEXT),
      copy(item),
    ];
    const all = withManyKeys.has(value) ? undefined : Object.entries(value);
    const object = Object.fromEntries(
      all ? this.#some(all, all.length, field, note) : [note('too many keys to show')],
    );
    return types.isNativeError(value) ? this.#error(value, object, maxText) : object;
  }

  #error(error: Error, fields: object, maxText: number): object {
    const [name, message] = [error.name.slice(0, MAX_TEXT), error.message.slice(0, maxText)];
    const { stack } = error;
    const text = stack ? withMessage(stack, name, message) : `${name}: ${message}`;
    const head = text.slice(0, maxText).replace(RUNTIME_FRAMES, '');
    // Node's own code for errors takes quadratic time over some stacks, so it gets one frame.
    const standIn = Object.defineProperties(new Error(), Object.getOwnPropertyDescriptors(fields));
    standIn.stack = 'E\n    at';
    if (Object.hasOwn(error, 'cause') && !('cause' in fields)) {
      Object.defineProperty(standIn, 'cause', { value: this.copy(error.cause) });
    }
    return literal(head + inspect(standIn, OPTIONS).slice(standIn.stack.length));
  }
}

/** For a value that the decoder made. */
export function describe(value: unknown, maxLength: number): string {
  if (typeof value === 'string') return value.slice(0, maxLength);
  return inspect(new Pruner().copy(value, maxLength), OPTIONS).slice(0, maxLength);
}
