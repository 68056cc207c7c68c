// Node's `process`. Most packages look at it as they load, so it loads nothing until it must.
// Node globals: global, process
import { Service } from '../../protocol/schema';
import { facts } from './node/facts';
import { inheritLazily } from './node/inherit';
import { type Method, lazily, lib, nodeError, requireFunction, wordsOf } from './node/lib';
import { newInput, newOutput, writeTo } from './node/stdio';

interface Process {
  env: Record<string, string | undefined>;
  _exiting: boolean;
  noDeprecation?: boolean;
  emit(name: string, ...args: unknown[]): boolean;
  on(name: string, listener: (warning: never) => void): void;
  emitWarning(...args: unknown[]): void;
  reallyExit(code: number): void;
}

const env = engine.newEnvironment();
const argv: string[] = [];
let given: Record<string, string> = {};

/**
 * A clone may be given other settings than its snapshot. The variables that the script added stay.
 * No deadline covers this, so it looks nothing up on `env` or `argv`, which could run the script.
 */
function applySettings(): void {
  const settings = engine.processSettings() ?? { env: {}, argv: [] };
  for (const name of Object.keys(given)) Reflect.deleteProperty(env, name);
  given = settings.env;
  for (const [name, value] of Object.entries(given)) engine.giveVariable(env, name, value);
  Reflect.defineProperty(argv, 'length', { value: 0 });
  [facts.execPath, ...settings.argv].forEach((value, index) => {
    Reflect.defineProperty(argv, index, {
      value,
      writable: true,
      enumerable: true,
      configurable: true,
    });
  });
}
applySettings();
engine.onProcessSettings(applySettings);

/** Until then, nothing can be listening. */
let isEmitter = false;
let exitCode: number | undefined;
let exitingAt = -1;
let capture: Method | null = null;

function setExitCode(code: unknown): void {
  const number =
    typeof code === 'string' && code !== '' && !isNaN(Number(code)) ? Number(code) : code;
  if (code !== undefined && code !== null)
    lib('internal/validators').validateInteger(number, 'code');
  exitCode = (number ?? undefined) as number | undefined;
}

function emitExit(): void {
  // A listener may have been stopped, and the exit with it.
  if (!process._exiting || exitingAt !== engine.stopCount()) {
    process._exiting = true;
    exitingAt = engine.stopCount();
    if (isEmitter) process.emit('exit', exitCode ?? 0);
  }
  engine.use('console', 'flush')();
}

const callOn = (name: string) => (target: Record<PropertyKey, unknown> | null | undefined) => {
  const method = target?.[Symbol.for(`nodejs.${name}`)] ?? target?.[name];
  if (typeof method === 'function') method.call(target);
};

const methods = {
  nextTick(callback: unknown, ...args: unknown[]): void {
    requireFunction(callback, 'callback');
    engine.nextTick(args.length === 0 ? callback : callback.bind(undefined, ...args));
  },

  exit(code?: unknown): void {
    if (code !== undefined) setExitCode(code);
    emitExit();
    process.reallyExit(exitCode ?? 0);
  },

  /** It ends the call and not the tenant, whose next call starts afresh. */
  reallyExit(code: number): void {
    process._exiting = false;
    exitCode = undefined;
    engine.hostFunction(Service.exit)(code | 0);
  },

  emitWarning(...args: unknown[]): void {
    lib('internal/process/warning').emitWarning(...args);
  },

  getBuiltinModule(id: unknown): unknown {
    if (typeof id !== 'string') throw nodeError('ERR_INVALID_ARG_TYPE', 'id', 'string', id);
    if (/^(?:sea|sqlite|test|test\/reporters)$/.test(id)) return undefined;
    return engine.use('node', 'builtin')(id.replace(/^node:/, ''));
  },

  setUncaughtExceptionCaptureCallback(callback: unknown): void {
    if (callback !== null) requireFunction(callback, 'fn');
    if (callback && capture) throw nodeError('ERR_UNCAUGHT_EXCEPTION_CAPTURE_ALREADY_SET');
    capture = callback;
    becomeEmitter();
  },

  hasUncaughtExceptionCaptureCallback: () => capture !== null,
  ref: callOn('ref'),
  unref: callOn('unref'),
};

export const process = Object.setPrototypeOf(
  { ...facts, ...methods, env, argv, _exiting: false },
  { constructor: Object.defineProperty(function () {}, 'name', { value: 'process' }) },
) as Process & typeof facts;
Object.defineProperties(process, {
  exitCode: { get: () => exitCode, set: setExitCode, enumerable: true },
  [Symbol.toStringTag]: { value: 'process', writable: true },
});
lazily({ stdin: newInput, stdout: () => newOutput(1), stderr: () => newOutput(2) }, process);

function printWarning(warning: Error & { code?: string; detail?: unknown }): void {
  if (!(warning instanceof Error)) return;
  if (warning.name === 'DeprecationWarning' && process.noDeprecation) return;
  const code = warning.code ? `[${warning.code}] ` : '';
  const text = typeof warning.toString === 'function' ? String(warning) : warning.message;
  const detail = typeof warning.detail === 'string' ? `\n${warning.detail}` : '';
  writeTo(2, `(node:${String(facts.pid)}) ${code}${text}${detail}\n`);
}

const OF_EMITTERS = wordsOf(`_events _eventsCount _maxListeners addListener emit eventNames
  getMaxListeners listenerCount listeners off on once prependListener prependOnceListener
  rawListeners removeAllListeners removeListener setMaxListeners`);

const becomeEmitter = inheritLazily(
  process,
  (key) => OF_EMITTERS.includes(key as string),
  () => lib('events'),
  (EventEmitter) => {
    EventEmitter.call(process);
    isEmitter = true;
    process.on('warning', printWarning);
    engine.onUncaught(handleUncaught);
  },
);

function handleUncaught(kind: string, value: unknown, promise: unknown): boolean {
  if (kind === 'handled') return process.emit('rejectionHandled', promise);
  if (kind === 'rejection' && process.emit('unhandledRejection', value, promise)) return true;
  const origin = kind === 'error' ? 'uncaughtException' : 'unhandledRejection';
  process.emit('uncaughtExceptionMonitor', value, origin);
  if (!capture) return process.emit('uncaughtException', value, origin);
  capture(value);
  return true;
}

engine.onExit((last) => {
  if (last) emitExit();
  else if (isEmitter) process.emit('beforeExit', exitCode ?? 0);
  return exitCode;
});

export const global = globalThis;
