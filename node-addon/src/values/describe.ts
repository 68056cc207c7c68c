// A tenant's value as text, as Node would print it. The value may be vast, so `inspect` is given a
// small copy of the part that is shown.
import { inspect, types } from 'node:util';
import { withMessage } from '../protocol/stack';
import { withManyKeys } from './format';

const [MAX_VALUES, MAX_ITEMS, MAX_DEPTH, MAX_TEXT] = [1000, 100, 5, 4096];
/** For all the texts inside a value together. `inspect` goes over each several times. */
const MAX_CHARACTERS = 32_768;
const OPTIONS = { depth: null, maxArrayLength: MAX_ITEMS + 1, maxStringLength: MAX_TEXT };

const literal = (text: string): object => ({ [inspect.custom]: () => text });

class Pruner {
  #left = MAX_VALUES;
  #characters = MAX_CHARACTERS;
  readonly #parents: object[] = [];

  /** `maxText` is for the value itself, if that is an error. */
  copy(value: unknown, maxText?: number): unknown {
    this.#left--;
    if (typeof value === 'string') {
      const start = this.#cut(value);
      return start === value
        ? value
        : literal(`${inspect(start)}... ${String(value.length - start.length)} more characters`);
    }
    // Their digits take long to find.
    if (typeof value === 'bigint' && BigInt.asIntN(4096, value) !== value)
      return literal('a BigInt');
    if (typeof value !== 'object' || value === null || types.isDate(value)) return value;
    if (types.isBoxedPrimitive(value)) return this.copy(value.valueOf());
    if (types.isRegExp(value)) return literal(this.#cut(String(value)));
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

  #cut(text: string): string {
    const start = text.slice(0, Math.min(MAX_TEXT, this.#characters));
    this.#characters -= start.length;
    if (this.#characters === 0) this.#left = 0;
    return start;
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

  #inside(value: object, maxText: number | undefined): unknown {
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
      this.#cut(key),
      copy(item),
    ];
    const all = withManyKeys.has(value) ? undefined : Object.entries(value);
    const object = Object.fromEntries(
      all ? this.#some(all, all.length, field, note) : [note('too many keys to show')],
    );
    return types.isNativeError(value) ? this.#error(value, object, maxText) : object;
  }

  #error(error: Error, fields: object, maxText: number | undefined): object {
    const most = maxText ?? MAX_TEXT;
    const [name, message] = [error.name.slice(0, MAX_TEXT), error.message.slice(0, most)];
    const stack = error.stack?.slice(0, most);
    const text = stack ? withMessage(stack, name, message) : `${name}: ${message}`;
    const head = maxText ? text.slice(0, maxText) : this.#cut(text);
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
