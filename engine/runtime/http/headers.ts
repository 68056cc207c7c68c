import type { Fields } from '../../../protocol/http';
import { nameClass } from '../shared/idl';
import { getField, hasField, namesIn, toName, toValue, withoutField } from './fields';

export let fieldsIn: (headers: Headers) => Fields;
/** The headers of a response from the network are `immutable`. */
export let newHeaders: (fields: Fields, immutable: boolean) => Headers;
let isHeaders: (value: object) => value is Headers;

/** Converts what the standard calls a `HeadersInit`. */
export function toFields(init: unknown): Fields {
  if (typeof init !== 'object' || init === null) {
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
    const items = typeof pair === 'object' ? [...(pair as Iterable<unknown>)] : [];
    if (items.length !== 2) throw new TypeError('A header must be a name and a value.');
    fields += `\n${toName(items[0])}:${toValue(items[1])}`;
  }
  return fields;
}

export class Headers {
  #fields: Fields;
  #immutable = false;

  static {
    fieldsIn = (headers) => headers.#fields;
    isHeaders = (value) => #fields in value;
    newHeaders = (fields, immutable) => {
      const headers = new Headers();
      headers.#fields = fields;
      headers.#immutable = immutable;
      return headers;
    };
  }

  constructor(init?: unknown) {
    this.#fields = init === undefined ? '' : toFields(init);
  }

  append(name: unknown, value: unknown): void {
    const line = `\n${this.#toChange(name)}:${toValue(value)}`;
    this.#fields += line;
  }

  set(name: unknown, value: unknown): void {
    const key = this.#toChange(name);
    const line = `\n${key}:${toValue(value)}`;
    this.#fields = withoutField(this.#fields, key) + line;
  }

  delete(name: unknown): void {
    const key = this.#toChange(name);
    this.#fields = withoutField(this.#fields, key);
  }

  get(name: unknown): string | null {
    return this.#get(toName(name));
  }

  getSetCookie(): string[] {
    return this.#cookies();
  }

  has(name: unknown): boolean {
    const key = toName(name);
    return hasField(this.#fields, key);
  }

  forEach(visit: (value: string, name: string, all: this) => void, self?: unknown): void {
    for (const [name, value] of this) visit.call(self, value, name, this);
  }

  *entries(): Generator<[string, string]> {
    for (const name of namesIn(this.#fields)) {
      for (const value of name === 'set-cookie' ? this.#cookies() : [this.#get(name)]) {
        if (value !== null) yield [name, value];
      }
    }
  }

  *keys(): Generator<string> {
    for (const [name] of this) yield name;
  }

  *values(): Generator<string> {
    for (const [, value] of this) yield value;
  }

  [Symbol.iterator](): Generator<[string, string]> {
    return this.entries();
  }

  #get(name: string): string | null {
    return getField(this.#fields, name, name === 'cookie' ? '; ' : ', ');
  }

  #cookies(): string[] {
    return getField(this.#fields, 'set-cookie', '\n')?.split('\n') ?? [];
  }

  #toChange(name: unknown): string {
    if (this.#immutable) throw new TypeError('These headers are immutable.');
    return toName(name);
  }
}
nameClass(Headers, 'Headers');

const OWN_ITERATOR: unknown = Reflect.get(Headers.prototype, Symbol.iterator);
