// Decides whether a REPL input is JavaScript or TypeScript, and rewrites it. See ../repl/rewriter.ts.
import { type Failure, type Parsed, further, parse } from '../repl/parser';
import { type Rewritten, rewrite } from '../repl/program';
import { HOOKS } from '../repl/rewriter';
import type { transpile } from './typescript';

type Refused = [message: string, line: number, column: number, incomplete: boolean];

/** As in `f<T>(x)`, which is also two comparisons. */
const TYPE_ARGUMENTS = /[^=]>[(`]/;

function typeOfGlobal(name: string): unknown {
  try {
    return engine.runScript('donky:repl', `typeof ${name}`, undefined);
  } catch {
    return 'undefined';
  }
}

function withoutTypes(source: string, jsx: boolean): string | Failure {
  // JavaScript that is valid never loads this part.
  const action = engine.usePrivate('typescript', 'transpile') as typeof transpile;
  const result = action(source, false, true, jsx ? '[]' : undefined, true);
  if (typeof result === 'string') return result;
  const [message, line, column] = result;
  const lines = source.split('\n');
  const atEnd = line >= lines.length && column > (lines.at(-1)?.length ?? 0);
  const incomplete = atEnd || /^Unterminated (?:comment|template|JSX)/.test(message);
  if (!message.startsWith('Unexpected token')) return { message, line, column, incomplete };
  const [token = ''] = /^(?:[\w$]{1,80}|.)/u.exec(lines[line - 1]?.slice(column - 1) ?? '') ?? [];
  const named = atEnd
    ? 'Unexpected end of input'
    : message.replace('token', () => `token '${token}'`);
  return { message: named, line, column, incomplete };
}

function parseTypeScript(source: string, jsx: boolean): Parsed | Failure {
  const text = withoutTypes(source, jsx);
  if (typeof text === 'string') return parse(text);
  // The compiler takes an object that starts a statement for a block, unless something comes first.
  const brace = [...source.matchAll(/(?<=^|; *)\{/gm)].at(-1)?.index;
  if (brace === undefined) return text;
  const mark = `${HOOKS},`;
  const marked = withoutTypes(source.slice(0, brace) + mark + source.slice(brace), jsx);
  if (typeof marked === 'string') return parse(marked.replace(mark, ''));
  const isMoved = marked.line === source.slice(0, brace).split('\n').length;
  return further(text, { ...marked, column: marked.column - (isMoved ? mark.length : 0) });
}

/** Whether the names that only `javascript` has, between `<` and `>`, could not be compared. */
function meansTypes(javascript: Parsed, typescript: Parsed): boolean {
  const imported = javascript.program.body.flatMap((node) =>
    node.type === 'ImportDeclaration' ? node.specifiers.map(({ local }) => local.name) : [],
  );
  return [...javascript.mentions].some(([name, offsets]) => {
    if (offsets.length <= (typescript.mentions.get(name)?.length ?? 0)) return false;
    if (javascript.variables.has(name)) return imported.includes(name) && /^[A-Z]/.test(name);
    if (javascript.assigned.has(name)) return false;
    const type = typeOfGlobal(name);
    return (
      type === 'undefined' || type === 'function' || (type === 'object' && /^[A-Z]/.test(name))
    );
  });
}

/**
 * `language` is that of the filename, and settles what is valid in both. `offered` has the names of
 * CommonJS that the input may be given, with commas between.
 */
export function compileInput(
  input: string,
  language: 'js' | 'jsx' | 'ts' | 'tsx',
  offered: string,
  isStoppable: boolean,
): Rewritten | Refused {
  const [typescript, jsx] = [language.startsWith('ts'), language.endsWith('x')];
  const source = input.replace(/^#!/, '//');
  const plain = parse(source);
  let chosen = plain;
  // TypeScript would take a function that has no body yet for an overload, and drop it.
  const lacksBody = 'message' in plain && plain.incomplete && source.trimEnd().endsWith(')');
  if (!lacksBody && ('message' in plain || typescript || TYPE_ARGUMENTS.test(source))) {
    const typed = parseTypeScript(source, jsx);
    if ('message' in typed) chosen = 'message' in plain ? further(plain, typed) : plain;
    else if ('message' in plain || typescript || meansTypes(plain, typed)) chosen = typed;
  }
  if ('message' in chosen) return [chosen.message, chosen.line, chosen.column, chosen.incomplete];
  return rewrite(chosen, chosen === plain ? undefined : source, offered.split(','), isStoppable);
}
