// A server's headers have no guard but "immutable": a script may set `Cookie` and read `Set-Cookie`,
// as in Node and workerd.
import type { Fields } from '../../../protocol/http';
import { defineInterface, isObject, requireArguments, toSequence, toText } from '../shared/idl';
import {
  fromHeadBytes,
  getField,
  hasField,
  namesIn,
  toName,
  toValue,
  withoutField,
} from './fields';
import { type Pair, definePairs } from './pairs';

export let fieldsIn: (headers: Headers) => Fields;
/** The headers of a response from the network are `immutable`. */
export let newHeaders: (fields: Fields, immutable: boolean) => Headers;
let isHeaders: (value: object) => value is Headers;
let pairsOf: (headers: Headers) => Pair<string>[];

/** Converts what the standard calls a `HeadersInit`. */
export function toFields(init: unknown): Fields {
  if (!isObject(init)) {
    throw new TypeError('Headers must be an object, or pairs of a name and a value.');
  }
  const iterator: unknown = Reflect.get(init, Symbol.iterator);
  if (iterator === OWN_ITERATOR && isHeaders(init)) return fieldsIn(init);
  let fields = '';
  if (iterator === undefined || iterator === null) {
    const names = Object.keys(init);
    // A sealed for-of is slow.
    for (let i = 0; i < names.length; i++) {
      const name = names[i] as keyof object;
      fields += `\n${toName(name)}:${toValue(init[name])}`;
    }
    return fields;
  }
  for (const pair of init as Iterable<unknown>) {
    const items = toSequence(pair, 'A header', toText);
    if (items.length !== 2) throw new TypeError('A header must be a name and a value.');
    fields += `\n${toName(items[0])}:${toValue(items[1])}`;
  }
  return fields;
}

function valueIn(fields: Fields, name: string): string | null {
  const bytes = getField(fields, name, name === 'cookie' ? '; ' : ', ');
  return bytes === null ? null : fromHeadBytes(bytes);
}

const cookiesIn = (fields: Fields): string[] =>
  getField(fields, 'set-cookie', '\n')?.split('\n').map(fromHeadBytes) ?? [];

/** The standard's "sort and combine". */
function sorted(fields: Fields): Pair<string>[] {
  const pairs: Pair<string>[] = [];
  for (const name of namesIn(fields)) {
    if (name === 'set-cookie') for (const value of cookiesIn(fields)) pairs.push([name, value]);
    else pairs.push([name, valueIn(fields, name) ?? '']);
  }
  return pairs;
}

export class Headers {
  #fields: Fields;
  #immutable = false;
  /** What iterators see, until the next change. */
  #pairs: Pair<string>[] | undefined;

  static {
    fieldsIn = (headers) => headers.#fields;
    isHeaders = (value) => #fields in value;
    pairsOf = (headers) => (headers.#pairs ??= sorted(headers.#fields));
    newHeaders = (fields, immutable) => {
      const headers = new Headers();
      headers.#fields = fields;
      headers.#immutable = immutable;
      return headers;
    };
  }

  constructor(init: unknown = undefined) {
    this.#fields = init === undefined ? '' : toFields(init);
  }

  append(name: unknown, value: unknown): void {
    if (value === undefined) requireArguments(arguments.length, 2);
    const line = `\n${toName(name)}:${toValue(value)}`;
    this.#change(this.#fields + line);
  }

  delete(name: unknown): void {
    if (name === undefined) requireArguments(arguments.length, 1);
    const key = toName(name);
    this.#change(withoutField(this.#fields, key));
  }

  get(name: unknown): string | null {
    if (name === undefined) requireArguments(arguments.length, 1);
    const key = toName(name);
    return valueIn(this.#fields, key);
  }

  getSetCookie(): string[] {
    return cookiesIn(this.#fields);
  }

  has(name: unknown): boolean {
    if (name === undefined) requireArguments(arguments.length, 1);
    const key = toName(name);
    return hasField(this.#fields, key);
  }

  set(name: unknown, value: unknown): void {
    if (value === undefined) requireArguments(arguments.length, 2);
    const key = toName(name);
    const line = `\n${key}:${toValue(value)}`;
    this.#change(withoutField(this.#fields, key) + line);
  }

  #change(fields: Fields): void {
    if (this.#immutable) throw new TypeError('These headers are immutable.');
    this.#fields = fields;
    this.#pairs = undefined;
  }
}
export const HeadersIterator = definePairs(Headers, 'Headers', (headers) => pairsOf(headers));
defineInterface(Headers, 'Headers');

const OWN_ITERATOR: unknown = Reflect.get(Headers.prototype, Symbol.iterator);
