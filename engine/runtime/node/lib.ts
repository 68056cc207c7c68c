// What the runtime uses of Node's lib/, and the errors that go with it.
import { withCode } from '../shared/node-error';
import { wordsOf } from '../shared/words';

export { withCode, wordsOf };

export type Method = (this: unknown, ...args: unknown[]) => unknown;
export type Class = (new (...args: unknown[]) => object) & Method & { prototype: object };
type Validator = (value: unknown, name: string, ...limits: unknown[]) => void;

export interface NodeBuffer extends Uint8Array {
  toString(encoding?: string, start?: number, end?: number): string;
}

interface Lib {
  buffer: { Buffer: { from(value: unknown, encoding?: string): NodeBuffer } };
  'data/dns': Record<string, unknown>;
  'data/errors': [number, [code: string, message: string]][];
  'data/fs': Record<string, number>;
  'data/http': object;
  'data/http2': object;
  'data/os': Record<'dlopen' | 'errno' | 'priority' | 'signals', Record<string, number>>;
  events: Class & { EventEmitterAsyncResource: Class };
  _http_outgoing: Record<'validateHeaderName' | 'validateHeaderValue', Method>;
  'internal/assert/assertion_error': Class;
  'internal/console/constructor': { Console: Class };
  'internal/errors': {
    codes: Record<string, new (...args: unknown[]) => Error>;
    uvErrmapGet(errno: number): [code: string, message: string] | undefined;
  };
  'internal/net': object;
  'internal/process/warning': { emitWarning: Method };
  'internal/util/comparisons': { isDeepStrictEqual(a: unknown, b: unknown): boolean };
  'internal/util/types': Record<`is${string}`, (value: unknown) => boolean>;
  'internal/validators': Record<
    `validate${'AbortSignal' | 'Array' | 'Function' | 'Integer' | 'Number' | 'Object' | 'String'}`,
    Validator
  >;
  stream: Record<
    'Duplex' | 'PassThrough' | 'Readable' | 'Stream' | 'Transform' | 'Writable',
    Class
  >;
  'timers/promises': Record<'setImmediate' | 'setTimeout', Method>;
}

export const DISPOSE = (Symbol as unknown as { dispose: symbol }).dispose;

export function lib<Id extends keyof Lib>(id: Id): Lib[Id] {
  return engine.use('node', 'internal')(id) as Lib[Id];
}

/** One of the errors in Node's lib/internal/errors.js. */
export function nodeError(code: string, ...args: unknown[]): Error {
  const Type = lib('internal/errors').codes[code] as new (...args: unknown[]) => Error;
  return new Type(...args);
}

export function unavailable(what: string): Error {
  const needsNoIo = /^(?:domain|perf_hooks|test|util|v8|vm)\b/.test(what);
  const why = needsNoIo ? '' : ' A tenant has no files, sockets, processes or threads of its own.';
  const error = new Error(`${what} is not available in Donky.${why}`);
  return withCode(error, 'ERR_FEATURE_UNAVAILABLE_ON_PLATFORM');
}

/** A function that throws, whether it is called or constructed. It can be subclassed. */
export function refusing(owner: string, name: string): Class {
  function refuse(): never {
    const error = unavailable(`${owner}.${name}`);
    Error.captureStackTrace(error, refuse);
    throw error;
  }
  return Object.defineProperty(refuse, 'name', { value: name }) as unknown as Class;
}

export function requireFunction(value: unknown, name: string): asserts value is Method {
  if (typeof value !== 'function') throw nodeError('ERR_INVALID_ARG_TYPE', name, 'Function', value);
}

/** Gives `object` a property that `make` computes when it is first read. */
export function defineLazily(object: object, key: string, make: () => unknown): void {
  const set = (value: unknown): void => {
    // It fails if the script has frozen the object.
    Reflect.defineProperty(object, key, { value, writable: true });
  };
  let made: { value: unknown } | undefined;
  const get = (): unknown => {
    made ??= { value: make() };
    set(made.value);
    return made.value;
  };
  Object.defineProperty(object, key, { get, set, enumerable: true, configurable: true });
}

/** An object whose properties are computed when they are first read. */
export function lazily(makers: Record<string, () => unknown>, object: object = {}): object {
  for (const [key, make] of Object.entries(makers)) defineLazily(object, key, make);
  return object;
}

/** The tenant's own globals of those names. */
export function webGlobals(names: string, object: object = {}): object {
  for (const name of wordsOf(names)) defineLazily(object, name, () => engine.global(name));
  return object;
}
