// Turns one REPL input into the body of a function that declares no variable of its own.
//
// A script's `let` can be declared only once, stays unusable if its initializer throws, and cannot
// be beside `await`. V8's REPL mode allows the `await`, but neither a change of kind nor a filename,
// and still loses the name. So each declaration becomes a call that defines a global, and every use
// of the name, in this input or any other, is left to find that global:
//
//     const a = 1, { b } = c;     $$repl.const({a: 1}), ({ b: $$repl.into("const").b } = c);
//     function f() {}             function $$repl0(){return{f: function f() {}}}, called first
//     a + b                       $$repl.keep(a + b)
//
// The text of a nested function is never changed. hooks.ts is what `$$repl` has.
import type * as ast from 'acorn';
import { Edits } from './edits';
import type { Parsed } from './parser';

/** It is as long as `import`, which it replaces in `import.meta`. */
export const HOOKS = '$$repl';

/**
 * The start of a call. Without the brackets, V8 would name anonymous functions among the arguments
 * after the hook, and without the zero it could continue the line before.
 */
export const callOf = (hook: string): string => ` 0,(${HOOKS}.${hook})(`;

/** A literal's `__proto__` would set its prototype. */
const keyOf = (name: string): string => (name === '__proto__' ? '["__proto__"]' : name);

function isFunction(node: ast.Expression): boolean {
  if (node.type === 'ParenthesizedExpression') return isFunction(node.expression);
  return /^(?:ArrowFunction|Function|Class)Expression$/.test(node.type);
}

/** Calls `visit` for each name that `pattern` binds, with its default, and whether it is a key too. */
export function eachName(
  pattern: ast.Pattern | ast.AssignmentProperty | null,
  visit: (id: ast.Identifier, fallback: ast.Expression | undefined, isKey: boolean) => void,
  isKey = false,
): void {
  if (pattern?.type === 'Identifier') visit(pattern, undefined, isKey);
  else if (pattern?.type === 'Property') eachName(pattern.value, visit, pattern.shorthand);
  else if (pattern?.type === 'RestElement') eachName(pattern.argument, visit);
  else if (pattern?.type === 'ArrayPattern')
    for (const each of pattern.elements) eachName(each, visit);
  else if (pattern?.type === 'ObjectPattern')
    for (const each of pattern.properties) eachName(each, visit);
  else if (pattern?.type === 'AssignmentPattern') {
    if (pattern.left.type === 'Identifier') visit(pattern.left, pattern.right, isKey);
    else eachName(pattern.left, visit);
  }
}

export class Rewriter {
  readonly edits: Edits;
  /** Calls that define the functions, which must run before the rest. */
  readonly hoisted: string[] = [];
  readonly vars = new Set<string>();
  /** The top level's other names. */
  readonly names = new Set<string>();

  constructor(private readonly parsed: Parsed) {
    this.edits = new Edits(parsed.text);
  }

  /** A statement that no longer ends as it did must not run into the next. */
  close(node: ast.Node, offset: number, text: string): void {
    this.edits.insert(offset, this.parsed.text[node.end - 1] === ';' ? text : `${text};`);
  }

  lexical(node: ast.VariableDeclaration): void {
    const { edits } = this;
    const { kind, declarations } = node;
    // Spaces would let a bracket continue the line before.
    edits.replace(node.start, node.start + kind.length, ';');
    for (const { id, init, start, end } of declarations) {
      eachName(id, ({ name }) => this.names.add(name));
      if (id.type === 'Identifier') {
        const opening = `${callOf(kind)}{${keyOf(id.name)}:${init ? '' : 'void 0'}`;
        edits.replace(start, init?.start ?? end, opening);
        edits.insert(end, '})');
        continue;
      }
      edits.insert(start, '(');
      eachName(id, ({ name, start: at }, fallback, isKey) => {
        edits.insert(at, `${isKey ? `${keyOf(name)}:` : ''}${HOOKS}.into("${kind}").`);
        // A function takes its name from a variable or a key, but not from a member.
        if (!fallback || !isFunction(fallback)) return;
        edits.insert(fallback.start, `{${keyOf(name)}:`);
        edits.insert(fallback.end, `}.${name}`);
      });
      edits.insert(end, ')');
    }
    this.close(node, node.end, '');
  }

  /** Its names are defined beforehand, so assignments are all that is left of it. */
  var(node: ast.VariableDeclaration, isLoopTarget: boolean): void {
    for (const { id } of node.declarations) eachName(id, ({ name }) => this.vars.add(name));
    this.edits.replace(node.start, node.start + 'var'.length, isLoopTarget ? '' : '0,');
    // `for (async of list)` is refused, as it begins like an arrow function.
    const id = node.declarations[0]?.id;
    if (isLoopTarget && id?.type === 'Identifier' && id.name === 'async') {
      this.edits.replace(id.start, id.end, '(async)');
    }
  }

  class(node: ast.ClassDeclaration): void {
    this.names.add(node.id.name);
    this.edits.insert(node.start, `${callOf('let')}{${keyOf(node.id.name)}:`);
    this.edits.insert(node.end, '});');
  }

  function({ id, start, end }: ast.FunctionDeclaration): void {
    const maker = HOOKS + String(this.hoisted.length);
    this.names.add(id.name);
    this.hoisted.push(`${HOOKS}.var(${maker}());`);
    this.edits.insert(start, `function ${maker}(){return{${keyOf(id.name)}:`);
    // Inside a function expression, its own name would mean that function, and not the variable.
    if (this.parsed.mentions.get(id.name)?.some((at) => at > id.start && at < end)) {
      this.edits.replace(id.start, id.end, '');
    }
    this.edits.insert(end, '}}');
  }

  /** Makes the value of `expression`, which ends the statement `node`, the result so far. */
  keep(node: ast.Node, expression: ast.Node): void {
    const isList = expression.type === 'SequenceExpression';
    this.edits.insert(expression.start, callOf('keep') + (isList ? '(' : ''));
    this.close(node, expression.end, isList ? '))' : ')');
  }
}
