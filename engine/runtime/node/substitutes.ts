// What stands for those modules of Node's lib/ that would bring a second URL, Blob or EventTarget,
// or that are part of Node's event loop.
import { type Method, lib, refusing, webGlobals, wordsOf } from './lib';

/** The part `inspect` is large, and most modules use it only to word an error. So it loads when called. */
function inspectModule(): object {
  const exports: Record<string, Method> = {};
  const names = `format formatWithOptions getStringWidth identicalSequenceRange inspect
    stripVTControlCharacters`;
  for (const name of wordsOf(names)) {
    const forward: Method = (...args) =>
      (engine.use('inspect', name as 'inspect') as Method)(...args);
    exports[name] = Object.defineProperty(forward, 'name', { value: name });
  }
  const inspect = Object.assign(exports.inspect as Method, {
    custom: Symbol.for('nodejs.util.inspect.custom'),
  });
  const real = (): Record<string, unknown> => engine.use('inspect', 'inspect') as never;
  for (const key of ['colors', 'defaultOptions', 'styles']) {
    const set = (value: unknown): unknown => (real()[key] = value);
    Object.defineProperty(inspect, key, { get: () => real()[key], set });
  }
  return exports;
}

const isA = (name: string) => (value: unknown) => value instanceof (engine.global(name) as Method);

const WEB_STREAMS = `ByteLengthQueuingStrategy CompressionStream CountQueuingStrategy
  DecompressionStream ReadableByteStreamController ReadableStream ReadableStreamBYOBReader
  ReadableStreamBYOBRequest ReadableStreamDefaultController ReadableStreamDefaultReader
  TextDecoderStream TextEncoderStream TransformStream TransformStreamDefaultController
  WritableStream WritableStreamDefaultController WritableStreamDefaultWriter`;

const webStreams = (): object =>
  webGlobals(WEB_STREAMS, {
    isReadableStream: isA('ReadableStream'),
    isWritableStream: isA('WritableStream'),
  });

const symbols = (names: string): object =>
  Object.fromEntries(wordsOf(names).map((name) => [name, Symbol(name)]));

export const SUBSTITUTES: Record<string, (() => unknown) | undefined> = {
  _stream_duplex: () => lib('stream').Duplex,
  _stream_passthrough: () => lib('stream').PassThrough,
  _stream_readable: () => lib('stream').Readable,
  _stream_transform: () => lib('stream').Transform,
  _stream_writable: () => lib('stream').Writable,
  async_hooks: () => engine.use('node-async-hooks', 'asyncHooks'),
  console: () => engine.use('node-console', 'console'),
  perf_hooks: () => engine.use('node-extras', 'perfHooks')(),
  process: () => engine.use('node-process', 'process'),
  'stream/web': () => webGlobals(WEB_STREAMS),
  timers: () => engine.use('node-timers', 'timers'),

  'internal/abort_controller': () =>
    webGlobals('AbortController AbortSignal', {
      aborted: (signal: unknown, resource: unknown) =>
        engine.use('node-extras', 'aborted')(signal, resource),
      transferableAbortController: refusing('util', 'transferableAbortController'),
      transferableAbortSignal: refusing('util', 'transferableAbortSignal'),
    }),
  'internal/async_hooks': () => ({ symbols: symbols('owner_symbol') }),
  'internal/blob': () =>
    webGlobals('Blob', {
      isBlob: (value: unknown) => typeof value === 'object' && engine.use('blob', 'isBlob')(value),
      resolveObjectURL: (url: string) => engine.use('blob', 'resolveObjectURL')(url),
    }),
  'internal/console/global': () => engine.global('console'),
  'internal/encoding': () => webGlobals('TextDecoder TextEncoder'),
  'internal/event_target': () => ({
    ...symbols('kResistStopPropagation kWeakHandler'),
    isEventTarget: (value: unknown) => engine.use('events', 'isEventTarget')(value),
    listenersOf: (target: never, type: string) => engine.use('events', 'listenersOf')(target, type),
  }),
  'internal/file': () => webGlobals('File'),
  'internal/options': () => ({ getOptionValue: () => undefined }),
  'internal/process/task_queues': () => webGlobals('queueMicrotask'),
  'internal/timers': () => engine.use('node-timers', 'internalTimers'),
  'internal/util/inspect': inspectModule,
  'internal/v8/startup_snapshot': () => ({ namespace: { isBuildingSnapshot: () => false } }),
  'internal/webstreams/queuingstrategies': webStreams,
  'internal/webstreams/readablestream': webStreams,
  'internal/webstreams/writablestream': webStreams,
  'internal/worker': () => ({ ownsProcessState: false }),
  'internal/worker/js_transferable': () => ({
    ...symbols('kClone kDeserialize'),
    // eslint-disable-next-line @typescript-eslint/no-extraneous-class -- others extend it
    JSTransferable: class JSTransferable {},
    makeTransferable: (object: unknown) => object,
  }),
};
