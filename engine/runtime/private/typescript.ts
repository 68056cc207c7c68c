// TypeScript to JavaScript, line for line, with no type checks.
import { transform } from 'sucrase';
import { parse } from 'sucrase/dist/esm/parser/index.js';

const NAMESPACE = /\b(?:namespace|module)[ \t]+[^\s{]+\s*\{/;
const VALUES = ['class', 'const', 'enum', 'function', 'let', 'var'];

/** Sucrase takes every namespace for a type, and would drop its values in silence. */
function refuseValuesInNamespaces(source: string): void {
  if (!NAMESPACE.test(source)) return;
  const { tokens } = parse(source, false, true, false);
  const words = tokens.map(({ start, end }) => source.slice(start, end));
  const blocks: string[] = [];
  let next = 'other';
  for (const [i, { start, isType }] of tokens.entries()) {
    const [word = '', declared] = [words[i], words[i - 1] === 'declare'];
    if (word === '{' || word === '${') {
      blocks.push(blocks.at(-1) === 'ambient' ? 'ambient' : next);
      next = 'other';
    } else if (word === '}') {
      blocks.pop();
    } else if (isType && /^(?:namespace|module|global)$/.test(word)) {
      if (declared) next = 'ambient';
      else if (/^[\p{ID_Start}$_]/u.test(words[i + 1] ?? '')) next = 'namespace';
    } else if (isType && !declared && blocks.at(-1) === 'namespace' && VALUES.includes(word)) {
      const lines = source.slice(0, start).split('\n');
      throw Object.assign(new Error('A namespace can hold only types; use a module for values'), {
        loc: { line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 },
      });
    }
  }
}

/** Returns the JavaScript, or else the syntax error. */
export function transpile(
  source: string,
  toCommonJs: boolean,
): string | [message: string, line: number, column: number] {
  try {
    const { code } = transform(source, {
      transforms: toCommonJs ? ['typescript', 'imports'] : ['typescript'],
      disableESTransforms: true,
      preserveDynamicImport: true,
    });
    refuseValuesInNamespaces(source);
    return code;
  } catch (error) {
    const { loc, message } = error as Error & { loc?: { line: number; column: number } };
    if (!loc) throw error;
    return [message.replace(/ \(\d+:\d+\)$/, ''), loc.line, loc.column];
  }
}
