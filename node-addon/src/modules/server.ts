// Answers the loader in engine/runtime/modules.ts from the host's resolver.
import { posix } from 'node:path';
import { FORMATS, type ModuleResolver, type Unit, formatOf, notFound, unitOf } from './source';

const MAX_NAME_LENGTH = 4096;
/** The loader asks for a module's text as soon as it has its name, so few need remembering. */
const MAX_NAMES = 4096;

function isName(value: unknown): value is string {
  return typeof value === 'string' && value.length <= MAX_NAME_LENGTH;
}

/** Stays synchronous if `value` is, because `require` cannot wait. */
function after<T, U>(value: T | PromiseLike<T>, next: (value: T) => U): U | PromiseLike<U> {
  const thenable = value as PromiseLike<T> | undefined;
  return typeof thenable?.then === 'function' ? thenable.then(next) : next(value as T);
}

function join(specifier: string, referrer: string): string {
  return /^\.\.?\//.test(specifier) ? posix.join(posix.dirname(referrer), specifier) : specifier;
}

export class ModuleServer {
  readonly #resolver: ModuleResolver | undefined;
  readonly #prepare: (unit: Unit) => Unit;
  readonly #names = new Set<unknown>();

  constructor(resolver: ModuleResolver | undefined, prepare: (unit: Unit) => Unit) {
    this.#resolver = resolver;
    this.#prepare = prepare;
  }

  resolve([specifier, referrer, kind]: unknown[]): string | PromiseLike<string> {
    if (!isName(specifier) || !isName(referrer)) {
      throw new TypeError("A module's name must be a string of at most 4096 characters");
    }
    const resolver = this.#resolver;
    if (!resolver) {
      throw new Error(`Cannot import '${specifier}': the host has given this tenant no modules`);
    }
    const found = resolver.resolve
      ? resolver.resolve(specifier, referrer, kind === 'require' ? kind : 'import')
      : join(specifier, referrer);
    return after(found, (name) => {
      if (typeof name !== 'string') throw notFound(specifier, referrer);
      this.#names.delete(name);
      if (this.#names.size === MAX_NAMES) this.#names.delete(this.#names.values().next().value);
      this.#names.add(name);
      return name;
    });
  }

  load([name]: unknown[]): Unit | PromiseLike<Unit> {
    if (typeof name !== 'string' || !this.#names.has(name)) {
      throw new TypeError('The resolver has not given that name');
    }
    return after(this.#resolver?.load(name), (loaded) => {
      if (!loaded && loaded !== '') throw notFound(name);
      const { source, format = formatOf(name) } =
        typeof loaded === 'string' ? { source: loaded, format: undefined } : loaded;
      if (typeof source !== 'string' || !FORMATS.includes(format)) {
        throw new TypeError(
          `The resolver gave neither a string nor { source, format } for '${name}'`,
        );
      }
      return this.#prepare(unitOf(name, source, format));
    });
  }
}
