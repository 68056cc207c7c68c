// From what the host sends to something that V8 can compile.
import type { SourceUnit } from '../../../protocol/modules';
import { callPrivate } from '../shared/private';

export type Unit = SourceUnit<CodeCache>;

// What V8 says of a module's syntax outside a module.
const MODULE_SYNTAX =
  /import statement outside|token 'export'|'import\.meta' outside|^await is only/;

export function sourceOf({ name, source, format, typescript }: Unit): string {
  if (!typescript) return source;
  const result = callPrivate('typescript', 'transpile', source, format === 'commonjs');
  if (typeof result === 'string') return result;
  const [message, line, column] = result;
  const failure = new SyntaxError(message);
  failure.stack = `${String(failure)}\n    at ${[name, line, column].join(':')}`;
  throw failure;
}

/** Calls `compile` with the unit's format, or else with the first that fits its syntax. */
export function withFormat<T>({ format }: Unit, compile: (format: Unit['format']) => T): T {
  if (format !== 'detect') return compile(format);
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
