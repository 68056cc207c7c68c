// What `internalBinding(name)` gives Node's lib/, in place of Node's C++. Those that few scripts
// need are in the part node-extras.
import { bufferBinding, transcode } from './buffer';
import { type Method, lazily, lib, webGlobals, wordsOf } from './lib';
import { stringDecoderBinding } from './string-decoder';

const TYPES = wordsOf(`ArgumentsObject ArrayBuffer AsyncFunction BigIntObject BooleanObject DataView
  Date External Float16Array GeneratorFunction GeneratorObject Map MapIterator ModuleNamespaceObject
  NativeError NumberObject Promise Proxy RegExp Set SetIterator SharedArrayBuffer StringObject
  SymbolObject WeakMap WeakSet`);

function typesBinding(): object {
  const binding: Record<string, (value: unknown) => boolean> = {};
  TYPES.forEach((name, type) => {
    binding[`is${name}`] = (value) => engine.isOfType(value, type);
  });
  const buffer = TYPES.indexOf('ArrayBuffer');
  const shared = TYPES.indexOf('SharedArrayBuffer');
  binding.isAnyArrayBuffer = (value) =>
    engine.isOfType(value, buffer) || engine.isOfType(value, shared);
  const boxes = wordsOf('BigInt Boolean Number String Symbol').map((name) =>
    TYPES.indexOf(`${name}Object`),
  );
  binding.isBoxedPrimitive = (value) => boxes.some((type) => engine.isOfType(value, type));
  return binding;
}

const ONLY_ENUMERABLE = 2;

const utilBinding = (): object => ({
  constants: { ALL_PROPERTIES: 0, ONLY_ENUMERABLE, SKIP_SYMBOLS: 16 },
  privateSymbols: { untransferable_object_private_symbol: Symbol('untransferable') },
  getOwnNonIndexProperties: (object: object, filter: number) =>
    engine
      .inspectKeys(object, (filter & ONLY_ENUMERABLE) === 0, false)
      .filter((key) => filter < 16 || typeof key === 'string'),
  isArrayBufferDetached: (buffer: ArrayBuffer) => buffer.detached,
  // So that `new Buffer()` does not warn.
  isInsideNodeModules: () => true,
  keepAsyncContext: (callback: Method) =>
    engine.asyncContext() === undefined
      ? callback
      : engine.use('node-async-hooks', 'AsyncLocalStorage').bind(callback),
  previewEntries(object: object, saysIfKeyed?: boolean) {
    const state = engine.inspectState(object);
    return saysIfKeyed ? state : state?.[0];
  },
  parseEnv: (text: string) => engine.use('node-extras', 'parseEnv')(text),
});

const bare = <T extends object>(table: T): T => Object.setPrototypeOf(table, null) as T;

function osConstants(): object {
  const all = lib('data/os');
  for (const table of [all.dlopen, all.errno, all.priority, all.signals]) bare(table);
  Object.freeze(all.signals);
  return bare(all);
}

const internal = (id: string): unknown => engine.use('node', 'internal')(id);

let zlib: { constants: object } | undefined;
const zlibBinding = (): { constants: object } =>
  (zlib ??= engine.use('node-zlib', 'makeBinding')() as { constants: object });

const extra = (name: keyof Parts['node-extras']['bindings']) => (): object =>
  engine.use('node-extras', 'bindings')[name]();

export const BINDINGS: Record<string, (() => object) | undefined> = {
  assert: extra('assert'),
  buffer: bufferBinding,
  config: () => ({ hasIntl: true, hasInspector: false }),
  constants: () =>
    lazily({
      crypto: () => engine.use('node-crypto', 'constants'),
      fs: () => bare(lib('data/fs')),
      os: osConstants,
      zlib: () => zlibBinding().constants,
    }),
  credentials: () => ({
    safeGetenv: (name: string) => engine.use('node-process', 'process').env[name],
  }),
  crypto: () => engine.use('node-crypto', 'makeBinding')(internal),
  encoding_binding: extra('url'),
  errors: () => ({
    triggerUncaughtException(error: unknown) {
      engine.report(error);
    },
  }),
  icu: () => ({ transcode, icuErrName: () => 'U_ILLEGAL_ARGUMENT_ERROR' }),
  messaging: () => webGlobals('DOMException'),
  os: extra('os'),
  stream_wrap: () => ({}),
  string_decoder: stringDecoderBinding,
  trace_events: () => ({ trace: () => undefined }),
  types: typesBinding,
  url: extra('url'),
  util: utilBinding,
  uv: () => ({ getErrorMap: () => new Map(lib('data/errors')) }),
  web_streams: extra('webStreams'),
  zlib: zlibBinding,
};
