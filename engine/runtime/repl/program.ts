// The top level of a REPL input: its imports, exports, declarations and last value.
import type * as ast from 'acorn';
import type { Parsed } from './parser';
import { HOOKS, Rewriter, callOf, eachName } from './rewriter';
import { StatementWalker } from './statements';

/** With no `imported`, it is the namespace. One that `mayBeType` need not exist. */
export type Binding = [local: string, imported: string | undefined, mayBeType: boolean];
export type Import = [specifier: string, attributes: string[], bindings: Binding[]];

/**
 * `script` gives a function of the hooks. `vars` must exist before that is called. `assigned` has the
 * globals that it may assign to, and if it `isOpaque` there may be others.
 */
export type Rewritten = [
  script: string,
  vars: string[],
  imports: Import[],
  assigned: string[],
  isOpaque: boolean,
];

type Statement = ast.Program['body'][number];
type Declared = Statement | ast.ExportDefaultDeclaration['declaration'];

/** With these, code can assign to a global in ways that its syntax does not show. */
const OPAQUE = ['eval', 'Function', 'globalThis', 'global', 'self'];

const nameOf = (node: ast.Identifier | ast.Literal): string =>
  node.type === 'Identifier' ? node.name : String(node.value);

const withoutExport = (node: Statement): Declared =>
  ('declaration' in node ? node.declaration : undefined) ?? node;

function lexicalsOf(body: Statement[]): Set<string> {
  const names = new Set<string>();
  for (const node of body.map(withoutExport)) {
    if (node.type === 'ClassDeclaration' && node.id) names.add(node.id.name);
    else if (node.type === 'ImportDeclaration') {
      for (const { local } of node.specifiers) names.add(local.name);
    } else if (node.type === 'VariableDeclaration' && node.kind !== 'var') {
      for (const { id } of node.declarations) eachName(id, ({ name }) => names.add(name));
    }
  }
  return names;
}

/** An enum arrives as `var E; (function (E) {…})(E || (E = {}));`. Returns that E. */
function enumOf(node: Declared, next: Statement | undefined): string | undefined {
  if (node.type !== 'VariableDeclaration' || next?.type !== 'ExpressionStatement') return undefined;
  const [only, more] = node.declarations;
  const argument = next.expression.type === 'CallExpression' && next.expression.arguments[0];
  if (!argument || argument.type !== 'LogicalExpression' || more || only?.init) return undefined;
  const name = argument.left.type === 'Identifier' ? argument.left.name : undefined;
  return only?.id.type === 'Identifier' && only.id.name === name ? name : undefined;
}

/** `typescript` is the text that `parsed` was made from, if that had types. */
export function rewrite(
  parsed: Parsed,
  typescript: string | undefined,
  offered: string[],
  isStoppable: boolean,
): Rewritten {
  const { program, mentions } = parsed;
  let { text } = parsed;
  for (const { start } of parsed.metas) {
    text = text.slice(0, start) + HOOKS + text.slice(start + HOOKS.length);
  }
  const rewriter = new Rewriter({ ...parsed, text });
  const { edits, names, vars } = rewriter;
  const isStrict = program.body.some(
    (node) => 'directive' in node && node.directive === 'use strict',
  );
  const lexicals = lexicalsOf(program.body);
  const walker = new StatementWalker(rewriter, isStrict, lexicals, isStoppable && parsed.awaits);
  const imports: Import[] = [];

  const bindingOf = (node: ast.ImportDeclaration['specifiers'][number]): Binding => {
    const { name } = node.local;
    if (node.type === 'ImportNamespaceSpecifier') return [name, undefined, false];
    const isUnused = mentions.get(name)?.length === 1;
    const mayBeType = isUnused && (typescript?.split(name).length ?? 0) > 2;
    return [name, node.type === 'ImportSpecifier' ? nameOf(node.imported) : 'default', mayBeType];
  };

  // A function is defined before the rest runs, wherever it is written.
  const last = program.body.findLast((statement) => {
    const { type } = withoutExport(statement);
    return type !== 'FunctionDeclaration' && type !== 'EmptyStatement';
  });
  let enumBody: Statement | undefined;
  for (const [index, statement] of program.body.entries()) {
    const node = withoutExport(statement);
    if (node !== statement) edits.replace(statement.start, node.start, ';');
    const enumName = typescript && enumOf(node, program.body[index + 1]);
    if (enumName) {
      // Two enums of one name are merged, but not with that of an earlier input.
      const fresh = names.has(enumName) ? ';' : `${HOOKS}.let({${enumName}:void 0});`;
      edits.replace(node.start, node.end, fresh);
      names.add(enumName);
      enumBody = program.body[index + 1];
    } else if (node.type === 'VariableDeclaration' && /^(?:let|const)$/.test(node.kind)) {
      rewriter.lexical(node);
    } else if (node.type === 'ClassDeclaration' && node.id) rewriter.class(node);
    else if (node.type === 'FunctionDeclaration' && node.id) rewriter.function(node);
    else if (statement.type === 'ExportDefaultDeclaration') {
      edits.insert(node.start, `${callOf(statement === last ? 'export' : 'var')}{default:`);
      rewriter.close(statement, node.end, '})');
    } else if (/^(?:Import|Export\w+)Declaration$/.test(node.type)) {
      const { source, attributes, specifiers } = node as ast.ImportDeclaration;
      edits.replace(node.start, node.end, ';');
      if (!(source as unknown)) continue;
      const pairs = attributes.flatMap(({ key, value }) => [nameOf(key), nameOf(value)]);
      const bindings = node.type === 'ImportDeclaration' ? specifiers.map(bindingOf) : [];
      imports.push([nameOf(source), pairs, bindings]);
    } else walker.walk(node as ast.Statement, statement === last && statement !== enumBody);
  }

  const isFree = (name: string): boolean =>
    mentions.has(name) && ![names, vars, lexicals, parsed.assigned].some((each) => each.has(name));
  const given = offered.filter(isFree);
  const head = [
    `${parsed.awaits ? 'async ' : ''}${HOOKS}=>{`,
    isStrict ? '"use strict";' : ';',
    given.length > 0 ? `let{${given.join()}}=${HOOKS}.commonJs();` : '',
    ...rewriter.hoisted,
  ];
  const isOpaque = OPAQUE.some((name) => mentions.has(name));
  const assigned = [...parsed.assigned, ...vars, ...(isOpaque ? lexicals : [])];
  // The line in which TypeScript says how it has moved columns counts only at the end.
  const [moved = ''] = (typescript && /\n\/\/# moved=.*$/.exec(text)) || [];
  return [edits.apply(head.join(''), `\n}${moved}`), [...vars], imports, assigned, isOpaque];
}
