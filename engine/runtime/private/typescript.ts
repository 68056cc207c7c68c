// TypeScript and JSX to JavaScript, with no type checks.
import stripComments from 'strip-json-comments';
import type { Options, Transform } from 'sucrase';
import { parse } from 'sucrase/dist/esm/parser/index.js';
import { transformInPlace } from '../typescript/transform';

const NAMESPACE = /\b(?:namespace|module)[ \t]+[^\s{]+\s*\{/;
const VALUES = ['class', 'const', 'enum', 'function', 'let', 'var'];

/** Sucrase takes every namespace for a type, and would drop its values in silence. */
function refuseValuesInNamespaces(source: string, jsx: boolean): void {
  if (!NAMESPACE.test(source)) return;
  const { tokens } = parse(source, jsx, true, false);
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

type JsxOptions = Partial<
  Record<'jsx' | 'jsxImportSource' | 'jsxFactory' | 'jsxFragmentFactory', string>
>;

/** Gives the JSON of a tsconfig.json's `compilerOptions`, and the files that it extends. */
export function readConfig(name: string, text: string): [options: string, parents: string[]] {
  try {
    const config = JSON.parse(stripComments(text, { trailingCommas: true }).trim() || '{}') as {
      compilerOptions?: object;
      extends?: unknown;
    };
    return [
      JSON.stringify(config.compilerOptions ?? {}),
      [config.extends ?? []].flat().map(String),
    ];
  } catch (error) {
    throw new SyntaxError(`${name}: ${(error as Error).message}`);
  }
}

/** A comment such as `@jsx h` goes before the configuration, whose nearest file is first. */
function jsxOptionsFor(source: string, configs: string): Partial<Options> {
  const config = Object.assign({}, ...(JSON.parse(configs) as object[]).reverse()) as JsxOptions;
  const pragma = (name: string): string | undefined =>
    new RegExp(`(?:\\*|//)\\s*@${name}\\s+([^\\s*]+)`).exec(source)?.[1];
  const factory = pragma('jsx') ?? config.jsxFactory;
  const from = pragma('jsxImportSource') ?? config.jsxImportSource;
  const classic = (): boolean => {
    if (pragma('jsxRuntime')) return pragma('jsxRuntime') === 'classic';
    if (pragma('jsx') ?? pragma('jsxImportSource')) return pragma('jsx') !== undefined;
    if (config.jsx?.startsWith('react')) return !config.jsx.startsWith('react-jsx');
    return from === undefined && (factory !== undefined || /\bReact\b/.test(source));
  };
  return {
    production: true,
    jsxRuntime: classic() ? 'classic' : 'automatic',
    jsxImportSource: from ?? 'react',
    jsxPragma: factory ?? 'React.createElement',
    jsxFragmentPragma: pragma('jsxFrag') ?? config.jsxFragmentFactory ?? 'React.Fragment',
  };
}

/** Returns the JavaScript, or else the syntax error. With `jsx`, a list of configurations, it takes JSX. */
export function transpile(
  source: string,
  toCommonJs: boolean,
  typescript: boolean,
  jsx: string | undefined,
  keepUnusedImports = false,
): string | [message: string, line: number, column: number] {
  const wanted = { typescript, jsx: jsx !== undefined, imports: toCommonJs };
  const options = jsx === undefined ? {} : jsxOptionsFor(source, jsx);
  // Sucrase would add an `import`, and so make an ES module of a CommonJS one.
  wanted.imports ||=
    options.jsxRuntime === 'automatic' &&
    /^\s*(?:module\.)?exports\b/m.test(source) &&
    !/^\s*(?:import|export)\b/m.test(source);
  try {
    const code = transformInPlace(source, {
      ...options,
      transforms: (Object.keys(wanted) as (keyof typeof wanted & Transform)[]).filter(
        (name) => wanted[name],
      ),
      disableESTransforms: true,
      preserveDynamicImport: true,
      keepUnusedImports,
    });
    if (typescript) refuseValuesInNamespaces(source, wanted.jsx);
    return code;
  } catch (error) {
    const { loc, message } = error as Error & { loc?: { line: number; column: number } };
    if (!loc) throw error;
    return [message.replace(/ \(\d+:\d+\)$/, ''), loc.line, loc.column];
  }
}
