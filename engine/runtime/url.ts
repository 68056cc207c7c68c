// URL and URLSearchParams. The natives in engine/url.cc parse and serialise.
//
// Most scripts read one or two parts of a URL. So a URL keeps only its serialisation, from which a
// part is cut when it is asked for, and a query stays text until something needs all of its fields.
// Globals: URL, URLSearchParams
import {
  defineAccessor,
  defineInterface,
  isObject,
  requireArguments,
  toScalars,
  toText,
} from './shared/idl';
import { withCode } from './shared/node-error';
import * as parts from './url/parts';

/** A query that is longer than this is taken apart once, and not searched for each name. */
const SHORT_QUERY = 256;

const toOptionalText = (value: unknown): string | undefined =>
  value === undefined ? undefined : toText(value);

function parse(input: string, base?: string): string {
  const href = engine.parseUrl(input, base);
  if (href !== undefined) return href;
  const badBase = base !== undefined && engine.parseUrl(base) === undefined;
  const error = new TypeError(badBase ? `Invalid base URL: ${base}` : `Invalid URL: ${input}`);
  throw withCode(error, 'ERR_INVALID_URL', base === undefined ? { input } : { input, base });
}

type Visit = (name: string, value: string) => unknown;

/** What `take` returns for one field, or undefined after the last. */
let fieldAt: (params: URLSearchParams, index: number, take: Visit) => unknown;
let replaceQuery: (params: URLSearchParams, query: string) => void;
/** The new query, if the fields have changed since this was last asked. */
let takeChange: (params: URLSearchParams) => string | undefined;

export class URLSearchParams {
  /** The text, until `#parse` has put its fields in the two arrays. */
  #query: string | undefined = '';
  #names!: string[];
  #values!: string[];
  #changed = false;

  static {
    fieldAt = (params, index, take) => {
      const name = params.#parse()[index];
      return name === undefined ? undefined : take(name, params.#values[index] ?? '');
    };
    replaceQuery = (params, query) => {
      params.#query = query;
      params.#changed = false;
    };
    takeChange = (params) => {
      if (!params.#changed) return undefined;
      const query = engine.writeQuery(params.#names, params.#values);
      params.#changed = false;
      return query;
    };
  }

  constructor(init: unknown = '') {
    if (init === '') return;
    if (!isObject(init)) {
      const text = toText(init);
      this.#query = text.startsWith('?') ? text.slice(1) : text;
      return;
    }
    const iterator: unknown = Reflect.get(init, Symbol.iterator);
    if (iterator === undefined || iterator === null) {
      // Two keys are one name if they differ only in lone surrogates.
      const record = new Map<string, string>();
      for (const key of Reflect.ownKeys(init)) {
        if (!Object.prototype.propertyIsEnumerable.call(init, key)) continue;
        record.set(toScalars(key), toScalars(Reflect.get(init, key)));
      }
      for (const [name, value] of record) this.#append(name, value);
      return;
    }
    for (const pair of init as Iterable<unknown>) {
      const items = isObject(pair) ? [...(pair as Iterable<unknown>)].map(toScalars) : [];
      if (items.length !== 2) throw new TypeError('A parameter must be a name and a value.');
      this.#append(items[0] ?? '', items[1] ?? '');
    }
  }

  get size(): number {
    return this.#parse().length;
  }

  append(name: unknown, value: unknown): void {
    if (value === undefined) requireArguments(arguments.length, 2);
    this.#append(toScalars(name), toScalars(value));
  }

  delete(name: unknown, value: unknown = undefined): void {
    if (name === undefined) requireArguments(arguments.length, 1);
    this.#remove(this.#matcher(name, value));
  }

  get(name: unknown): string | null {
    if (name === undefined) requireArguments(arguments.length, 1);
    const text = toText(name);
    const query = this.#query;
    if (query !== undefined && query.length <= SHORT_QUERY) return engine.findInQuery(query, text);
    const index = this.#parse().indexOf(text.toWellFormed());
    return index < 0 ? null : (this.#values[index] ?? '');
  }

  getAll(name: unknown): string[] {
    if (name === undefined) requireArguments(arguments.length, 1);
    const matches = this.#matcher(name);
    this.#parse();
    return this.#values.filter((_, index) => matches(index));
  }

  has(name: unknown, value: unknown = undefined): boolean {
    if (name === undefined) requireArguments(arguments.length, 1);
    const matches = this.#matcher(name, value);
    return this.#parse().some((_, index) => matches(index));
  }

  set(name: unknown, value: unknown): void {
    if (value === undefined) requireArguments(arguments.length, 2);
    const [key, text] = [toScalars(name), toScalars(value)];
    const names = this.#parse();
    const first = names.indexOf(key);
    if (first < 0) {
      this.#append(key, text);
      return;
    }
    this.#values[first] = text;
    this.#changed = true;
    if (names.includes(key, first + 1)) this.#remove((i) => i > first && names[i] === key);
  }

  sort(): void {
    const names = this.#parse();
    const order = names.map((_, index) => index);
    order.sort((a, b) => {
      const [first = '', second = ''] = [names[a], names[b]];
      return first < second ? -1 : Number(first > second);
    });
    this.#select(order);
  }

  toString(): string {
    return engine.writeQuery(this.#parse(), this.#values);
  }

  keys(): ParamsIterator {
    return new ParamsIterator(this, (name) => name);
  }

  values(): ParamsIterator {
    return new ParamsIterator(this, (_, value) => value);
  }

  entries(): ParamsIterator {
    return new ParamsIterator(this, (name, value) => [name, value]);
  }

  forEach(visit: unknown, self: unknown = undefined): void {
    if (typeof visit !== 'function') throw new TypeError('The callback must be a function.');
    for (let i = 0; i < this.#parse().length; i++) {
      Reflect.apply(visit, self, [this.#values[i], this.#names[i], this]);
    }
  }

  /** Returns the names. Any conversion of an argument may set the URL's query, so it comes first. */
  #parse(): string[] {
    if (this.#query !== undefined) {
      const [names, values] = engine.parseQuery(this.#query);
      this.#names = names;
      this.#values = values;
      this.#query = undefined;
    }
    return this.#names;
  }

  /** A test of the field at an index. */
  #matcher(name: unknown, value?: unknown): (index: number) => boolean {
    const key = toScalars(name);
    const text = value === undefined ? undefined : toScalars(value);
    return (i) => this.#names[i] === key && (text === undefined || this.#values[i] === text);
  }

  #append(name: string, value: string): void {
    this.#parse().push(name);
    this.#values.push(value);
    this.#changed = true;
  }

  #remove(matches: (index: number) => boolean): void {
    const all = this.#parse().map((_, index) => index);
    this.#select(all.filter((index) => !matches(index)));
  }

  /** Keeps the fields at these indices, in this order. */
  #select(indices: number[]): void {
    const names = indices.map((index) => this.#names[index] ?? '');
    this.#values = indices.map((index) => this.#values[index] ?? '');
    this.#names = names;
    this.#changed = true;
  }
}

/** It is exported so that it is sealed. */
export class ParamsIterator {
  readonly #params: URLSearchParams;
  readonly #take: Visit;
  #index = 0;

  constructor(params: URLSearchParams, take: Visit) {
    // This throws if `params` is of another class.
    fieldAt(params, 0, take);
    this.#params = params;
    this.#take = take;
  }

  next(): { value: unknown; done: boolean } {
    const value = fieldAt(this.#params, this.#index, this.#take);
    if (value !== undefined) this.#index++;
    return { value, done: value === undefined };
  }
}

export class URL {
  /** It lacks what `searchParams` has changed since `#current` last ran. */
  #href: string;
  #params: URLSearchParams | undefined;

  static {
    const define = (name: string, read: (href: string) => string): void => {
      defineAccessor(this, name, {
        get [name](): string {
          return read(this.#current());
        },
        set [name](value: unknown) {
          const text = toText(value);
          const href = name === 'href' ? parse(text) : engine.setInUrl(this.#current(), name, text);
          this.#href = href ?? this.#href;
          if (this.#params && (name === 'href' || name === 'search')) {
            replaceQuery(this.#params, parts.queryOf(this.#href));
          }
        },
      });
    };
    define('href', (href) => href);
    define('protocol', parts.protocolOf);
    define('username', parts.usernameOf);
    define('password', parts.passwordOf);
    define('host', parts.hostOf);
    define('hostname', parts.hostnameOf);
    define('port', parts.portOf);
    define('pathname', parts.pathnameOf);
    define('search', parts.searchOf);
    define('hash', parts.hashOf);
  }

  declare href: string;
  declare username: string;
  declare password: string;
  declare protocol: string;
  declare host: string;
  declare hostname: string;
  declare port: string;
  declare pathname: string;
  declare search: string;
  declare hash: string;

  constructor(url: unknown, base: unknown = undefined) {
    if (url === undefined) requireArguments(arguments.length, 1);
    this.#href = parse(toText(url), toOptionalText(base));
  }

  static canParse(url: unknown, base: unknown = undefined): boolean {
    if (url === undefined) requireArguments(arguments.length, 1);
    return engine.parseUrl(toText(url), toOptionalText(base)) !== undefined;
  }

  static parse(url: unknown, base: unknown = undefined): URL | null {
    if (url === undefined) requireArguments(arguments.length, 1);
    const href = engine.parseUrl(toText(url), toOptionalText(base));
    return href === undefined ? null : new URL(href);
  }

  static createObjectURL(blob: unknown): string {
    return engine.use('blob', 'createObjectURL')(blob);
  }

  static revokeObjectURL(url: unknown): void {
    requireArguments(arguments.length, 1);
    engine.use('blob', 'revokeObjectURL')(toText(url));
  }

  get origin(): string {
    return parts.originOf(this.#href);
  }

  get searchParams(): URLSearchParams {
    if (!this.#params) {
      const params = new URLSearchParams();
      replaceQuery(params, parts.queryOf(this.#href));
      this.#params = params;
    }
    return this.#params;
  }

  toJSON(): string {
    return this.#current();
  }

  toString(): string {
    return this.#current();
  }

  #current(): string {
    const query = this.#params && takeChange(this.#params);
    if (query !== undefined) this.#href = parts.withQuery(this.#href, query);
    return this.#href;
  }
}

/** As Node's: it gives '' for a domain that is not valid. */
export function domainToUnicode(domain: string): string {
  const [first, second] = ['ws://a', 'ws://b'].map((href) =>
    parts.hostnameOf(engine.setInUrl(href, 'hostname', domain) ?? href),
  );
  // A setter that fails leaves each as it was.
  return first === second ? engine.hostToUnicode(first ?? '') : '';
}

Object.defineProperty(URLSearchParams.prototype, Symbol.iterator, {
  ...Object.getOwnPropertyDescriptor(URLSearchParams.prototype, 'entries'),
});
Object.setPrototypeOf(
  ParamsIterator.prototype,
  Object.getPrototypeOf(Object.getPrototypeOf([].values())) as object,
);
// Web IDL gives an iterator no constructor.
Reflect.deleteProperty(ParamsIterator.prototype, 'constructor');
defineInterface(URL, 'URL');
defineInterface(URLSearchParams, 'URLSearchParams');
defineInterface(ParamsIterator, 'URLSearchParams Iterator');
