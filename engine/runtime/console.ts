// The tenant's `console`. It formats here, where the time and the memory are the
// tenant's own, and hands the host a finished line.
// Globals: console
import inspect from 'object-inspect';
import { Service } from '../../protocol/schema';

type Level = 'log' | 'info' | 'debug' | 'warn' | 'error';
type Method = (...values: unknown[]) => void;

const MAX_LINE_LENGTH = 1 << 20;
const DIRECTIVE = /%[sdifjoOc%]/g;

function show(value: unknown): string {
  if (typeof value === 'string') return value;
  if (value instanceof Error && typeof value.stack === 'string') return value.stack;
  return inspect(value, { depth: 4 });
}

function substitute(directive: string, value: unknown): string {
  switch (directive) {
    case '%s':
      return show(value);
    case '%d':
      return show(typeof value === 'bigint' ? value : Number(value));
    case '%i':
      return show(typeof value === 'bigint' ? value : parseInt(String(value), 10));
    case '%f':
      return show(parseFloat(String(value)));
    case '%j':
      return JSON.stringify(value);
    case '%c':
      return '';
    default:
      return inspect(value, { depth: 4 });
  }
}

function format(values: unknown[]): string {
  const [first, ...rest] = values;
  if (typeof first !== 'string' || rest.length === 0) return values.map(show).join(' ');
  const head = first.replace(DIRECTIVE, (directive) => {
    if (directive === '%%') return '%';
    return rest.length === 0 ? directive : substitute(directive, rest.shift());
  });
  return [head, ...rest.map(show)].join(' ');
}

function createConsole(emit: (level: Level, line: string) => void): object {
  const counts = new Map<string, number>();
  const timers = new Map<string, number>();
  let indent = '';

  const printer =
    (level: Level): Method =>
    (...values) => {
      let line = format(values);
      if (indent !== '') line = line.replace(/^/gm, indent);
      const excess = line.length - MAX_LINE_LENGTH;
      if (excess > 0) {
        line = `${line.slice(0, MAX_LINE_LENGTH)}... ${String(excess)} more characters`;
      }
      emit(level, line);
    };
  const log = printer('log');
  const error = printer('error');
  const group: Method = (...values) => {
    if (values.length > 0) log(...values);
    indent += '  ';
  };
  const timeLog = (label = 'default', ...values: unknown[]): void => {
    const start = timers.get(label);
    if (start !== undefined) log('%s: %dms', label, Date.now() - start, ...values);
  };

  return {
    log,
    error,
    info: printer('info'),
    debug: printer('debug'),
    warn: printer('warn'),
    dir: (value: unknown): void => {
      log('%o', value);
    },
    table: (value: unknown): void => {
      log('%o', value);
    },
    trace: (...values: unknown[]): void => {
      error(`Trace: ${format(values)}${engine.frames()}`);
    },
    assert: (holds: unknown, ...values: unknown[]): void => {
      if (!holds)
        error(values.length > 0 ? `Assertion failed: ${format(values)}` : 'Assertion failed');
    },
    count: (label = 'default'): void => {
      const count = (counts.get(label) ?? 0) + 1;
      counts.set(label, count);
      log('%s: %d', label, count);
    },
    countReset: (label = 'default'): void => {
      counts.delete(label);
    },
    group,
    groupCollapsed: group,
    groupEnd: (): void => {
      indent = indent.slice(2);
    },
    time: (label = 'default'): void => {
      timers.set(label, Date.now());
    },
    timeLog,
    timeEnd: (label = 'default'): void => {
      timeLog(label);
      timers.delete(label);
    },
    // A tenant has no screen to clear.
    clear: (): void => undefined,
  };
}

export const console = createConsole(engine.hostFunction(Service.console));
