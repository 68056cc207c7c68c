// From what the host sends to something that V8 has compiled.
import { callPrivate } from '../shared/private';
import { type Entry, entryOfValue } from './entry';
import type { Unit } from './fetch';
import { compileWasm } from './wasm';

// What V8 says of a module's syntax outside a module.
const MODULE_SYNTAX =
  /import statement outside|token 'export'|'import\.meta' outside|^await is only/;
/** At the start of a line, which does not continue a string. */
const MODULE_STATEMENT = /(?:^|[^\\\r]\r?\n)(?:export (?:default |\{)|import (?:\{|\w+ from ))/;

/** `jsx` is the JSON of the compiler options that apply to a file with JSX. */
export function sourceOf(unit: Unit, jsx?: string): string {
  const { name, source, format, typescript, lineOffset = 0 } = unit;
  if (!typescript && jsx === undefined) return source;
  const result = callPrivate(
    'typescript',
    'transpile',
    source,
    format === 'commonjs',
    typescript,
    jsx,
  );
  if (typeof result === 'string') return result;
  const [message, line, column] = result;
  const failure = new SyntaxError(message);
  failure.stack = `${String(failure)}\n    at ${[name, line + lineOffset, column].join(':')}`;
  throw failure;
}

const offsetsOf = ({ lineOffset = 0 }: Unit): Offsets => [lineOffset, 0];

export function runScript(unit: Unit): unknown {
  const source = sourceOf(unit, unit.jsx ? '[]' : undefined);
  return engine.runScript(unit.name, source, unit.cache, offsetsOf(unit));
}

/**
 * Whether the text has a statement that only a module can have. Finding that out by compiling it as
 * CommonJS takes a second parse and an error. A line may be in a template or a comment only if it has
 * that construct's marks on both sides, and then this says no.
 */
function isSurelyModule(source: string): boolean {
  const at = source.search(MODULE_STATEMENT);
  if (at < 0) return false;
  const isBetween = (open: string, close: string): boolean =>
    source.lastIndexOf(open, at) >= 0 && source.includes(close, at);
  return !isBetween('`', '`') && !isBetween('/*', '*/');
}

/** Calls `compile` with the unit's format, or else with the first that fits its syntax. */
export function withFormat<T>(
  { format, source, typescript, jsx }: Unit,
  compile: (format: Unit['format']) => T,
): T {
  if (format !== 'detect') return compile(format);
  // TypeScript's imports may be of types alone, and JSX has text of its own.
  if (!typescript && !jsx && isSurelyModule(source)) return compile('module');
  try {
    return compile('commonjs');
  } catch (first) {
    if (!(first instanceof SyntaxError)) throw first;
    try {
      return compile('module');
    } catch (second) {
      throw MODULE_SYNTAX.test(first.message) ? second : first;
    }
  }
}

function parseJson(name: string, source: string): Entry {
  try {
    return { ...entryOfValue(name, JSON.parse(source)), isJson: true };
  } catch (error) {
    throw new SyntaxError(`${name}: ${(error as Error).message}`);
  }
}

export function compile(unit: Unit, jsx?: string): Entry {
  const { name, cache } = unit;
  if (unit.format === 'wasm') return compileWasm(name, Uint8Array.fromBase64(unit.source));
  if (unit.format === 'json') return parseJson(name, unit.source);
  const source = sourceOf(unit, jsx);
  return withFormat<Entry>(unit, (format) =>
    format === 'module'
      ? { name, source, record: engine.compileModule(name, source, cache, offsetsOf(unit)) }
      : { name, source, body: engine.compileCommonJs(name, source, cache, offsetsOf(unit)) },
  );
}
