// Runs Node's inspect.js and cli_table.js, over the little that they need of the rest of Node.
import loadTable from 'node-inspect:internal/cli_table';
import loadInspect from 'node-inspect:internal/util/inspect';
import * as hooks from './hooks';
import { CUSTOM, isInstance, peek, unwrap } from './peek';
import { primordials } from './primordials';

interface Inspect {
  format: (...values: unknown[]) => string;
  formatWithOptions: (options: object, ...values: unknown[]) => string;
  getStringWidth: (text: string, removeControlCharacters?: boolean) => number;
  identicalSequenceRange: (a: unknown[], b: unknown[]) => { len: number; offset: number };
  inspect: (value: unknown, options?: object) => string;
  inspectDefaultOptions: object;
  isZeroWidthCodePoint: (code: number) => boolean;
  stripVTControlCharacters: (text: string) => string;
}

const is =
  (...kinds: string[]) =>
  (value: unknown): boolean =>
    kinds.includes(engine.inspectKind(value));

const types: Record<string, (value: unknown) => boolean> = {
  isAnyArrayBuffer: is('ArrayBuffer', 'SharedArrayBuffer'),
  isAsyncFunction: is('AsyncFunction', 'AsyncGeneratorFunction'),
  isBoxedPrimitive: is(
    'BigIntObject',
    'BooleanObject',
    'NumberObject',
    'StringObject',
    'SymbolObject',
  ),
  isExternal: is(),
  isGeneratorFunction: is('GeneratorFunction', 'AsyncGeneratorFunction'),
};
for (const kind of `ArgumentsObject ArrayBuffer BigIntObject BooleanObject DataView Date Map
  MapIterator ModuleNamespaceObject NativeError NumberObject Promise RegExp Set SetIterator
  StringObject TypedArray WeakMap WeakSet`.match(/\w+/g) ?? []) {
  types[`is${kind}`] = is(kind);
}

/** The columns that a terminal gives to text that is not all ASCII. */
function columnsOf(text: string): number {
  let columns = 0;
  for (const character of text) {
    if (character !== '\xad' && /[\p{Cc}\p{Cf}\p{Me}\p{Mn}\p{EMod}]/u.test(character)) continue;
    const wide = engine.isWideCharacter(character.codePointAt(0) ?? 0);
    columns += wide || /\p{Emoji_Presentation}/u.test(character) ? 2 : 1;
  }
  return columns;
}

const bindings: Record<string, object> = {
  config: { hasIntl: true },
  icu: { getStringWidth: columnsOf },
  util: {
    constants: { ALL_PROPERTIES: true, ONLY_ENUMERABLE: false, kPending: 0, kRejected: 2 },
    getConstructorName: (object: object) => engine.inspectClass(object),
    getOwnNonIndexProperties: (object: object, all: boolean) =>
      engine.inspectKeys(object, all, false),
    getPromiseDetails: (promise: object) => engine.inspectState(promise),
    getProxyDetails(value: object, withHandler: boolean) {
      if (!engine.isProxy(value)) return undefined;
      return withHandler ? engine.inspectState(value) : (unwrap(value) ?? null);
    },
    previewEntries(object: object, withKind = false) {
      const state = engine.inspectState(object);
      return withKind ? state : state?.[0];
    },
  },
};

export function invalidType(name: string, expected: string): TypeError {
  const error = new TypeError(`The "${name}" argument must be ${expected}.`);
  return Object.assign(error, { code: 'ERR_INVALID_ARG_TYPE' });
}

const modules: Record<string, unknown> = {
  buffer: {
    Buffer: {
      prototype: {
        hexSlice(this: Uint8Array, start: number, end: number) {
          return this.subarray(start, end).toHex();
        },
      },
    },
  },
  'internal/assert': (holds: boolean) => {
    if (!holds) throw new Error('The value could not be inspected');
  },
  'internal/bootstrap/realm': { BuiltinModule: { exists: () => true } },
  'internal/errors': {
    isStackOverflowError: (thrown: unknown) =>
      thrown instanceof RangeError &&
      peek(thrown, 'message') === 'Maximum call stack size exceeded',
  },
  'internal/util': {
    customInspectSymbol: CUSTOM,
    isError: (value: unknown) =>
      engine.inspectKind(value) === 'NativeError' ||
      (typeof value === 'object' && value !== null && isInstance(Error, value)),
    join: (texts: string[], separator: string) => texts.join(separator),
    // eslint-disable-next-line no-control-regex -- a colour starts with an escape
    removeColors: (text: string) => text.replace(/\x1b\[\d\d?m/g, ''),
  },
  'internal/util/types': types,
  'internal/validators': {
    kValidateObjectAllowArray: true,
    validateObject(value: unknown, name: string, mayBeArray = false) {
      if (typeof value !== 'object' || value === null || (Array.isArray(value) && !mayBeArray)) {
        throw invalidType(name, 'of type object');
      }
    },
    validateString(value: unknown, name: string) {
      if (typeof value !== 'string') throw invalidType(name, 'of type string');
    },
  },
};

const binding = (name: string): unknown => bindings[name];

export const node = loadInspect(primordials, binding, (id) => modules[id], hooks) as Inspect;

export const drawTable = loadTable(primordials, binding, () => node) as (
  heads: string[],
  columns: string[][],
) => string;
