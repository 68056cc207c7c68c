// The tenant's `console`. It formats here, where the time and the memory are the
// tenant's own, and hands the host a finished line.
// Globals: console
import { format, formatDuration } from './console/format';
import { type Level, writeLine } from './console/output';
import { toText } from './shared/idl';

export { followDefaults } from './console/format';
export { flush, watchOutput, write } from './console/output';

const counts = new Map<string, number>();
const timers = new Map<string, number>();
let indent = '';

function print(level: Level, text: string): void {
  writeLine(level, text, indent);
}

function group(values: unknown[]): void {
  if (values.length > 0) print('log', format(values));
  indent += '  ';
}

function printTime(method: string, label: string, values: unknown[]): void {
  engine.showInConsole(method, [label, ...values]);
  const start = timers.get(label);
  if (start === undefined)
    print('warn', `Warning: No such label '${label}' for console.${method}()`);
  else print('log', format(['%s: %s', label, formatDuration(engine.now() - start), ...values]));
}

// Web IDL wants each method's `length` to be 0, so each parameter has a default.
const methods = {
  log(...values: unknown[]): void {
    engine.showInConsole('log', values);
    print('log', format(values));
  },
  info(...values: unknown[]): void {
    engine.showInConsole('info', values);
    print('info', format(values));
  },
  debug(...values: unknown[]): void {
    engine.showInConsole('debug', values);
    print('debug', format(values));
  },
  warn(...values: unknown[]): void {
    engine.showInConsole('warn', values);
    print('warn', format(values));
  },
  error(...values: unknown[]): void {
    engine.showInConsole('error', values);
    print('error', format(values));
  },
  dir(value: unknown = undefined, options?: unknown): void {
    engine.showInConsole('dir', [value]);
    print('log', engine.use('inspect', 'forConsole').dir(value, options));
  },
  dirxml(...values: unknown[]): void {
    engine.showInConsole('dirxml', values);
    print('log', format(values));
  },
  table(data: unknown = undefined, columns?: unknown): void {
    engine.showInConsole('table', columns === undefined ? [data] : [data, columns]);
    print('log', engine.use('inspect', 'forConsole').table(data, columns));
  },
  trace(...values: unknown[]): void {
    engine.showInConsole('trace', values);
    const message = format(values);
    print('error', `Trace${message && ': '}${message}${engine.frames()}`);
  },
  assert(holds: unknown = false, ...values: unknown[]): void {
    if (holds) return;
    engine.showInConsole('assert', [false, ...values]);
    const head = typeof values[0] === 'string' ? `: ${values.shift() as string}` : '';
    print('warn', format([`Assertion failed${head}`, ...values]));
  },
  count(label: unknown = 'default'): void {
    const name = toText(label);
    const count = (counts.get(name) ?? 0) + 1;
    counts.set(name, count);
    const line = `${name}: ${String(count)}`;
    // V8's own counts start again when memory is short.
    engine.showInConsole('log', [line]);
    print('log', line);
  },
  countReset(label: unknown = 'default'): void {
    const name = toText(label);
    if (counts.delete(name)) return;
    const warning = `Count for '${name}' does not exist`;
    engine.showInConsole('warn', [warning]);
    print('warn', `Warning: ${warning}`);
  },
  group(...values: unknown[]): void {
    engine.showInConsole('group', values);
    group(values);
  },
  groupCollapsed(...values: unknown[]): void {
    engine.showInConsole('groupCollapsed', values);
    group(values);
  },
  groupEnd(): void {
    engine.showInConsole('groupEnd', []);
    indent = indent.slice(2);
  },
  time(label: unknown = 'default'): void {
    const name = toText(label);
    engine.showInConsole('time', [name]);
    if (!timers.has(name)) timers.set(name, engine.now());
    else print('warn', `Warning: Label '${name}' already exists for console.time()`);
  },
  timeLog(label: unknown = 'default', ...values: unknown[]): void {
    printTime('timeLog', toText(label), values);
  },
  timeEnd(label: unknown = 'default'): void {
    const name = toText(label);
    printTime('timeEnd', name, []);
    timers.delete(name);
  },
  clear(): void {
    engine.showInConsole('clear', []);
  },
  // A debugger starts and stops its own profiles.
  profile: (): void => undefined,
  profileEnd: (): void => undefined,
  timeStamp: (): void => undefined,
};

// The Console standard gives it an empty object as its prototype.
export const console: object = Object.defineProperty(
  Object.setPrototypeOf(methods, {}) as object,
  Symbol.toStringTag,
  { value: 'console', configurable: true },
);
