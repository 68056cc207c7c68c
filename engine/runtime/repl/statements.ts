// Walks the statements of a REPL input that are outside every function, for `var`, `return`, the
// functions in blocks, and the completion value.
import type * as ast from 'acorn';
import { HOOKS, type Rewriter } from './rewriter';

/** These complete with undefined, unless a statement inside them gives a value. */
const COMPOUND = /^(?:If|For|ForIn|ForOf|While|DoWhile|Switch|Try|With)Statement$/;

export class StatementWalker {
  constructor(
    private readonly rewriter: Rewriter,
    private readonly isStrict: boolean,
    /** The top level's `let`, `const`, `class` and imports. */
    private readonly lexicals: Set<string>,
    /** Whether each round of a loop must see if the input has been stopped while it waited. */
    private readonly checksLoops: boolean,
  ) {}

  /** `counts` is whether its completion value may be the result. */
  walk(node: ast.Statement, counts: boolean): void {
    let inner = node;
    while (inner.type === 'LabeledStatement') inner = inner.body;
    const resets = counts && COMPOUND.test(inner.type);
    this.#within(node, resets ? `${HOOKS}.keep();` : '', () => {
      this.#visit(inner, counts);
    });
  }

  /** Puts `node` in a block that starts with `first`, unless that is empty. */
  #within(node: ast.Node, first: string, visit: () => void): void {
    if (first) this.rewriter.edits.insert(node.start, `{${first}`);
    visit();
    if (first) this.rewriter.edits.insert(node.end, '}');
  }

  #visit(node: ast.Statement, counts: boolean): void {
    const { rewriter } = this;
    switch (node.type) {
      case 'ExpressionStatement':
        if (counts) rewriter.keep(node, node.expression);
        break;
      case 'ReturnStatement':
        if (node.argument) rewriter.keep(node, node.argument);
        else rewriter.close(node, node.start + 'return'.length, ` ${HOOKS}.keep()`);
        break;
      case 'VariableDeclaration':
        if (node.kind !== 'var') break;
        rewriter.var(node, false);
        rewriter.close(node, node.end, '');
        break;
      case 'BlockStatement':
        this.#block(node, node.body, counts);
        break;
      case 'SwitchStatement':
        this.#block(
          node,
          node.cases.flatMap(({ consequent }) => consequent),
          counts,
        );
        break;
      case 'IfStatement':
        for (const branch of [node.consequent, node.alternate]) {
          if (branch?.type === 'FunctionDeclaration') {
            this.#within(branch, `let ${branch.id.name};{`, () => {
              this.#publish(branch);
              rewriter.edits.insert(branch.end, '}');
            });
          } else if (branch) this.walk(branch, counts);
        }
        break;
      case 'TryStatement':
        this.walk(node.block, counts);
        if (node.handler) {
          const { body } = node.handler;
          this.#within(body, counts ? `${HOOKS}.keep();` : '', () => {
            this.walk(body, counts);
          });
        }
        if (node.finalizer) this.walk(node.finalizer, false);
        break;
      case 'ForStatement':
      case 'ForInStatement':
      case 'ForOfStatement': {
        const head = node.type === 'ForStatement' ? node.init : node.left;
        if (head?.type === 'VariableDeclaration' && head.kind === 'var') {
          rewriter.var(head, node.type !== 'ForStatement');
        }
        this.#loop(node.body, counts);
        break;
      }
      case 'WhileStatement':
      case 'DoWhileStatement':
        this.#loop(node.body, counts);
        break;
      case 'WithStatement':
        this.walk(node.body, counts);
        break;
      default:
    }
  }

  #loop(body: ast.Statement, counts: boolean): void {
    this.#within(body, this.checksLoops ? `if(${HOOKS}.stopped)return;` : '', () => {
      this.walk(body, counts);
    });
  }

  /**
   * In sloppy code, a block's function is also a `var`, which here would hide the global of that
   * name. A `let` around the block prevents that, and the function is made a global instead.
   */
  #block(node: ast.Node, statements: ast.Statement[], counts: boolean): void {
    const functions = statements.filter(
      (each): each is ast.FunctionDeclaration =>
        !this.isStrict && each.type === 'FunctionDeclaration' && !each.async && !each.generator,
    );
    const names = [...new Set(functions.map(({ id }) => id.name))];
    this.#within(node, names.length > 0 ? `let ${names.join()};` : '', () => {
      for (const each of statements) {
        if (functions.includes(each as ast.FunctionDeclaration)) {
          this.#publish(each as ast.FunctionDeclaration);
        } else this.walk(each, counts);
      }
    });
  }

  #publish({ id: { name }, end }: ast.FunctionDeclaration): void {
    if (this.lexicals.has(name)) return;
    this.rewriter.vars.add(name);
    this.rewriter.edits.insert(end, `${HOOKS}.var({${name}});`);
  }
}
