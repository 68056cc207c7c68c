// The text of a call's arguments. Most calls have only primitives, and need no other part.
import { isObject } from '../shared/idl';

let defaults: { colors?: unknown; numericSeparator?: unknown } = {};

/** The inspect part gives its default options, two of which change how a primitive looks. */
export function followDefaults(options: object): void {
  defaults = options;
}

function show(value: unknown): string {
  if (typeof value === 'bigint') return `${String(value)}n`;
  return Object.is(value, -0) ? '-0' : String(value);
}

function substitute(letter: string, value: unknown): string {
  if (letter === 'c') return '';
  if (letter === 'j') return show(JSON.stringify(value));
  if (letter === 's' || (typeof value === 'bigint' && letter !== 'f')) return show(value);
  if (typeof value === 'symbol') return 'NaN';
  if (letter === 'd') return show(Number(value));
  return show(letter === 'i' ? parseInt(String(value)) : parseFloat(String(value)));
}

export function format(values: unknown[]): string {
  const first = values[0];
  const directives = typeof first === 'string' && values.length > 1 && first.includes('%');
  // `%o` and `%O` put a string in quotes.
  const quotes = directives && /%[oO]/.test(first);
  if (quotes || defaults.colors || defaults.numericSeparator || values.some(isObject)) {
    return engine.use('inspect', 'forConsole').format(values);
  }
  if (!directives) return values.map(show).join(' ');
  let next = 1;
  const head = first.replace(/%[sdifjc%]/g, (directive) => {
    if (directive === '%%') return '%';
    return next < values.length ? substitute(directive.slice(1), values[next++]) : directive;
  });
  return [head, ...values.slice(next).map(show)].join(' ');
}

/** As console.timeEnd prints it. */
export function formatDuration(ms: number): string {
  if (ms < 1000) return `${String(Number(ms.toFixed(3)))}ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(3)}s`;
  const seconds = ((ms % 60_000) / 1000).toFixed(3).padStart(6, '0');
  const minutes = String(Math.floor(ms / 60_000) % 60);
  const hours = Math.floor(ms / 3_600_000);
  return hours === 0
    ? `${minutes}:${seconds} (m:ss.mmm)`
    : `${String(hours)}:${minutes.padStart(2, '0')}:${seconds} (h:mm:ss.mmm)`;
}
