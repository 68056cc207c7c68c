import { nameClass, toText } from '../idl';

export const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;

function toName(given: unknown): string {
  const name = toText(given);
  if (!TOKEN.test(name)) throw new TypeError(`"${name}" is not a header's name.`);
  return name.toLowerCase();
}

function toValue(given: unknown): string {
  const value = /[^\t\n\r ](?:.*[^\t\n\r ])?/s.exec(toText(given))?.[0] ?? '';
  if (/[\0\r\n\u0100-\uffff]/.test(value))
    throw new TypeError(`"${value}" is not a header's value.`);
  return value;
}

/** Those of a response that came from the network, or that must not change. */
export const immutable = new WeakSet<Headers>();

export class Headers {
  readonly #values = new Map<string, string[]>();

  constructor(init: unknown = []) {
    if (typeof init !== 'object' || init === null) {
      throw new TypeError('Headers must be an object, or pairs of a name and a value.');
    }
    const pairs = Symbol.iterator in init ? (init as Iterable<unknown>) : Object.entries(init);
    for (const pair of pairs) {
      const items = typeof pair === 'object' ? [...(pair as Iterable<unknown>)] : [];
      if (items.length !== 2) throw new TypeError('A header must be a name and a value.');
      this.append(items[0], items[1]);
    }
  }

  append(name: unknown, value: unknown): void {
    const key = this.#toChange(name);
    const text = toValue(value);
    const values = this.#values.get(key);
    if (values) values.push(text);
    else this.#values.set(key, [text]);
  }

  set(name: unknown, value: unknown): void {
    this.#values.set(this.#toChange(name), [toValue(value)]);
  }

  delete(name: unknown): void {
    this.#values.delete(this.#toChange(name));
  }

  get(name: unknown): string | null {
    const key = toName(name);
    return this.#values.get(key)?.join(key === 'cookie' ? '; ' : ', ') ?? null;
  }

  getSetCookie(): string[] {
    return [...(this.#values.get('set-cookie') ?? [])];
  }

  has(name: unknown): boolean {
    return this.#values.has(toName(name));
  }

  forEach(visit: (value: string, name: string, all: this) => void, self?: unknown): void {
    for (const [name, value] of this) visit.call(self, value, name, this);
  }

  *entries(): Generator<[string, string]> {
    for (const name of [...this.#values.keys()].sort()) {
      for (const value of name === 'set-cookie' ? this.getSetCookie() : [this.get(name)]) {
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

  #toChange(name: unknown): string {
    if (immutable.has(this)) throw new TypeError('These headers are immutable.');
    return toName(name);
  }
}
nameClass(Headers, 'Headers');
