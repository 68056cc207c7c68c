// TypeScript to JavaScript, line for line, with no type checks.
import { transform } from 'sucrase';

export function transpile(name: string, source: string, toCommonJs: boolean): string {
  try {
    return transform(source, {
      transforms: toCommonJs ? ['typescript', 'imports'] : ['typescript'],
      disableESTransforms: true,
      preserveDynamicImport: true,
    }).code;
  } catch (error) {
    const { loc, message } = error as Error & { loc?: { line: number; column: number } };
    if (!loc) throw error;
    const failure = new SyntaxError(message.replace(/ \(\d+:\d+\)$/, ''));
    failure.stack = `${String(failure)}\n    at ${[name, loc.line, loc.column].join(':')}`;
    throw failure;
  }
}
