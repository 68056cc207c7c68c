// URL and URLSearchParams. The parser, and the state of each object, are in the private context.
import { nameClass, toText } from './idl';
import { type PrivateObject, callPrivate } from './private';

// prettier-ignore
const URL_PARTS = ['href', 'protocol', 'username', 'password', 'host', 'hostname', 'port', 'pathname', 'search', 'hash'];

const read = (state: PrivateObject, name: string): unknown =>
  callPrivate('url-parser', 'read', state, name);

const send = (state: PrivateObject, name: string, first?: string, second?: string): unknown =>
  callPrivate('url-parser', 'send', state, name, first, second);

const toOptionalText = (value: unknown): string | undefined =>
  value === undefined ? undefined : toText(value);

const isObject = (value: unknown): value is object => Object(value) === value;

function requireArguments(given: IArguments, count: number): void {
  if (given.length < count) throw new TypeError(`It needs ${String(count)} or more arguments.`);
}

/** As Web IDL has them. */
function makeEnumerable(type: { prototype: object }): void {
  for (const name of Object.getOwnPropertyNames(type.prototype)) {
    if (name !== 'constructor') Object.defineProperty(type.prototype, name, { enumerable: true });
  }
}

/* eslint-disable prefer-rest-params, @typescript-eslint/no-useless-default-assignment --
   the functions' lengths are Web IDL's */

let searchParamsFor: (state: PrivateObject) => URLSearchParams;

export class URLSearchParams {
  #state: PrivateObject;

  static {
    searchParamsFor = (state) => {
      const params = new URLSearchParams();
      params.#state = state;
      return params;
    };
  }

  constructor(init: unknown = '') {
    this.#state = callPrivate('url-parser', 'newSearchParams', isObject(init) ? '' : toText(init));
    if (!isObject(init)) return;
    const iterator: unknown = Reflect.get(init, Symbol.iterator);
    if (iterator === undefined || iterator === null) {
      for (const key of Reflect.ownKeys(init)) {
        if (!Object.getOwnPropertyDescriptor(init, key)?.enumerable) continue;
        send(this.#state, 'set', toText(key), toText(Reflect.get(init, key)));
      }
      return;
    }
    for (const pair of init as Iterable<unknown>) {
      const items = isObject(pair) ? [...(pair as Iterable<unknown>)].map(toText) : [];
      if (items.length !== 2) throw new TypeError('A parameter must be a name and a value.');
      send(this.#state, 'append', items[0], items[1]);
    }
  }

  get size(): number {
    return read(this.#state, 'size') as number;
  }

  append(name: unknown, value: unknown): void {
    requireArguments(arguments, 2);
    send(this.#state, 'append', toText(name), toText(value));
  }

  delete(name: unknown, value: unknown = undefined): void {
    requireArguments(arguments, 1);
    send(this.#state, 'delete', toText(name), toOptionalText(value));
  }

  get(name: unknown): string | null {
    requireArguments(arguments, 1);
    return send(this.#state, 'get', toText(name)) as string | null;
  }

  getAll(name: unknown): string[] {
    requireArguments(arguments, 1);
    return send(this.#state, 'getAll', toText(name)) as string[];
  }

  has(name: unknown, value: unknown = undefined): boolean {
    requireArguments(arguments, 1);
    return send(this.#state, 'has', toText(name), toOptionalText(value)) as boolean;
  }

  set(name: unknown, value: unknown): void {
    requireArguments(arguments, 2);
    send(this.#state, 'set', toText(name), toText(value));
  }

  sort(): void {
    send(this.#state, 'sort');
  }

  toString(): string {
    return send(this.#state, 'toString') as string;
  }

  keys(): ParamsIterator {
    return new ParamsIterator(this.#state, 'keys');
  }

  values(): ParamsIterator {
    return new ParamsIterator(this.#state, 'values');
  }

  entries(): ParamsIterator {
    return new ParamsIterator(this.#state, 'entries');
  }

  forEach(visit: unknown, self: unknown = undefined): void {
    if (typeof visit !== 'function') throw new TypeError('The callback must be a function.');
    const pairs = new ParamsIterator(this.#state, 'entries') as unknown as Iterable<string[]>;
    for (const [name, value] of pairs) Reflect.apply(visit, self, [value, name, this]);
  }
}

/** It is exported so that it is sealed. */
export class ParamsIterator {
  readonly #state: PrivateObject;

  constructor(params: PrivateObject, kind: string) {
    this.#state = send(params, kind) as PrivateObject;
  }

  next(): { value: unknown; done: boolean } {
    const value = callPrivate('url-parser', 'next', this.#state);
    return { value, done: value === undefined };
  }
}

export class URL {
  declare href: string;
  declare username: string;
  declare password: string;
  readonly #state: PrivateObject;
  #searchParams: URLSearchParams | undefined;

  static {
    for (const name of URL_PARTS) {
      Object.defineProperty(this.prototype, name, {
        get(this: URL) {
          return read(this.#state, name);
        },
        set(this: URL, value: unknown) {
          callPrivate('url-parser', 'write', this.#state, name, toText(value));
        },
        configurable: true,
      });
    }
  }

  constructor(url: unknown, base: unknown = undefined) {
    requireArguments(arguments, 1);
    this.#state = callPrivate('url-parser', 'newUrl', toText(url), toOptionalText(base));
  }

  static canParse(url: unknown, base: unknown = undefined): boolean {
    requireArguments(arguments, 1);
    return callPrivate('url-parser', 'canParse', toText(url), toOptionalText(base));
  }

  static parse(url: unknown, base: unknown = undefined): URL | null {
    requireArguments(arguments, 1);
    const text = toText(url);
    const baseText = toOptionalText(base);
    return URL.canParse(text, baseText) ? new URL(text, baseText) : null;
  }

  get origin(): string {
    return read(this.#state, 'origin') as string;
  }

  get searchParams(): URLSearchParams {
    return (this.#searchParams ??= searchParamsFor(
      read(this.#state, 'searchParams') as PrivateObject,
    ));
  }

  toJSON(): string {
    return read(this.#state, 'href') as string;
  }

  toString(): string {
    return read(this.#state, 'href') as string;
  }
}

Object.defineProperty(URLSearchParams.prototype, Symbol.iterator, {
  ...Object.getOwnPropertyDescriptor(URLSearchParams.prototype, 'entries'),
});
Object.setPrototypeOf(
  ParamsIterator.prototype,
  Object.getPrototypeOf(Object.getPrototypeOf([].values())) as object,
);
// Its constructor takes an object of the private context's.
Reflect.deleteProperty(ParamsIterator.prototype, 'constructor');
for (const type of [URL, URLSearchParams, ParamsIterator]) makeEnumerable(type);
for (const name of ['parse', 'canParse']) Object.defineProperty(URL, name, { enumerable: true });
nameClass(URL, 'URL');
nameClass(URLSearchParams, 'URLSearchParams');
nameClass(ParamsIterator, 'URLSearchParams Iterator');
